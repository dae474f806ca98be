//! Casts that lose nothing, or fail.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, FixedSizeListArray, Int64Array, ListArray, MapArray, StructArray, make_array,
    new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options, take, union_extract};
use arrow::datatypes::{DataType, FieldRef, Float64Type, TimeUnit};

use super::cast::{first_lost, shown, try_cast};
use super::zone::stored_counts;
use super::{Describe, EXACT_IN_FLOAT, UNITS, replace_leaves};
use crate::{Result, bail};

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// Gives `array`, in any encoding, the canonical type `to`, which its type must [`super::fits`].
/// Struct fields are matched by name. A date or a naive timestamp is a local time of `to`'s zone.
pub fn conform(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    convert_leaves(array, to, &conform_leaf)
}

/// Gives `array` the shape of `to`, and has `leaf` convert the arrays in it that are not nested.
pub(super) fn convert_leaves(
    array: &ArrayRef,
    to: &DataType,
    leaf: &dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    use DataType::*;
    let conform = |array: &ArrayRef, to: &DataType| convert_leaves(array, to, leaf);
    let from = array.data_type();
    Ok(match (from, to) {
        _ if from == to => array.clone(),
        (Null, _) => new_null_array(to, array.len()),
        (Dictionary(..), _) => {
            let dictionary = array.as_any_dictionary();
            take(&conform(dictionary.values(), to)?, dictionary.keys(), None)?
        }
        (RunEndEncoded(_, values), _) => conform(&cast(array, values.data_type())?, to)?,
        (LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _), List(_)) => {
            conform(&cast(array, &List(item.clone()))?, to)?
        }
        (List(_), List(item)) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::try_new(
                item.clone(),
                list.offsets().clone(),
                conform(list.values(), item.data_type())?,
                list.nulls().cloned(),
            )?)
        }
        (FixedSizeList(..), FixedSizeList(item, size)) => {
            let list = array.as_fixed_size_list();
            let values = conform(list.values(), item.data_type())?;
            Arc::new(FixedSizeListArray::try_new_with_length(
                item.clone(),
                *size,
                values,
                list.nulls().cloned(),
                list.len(),
            )?)
        }
        (Struct(_) | Union(..), Struct(fields)) => {
            let child = |field: &FieldRef| {
                let found = match from {
                    Union(..) => union_extract(array.as_union(), field.name()).ok(),
                    _ => array.as_struct().column_by_name(field.name()).cloned(),
                };
                found.map_or_else(
                    || Ok(new_null_array(field.data_type(), array.len())),
                    |found| conform(&found, field.data_type()),
                )
            };
            let children = fields.iter().map(child).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), children, array.logical_nulls(), array.len())?)
        }
        (Map(..), Map(entries, _)) if let Struct(pair) = entries.data_type() => {
            let map = array.as_map();
            let children = vec![conform(map.keys(), pair[0].data_type())?, conform(map.values(), pair[1].data_type())?];
            let pairs = StructArray::try_new(pair.clone(), children, None)?;
            Arc::new(MapArray::try_new(entries.clone(), map.offsets().clone(), pairs, map.nulls().cloned(), false)?)
        }
        _ => leaf(array, to)?,
    })
}

fn conform_leaf(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let from = array.data_type();
    Ok(match (from, to) {
        (FixedSizeBinary(_), BinaryView) => cast(&cast(array, &LargeBinary)?, to)?,
        (Timestamp(..) | Date32 | Date64, Timestamp(..)) => {
            let times = try_cast(array, to)?;
            if let Some(row) = first_lost(array, &times) {
                bail!("{} is beyond the range of {}", shown(array, row), Describe(to));
            }
            times
        }
        (Decimal128(..) | Decimal256(..), Float64) => try_cast(array, to)?,
        (Int64 | UInt64, Float64) => {
            let floats = cast(array, to)?;
            let is_large =
                floats.as_primitive::<Float64Type>().values().iter().any(|value| value.abs() >= EXACT_IN_FLOAT as f64);
            if is_large && arrow::compute::cast(&floats, from)?.as_ref() != array.as_ref() {
                bail!("an integer beyond 2^53 has no exact float");
            }
            floats
        }
        _ => cast(array, to)?,
    })
}

/// Dates or timestamps as naive timestamps in `unit`, floored, and nil where they do not fit.
pub(super) fn rescaled(array: &ArrayRef, unit: TimeUnit) -> Result<ArrayRef> {
    let (counts, length) = match array.data_type() {
        DataType::Timestamp(from, _) => (stored_counts(array), UNITS[*from as usize].2),
        DataType::Date64 => (stored_counts(array), 1_000_000),
        _ => (cast(array, &DataType::Int64)?.as_primitive().clone(), 86_400_000_000_000),
    };
    let wanted = UNITS[unit as usize].2;
    let counts: Int64Array = match length.cmp(&wanted) {
        Ordering::Equal => counts,
        Ordering::Less => counts.unary(|count| count.div_euclid(wanted / length)),
        Ordering::Greater => counts.unary_opt(|count| count.checked_mul(length / wanted)),
    };
    super::retype(&counts, &DataType::Timestamp(unit, None))
}

/// Gives `array` a type that differs only in the names of nested fields and in time zones.
pub fn relabel(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    fn rename(data: &ArrayData, to: &DataType) -> Result<ArrayData> {
        use DataType::*;
        let children = match to {
            Struct(fields) => fields.to_vec(),
            List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => vec![item.clone()],
            Timestamp(..) => Vec::new(),
            _ => return Ok(data.clone()),
        };
        let children = data.child_data().iter().zip(children).map(|(child, field)| rename(child, field.data_type()));
        Ok(data.clone().into_builder().data_type(to.clone()).child_data(children.collect::<Result<_>>()?).build()?)
    }
    if array.data_type() == to { Ok(array.clone()) } else { Ok(make_array(rename(&array.to_data(), to)?)) }
}

/// `array` with strings and binaries in place of views, which every reader of Arrow knows.
pub fn plain(array: &ArrayRef) -> Result<ArrayRef> {
    let plain_type = |is_large: bool| {
        replace_leaves(array.data_type(), &mut |leaf| match (leaf, is_large) {
            (DataType::Utf8View, false) => Some(DataType::Utf8),
            (DataType::Utf8View, true) => Some(DataType::LargeUtf8),
            (DataType::BinaryView, false) => Some(DataType::Binary),
            (DataType::BinaryView, true) => Some(DataType::LargeBinary),
            _ => None,
        })
    };
    let attempt = |is_large| crate::error::guarded(|| conform(array, &plain_type(is_large)));
    attempt(false).or_else(|_| attempt(true))
}
