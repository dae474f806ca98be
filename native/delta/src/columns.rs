//! A table's columns under their two names. With column mapping, data files and statistics use
//! physical names and numbers that stay the same when a column is renamed.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use delta_kernel::Snapshot;
use delta_kernel::engine::arrow_conversion::TryFromKernel;
use delta_kernel::schema::{self, PrimitiveType, StructType};
use delta_kernel::table_features::ColumnMappingMode;
use ex_arrow_scan::types::{Describe, canonical, conform};
use ex_arrow_scan::{Result, bail, invalid};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

pub const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
const COLUMN_ID: &str = "delta.columnMapping.id";

pub struct Columns {
    /// Logical names, in the table's order. The mapping is in each field's metadata.
    pub fields: Fields,
    pub keys: Vec<String>,
    pub mapping: ColumnMappingMode,
}

impl Columns {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        let table = snapshot.table_configuration();
        Self::new(&snapshot.schema(), table.logical_partition_columns().to_vec(), table.column_mapping_mode())
    }

    pub fn new(schema: &StructType, keys: Vec<String>, mapping: ColumnMappingMode) -> Result<Self> {
        for field in schema.fields() {
            if let Some(name) = unsupported(field.data_type()) {
                bail!("the Delta table needs what ExArrow lacks: column {:?} has the type {name}", field.name());
            }
        }
        Ok(Self { fields: Schema::try_from_kernel(schema)?.fields, keys, mapping })
    }

    pub fn key_fields(&self) -> impl Iterator<Item = &FieldRef> {
        self.keys.iter().filter_map(|key| Some(self.fields.find(key)?.1))
    }

    pub fn data_fields(&self) -> impl Iterator<Item = &FieldRef> {
        self.fields.iter().filter(|field| !self.keys.contains(field.name()))
    }

    pub fn physical_name<'a>(&self, field: &'a Field) -> &'a str {
        let mapped = field.metadata().get(PHYSICAL_NAME).filter(|_| self.mapping != ColumnMappingMode::None);
        mapped.unwrap_or(field.name())
    }

    /// `path` is a column and then fields of structs.
    pub fn physical_path(&self, path: &[&str]) -> Option<Vec<&str>> {
        let (mut fields, mut names) = (Some(&self.fields), Vec::new());
        for name in path {
            let (_, field) = fields?.find(name)?;
            names.push(self.physical_name(field));
            fields = if let DataType::Struct(inner) = field.data_type() { Some(inner) } else { None };
        }
        Some(names)
    }

    /// A field as we write it to data files: physical names, and views for text.
    pub fn stored(&self, field: &Field) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Utf8 => DataType::Utf8View,
            DataType::Binary => DataType::BinaryView,
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| self.stored(field)).collect()),
            DataType::List(item) => DataType::List(self.stored(item)),
            DataType::Map(entries, sorted) => DataType::Map(self.stored(entries), *sorted),
            other => other.clone(),
        };
        let id = [COLUMN_ID, PARQUET_FIELD_ID_META_KEY].into_iter().find_map(|key| field.metadata().get(key));
        let id = id
            .filter(|_| self.mapping != ColumnMappingMode::None)
            .map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.clone()));
        let stored = Field::new(self.physical_name(field), data_type, field.is_nullable());
        Arc::new(stored.with_metadata(id.into_iter().collect::<HashMap<_, _>>()))
    }

    /// Whether a data file written for one table is right for the other.
    pub fn is_stored_like(&self, other: &Self) -> bool {
        let is_shared = |field: &FieldRef| {
            other.fields.find(field.name()).is_some_and(|(_, same)| other.stored(same) == self.stored(field))
        };
        self.keys == other.keys && self.fields.len() == other.fields.len() && self.fields.iter().all(is_shared)
    }

    /// A data file's schema under logical names. What the table has dropped gets a name that no
    /// scan asks for, and so does a copy of a partition key, since the log has the last word.
    pub fn logical(&self, file: &Schema) -> Schema {
        Schema::new(self.rename_fields(file.fields(), &self.data_fields().cloned().collect()))
    }

    fn rename_fields(&self, stored: &Fields, wanted: &Fields) -> Fields {
        // Delta's names are not case-sensitive.
        let by_name: HashMap<_, _> =
            wanted.iter().map(|field| (self.physical_name(field).to_lowercase(), field)).collect();
        let by_id: HashMap<_, _> =
            wanted.iter().filter_map(|field| Some((field.metadata().get(COLUMN_ID)?, field))).collect();
        let rename = |(index, field): (usize, &FieldRef)| {
            let found = match field.metadata().get(PARQUET_FIELD_ID_META_KEY) {
                Some(id) if self.mapping == ColumnMappingMode::Id => by_id.get(id),
                _ => by_name.get(&field.name().to_lowercase()),
            };
            match found {
                Some(logical) => self.rename_within(field, logical).with_name(logical.name()),
                None => field.as_ref().clone().with_name(format!("\0{index}")),
            }
        };
        stored.iter().enumerate().map(rename).collect()
    }

    fn rename_within(&self, stored: &Field, wanted: &Field) -> Field {
        use DataType::*;
        let within = |stored: &Field, wanted: &Field| Arc::new(self.rename_within(stored, wanted));
        let data_type = match (stored.data_type(), wanted.data_type()) {
            (Struct(stored), Struct(wanted)) => Struct(self.rename_fields(stored, wanted)),
            (List(stored), List(wanted)) => List(within(stored, wanted)),
            (LargeList(stored), List(wanted)) => LargeList(within(stored, wanted)),
            (FixedSizeList(stored, length), List(wanted)) => FixedSizeList(within(stored, wanted), *length),
            (Map(entries, sorted), Map(other, _))
                if let (Struct(stored), Struct(wanted)) = (entries.data_type(), other.data_type()) =>
            {
                let pair = stored.iter().zip(wanted).map(|(stored, wanted)| within(stored, wanted)).collect();
                Map(Arc::new(entries.as_ref().clone().with_data_type(Struct(pair))), *sorted)
            }
            // Only the log says whether times have a zone: Spark's INT96 columns carry none.
            (Timestamp(unit, _), Timestamp(_, zone)) => Timestamp(*unit, zone.clone()),
            (other, _) => other.clone(),
        };
        stored.clone().with_data_type(data_type)
    }
}

/// Gives the log's values of a partition key their type.
pub fn parse_key(key: &Field, values: StringViewArray) -> Result<ArrayRef> {
    let data_type = canonical(key.data_type())?;
    conform(&(Arc::new(values) as ArrayRef), &data_type).map_err(|error| {
        invalid!("cannot parse a value of partition key {:?} as {}: {error}", key.name(), Describe(&data_type))
    })
}

/// The kernel would give these as the structs and integers that they are stored as.
fn unsupported(data_type: &schema::DataType) -> Option<&'static str> {
    use schema::DataType::*;
    match data_type {
        Variant(_) => Some("variant (the variantType feature)"),
        Primitive(PrimitiveType::IntervalYearMonth | PrimitiveType::IntervalDayTime) => Some("interval"),
        Primitive(_) => None,
        Struct(fields) => fields.fields().find_map(|field| unsupported(field.data_type())),
        Array(list) => unsupported(list.element_type()),
        Map(map) => unsupported(map.key_type()).or_else(|| unsupported(map.value_type())),
    }
}
