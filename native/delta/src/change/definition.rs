//! The schema of a new table, and whether rows fit an existing one.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use delta_kernel::KernelError;
use delta_kernel::committer::Committer;
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::table_features::{ColumnMappingMode, assign_column_mapping_metadata};
use delta_kernel::transaction::create_table::{CreateTableTransaction, create_table};
use delta_kernel::transaction::data_layout::DataLayout;
use ex_arrow_scan::types::{Describe, canonical, field_named, list_of, map_of, struct_of};
use ex_arrow_scan::{Result, bail, invalid};

use crate::columns::{Columns, PHYSICAL_NAME};
use crate::error::explain;
use crate::log::commit::ENGINE;
use crate::log::store::{Store, escape};

/// Delta allows these in a name only with column mapping.
const RESERVED: [char; 9] = [' ', ',', ';', '{', '}', '(', ')', '\t', '='];

/// A table that is yet to be created.
pub struct Definition {
    schema: SchemaRef,
    pub columns: Arc<Columns>,
}

impl Definition {
    pub fn new(rows: &Schema, keys: &[String]) -> Result<Self> {
        if rows.fields().is_empty() {
            bail!("a new table needs columns, but there are no batches; give them in option :schema");
        }
        let fields = rows
            .fields()
            .iter()
            .map(|field| Ok(Field::new(field.name(), held_column(field, false)?, true)))
            .collect::<Result<Fields>>()?;
        for key in keys {
            let data_type = field_named(&fields, key)?.data_type();
            if data_type.is_nested() || *data_type == DataType::BinaryView {
                bail!("column {key:?} is {}, which cannot be in :partition_by", Describe(data_type));
            }
        }
        let (schema, mapping) = if fields.iter().any(|field| needs_mapping(field)) {
            let named = Schema::new(fields.iter().map(|field| with_physical_names(field)).collect::<Fields>());
            let schema = assign_column_mapping_metadata(&StructType::try_from_arrow(&named)?, &mut 0, false);
            (schema.map_err(explain)?, ColumnMappingMode::Name)
        } else {
            (StructType::try_from_arrow(&Schema::new(fields))?, ColumnMappingMode::None)
        };
        Ok(Self { columns: Arc::new(Columns::new(&schema, keys.to_vec(), mapping)?), schema: Arc::new(schema) })
    }

    /// None when another writer has created the table first.
    pub fn begin(&self, store: &Store, committer: Box<dyn Committer>) -> Result<Option<CreateTableTransaction>> {
        let mut properties = vec![("delta.enableDeletionVectors", "true")];
        if self.columns.mapping == ColumnMappingMode::Name {
            properties.push(("delta.columnMapping.mode", "name"));
        }
        let keys = &self.columns.keys;
        let layout = if keys.is_empty() { DataLayout::None } else { DataLayout::partitioned(keys) };
        let builder = create_table(&store.url, self.schema.clone(), ENGINE, true).with_table_properties(properties);
        match builder.with_data_layout(layout).build(store, committer) {
            Err(KernelError::TableAlreadyExistsAtPath(_)) => Ok(None),
            built => built.map(Some).map_err(explain),
        }
    }
}

/// Checks `rows` against the table's columns, by name. Gives the schema that batches should have:
/// their own, but with the table's type where they had only nils to tell it by.
pub fn accepted(rows: &Schema, columns: &Columns) -> Result<Schema> {
    if let Some(missing) = columns.fields.iter().find(|column| rows.fields().find(column.name()).is_none()) {
        bail!("schema mismatch: the rows lack the table's column {:?}", missing.name());
    }
    let accept = |field: &FieldRef| {
        let name = field.name();
        let (_, column) =
            columns.fields.find(name).ok_or_else(|| invalid!("schema mismatch: the table has no column {name:?}"))?;
        let (has, wanted) = (held_column(field, true)?, canonical(column.data_type())?);
        if !is_same(&has, &wanted) {
            bail!(
                "schema mismatch: column {name:?} is {} but the table has {}; cast it",
                Describe(field.data_type()),
                Describe(&wanted)
            );
        }
        Ok(Field::new(name, if has == wanted { field.data_type().clone() } else { wanted }, true))
    };
    Ok(Schema::new(rows.fields().iter().map(accept).collect::<Result<Fields>>()?))
}

fn is_same(has: &DataType, wanted: &DataType) -> bool {
    use DataType::*;
    match (has, wanted) {
        (Null, _) => true,
        (List(has), List(wanted)) | (Map(has, _), Map(wanted, _)) => is_same(has.data_type(), wanted.data_type()),
        (Struct(has), Struct(wanted)) => {
            let is_shared = |field: &FieldRef| {
                wanted.find(field.name()).is_some_and(|(_, other)| is_same(field.data_type(), other.data_type()))
            };
            has.len() == wanted.len() && has.iter().all(is_shared)
        }
        _ => has == wanted,
    }
}

fn held_column(field: &Field, allows_null: bool) -> Result<DataType> {
    held(field.data_type(), allows_null).map_err(|fix| {
        invalid!(
            "column {:?} is {}, which Delta cannot hold without loss; {fix}",
            field.name(),
            Describe(field.data_type())
        )
    })
}

/// The Delta type, in canonical form, that holds every value of a type. Or else the fix.
fn held(data_type: &DataType, allows_null: bool) -> Result<DataType, &'static str> {
    use DataType::*;
    let inner = |field: &Field| held(field.data_type(), allows_null);
    Ok(match data_type {
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Utf8View | BinaryView | Date32 => {
            data_type.clone()
        }
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => return Err("cast it to :int64 or {:decimal128, 20, 0}"),
        Float16 => Float32,
        FixedSizeBinary(_) => BinaryView,
        Decimal128(precision @ ..=38, scale @ 0..) | Decimal256(precision @ ..=38, scale @ 0..) => {
            Decimal128(*precision, *scale)
        }
        Decimal128(..) | Decimal256(..) => {
            return Err("cast it to a decimal of at most 38 digits whose scale is not negative");
        }
        Timestamp(TimeUnit::Nanosecond, _) => return Err("cast it to microseconds"),
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.as_ref().map(|_| "UTC".into())),
        Date64 => return Err("cast it to :date32"),
        Null if allows_null => Null,
        Null => return Err("give its type in option :schema"),
        List(item) | FixedSizeList(item, _) => list_of(inner(item)?),
        Struct(fields) if !fields.is_empty() => struct_of(
            fields.iter().map(|field| Ok((field.name().clone(), inner(field)?))).collect::<Result<Vec<_>, &str>>()?,
        ),
        Map(entries, _) if let Struct(pair) = entries.data_type() => map_of(inner(&pair[0])?, inner(&pair[1])?),
        _ => return Err("cast it to an integer or a string, or leave it out"),
    })
}

fn needs_mapping(field: &Field) -> bool {
    field.name().contains(RESERVED)
        || match field.data_type() {
            DataType::Struct(fields) => fields.iter().any(|field| needs_mapping(field)),
            DataType::List(inner) | DataType::Map(inner, _) => needs_mapping(inner),
            _ => false,
        }
}

/// The names follow from the logical ones, so that writers who race to create a table agree.
fn with_physical_names(field: &Field) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| with_physical_names(field)).collect()),
        DataType::List(item) => DataType::List(with_physical_names(item)),
        DataType::Map(entries, sorted) => DataType::Map(with_physical_names(entries), *sorted),
        other => other.clone(),
    };
    let name = HashMap::from([(PHYSICAL_NAME.to_owned(), escape(field.name()).replace('=', "%3D"))]);
    Arc::new(field.clone().with_data_type(data_type).with_metadata(name))
}
