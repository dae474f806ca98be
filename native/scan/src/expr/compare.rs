//! The comparison kernel for two sides of one type.

use arrow::array::{Array, AsArray, BooleanArray, make_comparator};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;

use super::{Comparison, Value, canonical_floats};
use crate::node::simd::mask;
use crate::types::native_values;
use crate::{Result, with_native};

/// `-0.0` equals `0.0`, and every NaN equals every NaN and is above infinity.
pub fn compare(comparison: Comparison, left: &Value, right: &Value) -> Result<BooleanArray> {
    if right.is_scalar
        && right.array.logical_null_count() == 0
        && let Some(bits) = against_one(comparison, &left.array, &right.array)
    {
        return Ok(BooleanArray::new(bits, left.array.nulls().cloned()));
    }
    let tidy = |side: &Value| {
        Ok::<_, crate::Error>(Value { array: canonical_floats(&side.array)?, is_scalar: side.is_scalar })
    };
    let (left, right) = (tidy(left)?, tidy(right)?);
    if left.array.data_type().is_nested() {
        return nested(comparison, &[left, right]);
    }
    let kernel = [cmp::eq, cmp::neq, cmp::lt, cmp::lt_eq, cmp::gt, cmp::gt_eq][comparison as usize];
    Ok(kernel(&left, &right)?)
}

fn against_one(comparison: Comparison, values: &dyn Array, one: &dyn Array) -> Option<BooleanBuffer> {
    if let (DataType::Utf8View, Comparison::Eq | Comparison::Ne) = (values.data_type(), comparison) {
        let one = one.as_string_view();
        // Up to twelve bytes of text are all in the view.
        let equal = (one.value(0).len() <= 12)
            .then(|| (one.views()[0], values.as_string_view().views()))
            .map(|(one, views)| mask(views, |view| view == one))?;
        return Some(if comparison == Comparison::Eq { equal } else { !&equal });
    }
    with_native!(values.data_type(), T => ordered(comparison, &native_values::<T>(values), native_values::<T>(one)[0]), _ => None)
}

/// Three tests and their opposites. A NaN fails all three, which puts it above everything.
fn ordered<T: Copy + PartialOrd>(comparison: Comparison, values: &[T], one: T) -> Option<BooleanBuffer> {
    one.partial_cmp(&one)?;
    let bits = match comparison {
        Comparison::Eq | Comparison::Ne => mask(values, |value| value == one),
        Comparison::Lt | Comparison::Gte => mask(values, |value| value < one),
        Comparison::Lte | Comparison::Gt => mask(values, |value| value <= one),
    };
    Some(if matches!(comparison, Comparison::Eq | Comparison::Lt | Comparison::Lte) { bits } else { !&bits })
}

fn nested(comparison: Comparison, sides: &[Value]) -> Result<BooleanArray> {
    let sides = Value::align(sides)?;
    let order = make_comparator(&sides[0], &sides[1], SortOptions { descending: false, nulls_first: false })?;
    let bits = BooleanBuffer::collect_bool(sides[0].len(), |row| comparison.holds(order(row, row)));
    Ok(BooleanArray::new(bits, NullBuffer::union(sides[0].nulls(), sides[1].nulls())))
}
