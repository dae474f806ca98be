//! Arithmetic on decimals. It is exact, and where it gives a float, that is the nearest one.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::compute::binary;
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, i256};
use num_bigint::BigInt;

use super::arithmetic::{Checked, without_checks};
use super::literal::Place;
use super::{Bound, Literal, Value};
use crate::types::decimal::{big, nearest_float, nearest_float_of_big, scale_of};
use crate::types::{conform, decimal_shape};
use crate::{Result, invalid};

/// A result of 38 digits must have room for this many before its point, as a 64-bit integer has,
/// or for as many as its sides leave. One whose places leave it less gets 76 digits.
const LEAST_WHOLE_DIGITS: i16 = 18;

pub(super) fn is_decimal(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Decimal128(..) | DataType::Decimal256(..))
}

/// `symbol` is `+`, `-` or `*`.
pub(super) fn operate(symbol: &'static str, kernel: Checked, sides: &[Bound; 2]) -> Result<Bound> {
    let shape = |side: &Bound| match side.as_literal().and_then(Literal::of_array) {
        Some(Literal::Integer(value)) => (value.wrapping_abs().to_string().len() as i16, 0),
        _ => decimal_shape(&side.data_type).unwrap_or((1, 0)),
    };
    let shapes = sides.each_ref().map(shape);
    let [left, right] = shapes;
    let (result_whole, result_scale) =
        if symbol == "*" { (left.0 + right.0, left.1 + right.1) } else { (left.0.max(right.0), left.1.max(right.1)) };
    let least_whole = LEAST_WHOLE_DIGITS.min(38 - left.1.max(right.1));
    let is_wide = sides.iter().any(|side| matches!(side.data_type, DataType::Decimal256(..)))
        || result_scale + result_whole.min(least_whole) > 38;
    let typed = |(side, (whole, scale)): (&Bound, (i16, i16))| {
        let scale = if symbol == "*" { scale } else { result_scale };
        let to = if is_wide {
            DataType::Decimal256((whole + scale).min(76) as u8, scale as i8)
        } else {
            DataType::Decimal128((whole + scale).min(38) as u8, scale as i8)
        };
        match side.as_literal().and_then(Literal::of_array).map(|literal| literal.place(&to)).transpose()? {
            Some(Some(Place::At(value))) => Ok(Bound::literal(value)),
            _ => side.clone().widened(&to),
        }
    };
    let sides = sides.iter().zip(shapes).map(typed).collect::<Result<Vec<_>>>()?;
    let exact = Bound::apply(symbol, sides.clone(), true, move |sides| Ok(kernel(&sides[0], &sides[1])?))?.data_type;
    Bound::apply(symbol, sides, true, move |sides| {
        // Two 64-bit values give at most 38 digits.
        if let Some(values) = without_checks::<Decimal128Type>(symbol, sides, |value| value as i64 as i128) {
            return Ok(Arc::new(values.with_data_type(exact.clone())));
        }
        check_precision(kernel(&sides[0], &sides[1])?)
    })
}

fn check_precision(array: ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Decimal128(digits, _) => array.as_primitive::<Decimal128Type>().validate_decimal_precision(*digits),
        DataType::Decimal256(digits, _) => array.as_primitive::<Decimal256Type>().validate_decimal_precision(*digits),
        _ => Ok(()),
    }
    .map_err(|error| invalid!("decimal overflow: {}", crate::Error::from(error)))?;
    Ok(array)
}

/// Divides decimals and integers.
pub(super) fn divide(sides: [Bound; 2]) -> Result<Bound> {
    let is_wide = sides.iter().any(|side| matches!(side.data_type, DataType::Decimal256(..)));
    let exponent = scale_of(&sides[1].data_type) - scale_of(&sides[0].data_type);
    let decimal = |side: Bound| match (&side.data_type, scale_of(&side.data_type) as i8) {
        (DataType::Decimal256(..), _) => Ok(side),
        (_, scale) if is_wide => side.widened(&DataType::Decimal256(76, scale)),
        (DataType::Decimal128(..), _) => Ok(side),
        _ => side.widened(&DataType::Decimal128(20, 0)),
    };
    Bound::apply("/", sides.into_iter().map(decimal).collect::<Result<_>>()?, false, move |sides| {
        let sides = Value::align(sides)?;
        let quotients: Float64Array = if is_wide {
            let (left, right) = (sides[0].as_primitive::<Decimal256Type>(), sides[1].as_primitive::<Decimal256Type>());
            binary(left, right, |left, right| nearest_float(left, right, exponent))?
        } else {
            let (left, right) = (sides[0].as_primitive::<Decimal128Type>(), sides[1].as_primitive::<Decimal128Type>());
            binary(left, right, |left, right| nearest_float(i256::from_i128(left), i256::from_i128(right), exponent))?
        };
        Ok(Arc::new(quotients))
    })
}

/// The terms of an exact sum that cannot overflow, if the value is a decimal that leaves room for one.
pub(super) fn exact_terms(value: &Bound) -> Option<Bound> {
    // 2^63 rows add 19 digits.
    match decimal_shape(&value.data_type).filter(|_| is_decimal(&value.data_type))? {
        (..=20, 0..=10) => Some(value.clone()),
        (whole, scale) if whole + scale + 19 <= 76 => {
            value.clone().widened(&DataType::Decimal256(76, scale as i8)).ok()
        }
        _ => None,
    }
}

/// The quantile at `fraction` of each group of decimals, from its two neighbours and the group's count.
pub fn interpolate_decimals(low: &ArrayRef, high: &ArrayRef, counts: &[i64], fraction: f64) -> Result<Float64Array> {
    let scale = scale_of(low.data_type());
    let wide = DataType::Decimal256(76, scale as i8);
    let (low, high) = (conform(low, &wide)?, conform(high, &wide)?);
    let Some(Literal::Decimal(digits, exponent)) = Literal::printed(fraction) else {
        return Err(invalid!("{fraction} is not a fraction"));
    };
    let unit = BigInt::from(10).pow(exponent.unsigned_abs());
    let between = |((low, high), count): ((Option<i256>, Option<i256>), &i64)| {
        let (low, high) = (low?, high?);
        if low == high {
            return Some(nearest_float(low, i256::ONE, -scale));
        }
        let below = ((count - 1) as f64 * fraction).floor() as i64;
        let weight = big(digits) * (count - 1) - &unit * below;
        Some(nearest_float_of_big(big(low) * &unit + (big(high) - big(low)) * weight, unit.clone(), -scale))
    };
    let neighbours = low.as_primitive::<Decimal256Type>().iter().zip(high.as_primitive::<Decimal256Type>());
    Ok(neighbours.zip(counts).map(between).collect())
}
