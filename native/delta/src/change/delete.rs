//! Deletes rows by recording their positions in deletion vectors. No data file is rewritten.
//!
//! A position in a file always means the same row. So the rows found in one snapshot can be added
//! to the vectors of a later one, for as long as that still has the files.

use std::collections::HashMap;
use std::sync::Arc;

use delta_kernel::Snapshot;
use delta_kernel::table_features::TableFeature;
use delta_kernel::transaction::UpdateTableOperation;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::{Dataset, map_files};
use ex_arrow_scan::expr::Expr;
use ex_arrow_scan::format::parquet::Footer;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::{Result, bail, invalid};

use super::RESTARTS;
use super::data::context_for;
use super::selection::Selection;
use super::vectors::{merge, write_vectors};
use crate::columns::Columns;
use crate::error::explain;
use crate::log::commit::{Committed, Staged, Turn, check_writable};
use crate::log::files::{Files, LiveFile};
use crate::log::store::Store;
use crate::log::table::{Table, id_of};
use crate::read::format::Delta;

/// Deletes the matching rows of the newest version. Starts over if their files are replaced.
pub fn delete_where(path: &str, storage: &Storage, filter: Expr, run: &Arc<Run>) -> Result<Committed> {
    let selection = Selection::Where(filter);
    for _ in 0..RESTARTS {
        let dataset = crate::open(path, None, storage.clone(), run)?;
        if let Some(done) = delete(Arc::new(dataset), &selection, run).map_err(|error| error.in_file(path))? {
            return Ok(done);
        }
    }
    Err(invalid!("conflict: other writers replaced the files {RESTARTS} times during the delete; nothing was deleted")
        .in_file(path))
}

/// Deletes from the newest version the rows that are selected in the snapshot `dataset`.
pub fn delete_from_snapshot(dataset: Arc<Dataset>, selection: &Selection, run: &Arc<Run>) -> Result<Committed> {
    let root = dataset.root.clone();
    let stale = || {
        invalid!(
            "conflict: the table was compacted or overwritten since this dataset was opened; nothing was deleted, so open it again"
        )
    };
    delete(dataset, selection, run).and_then(|done| done.ok_or_else(stale)).map_err(|error| error.in_file(&root))
}

/// None when the table no longer has a file with a selected row.
fn delete(dataset: Arc<Dataset>, selection: &Selection, run: &Arc<Run>) -> Result<Option<Committed>> {
    let table = Arc::new(Table::at(&dataset.root, &dataset.storage)?);
    let store = &table.store;
    let table_id = Delta::from_settings(dataset.format.settings())?.table_id;
    check_deletable(table.snapshot(None)?.as_ref(), &table_id)?;
    let marks = selection.marks(store, &dataset, run)?;
    let mut turn = Turn::take(&table);
    // Each further round follows another node's commit to one of the files.
    loop {
        let base = table.snapshot(None)?;
        check_deletable(&base, &table_id)?;
        let unchanged = Some(Committed { version: base.version(), rows: 0 });
        let Some(first) = marks.keys().next() else {
            return Ok(unchanged);
        };
        let columns = Columns::of(&base)?;
        let files = Files::of(store, &base, &columns, run)?;
        let Some(changes) = merge(store, &dataset, &marks, &files, run)? else {
            return Ok(None);
        };
        if changes.is_empty() {
            return Ok(unchanged);
        }
        let rows = changes.iter().map(|change| change.added).sum();
        let changed: Vec<&LiveFile> = changes.iter().map(|change| change.file).collect();
        let counts = missing_counts(store, &changed, run)?;
        let mut staged = Staged::new(&table);
        let state = turn.begin(&base, UpdateTableOperation::Delete, false)?.write_state().map_err(explain)?;
        let partition = dataset.partitions.slice(*first, 1);
        let vectors = write_vectors(store, &context_for(&state, &columns, &partition)?, changes, &mut staged)?;
        let paths = changed.iter().map(|file| file.path.as_str()).collect();
        let landed = turn.commit_over(&base, &paths, &mut staged, run, &|turn, snapshot| {
            let mut transaction = turn.begin(snapshot, UpdateTableOperation::Delete, false)?;
            transaction
                .update_deletion_vectors(
                    vectors.clone(),
                    files.counted_actions_for(&changed, &counts)?.into_iter().map(Ok),
                )
                .map_err(explain)?;
            Ok(transaction)
        })?;
        if let Some(version) = landed {
            return Ok(Some(Committed { version, rows }));
        }
    }
}

/// A file with a deletion vector must have its row count in the log. This finds those that the log lacks.
fn missing_counts<'a>(store: &Store, files: &[&'a LiveFile], run: &Arc<Run>) -> Result<HashMap<&'a str, u64>> {
    let uncounted: Vec<&LiveFile> = files.iter().copied().filter(|file| file.statistics.is_none()).collect();
    let counts = map_files(&store.root, &uncounted, |file| {
        let footer = Footer::of(&store.storage.open(&file.path, run)?).map_err(|error| error.in_file(&file.path))?;
        Ok(footer.metadata.row_groups().iter().map(|group| group.num_rows() as u64).sum())
    })?;
    Ok(uncounted.iter().map(|file| file.reference.as_str()).zip(counts).collect())
}

fn check_deletable(snapshot: &Snapshot, table_id: &str) -> Result<()> {
    if id_of(snapshot) != table_id {
        bail!("conflict: the table was removed and created again since this dataset was opened");
    }
    check_writable(snapshot)?;
    if !snapshot.table_configuration().is_feature_enabled(&TableFeature::DeletionVectors) {
        bail!(
            "the table does not have the deletionVectors feature, which deletes need; set its property delta.enableDeletionVectors to true, or overwrite it with the rows to keep"
        );
    }
    Ok(())
}
