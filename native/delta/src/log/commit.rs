//! Adds a version to the log. A commit is one file that is created only if its name is free, so
//! of several writers exactly one gets each version, and the others try the next.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::committer::{CommitMetadata, CommitResponse, Committer, FileSystemCommitter, PublishMetadata};
use delta_kernel::engine::to_json_bytes;
use delta_kernel::table_features::Operation;
use delta_kernel::transaction::{CommitResult, Transaction, UpdateTableOperation};
use delta_kernel::{
    Engine, FileMeta, FilteredEngineData, KernelError, KernelResult, KernelResultIterator, Snapshot, SnapshotRef,
};
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::{Result, bail, invalid};
use parking_lot::{Mutex, MutexGuard};
use url::Url;

use super::store::LOCAL;
use super::table::{Head, Table, id_of};
use super::{properties, removals};
use crate::error::explain;

pub const ENGINE: &str = concat!("ExArrow/", env!("CARGO_PKG_VERSION"));

/// Commits between checkpoints, where the table does not say.
const CHECKPOINT_INTERVAL: u64 = 100;

#[derive(Debug, Clone, Copy)]
pub struct Committed {
    pub version: u64,
    pub rows: u64,
}

/// Files that no commit names yet. They are removed on drop.
pub struct Staged {
    table: Arc<Table>,
    pub files: Vec<Url>,
}

impl Staged {
    pub fn new(table: &Arc<Table>) -> Self {
        Self { table: table.clone(), files: Vec::new() }
    }

    pub fn discard(&mut self) {
        let handler = self.table.store.storage_handler();
        // What cannot be removed now is left to vacuum.
        let _ = self.files.drain(..).try_for_each(|file| handler.delete(&file));
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.discard();
    }
}

/// Refuses, by name, a table feature that a writer must honour and that we lack, and a property that cannot be parsed.
pub fn check_writable(snapshot: &Snapshot) -> Result<()> {
    properties::check(snapshot)?;
    snapshot.table_configuration().ensure_operation_supported(Operation::Write).map_err(explain)
}

/// Holds the bytes of a commit from the moment that it may have landed.
#[derive(Clone, Default)]
struct PutIfAbsent(Arc<Mutex<Option<Bytes>>>);

impl Committer for PutIfAbsent {
    fn commit(
        &self,
        engine: &dyn Engine,
        actions: KernelResultIterator<'_, FilteredEngineData>,
        metadata: CommitMetadata,
    ) -> KernelResult<CommitResponse> {
        let (url, handler) = (metadata.published_commit_path()?, engine.storage_handler());
        let bytes = Bytes::from(to_json_bytes(actions)?);
        *self.0.lock() = Some(bytes.clone());
        if let Err(error) = handler.put(&url, bytes.clone(), false) {
            // A request whose answer is lost is sent again, and then finds its own commit.
            let is_taken = matches!(error, KernelError::FileAlreadyExists(_));
            if !is_taken && url.scheme() == LOCAL {
                return Err(error);
            }
            match handler.read_files(vec![(url.clone(), None)])?.next() {
                Some(Ok(found)) if found == bytes => {}
                Some(Ok(_)) => {
                    *self.0.lock() = None;
                    return Ok(CommitResponse::Conflict { version: metadata.version() });
                }
                _ => return Err(error),
            }
        }
        Ok(CommitResponse::Committed {
            file_meta: FileMeta::new(url, metadata.in_commit_timestamp(), bytes.len() as u64),
        })
    }

    fn is_catalog_committer(&self) -> bool {
        false
    }

    fn publish(&self, engine: &dyn Engine, metadata: PublishMetadata) -> KernelResult<()> {
        FileSystemCommitter::new().publish(engine, metadata)
    }
}

/// This node's turn at a table, for as many attempts as it takes.
pub struct Turn<'a> {
    table: &'a Table,
    sent: PutIfAbsent,
    /// The last version that another writer got first.
    lost: Option<u64>,
    _held: MutexGuard<'a, ()>,
}

impl<'a> Turn<'a> {
    pub fn take(table: &'a Table) -> Self {
        Self { table, sent: PutIfAbsent::default(), lost: None, _held: table.turn.lock() }
    }

    /// The snapshot to commit on. Each is newer than the last, so attempts end when others rest.
    pub fn head(&self) -> Result<Option<Head>> {
        let head = self.table.head()?;
        match self.lost {
            Some(lost) if head.as_ref().is_none_or(|head| head.snapshot.version() < lost) => {
                bail!("version {lost} is taken, but the listing of _delta_log does not show it")
            }
            _ => Ok(head),
        }
    }

