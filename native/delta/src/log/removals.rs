//! What commits have done to a table: the files that they took out, and whether they changed rows.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::schema::{DataType, SchemaRef, StructField, StructType, ToSchema};
use delta_kernel::{Engine, EngineData, FileMeta, KernelResult, Snapshot};
use ex_arrow_scan::Result;

use super::files::{child, text_at, vector_at};
use super::store::Store;
use crate::error::explain;

pub struct Removal {
    pub path: String,
    /// In milliseconds.
    pub time: Option<i64>,
    pub vector: Option<DeletionVectorDescriptor>,
}

fn schema() -> Result<SchemaRef> {
    let remove = StructType::try_new([
        StructField::nullable("path", DataType::STRING),
        StructField::nullable("deletionTimestamp", DataType::LONG),
        StructField::nullable("deletionVector", DeletionVectorDescriptor::to_schema()),
    ]);
    let action = StructType::try_new([StructField::nullable("remove", remove.map_err(explain)?)]);
    Ok(Arc::new(action.map_err(explain)?))
}

fn collect(
    store: &Store,
    batches: &mut dyn Iterator<Item = KernelResult<Box<dyn EngineData>>>,
) -> Result<Vec<Removal>> {
    let mut removals = Vec::new();
    for batch in batches {
        let batch = RecordBatch::from(batch.and_then(ArrowEngineData::try_from_engine_data).map_err(explain)?);
        let actions = batch.column(0).as_struct();
        let (paths, vectors) = (child(actions, "path")?, child(actions, "deletionVector")?.as_struct());
        let times = child(actions, "deletionTimestamp")?.as_primitive::<Int64Type>();
        for row in (0..actions.len()).filter(|row| actions.is_valid(*row)) {
            if let Some(path) = text_at(paths, row) {
                let time = times.is_valid(row).then(|| times.value(row));
                removals.push(Removal { path: store.resolve(path)?, time, vector: vector_at(vectors, row)? });
            }
        }
    }
    Ok(removals)
}

/// A new deletion vector also shows as a removal, of the file with its old vector.
pub fn in_commits(store: &Store, versions: impl Iterator<Item = u64>) -> Result<Vec<Removal>> {
    collect(store, &mut read_commits(store, versions, schema()?)?)
}

type Batches = Box<dyn Iterator<Item = KernelResult<Box<dyn EngineData>>>>;

fn read_commits(store: &Store, versions: impl Iterator<Item = u64>, schema: SchemaRef) -> Result<Batches> {
    let files =
        versions.map(|version| Ok(FileMeta::new(store.commit_url(version)?, 0, 0))).collect::<Result<Vec<_>>>()?;
    if files.is_empty() {
        return Ok(Box::new(std::iter::empty()));
    }
    Ok(store.json_handler().read_json_files(&files, schema, None).map_err(explain)?)
}

/// Whether any of the commits added or deleted rows. A compaction does neither.
pub fn changes_rows(store: &Store, versions: impl Iterator<Item = u64>) -> Result<bool> {
    let action = StructType::try_new([StructField::nullable("dataChange", DataType::BOOLEAN)]).map_err(explain)?;
    let schema = StructType::try_new(["add", "remove"].map(|name| StructField::nullable(name, action.clone())));
    for batch in read_commits(store, versions, Arc::new(schema.map_err(explain)?))? {
        let batch = RecordBatch::from(batch.and_then(ArrowEngineData::try_from_engine_data).map_err(explain)?);
        if batch.columns().iter().any(|actions| actions.as_struct().column(0).as_boolean().has_true()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Those that the snapshot's checkpoint still lists, and those of the commits after it.
pub fn in_snapshot(store: &Store, snapshot: &Snapshot) -> Result<Vec<Removal>> {
    let batches = snapshot.log_segment().read_actions(store, schema()?).map_err(explain)?;
    collect(store, &mut batches.map(|batch| batch.map(|batch| batch.actions)))
}
