//! Between decimals and floats, with one rounding at most.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, DecimalType, Float32Type, Float64Type, i256};
use num_bigint::{BigInt, Sign};

use super::decimal_shape;
use crate::Result;

/// Up to here, every integer is a float.
pub const EXACT_IN_FLOAT: u64 = 1 << 53;

/// A quotient of this many bits has a float's 53, one to round by, and one that tells of a remainder.
const QUOTIENT_BITS: u32 = 55;

pub fn scale_of(data_type: &DataType) -> i32 {
    decimal_shape(data_type).map_or(0, |(_, scale)| scale.into())
}

pub fn big(value: i256) -> BigInt {
    BigInt::from_signed_bytes_le(&value.to_le_bytes())
}

/// The float that is nearest to `numerator / denominator * 10^exponent`.
#[inline]
pub fn nearest_float(numerator: i256, denominator: i256, exponent: i32) -> f64 {
    let narrow = || {
        let power = 10u128.checked_pow(exponent.unsigned_abs())?;
        let (above, below) = (numerator.to_i128()?.unsigned_abs(), denominator.to_i128()?.unsigned_abs());
        if exponent < 0 {
            narrow_ratio(above, below.checked_mul(power)?)
        } else {
            narrow_ratio(above.checked_mul(power)?, below)
        }
    };
    match narrow() {
        Some(ratio) if numerator != i256::ZERO && numerator.is_negative() != denominator.is_negative() => -ratio,
        Some(ratio) => ratio,
        None => nearest_float_of_big(big(numerator), big(denominator), exponent),
    }
}

/// Nothing if 128 bits leave too short a quotient.
#[inline]
fn narrow_ratio(above: u128, below: u128) -> Option<f64> {
    if above.max(below) <= u128::from(EXACT_IN_FLOAT) {
        return Some(above as i64 as f64 / below as i64 as f64);
    }
    if above == 0 || below == 0 || below.leading_zeros() < QUOTIENT_BITS {
        return None;
    }
    let shift = above.leading_zeros();
    let quotient = (above << shift) / below;
    Some(rounded(quotient, quotient * below != above << shift, shift as i32))
}

/// Like [`nearest_float`], for integers of any size.
#[cold]
pub fn nearest_float_of_big(numerator: BigInt, denominator: BigInt, exponent: i32) -> f64 {
    let sign = |value: &BigInt| match value.sign() {
        Sign::Minus => -1.0,
        Sign::NoSign => 0.0,
        Sign::Plus => 1.0,
    };
    let unit: f64 = sign(&numerator) / sign(&denominator);
    if unit == 0.0 || !unit.is_finite() {
        return unit;
    }
    let power = |exponent: i32| num_bigint::BigUint::from(10u8).pow(exponent.max(0) as u32);
    let (above, below) = (numerator.magnitude() * power(exponent), denominator.magnitude() * power(-exponent));
    let shift = (below.bits() + u64::from(QUOTIENT_BITS)) as i32 - above.bits() as i32;
    let (above, below) = (above << shift.max(0), below << (-shift).max(0));
    let quotient = &above / &below;
    let digits = u128::try_from(&quotient).expect("it has at most 56 bits");
    unit * rounded(digits, quotient * below != above, shift)
}

/// `quotient / 2^shift`. The lowest bit stands for the remainder, so that it breaks a tie.
fn rounded(quotient: u128, has_remainder: bool, shift: i32) -> f64 {
    (quotient | u128::from(has_remainder)) as f64 * 2f64.powi(-shift)
}

/// The nearest floats to a column of decimals.
pub fn decimals_to_floats(array: &dyn Array) -> Float64Array {
    let scale = scale_of(array.data_type());
    let nearest = |value: i256| nearest_float(value, i256::ONE, -scale);
    let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() else {
        return array.as_primitive::<Decimal256Type>().unary(nearest);
    };
    // 10^22 is the last power of ten that a float holds, and one division of exact floats rounds once.
    let (is_exact_unit, unit) = ((0..=22).contains(&scale), 10f64.powi(scale));
    decimals.unary(|value| {
        if is_exact_unit && value.unsigned_abs() <= u128::from(EXACT_IN_FLOAT) {
            value as i64 as f64 / unit
        } else {
            nearest(i256::from_i128(value))
        }
    })
}

/// The decimals that floats print as, with halves rounded away from zero. Nil where one does not fit.
pub fn floats_to_decimals(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    match *to {
        DataType::Decimal128(precision, scale) => printed::<Decimal128Type>(array, precision, scale, i128::from),
        DataType::Decimal256(precision, scale) => printed::<Decimal256Type>(array, precision, scale, i256::from),
        _ => Ok(cast(array, to)?),
    }
}

fn printed<T: DecimalType>(
    array: &dyn Array,
    precision: u8,
    scale: i8,
    of_integer: fn(i64) -> T::Native,
) -> Result<ArrayRef> {
    let parse = |text: String| parse_decimal::<T>(&text, precision, scale).ok();
    let unit = 10f64.powi(scale.into());
    let decimals = match array.as_primitive_opt::<Float64Type>() {
        Some(doubles) => doubles.unary_opt::<_, T>(|value| {
            // Below 10^13 the product is off by less than 0.01, which only matters close to a half.
            let scaled = value * unit;
            if scaled.abs() < 1e13 && (scaled.abs().fract() - 0.5).abs() > 0.01 {
                Some(of_integer(scaled.round() as i64)).filter(|whole| T::is_valid_decimal_precision(*whole, precision))
            } else {
                parse(value.to_string())
            }
        }),
        None => {
            cast(array, &DataType::Float32)?.as_primitive::<Float32Type>().unary_opt(|value| parse(value.to_string()))
        }
    };
    Ok(Arc::new(decimals.with_precision_and_scale(precision, scale)?))
}
