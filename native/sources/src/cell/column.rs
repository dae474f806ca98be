//! Builds one flat column of a canonical type. A value is stored as it is, or refused.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BooleanArray, BooleanBufferBuilder, Float32Array, NullArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit, i256};
use ex_arrow_scan::types::{Describe, UNITS, Zone};
use ex_arrow_scan::{Result, bail};

use super::time::{self, Moment};
use super::views::{Views, grow};
use super::{Spelling, boolean, number};

/// Units of time are in nanoseconds.
#[derive(Clone, Copy)]
enum Kind {
    Null,
    Boolean,
    Integer {
        least: i64,
        most: u64,
    },
    Double,
    /// A float of 32 or 16 bits, which overflows from this magnitude on.
    Single {
        overflow: f32,
    },
    Decimal(u8, i8),
    Date {
        per_day: i64,
    },
    Time(u32),
    Timestamp(u32),
    Text,
    Binary,
}

impl Kind {
    fn of(data_type: &DataType) -> Result<Self> {
        use DataType::*;
        let nanos = |unit: &TimeUnit| UNITS[*unit as usize].2 as u32;
        let unused_bits = || 64 - 8 * data_type.primitive_width().unwrap_or(8);
        Ok(match data_type {
            Null => Self::Null,
            Boolean => Self::Boolean,
            Int8 | Int16 | Int32 | Int64 | Duration(_) => {
                Self::Integer { least: i64::MIN >> unused_bits(), most: u64::MAX >> (unused_bits() + 1) }
            }
            UInt8 | UInt16 | UInt32 | UInt64 => Self::Integer { least: 0, most: u64::MAX >> unused_bits() },
            Float64 => Self::Double,
            Float32 => Self::Single { overflow: f32::INFINITY },
            Float16 => Self::Single { overflow: 65520.0 },
            Decimal128(precision, scale) | Decimal256(precision, scale) => Self::Decimal(*precision, *scale),
            Date32 => Self::Date { per_day: 1 },
            Date64 => Self::Date { per_day: 86_400_000 },
            Time32(unit) | Time64(unit) => Self::Time(nanos(unit)),
            Timestamp(unit, _) => Self::Timestamp(nanos(unit)),
            Utf8View => Self::Text,
            BinaryView => Self::Binary,
            other => bail!("{} cannot be read from this format; use :utf8", Describe(other)),
        })
    }
}

/// Each `push` gives false, and stores nothing, for a value that does not fit.
pub struct Column<'a> {
    kind: Kind,
    data_type: DataType,
    zone: Option<Zone>,
    spelling: &'a Spelling,
    is_guessed: bool,
    /// The bits of every value that has at most 64. Narrower types are cut in `finish`.
    words: Vec<i64>,
    decimals: Vec<i256>,
    views: Views,
    nil_rows: Vec<u32>,
    rows: usize,
    scratch: Vec<u8>,
}

