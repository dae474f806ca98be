//! Beside a decimal, a float literal is the decimal that it prints as.

use arrow::datatypes::DataType;

use super::arithmetic::{AS_FLOAT, operate};
use super::decimals::is_decimal;
use super::{Bound, Expr, Literal, Op, common_type};
use crate::types::decimal_shape;

/// A literal with more digits before its point gets 76 in all, so that a product with an ordinary
/// decimal of up to 23 digits cannot overflow.
const MOST_WHOLE_DIGITS: i16 = 15;

/// `value`, which is `written` bound, as a decimal. It stays as it is unless only its literals make it a float.
pub(super) fn as_printed(written: &Expr, value: Bound) -> Bound {
    let is_candidate = value.data_type == DataType::Float64 && !asks_for_float(written);
    is_candidate.then(|| exact(&value)).flatten().filter(|exact| is_decimal(&exact.data_type)).unwrap_or(value)
}

/// Binding folds `1 / 3` and `sqrt(2)` into literals, so only the written form shows that they are not exact.
fn asks_for_float(written: &Expr) -> bool {
    let Expr::Call(name, args) = written else { return false };
    match (name.as_str(), args.as_slice()) {
        ("divide" | "sqrt" | "exp" | "log", _) => true,
        ("pow", [base, exponent]) => {
            let is_count = |arg: &Expr| matches!(arg, Expr::Literal(Literal::Integer(value)) if !value.is_negative());
            matches!(base, Expr::Literal(Literal::Float(_))) || asks_for_float(base) || !is_count(exponent)
        }
        ("cast", [_, Expr::Literal(Literal::Type(to))]) => to.is_floating(),
        ("if", _) => args.chunks(2).any(|branch| branch.last().is_some_and(asks_for_float)),
        _ => args.iter().any(asks_for_float),
    }
}

/// The same computation without floats, if there is one.
fn exact(value: &Bound) -> Option<Bound> {
    match &value.op {
        _ if !value.data_type.is_floating() => Some(value.clone()),
        Op::Literal(array) => match Literal::of_array(array)? {
            Literal::Float(float) => decimal(float),
            null => null.to_array().ok().map(Bound::literal),
        },
        Op::Apply(kernel) => {
            let name = match kernel.name.as_str() {
                AS_FLOAT => return value.args[0].data_type.is_integer().then(|| value.args[0].clone()),
                "+" => "add",
                "-" => "subtract",
                "*" => "multiply",
                _ => return None,
            };
            let [left, right] = value.args.as_slice() else { return None };
            operate(name, exact(left)?, exact(right)?).ok()
        }
        Op::If | Op::Coalesce => {
            let args = value.args.iter().map(exact).collect::<Option<Vec<_>>>()?;
            let is_condition = |arg: &Bound| arg.data_type == DataType::Boolean;
            let mut values = args.iter().filter(|arg| !is_condition(arg));
            let common = values.try_fold(DataType::Null, |common, arg| common_type(&common, &arg.data_type))?;
            let args =
                args.into_iter().map(|arg| if is_condition(&arg) { Some(arg) } else { arg.widened(&common).ok() });
            Some(Bound::new(value.op.clone(), args.collect::<Option<_>>()?, common.clone()))
        }
        _ => None,
    }
}

/// Absent for a float that needs more than 38 digits.
fn decimal(float: f64) -> Option<Bound> {
    let array = Literal::printed(float)?
        .to_array()
        .ok()
        .filter(|array| matches!(array.data_type(), DataType::Decimal128(..)))?;
    let (whole, scale) = decimal_shape(array.data_type())?;
    let literal = Bound::literal(array);
    if whole <= MOST_WHOLE_DIGITS {
        return Some(literal);
    }
    literal.widened(&DataType::Decimal256((whole + scale) as u8, scale as i8)).ok()
}
