//! The types that could hold every value of a column seen so far.

use arrow::datatypes::{DataType, TimeUnit};
use chrono::format::{Item, StrftimeItems};
use once_cell::sync::Lazy;

use super::number::{self, Digits};
use super::time::Moment;
use super::{Spelling, boolean, excerpt};

const BOOLEAN: u64 = 1;
const SIGNED: u64 = 1 << 1;
const UNSIGNED: u64 = 1 << 2;
const FLOAT: u64 = 1 << 3;
const DECIMAL: u64 = 1 << 4;
const DATE: u64 = 1 << 5;
const NAIVE: u64 = 1 << 6;
const ZONED: u64 = 1 << 7;
const NUMBERS: u64 = SIGNED | UNSIGNED | FLOAT | DECIMAL;
const MOMENTS: u64 = DATE | NAIVE | ZONED;
const TYPES: u64 = BOOLEAN | NUMBERS | MOMENTS;

// The other bits are readings that need an option: a decimal mark, or one of `PATTERNS`.
const POINT: u64 = 1 << 8;
const COMMA: u64 = 1 << 9;
const FIRST_PATTERN: usize = 10;
const ANY_PATTERN: u64 = ((1 << PATTERNS.len()) - 1) << FIRST_PATTERN;

/// How spreadsheets write dates.
#[rustfmt::skip]
const PATTERNS: [&str; 27] = [
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d. %m. %Y",
    "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%Y. %m. %d.", "%Y. %m. %d", "%Y年%m月%d日", "%Y년 %m월 %d일",
    "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y", "%A, %d %B %Y", "%d.%m.%Y.",
];

static PATTERN_ITEMS: Lazy<Vec<Vec<Item<'static>>>> =
    Lazy::new(|| PATTERNS.iter().map(|pattern| StrftimeItems::new(pattern).collect()).collect());

const TOTALS: [&str; 12] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal", "summa", "suma", "итого", "合计"];

/// A float keeps this many digits.
const FLOAT_DIGITS: i64 = 17;

#[derive(Clone, Default)]
pub struct Evidence {
    ruled_out: u64,
    pub has_values: bool,
    digits: Digits,
    has_nanos: bool,
    /// The label of a row of totals came after values of another type.
    has_total: bool,
    /// The last value that ruled something out.
    example: String,
}

impl Evidence {
    fn allows(&self, bits: u64) -> bool {
        !self.ruled_out & bits != 0
    }

    pub fn is_text(&self) -> bool {
        self.ruled_out == u64::MAX
    }

    pub fn see_text(&mut self) {
        (self.ruled_out, self.has_values, self.has_total) = (u64::MAX, true, false);
    }

    /// A value that could be of any type.
    pub fn see(&mut self, text: &str, spelling: &Spelling, scratch: &mut Vec<u8>) {
        let text = text.trim_ascii();
        let mut fits = 0;
        if let Some(value) = number::short_integer(text.as_bytes()) {
            fits |= self.integer(value) | POINT | COMMA;
        } else if self.allows(NUMBERS | POINT | COMMA) {
            if let Some(plain) = number::plain(text.as_bytes(), spelling.decimal, scratch) {
                fits |= self.number(plain);
            }
            for (bit, mark) in [(POINT, b'.'), (COMMA, b',')] {
                let is_read = fits & NUMBERS != 0 && spelling.decimal.unwrap_or(b'.') == mark;
                let is_number = |plain: &[u8]| !number::is_code(plain) && number::float(plain).is_some();
                if is_read
                    || (self.allows(bit) && number::plain(text.as_bytes(), Some(mark), scratch).is_some_and(is_number))
                {
                    fits |= bit;
                }
            }
        }
        if self.allows(BOOLEAN) && boolean(text).is_some() {
            fits |= BOOLEAN;
        }
        if self.allows(MOMENTS | ANY_PATTERN) {
            fits |= match self.moment(text, spelling) {
                0 => self.patterns(text),
                moment => moment | ANY_PATTERN,
            };
        }
        self.has_total |= fits == 0
            && self.has_values
            && self.allows(TYPES)
            && TOTALS.contains(&text.trim_end_matches(':').to_lowercase().as_str());
        self.keep(fits, text);
    }

    /// A value that its source marks as a number.
    pub fn see_number(&mut self, text: &str) {
        let fits = match number::short_integer(text.as_bytes()) {
            Some(value) => self.integer(value),
            None => self.number(text.as_bytes()),
        };
        self.keep(fits, text);
    }

    /// A value that its source marks as a string, which is also how it must write a date or a NaN.
    pub fn see_string(&mut self, text: &str, spelling: &Spelling) {
        let fits = if matches!(text, "NaN" | "Infinity" | "-Infinity") { FLOAT } else { self.moment(text, spelling) };
        self.keep(fits, text);
    }

    pub fn see_boolean(&mut self) {
        self.keep(BOOLEAN, "");
    }

    pub fn see_integer(&mut self, value: i64) {
        let fits = self.integer(value);
        self.keep(fits, "");
    }

    pub fn see_float(&mut self) {
        self.keep(FLOAT, "");
    }

    pub fn fits_float(&self) -> bool {
        self.allows(FLOAT)
    }

    fn keep(&mut self, fits: u64, text: &str) {
        if self.allows(!fits) {
            self.ruled_out |= !fits;
            self.example = excerpt(text);
        }
        self.has_values = true;
    }

