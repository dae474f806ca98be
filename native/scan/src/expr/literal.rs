//! Values that the user wrote, and where they fall among the values of a column's type.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, TimeUnit, i256};
use half::f16;

use crate::types::{UNITS, Zone, native_values};
use crate::{Result, bail};

const DAY_NANOS: i128 = 86_400_000_000_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Null,
    Boolean(bool),
    Integer(i256),
    /// `coefficient * 10^exponent`
    Decimal(i256, i32),
    Float(f64),
    Bytes(Vec<u8>),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds since 1970, and whether it was written with a zone. It is then in UTC, and otherwise local.
    Instant(i128, bool),
    /// A regular expression.
    Pattern(String),
    List(Vec<Literal>),
    Type(DataType),
}

/// Where a literal lies among the values of a type.
pub enum Place {
    At(ArrayRef),
    /// Above this value, and below the next if there is one.
    After(ArrayRef),
    BeforeAll,
}

fn power_of_ten(exponent: u32) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent)
}

/// The floor of a quotient, and whether nothing was left over.
fn floor_divide(value: i256, divisor: i256) -> (i256, bool) {
    if let (Some(value), Some(divisor)) = (value.to_i128(), divisor.to_i128()) {
        let whole = value.div_euclid(divisor);
        return (i256::from_i128(whole), whole.wrapping_mul(divisor) == value);
    }
    let rest = value % divisor;
    (value / divisor - if rest.is_negative() { i256::ONE } else { i256::ZERO }, rest == i256::ZERO)
}

fn far(is_negative: bool) -> (i256, bool) {
    (if is_negative { i256::MIN } else { i256::MAX }, false)
}

fn shift(coefficient: i256, exponent: i64) -> (i256, bool) {
    let power = u32::try_from(exponent.unsigned_abs()).ok().and_then(power_of_ten);
    match power {
        _ if coefficient == i256::ZERO => (coefficient, true),
        Some(power) if exponent < 0 => floor_divide(coefficient, power),
        None if exponent < 0 => (if coefficient.is_negative() { i256::MINUS_ONE } else { i256::ZERO }, false),
        _ => power
            .and_then(|power| coefficient.checked_mul(power))
            .map_or(far(coefficient.is_negative()), |value| (value, true)),
    }
}

/// The least and the greatest stored integer of a type that is one.
fn integer_range(data_type: &DataType) -> Option<(i256, i256)> {
    if let DataType::Decimal128(digits, _) | DataType::Decimal256(digits, _) = data_type {
        let most = power_of_ten(u32::from(*digits))? - i256::ONE;
        return Some((-most, most));
    }
    let bits = 8 * data_type.primitive_width().filter(|width| *width <= 8)?;
    let (least, most) = if data_type.is_unsigned_integer() {
        (0, (1 << bits) - 1)
    } else {
        (-(1 << (bits - 1)), (1 << (bits - 1)) - 1)
    };
    Some((i256::from_i128(least), i256::from_i128(most)))
}

fn stored(value: i256, data_type: &DataType) -> Result<ArrayRef> {
    let bytes = Buffer::from_slice_ref(&value.to_le_bytes()[..data_type.primitive_width().unwrap_or(0)]);
    Ok(make_array(ArrayData::builder(data_type.clone()).len(1).add_buffer(bytes).align_buffers(true).build()?))
}

/// A narrow float type takes the nearest of its values, unless that is an infinity or a zero that was not meant.
fn place_in_narrow(value: f64, nearest: f64, largest: f64, smallest: f64, to: &DataType) -> Result<Option<Place>> {
    let typed = |value: f64| arrow::compute::cast(&Float64Array::from(vec![value]), to);
    Ok(Some(match (value.is_finite() && nearest.is_infinite(), value != 0.0 && nearest == 0.0, value < 0.0) {
        (true, _, true) => Place::After(typed(f64::NEG_INFINITY)?),
        (true, _, false) => Place::After(typed(largest)?),
        (_, true, true) => Place::After(typed(-smallest)?),
        (_, true, false) => Place::After(typed(0.0)?),
        _ => Place::At(typed(nearest)?),
    }))
}

