//! The stream resource. A pull never waits: it answers `:pending`, and a worker sends a message.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use arrow::array::RecordBatch;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::Dataset;
use ex_arrow_scan::error::guarded;
use ex_arrow_scan::node::memory::BATCHES;
use ex_arrow_scan::node::settings::settings;
use ex_arrow_scan::scanner::Scanner;
use ex_arrow_scan::stream::{LAZY_BATCHES, ScanStream};
use ex_arrow_scan::{Error, Result, invalid};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use rustler::types::atom::{error, ok};
use rustler::{Atom, Encoder, Env, LocalPid, ResourceArc, Term};

use crate::batch::BatchTerm;
use crate::call::{DropOnWorker, notify};
use crate::term::map;

rustler::atoms! { batches, pending, done, ex_arrow_ready, ex_arrow_abandoned }

const PULL_BATCHES: usize = 128;

/// One pull takes further batches that are ready while it has less than this. They are no longer
/// read-ahead then, and a stream that pauses keeps them, so it takes few when many are out.
fn pull_bytes() -> usize {
    (settings().memory_limit / 16).saturating_sub(BATCHES.bytes()).clamp(128 << 10, 12 << 20)
}

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

enum Source {
    Scan(ScanStream, Arc<Dataset>),
    Query(Batches),
}

#[derive(Default)]
struct State {
    source: Option<DropOnWorker<Mutex<Source>>>,
    pulled: usize,
    /// An error that follows the batches of the last pull.
    failure: Option<Error>,
}

pub struct Stream {
    run: Arc<Run>,
    state: Mutex<State>,
}

#[rustler::resource_impl]
impl rustler::Resource for Stream {}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.state.get_mut().source.is_some() {
            self.run.cancel();
        }
    }
}

impl Stream {
    fn new(run: Arc<Run>, source: Source) -> ResourceArc<Self> {
        ResourceArc::new(Self {
            run,
            state: Mutex::new(State { source: Some(DropOnWorker::new(Mutex::new(source))), ..State::default() }),
        })
    }

    pub fn of_scanner(scanner: &Scanner) -> ResourceArc<Self> {
        let run = Arc::new(Run::default());
        Self::new(run.clone(), Source::Scan(scanner.stream(run, None), scanner.request.dataset.clone()))
    }

    pub fn of_query(run: Arc<Run>, batches: Batches) -> ResourceArc<Self> {
        Self::new(run, Source::Query(batches))
    }

    fn expect_all(&self) {
        match self.state.lock().source.as_ref().map(|source| source.lock()).as_deref() {
            Some(Source::Scan(scan, _)) => scan.expect_full_pass(),
            _ => self.run.wants_all.store(true, std::sync::atomic::Ordering::Relaxed),
        }
    }

    /// Takes the batches over for a consumer in Rust that wants them all. Dropping them stops the work.
    pub fn take(&self) -> Result<Batches> {
        self.expect_all();
        let held = self.state.lock().source.take().ok_or_else(|| invalid!("stream is closed"))?;
        Ok(match std::mem::replace(&mut *held.lock(), Source::Query(futures::stream::empty().boxed())) {
            Source::Query(batches) => batches,
            Source::Scan(scan, _) => scan.map_ok(|emitted| emitted.batch).boxed(),
        })
    }
}

struct Ready(LocalPid);

impl Wake for Ready {
    fn wake(self: Arc<Self>) {
        notify(self.0, ex_arrow_ready());
    }
}

/// A batch, and the file that it came from.
type Pulled<'a> = (BatchTerm, Option<&'a str>);

impl Source {
    fn poll(&mut self, context: &mut Context) -> Poll<Option<Result<Pulled<'_>>>> {
        match self {
            Self::Scan(scan, dataset) => scan.poll_next_unpin(context).map_ok(|next| {
                (BatchTerm(next.batch, next.bytes), Some(dataset.fragments[next.fragment].path.as_str()))
            }),
            Self::Query(batches) => batches.poll_next_unpin(context).map_ok(|batch| (batch.into(), None)),
        }
    }

    fn has_more_ready(&self) -> bool {
        matches!(self, Self::Scan(scan, _) if scan.is_ready())
    }
}

#[rustler::nif(schedule = "DirtyCpu")]
fn stream_pull(env: Env, stream: ResourceArc<Stream>) -> Term {
    let mut state = stream.state.lock();
    let State { source, pulled, failure } = &mut *state;
    let Some(mut source) = source.as_ref().map(|source| source.lock()) else {
        return (error(), "stream is closed").encode(env);
    };
    let waker = Waker::from(Arc::new(Ready(env.pid())));
    let (mut taken, mut bytes, most) = (Vec::new(), 0, pull_bytes());
    while failure.is_none() {
        let polled =
            guarded(|| Ok(source.poll(&mut Context::from_waker(&waker)).map_ok(|next| (next.0.1, next.encode(env)))));
        match polled {
            Ok(Poll::Pending) if taken.is_empty() => return pending().encode(env),
            Ok(Poll::Ready(None)) if taken.is_empty() => return done().encode(env),
            Ok(Poll::Ready(Some(Ok((size, batch))))) => {
                taken.push(batch);
                (bytes, *pulled) = (bytes + size, *pulled + 1);
            }
            Ok(Poll::Ready(Some(Err(cause)))) | Err(cause) => *failure = Some(cause),
            _ => break,
        }
        if *pulled <= LAZY_BATCHES || bytes >= most || taken.len() >= PULL_BATCHES || !source.has_more_ready() {
            break;
        }
    }
    match failure {
        Some(cause) if taken.is_empty() => (error(), cause.to_string()).encode(env),
        _ => (batches(), taken).encode(env),
    }
}

#[rustler::nif]
fn stream_counters(env: Env, stream: ResourceArc<Stream>) -> Term {
    let counters = &stream.run.counters;
    map(
        env,
        &[
            ("fragments_scanned", &counters.fragments_scanned.get()),
            ("row_groups_selected", &counters.row_groups_selected.get()),
            ("row_groups_skipped", &counters.row_groups_skipped.get()),
            ("bytes_read", &counters.bytes_read.get()),
            ("pages_read", &counters.pages_read.get()),
            ("pages_skipped", &counters.pages_skipped.get()),
            ("cache_hits", &counters.cache_hits.get()),
            ("spilled_bytes", &counters.spilled_bytes.get()),
        ],
    )
}

#[rustler::nif]
fn stream_expect_all(stream: ResourceArc<Stream>) -> Atom {
    stream.expect_all();
    ok()
}

#[rustler::nif]
fn stream_close(stream: ResourceArc<Stream>) -> Atom {
    stream.run.cancel();
    stream.state.lock().source = None;
    ok()
}

/// Tells a process when the last holder lets go.
struct Guard(LocalPid);

#[rustler::resource_impl]
impl rustler::Resource for Guard {}

impl Drop for Guard {
    fn drop(&mut self) {
        notify(self.0, ex_arrow_abandoned());
    }
}

#[rustler::nif]
fn guard_new(pid: LocalPid) -> ResourceArc<Guard> {
    ResourceArc::new(Guard(pid))
}
