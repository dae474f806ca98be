//! What the operators of one query share, above all its memory limit.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use ex_arrow_scan::Error;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::node::memory::{Charge, QUERIES, Tally};
use ex_arrow_scan::node::settings::settings;

#[derive(Default)]
pub struct RunOptions {
    /// A limit for this query alone. Without it, the query shares the node's with all others.
    pub memory_limit: Option<usize>,
    pub spill_dir: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Context {
    pub run: Arc<Run>,
    pub spill_dir: Arc<PathBuf>,
    pub limit: usize,
    pub threads: usize,
    /// What this query has reserved, if it has a limit of its own.
    own: Option<Arc<AtomicUsize>>,
    /// The batches that the query was given. They are held whatever it does, so they count as free.
    given: Arc<(Tally, Vec<RecordBatch>)>,
}

impl Context {
    pub fn new(options: RunOptions, given: Vec<RecordBatch>) -> Self {
        let mut tally = Tally::default();
        given.iter().for_each(|batch| _ = tally.add(batch));
        Self {
            given: Arc::new((tally, given)),
            run: Arc::new(Run::new(options.memory_limit.is_none())),
            spill_dir: Arc::new(options.spill_dir.unwrap_or_else(|| settings().spill_dir.clone())),
            limit: options.memory_limit.unwrap_or(settings().memory_limit),
            threads: settings().threads,
            own: options.memory_limit.map(|_| Arc::default()),
        }
    }

    /// The read-ahead for its scans, if the node's default is too much.
    pub fn readahead(&self) -> Option<usize> {
        self.own.as_ref().map(|_| (self.limit / 8).min(256 << 20))
    }

    /// The size of the pieces in which spilled rows are written and read back.
    pub fn block_bytes(&self) -> usize {
        (self.limit / 512).clamp(32 << 10, 2 << 20)
    }

    /// For an operator that holds many batches, which may be slices of one.
    pub fn tally(&self) -> Tally {
        self.given.0.clone()
    }

    pub fn reserve(&self) -> Reservation {
        Reservation { context: self.clone(), charge: QUERIES.charge(0) }
    }

    pub fn exhausted(&self, what: &str) -> Error {
        Error::Exhausted(format!(
            "{what} does not fit in the memory_limit of {} bytes and cannot spill; raise :memory_limit",
            self.limit
        ))
    }
}

/// What a copy of the rows takes, apart from their text and the items of their lists.
pub fn cell_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| column.data_type().primitive_width().unwrap_or(16)).sum::<usize>()
        * batch.num_rows()
}

/// Memory that an operator holds, returned on drop.
pub struct Reservation {
    context: Context,
    charge: Charge,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.charge.bytes()
    }

    /// False if the operator should spill instead. None may take more than half the limit, and
    /// each may take a little whatever the others hold, so that all make progress.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let Context { limit, own, .. } = &self.context;
        let (used, share) =
            own.as_ref().map_or((QUERIES.bytes(), limit / 8 * 5), |own| (own.load(Relaxed), limit / 4 * 3));
        let fits = bytes <= self.bytes().max((limit / 16).min(8 << 20))
            || (bytes <= limit / 2 && used + bytes - self.bytes() <= share);
        if fits {
            self.resize(bytes);
        }
        fits
    }

    pub fn try_grow(&mut self, bytes: usize) -> bool {
        self.try_resize(self.bytes() + bytes)
    }

    pub fn resize(&mut self, bytes: usize) {
        if let Some(own) = &self.context.own {
            own.fetch_add(bytes.wrapping_sub(self.bytes()), Relaxed);
        }
        self.charge.resize(bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
