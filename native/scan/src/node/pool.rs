//! The node's threads: a fixed pool for decoding, and an elastic one for work that waits.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_channel::Sender;
use once_cell::sync::Lazy;
use tokio::runtime::Runtime;

use super::settings::settings;
use crate::error::guarded;
use crate::{Error, Result};

/// Enough for the deepest schema, expression and plan that the limits allow.
pub const STACK_BYTES: usize = 32 << 20;

/// How many requests one scan keeps in flight to an object store.
pub const REMOTE_CONCURRENCY: usize = 32;

type Task = Box<dyn FnOnce() + Send>;

pub const IDLE_AFTER: std::time::Duration = std::time::Duration::from_secs(10);
static IDLE_TASK: std::sync::OnceLock<fn()> = std::sync::OnceLock::new();

/// Each worker runs `task` once whenever it has had nothing to do for [`IDLE_AFTER`].
pub fn on_idle(task: fn()) {
    IDLE_TASK.get_or_init(|| task);
}

static BUSY: AtomicUsize = AtomicUsize::new(0);

static WORKERS: Lazy<Sender<Task>> = Lazy::new(|| {
    let (sender, receiver) = crossbeam_channel::unbounded::<Task>();
    for _ in 0..settings().threads {
        let receiver = receiver.clone();
        let serve = move || {
            defer_to_vm();
            let idle = || {
                IDLE_TASK.get().into_iter().for_each(|task| task());
                receiver.recv()
            };
            while let Ok(task) = receiver.recv_timeout(IDLE_AFTER).or_else(|_| idle()) {
                BUSY.fetch_add(1, Relaxed);
                let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(task));
                BUSY.fetch_sub(1, Relaxed);
            }
        };
        thread("ex_arrow_scan").spawn(serve).expect("a worker thread starts");
    }
    sender
});

static IO: Lazy<Runtime> = Lazy::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(settings().threads.min(4)).max_blocking_threads(1024);
    builder.thread_name("ex_arrow_io").thread_stack_size(STACK_BYTES).on_thread_start(defer_to_vm).enable_all();
    builder.build().expect("the IO runtime starts")
});

/// Lowers this thread's priority, so that a scheduler that wakes gets a core at once. Only Linux
/// has a niceness for each thread.
pub(crate) fn defer_to_vm() {
    #[cfg(target_os = "linux")]
    // SAFETY: these calls take and give only integers.
    unsafe {
        const NICER_BY: i32 = 7;
        // The C library has a function for this only from glibc 2.30 on.
        let thread = libc::syscall(libc::SYS_gettid);
        let of_vm = libc::getpriority(libc::PRIO_PROCESS, libc::getpid() as libc::id_t);
        libc::setpriority(libc::PRIO_PROCESS, thread as libc::id_t, of_vm + NICER_BY);
    }
}

pub(crate) fn thread(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES)
}

/// Runs a short task on the workers, first come first served. It must not wait for another task.
pub fn spawn(task: impl FnOnce() + Send + 'static) {
    WORKERS.send(Box::new(task)).expect("the workers never stop");
}

/// True when no task is waiting for a worker.
pub fn is_idle() -> bool {
    WORKERS.is_empty()
}

/// How many workers have nothing to do.
pub fn spare() -> usize {
    settings().threads.saturating_sub(BUSY.load(Relaxed) + WORKERS.len())
}

/// Runs a task that may wait for the network, the disk or the workers.
pub fn spawn_blocking(task: impl FnOnce() + Send + 'static) {
    IO.spawn_blocking(task);
}

/// The runtime on which object stores make their requests.
pub fn io_runtime() -> &'static Runtime {
    &IO
}

/// Waits for a future that runs on the IO runtime. Any thread may call this.
pub fn block_on<T: Send + 'static>(future: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    futures::executor::block_on(IO.spawn(future)).map_err(|error| Error::Panic(error.to_string()))?
}

/// Maps `items` in order, on up to `width` threads that each get at least `grain` items.
/// The error is that of the first item that fails.
pub fn map<T: Sync, U: Send>(
    items: &[T],
    width: usize,
    grain: usize,
    task: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let width = width.min(items.len() / grain);
    if width <= 1 {
        return items.iter().map(task).collect();
    }
    let next = AtomicUsize::new(0);
    let serve = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { return done };
            let result = guarded(|| task(item));
            if result.is_err() {
                next.store(items.len(), Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut done = std::thread::scope(|scope| {
        let others: Vec<_> = (1..width)
            .filter_map(|_| thread("ex_arrow_map").spawn_scoped(scope, move || (defer_to_vm(), serve()).1).ok())
            .collect();
        let mut done = serve();
        done.extend(others.into_iter().flat_map(|other| other.join().expect("tasks are guarded")));
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Iterates over a stream by parking this thread. Unlike an executor's, such waits may nest.
pub fn wait_on<S: futures::Stream + Unpin>(mut stream: S) -> impl Iterator<Item = S::Item> {
    struct Unpark(std::thread::Thread, std::sync::atomic::AtomicBool);
    impl std::task::Wake for Unpark {
        fn wake(self: std::sync::Arc<Self>) {
            self.1.store(true, std::sync::atomic::Ordering::Release);
            self.0.unpark();
        }
    }
    let next = move || {
        let signal = std::sync::Arc::new(Unpark(std::thread::current(), false.into()));
        let waker = std::task::Waker::from(signal.clone());
        loop {
            if let std::task::Poll::Ready(item) =
                futures::StreamExt::poll_next_unpin(&mut stream, &mut std::task::Context::from_waker(&waker))
            {
                return item;
            }
            while !signal.1.swap(false, std::sync::atomic::Ordering::Acquire) {
                std::thread::park();
            }
        }
    };
    std::iter::from_fn(next).fuse()
}
