//! Creates a table, appends to it or overwrites it, in one commit.

use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;
use delta_kernel::Engine;
use delta_kernel::committer::FileSystemCommitter;
use delta_kernel::transaction::{Transaction, UpdateTableOperation};
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::storage::remote::is_remote;
use ex_arrow_scan::types::canonical_schema;
use ex_arrow_scan::{Result, bail};
use ex_arrow_write::{Mode, Options, Outcome, Sink};
use uuid::Uuid;

use super::contents;
use super::data::{DataWriter, Written, check_files_writable, clustering_columns};
use super::definition::{Definition, accepted};
use crate::columns::Columns;
use crate::error::explain;
use crate::log::commit::{Staged, Turn};
use crate::log::files::Files;
use crate::log::listing::milliseconds;
use crate::log::removals;
use crate::log::store::{LOG, is_table};
use crate::log::table::{Head, Table, id_of};
use crate::read::format::Delta;

/// The log keeps the time of our last file as this application's version, so that the next file
/// gets a later one whatever the writers' clocks say.
const CLOCK: &str = "ex_arrow.last_file_time";

const EXISTS: &str = "the Delta table already exists; pass mode: :append or mode: :overwrite";

/// What was at the path when the write began.
enum Found {
    Table { id: String },
    Nothing { definition: Definition, _claim: Claim },
}

/// A file in `_delta_log` that marks the directory as a table while its first rows are written.
/// Those of a writer that was killed are then never read as plain Parquet.
struct Claim {
    marker: Staged,
    log: String,
}

impl Claim {
    fn take(table: &Arc<Table>) -> Result<Self> {
        let store = &table.store;
        // In this order: a racing writer's claim comes before its files.
        if let Some(file) = contents::first(store)?
            && !is_table(&store.root, &store.storage)?
        {
            bail!("the directory is not a Delta table and already holds {file}; write the table to a new directory");
        }
        let url = store.url_of(&format!("{LOG}/.creating-{}", Uuid::new_v4()))?;
        store.storage_handler().put(&url, Bytes::new(), true).map_err(explain)?;
        let mut marker = Staged::new(table);
        marker.files.push(url);
        Ok(Self { marker, log: format!("{}/{LOG}", store.root) })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.marker.discard();
        if !is_remote(&self.log) {
            // This fails, as it should, if there is a commit or another claim.
            let _ = std::fs::remove_dir(&self.log);
        }
    }
}

struct TableSink {
    /// First, so that its files go before the claim does.
    data: DataWriter,
    write: Write,
}

struct Write {
    table: Arc<Table>,
    columns: Arc<Columns>,
    mode: Mode,
    found: Found,
    /// The oldest version of this table, if any, that was the newest when the source of the rows read it.
    read: Option<u64>,
}

/// Checks the rows' schema against the table. Gives a sink, and the schema that its batches must
/// have. A schema with no columns stands for a source with no batches. `sources` are the root and
/// the settings of each Delta snapshot that the rows come from.
pub fn writer(
    path: &str,
    storage: &Storage,
    rows: &Schema,
    mode: Mode,
    options: &Options,
    sources: &[(String, Vec<u8>)],
) -> Result<(Box<dyn Sink>, SchemaRef)> {
    let open = || -> Result<(Box<dyn Sink>, SchemaRef)> {
        let table = Arc::new(Table::at(path, storage)?);
        let mut clustered = Vec::new();
        let (columns, found) = match table.head()? {
            Some(_) if mode == Mode::Error => bail!("{EXISTS}"),
            Some(head) => {
                check_files_writable(&head.snapshot)?;
                clustered = clustering_columns(&table.store, &head.snapshot)?;
                (Arc::new(Columns::of(&head.snapshot)?), Found::Table { id: id_of(&head.snapshot).to_owned() })
            }
            None => {
                let definition = Definition::new(rows, &options.partition_by)?;
                // Beginning checks the definition, before any row is written.
                definition.begin(&table.store, Box::new(FileSystemCommitter::new()))?;
                (definition.columns.clone(), Found::Nothing { definition, _claim: Claim::take(&table)? })
            }
        };
        if !options.partition_by.is_empty() && options.partition_by != columns.keys {
            bail!(
                "option :partition_by is {:?} but the table's keys are {:?}; leave it out",
                options.partition_by,
                columns.keys
            );
        }
        let schema = if rows.fields().is_empty() {
            canonical_schema(&Schema::new(columns.fields.clone()))?
        } else {
            accepted(rows, &columns)?
        };
        let read = match &found {
            Found::Table { id } => version_read(&table.store.root, id, sources)?,
            Found::Nothing { .. } => None,
        };
        let data = DataWriter::create(&table.store, &columns, &clustered, options)?;
        Ok((Box::new(TableSink { data, write: Write { table, columns, mode, found, read } }), Arc::new(schema)))
    };
    open().map_err(|error| error.in_file(path))
}

