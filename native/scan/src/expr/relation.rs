//! Brings the sides of a comparison or an `in` to one type without changing the answer.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use super::bind::{common_type, mismatch};
use super::literal::Place;
use super::{Bound, Comparison, Literal, Op, Value, ValueSet};
use crate::Result;
use crate::types::{UNITS, Zone, decimal_shape};

fn compared(comparison: Comparison, left: Bound, right: Bound) -> Bound {
    Bound::predicate(Op::Compare(comparison), vec![left, right])
}

/// `answer` for every value of `side`, and nil for nil.
fn always(answer: bool, side: Bound) -> Bound {
    let is_nil = Bound::predicate(Op::IsNull, vec![side]);
    match answer {
        true => Bound::predicate(Op::Or, vec![Bound::predicate(Op::Not, vec![is_nil]), Bound::boolean(None)]),
        false => Bound::predicate(Op::And, vec![is_nil, Bound::boolean(None)]),
    }
}

/// Text columns meet bytes that are not text, or of another length, as plain binaries.
fn side_for<'a>(side: Bound, literals: impl IntoIterator<Item = &'a Literal>) -> Result<Bound> {
    let misfits = |literal: &Literal| match (literal, &side.data_type) {
        (Literal::Bytes(bytes), DataType::Utf8View) => str::from_utf8(bytes).is_err(),
        (Literal::Bytes(bytes), DataType::FixedSizeBinary(size)) => bytes.len() != *size as usize,
        _ => false,
    };
    if literals.into_iter().any(misfits) { side.widened(&DataType::BinaryView) } else { Ok(side) }
}

fn place(literal: &Literal, side: &Bound, what: &str) -> Result<Place> {
    literal
        .place(&side.data_type)?
        .map_or_else(|| Err(mismatch(what, &[side.clone(), Bound::literal(literal.to_array()?)])), Ok)
}

pub(super) fn with_literal(comparison: Comparison, side: Bound, literal: &Literal) -> Result<Bound> {
    use Comparison::*;
    if side.data_type == DataType::Null || *literal == Literal::Null {
        return Ok(Bound::boolean(None));
    }
    let side = side_for(side, [literal])?;
    let (comparison, value) = match (place(literal, &side, comparison.symbol())?, comparison) {
        (Place::At(value), _) => (comparison, value),
        (_, Eq | Ne) => return Ok(always(comparison == Ne, side)),
        (Place::After(value), Lt | Lte) => (Lte, value),
        (Place::After(value), Gt | Gte) => (Gt, value),
        (Place::BeforeAll, _) => return Ok(always(matches!(comparison, Gt | Gte), side)),
    };
    Ok(compared(comparison, side, Bound::literal(value)))
}

pub(super) fn member_of(side: Bound, list: &[Literal]) -> Result<Bound> {
    if list.is_empty() {
        return Ok(Bound::boolean(Some(false)));
    }
    if side.data_type == DataType::Null {
        return Ok(Bound::boolean(None));
    }
    let side = side_for(side, list)?;
    let mut values = Vec::with_capacity(list.len());
    for literal in list.iter().filter(|literal| **literal != Literal::Null) {
        if let Place::At(value) = place(literal, &side, "in")? {
            values.push(value);
        }
    }
    let found = if values.is_empty() { always(false, side) } else { in_set(side, &values)? };
    Ok(if list.contains(&Literal::Null) { Bound::predicate(Op::Or, vec![found, Bound::boolean(None)]) } else { found })
}

fn in_set(side: Bound, values: &[ArrayRef]) -> Result<Bound> {
    let values = concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    Ok(Bound::predicate(Op::In(Arc::new(ValueSet::new(&values)?)), vec![side]))
}

