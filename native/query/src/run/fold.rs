//! Sums, minima and maxima, each written once for both aggregates and running windows.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Decimal256Array, Float64Array, Int64Array, UInt32Array, UInt64Array,
    new_null_array,
};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, Float64Type, Int64Type, i256};
use arrow::row::{RowConverter, SortField};
use ex_arrow_scan::expr::{Aggregate, canonical_floats};
use ex_arrow_scan::types::{Describe, conform, native_values, retype};
use ex_arrow_scan::{Error, Result, invalid};

pub trait Fold: Send + 'static {
    type Value: Clone + Send;
    type Values: std::ops::Deref<Target = [Self::Value]>;

    /// Combining with it changes nothing.
    fn identity(&self) -> Self::Value;
    /// Takes the argument, or what `store` gave. A nil row may give anything.
    fn load(&self, array: &ArrayRef) -> Result<Self::Values>;
    /// False on overflow.
    fn combine(&self, into: &mut Self::Value, value: &Self::Value) -> bool;
    /// A partial result, which [`finish`] turns into the final one.
    fn store(&self, values: Vec<Self::Value>, nulls: Option<NullBuffer>) -> Result<ArrayRef>;

    /// The memory of one value.
    fn value_bytes(&self) -> usize {
        size_of::<Self::Value>()
    }
}

pub trait WithFold {
    type Output;
    fn call<F: Fold>(self, fold: F) -> Self::Output;
}

/// `function` is a sum, a minimum or a maximum, and `data_type` is its result's.
pub fn with_fold<W: WithFold>(function: Aggregate, data_type: &DataType, user: W) -> Result<W::Output> {
    let is_max = function == Aggregate::Max;
    Ok(match (function, data_type) {
        (Aggregate::Sum, DataType::Float64) => user.call(FloatSum),
        (Aggregate::Sum, DataType::Decimal256(..)) => user.call(WideSum),
        (Aggregate::Sum, _) => user.call(ExactSum),
        _ if data_type.primitive_width().is_some_and(|width| width <= 8)
            && !matches!(data_type, DataType::Interval(_))
            || *data_type == DataType::Boolean =>
        {
            user.call(SmallExtreme { flip: if is_max { -1 } else { 0 }, data_type: data_type.clone() })
        }
        _ => user.call(Extreme {
            is_max,
            converter: RowConverter::new(vec![SortField::new(data_type.clone())])?,
            data_type: data_type.clone(),
            longest: 0.into(),
        }),
    })
}

pub fn overflow() -> Error {
    invalid!("a sum overflows its type; cast its argument to :float64 or to a wider decimal")
}

/// Gives a partial result its final type, and checks that each sum fits it.
pub fn finish(partial: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let finished = match (partial.data_type(), data_type) {
        (from, to) if from == to && !to.is_decimal() => return Ok(partial.clone()),
        (_, DataType::Decimal128(digits, _)) => partial
            .as_primitive::<Decimal128Type>()
            .validate_decimal_precision(*digits)
            .map_err(Error::from)
            .and_then(|()| retype(partial, data_type)),
        (_, DataType::Decimal256(digits, _)) => partial
            .as_primitive::<Decimal256Type>()
            .validate_decimal_precision(*digits)
            .map_err(Error::from)
            .and_then(|()| retype(partial, data_type)),
        (_, DataType::UInt64) => conform(partial, data_type),
        _ => {
            let narrow = partial
                .as_primitive::<Decimal128Type>()
                .try_unary::<_, Int64Type, _>(|sum| i64::try_from(sum).map_err(|_| overflow()));
            narrow.and_then(|narrow| retype(&narrow, data_type))
        }
    };
    finished.map_err(|_| {
        invalid!("a sum overflows {}; cast its argument to :float64 or to a wider decimal", Describe(data_type))
    })
}

struct FloatSum;

impl Fold for FloatSum {
    type Value = f64;
    type Values = ScalarBuffer<f64>;

    fn identity(&self) -> f64 {
        0.0
    }

    fn load(&self, array: &ArrayRef) -> Result<Self::Values> {
        Ok(native_values(array))
    }

    #[inline]
    fn combine(&self, into: &mut f64, value: &f64) -> bool {
        *into += value;
        true
    }

    fn store(&self, values: Vec<f64>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(Arc::new(Float64Array::new(values.into(), nulls)))
    }
}

/// 128 bits, so that only the final sum of integers has to fit in 64.
struct ExactSum;

impl Fold for ExactSum {
    type Value = i128;
    type Values = ScalarBuffer<i128>;

    fn identity(&self) -> i128 {
        0
    }

    fn load(&self, array: &ArrayRef) -> Result<Self::Values> {
        Ok(match array.data_type() {
            DataType::Decimal128(..) => native_values(array),
            DataType::UInt64 => native_values::<u64>(array).iter().map(|value| i128::from(*value)).collect(),
            _ => native_values::<i64>(array).iter().map(|value| i128::from(*value)).collect(),
        })
    }

