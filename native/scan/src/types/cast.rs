//! The casts that users ask for, which may parse, print and round.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, StringViewArray};
use arrow::compute::{CastOptions, cast as arrow_cast, cast_with_options, nullif};
use arrow::datatypes::{DataType, FieldRef, Float64Type, Int64Type, TimeUnit};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::conform::{convert_leaves, rescaled};
use super::decimal::{decimals_to_floats, floats_to_decimals};
use super::zone::{Zone, from_local, stored_counts, to_local, units_per_second};
use super::{Describe, excerpt, replace_leaves, retype};
use crate::{Error, Result, invalid};

/// Fails with the first value that does not fit, and the fix.
pub fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let leaves = convert_leaves(array, &with_leaves_of(array.data_type(), to), &|leaves, to| {
        let result = try_cast(leaves, to)?;
        first_lost(leaves, &result).map_or(Ok(result), |row| Err(misfit(leaves, row, to)))
    })?;
    // Only the shape is left to change.
    Ok(cast_with_options(&leaves, to, &CastOptions { safe: false, ..Default::default() })?)
}

/// The shape of `from`, with the types that `to` has for its leaves. The fields of structs are
/// matched by name if `from` has all of them, and otherwise by position.
fn with_leaves_of(from: &DataType, to: &DataType) -> DataType {
    use DataType::*;
    let child = |from: &FieldRef, to: &FieldRef| {
        Arc::new(from.as_ref().clone().with_data_type(with_leaves_of(from.data_type(), to.data_type())))
    };
    match (from, to) {
        (Struct(from), Struct(to)) => {
            let by_name = to.iter().map(|field| Some(child(from.find(field.name())?.1, field))).collect::<Option<_>>();
            Struct(by_name.unwrap_or_else(|| from.iter().zip(to).map(|(from, to)| child(from, to)).collect()))
        }
        (List(from), List(to) | FixedSizeList(to, _)) => List(child(from, to)),
        (FixedSizeList(from, size), List(to) | FixedSizeList(to, _)) => FixedSizeList(child(from, to), *size),
        (Map(from, is_sorted), Map(to, _)) => Map(child(from, to), *is_sorted),
        // The whole value is printed.
        _ if from.is_nested() => {
            replace_leaves(from, &mut |leaf| matches!(leaf, Timestamp(_, Some(_))).then_some(Utf8View))
        }
        _ => to.clone(),
    }
}

/// The first row that has a value in `from` and none in `result`.
pub fn first_lost(from: &dyn Array, result: &dyn Array) -> Option<usize> {
    let nulls = result.logical_nulls().filter(|nulls| nulls.null_count() > from.logical_null_count())?;
    (0..from.len()).find(|row| nulls.is_null(*row) && from.is_valid(*row))
}

/// For types that are not nested. Gives nil for a value that does not fit.
pub fn try_cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    Ok(match (array.data_type(), to) {
        (from, _) if from == to => array.clone(),
        (Timestamp(_, Some(_)), Timestamp(unit, Some(_))) => retype(&rescaled(array, *unit)?, to)?,
        (Timestamp(..) | Date32 | Date64, Timestamp(unit, _)) => from_local(&rescaled(&to_local(array)?, *unit)?, to)?,
        (Timestamp(_, Some(_)), Date32 | Date64 | Time32(_) | Time64(_)) => arrow_cast(&to_local(array)?, to)?,
        (Timestamp(unit, Some(_)), Utf8View) => print_zoned(array, *unit)?,
        (Utf8View, Timestamp(unit, Some(zone))) => parse_zoned(array, *unit, &Zone::named(zone)?, to)?,
        (Utf8View, _) if to.is_numeric() => {
            let trimmed: StringViewArray = array.as_string_view().iter().map(|text| text.map(str::trim)).collect();
            without_overflows(&trimmed, arrow_cast(&trimmed, to)?)?
        }
        (Decimal128(..) | Decimal256(..), _) if to.is_floating() => {
            try_cast(&(Arc::new(decimals_to_floats(array)) as ArrayRef), to)?
        }
        (from, Decimal128(..) | Decimal256(..)) if from.is_floating() => floats_to_decimals(array, to)?,
        _ => without_overflows(array, arrow_cast(array, to)?)?,
    })
}

