//! Single values as text: what they could be, and columns built from them.

mod column;
mod evidence;
pub mod number;
pub mod time;
mod views;

use arrow::datatypes::DataType;
use chrono::format::Item;
pub use column::Column;
pub use evidence::Evidence;
use ex_arrow_scan::types::Describe;

/// How a source writes its values.
#[derive(Clone, Default)]
pub struct Spelling {
    /// With a known decimal mark, thousands separators are read too.
    pub decimal: Option<u8>,
    /// Replaces `NA` and `NULL`, and applies to text columns too.
    pub nulls: Option<Vec<String>>,
    /// Tried in order, before ISO 8601.
    pub dates: Vec<Vec<Item<'static>>>,
}

impl Spelling {
    #[inline]
    pub fn is_listed_null(&self, text: &str) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.iter().any(|null| null == text))
    }

    /// Whether the text is nil in a column that does not hold text.
    #[inline]
    pub fn is_missing(&self, text: &str) -> bool {
        let text = text.trim_ascii();
        text.is_empty() || if self.nulls.is_some() { self.is_listed_null(text) } else { matches!(text, "NA" | "NULL") }
    }
}

#[inline]
fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" => Some(true),
        "false" => Some(false),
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

/// The start of a value, for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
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
