//! What people write where a value is missing. Some words can only mean that. Signs may mean zero,
//! "as above" or a failed formula, so the user has to say what they are.

use arrow::datatypes::DataType;
use ex_arrow_scan::types::Describe;
use ex_arrow_scan::{Error, invalid};

use super::{Spelling, excerpt};
use crate::text::Block;

/// In any letter case.
const WORDS: [&str; 12] = ["NA", "N/A", "N.A.", "#NA", "#N/A", "<NA>", "NaT", "NULL", "(NULL)", "None", "nil", "\\N"];

/// Units that are plain words, in any letter case and without a plural's `s`.
const UNITS: &str = "g kg mg t lb oz gram kilogram ton tonne m cm mm km nm um in ft mi inch feet meter metre mile l ml \
    liter litre gal s ms us ns sec second min minute h hr hour d day week month yr year c f degc degf deg celsius \
    kelvin pa hpa kpa bar mbar psi v mv ma w kw mw kwh mwh j kj kcal hz rpm mph kph knot db ppm ppb mol percent pct \
    pc piece unit count kb mb gb byte dollar euro cent";

/// The longest of the words, and of the runs of punctuation that stand for a value.
const MOST_BYTES: usize = 6;

#[inline]
fn is_word(text: &str) -> bool {
    text.len() <= MOST_BYTES
        && !text.starts_with(|first: char| first.is_ascii_digit())
        && WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Excel's, in any language, and LibreOffice's. A column that is too narrow is saved as `#####`.
fn is_spreadsheet_error(text: &str) -> bool {
    let is_name = |name: &str| name.ends_with(['!', '?']) && !name.contains(char::is_lowercase);
    text.strip_prefix('#').is_some_and(|name| {
        is_name(name) || name.bytes().all(|byte| byte == b'#') || ["NV", "N/D", "N/B", "GETTING_DATA"].contains(&name)
    }) || text.strip_prefix("Err:").is_some_and(|code| code.parse::<u16>().is_ok())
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
        text.is_empty() || if self.nulls.is_some() { self.is_listed_null(text) } else { is_word(text) }
    }

    /// Whether a text that is not missing seems to stand in for a value. With `nulls: []`, none does.
    #[inline]
    pub fn is_stand_in(&self, text: &str) -> bool {
        let text = text.trim_ascii();
        if text.ends_with(|last: char| last.is_ascii_digit()) && !text.starts_with('E') {
            return false;
        }
        let is_sign = text.len() <= MOST_BYTES && !text.contains(char::is_alphanumeric);
        !self.nulls.as_ref().is_some_and(Vec::is_empty) && (is_sign || is_word(text) || is_spreadsheet_error(text))
    }
}

/// A cell that is not a value, in a column that may otherwise hold only values.
#[derive(Clone)]
pub struct StandIn {
    text: String,
    /// It is in a first row that has no value at all.
    pub is_unit: bool,
    file: String,
    /// Its line is only counted if it is reported.
    block: Block,
    offset: usize,
}

impl StandIn {
    pub fn new(text: &str, is_unit: bool, file: &str, block: &Block, offset: usize) -> Self {
        Self { text: excerpt(text.trim_ascii()), is_unit, file: file.to_owned(), block: block.clone(), offset }
    }

    /// Whether it is a unit even where no other column has one, unlike the `X` among chromosomes' numbers.
    pub fn is_known_unit(&self) -> bool {
        let is_currency = self.text.len() == 3 && self.text.bytes().all(|byte| byte.is_ascii_uppercase());
        is_currency
            || !self.text.chars().all(|character| character.is_ascii_alphabetic() || character == ' ')
            || UNITS
                .split(' ')
                .any(|unit| unit.eq_ignore_ascii_case(self.text.trim_end_matches('s')) || unit == self.text)
    }

    /// `path` is the column, or a place within it.
    pub fn refuse(&self, column: &str, path: &str, values: &DataType) -> Error {
        let (text, values) = (&self.text, Describe(values));
        // A block from the middle of a large file does not know its line.
        let line = (self.block.line > 0).then(|| self.block.line_at(self.offset));
        let place = line.map(|line| format!("line {line}, ")).unwrap_or_default();
        let units = line.filter(|_| self.is_unit).map(|line| {
            format!(
                "if this is a row of units, pass over it with skip: {line} and give the names with :header. Otherwise, "
            )
        });
        let error = invalid!(
            "{place}column {path:?}: {text:?} is among values of {values}; {}read it as nil with the :nulls option, as in nulls: [{text:?}], or keep the text with types: %{{{column:?} => :utf8}}",
            units.unwrap_or_default()
        );
        error.in_file(&self.file)
    }
}
