//! Bytes of files, on a local disk, in an object store or in memory.

pub mod apart;
mod file;
mod http;
mod local;
pub mod remote;

use std::sync::Arc;

use bytes::Bytes;
pub use file::{File, Identity, Reader};

use crate::Result;
use crate::counters::Run;

/// Where a dataset's paths lead. It holds credentials, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Storage {
    /// Object store settings: `endpoint`, `region`, the keys and `anonymous`.
    pub options: Vec<(String, String)>,
    /// The one file of a dataset that was given as a binary.
    pub bytes: Option<Bytes>,
}

impl Storage {
    /// Fixes the version of the file that all reads through the result will see.
    pub fn open(&self, path: &str, run: &Arc<Run>) -> Result<File> {
        File::open(self, path, run).map_err(|error| error.in_file(path))
    }
}
