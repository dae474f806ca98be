//! A set of files with one schema.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;

use crate::format::Format;
use crate::node::{pool, settings::settings};
use crate::storage::{Storage, remote};

#[derive(Debug, Clone, Default)]
pub struct Fragment {
    pub path: String,
    pub size: u64,
    /// Private to the format.
    pub details: Option<Bytes>,
    /// Only the row groups whose middle byte is in this range.
    pub part: Option<Range<u64>>,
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
