//! Writes rows as a table's data files, and describes those files to the log.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use delta_kernel::engine::arrow_conversion::scalar::extract_primitive_scalar;
use delta_kernel::expressions::ColumnName;
use delta_kernel::table_features::TableFeature;
use delta_kernel::transaction::{BoundWriteContext, WriteState};
use delta_kernel::{EngineData, FileMeta, Snapshot};
use delta_kernel_default_engine::build_add_file_metadata;
use delta_kernel_default_engine::parquet::DataFileMetadata;
use ex_arrow_scan::types::{batch_of, canonical, conform, field_named, relabel};
use ex_arrow_scan::{Result, bail, invalid};
use ex_arrow_write::{Options, TableFiles, WrittenFile};

use super::statistics::statistics;
use crate::columns::{Columns, parse_key};
use crate::error::explain;
use crate::log::commit::{Staged, check_writable};
use crate::log::store::Store;

/// Refuses, by name, a table whose data files we cannot write.
pub fn check_files_writable(snapshot: &Snapshot) -> Result<()> {
    check_writable(snapshot)?;
    let table = snapshot.table_configuration();
    let wants_keys_in_files =
        [TableFeature::MaterializePartitionColumns, TableFeature::IcebergCompatV2, TableFeature::IcebergCompatV3];
    match wants_keys_in_files.iter().find(|feature| table.is_feature_enabled(feature)) {
        Some(feature) if !table.logical_partition_columns().is_empty() => {
            bail!("the Delta table needs what ExArrow lacks: writing with the feature '{feature}'")
        }
        _ => Ok(()),
    }
}

/// By their physical names.
pub fn clustering_columns(store: &Store, snapshot: &Snapshot) -> Result<Vec<ColumnName>> {
    Ok(snapshot.get_physical_clustering_columns(store).map_err(explain)?.unwrap_or_default())
}

/// The protocol leaves columns of the type `void` out of data files, also where they are fields of structs.
fn without_void(fields: &Fields) -> Fields {
    let stored = |field: &FieldRef| match field.data_type() {
        DataType::Null => None,
        DataType::Struct(inner) => Some(field.as_ref().clone().with_data_type(DataType::Struct(without_void(inner)))),
        _ => Some(field.as_ref().clone()),
    };
    fields.iter().filter_map(stored).collect()
}

pub struct DataWriter {
    columns: Arc<Columns>,
    clustered: Vec<ColumnName>,
    /// The columns of `stored` under their logical names.
    logical: Fields,
    stored: SchemaRef,
    files: TableFiles,
}

impl DataWriter {
    /// `options` has logical names. The table's own keys take the place of its `partition_by`.
    pub fn create(store: &Store, columns: &Arc<Columns>, clustered: &[ColumnName], options: &Options) -> Result<Self> {
        let physical = |name: &String| Ok(columns.physical_name(field_named(&columns.fields, name)?).to_owned());
        let options = Options {
            partition_by: columns.keys.iter().map(physical).collect::<Result<_>>()?,
            bloom_filters: options.bloom_filters.iter().map(physical).collect::<Result<_>>()?,
            ..options.clone()
        };
        let logical = without_void(&columns.fields);
        let stored = Arc::new(Schema::new(logical.iter().map(|field| columns.stored(field)).collect::<Vec<_>>()));
        let files = TableFiles::create(&store.root, &store.storage, stored.clone(), &options)?;
        Ok(Self { columns: columns.clone(), clustered: clustered.to_vec(), logical, stored, files })
    }

    /// `batch` has the table's columns under logical names, in any order.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let store = |(column, stored): (&FieldRef, &FieldRef)| {
            let values = batch.column(batch.schema_ref().index_of(column.name())?);
            self.stored_values(values, column, stored)
                .map_err(|error| invalid!("column {:?} does not fit the table: {error}", column.name()))
        };
        let arrays = self.logical.iter().zip(self.stored.fields()).map(store).collect::<Result<_>>()?;
        self.files.push(batch_of(self.stored.clone(), arrays, batch.num_rows())?)
    }

    fn stored_values(&self, values: &ArrayRef, column: &Field, stored: &Field) -> Result<ArrayRef> {
        let values = conform(values, &canonical(column.data_type())?)?;
        if !column.is_nullable() && values.null_count() > 0 {
            bail!("it has nil, which the table does not allow");
        }
        if self.columns.keys.contains(column.name())
            && values.as_string_view_opt().is_some_and(|keys| keys.iter().any(|key| key == Some("")))
        {
            bail!("Delta would read an empty string in a partition key as nil; replace it");
        }
        relabel(&values, stored.data_type())
    }

    pub fn finish(self, store: &Store, staged: &mut Staged) -> Result<Written> {
        let files = self.files.finish()?;
        for file in &files {
            staged.files.push(store.url_of(&file.path)?);
        }
        Ok(Written { columns: self.columns, clustered: self.clustered, stored: self.stored, files })
    }
}

/// Data files that are whole and durable, in the order written within each partition.
pub struct Written {
    columns: Arc<Columns>,
    clustered: Vec<ColumnName>,
    stored: SchemaRef,
    pub files: Vec<WrittenFile>,
}

impl Written {
    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }

    /// The action that adds `file`, which `time` gives its place in the scan order.
    pub fn action(
        &self,
        store: &Store,
        state: &Arc<WriteState>,
        file: &WrittenFile,
        time: i64,
    ) -> Result<Box<dyn EngineData>> {
        let context = context_for(state, &self.columns, &file.partition)?;
        for key in self.columns.key_fields() {
            // A value that could not be read back, such as a time in the year 10000, would break the table.
            let value =
                context.physical_partition_values().get(self.columns.physical_name(key)).and_then(Option::as_deref);
            parse_key(key, StringViewArray::from(vec![value]))?;
        }
        let statistics = statistics(file, &self.stored, state.stats_columns(), &self.clustered)?;
        let described = DataFileMetadata::new(FileMeta::new(store.url_of(&file.path)?, time, file.size), statistics);
        build_add_file_metadata(described, &context).map_err(explain)
    }
}

/// The kernel's context for the partition whose values are the first row of `partition`.
pub fn context_for(state: &Arc<WriteState>, columns: &Columns, partition: &RecordBatch) -> Result<BoundWriteContext> {
    let value = |(key, values): (&FieldRef, &ArrayRef)| {
        let values = match key.data_type() {
            plain @ (DataType::Utf8 | DataType::Binary) => arrow::compute::cast(values, plain)?,
            _ => values.clone(),
        };
        Ok((key.name().clone(), extract_primitive_scalar(&values, 0).map_err(explain)?))
    };
    let values = columns.key_fields().zip(partition.columns()).map(value).collect::<Result<HashMap<_, _>>>()?;
    let builder = state.write_context_builder();
    if values.is_empty() { builder.build() } else { builder.with_partition_values(values).build() }.map_err(explain)
}
