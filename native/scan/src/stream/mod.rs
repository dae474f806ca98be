//! The ordered parallel scan. Workers take short steps of work against a byte budget and never
//! wait for the consumer, so a paused stream holds no thread.

mod schedule;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use futures::Stream;
use parking_lot::{Mutex, MutexGuard};
use schedule::{Schedule, Ticket};

use crate::Result;
use crate::counters::Run;
use crate::error::guarded;
use crate::format::{FileScan, Request};
use crate::node::{memory, pool, settings::settings};
use crate::scanner::Scanner;
use crate::storage::remote::is_remote;
use crate::work::{Step, Work};

pub type Transform = Arc<dyn Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync>;

/// A consumer that takes no more batches than this causes no file to be opened ahead.
pub const LAZY_BATCHES: usize = 3;

const READAHEAD_PER_THREAD: usize = 48 << 20;

/// A batch with at least one row.
pub struct Emitted {
    pub batch: RecordBatch,
    /// The index in the dataset of the fragment that it came from.
    pub fragment: usize,
    /// The memory that it keeps alive, or its share of that.
    pub bytes: usize,
}

struct Shared {
    request: Arc<Request>,
    run: Arc<Run>,
    transform: Option<Transform>,
    is_remote: bool,
    schedule: Mutex<Schedule>,
}

/// Ends after its first error. Dropping it stops the work.
pub struct ScanStream(Arc<Shared>);

impl ScanStream {
    pub(crate) fn new(scanner: &Scanner, run: Arc<Run>, transform: Option<Transform>) -> Self {
        let is_remote = is_remote(&scanner.request.dataset.root);
        let threads = settings().threads;
        let readahead = scanner.options.readahead.unwrap_or((threads.max(2) * READAHEAD_PER_THREAD).min(1 << 30));
        let width = if is_remote { pool::REMOTE_CONCURRENCY } else { threads };
        let schedule = Mutex::new(Schedule::new(scanner, readahead, width, is_remote));
        Self(Arc::new(Shared { request: scanner.request.clone(), run, transform, is_remote, schedule }))
    }

    /// Reads ahead from the start, for a consumer that will take everything, unless there is a limit.
    pub fn expect_full_pass(&self) {
        self.0.schedule.lock().is_eager |= self.0.request.limit.is_none();
    }

    /// Whether a poll would give a batch or an error at once.
    pub fn is_ready(&self) -> bool {
        self.0.schedule.lock().ready().is_some()
    }

    /// Gives batches as they are decoded, while they are still in the CPU's cache.
    pub fn ignore_order(&self) {
        self.0.schedule.lock().is_ordered = false;
    }
}

impl Stream for ScanStream {
    type Item = Result<Emitted>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut schedule = self.0.schedule.lock();
        let answer = schedule.poll(context.waker());
        self.0.hire(&mut schedule);
        answer
    }
}

impl Drop for ScanStream {
    fn drop(&mut self) {
        self.0.schedule.lock().close();
    }
}

impl Shared {
    fn hire(self: &Arc<Self>, schedule: &mut Schedule) {
        for _ in 0..schedule.hire() {
            let shared = self.clone();
            if self.is_remote {
                pool::spawn_blocking(move || shared.serve())
            } else {
                pool::spawn(move || shared.serve())
            }
        }
    }

    /// Takes steps until nothing may run, or until another stream wants the worker.
    fn serve(self: Arc<Self>) {
        let mut schedule = self.schedule.lock();
        schedule.arrive();

        let open = |index, is_first| {
            Box::new(OpenFile { request: self.request.clone(), run: self.run.clone(), index, is_first }) as _
        };
        while let Some(mut ticket) = schedule.take(open) {
            self.release(schedule);
            let outcome = self.step(&mut ticket);
            schedule = self.schedule.lock();
            schedule.put(ticket, outcome);
            if !self.is_remote && !pool::is_idle() {
                break;
            }
        }
        self.release(schedule);
    }

    /// Asks for the workers that are wanted, unlocks, and wakes the consumer if it is time.
    fn release(self: &Arc<Self>, mut schedule: MutexGuard<Schedule>) {
        self.hire(&mut schedule);
        let waker = schedule.due_waker();
        drop(schedule);
        waker.into_iter().for_each(std::task::Waker::wake);
    }

    /// One step, with the bytes of the rows that it gave.
    fn step(&self, ticket: &mut Ticket) -> Result<(Step, usize)> {
        self.run.check()?;
        let step = guarded(|| ticket.work.step())
            .map_err(|error| error.in_file(&self.request.dataset.fragments[ticket.fragment].path))?;
        if memory::is_short() {
            ticket.work.shed();
        }
        let Step::Rows(mut batch) = step else { return Ok((step, 0)) };
        if let Some(transform) = self.transform.as_ref().filter(|_| batch.num_rows() > 0) {
            batch = guarded(|| transform(batch))?;
        }
        let bytes = memory::retained_bytes(&batch);
        Ok((Step::Rows(batch), bytes))
    }
}

struct OpenFile {
    request: Arc<Request>,
    run: Arc<Run>,
    index: usize,
    is_first: bool,
}

impl Work for OpenFile {
    fn step(&mut self) -> Result<Step> {
        let dataset = &self.request.dataset;
        let file = dataset.open(&dataset.fragments[self.index], &self.run)?;
        self.run.counters.fragments_scanned.add(1);
        Ok(Step::Become(dataset.format.scan(FileScan {
            request: self.request.clone(),
            index: self.index,
            is_first: self.is_first,
            file,
        })?))
    }
}
