//! Native bytes by use.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, ArrayData, RecordBatch};
use hashbrown::HashSet;

#[derive(Debug)]
pub struct Account(AtomicUsize);

/// Batches that Elixir holds.
pub static BATCHES: Account = Account(AtomicUsize::new(0));
pub static READAHEAD: Account = Account(AtomicUsize::new(0));
pub static QUERIES: Account = Account(AtomicUsize::new(0));
pub static WRITERS: Account = Account(AtomicUsize::new(0));

impl Account {
    pub fn bytes(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn charge(&'static self, bytes: usize) -> Charge {
        self.0.fetch_add(bytes, Relaxed);
        Charge { account: self, bytes }
    }
}

/// Bytes on an account, returned on drop.
#[derive(Debug)]
pub struct Charge {
    account: &'static Account,
    bytes: usize,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn resize(&mut self, bytes: usize) {
        self.account.0.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// Allocations that have been counted. They must stay alive, or another could take an address.
#[derive(Default, Clone)]
pub struct Tally(HashSet<usize>);

impl Tally {
    /// The bytes that `batch` keeps alive and that were not counted before.
    pub fn add(&mut self, batch: &RecordBatch) -> usize {
        self.0.reserve(batch.num_columns() * 2);
        batch.columns().iter().map(|column| self.visit(&column.to_data())).sum()
    }

    fn visit(&mut self, data: &ArrayData) -> usize {
        let buffers = data.buffers().iter().chain(data.nulls().map(|nulls| nulls.buffer()));
        let new = buffers.filter(|buffer| self.0.insert(buffer.data_ptr().as_ptr() as usize));
        let own: usize = new.map(|buffer| buffer.capacity().max(buffer.len())).sum();
        own + data.child_data().iter().map(|child| self.visit(child)).sum::<usize>()
    }
}

/// The bytes that `batch` keeps alive, with each allocation counted once.
pub fn retained_bytes(batch: &RecordBatch) -> usize {
    Tally::default().add(batch)
}

/// Read-ahead may take a quarter of the node's limit, and queries five eighths. Neither can
/// starve the other. The rest is for the little that each stream and operator may always take.
fn readahead_share() -> usize {
    super::settings::settings().memory_limit / 4
}

/// True while scans should keep as little as they can.
pub fn is_short() -> bool {
    READAHEAD.bytes() > readahead_share()
}

/// True while streams, most likely paused ones, hold twice the share. A stream that has only just
/// begun may be the next to pause, so it then takes the very least.
pub fn is_spent() -> bool {
    READAHEAD.bytes() > 2 * readahead_share()
}
