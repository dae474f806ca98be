//! Functions on dates and times. The parts of a zoned timestamp are those of its own zone.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::kernels::numeric;
use arrow::compute::{DatePart, cast, date_part};
use arrow::datatypes::{DataType, Int64Type};
use arrow::error::ArrowError;
use chrono::{DateTime, Datelike, NaiveDateTime, Timelike};

use super::arithmetic::{Checked, to_integer};
use super::bind::{Call, common_type, mismatch};
use super::{Bound, Expr, Literal};
use crate::types::zone::{to_local, units_per_second};
use crate::types::{Zone, conform, retype};
use crate::{Result, bail};

const TRUNCATIONS: [&str; 8] = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"];

pub(super) fn bind(call: &Call) -> Result<Option<Bound>> {
    let part = match call.name {
        "year" => DatePart::Year,
        "month" => DatePart::Month,
        "day" => DatePart::Day,
        "hour" => DatePart::Hour,
        "minute" => DatePart::Minute,
        "second" => DatePart::Second,
        "day_of_week" => DatePart::DayOfWeekMonday0,
        "date_trunc" => return truncate(call).map(Some),
        _ => return Ok(None),
    };
    let [arg] = call.exactly()?;
    if arg.data_type == DataType::Null {
        return arg.widened(&DataType::Int64).map(Some);
    }
    let is_clock = matches!(part, DatePart::Hour | DatePart::Minute | DatePart::Second);
    if !(is_instant(&arg.data_type) || (is_clock && matches!(arg.data_type, DataType::Time32(_) | DataType::Time64(_))))
    {
        return Err(mismatch(call.name, &[arg]));
    }
    let first = i64::from(call.name == "day_of_week");
    let parts = move |array: &ArrayRef| {
        Ok(Arc::new(
            date_part(&to_local(array)?, part)?
                .as_primitive::<arrow::datatypes::Int32Type>()
                .unary::<_, Int64Type>(|value| i64::from(value) + first),
        ) as ArrayRef)
    };
    arg.map(call.name, false, parts).map(Some)
}

fn is_instant(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64)
}

fn truncate(call: &Call) -> Result<Bound> {
    call.arity(2, 2)?;
    let unit_index = usize::from(!matches!(call.args[0], Expr::Literal(Literal::Bytes(_))));
    let (unit, arg) = (call.text(unit_index)?, call.arg(1 - unit_index)?);
    let Some(level) = TRUNCATIONS.iter().position(|name| *name == unit) else {
        bail!("date_trunc takes one of {}, not {unit:?}", TRUNCATIONS.join(", "))
    };
    // The stored integer is `seconds * per_second / seconds_each`.
    let (per_second, seconds_each, zone) = match &arg.data_type {
        DataType::Timestamp(unit, _) => (units_per_second(*unit), 1, Zone::of(&arg.data_type)?),
        DataType::Null => return Ok(arg),
        DataType::Date64 => (1000, 1, None),
        DataType::Date32 => (1, 86_400, None),
        _ => return Err(mismatch("date_trunc", &[arg])),
    };
    arg.map(format!("date_trunc to {unit}"), true, move |array| {
        let one = |value: i64| {
            let instant = value.div_euclid(per_second) * seconds_each;
            let offset = zone.as_ref().map_or(0, |zone| zone.offset_at(instant));
            let local = DateTime::from_timestamp(instant.checked_add(offset)?, 0)?.naive_utc();
            let start = start_of(level, local)?.and_utc().timestamp();
            // An hour keeps its offset, so that the two hours of one name stay apart.
            let offset = zone.as_ref().filter(|_| level <= 4).map_or(offset, |zone| zone.offset_of_local(start));
            ((start - offset) / seconds_each).checked_mul(per_second)
        };
        let out_of_range = || ArrowError::InvalidArgumentError("date_trunc: a time is out of range".to_owned());
        let starts = cast(array, &DataType::Int64)?
            .as_primitive::<Int64Type>()
            .try_unary::<_, Int64Type, _>(|value| one(value).ok_or_else(out_of_range))?;
        from_integers(Arc::new(starts), array.data_type())
    })
}

fn from_integers(integers: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    retype(&if *to == DataType::Date32 { conform(&integers, &DataType::Int32)? } else { integers }, to)
}

fn start_of(level: usize, time: NaiveDateTime) -> Option<NaiveDateTime> {
    let date = time.date();
    let date = match level {
        0 => date.with_ordinal(1)?,
        1 => date.with_day(1)?.with_month0(date.month0() / 3 * 3)?,
        2 => date.with_day(1)?,
        3 => date.week(chrono::Weekday::Mon).checked_first_day()?,
        _ => date,
    };
    let kept = |from: usize, value: u32| if level >= from { value } else { 0 };
    date.and_hms_opt(kept(5, time.hour()), kept(6, time.minute()), kept(7, time.second()))
}

/// `+` and `-` on times. A date moves by whole days, and two dates differ by an integer of days.
pub(super) fn operate(symbol: &'static str, [left, right]: &[Bound; 2], kernel: Checked) -> Result<Option<Bound>> {
    use DataType::*;
    let days = |side: &Bound| side.clone().map("days", false, |array| Ok(cast(array, &Int64)?));
    let on_integers = |left: Bound, right: Bound, to: DataType| {
        Bound::apply(symbol, vec![left, right], true, move |sides| from_integers(kernel(&sides[0], &sides[1])?, &to))
    };
    let on_times = |left: Bound, right: Bound| {
        Bound::apply(symbol, vec![left, right], true, move |sides| Ok(kernel(&sides[0], &sides[1])?))
    };
    Ok(Some(match (symbol, &left.data_type, &right.data_type) {
        ("-", Date32, Date32) => Bound::apply(symbol, vec![days(left)?, days(right)?], false, |sides| {
            Ok(numeric::sub(&sides[0], &sides[1])?)
        })?,
        ("+" | "-", Date32, integer) if integer.is_integer() => {
            on_integers(days(left)?, to_integer(right.clone(), &Int64)?, Date32)?
        }
        ("+", other, instant) if is_instant(instant) && !is_instant(other) => {
            return operate(symbol, &[right.clone(), left.clone()], kernel);
        }
        ("+" | "-", Timestamp(a, zone), Duration(b)) => on_times(
            left.clone().widened(&Timestamp(*a.max(b), zone.clone()))?,
            right.clone().widened(&Duration(*a.max(b)))?,
        )?,
        ("-", a, b) | ("+", a @ Duration(_), b)
            if let Some(common @ (Timestamp(..) | Duration(_))) = common_type(a, b) =>
        {
            on_times(left.clone().widened(&common)?, right.clone().widened(&common)?)?
        }
        _ => return Ok(None),
    }))
}