/// Nil in place of the infinities of a narrow float that `from` does not have.
fn without_overflows(from: &dyn Array, result: ArrayRef) -> Result<ArrayRef> {
    if !matches!(result.data_type(), DataType::Float16 | DataType::Float32) {
        return Ok(result);
    }
    let (before, after) = (arrow_cast(from, &DataType::Float64)?, arrow_cast(&result, &DataType::Float64)?);
    let (before, after) = (before.as_primitive::<Float64Type>(), after.as_primitive::<Float64Type>());
    let overflows = BooleanArray::from_binary(before, after, |before, after| before.is_finite() && after.is_infinite());
    Ok(nullif(&result, &overflows)?)
}

/// Text without an offset is local time. It is the text whose instant depends on the zone in which it is read.
fn parse_zoned(texts: &ArrayRef, unit: TimeUnit, zone: &Zone, to: &DataType) -> Result<ArrayRef> {
    let read_at = |offset: &str| arrow_cast(texts, &DataType::Timestamp(unit, Some(offset.into())));
    let (in_utc, elsewhere) = (stored_counts(&read_at("+00:00")?), stored_counts(&read_at("+00:01")?));
    let per_second = units_per_second(unit);
    let instant = |(count, other): (Option<i64>, Option<i64>)| {
        let offset = if count == other { 0 } else { zone.offset_of_local(count?.div_euclid(per_second)) };
        count?.checked_sub(offset * per_second)
    };
    retype(&in_utc.iter().zip(&elsewhere).map(instant).collect::<Int64Array>(), to)
}

/// ISO 8601 has no offsets with seconds, which old local times need, so those instants are printed in UTC.
fn print_zoned(array: &ArrayRef, unit: TimeUnit) -> Result<ArrayRef> {
    let zone = Zone::of(array.data_type())?;
    let (counts, per_second) = (stored_counts(array), units_per_second(unit));
    let offsets = counts.unary::<_, Int64Type>(|count| {
        let offset = zone.as_ref().map_or(0, |zone| zone.offset_at(count.div_euclid(per_second)));
        if offset % 60 == 0 { offset } else { 0 }
    });
    let local = arrow::compute::binary::<_, _, _, Int64Type>(&counts, &offsets, |count, offset| {
        count.saturating_add(offset * per_second)
    })?;
    let clocks = arrow_cast(&retype(&local, &DataType::Timestamp(unit, None))?, &DataType::Utf8View)?;
    let with_offset = |(clock, offset): (Option<&str>, &i64)| {
        let (sign, minutes) = (if *offset < 0 { '-' } else { '+' }, offset.abs() / 60);
        let clock = clock?;
        Some(if minutes == 0 {
            format!("{clock}Z")
        } else {
            format!("{clock}{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        })
    };
    Ok(Arc::new(clocks.as_string_view().iter().zip(offsets.values()).map(with_offset).collect::<StringViewArray>()))
}

pub(super) fn shown(array: &dyn Array, row: usize) -> String {
    // A date beyond the year 262,143 has no text, so its stored number is shown.
    let print = |array: &dyn Array| {
        ArrayFormatter::try_new(array, &FormatOptions::new().with_display_error(false))?.value(row).try_to_string()
    };
    let text = excerpt(&print(array).or_else(|_| print(&arrow_cast(array, &DataType::Int64)?)).unwrap_or_default());
    if *array.data_type() == DataType::Utf8View { format!("{text:?}") } else { text }
}

fn misfit(array: &dyn Array, row: usize, to: &DataType) -> Error {
    use DataType::*;
    let fix = match (array.data_type(), to) {
        (Utf8View, Timestamp(TimeUnit::Nanosecond, _)) => {
            "cast reads ISO 8601, and nanoseconds hold the years 1678 to 2261. Choose a coarser unit, or for another form, open the file with :date_format"
        }
        (Utf8View, Date32 | Date64 | Timestamp(..)) => {
            "cast reads ISO 8601, as in 2026-12-31 23:59:59. For another form, open the file with :date_format"
        }
        (Utf8View, Time32(_) | Time64(_)) => "cast reads times such as 23:59:59.5",
        (Utf8View, _) => "choose a type that holds it, or mend such text first with replace, if or filter",
        (BinaryView | FixedSizeBinary(_), _) => "keep the column as :binary, or leave such rows out with filter",
        (_, Timestamp(..) | Duration(_)) => "choose a coarser unit, or leave such rows out with filter",
        _ => "choose a wider type, or leave such values out with if or filter",
    };
    invalid!("cannot cast {} to {}; {fix}", shown(array, row), Describe(to))
}
