//! Single values as text: what they could be, and columns built from them.

mod column;
mod evidence;
pub mod missing;
pub mod number;
pub mod patterns;
pub mod time;
mod views;

use arrow::datatypes::DataType;
use chrono::format::Item;
pub use column::Column;
pub use evidence::{Agreed, Evidence, NON_FINITE, is_total};
use ex_arrow_scan::types::Describe;
pub use ex_arrow_scan::types::excerpt;

/// How a source writes its values.
#[derive(Clone, Default)]
pub struct Spelling {
    /// With a known decimal mark, thousands separators are read too.
    pub decimal: Option<u8>,
    /// Replaces the usual words for a missing value, and applies to text columns too.
    pub nulls: Option<Vec<String>>,
    /// Tried in order, before ISO 8601.
    pub dates: Vec<Vec<Item<'static>>>,
    /// A timestamp in microseconds drops finer digits, which it would otherwise refuse.
    pub floors_nanos: bool,
}

/// How one column writes its values, where inference has found that only one way fits them.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Reading {
    pub decimal: Option<u8>,
    /// An index into [`patterns::PATTERNS`].
    pub pattern: Option<usize>,
    pub floors_nanos: bool,
}

impl Reading {
    pub fn applied_to(self, given: &Spelling) -> Spelling {
        let pattern = self.pattern.and_then(|index| patterns::ITEMS.get(index)).cloned();
        Spelling {
            decimal: given.decimal.or(self.decimal),
            nulls: given.nulls.clone(),
            dates: given.dates.iter().cloned().chain(pattern).collect(),
            floors_nanos: self.floors_nanos,
        }
    }
}

/// Whether the text is a number or a date, which names and units seldom are.
pub fn is_value(text: &str, spelling: &Spelling) -> bool {
    is_number(text) || is_moment(text, spelling)
}

/// Whether the text is a date or a timestamp in any form that is known.
pub fn is_moment(text: &str, spelling: &Spelling) -> bool {
    time::Moment::parse(text, &spelling.dates).is_some() || patterns::fitting(text, patterns::ALL) != 0
}

/// Whether the text is a number with either decimal mark.
pub fn is_number(text: &str) -> bool {
    [b'.', b','].into_iter().any(|mark| {
        number::plain(text.as_bytes(), Some(mark), &mut Vec::new())
            .is_some_and(|plain| number::Digits::of(plain).is_some())
    })
}

#[inline]
pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" => Some(true),
        "false" => Some(false),
        // As PostgreSQL and R write them.
        "t" | "T" => Some(true),
        "f" | "F" => Some(false),
        _ if text.eq_ignore_ascii_case("true") => Some(true),
        _ if text.eq_ignore_ascii_case("false") => Some(false),
        // Spreadsheets save booleans in their own language.
        "WAHR" | "VRAI" | "VERDADERO" | "VERDADEIRO" | "VERO" | "WAAR" | "SANT" | "SAND" | "SANN" | "TOSI"
        | "PRAWDA" | "PRAVDA" | "IGAZ" | "DOĞRU" | "ИСТИНА" => Some(true),
        "FALSCH" | "FAUX" | "FALSO" | "ONWAAR" | "FALSKT" | "FALSK" | "USANN" | "EPÄTOSI" | "FAŁSZ" | "NEPRAVDA"
        | "HAMIS" | "YANLIŞ" | "ЛОЖЬ" => Some(false),
        _ => None,
    }
}

/// Says that a value, as the user would know it, does not fit its column, and what would.
pub fn misfit(shown: &str, column: &str, data_type: &DataType) -> String {
    let bare = shown.trim_matches('"').as_bytes();
    let is_fraction = data_type.is_integer() && bare.contains(&b'.') && number::float(bare).is_some();
    let wider = if is_fraction { ":float64" } else { ":utf8" };
    format!(
        "{shown} does not fit {}; choose the type with the :types option, as in types: %{{{column:?} => {wider}}}",
        Describe(data_type)
    )
}
