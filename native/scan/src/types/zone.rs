//! Time zones: the one place where instants and local times turn into each other.
//!
//! The rules are built into the library, so that every node of a cluster has the same.

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::{UNITS, native_values, retype};
use crate::{Result, invalid};

/// The Gregorian calendar repeats after 400 years, and with it each rule for clock changes.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

/// `jiff` ends at the years ±9999, so times more than 6,400 years from 1970 are moved by whole cycles.
const FAR_SECONDS: i64 = 16 * CYCLE_SECONDS;

#[derive(Clone)]
pub struct Zone(TimeZone);

impl Zone {
    /// Takes a name of the IANA database, or an offset such as `+05:30`.
    pub fn named(name: &str) -> Result<Self> {
        let zone = match name {
            "UTC" | "Etc/UTC" => Some(TimeZone::UTC),
            _ if name.starts_with(['+', '-']) => fixed_offset(name).map(TimeZone::fixed),
            // Other readers take no name in another letter case.
            _ => TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name)),
        };
        zone.map(Self).ok_or_else(|| {
            invalid!("unknown time zone {name:?}; use a name such as \"Europe/Paris\", or an offset such as \"+05:30\"")
        })
    }

    /// The zone of a timestamp type that has one.
    pub fn of(data_type: &DataType) -> Result<Option<Self>> {
        match data_type {
            DataType::Timestamp(_, Some(name)) => Self::named(name).map(Some),
            _ => Ok(None),
        }
    }

    pub fn is_fixed(&self) -> bool {
        self.0.to_fixed_offset().is_ok()
    }

    /// Seconds east of UTC at an instant, which is in seconds since 1970.
    pub fn offset_at(&self, instant: i64) -> i64 {
        self.0.to_offset(within_range(instant)).seconds().into()
    }

    /// Seconds east of UTC at a local time. Where a clock change repeats or skips that time, it
    /// is the offset before the change: a repeated time is the earlier of its two instants, and
    /// a skipped one moves forward by the length of the gap.
    pub fn offset_of_local(&self, local: i64) -> i64 {
        let local = Offset::UTC.to_datetime(within_range(local));
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. }) = self.0.to_ambiguous_timestamp(local).offset();
        offset.seconds().into()
    }

    /// The instant of a local time, both in nanoseconds since 1970.
    pub fn instant_of_nanos(&self, local: i128) -> i128 {
        let seconds = local.div_euclid(1_000_000_000).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        local - i128::from(self.offset_of_local(seconds)) * 1_000_000_000
    }
}

fn fixed_offset(name: &str) -> Option<Offset> {
    let (sign, digits) = name.split_at(1);
    let digits = digits.replacen(':', "", 1);
    if !matches!(digits.len(), 2 | 4) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (hours, minutes) = digits.split_at(2);
    let seconds = hours.parse::<i32>().ok()? * 3600 + minutes.parse::<i32>().unwrap_or(0) * 60;
    Offset::from_seconds(if sign == "-" { -seconds } else { seconds }).ok()
}

fn within_range(seconds: i64) -> Timestamp {
    let near = match seconds {
        ..=0 => seconds.max(-FAR_SECONDS),
        FAR_SECONDS.. => FAR_SECONDS + seconds % CYCLE_SECONDS,
        _ => seconds,
    };
    Timestamp::from_second(near).expect("it is within 6,800 years of 1970")
}

pub fn units_per_second(unit: TimeUnit) -> i64 {
    1_000_000_000 / UNITS[unit as usize].2
}

/// The stored integers of a type that is 64 bits wide.
pub(crate) fn stored_counts(array: &ArrayRef) -> Int64Array {
    Int64Array::new(native_values(array), array.nulls().cloned())
}

/// What the clocks of its zone show at each zoned timestamp. Any other array stays as it is.
pub fn to_local(array: &ArrayRef) -> Result<ArrayRef> {
    let (DataType::Timestamp(unit, _), Some(zone)) = (array.data_type(), Zone::of(array.data_type())?) else {
        return Ok(array.clone());
    };
    let (counts, per_second) = (stored_counts(array), units_per_second(*unit));
    let local: Int64Array = match zone.is_fixed().then(|| zone.offset_at(0) * per_second) {
        Some(0) => counts,
        Some(fixed) => counts.unary(|count| count.saturating_add(fixed)),
        None => counts.unary(|count| count.saturating_add(zone.offset_at(count.div_euclid(per_second)) * per_second)),
    };
    retype(&local, &DataType::Timestamp(*unit, None))
}

/// Takes naive timestamps for local times of the type `to`, which has their unit. Gives nil beyond its range.
pub fn from_local(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    match (to, Zone::of(to)?) {
        (DataType::Timestamp(unit, _), Some(zone)) => {
            let per_second = units_per_second(*unit);
            let fixed = zone.is_fixed().then(|| zone.offset_at(0));
            let instant = |local: i64| {
                local.checked_sub(
                    fixed.unwrap_or_else(|| zone.offset_of_local(local.div_euclid(per_second))) * per_second,
                )
            };
            if fixed == Some(0) {
                retype(array, to)
            } else {
                retype(&stored_counts(array).unary_opt::<_, Int64Type>(instant), to)
            }
        }
        _ => Ok(array.clone()),
    }
}