/// Turns neighbours in an `or` that test one column for equality into one `in`.
pub(super) fn merge_equalities(terms: Vec<Bound>) -> Result<Vec<Bound>> {
    let tested = |term: &Bound| match (&term.op, term.args.as_slice()) {
        (Op::Compare(Comparison::Eq), [side, value]) if side.as_path().is_some() => {
            value.as_literal().filter(|value| value.logical_null_count() == 0).cloned()
        }
        _ => None,
    };
    let runs = terms
        .chunk_by(|left, right| tested(left).is_some() && tested(right).is_some() && left.args[0] == right.args[0]);
    runs.map(|run| {
        if run.len() == 1 {
            Ok(run[0].clone())
        } else {
            in_set(run[0].args[0].clone(), &run.iter().filter_map(tested).collect::<Vec<_>>())
        }
    })
    .collect()
}

pub(super) fn between(comparison: Comparison, left: Bound, right: Bound) -> Result<Bound> {
    let (a, b) = (left.data_type.clone(), right.data_type.clone());
    let is_instant =
        |data_type: &DataType| matches!(data_type, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64);
    let is_long = |data_type: &DataType| matches!(data_type, DataType::Int64 | DataType::UInt64);
    match () {
        _ if a == DataType::Null || b == DataType::Null => Ok(Bound::boolean(None)),
        _ if a.is_integer() && left == right && comparison == Comparison::Eq => Ok(always(true, left)),
        _ if a != b && is_instant(&a) && is_instant(&b) => {
            Ok(compared(comparison, nanoseconds(left, &b)?, nanoseconds(right, &a)?))
        }
        _ if is_long(&a) && b.is_floating() => integer_with_float(comparison, left, right),
        _ if a.is_floating() && is_long(&b) => integer_with_float(comparison.flipped(), right, left),
        _ if (a.is_floating() && decimal_shape(&b).is_some()) || (b.is_floating() && decimal_shape(&a).is_some()) => {
            Ok(compared(comparison, left.to_float()?, right.to_float()?))
        }
        _ => {
            let common =
                common_type(&a, &b).ok_or_else(|| mismatch(comparison.symbol(), &[left.clone(), right.clone()]))?;
            let (left, right) = (left.widened(&common)?, right.widened(&common)?);
            Ok(if left.as_literal().is_some() {
                compared(comparison.flipped(), right, left)
            } else {
                compared(comparison, left, right)
            })
        }
    }
}

/// 128 bits hold any instant in any unit. A side without a zone is local to that of the `other`.
fn nanoseconds(side: Bound, other: &DataType) -> Result<Bound> {
    let (name, zone) = match (&side.data_type, other) {
        (DataType::Timestamp(_, Some(_)), _) => ("nanoseconds".to_owned(), None),
        (_, DataType::Timestamp(_, Some(zone))) => (format!("nanoseconds in {zone}"), Some(Zone::named(zone)?)),
        _ => ("nanoseconds".to_owned(), None),
    };
    let unit = i128::from(match &side.data_type {
        DataType::Timestamp(unit, _) => UNITS[*unit as usize].2,
        DataType::Date64 => 1_000_000,
        _ => 86_400_000_000_000,
    });
    side.map(name, false, move |array| {
        let nanos: Decimal128Array = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().unary(|value| {
            let nanos = i128::from(value) * unit;
            zone.as_ref().map_or(nanos, |zone| zone.instant_of_nanos(nanos))
        });
        Ok(Arc::new(nanos))
    })
}

fn integer_with_float(comparison: Comparison, integer: Bound, float: Bound) -> Result<Bound> {
    let sides = vec![integer.widened(&DataType::Decimal128(20, 0))?, float.to_float()?];
    Bound::apply(comparison.symbol(), sides, false, move |sides| {
        use std::cmp::Ordering;
        let sides = Value::align(sides)?;
        Ok(Arc::new(BooleanArray::from_binary(
            sides[0].as_primitive::<Decimal128Type>(),
            sides[1].as_primitive::<Float64Type>(),
            |integer, float| {
                let whole = if float.is_nan() { i128::MAX } else { float.floor() as i128 };
                comparison.holds(integer.cmp(&whole).then(if float.fract() == 0.0 {
                    Ordering::Equal
                } else {
                    Ordering::Less
                }))
            },
        )))
    })
}
