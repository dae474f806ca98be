//! Operators and functions on numbers. Integers and decimals never wrap.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, AsArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
    PrimitiveArray,
};
use arrow::buffer::NullBuffer;
use arrow::compute::kernels::numeric;
use arrow::compute::{binary, cast, try_binary};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Float64Type, Int64Type, i256};
use arrow::error::ArrowError;

use super::bind::{Call, mismatch};
use super::printed::as_printed;
use super::{Bound, Literal, Value, calendar, decimals};
use crate::node::simd::vectorized;
use crate::types::{decimal_shape, try_cast};
use crate::{Result, invalid};

/// One of Arrow's kernels that fail where they would overflow.
pub(super) type Checked = fn(&dyn arrow::array::Datum, &dyn arrow::array::Datum) -> Result<ArrayRef, ArrowError>;

/// The name of the kernels that turn numbers into 64-bit floats.
pub(super) const AS_FLOAT: &str = "as :float64";

pub(super) fn is_number(value: &Bound) -> bool {
    value.data_type.is_numeric() || value.data_type == DataType::Null
}

impl Bound {
    /// The nearest 64-bit floats.
    pub fn to_float(self) -> Result<Self> {
        if self.data_type == DataType::Float64 {
            return Ok(self);
        }
        self.map(AS_FLOAT, false, |array| try_cast(array, &DataType::Float64))
    }
}

pub(super) fn bind(call: &Call) -> Result<Option<Bound>> {
    let name = call.name;
    let number = || {
        let arg = call.arg(0)?;
        if is_number(&arg) { Ok(arg) } else { Err(mismatch(name, &[arg])) }
    };
    let of_float = |function: fn(f64) -> f64| {
        call.arity(1, 1)?;
        map_floats(name, number()?, function)
    };
    Ok(Some(match name {
        "add" | "subtract" | "multiply" | "divide" | "div" | "rem" | "pow" => {
            let [mut left, mut right] = call.exactly()?;
            if name != "pow" && [&left, &right].iter().any(|side| decimals::is_decimal(&side.data_type)) {
                (left, right) = (as_printed(&call.args[0], left), as_printed(&call.args[1], right));
            }
            operate(name, left, right)?
        }
        "sqrt" => of_float(f64::sqrt)?,
        "exp" => of_float(f64::exp)?,
        "log" => of_float(f64::ln)?,
        "is_nan" => {
            call.arity(1, 1)?;
            number()?.to_float()?.map(name, false, |array| {
                Ok(Arc::new(BooleanArray::from_unary(array.as_primitive::<Float64Type>(), f64::is_nan)))
            })?
        }
        "negate" | "abs" => {
            call.arity(1, 1)?;
            sign(name, number()?)?
        }
        "round" | "floor" | "ceil" => {
            call.arity(1, 2)?;
            super::round::round(name, number()?, call.integer(1, -300, 0)?.min(400) as i32)?
        }
        _ => return Ok(None),
    }))
}

pub(super) fn map_floats(
    name: &str,
    arg: Bound,
    function: impl Fn(f64) -> f64 + Send + Sync + 'static,
) -> Result<Bound> {
    arg.to_float()?.map(name, false, move |array| {
        Ok(Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(&function)))
    })
}

/// A checked cast between integer types.
pub(super) fn to_integer(value: Bound, to: &DataType) -> Result<Bound> {
    let fallible = value.data_type == DataType::UInt64 || *to == DataType::UInt64;
    if value.data_type == *to || !fallible {
        return value.widened(to);
    }
    let target = to.clone();
    value.map(format!("as {}", crate::types::Describe(to)), true, move |array| {
        crate::types::conform(array, &target).map_err(|error| invalid!("integer overflow: {error}"))
    })
}