impl<'a> Column<'a> {
    pub fn new(data_type: &DataType, spelling: &'a Spelling, is_guessed: bool) -> Result<Self> {
        let (kind, data_type, views) = (Kind::of(data_type)?, data_type.clone(), Views::default());
        Ok(Self {
            kind,
            zone: Zone::of(&data_type)?,
            data_type,
            spelling,
            is_guessed,
            words: Vec::new(),
            decimals: Vec::new(),
            views,
            nil_rows: Vec::new(),
            rows: 0,
            scratch: Vec::new(),
        })
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub fn spelling(&self) -> &'a Spelling {
        self.spelling
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text)
    }

    /// Makes room for `factor` times what it holds.
    pub fn grow(&mut self, factor: f64) {
        grow(&mut self.words, factor);
        grow(&mut self.decimals, factor);
        self.views.grow(factor);
    }

    pub fn push_nil(&mut self) {
        match self.kind {
            Kind::Text | Kind::Binary => self.views.push(&[]),
            Kind::Decimal(..) => self.decimals.push(i256::ZERO),
            _ => self.words.push(0),
        }
        self.nil_rows.push(self.rows as u32);
        self.rows += 1;
    }

    #[inline(always)]
    fn push_word(&mut self, word: i64) -> bool {
        self.words.push(word);
        self.rows += 1;
        true
    }

    /// Takes the usual spelling of each type here, and leaves the others to `push_unusual`.
    #[inline(always)]
    pub fn push(&mut self, text: &str) -> bool {
        let bytes = text.as_bytes();
        let word = match &self.kind {
            Kind::Text => {
                self.views.push(bytes);
                self.rows += 1;
                return true;
            }
            Kind::Integer { least, most } => {
                number::short_integer(bytes).filter(|value| value >= least && (*value < 0 || *value as u64 <= *most))
            }
            Kind::Double if self.spelling.decimal != Some(b',') && !number::is_code(bytes) => {
                number::float(bytes).map(|value| value.to_bits() as i64)
            }
            Kind::Boolean => boolean(text).map(i64::from),
            Kind::Date { per_day } if self.spelling.dates.is_empty() => {
                Moment::iso(text).and_then(Moment::whole_days).map(|days| days * per_day)
            }
            Kind::Timestamp(1_000) if self.zone.is_none() && self.spelling.dates.is_empty() => {
                Moment::iso(text).filter(|moment| moment.offset.is_none()).and_then(|moment| moment.count(1_000, None))
            }
            _ => None,
        };
        match word {
            Some(word) => self.push_word(word),
            None => self.push_unusual(text.trim_ascii()).is_some(),
        }
    }

    #[inline(never)]
    fn push_unusual(&mut self, text: &str) -> Option<()> {
        let word = match self.kind {
            Kind::Null | Kind::Text => return None,
            Kind::Boolean => i64::from(
                boolean(text)
                    .or_else(|| matches!(text, "0" | "1").then_some(text == "1").filter(|_| !self.is_guessed))?,
            ),
            Kind::Integer { least, most } => number::integer(self.plain(text)?)
                .filter(|value| (i128::from(least)..=i128::from(most)).contains(value))?
                as i64,
            Kind::Double => number::float(self.plain(text)?)?.to_bits() as i64,
            Kind::Single { overflow } => {
                let plain = self.plain(text)?;
                let (double, single) = (number::float(plain)?, lexical_core::parse::<f32>(plain).ok()?);
                let is_in_range = !double.is_finite() || (single.abs() < overflow && (single != 0.0 || double == 0.0));
                is_in_range.then_some(i64::from(single.to_bits()))?
            }
            Kind::Decimal(precision, scale) => {
                let value = number::decimal(self.plain(text)?, precision, scale)?;
                self.decimals.push(value);
                self.rows += 1;
                return Some(());
            }
            Kind::Date { per_day } => Moment::parse(text, &self.spelling.dates)?.whole_days()? * per_day,
            Kind::Time(unit) => time::clock(text.as_bytes()).filter(|(_, rest)| rest.is_empty())?.0.count(0, unit)?,
            Kind::Timestamp(unit) => {
                let mut moment = Moment::parse(text, &self.spelling.dates)?;
                if let Some(clock) = moment.clock.as_mut().filter(|_| self.spelling.floors_nanos) {
                    clock.nanos -= clock.nanos % unit.min(1_000);
                }
                (!self.is_guessed || moment.offset.is_some() == self.zone.is_some())
                    .then(|| moment.count(unit, self.zone.as_ref()))??
            }
            Kind::Binary => {
                return self.push_bytes(&from_hex(text.strip_prefix("\\x").unwrap_or(text))?).then_some(());
            }
        };
        self.push_word(word).then_some(())
    }

    fn plain(&mut self, text: &str) -> Option<&[u8]> {
        let is_guessed = self.is_guessed;
        number::plain(text.as_bytes(), self.spelling.decimal, &mut self.scratch)
            .filter(|plain| !(is_guessed && number::is_code(plain)))
    }

    #[inline]
    pub fn push_integer(&mut self, value: i64) -> bool {
        match self.kind {
            Kind::Integer { least: i64::MIN, .. } => self.push_word(value),
            Kind::Boolean => matches!(value, 0 | 1) && self.push_word(value),
            Kind::Double if value.unsigned_abs() <= number::EXACT_IN_FLOAT => self.push_float(value as f64),
            Kind::Binary => self.push_bytes(value.to_string().as_bytes()),
            _ => self.push(&value.to_string()),
        }
    }

    #[inline]
    pub fn push_float(&mut self, value: f64) -> bool {
        match self.kind {
            Kind::Double => self.push_word(value.to_bits() as i64),
            Kind::Binary => self.push_bytes(format!("{value:?}").as_bytes()),
            _ => self.push(&format!("{value:?}")),
        }
    }

    /// Bytes are themselves in a binary column, and must be UTF-8 for any other.
    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) -> bool {
        if !matches!(self.kind, Kind::Binary) {
            return simdutf8::basic::from_utf8(bytes).is_ok_and(|text| self.push(text));
        }
        self.views.push(bytes);
        self.rows += 1;
        true
    }

    pub fn finish(self) -> Result<ArrayRef> {
        let Self { kind, data_type, words, decimals, views, nil_rows, rows, .. } = self;
        let nulls = (!nil_rows.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(rows);
            valid.append_n(rows, true);
            nil_rows.iter().for_each(|row| valid.set_bit(*row as usize, false));
            NullBuffer::new(valid.finish())
        });
        let values: Buffer = match (kind, data_type.primitive_width()) {
            (Kind::Null, _) => return Ok(Arc::new(NullArray::new(rows))),
            (Kind::Boolean, _) => {
                return Ok(Arc::new(BooleanArray::new(
                    BooleanBuffer::collect_bool(rows, |row| words[row] != 0),
                    nulls,
                )));
            }
            (Kind::Binary, _) => return Ok(Arc::new(views.finish(nulls))),
            // SAFETY: a text column only gets values through `push`, which takes a `str`.
            (Kind::Text, _) => {
                return Ok(Arc::new(unsafe { views.finish(nulls).to_string_view_unchecked() }));
            }
            (Kind::Single { .. }, _) => {
                let singles = words.iter().map(|bits| f32::from_bits(*bits as u32)).collect();
                return Ok(cast(&Float32Array::new(singles, nulls), &data_type)?);
            }
            (_, Some(1)) => Buffer::from_vec(words.iter().map(|word| *word as i8).collect()),
            (_, Some(2)) => Buffer::from_vec(words.iter().map(|word| *word as i16).collect()),
            (_, Some(4)) => Buffer::from_vec(words.iter().map(|word| *word as i32).collect()),
            (_, Some(16)) => Buffer::from_vec(decimals.iter().map(|value| value.as_i128()).collect()),
            (_, Some(32)) => Buffer::from_vec(decimals),
            _ => Buffer::from_vec(words),
        };
        Ok(make_array(ArrayData::builder(data_type).len(rows).add_buffer(values).nulls(nulls).build()?))
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8)).collect()
}