    #[inline]
    fn combine(&self, into: &mut i128, value: &i128) -> bool {
        let overflowed;
        (*into, overflowed) = into.overflowing_add(*value);
        !overflowed
    }

    fn store(&self, values: Vec<i128>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(DataType::Decimal128(38, 0))))
    }
}

struct WideSum;

impl Fold for WideSum {
    type Value = i256;
    type Values = ScalarBuffer<i256>;

    fn identity(&self) -> i256 {
        i256::ZERO
    }

    fn load(&self, array: &ArrayRef) -> Result<Self::Values> {
        Ok(native_values(array))
    }

    fn combine(&self, into: &mut i256, value: &i256) -> bool {
        into.checked_add(*value).map(|sum| *into = sum).is_some()
    }

    fn store(&self, values: Vec<i256>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(Arc::new(Decimal256Array::new(values.into(), nulls)))
    }
}

/// Values of up to 64 bits, as integers in the same order. A maximum is the minimum of their complements.
struct SmallExtreme {
    flip: i64,
    data_type: DataType,
}

/// Turns the bits of a float into an integer in the same order, and back.
fn float_order(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

impl Fold for SmallExtreme {
    type Value = i64;
    type Values = Vec<i64>;

    fn identity(&self) -> i64 {
        i64::MAX
    }

    fn load(&self, array: &ArrayRef) -> Result<Vec<i64>> {
        Ok(match &self.data_type {
            float if float.is_floating() => {
                let floats = cast(array, &DataType::Float64)?;
                floats
                    .as_primitive::<Float64Type>()
                    .values()
                    .iter()
                    .map(|value| {
                        float_order((if value.is_nan() { f64::NAN } else { *value }).to_bits() as i64) ^ self.flip
                    })
                    .collect()
            }
            DataType::UInt64 => native_values::<i64>(array).iter().map(|value| value ^ i64::MIN ^ self.flip).collect(),
            _ => native_values::<i64>(&cast(array, &DataType::Int64)?).iter().map(|value| value ^ self.flip).collect(),
        })
    }

    #[inline]
    fn combine(&self, into: &mut i64, value: &i64) -> bool {
        *into = (*into).min(*value);
        true
    }

    fn store(&self, values: Vec<i64>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let values = values.into_iter().map(|value| value ^ self.flip);
        Ok(match &self.data_type {
            float if float.is_floating() => cast(
                &Float64Array::new(values.map(|value| f64::from_bits(float_order(value) as u64)).collect(), nulls),
                float,
            )?,
            DataType::UInt64 => {
                Arc::new(UInt64Array::new(values.map(|value| (value ^ i64::MIN) as u64).collect(), nulls))
            }
            other @ (DataType::Date32 | DataType::Time32(_)) => {
                retype(&cast(&Int64Array::new(values.collect(), nulls), &DataType::Int32)?, other)?
            }
            other if other.primitive_width() == Some(8) => retype(&Int64Array::new(values.collect(), nulls), other)?,
            other => cast(&Int64Array::new(values.collect(), nulls), other)?,
        })
    }
}

/// Values of any type, as bytes in the same order. No value is empty.
struct Extreme {
    is_max: bool,
    converter: RowConverter,
    data_type: DataType,
    longest: std::cell::Cell<usize>,
}

impl Fold for Extreme {
    type Value = Vec<u8>;
    type Values = Vec<Vec<u8>>;

    fn identity(&self) -> Vec<u8> {
        Vec::new()
    }

    fn load(&self, array: &ArrayRef) -> Result<Self::Values> {
        // In the struct of a first or a last, the row number decides and the value stays as it is.
        let array = if self.data_type.is_nested() { array.clone() } else { canonical_floats(array)? };
        let rows = self.converter.convert_columns(&[array])?;
        self.longest.set(self.longest.get().max(rows.size() / rows.num_rows().max(1)));
        Ok(rows.iter().map(|row| row.data().to_vec()).collect())
    }

    fn combine(&self, into: &mut Vec<u8>, value: &Vec<u8>) -> bool {
        if !value.is_empty() && (into.is_empty() || if self.is_max { value > into } else { value < into }) {
            into.clone_from(value);
        }
        true
    }

    fn store(&self, values: Vec<Vec<u8>>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let is_valid = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        if !(0..values.len()).any(|row| is_valid(&row)) {
            return Ok(new_null_array(&self.data_type, values.len()));
        }
        let (parser, mut next) = (self.converter.parser(), 0u32..);
        let present =
            self.converter.convert_rows((0..values.len()).filter(is_valid).map(|row| parser.parse(&values[row])))?;
        let places: UInt32Array =
            (0..values.len()).map(|row| if is_valid(&row) { next.next() } else { None }).collect();
        Ok(take(&present[0], &places, None)?)
    }

    fn value_bytes(&self) -> usize {
        size_of::<Vec<u8>>() + self.longest.get()
    }
}