impl Literal {
    /// The decimal that a finite float prints as.
    pub fn printed(value: f64) -> Option<Self> {
        let text = format!("{value:e}");
        let (digits, exponent) = text.split_once('e')?;
        let places = digits.split_once('.').map_or(0, |(_, places)| places.len());
        Some(Self::Decimal(i256::from_string(&digits.replace('.', ""))?, exponent.parse::<i32>().ok()? - places as i32))
    }

    /// The floor of the value in units of `10^-scale`, and whether that is exact. A float means
    /// the decimal that it prints as if it has a fraction, or if asked `as_printed`.
    pub fn scaled(&self, scale: i8, as_printed: bool) -> Option<(i256, bool)> {
        let (coefficient, exponent) = match self {
            Self::Integer(value) => (*value, 0),
            Self::Decimal(coefficient, exponent) => (*coefficient, i64::from(*exponent)),
            Self::Float(value) if value.is_nan() || value.abs() >= 1e76 => return Some(far(*value < 0.0)),
            Self::Float(value) if value.fract() == 0.0 && !as_printed => (i256::from_f64(*value)?, 0),
            Self::Float(value) => return Self::printed(*value)?.scaled(scale, true),
            _ => return None,
        };
        Some(shift(coefficient, exponent + i64::from(scale)))
    }

