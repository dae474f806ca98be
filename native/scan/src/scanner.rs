//! A checked scan: which columns and rows of which fragments. Building one does no IO.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::Result;
use crate::counters::Run;
use crate::dataset::{Dataset, map_files};
use crate::error::guarded;
use crate::expr::Bound;
use crate::format::{LiveFilter, Request};
use crate::prune::{Outcome, fragment_outcomes};
use crate::stream::{Emitted, ScanStream, Transform};

#[derive(Clone, Default)]
pub struct ScanOptions {
    /// All columns when absent. An empty list gives batches that only have a length.
    pub columns: Option<Vec<String>>,
    /// From [`crate::expr::bind_filter`], over the dataset's schema.
    pub filter: Vec<Bound>,
    pub live_filter: Option<Arc<LiveFilter>>,
    /// The batches are only grouped by these columns, on the workers. They are then kept small enough
    /// for the CPU's cache, and text keys may come as `Dictionary(UInt32, _)`.
    pub grouped_by: Option<Vec<String>>,
    /// Nested columns of the output, of which only single fields will be used.
    pub partial_columns: Vec<String>,
    pub batch_size: Option<usize>,
    pub limit: Option<u64>,
    pub readahead: Option<usize>,
}

#[derive(Clone)]
pub struct Scanner {
    pub request: Arc<Request>,
    pub options: ScanOptions,
    /// The indices of the fragments that may hold a matching row.
    pub selected: Arc<[usize]>,
    /// The path alone shows that every row of every selected fragment matches.
    is_settled: bool,
}

impl Scanner {
    pub fn new(dataset: Arc<Dataset>, options: ScanOptions) -> Result<Self> {
        let outcomes = fragment_outcomes(&dataset, &options.filter);
        let selected: Arc<[usize]> = (0..outcomes.len()).filter(|index| outcomes[*index].may_match()).collect();
        let is_settled = selected.iter().all(|index| outcomes[*index] == Outcome::TRUE);
        let mut request = Request::new(dataset, options.columns.as_deref(), options.filter.clone())?;
        request.limit = options.limit;
        request.partial_columns = options.partial_columns.clone();
        request.grouped_by = options.grouped_by.clone();
        request.live_filter = options.live_filter.clone();
        Ok(Self { request: Arc::new(request), options, selected, is_settled })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.request.output
    }

    /// Opens nothing until it is polled. `transform` runs on the workers, on each batch.
    pub fn stream(&self, run: Arc<Run>, transform: Option<Transform>) -> ScanStream {
        ScanStream::new(self, run, transform)
    }

    /// Blocks, so it must not run on a worker.
    pub fn batches(&self, run: Arc<Run>) -> impl Iterator<Item = Result<Emitted>> + use<> {
        crate::node::pool::wait_on(self.stream(run, None))
    }

    /// The exact number of rows, if it follows from paths and metadata alone.
    pub fn known_rows(&self, run: &Arc<Run>) -> Result<Option<u64>> {
        if !self.is_settled {
            return Ok(None);
        }
        let dataset = &self.request.dataset;
        let counts = map_files(&dataset.root, &self.selected, |index| {
            let fragment = &dataset.fragments[*index];
            run.check()?;
            guarded(|| dataset.format.row_count(dataset, fragment, run)).map_err(|error| error.in_file(&fragment.path))
        })?;
        let total = counts.into_iter().try_fold(0u64, |total, count| total.checked_add(count?));
        Ok(total.map(|total| total.min(self.options.limit.unwrap_or(u64::MAX))))
    }

    /// Reads data only where metadata does not settle the count. Blocks like [`Self::batches`].
    pub fn count_rows(&self, run: &Arc<Run>) -> Result<u64> {
        if self.options.limit.is_none()
            && let Some(rows) = self.known_rows(run)?
        {
            return Ok(rows);
        }
        let options =
            ScanOptions { columns: Some(Vec::new()), batch_size: None, readahead: None, ..self.options.clone() };
        let stream = Self::new(self.request.dataset.clone(), options)?.stream(run.clone(), None);
        stream.expect_full_pass();
        crate::node::pool::wait_on(stream).map(|emitted| Ok(RecordBatch::num_rows(&emitted?.batch) as u64)).sum()
    }
}
