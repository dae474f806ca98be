//! Threads whose file descriptors are apart from the VM's, for files that may be SQLite databases.
//!
//! SQLite uses POSIX locks. They belong to a table of descriptors, not to a connection, and closing
//! any descriptor of a file drops all of them. So if the VM has a database open through another
//! NIF, our copy of SQLite would not see that one's locks, and would end them. With a table of
//! their own, these threads are to the application what another process is.
//!
//! Connections share one table, since SQLite shares descriptors among them. Files are looked into
//! with another, so that closing one leaves our own locks too. What runs on these threads must use
//! no descriptor of the VM's: it must not wake a task, nor start the node's other threads.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_channel::Sender;
use hashbrown::HashMap;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use crate::error::guarded;
use crate::node::pool;
use crate::{Error, Result, bail, invalid};

pub const SQLITE_MARK: &[u8] = b"SQLite format 3\0";

/// Enough for the longest mark of a format.
pub const START_BYTES: u64 = 16;

/// Long enough that a scan keeps its thread from one batch to the next.
const MOST_IDLE: Duration = Duration::from_millis(200);

type Task = Box<dyn FnOnce() + Send>;

/// A device and an inode.
type FileId = (u64, u64);

struct Threads {
    /// To the first thread, which starts one for each task. Those inherit its table.
    tasks: Sender<Task>,
    /// To a thread that is done with its task. It takes nothing unless one is waiting.
    idle: Sender<Task>,
    /// False where the system cannot give a thread a table of its own.
    are_apart: bool,
}

static THREADS: Lazy<Threads> = Lazy::new(Threads::start);
static LOOKERS: Lazy<Threads> = Lazy::new(Threads::start);

/// Where the threads are not apart, a database that was looked into is never closed.
static KEPT: Lazy<Mutex<HashMap<FileId, Vec<File>>>> = Lazy::new(Mutex::default);

impl Threads {
    fn start() -> Self {
        let (tasks, queue) = crossbeam_channel::unbounded::<Task>();
        let (tell, told) = crossbeam_channel::bounded(1);
        let (idle, later) = crossbeam_channel::bounded::<Task>(0);
        let start = move |first: Task| {
            let later = later.clone();
            let tasks = std::iter::once(first).chain(std::iter::from_fn(move || later.recv_timeout(MOST_IDLE).ok()));
            pool::thread("ex_arrow_sqlite").spawn(move || tasks.for_each(|task| task()))
        };
        let serve = move || {
            pool::defer_to_vm();
            let _ = tell.send(take_own_table());
            // A task whose thread cannot start is dropped, which its caller sees.
            queue.iter().for_each(|task| drop(start(task)));
        };
        pool::thread("ex_arrow_sqlite").spawn(serve).expect("a thread starts");
        Self { tasks, idle, are_apart: told.recv().unwrap_or(false) }
    }

    fn run<T: Send + 'static>(&self, task: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (tell, told) = crossbeam_channel::bounded(1);
        if let Err(refused) = self.idle.try_send(Box::new(move || drop(tell.send(guarded(task))))) {
            let _ = self.tasks.send(refused.into_inner());
        }
        told.recv().map_err(|_| invalid!("the system cannot start another thread"))?
    }
}

/// Keeps only the standard streams: a copy of a socket's descriptor would keep the socket open.
#[cfg(target_os = "linux")]
fn take_own_table() -> bool {
    const FIRST_CLOSED: i32 = 3;
    // Containers allow this call, which needs Linux 5.9, and often forbid `unshare`.
    // SAFETY: it takes only integers, and closes descriptors only in the new table, where nothing uses them.
    if unsafe { libc::syscall(libc::SYS_close_range, FIRST_CLOSED, u32::MAX, libc::CLOSE_RANGE_UNSHARE) } == 0 {
        return true;
    }
    // SAFETY: it takes only an integer.
    if unsafe { libc::unshare(libc::CLONE_FILES) } != 0 {
        return false;
    }
    for descriptor in descriptors("/proc/thread-self/fd").into_iter().filter(|descriptor| *descriptor >= FIRST_CLOSED) {
        // SAFETY: it is a copy in the new table, where nothing uses it.
        unsafe { libc::close(descriptor) };
    }
    true
}

