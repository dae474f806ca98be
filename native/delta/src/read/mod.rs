//! A snapshot as a dataset. All that a scan needs is copied out of the log, so the dataset is
//! plain data and stays the same whatever is committed later.

pub mod details;
pub mod format;
mod zones;

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::{Dataset, Fragment};
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::types::{batch_of, canonical_schema};

use crate::columns::{Columns, parse_key};
use crate::log::files::{Files, LiveFile};
use crate::log::store::Store;
use crate::log::table::Table;
use format::Delta;

/// Opens `version` of the table at `path`, or the newest.
pub fn open(path: &str, version: Option<u64>, storage: Storage, run: &Arc<Run>) -> Result<Dataset> {
    let open = || {
        let table = Table::at(path, &storage)?;
        let snapshot = table.snapshot(version)?;
        let files = Files::of(&table.store, &snapshot, &Columns::of(&snapshot)?, run)?;
        // An old version stays readable even if the newest needs what we lack.
        let newest =
            version.and_then(|_| table.snapshot(None).ok()).map_or(snapshot.version(), |newest| newest.version());
        dataset_of(&table.store, Delta::of(&snapshot, newest)?, &files.live.iter().collect::<Vec<_>>())
    };
    open().map_err(|error| error.in_file(path))
}

/// A dataset of some of a snapshot's files, less those whose rows are all deleted.
pub(crate) fn dataset_of(store: &Store, format: Delta, files: &[&LiveFile]) -> Result<Dataset> {
    let columns = &format.columns;
    let is_spent = |file: &LiveFile| matches!((&file.statistics, &file.vector), (Some((rows, _)), Some(vector)) if *rows == vector.cardinality as u64);
    let files: Vec<&LiveFile> = files.iter().copied().filter(|file| !is_spent(file)).collect();
    let values = |index: usize| files.iter().map(|file| file.partition[index].as_deref()).collect();
    let keys = columns
        .key_fields()
        .enumerate()
        .map(|(index, key)| parse_key(key, values(index)))
        .collect::<Result<Vec<_>>>()?;
    let key_fields = columns
        .keys
        .iter()
        .zip(&keys)
        .map(|(name, values)| Arc::new(Field::new(name, values.data_type().clone(), true)));
    let key_schema = Schema::new(key_fields.collect::<Vec<_>>());
    let schema = Schema::new(columns.data_fields().chain(key_schema.fields()).cloned().collect::<Vec<_>>());
    let fragment = |file: &&LiveFile| Fragment {
        path: file.path.clone(),
        size: file.size,
        details: Some(details::encode(file)),
        part: None,
    };
    Ok(Dataset {
        root: store.root.clone(),
        fragments: files.iter().map(fragment).collect(),
        schema: Arc::new(canonical_schema(&schema)?),
        partitions: batch_of(Arc::new(key_schema), keys, files.len())?,
        stored_keys: Vec::new(),
        inferred: false,
        storage: store.storage.clone(),
        format: Arc::new(format),
    })
}
