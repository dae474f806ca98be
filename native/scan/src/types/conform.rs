//! Casts that lose nothing, or fail.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, FixedSizeListArray, ListArray, MapArray, StructArray, make_array,
    new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options, take, union_extract};
use arrow::datatypes::{DataType, FieldRef, Float64Type};

use crate::{Result, bail};

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// Gives `array`, in any encoding, the canonical type `to`, which its type must [`super::fits`].
/// Struct fields are matched by name. A naive and a zoned timestamp meet in UTC.
pub fn conform(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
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
        (FixedSizeBinary(_), BinaryView) => cast(&cast(array, &LargeBinary)?, to)?,
        (Timestamp(_, _) | Date32 | Date64, Timestamp(unit, _)) => {
            let naive = if let Timestamp(unit, _) = from {
                super::retype(array, &Timestamp(*unit, None))?
            } else {
                array.clone()
            };
            super::retype(&cast(&naive, &Timestamp(*unit, None))?, to)?
        }
        (Int64 | UInt64, Float64) => {
            let floats = cast(array, to)?;
            let is_large =
                floats.as_primitive::<Float64Type>().values().iter().any(|value| value.abs() >= (1u64 << 53) as f64);
            if is_large && arrow::compute::cast(&floats, from)?.as_ref() != array.as_ref() {
                bail!("an integer beyond 2^53 has no exact float");
            }
            floats
        }
        _ => cast(array, to)?,
    })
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
    fn plain_type(data_type: &DataType, is_large: bool) -> DataType {
        use DataType::*;
        let inner =
            |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(plain_type(field.data_type(), is_large)));
        match data_type {
            Utf8View => {
                if is_large {
                    LargeUtf8
                } else {
                    Utf8
                }
            }
            BinaryView => {
                if is_large {
                    LargeBinary
                } else {
                    Binary
                }
            }
            List(item) => List(inner(item)),
            FixedSizeList(item, length) => FixedSizeList(inner(item), *length),
            Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
            Struct(fields) => Struct(fields.iter().map(inner).collect()),
            other => other.clone(),
        }
    }
    let attempt = |is_large| crate::error::guarded(|| conform(array, &plain_type(array.data_type(), is_large)));
    attempt(false).or_else(|_| attempt(true))
}
