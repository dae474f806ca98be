//! A file's schema in Arrow's terms. The files of a dataset share one, so it is worked out once.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use once_cell::sync::OnceCell;
use parquet::arrow::{
    ARROW_SCHEMA_META_KEY, FieldLevels, ProjectionMask, encode_arrow_schema, parquet_to_arrow_field_levels,
    parquet_to_arrow_schema,
};
use parquet::basic::Type;
use parquet::file::metadata::{FileMetaData, KeyValue};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor};

use crate::discover::KEY_TYPES;
use crate::error::guarded;
use crate::{Result, bail};

pub struct Layout {
    pub descriptor: SchemaDescPtr,
    hints: Vec<KeyValue>,
    /// The types that the columns are decoded to.
    pub schema: SchemaRef,
    /// The leaves of each top-level column.
    pub leaves: Vec<Range<usize>>,
    levels: Vec<OnceCell<FieldLevels>>,
}

fn hints(metadata: &FileMetaData) -> impl Iterator<Item = &KeyValue> {
    metadata
        .key_value_metadata()
        .into_iter()
        .flatten()
        .filter(|entry| entry.key == ARROW_SCHEMA_META_KEY || entry.key == KEY_TYPES)
}

impl Layout {
    /// Flatbuffers refuse a stored Arrow schema that `is_deep`; the Parquet schema alone serves then.
    pub fn new(metadata: &FileMetaData, is_deep: bool) -> Result<Self> {
        let (descriptor, hints) = (metadata.schema_descr_ptr(), hints(metadata).cloned().collect());
        let stored = match parquet_to_arrow_schema(&descriptor, Some(&hints)) {
            Err(_) if is_deep => parquet_to_arrow_schema(&descriptor, None),
            Err(error) => with_known_types(&descriptor, &hints).ok_or(error),
            stored => stored,
        }?;
        let has_arrow_schema = self::hints(metadata).any(|entry| entry.key == ARROW_SCHEMA_META_KEY);
        let (mut next_leaf, mut leaves, mut fields) = (0, Vec::new(), Vec::new());
        for field in stored.fields() {
            let first = next_leaf;
            fields.push(decoded(field, &descriptor, has_arrow_schema, &mut next_leaf));
            leaves.push(first..next_leaf);
        }
        if next_leaf != descriptor.num_columns() {
            bail!("the schema has columns that cannot be read as Arrow");
        }
        let levels = leaves.iter().map(|_| OnceCell::new()).collect();
        Ok(Self {
            descriptor,
            hints,
            schema: Arc::new(Schema::new_with_metadata(fields, stored.metadata().clone())),
            leaves,
            levels,
        })
    }

    /// Whether a file with the same Parquet schema also has the same Arrow schema.
    pub fn describes(&self, metadata: &FileMetaData) -> bool {
        hints(metadata).eq(&self.hints)
    }

    /// What the `parquet` crate needs to decode one top-level column.
    pub fn levels(&self, column: usize) -> Result<&FieldLevels> {
        self.levels[column].get_or_try_init(|| {
            let mask = ProjectionMask::leaves(&self.descriptor, self.leaves[column].clone());
            Ok(parquet_to_arrow_field_levels(&self.descriptor, mask, Some(self.schema.fields()))?)
        })
    }
}

/// A column whose stored Arrow type is none of Arrow's, as Polars' 128-bit integer, gets that of the Parquet schema.
fn with_known_types(descriptor: &SchemaDescriptor, hints: &[KeyValue]) -> Option<Schema> {
    let (arrow, mut others): (Vec<KeyValue>, Vec<KeyValue>) =
        hints.iter().cloned().partition(|entry| entry.key == ARROW_SCHEMA_META_KEY);
    let bytes = BASE64_STANDARD.decode(arrow.first()?.value.as_ref()?).ok()?;
    // The message follows a marker and its length.
    let message = if bytes.starts_with(&[0xff; 4]) { bytes.get(8..)? } else { &bytes };
    let stored = arrow::ipc::root_as_message(message).ok()?.header_as_schema()?.fields()?;
    let plain = parquet_to_arrow_schema(descriptor, None).ok()?;
    let field = |(stored, plain): (arrow::ipc::Field, &FieldRef)| {
        if has_known_types(stored) { guarded(|| Ok(Field::from(stored))).ok() } else { Some(plain.as_ref().clone()) }
    };
    let known = Schema::new(stored.iter().zip(plain.fields()).map(field).collect::<Option<Vec<_>>>()?);
    others.push(KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), encode_arrow_schema(&known)));
    parquet_to_arrow_schema(descriptor, Some(&others)).ok()
}

fn has_known_types(field: arrow::ipc::Field) -> bool {
    field.type_as_int().is_none_or(|integer| integer.bitWidth() <= 64)
        && field.children().into_iter().flatten().all(has_known_types)
}

fn decoded(field: &Field, descriptor: &SchemaDescriptor, has_arrow_schema: bool, next_leaf: &mut usize) -> FieldRef {
    use DataType::*;
    let mut inner = |field: &FieldRef| decoded(field, descriptor, has_arrow_schema, next_leaf);
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => List(inner(item)),
        FixedSizeList(item, length) => FixedSizeList(inner(item), *length),
        Map(entries, is_sorted) => Map(inner(entries), *is_sorted),
        Dictionary(_, values) => {
            return decoded(
                &field.clone().with_data_type(values.as_ref().clone()),
                descriptor,
                has_arrow_schema,
                next_leaf,
            );
        }
        leaf => {
            let is_int96 =
                descriptor.columns().get(*next_leaf).is_some_and(|column| column.physical_type() == Type::INT96);
            *next_leaf += 1;
            match leaf {
                // In nanoseconds, a date such as 9999-12-31 would wrap.
                Timestamp(_, zone) if is_int96 => Timestamp(TimeUnit::Microsecond, zone.clone()),
                // As days and milliseconds, it would lose its months.
                Interval(_) if !has_arrow_schema => Interval(arrow::datatypes::IntervalUnit::MonthDayNano),
                other => crate::types::canonical(other).unwrap_or_else(|_| other.clone()),
            }
        }
    };
    Arc::new(field.clone().with_data_type(data_type))
}

fn leaf_count(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        DataType::List(item) | DataType::FixedSizeList(item, _) | DataType::Map(item, _) => {
            leaf_count(item.data_type())
        }
        _ => 1,
    }
}

/// The leaf that `path` reaches through the structs of `field`, whose first leaf is `first`.
pub fn leaf_at<'a>(field: &'a FieldRef, first: usize, path: &[&str]) -> Option<(usize, &'a FieldRef)> {
    let before = |fields: &Fields, place: usize| {
        fields[..place].iter().map(|field| leaf_count(field.data_type())).sum::<usize>()
    };
    match (field.data_type(), path) {
        (leaf, []) if !leaf.is_nested() => Some((first, field)),
        (DataType::Struct(fields), [name, rest @ ..]) => {
            fields.find(name).and_then(|(place, child)| leaf_at(child, first + before(fields, place), rest))
        }
        _ => None,
    }
}
