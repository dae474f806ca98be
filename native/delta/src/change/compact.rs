//! Rewrites small files, and files with deleted rows, without changing the rows or their order.

use std::sync::Arc;

use delta_kernel::SnapshotRef;
use delta_kernel::table_features::TableFeature;
use delta_kernel::transaction::UpdateTableOperation;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::scanner::{ScanOptions, Scanner};
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::{Result, bail};
use ex_arrow_write::Options;

use super::RESTARTS;
use super::data::{DataWriter, Written, check_files_writable, clustering_columns};
use crate::columns::Columns;
use crate::error::explain;
use crate::log::commit::{Committed, Staged, Turn};
use crate::log::files::{Files, LiveFile};
use crate::log::table::Table;
use crate::read::dataset_of;
use crate::read::format::Delta;

/// Merges neighbouring files into ones of up to `target_size` bytes. Counts the rows rewritten.
pub fn compact(
    path: &str,
    storage: &Storage,
    target_size: u64,
    options: &Options,
    run: &Arc<Run>,
) -> Result<Committed> {
    let compact = || {
        let table = Arc::new(Table::at(path, storage)?);
        for _ in 0..RESTARTS {
            if let Some(done) = attempt(&table, target_size, options, run)? {
                return Ok(done);
            }
        }
        bail!("conflict: other writers changed the files {RESTARTS} times during the compaction; nothing was changed")
    };
    compact().map_err(|error| error.in_file(path))
}

/// None when another writer changed one of the files, so that the copies are out of date.
fn attempt(table: &Arc<Table>, target_size: u64, options: &Options, run: &Arc<Run>) -> Result<Option<Committed>> {
    let store = &table.store;
    let base = table.snapshot(None)?;
    check_files_writable(&base)?;
    if base.table_configuration().is_feature_enabled(&TableFeature::RowTracking) {
        bail!("the Delta table needs what ExArrow lacks: compaction with the feature 'rowTracking'");
    }
    let columns = Arc::new(Columns::of(&base)?);
    let files = Files::of(store, &base, &columns, run)?;
    let groups = groups(&files.live, target_size);
    if groups.is_empty() {
        return Ok(Some(Committed { version: base.version(), rows: 0 }));
    }
    let mut staged = Staged::new(table);
    let clustered = clustering_columns(store, &base)?;
    let mut copies = Vec::new();
    for group in &groups {
        let mut data = DataWriter::create(store, &columns, &clustered, options)?;
        copy(table, &base, group, &mut data, run)?;
        copies.push(data.finish(store, &mut staged)?);
    }
    let old = groups.concat();
    let paths = old.iter().map(|file| file.path.as_str()).collect();
    let landed = Turn::take(table).commit_over(&base, &paths, &mut staged, run, &|turn, snapshot| {
        let mut transaction = turn.begin(snapshot, UpdateTableOperation::Optimize, false)?;
        let state = transaction.write_state().map_err(explain)?;
        for (group, written) in groups.iter().zip(&copies) {
            for (index, file) in written.files.iter().enumerate() {
                let time = group[index.min(group.len() - 1)].time;
                transaction.add_files(written.action(store, &state, file, time)?);
            }
        }
        files.actions_for(&old)?.into_iter().for_each(|action| transaction.remove_files(action));
        Ok(transaction)
    })?;
    Ok(landed.map(|version| Committed { version, rows: copies.iter().map(Written::rows).sum() }))
}

fn copy(table: &Table, base: &SnapshotRef, group: &[&LiveFile], into: &mut DataWriter, run: &Arc<Run>) -> Result<()> {
    let dataset = Arc::new(dataset_of(&table.store, Delta::of(base, base.version())?, group)?);
    Scanner::new(dataset, ScanOptions::default())?
        .batches(run.clone())
        .try_for_each(|emitted| into.push(&emitted?.batch))
}

/// About what the rows that are not deleted will take.
fn live_size(file: &LiveFile) -> u64 {
    match (&file.statistics, &file.vector) {
        (Some((rows @ 1.., _)), Some(vector)) => {
            (file.size as f64 * (1.0 - vector.cardinality as f64 / *rows as f64)) as u64
        }
        _ => file.size,
    }
}

/// Runs of files that are next to each other in scan order and are worth rewriting together.
fn groups(files: &[LiveFile], target_size: u64) -> Vec<Vec<&LiveFile>> {
    let mut groups: Vec<Vec<&LiveFile>> = Vec::new();
    for partition in files.chunk_by(|a, b| a.partition == b.partition) {
        let mut room = None;
        // Files of one time are ordered by name, so one of them cannot be renamed without the others.
        for unit in partition.chunk_by(|a, b| a.time == b.time) {
            let size: u64 = unit.iter().map(live_size).sum();
            if unit.iter().all(|file| file.vector.is_none()) && size / unit.len() as u64 >= target_size.div_ceil(2) {
                room = None;
                continue;
            }
            match (groups.last_mut(), room) {
                (Some(group), Some(left)) if size <= left => group.extend(unit),
                _ => {
                    groups.push(unit.iter().collect());
                    room = Some(target_size);
                }
            }
            room = room.map(|left: u64| left.saturating_sub(size));
        }
    }
    groups.retain(|group| group.len() > 1 || group[0].vector.is_some());
    groups
}
