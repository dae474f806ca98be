//! Tests of one column, decided from its least and greatest value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, make_comparator};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Float64Type};

use super::{Nils, Outcome, ZoneSource};
use crate::expr::{Bound, Comparison, Op, canonical_floats};

enum Test<'a> {
    Compare(Comparison, &'a ArrayRef),
    /// Sorted values.
    In(&'a ArrayRef),
    StartsWith(&'a str),
    IsNil,
}

fn is_nan(array: &dyn Array) -> impl Fn(usize) -> bool + use<> {
    let floats = if array.data_type().is_floating() { cast(array, &DataType::Float64).ok() } else { None };
    move |index| floats.as_ref().is_some_and(|floats| floats.as_primitive::<Float64Type>().value(index).is_nan())
}

/// None when the condition is not such a test, or nothing is known of the column.
pub(super) fn outcomes(condition: &Bound, source: &dyn ZoneSource) -> Option<Vec<Outcome>> {
    let yes: ArrayRef = Arc::new(BooleanArray::from(vec![true]));
    let literal = || condition.args[1].as_literal().filter(|value| value.logical_null_count() == 0);
    let (column, test) = match &condition.op {
        Op::Column(_) | Op::Child(_) => (condition, Test::Compare(Comparison::Eq, &yes)),
        Op::Compare(comparison) => (&condition.args[0], Test::Compare(*comparison, literal()?)),
        Op::In(set) => (&condition.args[0], Test::In(&set.values)),
        Op::IsNull => (&condition.args[0], Test::IsNil),
        Op::Apply(kernel) if kernel.name == "starts_with" => {
            (&condition.args[0], Test::StartsWith(literal()?.as_string_view_opt()?.value(0)))
        }
        _ => return None,
    };
    let path = column.as_path()?;
    let zones = source.zones(&path, &column.data_type)?;
    let values = match test {
        Test::IsNil => {
            return Some(
                zones
                    .nils
                    .iter()
                    .map(|nils| Outcome::TRUE.when(*nils != Nils::None) | Outcome::FALSE.when(*nils != Nils::All))
                    .collect(),
            );
        }
        Test::Compare(_, value) => canonical_floats(value).ok()?,
        Test::In(values) => values.clone(),
        Test::StartsWith(_) => condition.args[1].as_literal()?.clone(),
    };
    let (min, max) = (canonical_floats(&zones.min).ok()?, canonical_floats(&zones.max).ok()?);
    let order = |left: &ArrayRef, right: &ArrayRef| make_comparator(left, right, SortOptions::default()).ok();
    let (min_to_max, min_to_value, max_to_value) = (order(&min, &max)?, order(&min, &values)?, order(&max, &values)?);
    let max_is_nan = is_nan(&max);
    let wants_nan = is_nan(&values.slice(values.len() - 1, 1))(0);
    let either = Outcome::TRUE | Outcome::FALSE;
    let of_numbers = |zone: usize| {
        if min.is_null(zone) || max.is_null(zone) || max_is_nan(zone) || min_to_max(zone, zone).is_gt() {
            return either;
        }
        let (low, high) = (min_to_value(zone, 0), max_to_value(zone, 0));
        match test {
            Test::Compare(comparison, _) => {
                let orders = [std::cmp::Ordering::Less, std::cmp::Ordering::Equal, std::cmp::Ordering::Greater];
                orders
                    .into_iter()
                    .filter(|order| (low..=high).contains(order))
                    .fold(Outcome::NONE, |outcome, order| outcome | Outcome::of(Some(comparison.holds(order))))
            }
            Test::StartsWith(prefix) => {
                let begins = |bound: &ArrayRef| bound.as_string_view().value(zone).starts_with(prefix);
                Outcome::TRUE.when(high.is_ge() && (low.is_le() || begins(&min)))
                    | Outcome::FALSE.when(!(begins(&min) && begins(&max)))
            }
            _ => {
                let (mut first, mut end) = (0, values.len());
                while first < end {
                    let middle = first.midpoint(end);
                    if min_to_value(zone, middle).is_gt() { first = middle + 1 } else { end = middle }
                }
                let overlaps = first < values.len() && max_to_value(zone, first).is_ge();
                Outcome::TRUE.when(overlaps) | Outcome::FALSE.when(!overlaps || min_to_max(zone, zone).is_ne())
            }
        }
    };
    let of_nan = Outcome::of(Some(match test {
        Test::Compare(comparison, _) => {
            comparison.holds(if wants_nan { std::cmp::Ordering::Equal } else { std::cmp::Ordering::Greater })
        }
        _ => wants_nan,
    }));
    let seeks_values = matches!(test, Test::Compare(Comparison::Eq, _) | Test::In(_));
    let outcome = |(zone, nils): (usize, &Nils)| {
        if *nils == Nils::All {
            return Outcome::NIL;
        }
        let mut outcome = of_numbers(zone) | of_nan.when(column.data_type.is_floating() && zones.may_have_nan[zone]);
        if seeks_values && outcome == either && !source.may_contain(zone, &path, &values) {
            outcome = Outcome::FALSE;
        }
        outcome | Outcome::NIL.when(*nils == Nils::Maybe)
    };
    Some(zones.nils.iter().enumerate().map(outcome).collect())
}
