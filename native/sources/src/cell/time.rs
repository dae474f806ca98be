//! Dates and times from text.

use chrono::format::{Item, Parsed, parse_and_remainder};
use chrono::{Datelike, NaiveDate, Timelike};
use ex_arrow_scan::types::Zone;

pub const NANOS_PER_SECOND: u32 = 1_000_000_000;
const EPOCH_FROM_COMMON_ERA: i32 = 719_163;

/// A time of day.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Clock {
    pub seconds: u32,
    pub nanos: u32,
}

impl Clock {
    /// The count of units of `unit` nanoseconds, from `start` seconds before midnight, if it is whole.
    #[inline(always)]
    pub fn count(self, start: i64, unit: u32) -> Option<i64> {
        let whole = i128::from(start + i64::from(self.seconds)) * i128::from(NANOS_PER_SECOND / unit);
        i64::try_from(whole + i128::from(self.nanos / unit)).ok().filter(|_| self.nanos.is_multiple_of(unit))
    }
}

#[derive(Clone, Copy)]
pub struct Moment {
    pub date: NaiveDate,
    pub clock: Option<Clock>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl Moment {
    #[inline(always)]
    pub fn parse(text: &str, patterns: &[Vec<Item<'static>>]) -> Option<Self> {
        patterns.iter().find_map(|pattern| Self::by_pattern(text, pattern)).or_else(|| Self::iso(text))
    }

    #[inline(always)]
    pub fn iso(text: &str) -> Option<Self> {
        match *text.as_bytes() {
            [a, b, c, d, b'-', e, f, b'-', g, h, ref rest @ ..] => {
                Self::on(NaiveDate::from_ymd_opt((two(a, b)? * 100 + two(c, d)?) as i32, two(e, f)?, two(g, h)?)?, rest)
            }
            [b'+' | b'-', ..] => Self::with_signed_year(text),
            _ => None,
        }
    }

    fn with_signed_year(text: &str) -> Option<Self> {
        let year_digits = text[1..].find('-').filter(|digits| *digits >= 4)?;
        let (date, rest) = text.split_at_checked(year_digits + 7)?;
        Self::on(date.parse().ok()?, rest.as_bytes())
    }

    /// A pattern for dates alone also reads dates that are followed by a time.
    pub fn by_pattern(text: &str, pattern: &[Item<'static>]) -> Option<Self> {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, pattern.iter()).ok()?;
        // chrono lets %Y take the 26 of 31/12/26 for the year 26.
        if parsed.year().is_some_and(|year| year < 1000) {
            return None;
        }
        if parsed.hour_mod_12().is_none() && parsed.timestamp().is_none() {
            return Self::on(parsed.to_naive_date().ok()?, rest.strip_prefix(',').unwrap_or(rest).as_bytes());
        }
        let local = parsed.to_naive_datetime_with_offset(parsed.offset().unwrap_or(0)).ok()?;
        let clock = Clock { seconds: local.num_seconds_from_midnight(), nanos: local.nanosecond() };
        (rest.is_empty() && clock.nanos < NANOS_PER_SECOND).then_some(Self {
            date: local.date(),
            clock: Some(clock),
            offset: parsed.offset(),
        })
    }

    #[inline(always)]
    fn on(date: NaiveDate, rest: &[u8]) -> Option<Self> {
        let [b'T' | b't' | b' ', rest @ ..] = rest else {
            return rest.is_empty().then_some(Self { date, clock: None, offset: None });
        };
        let (clock, zone) = clock(rest)?;
        Some(Self { date, clock: Some(clock), offset: if zone.is_empty() { None } else { Some(offset(zone)?) } })
    }

    #[inline(always)]
    fn days(self) -> i64 {
        i64::from(self.date.num_days_from_ce() - EPOCH_FROM_COMMON_ERA)
    }

    /// Days since 1970, unless there is a time of day to lose.
    #[inline(always)]
    pub fn whole_days(self) -> Option<i64> {
        (self.clock.unwrap_or_default() == Clock::default() && self.offset.unwrap_or(0) == 0).then(|| self.days())
    }

    /// Units since 1970. A time without an offset is local to `zone`.
    #[inline(always)]
    pub fn count(self, unit: u32, zone: Option<&Zone>) -> Option<i64> {
        let (clock, midnight) = (self.clock.unwrap_or_default(), self.days() * 86_400);
        let offset = match (self.offset, zone) {
            (None, Some(zone)) => zone.offset_of_local(midnight + i64::from(clock.seconds)),
            (offset, _) => offset.unwrap_or(0).into(),
        };
        clock.count(midnight - offset, unit)
    }
}

#[inline(always)]
fn two(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens) * 10 + u32::from(ones))
}

/// Reads `H:MM`, with any seconds, fraction and AM or PM, and gives the text after it.
#[inline(always)]
pub fn clock(text: &[u8]) -> Option<(Clock, &[u8])> {
    let (mut hour, minute, mut rest) = match text {
        [a, b, b':', c, d, rest @ ..] => (two(*a, *b)?, two(*c, *d)?, rest),
        [b, b':', c, d, rest @ ..] => (two(b'0', *b)?, two(*c, *d)?, rest),
        _ => return None,
    };
    let (mut second, mut nanos) = (0, 0);
    if let [b':', a, b, after @ ..] = rest {
        (second, rest) = (two(*a, *b)?, after);
        if let [b'.' | b',', after @ ..] = rest {
            let mut places = 0;
            while places < 9
                && let Some(digit @ b'0'..=b'9') = after.get(places)
            {
                nanos = nanos * 10 + u32::from(*digit - b'0');
                places += 1;
            }
            nanos *= [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1][places];
            rest = after.get(places..).filter(|_| places > 0)?;
        }
    }
    if let [b' ', half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', after @ ..]
    | [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', after @ ..]
    | [0xe2, 0x80, 0xaf, half @ (b'A' | b'P'), b'M', after @ ..] = rest
    {
        if !(1..=12).contains(&hour) {
            return None;
        }
        (hour, rest) = (hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 }, after);
    }
    (hour < 24 && minute < 60 && second < 60)
        .then_some((Clock { seconds: hour * 3600 + minute * 60 + second, nanos }, rest))
}

fn offset(zone: &[u8]) -> Option<i32> {
    let (sign, hours, minutes) = match *zone.trim_ascii_start() {
        [b'Z' | b'z'] | [b'U', b'T', b'C'] | [b'G', b'M', b'T'] => return Some(0),
        [sign @ (b'+' | b'-'), a, b] => (sign, two(a, b)?, 0),
        [sign @ (b'+' | b'-'), a, b, b':', c, d] | [sign @ (b'+' | b'-'), a, b, c, d] => (sign, two(a, b)?, two(c, d)?),
        _ => return None,
    };
    let seconds = (hours * 3600 + minutes * 60) as i32;
    (hours < 24 && minutes < 60).then_some(if sign == b'-' { -seconds } else { seconds })
}
