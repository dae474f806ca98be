//! Removes the data files and deletion vectors that no kept version needs. It commits nothing.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::{Engine, SnapshotRef};
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::map_files;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::{Result, bail};

use super::contents::{self, Entry};
use crate::columns::Columns;
use crate::error::explain;
use crate::log::commit::check_writable;
use crate::log::files::Files;
use crate::log::listing::milliseconds;
use crate::log::removals;
use crate::log::store::{LOG, Store};
use crate::log::table::Table;
use crate::read::details::vector_path;

/// Delta's own default for `delta.deletedFileRetentionDuration`.
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// Where a local writer keeps its files until they are whole. One that is killed leaves them.
const UNFINISHED: &str = ".ex_arrow-";

pub struct Retention {
    /// Versions that were the newest this recently stay readable. By default, the table's own period.
    pub period: Option<Duration>,
    /// Allows a period shorter than the table's.
    pub force: bool,
}

pub struct Vacuumed {
    pub version: u64,
    pub files: Vec<String>,
    pub bytes: u64,
}

pub fn vacuum(path: &str, storage: &Storage, retention: &Retention, dry_run: bool, run: &Run) -> Result<Vacuumed> {
    let vacuum = || {
        let table = Table::at(path, storage)?;
        let store = &table.store;
        let now = milliseconds(SystemTime::now());
        let period = checked_period(&table.snapshot(None)?, retention)?;
        let cutoff = now.saturating_sub(period.as_millis().try_into().unwrap_or(i64::MAX));
        // The snapshot is taken after the listing, so it knows all that was committed during it.
        let entries = contents::list(store, usize::MAX)?;
        let snapshot = table.snapshot(None)?;
        let needed = Needed::of(store, &snapshot, &entries, cutoff, run)?;
        let is_spare = |entry: &&Entry| entry.modified <= cutoff && is_table_file(entry) && !needed.has(&entry.name);
        let mut spare: Vec<&Entry> = entries.iter().filter(is_spare).collect();
        spare.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        if !dry_run {
            map_files(&store.root, &spare, |entry| {
                run.check()?;
                store.storage_handler().delete(&store.url_of(&entry.name)?).map_err(explain)
            })?;
        }
        let files = spare.iter().map(|entry| format!("{}/{}", store.root, entry.name)).collect();
        Ok::<_, ex_arrow_scan::Error>(Vacuumed {
            version: snapshot.version(),
            files,
            bytes: spare.iter().map(|entry| entry.size).sum(),
        })
    };
    vacuum().map_err(|error| error.in_file(path))
}

fn checked_period(snapshot: &SnapshotRef, retention: &Retention) -> Result<Duration> {
    check_writable(snapshot)?;
    let safe = snapshot.table_properties().deleted_file_retention_duration.unwrap_or(WEEK);
    let period = retention.period.unwrap_or(safe);
    if period < safe && !retention.force {
        bail!(
            "option :retention is below the table's {} seconds, so it could remove files that a reader or a writer still needs; pass force: true if none is at work",
            safe.as_secs()
        );
    }
    Ok(period)
}

/// Whatever else people keep in the directory is not ours to remove.
fn is_table_file(entry: &Entry) -> bool {
    let name = file_name(&entry.name);
    let is_known = name.ends_with(".parquet") || (name.starts_with("deletion_vector_") && name.ends_with(".bin"));
    entry.name.starts_with(UNFINISHED) || (is_known && !entry.is_hidden())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[derive(Default)]
struct Needed {
    /// Below the root.
    names: HashSet<String>,
    /// The last part of each path that seems to be elsewhere: it may be here, by way of a link.
    outside: HashSet<String>,
    /// The directories of other tables below this one's, each with its slash.
    other_tables: HashSet<String>,
}

impl Needed {
    fn of(store: &Store, snapshot: &SnapshotRef, entries: &[Entry], cutoff: i64, run: &Run) -> Result<Self> {
        let mut needed = Self::default();
        for file in Files::of(store, snapshot, &Columns::of(snapshot)?, run)?.live {
            needed.add(store, file.path, file.vector)?;
        }
        // Checkpoints forget removals after the table's own period, which may be the shorter one.
        let version =
            |entry: &Entry| entry.name.strip_prefix(LOG)?.strip_prefix('/')?.strip_suffix(".json")?.parse::<u64>().ok();
        let recent =
            removals::in_commits(store, entries.iter().filter(|entry| entry.modified > cutoff).filter_map(version))?;
        let listed = removals::in_snapshot(store, snapshot)?
            .into_iter()
            .filter(|removal| removal.time.is_some_and(|time| time > cutoff));
        for removal in recent.into_iter().chain(listed) {
            needed.add(store, removal.path, removal.vector)?;
        }
        // A path that the listing does not show may lead through a link to a file that it does.
        let listed: HashSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let unlisted = needed.names.iter().filter(|name| !listed.contains(name.as_str()));
        needed.outside.extend(unlisted.map(|name| file_name(name).to_owned()));
        let inner_log = format!("/{LOG}/");
        needed
            .other_tables
            .extend(entries.iter().filter_map(|entry| Some(format!("{}/", entry.name.split_once(&inner_log)?.0))));
        Ok(needed)
    }

    fn add(&mut self, store: &Store, path: String, vector: Option<DeletionVectorDescriptor>) -> Result<()> {
        let vector = vector.map(|vector| vector_path(store, &vector)).transpose()?.flatten();
        for path in vector.into_iter().chain([path]) {
            match path.strip_prefix(&store.root).and_then(|rest| rest.strip_prefix('/')) {
                Some(name) => self.names.insert(name.to_owned()),
                None => self.outside.insert(file_name(&path).to_owned()),
            };
        }
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.names.contains(name)
            || self.outside.contains(file_name(name))
            || self.other_tables.iter().any(|table| name.starts_with(table))
    }
}