    /// The floor of the value as `data_type` stores it, and whether that is exact.
    pub fn in_units_of(&self, data_type: &DataType) -> Option<(i256, bool)> {
        let in_units = |nanos: i128, unit: i128| Some(floor_divide(i256::from_i128(nanos), i256::from_i128(unit)));
        let length = |unit: &TimeUnit| i128::from(UNITS[*unit as usize].2);
        match (self, data_type) {
            (Self::Date(days), _) => Self::Instant(i128::from(*days) * DAY_NANOS, false).in_units_of(data_type),
            (Self::Instant(local, false), DataType::Timestamp(unit, Some(zone))) => {
                in_units(Zone::named(zone).ok()?.instant_of_nanos(*local), length(unit))
            }
            (Self::Instant(nanos, _), DataType::Timestamp(unit, _)) => in_units(*nanos, length(unit)),
            (Self::Instant(nanos, _), DataType::Date32) => in_units(*nanos, DAY_NANOS),
            (Self::Instant(nanos, _), DataType::Date64) => in_units(*nanos, 1_000_000),
            (Self::Time(nanos), DataType::Time32(unit) | DataType::Time64(unit)) => {
                in_units(i128::from(*nanos), length(unit))
            }
            (_, DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale)) => self.scaled(*scale, true),
            _ if data_type.is_integer() || matches!(data_type, DataType::Duration(_)) => self.scaled(0, false),
            _ => None,
        }
    }

    pub fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            Self::Integer(value) => value.to_string().parse().ok(),
            Self::Decimal(coefficient, exponent) => format!("{coefficient}e{exponent}").parse().ok(),
            _ => None,
        }
    }

    /// None when the two cannot be compared. Against a float type, the literal is rounded to it.
    pub fn place(&self, data_type: &DataType) -> Result<Option<Place>> {
        let at = |array: ArrayRef| Ok(Some(Place::At(array)));
        match (self, data_type) {
            (Self::Boolean(value), DataType::Boolean) => at(Arc::new(BooleanArray::from(vec![*value]))),
            (Self::Bytes(bytes), DataType::BinaryView) => at(Arc::new(BinaryViewArray::from_iter_values([bytes]))),
            (Self::Bytes(bytes), DataType::Utf8View) if let Ok(text) = str::from_utf8(bytes) => {
                at(Arc::new(StringViewArray::from_iter_values([text])))
            }
            (Self::Bytes(bytes), DataType::FixedSizeBinary(size)) if *size as usize == bytes.len() => {
                at(Arc::new(FixedSizeBinaryArray::try_from_iter([bytes].into_iter())?))
            }
            (_, DataType::Float64) if let Some(value) = self.to_f64() => at(Arc::new(Float64Array::from(vec![value]))),
            (_, DataType::Float32) if let Some(value) = self.to_f64() => {
                place_in_narrow(value, (value as f32).into(), f32::MAX.into(), f32::from_bits(1).into(), data_type)
            }
            (_, DataType::Float16) if let Some(value) = self.to_f64() => place_in_narrow(
                value,
                f16::from_f64(value).into(),
                f16::MAX.into(),
                f16::from_bits(1).into(),
                data_type,
            ),
            _ => {
                let Some(((floor, is_exact), (least, most))) =
                    self.in_units_of(data_type).zip(integer_range(data_type))
                else {
                    return Ok(None);
                };
                Ok(Some(match floor {
                    _ if floor < least => Place::BeforeAll,
                    _ if floor > most || !is_exact => Place::After(stored(floor.min(most), data_type)?),
                    _ => Place::At(stored(floor, data_type)?),
                }))
            }
        }
    }

    /// The type of the literal where no column gives it one.
    pub fn own_type(&self) -> Result<DataType> {
        let decimal = |coefficient: &i256, exponent: i64| {
            let digits = coefficient.wrapping_abs().to_string().len() as i64;
            match ((digits + exponent.max(0)).max(-exponent), (-exponent).max(0) as i8) {
                (precision @ ..=38, scale) => DataType::Decimal128(precision as u8, scale),
                (precision @ ..=76, scale) => DataType::Decimal256(precision as u8, scale),
                _ => DataType::Float64,
            }
        };
        Ok(match self {
            Self::Null => DataType::Null,
            Self::Boolean(_) => DataType::Boolean,
            Self::Integer(value) => match value.to_i128() {
                Some(value) if i64::try_from(value).is_ok() => DataType::Int64,
                Some(value) if u64::try_from(value).is_ok() => DataType::UInt64,
                _ => decimal(value, 0),
            },
            Self::Decimal(coefficient, exponent) => decimal(coefficient, i64::from(*exponent)),
            Self::Float(_) => DataType::Float64,
            Self::Bytes(bytes) if str::from_utf8(bytes).is_ok() => DataType::Utf8View,
            Self::Bytes(_) => DataType::BinaryView,
            Self::Date(_) => DataType::Date32,
            Self::Time(_) => DataType::Time64(TimeUnit::Microsecond),
            Self::Instant(_, is_zoned) => DataType::Timestamp(TimeUnit::Microsecond, is_zoned.then(|| "UTC".into())),
            Self::Pattern(_) => {
                bail!(
                    "type mismatch: a regex can only be the pattern of matches, contains or replace; write text as a string"
                )
            }
            Self::List(_) => bail!("type mismatch: a list can only follow `in`"),
            Self::Type(_) => bail!("type mismatch: an atom or a type is not a value; write text as a string"),
        })
    }

    pub fn to_array(&self) -> Result<ArrayRef> {
        match self.place(&self.own_type()?)? {
            Some(Place::At(array)) => Ok(array),
            _ => Ok(new_null_array(&DataType::Null, 1)),
        }
    }

    /// The literal that a computed constant stands for.
    pub fn of_array(array: &ArrayRef) -> Option<Self> {
        let integer = |value: i128| Self::Integer(i256::from_i128(value));
        Some(match array.data_type() {
            _ if array.logical_null_count() > 0 => Self::Null,
            DataType::Int64 => integer(native_values::<i64>(array)[0].into()),
            DataType::UInt64 => integer(native_values::<u64>(array)[0].into()),
            DataType::Float64 => Self::Float(native_values(array)[0]),
            DataType::Decimal128(_, scale) => {
                Self::Decimal(i256::from_i128(native_values(array)[0]), -i32::from(*scale))
            }
            DataType::Utf8View => Self::Bytes(array.as_string_view().value(0).into()),
            DataType::Date32 => Self::Date(native_values(array)[0]),
            DataType::Timestamp(TimeUnit::Microsecond, zone) if zone.as_deref().is_none_or(|zone| zone == "UTC") => {
                Self::Instant(i128::from(native_values::<i64>(array)[0]) * 1000, zone.is_some())
            }
            _ => return None,
        })
    }
}
