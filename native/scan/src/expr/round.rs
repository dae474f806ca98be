//! `round`, `floor` and `ceil`.

use std::sync::Arc;

use arrow::array::{ArrowNativeTypeOp, AsArray, Decimal128Array};
use arrow::datatypes::{DataType, Decimal128Type, i256};

use super::arithmetic::{map_exact, map_floats};
use super::{Bound, Op};
use crate::Result;
use crate::types::decimal_shape;

/// `round` takes halves away from zero.
pub(super) fn round(name: &str, arg: Bound, digits: i32) -> Result<Bound> {
    let label = if digits == 0 { name.to_owned() } else { format!("{name} to {digits} digits") };
    let Some((whole, scale)) = decimal_shape(&arg.data_type) else {
        let to_whole = match name {
            "floor" => f64::floor,
            "ceil" => f64::ceil,
            _ => f64::round,
        };
        let unit = 10f64.powi(digits.abs());
        return map_floats(&label, arg, move |value| {
            let rounded = if digits < 0 { to_whole(value / unit) * unit } else { to_whole(value * unit) / unit };
            if rounded.is_finite() && (digits < 0 || (value * unit).abs() < 4.5e15) { rounded } else { value }
        });
    };
    if digits >= i32::from(scale) {
        return Ok(arg);
    }
    let power = |exponent: i32| i256::from_i128(10).wrapping_pow(exponent.min(76) as u32);
    let kept = digits.max(0) as i16;
    let (unit, restore) = (power(i32::from(scale) - digits), power(i32::from(kept) - digits));
    let to = match arg.data_type {
        DataType::Decimal128(..) => DataType::Decimal128((whole + kept + 1).min(38) as u8, kept as i8),
        DataType::Decimal256(..) => DataType::Decimal256((whole + kept + 1).min(76) as u8, kept as i8),
        DataType::UInt64 => DataType::UInt64,
        _ => DataType::Int64,
    };
    let (is_floor, is_ceil) = (name == "floor", name == "ceil");
    let small =
        |power: i256| power.to_i128().and_then(|power| i64::try_from(power).ok()).filter(|power| *power < 1 << 60);
    let wide = map_exact(label.clone(), arg.clone(), to.clone(), move |value| {
        units(value, unit, is_floor, is_ceil).checked_mul(restore)
    })?;
    let (Some(unit), DataType::Decimal128(..), 0.., Op::Apply(wide)) = (small(unit), &to, digits, wide.op.clone())
    else {
        return Ok(wide);
    };
    // Dividing 256 bits is slow, and nearly all values fit in 64.
    Bound::apply(label, vec![arg], true, move |args| {
        let values = args[0].array.as_primitive::<Decimal128Type>();
        if values.values().iter().any(|value| i64::try_from(*value).is_err()) {
            return (wide.function)(args);
        }
        let rounded: Decimal128Array = values.unary(|value| units(value as i64, unit, is_floor, is_ceil).into());
        Ok(Arc::new(rounded.with_data_type(to.clone())))
    })
}

/// How many times `unit` a value is, once it is rounded.
#[inline]
fn units<N: ArrowNativeTypeOp>(value: N, unit: N, is_floor: bool, is_ceil: bool) -> N {
    let (whole, rest) = (value.div_wrapping(unit), value.mod_wrapping(unit));
    let (step, size) = if rest.is_lt(N::ZERO) { (N::ONE.neg_wrapping(), rest.neg_wrapping()) } else { (N::ONE, rest) };
    let moves_out = match (is_floor, is_ceil) {
        (true, _) => rest.is_lt(N::ZERO),
        (_, true) => rest.is_gt(N::ZERO),
        _ => size.add_wrapping(size).is_ge(unit),
    };
    if moves_out { whole.add_wrapping(step) } else { whole }
}