/// `name` is one of `add`, `subtract`, `multiply`, `divide`, `div`, `rem` and `pow`.
pub(super) fn operate(name: &str, left: Bound, right: Bound) -> Result<Bound> {
    let (symbol, kernel): (&'static str, Checked) = match name {
        "add" => ("+", numeric::add),
        "subtract" => ("-", numeric::sub),
        "multiply" => ("*", numeric::mul),
        "divide" => ("/", numeric::div),
        "div" => ("div", numeric::div),
        "rem" => ("rem", numeric::rem),
        _ => ("**", numeric::mul),
    };
    let sides = [left, right];
    if !sides.iter().all(is_number) {
        return calendar::operate(symbol, &sides, kernel)?.ok_or_else(|| mismatch(symbol, &sides));
    }
    let has_decimal = sides.iter().any(|side| decimals::is_decimal(&side.data_type));
    let all_integers = sides.iter().all(|side| side.data_type.is_integer() || side.data_type == DataType::Null);
    let is_negative = |side: &Bound| matches!(side.as_literal().and_then(Literal::of_array), Some(Literal::Integer(value)) if value.is_negative());
    let convert =
        |convert: &dyn Fn(Bound) -> Result<Bound>| sides.iter().cloned().map(convert).collect::<Result<Vec<_>>>();
    match symbol {
        "div" | "rem" if !all_integers => Err(invalid!("{}; it needs integers", mismatch(symbol, &sides))),
        "**" if all_integers && !is_negative(&sides[1]) => {
            Bound::apply(symbol, convert(&|side| to_integer(side, &DataType::Int64))?, true, integer_power)
        }
        "**" => Bound::apply(symbol, convert(&Bound::to_float)?, false, |sides| {
            let sides = Value::align(sides)?;
            Ok(Arc::new(binary::<_, _, _, Float64Type>(
                sides[0].as_primitive::<Float64Type>(),
                sides[1].as_primitive::<Float64Type>(),
                f64::powf,
            )?) as Arc<Float64Array>)
        }),
        "/" if has_decimal && sides.iter().all(|side| decimal_shape(&side.data_type).is_some()) => {
            decimals::divide(sides)
        }
        _ if symbol == "/" || sides.iter().any(|side| side.data_type.is_floating()) => {
            Bound::apply(symbol, convert(&Bound::to_float)?, false, move |sides| Ok(kernel(&sides[0], &sides[1])?))
        }
        _ if all_integers => {
            let is_unsigned = |side: &Bound| {
                side.data_type.is_unsigned_integer() || (side.as_literal().is_some() && !is_negative(side))
            };
            let stays_unsigned =
                sides.iter().any(|side| side.data_type == DataType::UInt64) && sides.iter().all(is_unsigned);
            let to = if stays_unsigned { DataType::UInt64 } else { DataType::Int64 };
            Bound::apply(symbol, convert(&|side| to_integer(side, &to))?, true, move |sides| {
                let small = if stays_unsigned {
                    None
                } else {
                    without_checks::<Int64Type>(symbol, sides, |value| value as i32 as i64)
                };
                Ok(small.map_or_else(|| kernel(&sides[0], &sides[1]), |values| Ok(Arc::new(values) as ArrayRef))?)
            })
        }
        _ => decimals::operate(symbol, kernel, &sides),
    }
}

/// Adds, subtracts or multiplies in a plain loop when every value fits in half its width, so
/// that nothing can overflow. `narrow` cuts a value to that half and extends it again.
pub(super) fn without_checks<T: ArrowPrimitiveType>(
    symbol: &str,
    sides: &[Value],
    narrow: impl Fn(T::Native) -> T::Native + Copy,
) -> Option<PrimitiveArray<T>> {
    #[inline(always)]
    fn run<N: Copy + PartialEq>(
        left: &[N],
        right: &[N],
        narrow: impl Fn(N) -> N,
        operate: impl Fn(N, N) -> N,
    ) -> Option<Vec<N>> {
        vectorized(
            #[inline(always)]
            || {
                let mut fits = true;
                let mut pair = |a: N, b: N| {
                    fits &= (narrow(a) == a) & (narrow(b) == b);
                    operate(narrow(a), narrow(b))
                };
                let values = match (left, right) {
                    (_, [b]) => left.iter().map(|a| pair(*a, *b)).collect(),
                    ([a], _) => right.iter().map(|b| pair(*a, *b)).collect(),
                    _ => left.iter().zip(right).map(|(a, b)| pair(*a, *b)).collect(),
                };
                fits.then_some(values)
            },
        )
    }
    if sides.iter().any(|side| side.is_scalar && side.array.null_count() > 0) {
        return None;
    }
    let (left, right) = (sides[0].array.as_primitive_opt::<T>()?, sides[1].array.as_primitive_opt::<T>()?);
    let values = match symbol {
        "+" => run(left.values(), right.values(), narrow, |a, b| a.add_wrapping(b)),
        "-" => run(left.values(), right.values(), narrow, |a, b| a.sub_wrapping(b)),
        "*" => run(left.values(), right.values(), narrow, |a, b| a.mul_wrapping(b)),
        _ => None,
    }?;
    let nulls = |index: usize| sides[index].array.nulls().filter(|_| !sides[index].is_scalar);
    Some(PrimitiveArray::new(values.into(), NullBuffer::union(nulls(0), nulls(1))))
}

