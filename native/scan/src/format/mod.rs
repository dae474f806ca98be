//! A format turns one file into work. Listing, ordering, read-ahead, limits, schema matching and
//! filtering are done once, around it.

mod adapter;
pub mod ipc;
pub mod parquet;
mod request;

use std::sync::Arc;

pub use adapter::{Adapter, Source, may_be_renamed};
use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
pub use request::{Conjunct, LiveFilter, POSITION, Request};

use crate::Result;
use crate::counters::Run;
use crate::dataset::{Dataset, Fragment};
use crate::prune::ZoneSource;
use crate::storage::File;
use crate::work::Work;

/// A batch is cut at about this many rows or bytes, whichever comes first.
pub const BATCH_ROWS: usize = 64 << 10;
pub const BATCH_BYTES: usize = 8 << 20;

/// Errors need not name the file: the caller adds its path.
pub trait Format: Send + Sync {
    /// The value of the `:format` option.
    fn name(&self) -> &'static str;

    /// What is needed to build this format again, on any node.
    fn settings(&self) -> Vec<u8> {
        Vec::new()
    }

    /// The columns of one file. Types need not be canonical.
    fn schema(&self, file: &File) -> Result<SchemaRef>;

    /// The schema of a dataset of these files, when the user gave none. `union` asks for every
    /// file to be looked at. A format whose files carry no types may look at more than the first.
    fn dataset_schema(
        &self,
        root: &str,
        fragments: &[Fragment],
        open: &(dyn Fn(&Fragment) -> Result<File> + Sync),
        union: bool,
    ) -> Result<SchemaRef> {
        crate::discover::schema_of_files(self, root, fragments, open, union)
    }

    /// Whether a file's column of the canonical type `stored` can be read as the dataset's.
    fn reads_as(&self, stored: &DataType, wanted: &DataType) -> bool {
        crate::types::fits(stored, wanted)
    }

    /// What to say of a file that is not there, if the format knows how that comes about.
    fn missing_file(&self) -> Option<&'static str> {
        None
    }

    /// The exact number of rows that a scan of the fragment gives, if metadata tells.
    fn row_count(&self, _dataset: &Dataset, _fragment: &Fragment, _run: &Arc<Run>) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Bounds of columns that are known without IO, with one zone for each fragment.
    fn fragment_zones<'a>(&self, _dataset: &'a Dataset) -> Option<Box<dyn ZoneSource + 'a>> {
        None
    }

    /// Starts on one file, on a worker. Every batch that the work gives has come out of
    /// [`Adapter::finish`], or is the same as if it had.
    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>>;
}

/// One file of one scan.
#[derive(Clone)]
pub struct FileScan {
    pub request: Arc<Request>,
    /// The fragment's place in the dataset.
    pub index: usize,
    /// Its first rows are the scan's first, and may be all that the consumer wants.
    pub is_first: bool,
    pub file: File,
}

impl FileScan {
    pub fn fragment(&self) -> &Fragment {
        &self.request.dataset.fragments[self.index]
    }

    /// The fragment's partition values, as one row.
    pub fn partition(&self) -> RecordBatch {
        self.request.dataset.partitions.slice(self.index, 1)
    }
}
