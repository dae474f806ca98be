//! What one scan or query has done so far.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Debug, Default)]
pub struct Counters {
    pub fragments_scanned: Counter,
    pub row_groups_selected: Counter,
    pub row_groups_skipped: Counter,
    pub bytes_read: Counter,
    pub pages_read: Counter,
    pub pages_skipped: Counter,
    pub cache_hits: Counter,
    pub spilled_bytes: Counter,
}

/// One run of a scan, a query or a job, shared by everything that works for it.
#[derive(Debug)]
pub struct Run {
    /// Tells a second use of a page from one run that reads it twice.
    pub id: u64,
    pub counters: Counters,
    /// False for a run with its own memory limit, which the page cache must not grow beside.
    pub fills_cache: bool,
    /// The consumer of a query has said, before its start, that it will take every row.
    pub wants_all: AtomicBool,
    cancelled: AtomicBool,
}

impl Run {
    pub fn new(fills_cache: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            counters: Counters::default(),
            fills_cache,
            wants_all: false.into(),
            cancelled: AtomicBool::new(false),
        }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails once nobody wants the result. Long loops call this.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl Default for Run {
    fn default() -> Self {
        Self::new(true)
    }
}