    fn integer(&mut self, value: i64) -> u64 {
        let magnitude = value.unsigned_abs();
        self.digits.before = self.digits.before.max(i64::from(magnitude.checked_ilog10().unwrap_or(0)) + 1);
        let is_float = magnitude <= number::EXACT_IN_FLOAT || number::float(value.to_string().as_bytes()).is_some();
        SIGNED | DECIMAL | bit(value >= 0, UNSIGNED) | bit(is_float, FLOAT)
    }

    fn number(&mut self, text: &[u8]) -> u64 {
        if number::is_code(text) {
            return 0;
        }
        let float = number::float(text);
        let Some(digits) = Digits::of(text) else {
            return bit(float.is_some(), FLOAT);
        };
        self.digits = self.digits.max(digits);
        if number::is_integer(text) {
            let value = number::integer(text).unwrap_or(i128::MAX);
            return DECIMAL
                | bit(i64::try_from(value).is_ok(), SIGNED)
                | bit(u64::try_from(value).is_ok(), UNSIGNED)
                | bit(float.is_some(), FLOAT);
        }
        let was_a_float = |value: f64| {
            digits.significant() <= FLOAT_DIGITS
                || text.iter().any(u8::is_ascii_alphabetic)
                || number::prints_as(text, value)
        };
        DECIMAL | bit(float.is_some_and(was_a_float), FLOAT)
    }

    fn moment(&mut self, text: &str, spelling: &Spelling) -> u64 {
        let Some(moment) = Moment::parse(text, &spelling.dates) else {
            return 0;
        };
        self.has_nanos |= moment.clock.is_some_and(|clock| !clock.nanos.is_multiple_of(1_000));
        if moment.offset.is_some() { ZONED } else { NAIVE | bit(moment.clock.is_none(), DATE) }
    }

    fn patterns(&self, text: &str) -> u64 {
        // 1.2.10 is a version, and 01.02.10 a date.
        let is_version = text.len() < 8 && !text.contains('/');
        let bits = PATTERN_ITEMS.iter().zip(FIRST_PATTERN..).map(|(items, place)| (items, 1u64 << place));
        bits.filter(|(items, bit)| !is_version && self.allows(*bit) && Moment::by_pattern(text, items).is_some())
            .map(|(_, bit)| bit)
            .sum()
    }

    pub fn merge(&mut self, other: &Self) {
        if self.allows(other.ruled_out) {
            self.example.clone_from(&other.example);
        }
        self.ruled_out |= other.ruled_out;
        self.has_values |= other.has_values;
        self.has_nanos |= other.has_nanos;
        self.has_total |= other.has_total;
        self.digits = self.digits.max(other.digits);
    }

    /// The narrowest type that loses nothing. Text holds whatever may come in an empty column.
    pub fn data_type(&self) -> DataType {
        let unit = if self.has_nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let choices = [
            (BOOLEAN, DataType::Boolean),
            (DATE, DataType::Date32),
            (NAIVE, DataType::Timestamp(unit, None)),
            (ZONED, DataType::Timestamp(unit, Some("UTC".into()))),
            (SIGNED, DataType::Int64),
            (UNSIGNED, DataType::UInt64),
            (FLOAT, DataType::Float64),
            (bit(self.digits.significant() <= 38, DECIMAL), DataType::Decimal128(38, self.digits.after as i8)),
        ];
        choices
            .into_iter()
            .find(|(bit, _)| self.has_values && self.allows(*bit))
            .map_or(DataType::Utf8View, |(_, data_type)| data_type)
    }

    /// The decimal mark, if the values have one and only one reading of them is possible.
    pub fn decimal_mark(&self) -> Option<u8> {
        match (self.allows(POINT), self.allows(COMMA)) {
            (true, false) => Some(b'.'),
            (false, true) => Some(b','),
            _ => None,
        }
    }

    /// A value such as `1.234`, if every point in the column could also separate thousands.
    pub fn doubtful_point(&self) -> Option<&str> {
        (self.allows(FLOAT) && self.allows(COMMA) && self.example.contains('.')).then_some(&self.example)
    }

    /// What a column that would be read as text seems to hold, and the option that reads it so.
    pub fn advice(&self) -> Option<String> {
        if !self.has_values || self.allows(TYPES) {
            return None;
        }
        if self.has_total {
            return Some("the label of a row of totals, which would be read as data; remove that row".to_owned());
        }
        let example = &self.example;
        let marks = [(COMMA, ","), (POINT, ".")].into_iter().filter(|(bit, _)| self.allows(*bit));
        let marks: Vec<String> = marks.map(|(_, mark)| format!("decimal: {mark:?}")).collect();
        if !marks.is_empty() {
            return Some(format!(
                "numbers such as {example:?}, whose meaning depends on the decimal separator; name it with the :decimal option, as in {}",
                marks.join(" or ")
            ));
        }
        let patterns = PATTERNS.iter().zip(FIRST_PATTERN..).filter(|(_, place)| self.allows(1 << place));
        let patterns: Vec<String> = patterns.map(|(pattern, _)| format!("date_format: {pattern:?}")).collect();
        // With every pattern left, all values were ISO timestamps, some with a zone and some without.
        (1..PATTERNS.len()).contains(&patterns.len()).then(|| format!("dates such as {example:?}, which are not in ISO 8601; name their form with the :date_format option, as in {}", patterns.join(" or ")))
    }
}

fn bit(is_set: bool, bit: u64) -> u64 {
    if is_set { bit } else { 0 }
}
