//! The data files of a snapshot, in scan order.
//!
//! Within a partition that is the order of the log's `modificationTime`, which checkpoints and
//! deletes keep. Each file that we write gets a later one than all before it, and a compacted file
//! takes that of the files it replaces. So rows are read in the order in which they were written.

use std::collections::{HashMap, HashSet};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray, StructArray};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::scan::state::Stats;
use delta_kernel::{FilteredEngineData, SnapshotRef};
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::{Result, invalid};

use super::store::Store;
use crate::columns::Columns;
use crate::error::explain;

pub struct LiveFile {
    pub path: String,
    /// The path as the log writes it.
    pub reference: String,
    pub size: u64,
    pub time: i64,
    /// One value for each partition key, as the log writes it.
    pub partition: Vec<Option<String>>,
    /// The rows that are stored, deleted ones included, and the JSON statistics that say so.
    pub statistics: Option<(u64, String)>,
    pub vector: Option<DeletionVectorDescriptor>,
}

pub struct Files {
    pub live: Vec<LiveFile>,
    /// The kernel's own rows for the same files, which it wants back to remove or change one.
    actions: Vec<RecordBatch>,
}

impl Files {
    pub fn of(store: &Store, snapshot: &SnapshotRef, columns: &Columns, run: &Run) -> Result<Self> {
        let keys: Vec<&str> = columns.key_fields().map(|key| columns.physical_name(key)).collect();
        let scan = snapshot.clone().scan_builder().without_row_transforms().build().map_err(explain)?;
        let (mut live, mut actions) = (Vec::new(), Vec::new());
        for found in scan.scan_metadata(store).map_err(explain)? {
            run.check()?;
            let selected = found.and_then(|found| found.scan_files.apply_selection_vector());
            let batch = RecordBatch::from(selected.and_then(ArrowEngineData::try_from_engine_data).map_err(explain)?);
            decode(store, &batch.clone().into(), &keys, &mut live)?;
            actions.push(batch);
        }
        live.sort_unstable_by(|a, b| (&a.partition, a.time, &a.path).cmp(&(&b.partition, b.time, &b.path)));
        Ok(Self { live, actions })
    }

    /// The kernel's rows for these files.
    pub fn actions_for(&self, files: &[&LiveFile]) -> Result<Vec<FilteredEngineData>> {
        self.counted_actions_for(files, &HashMap::new())
    }

    /// The same, where each file in `counts`, by its reference, gets statistics that give that many rows.
    pub fn counted_actions_for(
        &self,
        files: &[&LiveFile],
        counts: &HashMap<&str, u64>,
    ) -> Result<Vec<FilteredEngineData>> {
        let references: HashSet<&str> = files.iter().map(|file| file.reference.as_str()).collect();
        let mut found = Vec::new();
        for batch in &self.actions {
            let paths = batch.column(batch.schema().index_of("path")?);
            let is_wanted = |row| text_at(paths, row).is_some_and(|path| references.contains(path));
            let wanted = BooleanArray::from((0..batch.num_rows()).map(is_wanted).collect::<Vec<_>>());
            if wanted.true_count() > 0 {
                let rows = with_counts(arrow::compute::filter_record_batch(batch, &wanted)?, counts)?;
                found.push(FilteredEngineData::with_all_rows_selected(Box::new(ArrowEngineData::new(rows))));
            }
        }
        Ok(found)
    }
}

fn with_counts(actions: RecordBatch, counts: &HashMap<&str, u64>) -> Result<RecordBatch> {
    if counts.is_empty() {
        return Ok(actions);
    }
    let (schema, mut columns, rows) = actions.into_parts();
    let (paths, place) = (columns[schema.index_of("path")?].clone(), schema.index_of("stats")?);
    let statistics = |row: usize| match text_at(&paths, row).and_then(|path| counts.get(path)) {
        Some(count) => Some(format!(r#"{{"numRecords":{count}}}"#)),
        None => text_at(&columns[place], row).map(str::to_owned),
    };
    let statistics: StringArray = (0..rows).map(statistics).collect();
    columns[place] = arrow::compute::cast(&statistics, schema.field(place).data_type())?;
    Ok(RecordBatch::try_new(schema, columns)?)
}

fn decode(store: &Store, actions: &StructArray, keys: &[&str], into: &mut Vec<LiveFile>) -> Result<()> {
    let (paths, statistics) = (child(actions, "path")?, child(actions, "stats")?);
    let sizes = child(actions, "size")?.as_primitive::<Int64Type>();
    let times = child(actions, "modificationTime")?.as_primitive::<Int64Type>();
    let vectors = child(actions, "deletionVector")?.as_struct();
    let partitions = child(child(actions, "fileConstantValues")?.as_struct(), "partitionValues")?.as_map();
    for row in 0..actions.len() {
        let Some(reference) = text_at(paths, row) else {
            continue;
        };
        let value = |key: &&str| {
            let mut entries = partitions.value_offsets()[row] as usize..partitions.value_offsets()[row + 1] as usize;
            let entry = entries.find(|entry| text_at(partitions.keys(), *entry) == Some(*key))?;
            text_at(partitions.values(), entry).filter(|value| !value.is_empty()).map(str::to_owned)
        };
        let counted = |json: &str| Some((serde_json::from_str::<Stats>(json).ok()?.num_records, json.to_owned()));
        into.push(LiveFile {
            path: store.resolve(reference)?,
            reference: reference.to_owned(),
            size: sizes.value(row).max(0) as u64,
            time: times.value(row),
            partition: keys.iter().map(value).collect(),
            statistics: text_at(statistics, row).and_then(counted),
            vector: vector_at(vectors, row)?,
        });
    }
    Ok(())
}

pub(super) fn child<'a>(parent: &'a StructArray, name: &str) -> Result<&'a ArrayRef> {
    parent.column_by_name(name).ok_or_else(|| invalid!("an action in the log has no {name}"))
}

/// A checkpoint's strings are in the encoding that its writer chose.
pub(super) fn text_at(strings: &ArrayRef, row: usize) -> Option<&str> {
    strings.is_valid(row).then(|| match strings.data_type() {
        DataType::Utf8View => strings.as_string_view().value(row),
        DataType::LargeUtf8 => strings.as_string::<i64>().value(row),
        _ => strings.as_string::<i32>().value(row),
    })
}

pub(super) fn vector_at(vectors: &StructArray, row: usize) -> Result<Option<DeletionVectorDescriptor>> {
    let Some(kind) = text_at(child(vectors, "storageType")?, row).filter(|_| vectors.is_valid(row)) else {
        return Ok(None);
    };
    let offsets = child(vectors, "offset")?.as_primitive::<Int32Type>();
    let vector = DeletionVectorDescriptor::try_new(
        kind.parse().map_err(explain)?,
        text_at(child(vectors, "pathOrInlineDv")?, row).unwrap_or_default(),
        offsets.is_valid(row).then(|| offsets.value(row)),
        child(vectors, "sizeInBytes")?.as_primitive::<Int32Type>().value(row),
        child(vectors, "cardinality")?.as_primitive::<Int64Type>().value(row),
    );
    vector.map(Some).map_err(explain)
}
