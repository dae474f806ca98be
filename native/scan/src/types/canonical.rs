//! The canonical encodings: views for text, plain lists, no dictionaries, and nullable children
//! with fixed names.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};

use crate::{Result, bail};

/// How deep lists, structs and maps may nest.
pub const MAX_DEPTH: usize = 64;

const MAX_FIXED_BYTES: usize = 16 << 20;

/// The bytes that each value takes in memory whatever it holds, even if it is nil. For a list,
/// those of one item.
pub fn fixed_bytes(data_type: &DataType) -> usize {
    match data_type {
        DataType::FixedSizeBinary(size) => size.unsigned_abs() as usize,
        DataType::FixedSizeList(item, size) => {
            fixed_bytes(item.data_type()).max(1).saturating_mul(size.unsigned_abs() as usize)
        }
        DataType::List(item) | DataType::LargeList(item) | DataType::Map(item, _) => fixed_bytes(item.data_type()),
        DataType::Struct(fields) => {
            fields.iter().map(|field| fixed_bytes(field.data_type())).fold(0, usize::saturating_add)
        }
        other => other.primitive_width().unwrap_or(0),
    }
}

pub fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

pub fn struct_of(fields: impl IntoIterator<Item = (String, DataType)>) -> DataType {
    DataType::Struct(fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect())
}

pub fn map_of(key: DataType, value: DataType) -> DataType {
    let entries = DataType::Struct(vec![Field::new("key", key, false), Field::new("value", value, true)].into());
    DataType::Map(Arc::new(Field::new("entries", entries, false)), false)
}

/// Replaces the types within `data_type` that are not nested, in order, where `rule` gives another.
pub fn replace_leaves(data_type: &DataType, rule: &mut dyn FnMut(&DataType) -> Option<DataType>) -> DataType {
    use DataType::*;
    let mut inner =
        |field: &FieldRef| Arc::new(field.as_ref().clone().with_data_type(replace_leaves(field.data_type(), rule)));
    match data_type {
        List(item) => List(inner(item)),
        FixedSizeList(item, length) => FixedSizeList(inner(item), *length),
        Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        leaf => rule(leaf).unwrap_or_else(|| leaf.clone()),
    }
}

/// Like [`replace_leaves`], for every column.
pub fn replace_schema_leaves(schema: &Schema, rule: &mut dyn FnMut(&DataType) -> Option<DataType>) -> Schema {
    let field = |field: &FieldRef| field.as_ref().clone().with_data_type(replace_leaves(field.data_type(), rule));
    Schema::new_with_metadata(schema.fields().iter().map(field).collect::<Vec<_>>(), schema.metadata().clone())
}

/// A union becomes a struct with a field for each variant.
pub fn canonical(data_type: &DataType) -> Result<DataType> {
    at_depth(data_type, 0)
}

fn at_depth(data_type: &DataType, depth: usize) -> Result<DataType> {
    use DataType::*;
    if depth > MAX_DEPTH {
        bail!("the schema nests deeper than the limit of {MAX_DEPTH} levels");
    }
    let inner = |field: &Field| at_depth(field.data_type(), depth + 1);
    let named = |field: &Arc<Field>| Ok((field.name().clone(), inner(field)?));
    if depth == 0 && fixed_bytes(data_type) > MAX_FIXED_BYTES {
        bail!("a value of a fixed-size type is larger than the limit of 16 MiB");
    }
    Ok(match data_type {
        Utf8 | LargeUtf8 => Utf8View,
        Binary | LargeBinary => BinaryView,
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        Dictionary(_, values) => at_depth(values, depth)?,
        RunEndEncoded(_, values) => inner(values)?,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => list_of(inner(item)?),
        FixedSizeList(item, length) => DataType::new_fixed_size_list(inner(item)?, *length, true),
        Struct(fields) => struct_of(fields.iter().map(named).collect::<Result<Vec<_>>>()?),
        Union(variants, _) => struct_of(variants.iter().map(|(_, field)| named(field)).collect::<Result<Vec<_>>>()?),
        Map(entries, _) => match entries.data_type() {
            Struct(pair) if pair.len() == 2 => map_of(inner(&pair[0])?, inner(&pair[1])?),
            _ => bail!("a map column does not hold pairs of a key and a value"),
        },
        other => other.clone(),
    })
}

/// Keeps the schema's metadata, and whether its top-level fields are nullable.
pub fn canonical_schema(schema: &Schema) -> Result<Schema> {
    let field = |field: &Arc<Field>| Ok(Field::new(field.name(), canonical(field.data_type())?, field.is_nullable()));
    let fields = schema.fields().iter().map(field).collect::<Result<Vec<_>>>()?;
    Ok(Schema::new_with_metadata(fields, schema.metadata().clone()))
}
