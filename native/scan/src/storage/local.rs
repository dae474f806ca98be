//! Reads of local files. No descriptor outlives a read, so a paused scan holds none.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use crate::{Error, Result, bail, invalid};

/// macOS refuses to read 2 GiB in one call.
const MAX_READ_BYTES: usize = 1 << 30;

/// What must stay the same while a file is being read.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version {
    device: u64,
    inode: u64,
    pub size: u64,
    modified: (i64, i64),
}

impl Version {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

/// The time of the last change, once it is so long ago that the next change must get another.
/// File clocks tick every few milliseconds, or every two seconds where they keep no fractions.
pub fn settled_change_time(metadata: &Metadata) -> Option<Duration> {
    let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 12 });
    (SystemTime::now().duration_since(UNIX_EPOCH).ok()? > changed + tick).then_some(changed)
}

pub fn explain(error: std::io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::Missing("the file does not exist; it was removed after the dataset was opened"),
        _ => error.into(),
    }
}

pub fn read(path: &str, version: &Version, range: Range<u64>) -> Result<Bytes> {
    if super::apart::is_lock_file(path) {
        bail!("this file holds the locks of a SQLite database; open the database itself");
    }
    let file = std::fs::File::open(path).map_err(explain)?;
    let length = (range.end - range.start) as usize;
    let mut buffer = Vec::<u8>::new();
    buffer.try_reserve_exact(length).map_err(|_| invalid!("no memory for a read of {length} bytes"))?;
    while buffer.len() < length {
        let offset = range.start + buffer.len() as u64;
        let wanted = (length - buffer.len()).min(MAX_READ_BYTES);
        // SAFETY: the kernel writes at most `wanted` bytes, and the spare capacity holds that many.
        let count = unsafe {
            libc::pread(
                file.as_raw_fd(),
                buffer.spare_capacity_mut().as_mut_ptr().cast(),
                wanted,
                offset as libc::off_t,
            )
        };
        match count {
            0 => break,
            // SAFETY: the kernel has initialised `count` more bytes.
            1.. => unsafe { buffer.set_len(buffer.len() + count as usize) },
            _ => match std::io::Error::last_os_error() {
                error if error.kind() == ErrorKind::Interrupted => {}
                error => return Err(error.into()),
            },
        }
    }
    // Checked after the read, so that a write during it is seen too.
    if buffer.len() < length || Version::of(&file.metadata()?) != *version {
        bail!("the file was changed or replaced during the scan");
    }
    Ok(buffer.into())
}
