//! Where a file's bytes go. A descriptor is held only between a write and the next flush, so any
//! number of files can be under way.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Output {
    /// Without a path, the bytes stay in `memory`.
    path: Option<PathBuf>,
    memory: Vec<u8>,
    open: Option<BufWriter<File>>,
    size: u64,
    will_be_synced: bool,
}

impl Output {
    pub fn create(path: PathBuf, will_be_synced: bool) -> io::Result<Self> {
        File::create_new(&path)?;
        Ok(Self { path: Some(path), will_be_synced, ..Self::default() })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn path(&self) -> &Path {
        self.path.as_deref().expect("a target that stages files makes outputs on disk")
    }

    /// Replaces bytes that have been written and flushed, and gives the old ones.
    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut old = bytes.to_vec();
        match &self.path {
            None => self.memory[offset as usize..][..bytes.len()].swap_with_slice(&mut old),
            Some(path) => {
                let file = OpenOptions::new().read(true).write(true).open(path)?;
                file.read_exact_at(&mut old, offset)?;
                file.write_all_at(bytes, offset)?;
            }
        }
        Ok(old)
    }

    pub fn into_memory(self) -> Vec<u8> {
        self.memory
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = match (&self.path, &mut self.open) {
            (None, _) => self.memory.write(bytes)?,
            (_, Some(open)) => open.write(bytes)?,
            (Some(path), closed) => closed
                .insert(BufWriter::with_capacity(BUFFER_BYTES, OpenOptions::new().append(true).open(path)?))
                .write(bytes)?,
        };
        self.size += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(mut open) = self.open.take() {
            open.flush()?;
            if self.will_be_synced && self.size > BUFFER_BYTES as u64 {
                start_writeback(open.get_ref());
            }
        }
        Ok(())
    }
}

/// Lets the disk work during the encoding, so that the final sync has little left to wait for.
/// It is only a hint: the sync reports any failure.
#[cfg(target_os = "linux")]
fn start_writeback(file: &File) {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and the call touches no memory of ours.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File) {}
