//! Dates that are not in ISO 8601. A set of patterns is a bit for each.

use chrono::format::{Item, StrftimeItems};
use once_cell::sync::Lazy;

use super::time::Moment;

/// How spreadsheets write dates.
#[rustfmt::skip]
pub const PATTERNS: [&str; 32] = [
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d. %m. %Y",
    "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%Y. %m. %d.", "%Y. %m. %d", "%Y年%m月%d日", "%Y년 %m월 %d일",
    "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y", "%A, %d %B %Y", "%d.%m.%Y.",
    "%d/%b/%Y", "%Y-%b-%d", "%b. %d, %Y", "%d%b%Y", "%d. %B %Y",
];

pub const ALL: u64 = (1 << PATTERNS.len()) - 1;

pub static ITEMS: Lazy<Vec<Vec<Item<'static>>>> =
    Lazy::new(|| PATTERNS.iter().map(|pattern| StrftimeItems::new(pattern).collect()).collect());

/// Of a day and a month that are both numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

pub fn indices(set: u64) -> impl Iterator<Item = usize> + Clone {
    (0..PATTERNS.len()).filter(move |index| set >> index & 1 == 1)
}

/// Those of `set` that read the text.
pub fn fitting(text: &str, set: u64) -> u64 {
    // 1.2.10 is a version, and 01.02.10 a date.
    if text.len() < 8 && !text.contains('/') {
        return 0;
    }
    indices(set).filter(|index| Moment::by_pattern(text, &ITEMS[*index]).is_some()).map(|index| 1 << index).sum()
}

pub fn order_of(index: usize) -> Option<Order> {
    match PATTERNS[index] {
        pattern if pattern.starts_with("%m") => Some(Order::MonthFirst),
        pattern if pattern.starts_with("%d") && pattern.contains("%m") => Some(Order::DayFirst),
        _ => None,
    }
}

/// A pattern of `set`, if they all give the same dates, or those in the `preferred` order do.
/// A year of two digits never has one reading: it may be the day, and its century is unknown.
pub fn only_reading(set: u64, preferred: Option<Order>) -> Option<usize> {
    let first = indices(set).next().filter(|_| indices(set).all(|index| !PATTERNS[index].contains("%y")))?;
    if indices(set).all(|index| order_of(index) == order_of(first)) {
        return Some(first);
    }
    indices(set).find(|index| preferred.is_some() && order_of(*index) == preferred)
}
