//! The types that could hold every value of a column seen so far.

use arrow::datatypes::{DataType, TimeUnit};
use chrono::Datelike;

use super::missing::StandIn;
use super::number::{self, Digits};
use super::patterns::{self, Order, PATTERNS};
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
const ANY_PATTERN: u64 = patterns::ALL << FIRST_PATTERN;

const TOTALS: [&str; 12] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal", "summa", "suma", "итого", "合计"];

/// How JSON, which has no such numbers, spells them in strings.
pub const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// A float keeps this many digits.
const FLOAT_DIGITS: i64 = 17;

pub fn is_total(label: &str) -> bool {
    TOTALS.contains(&label.trim_ascii().trim_end_matches(':').to_lowercase().as_str())
}

#[derive(Clone, Default)]
pub struct Evidence {
    ruled_out: u64,
    pub values: u64,
    /// Of the values that are numbers.
    pub sum: f64,
    digits: Digits,
    has_nanos: bool,
    /// A time lies outside the years 1678 to 2261, which are those of nanoseconds.
    is_far: bool,
    /// Whether `t` and whether `f` were seen. One of them alone is more likely a code than a boolean.
    letters: [bool; 2],
    /// Whether a number had a point, and whether one had a comma.
    marks: [bool; 2],
    /// One value had both.
    has_both_marks: bool,
    /// Numbers such as `(1)`, `2-` and `192.168.100.200`, which are more likely labels if there is no other.
    labels: u64,
    /// A row of totals has its label here.
    pub has_total: bool,
    /// The first cell that was no value. It rules nothing out.
    pub stand_in: Option<StandIn>,
    /// The last value that ruled something out.
    example: String,
}

/// What the columns of a source that have one reading agree on. It settles those that have two.
#[derive(Default)]
pub struct Agreed {
    mark: Option<u8>,
    /// Commas separate the fields, and no value such as `1.234,5` shows that they are also decimal
    /// marks. So `"8,10"` may be a list.
    doubts_commas: bool,
    has_decimal_points: bool,
    order: Option<Order>,
}

impl Agreed {
    pub fn of<'a>(columns: impl Iterator<Item = &'a Evidence> + Clone, has_comma_delimiter: bool) -> Self {
        fn only<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
            votes.next().filter(|first| votes.all(|vote| vote == *first))
        }
        let orders = columns.clone().filter_map(|column| patterns::order_of(column.only_pattern(&Self::default())?));
        let shows_commas = |column: &Evidence| column.has_both_marks && column.decimal_mark() == Some(b',');
        let doubts_commas = has_comma_delimiter && !columns.clone().any(shows_commas);
        let marks = columns.filter_map(Evidence::decimal_mark);
        Self {
            mark: only(marks.clone()).filter(|mark| *mark == b'.' || !doubts_commas),
            doubts_commas,
            has_decimal_points: marks.clone().any(|mark| mark == b'.'),
            order: only(orders),
        }
    }
}

impl Evidence {
    fn allows(&self, bits: u64) -> bool {
        !self.ruled_out & bits != 0
    }

    pub fn has_values(&self) -> bool {
        self.values > 0
    }

    pub fn is_text(&self) -> bool {
        self.ruled_out == u64::MAX
    }

    pub fn see_text(&mut self) {
        (self.ruled_out, self.has_total) = (u64::MAX, false);
        self.values += 1;
    }

    /// An empty string, where the source tells it from nil. It may stand for a number, but among strings it is one.
    pub fn see_empty_string(&mut self) {
        self.ruled_out |= MOMENTS;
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
            let (has_point, has_comma) = (text.contains('.'), text.contains(','));
            self.marks = [self.marks[0] || has_point, self.marks[1] || has_comma];
            self.has_both_marks |= has_point && has_comma;
            let is_address = text.len() > 12 && text.parse::<std::net::Ipv4Addr>().is_ok();
            self.labels += u64::from(is_address || (text.ends_with([')', '-']) && !has_point && !has_comma));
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
        if self.allows(BOOLEAN)
            && let Some(truth) = boolean(text)
        {
            fits |= BOOLEAN;
            self.letters[usize::from(truth)] |= text.len() == 1;
        }
        if self.allows(MOMENTS | ANY_PATTERN) {
            fits |= match self.moment(text, spelling) {
                0 => patterns::fitting(text, self.patterns()) << FIRST_PATTERN,
                moment => moment | ANY_PATTERN,
            };
        }
        self.has_total |= fits == 0 && self.has_values() && self.allows(TYPES) && is_total(text);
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
        let fits = if NON_FINITE.contains(&text) { FLOAT } else { self.moment(text, spelling) };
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
        self.values += 1;
    }

