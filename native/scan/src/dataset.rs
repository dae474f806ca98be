//! A set of files with one schema.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;

use crate::Error;
use crate::counters::Run;
use crate::format::Format;
use crate::node::{pool, settings::settings};
use crate::storage::{File, Storage, remote};

#[derive(Debug, Clone, Default)]
pub struct Fragment {
    pub path: String,
    pub size: u64,
    /// Private to the format.
    pub details: Option<Bytes>,
    pub part: Option<Part>,
}

/// Some of the row groups of a Parquet file.
#[derive(Debug, Clone)]
pub enum Part {
    /// Those whose middle byte is in this range.
    Bytes(Range<u64>),
    /// These, in this order.
    RowGroups(Vec<usize>),
}

#[derive(Clone)]
pub struct Dataset {
    pub root: String,
    pub format: Arc<dyn Format>,
    pub fragments: Vec<Fragment>,
    /// The files' columns and then the partition keys, all of canonical types.
    pub schema: SchemaRef,
    /// The partition values: a column for each key and a row for each fragment.
    pub partitions: RecordBatch,
    /// The partition keys that are also columns of the files.
    pub stored_keys: Vec<String>,
    /// The schema is the first file's, so a later file with more columns is news to the user.
    pub inferred: bool,
    pub storage: Storage,
}

impl Dataset {
    /// Fixes the version of the fragment's file that all reads through the result will see.
    pub fn open(&self, fragment: &Fragment, run: &Arc<Run>) -> crate::Result<File> {
        File::open(&self.storage, &fragment.path, run).map_err(|error| {
            let reworded = self.format.missing_file().filter(|_| matches!(error, Error::Missing(_)));
            reworded.map_or(error, Error::Missing).in_file(&fragment.path)
        })
    }
}

/// Maps small IO tasks on files below `root` in parallel, in order.
pub fn map_files<T: Sync, U: Send>(
    root: &str,
    items: &[T],
    task: impl Fn(&T) -> crate::Result<U> + Sync,
) -> crate::Result<Vec<U>> {
    if remote::is_remote(root) {
        pool::map(items, pool::REMOTE_CONCURRENCY, 1, task)
    } else {
        pool::map(items, settings().threads, 16, task)
    }
}