fn integer_power(sides: &[Value]) -> Result<ArrayRef> {
    let sides = Value::align(sides)?;
    let powers: Int64Array = try_binary(
        sides[0].as_primitive::<Int64Type>(),
        sides[1].as_primitive::<Int64Type>(),
        |base: i64, exponent: i64| {
            if exponent < 0 {
                return Err(ArrowError::InvalidArgumentError(format!(
                    "{base} ** {exponent} is not an integer; cast the base to :float64"
                )));
            }
            // Only -1, 0 and 1 have so high a power, and for them the parity decides.
            let capped = exponent.min(64 + exponent % 2) as u32;
            base.checked_pow(capped).ok_or_else(|| ArrowError::ArithmeticOverflow(format!("{base} ** {exponent}")))
        },
    )?;
    Ok(Arc::new(powers))
}

/// Maps the stored integers of an integer or decimal column, with room to spare, and checks that they fit `to`.
pub(super) fn map_exact(
    name: String,
    arg: Bound,
    to: DataType,
    function: impl Fn(i256) -> Option<i256> + Send + Sync + 'static,
) -> Result<Bound> {
    let (from_scale, to_scale) =
        (decimal_shape(&arg.data_type).map_or(0, |shape| shape.1), decimal_shape(&to).map_or(0, |shape| shape.1));
    arg.map(name.clone(), true, move |array| {
        let overflow = || ArrowError::ArithmeticOverflow(name.clone());
        let wide = cast(array, &DataType::Decimal256(76, from_scale as i8))?;
        let mapped = wide
            .as_primitive::<Decimal256Type>()
            .try_unary::<_, Decimal256Type, _>(|value| function(value).ok_or_else(overflow))?;
        let mapped: ArrayRef = Arc::new(mapped.with_precision_and_scale(76, to_scale as i8)?);
        crate::types::conform(&mapped, &to).map_err(|_| overflow().into())
    })
}

fn sign(name: &str, arg: Bound) -> Result<Bound> {
    let is_abs = name == "abs";
    match arg.data_type.clone() {
        float if float.is_floating() => map_floats(name, arg, move |value| if is_abs { value.abs() } else { -value }),
        unsigned if is_abs && unsigned.is_unsigned_integer() => Ok(arg),
        DataType::Decimal128(..) => arg.map(name, false, move |array| {
            let values: Decimal128Array = array
                .as_primitive::<Decimal128Type>()
                .unary(|value| if is_abs { value.wrapping_abs() } else { value.wrapping_neg() });
            Ok(Arc::new(values.with_data_type(array.data_type().clone())))
        }),
        wide @ DataType::Decimal256(..) => {
            map_exact(
                name.to_owned(),
                arg,
                wide,
                move |value| if is_abs { value.checked_abs() } else { value.checked_neg() },
            )
        }
        _ => to_integer(arg, &DataType::Int64)?.map(name, true, move |array| {
            let signed = |value: i64| {
                (if is_abs { value.checked_abs() } else { value.checked_neg() })
                    .ok_or_else(|| ArrowError::ArithmeticOverflow(format!("-({value})")))
            };
            Ok(Arc::new(array.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(signed)?))
        }),
    }
}