#[cfg(not(target_os = "linux"))]
fn take_own_table() -> bool {
    false
}

fn descriptors(directory: &str) -> Vec<i32> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Runs `task` on one of the threads, and waits for it.
pub fn run<T: Send + 'static>(task: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    THREADS.run(task)
}

/// A value that holds descriptors of these threads, and so is used and dropped only on them.
pub struct Apart<T: Send + 'static>(Arc<Mutex<Option<T>>>);

impl<T: Send + 'static> Apart<T> {
    /// Call this within [`run`].
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(Some(value))))
    }

    /// `task` may take the value, to drop it early.
    pub fn with<U: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Option<T>) -> Result<U> + Send + 'static,
    ) -> Result<U> {
        let value = self.0.clone();
        run(move || task(&mut value.lock()))
    }

    pub fn is_gone(&self) -> bool {
        self.0.lock().is_none()
    }
}

impl<T: Send + 'static> Drop for Apart<T> {
    fn drop(&mut self) {
        let drop_there = |value: &mut Option<T>| {
            *value = None;
            Ok(())
        };
        if !self.is_gone() && self.with(drop_there).is_err() {
            // Here its descriptors' numbers are other files', so closing them is worse than a leak.
            std::mem::forget(self.0.clone());
        }
    }
}

/// Held for as long as a connection of ours is open.
pub struct Access(#[expect(dead_code, reason = "only its count matters")] Arc<()>);

/// Where the threads are not apart, refuses a database that another library of the VM has open.
pub fn access(path: &str) -> Result<Access> {
    static OURS: Lazy<Mutex<HashMap<FileId, Weak<()>>>> = Lazy::new(Mutex::default);
    let Some(metadata) = std::fs::metadata(path).ok().filter(|_| !THREADS.are_apart) else {
        return Ok(Access(Arc::default()));
    };
    let (id, mut ours) = ((metadata.dev(), metadata.ino()), OURS.lock());
    ours.retain(|_, holders| holders.strong_count() > 0);
    let is_kept = |descriptor| KEPT.lock().get(&id).into_iter().flatten().any(|file| file.as_raw_fd() == descriptor);
    let is_foreign = |descriptor| id_of(descriptor) == Some(id) && !is_kept(descriptor);
    if !ours.contains_key(&id) && descriptors("/dev/fd").into_iter().any(is_foreign) {
        bail!(
            "this VM has the database open through another library, and on this system two copies of SQLite in one process cancel each other's locks; use a copy made with VACUUM INTO"
        );
    }
    let holders = ours.get(&id).and_then(Weak::upgrade).unwrap_or_default();
    ours.insert(id, Arc::downgrade(&holders));
    Ok(Access(holders))
}

fn id_of(descriptor: i32) -> Option<FileId> {
    let mut status = std::mem::MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the call fills `status` if it succeeds, and fails on a descriptor that is closed.
    let status = unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    #[allow(clippy::unnecessary_cast, reason = "the widths differ among systems")]
    Some((status.st_dev as u64, status.st_ino as u64))
}

/// Whether this is the shared memory of a database in WAL mode, which holds locks and no rows.
pub fn is_lock_file(path: &str) -> bool {
    path.strip_suffix("-shm").is_some_and(|database| std::path::Path::new(database).is_file())
}

/// The first bytes of local files. Something that is not a regular file has none.
pub fn read_starts(paths: Vec<String>) -> Result<Vec<Vec<u8>>> {
    LOOKERS.run(move || {
        paths.iter().map(|path| read_start(path).map_err(|error| Error::from(error).in_file(path))).collect()
    })
}

fn read_start(path: &str) -> std::io::Result<Vec<u8>> {
    let (metadata, mut start) = (std::fs::metadata(path)?, Vec::new());
    let id = (metadata.dev(), metadata.ino());
    if KEPT.lock().contains_key(&id) {
        return Ok(SQLITE_MARK.to_vec());
    }
    if metadata.is_file() && !is_lock_file(path) {
        let file = File::open(path)?;
        (&file).take(START_BYTES).read_to_end(&mut start)?;
        if !LOOKERS.are_apart && start == SQLITE_MARK {
            KEPT.lock().entry(id).or_default().push(file);
        }
    }
    Ok(start)
}
