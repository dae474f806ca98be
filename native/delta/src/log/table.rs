//! Finds a table's snapshots. The newest one that the node has seen is remembered, so that the
//! cost of an append does not depend on the length of the log.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use delta_kernel::{KernelError, Snapshot, SnapshotRef};
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::{Result, invalid};
use once_cell::sync::Lazy;
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::properties::respelled;
use super::store::Store;
use crate::error::explain;

/// So much of a commit holds a time or a random name, and tells it from any other table's.
const STAMP_BYTES: usize = 1024;

type Key = (String, Vec<(String, String)>);

static HEADS: Lazy<Cache<Key, Head>> = Lazy::new(|| Cache::new(256));
static TURNS: Lazy<Mutex<HashMap<Key, Weak<Mutex<()>>>>> = Lazy::new(Mutex::default);

/// Forgets the snapshots of all tables.
pub fn clear_cache() {
    HEADS.clear();
}

/// A snapshot that was the newest when it was found.
#[derive(Clone)]
pub struct Head {
    pub snapshot: SnapshotRef,
    /// The time of the last file that was written, where this node's own commit tells it.
    pub clock: Option<i64>,
    /// The start of the snapshot's commit. A table that was removed and made again has another.
    stamp: Option<Bytes>,
}

pub struct Table {
    pub store: Store,
    /// Held while committing, so that only writers on other nodes can conflict.
    pub turn: Arc<Mutex<()>>,
    key: Key,
}

pub fn id_of(snapshot: &Snapshot) -> &str {
    snapshot.table_configuration().metadata().id()
}

impl Table {
    /// Does no IO.
    pub fn at(root: &str, storage: &Storage) -> Result<Self> {
        let store = Store::at(root, storage)?;
        let key = (store.root.clone(), storage.options.clone());
        let mut turns = TURNS.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(key.clone(), Arc::downgrade(&turn));
        Ok(Self { store, turn, key })
    }

    /// The snapshot of `version`, or the newest. It is an error that there is no table.
    pub fn snapshot(&self, version: Option<u64>) -> Result<SnapshotRef> {
        let missing = || invalid!("the Delta table does not exist: there is no commit in _delta_log");
        let newest = || Ok::<_, ex_arrow_scan::Error>(self.listed(self.remembered())?.ok_or_else(missing)?.snapshot);
        let Some(version) = version else {
            return newest();
        };
        match Snapshot::builder_for(&self.store.url).at_version(version).build(&self.store) {
            Ok(snapshot) => respelled(snapshot),
            Err(error) => Err(match newest()?.version() {
                newest if newest < version => {
                    invalid!("version {version} does not exist; the newest is {newest}")
                }
                _ => invalid!("version {version} can no longer be read: {}", explain(error)),
            }),
        }
    }

    /// The newest snapshot, to commit on. The log is listed only if another writer has committed,
    /// or has cleaned it, which takes the oldest files first.
    pub fn head(&self) -> Result<Option<Head>> {
        let known = self.remembered();
        if let Some(head) = &known {
            let files = &head.snapshot.log_segment().listed;
            let oldest = files.checkpoint_parts.first().or(files.ascending_commit_files.first());
            if !oldest.map_or(Ok(true), |file| self.store.exists(&file.location.location))? {
                return self.listed(None);
            }
            if !self.store.exists(&self.store.commit_url(head.snapshot.version() + 1)?)? {
                return Ok(known);
            }
        }
        self.listed(known)
    }

    /// Notes this node's own commit, which has these bytes.
    pub fn remember(&self, snapshot: SnapshotRef, commit: &[u8], clock: Option<i64>) {
        let stamp = Some(Bytes::copy_from_slice(&commit[..commit.len().min(STAMP_BYTES)]));
        HEADS.insert(self.key.clone(), Head { snapshot, clock, stamp });
    }

    fn remembered(&self) -> Option<Head> {
        HEADS.get(&self.key).filter(|head| head.stamp.is_some() && self.stamp(&head.snapshot) == head.stamp)
    }

    fn stamp(&self, snapshot: &Snapshot) -> Option<Bytes> {
        self.store.read_start(&self.store.commit_url(snapshot.version()).ok()?, STAMP_BYTES as u64).ok()
    }

    fn listed(&self, known: Option<Head>) -> Result<Option<Head>> {
        let built = match &known {
            Some(head) => Snapshot::builder_from(head.snapshot.clone()).build(&self.store),
            None => Snapshot::builder_for(&self.store.url).build(&self.store),
        };
        let snapshot = match built {
            Err(KernelError::EmptyLog) => return Ok(None),
            built => respelled(built.map_err(explain)?)?,
        };
        let head = match known.filter(|head| head.snapshot.version() == snapshot.version()) {
            Some(head) => Head { snapshot, ..head },
            None => Head { stamp: self.stamp(&snapshot), snapshot, clock: None },
        };
        HEADS.insert(self.key.clone(), head.clone());
        Ok(Some(head))
    }
}