    pub fn lose(&mut self, version: u64) {
        self.lost = Some(version);
    }

    pub fn committer(&self) -> Box<dyn Committer> {
        Box::new(self.sent.clone())
    }

    pub fn begin(
        &self,
        snapshot: &SnapshotRef,
        operation: UpdateTableOperation,
        is_append: bool,
    ) -> Result<Transaction> {
        let changes_rows = operation != UpdateTableOperation::Optimize;
        let builder = snapshot.clone().update_table(operation, ENGINE, changes_rows);
        let builder = if is_append { builder.with_blind_append() } else { builder };
        let mut transaction = builder.build(&self.table.store, self.committer()).map_err(explain)?;
        // Every column is always given, and only compaction moves rows to other files.
        transaction.ack_column_defaults();
        if changes_rows {
            transaction.ack_row_tracking_preservation();
        }
        Ok(transaction)
    }

    /// Gives the new version, or none when another writer got it first. The `staged` files are
    /// kept as soon as the commit may have landed.
    pub fn commit<S>(
        &mut self,
        transaction: Transaction<S>,
        staged: &mut Staged,
        clock: Option<i64>,
    ) -> Result<Option<u64>> {
        let result = transaction.commit(&self.table.store);
        let sent = self.sent.0.lock().take();
        if sent.is_some() {
            staged.files.clear();
        }
        let error = match result {
            Ok(CommitResult::Committed(done)) => {
                if let (Some(snapshot), Some(bytes)) = (done.post_commit_snapshot(), &sent) {
                    self.table.remember(snapshot.clone(), bytes, clock);
                    let interval =
                        snapshot.table_properties().checkpoint_interval.map_or(CHECKPOINT_INTERVAL, u64::from);
                    if done.post_commit_stats().commits_since_checkpoint >= interval {
                        // The commit stands without a checkpoint, and the next commit tries again.
                        let _ = self.checkpoint(done.commit_version(), interval, bytes, clock);
                    }
                }
                return Ok(Some(done.commit_version()));
            }
            Ok(CommitResult::Conflicted(conflict)) => {
                self.lose(conflict.conflict_version());
                return Ok(None);
            }
            Ok(CommitResult::Retryable(failed)) => explain(failed.error),
            Err(error) => explain(error),
        };
        Err(match sent {
            Some(_) => {
                invalid!("the commit may or may not have landed; open the table to see: {error}")
            }
            None => error,
        })
    }

    /// Commits a change to some `files` of the snapshot `base`, on top of whatever has been
    /// committed since. Gives none if that touched those files or the table's definition.
    pub fn commit_over(
        &mut self,
        base: &Snapshot,
        files: &HashSet<&str>,
        staged: &mut Staged,
        run: &Run,
        prepare: &dyn Fn(&Self, &SnapshotRef) -> Result<Transaction>,
    ) -> Result<Option<u64>> {
        let mut checked = base.version();
        loop {
            run.check()?;
            let Some(head) = self.head()?.filter(|head| id_of(&head.snapshot) == id_of(base)) else {
                bail!("the table was removed or replaced in the meantime");
            };
            let newest = head.snapshot.version();
            let removed = removals::in_commits(&self.table.store, checked + 1..=newest)?;
            let is_redefined = head.snapshot.table_configuration().metadata() != base.table_configuration().metadata();
            if is_redefined || removed.iter().any(|removal| files.contains(removal.path.as_str())) {
                return Ok(None);
            }
            checked = newest;
            let transaction = prepare(self, &head.snapshot)?;
            if let Some(version) = self.commit(transaction, staged, head.clock)? {
                return Ok(Some(version));
            }
        }
    }

    fn checkpoint(&self, version: u64, interval: u64, commit: &[u8], clock: Option<i64>) -> Result<()> {
        // Listing the log shows whether another node has just made one.
        let snapshot = self.table.snapshot(None)?;
        if snapshot.version() - snapshot.log_segment().checkpoint_version.unwrap_or(0) >= interval {
            let (_, snapshot) = snapshot.checkpoint(&self.table.store, None).map_err(explain)?;
            if snapshot.version() == version {
                self.table.remember(snapshot, commit, clock);
            }
        }
        Ok(())
    }
}
