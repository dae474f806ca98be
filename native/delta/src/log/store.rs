//! Where a table is kept: its paths as URLs, and the engine through which the kernel reaches it.

use std::num::NonZero;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::{Engine, EvaluationHandler, JsonHandler, ParquetHandler, StorageHandler};
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use delta_kernel_default_engine::{DefaultEngine, DefaultEngineBuilder};
use ex_arrow_scan::node::pool::STACK_BYTES;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::storage::remote::{Location, is_remote};
use ex_arrow_scan::{Result, bail, invalid};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use once_cell::sync::Lazy;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio::runtime::Runtime;
use url::Url;

use super::listing::LogListing;
use crate::error::explain;

pub const LOG: &str = "_delta_log";

/// The scheme of local tables, which never reaches the log. Given a `file` URL, the kernel would
/// want the directory to exist already, and would resolve its links.
pub const LOCAL: &str = "local";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'=');

/// How many log files are open at once.
const READ_AHEAD: NonZero<usize> = NonZero::new(16).unwrap();

/// Apart from the node's IO runtime, all of whose threads may be writers that wait for their turn.
static RUNTIME: Lazy<Runtime> = Lazy::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("ex_arrow_delta").thread_stack_size(STACK_BYTES);
    builder.enable_all().build().expect("the Delta runtime starts")
});

/// Whether `path` has a `_delta_log`.
pub fn is_table(path: &str, storage: &Storage) -> Result<bool> {
    let log = format!("{}/{LOG}", path.trim_end_matches('/'));
    if is_remote(path) {
        let is_object = || Location::parse(path, storage)?.head().map(|found| found.is_some());
        match Location::parse(&log, storage).and_then(|log| log.list(1)) {
            Ok(files) => Ok(!files.is_empty()),
            // One object can be read without the permission to list.
            Err(_) if is_object().unwrap_or(false) => Ok(false),
            Err(error) => Err(error.in_file(path)),
        }
    } else {
        Ok(std::path::Path::new(&log).is_dir())
    }
}

pub struct Store {
    /// An absolute path or `s3://bucket/prefix`, with no slash at the end.
    pub root: String,
    /// The root as the kernel names it: escaped, and with a slash at the end.
    pub url: Url,
    pub storage: Storage,
    engine: DefaultEngine<TokioMultiThreadExecutor>,
    listing: Arc<LogListing>,
}

impl Store {
    /// Does no IO.
    pub fn at(root: &str, storage: &Storage) -> Result<Self> {
        let root = root.trim_end_matches('/');
        let (objects, url): (Arc<dyn ObjectStore>, _) = if is_remote(root) {
            let Location { store, bucket, key } = Location::parse(root, storage)?;
            (store, format!("s3://{bucket}/{}", escape(key.as_ref())))
        } else {
            (Arc::new(LocalFileSystem::new().with_fsync(true)), format!("{LOCAL}://{}", escape(root)))
        };
        let url = Url::parse(&format!("{}/", url.trim_end_matches('/'))).map_err(|error| invalid!("{error}"))?;
        let executor = Arc::new(TokioMultiThreadExecutor::new(RUNTIME.handle().clone()));
        let builder = DefaultEngineBuilder::new(objects).with_task_executor(executor);
        let engine = builder.with_buffer_size(READ_AHEAD).build();
        let listing = Arc::new(LogListing { inner: engine.storage_handler(), storage: storage.clone() });
        Ok(Self { root: root.to_owned(), url, storage: storage.clone(), engine, listing })
    }

    /// The URL of a file below the root, from its name as it is stored.
    pub fn url_of(&self, relative: &str) -> Result<Url> {
        self.url.join(&escape(relative)).map_err(|error| invalid!("{relative}: {error}"))
    }

    pub fn commit_url(&self, version: u64) -> Result<Url> {
        self.url_of(&format!("{LOG}/{version:020}.json"))
    }

    /// The path of a file that the log names. A table in an object store cannot name local files.
    pub fn resolve(&self, reference: &str) -> Result<String> {
        let url = self.url.join(reference).map_err(|error| invalid!("the log names a file {reference:?}: {error}"))?;
        let path = path_of(&url)?;
        if is_remote(&path) != is_remote(&self.root) {
            bail!("the log names a file in another kind of storage: {path}");
        }
        Ok(path)
    }

    pub fn exists(&self, url: &Url) -> Result<bool> {
        let path = path_of(url)?;
        if is_remote(&path) {
            Ok(Location::parse(&path, &self.storage)?.head()?.is_some())
        } else {
            Ok(std::fs::exists(path)?)
        }
    }

    /// The first `most` bytes of a file.
    pub fn read_start(&self, url: &Url, most: u64) -> Result<Bytes> {
        let mut parts = self.listing.read_files(vec![(url.clone(), Some(0..most))]).map_err(explain)?;
        parts.next().unwrap_or(Ok(Bytes::new())).map_err(explain)
    }
}

impl Engine for Store {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        self.engine.evaluation_handler()
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        self.listing.clone()
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        self.engine.json_handler()
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        self.engine.parquet_handler()
    }
}

pub fn escape(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}

pub fn path_of(url: &Url) -> Result<String> {
    let path = percent_decode_str(url.path()).decode_utf8().map_err(|_| invalid!("the path {url} is not UTF-8"))?;
    // Hadoop, through which Spark reads, takes several slashes for one.
    let mut path = path.into_owned();
    while path.contains("//") {
        path = path.replace("//", "/");
    }
    match (url.scheme(), url.host_str()) {
        (LOCAL | "file", None) => Ok(path),
        ("s3" | "s3a", Some(bucket)) => Ok(format!("s3://{bucket}{path}")),
        _ => bail!("the log names the file {url}, which is neither local nor in S3"),
    }
}
