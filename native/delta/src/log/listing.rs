//! Lists the log for the kernel. The default engine's listing mistakes a `%` in the table's path
//! for an escape, and can miss a commit that is being added to a local directory.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use delta_kernel::{FileMeta, FileSlice, KernelError, KernelResult, KernelResultIteratorStatic, StorageHandler};
use ex_arrow_scan::Result;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::storage::remote::{self, Location};
use futures::TryStreamExt;
use url::Url;

use super::store::path_of;
use crate::error::without_trace;

pub struct LogListing {
    pub inner: Arc<dyn StorageHandler>,
    pub storage: Storage,
}

/// A name, a size and a time in milliseconds.
type Entry = (String, u64, i64);

/// Every file of the log starts with its version. A `#` marks one that is still being written.
fn is_log_file(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_digit()) && !name.contains('#')
}

pub fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

fn local_names(directory: &Path, after: &str) -> io::Result<Vec<String>> {
    let entries = match std::fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut names = Vec::new();
    for entry in entries {
        names.extend(entry?.file_name().into_string().ok().filter(|name| is_log_file(name) && name.as_str() > after));
    }
    Ok(names)
}

/// One pass over a directory may show a new commit but not the one before it. All commits up to
/// the newest of one pass exist before the next pass starts, so that pass shows them all.
fn local(directory: &Path, after: &str) -> Result<Vec<Entry>> {
    let Some(newest) = local_names(directory, after)?.into_iter().max() else {
        return Ok(Vec::new());
    };
    let mut entries = Vec::new();
    for name in local_names(directory, after)?.into_iter().filter(|name| *name <= newest) {
        match std::fs::metadata(directory.join(&name)) {
            Ok(file) => entries.push((name, file.len(), milliseconds(file.modified()?))),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(entries)
}

fn in_bucket(directory: &str, after: &str, storage: &Storage) -> Result<Vec<Entry>> {
    let Location { store, key, .. } = Location::parse(directory, storage)?;
    let offset = Location::parse(&format!("{directory}{after}"), storage)?.key;
    let prefix = format!("{key}/");
    let objects: Vec<_> = pool::block_on(async move {
        store.list_with_offset(Some(&key), &offset).try_collect().await.map_err(remote::explain)
    })?;
    let entry = |object: object_store::ObjectMeta| {
        let name =
            object.location.as_ref().strip_prefix(&prefix).filter(|name| is_log_file(name) && !name.contains('/'))?;
        Some((name.to_owned(), object.size, object.last_modified.timestamp_millis()))
    };
    Ok(objects.into_iter().filter_map(entry).collect())
}

impl StorageHandler for LogListing {
    fn list_from(&self, from: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let path = path_of(from).map_err(KernelError::generic)?;
        let (directory, after) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let entries = if remote::is_remote(directory) {
            in_bucket(directory, after, &self.storage)
        } else {
            local(Path::new(directory), after)
        };
        let mut entries = entries.map_err(KernelError::generic)?;
        entries.sort_unstable();
        let from = from.clone();
        Ok(Box::new(
            entries.into_iter().map(move |(name, size, time)| Ok(FileMeta::new(from.join(&name)?, time, size))),
        ))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        // The kernel asks for files that may not exist, of which Amazon tells limited credentials only that they are denied.
        let (storage, only) =
            (self.storage.clone(), files.first().filter(|_| files.len() == 1).and_then(|(url, _)| path_of(url).ok()));
        let is_missing = move |path: &str| {
            Location::parse(path, &storage).and_then(|object| object.head()).is_ok_and(|found| found.is_none())
        };
        let reworded = move |error: KernelError| match (without_trace(error), &only) {
            (KernelError::ObjectStore(object_store::Error::PermissionDenied { .. }), Some(path))
                if remote::is_remote(path) && is_missing(path) =>
            {
                KernelError::FileNotFound(path.clone())
            }
            (error, _) => error,
        };
        Ok(Box::new(self.inner.read_files(files).map_err(&reworded)?.map(move |part| part.map_err(&reworded))))
    }

    fn copy_atomic(&self, from: &Url, to: &Url) -> KernelResult<()> {
        self.inner.copy_atomic(from, to)
    }

    fn put(&self, path: &Url, data: Bytes, overwrite: bool) -> KernelResult<()> {
        self.inner.put(path, data, overwrite)
    }

    fn head(&self, path: &Url) -> KernelResult<FileMeta> {
        self.inner.head(path)
    }

    fn delete(&self, path: &Url) -> KernelResult<()> {
        self.inner.delete(path)
    }
}