/// A copy of a table has its id, so the place must be the same too.
fn version_read(root: &str, id: &str, sources: &[(String, Vec<u8>)]) -> Result<Option<u64>> {
    let place = |root: &str| std::fs::canonicalize(root).unwrap_or_else(|_| root.into());
    let here = sources.iter().filter(|(source, _)| place(source) == place(root));
    let snapshots = here.map(|(_, settings)| Delta::from_settings(settings.clone())).collect::<Result<Vec<_>>>()?;
    Ok(snapshots.iter().filter(|snapshot| snapshot.table_id == id).map(|snapshot| snapshot.newest).min())
}

impl Sink for TableSink {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.data.push(&batch).map_err(|error| error.in_file(&self.write.table.store.root))
    }

    fn finish(self: Box<Self>) -> Result<Outcome> {
        let Self { data, write } = *self;
        write.finish(data).map_err(|error| error.in_file(&write.table.store.root))
    }
}

impl Write {
    fn finish(&self, data: DataWriter) -> Result<Outcome> {
        let store = &self.table.store;
        let mut staged = Staged::new(&self.table);
        let written = data.finish(store, &mut staged)?;
        let mut turn = Turn::take(&self.table);
        let version = loop {
            let landed = match (turn.head()?, &self.found) {
                (Some(head), _) => self.update(&mut turn, head, &written, &mut staged)?,
                (None, Found::Nothing { definition, .. }) => match definition.begin(store, turn.committer())? {
                    Some(transaction) => self.add(&mut turn, transaction, None, &written, &mut staged)?,
                    None => {
                        turn.lose(0);
                        None
                    }
                },
                (None, Found::Table { .. }) => bail!("the table was removed during the write"),
            };
            if let Some(version) = landed {
                break version;
            }
        };
        Ok(Outcome {
            rows: written.rows(),
            bytes: written.files.iter().map(|file| file.size).sum(),
            files: written.files.iter().map(|file| format!("{}/{}", store.root, file.path)).collect(),
            version: Some(version),
            ..Outcome::default()
        })
    }

    fn update(&self, turn: &mut Turn, head: Head, written: &Written, staged: &mut Staged) -> Result<Option<u64>> {
        let store = &self.table.store;
        let is_append = self.mode == Mode::Append;
        let snapshot = if is_append { head.snapshot } else { self.table.snapshot(None)? };
        match &self.found {
            _ if self.mode == Mode::Error => bail!("{EXISTS}"),
            Found::Table { id } if id != id_of(&snapshot) => {
                bail!("the table was replaced during the write")
            }
            _ if !self.columns.is_stored_like(&Columns::of(&snapshot)?) => {
                bail!("schema mismatch: another writer gave the table other columns or keys during the write")
            }
            _ if is_append && written.files.is_empty() => return Ok(Some(snapshot.version())),
            _ => check_files_writable(&snapshot)?,
        }
        if let Some(read) = self.read.filter(|_| !is_append)
            // Commits that can no longer be read may have changed anything.
            && removals::changes_rows(store, read + 1..=snapshot.version()).unwrap_or(true)
        {
            bail!(
                "conflict: the rows come from this table, and another commit has changed it since it was opened; nothing was written, so open it again and repeat the overwrite"
            );
        }
        let mut transaction = turn.begin(&snapshot, UpdateTableOperation::Write, is_append)?;
        if !is_append {
            let old = Files::of(store, &snapshot, &self.columns, &Run::default())?;
            old.actions_for(&old.live.iter().collect::<Vec<_>>())?
                .into_iter()
                .for_each(|action| transaction.remove_files(action));
        }
        let clock = match head.clock {
            None => snapshot.get_app_id_version(CLOCK, store).map_err(explain)?,
            known => known,
        };
        self.add(turn, transaction, clock, written, staged)
    }

    /// Commits the files, each with a time after `clock` and after the earlier ones of its partition.
    fn add<S>(
        &self,
        turn: &mut Turn,
        mut transaction: Transaction<S>,
        clock: Option<i64>,
        written: &Written,
        staged: &mut Staged,
    ) -> Result<Option<u64>> {
        let state = transaction.write_state().map_err(explain)?;
        let first = milliseconds(SystemTime::now()).max(clock.map_or(0, |last| last.saturating_add(1)));
        let mut last = first;
        for partition in written.files.chunk_by(|a, b| a.partition == b.partition) {
            for (file, time) in partition.iter().zip(first..) {
                transaction.add_files(written.action(&self.table.store, &state, file, time)?);
                last = last.max(time);
            }
        }
        turn.commit(transaction.with_transaction_id(CLOCK.to_owned(), last), staged, Some(last))
    }
}