    fn integer(&mut self, value: i64) -> u64 {
        let magnitude = value.unsigned_abs();
        self.sum += value as f64;
        self.digits.before = self.digits.before.max(i64::from(magnitude.checked_ilog10().unwrap_or(0)) + 1);
        let is_float = magnitude <= number::EXACT_IN_FLOAT || number::float(value.to_string().as_bytes()).is_some();
        SIGNED | DECIMAL | bit(value >= 0, UNSIGNED) | bit(is_float, FLOAT)
    }

    fn number(&mut self, text: &[u8]) -> u64 {
        if number::is_code(text) {
            return 0;
        }
        let float = number::float(text);
        self.sum += float.unwrap_or(0.0);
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
        self.is_far |= !(1678..=2261).contains(&moment.date.year());
        if moment.offset.is_some() { ZONED } else { NAIVE | bit(moment.clock.is_none(), DATE) }
    }

    fn patterns(&self) -> u64 {
        (!self.ruled_out & ANY_PATTERN) >> FIRST_PATTERN
    }

    pub fn merge(&mut self, other: &Self) {
        if self.allows(other.ruled_out) {
            self.example.clone_from(&other.example);
        }
        self.ruled_out |= other.ruled_out;
        self.values += other.values;
        self.sum += other.sum;
        self.labels += other.labels;
        self.is_far |= other.is_far;
        self.letters = [0, 1].map(|index| self.letters[index] || other.letters[index]);
        self.marks = [0, 1].map(|index| self.marks[index] || other.marks[index]);
        self.stand_in = self.stand_in.take().or_else(|| other.stand_in.clone());
        self.has_both_marks |= other.has_both_marks;
        self.has_nanos |= other.has_nanos;
        self.has_total |= other.has_total;
        self.digits = self.digits.max(other.digits);
    }

    /// The narrowest type that loses nothing. Text holds whatever may come in an empty column.
    pub fn data_type(&self) -> DataType {
        let unit = if self.has_nanos && !self.is_far { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let choices = [
            (bit(self.letters[0] == self.letters[1], BOOLEAN), DataType::Boolean),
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
            .find(|(bit, _)| self.has_values() && self.allows(*bit))
            .map_or(DataType::Utf8View, |(_, data_type)| data_type)
    }

    /// Whether these are timestamps that only microseconds reach, so that finer digits cannot be kept.
    pub fn floors_nanos(&self) -> bool {
        self.is_far && matches!(self.data_type(), DataType::Timestamp(..))
    }

    /// The cell that is no value, if all the others are.
    pub fn lone_stand_in(&self) -> Option<&StandIn> {
        self.stand_in.as_ref().filter(|_| self.data_type() != DataType::Utf8View)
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

    /// The values have no type as they are, but may have one under a decimal mark or a date pattern.
    fn needs_reading(&self) -> bool {
        !self.allows(TYPES) && self.labels < self.values
    }

    /// The decimal mark that makes numbers of what would be text, if only one does.
    pub fn only_mark(&self, agreed: &Agreed) -> Option<u8> {
        match (self.allows(POINT), self.allows(COMMA), self.marks) {
            _ if !self.needs_reading() => None,
            (true, false, _) | (true, true, [false, false]) => Some(b'.'),
            (true, true, _) => agreed.mark,
            // Points without a comma, as in 1.234.567, are as likely a code.
            (false, true, [_, false]) => None,
            (false, true, [has_point, true]) => {
                (!agreed.doubts_commas || !(has_point || agreed.has_decimal_points)).then_some(b',')
            }
            (false, false, _) => None,
        }
    }

    /// The pattern that makes dates of what would be text, if only one does.
    pub fn only_pattern(&self, agreed: &Agreed) -> Option<usize> {
        let is_open = self.needs_reading() && self.patterns() != patterns::ALL;
        is_open.then(|| patterns::only_reading(self.patterns(), agreed.order))?
    }

    /// What a column that would be read as text seems to hold, and the option that reads it so.
    pub fn advice(&self) -> Option<String> {
        if self.has_total {
            return Some("the label of a row of totals, which would be read as data; remove that row".to_owned());
        }
        if !self.needs_reading() {
            return None;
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
        let patterns: Vec<String> =
            patterns::indices(self.patterns()).map(|index| format!("date_format: {:?}", PATTERNS[index])).collect();
        // With every pattern left, all values were ISO timestamps, some with a zone and some without.
        (1..PATTERNS.len()).contains(&patterns.len()).then(|| format!("dates such as {example:?}, which have more than one reading or another than the given one; name their form with the :date_format option, as in {}", patterns.join(" or ")))
    }
}

fn bit(is_set: bool, bit: u64) -> u64 {
    if is_set { bit } else { 0 }
}
