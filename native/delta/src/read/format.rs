//! Scans a table's data files as Parquet, under logical names and without their deleted rows.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use delta_kernel::Snapshot;
use delta_kernel::schema::StructType;
use delta_kernel::table_features::ColumnMappingMode;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::{Dataset, Fragment};
use ex_arrow_scan::format::parquet::{self, Parquet, ReadOptions};
use ex_arrow_scan::format::{FileScan, Format};
use ex_arrow_scan::prune::ZoneSource;
use ex_arrow_scan::storage::File;
use ex_arrow_scan::types::{fits, replace_leaves};
use ex_arrow_scan::work::Work;
use ex_arrow_scan::{Result, invalid};
use serde_json::json;

use super::details::{self, read_vector};
use super::zones::LogZones;
use crate::columns::Columns;
use crate::log::store::Store;
use crate::log::table::id_of;

pub(super) const VACUUMED: &str =
    "the file does not exist; vacuum removes the files of old versions, which can then no longer be read";

pub struct Delta {
    pub table_id: String,
    pub version: u64,
    /// The table's newest version when this one was opened.
    pub newest: u64,
    pub columns: Arc<Columns>,
    settings: Vec<u8>,
}

/// Builds the format again from [`Format::settings`].
pub fn restore(settings: &[u8]) -> Result<Arc<dyn Format>> {
    Ok(Arc::new(Delta::from_settings(settings.to_vec())?))
}

/// The version that a dataset with these [`Format::settings`] is a snapshot of.
pub fn version(settings: &[u8]) -> Result<u64> {
    Ok(Delta::from_settings(settings.to_vec())?.version)
}

impl Delta {
    pub fn of(snapshot: &Snapshot, newest: u64) -> Result<Self> {
        let table = snapshot.table_configuration();
        let schema = snapshot.schema();
        let settings = json!([
            id_of(snapshot),
            snapshot.version(),
            newest,
            *schema,
            table.logical_partition_columns(),
            table.column_mapping_mode()
        ]);
        Self::from_settings(settings.to_string().into_bytes())
    }

    pub fn from_settings(settings: Vec<u8>) -> Result<Self> {
        let (table_id, version, newest, schema, keys, mapping): (
            String,
            u64,
            u64,
            StructType,
            Vec<String>,
            ColumnMappingMode,
        ) = serde_json::from_slice(&settings)
            .map_err(|_| invalid!("the dataset is not a snapshot of a Delta table"))?;
        Ok(Self { table_id, version, newest, columns: Arc::new(Columns::new(&schema, keys, mapping)?), settings })
    }
}

impl Format for Delta {
    fn name(&self) -> &'static str {
        "delta"
    }

    fn settings(&self) -> Vec<u8> {
        self.settings.clone()
    }

    fn schema(&self, _: &File) -> Result<SchemaRef> {
        Ok(Arc::new(Schema::new(self.columns.data_fields().cloned().collect::<Vec<_>>())))
    }

    /// A directory that was converted to a table keeps its files, with types that Delta lacks. Their
    /// nanoseconds are floored, and their unsigned integers must fit the signed type of the same width.
    fn reads_as(&self, stored: &DataType, wanted: &DataType) -> bool {
        use DataType::*;
        let mut converted = |leaf: &DataType| match leaf {
            UInt8 => Some(Int8),
            UInt16 => Some(Int16),
            UInt32 => Some(Int32),
            UInt64 => Some(Int64),
            Timestamp(TimeUnit::Nanosecond, zone) => Some(Timestamp(TimeUnit::Microsecond, zone.clone())),
            Date64 => Some(Date32),
            _ => None,
        };
        fits(stored, wanted) || fits(&replace_leaves(stored, &mut converted), wanted)
    }

    fn missing_file(&self) -> Option<&'static str> {
        Some(VACUUMED)
    }

    fn row_count(&self, dataset: &Dataset, fragment: &Fragment, run: &Arc<Run>) -> Result<Option<u64>> {
        let details = details::decode(fragment)?;
        let stored = match details.stored_rows {
            None => Parquet::default().row_count(dataset, fragment, run)?,
            known => known,
        };
        let deleted = details.vector.map_or(0, |vector| vector.cardinality as u64);
        let live = |stored: u64| {
            stored
                .checked_sub(deleted)
                .ok_or_else(|| invalid!("the log deletes {deleted} rows of a file that has {stored}"))
        };
        stored.map(live).transpose()
    }

    fn fragment_zones<'a>(&self, dataset: &'a Dataset) -> Option<Box<dyn ZoneSource + 'a>> {
        Some(Box::new(LogZones::new(&dataset.fragments, self.columns.clone())))
    }

    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>> {
        let dataset = &scan.request.dataset;
        let deleted = match details::decode(scan.fragment())?.vector {
            Some(vector) => Some(Arc::new(read_vector(&Store::at(&dataset.root, &dataset.storage)?, &vector)?)),
            None => None,
        };
        let columns = self.columns.clone();
        parquet::scan(
            scan,
            ReadOptions {
                deleted,
                rename: Some(Arc::new(move |file: &Schema| columns.logical(file))),
                ..ReadOptions::default()
            },
        )
    }
}
