//! One version of one file. A read of a file that has changed since it was opened is an error.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::remote::{self, Location};
use super::{Storage, local};
use crate::counters::Run;
use crate::{Result, bail};

/// Differs whenever the bytes may differ.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Identity {
    Local(local::Version, Duration),
    Remote(Arc<str>),
}

enum Backend {
    Local(local::Version),
    Remote(Location, Option<String>),
    Memory(Bytes),
}

struct Opened {
    path: String,
    size: u64,
    identity: Option<Identity>,
    backend: Backend,
    run: Arc<Run>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct File {
    opened: Arc<Opened>,
    /// Bytes that were fetched ahead, each with its offset.
    fetched: Vec<(u64, Bytes)>,
}

/// Ranges this close are fetched as one.
const MERGE_GAP: u64 = 8 << 10;

impl File {
    pub(crate) fn open(storage: &Storage, path: &str, run: &Arc<Run>) -> Result<Self> {
        let mut fetched = Vec::new();
        let (size, identity, backend) = if let Some(bytes) = &storage.bytes {
            (bytes.len() as u64, None, Backend::Memory(bytes.clone()))
        } else if remote::is_remote(path) {
            let location = Location::parse(path, storage)?;
            let (meta, tail) = location.tail()?;
            run.counters.bytes_read.add(tail.len() as u64);
            fetched.push((meta.size.saturating_sub(tail.len() as u64), tail));
            let identity = meta
                .e_tag
                .as_ref()
                .map(|tag| Identity::Remote(format!("{path} {tag} {} {}", meta.size, meta.last_modified).into()));
            (meta.size, identity, Backend::Remote(location, meta.e_tag))
        } else {
            let metadata = std::fs::metadata(path).map_err(local::explain)?;
            if !metadata.is_file() {
                bail!("this is not a regular file");
            }
            let version = local::Version::of(&metadata);
            let identity = local::settled_change_time(&metadata).map(|time| Identity::Local(version.clone(), time));
            (version.size, identity, Backend::Local(version))
        };
        Ok(Self {
            opened: Arc::new(Opened { path: path.to_owned(), size, identity, backend, run: run.clone() }),
            fetched,
        })
    }

    pub fn path(&self) -> &str {
        &self.opened.path
    }

    pub fn size(&self) -> u64 {
        self.opened.size
    }

    /// None when a later version could not be told from this one, so nothing may be cached.
    pub fn identity(&self) -> Option<&Identity> {
        self.opened.identity.as_ref()
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.opened.backend, Backend::Remote(..))
    }

    pub fn run(&self) -> &Arc<Run> {
        &self.opened.run
    }

    pub fn fetched_bytes(&self) -> usize {
        self.fetched.iter().map(|(_, bytes)| bytes.len()).sum()
    }

    /// The bytes from `offset` on that are already in memory.
    pub fn fetched_from(&self, offset: u64) -> Option<Bytes> {
        let holders =
            self.fetched.iter().filter(|(start, bytes)| (*start..start + bytes.len() as u64).contains(&offset));
        let (start, bytes) = holders.max_by_key(|(start, bytes)| start + bytes.len() as u64)?;
        Some(bytes.slice((offset - start) as usize..))
    }

    fn fetched_range(&self, range: &Range<u64>) -> Option<Bytes> {
        let length = (range.end - range.start) as usize;
        self.fetched_from(range.start).filter(|bytes| bytes.len() >= length).map(|bytes| bytes.slice(..length))
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.check(&range)?;
        match self.fetched_range(&range) {
            Some(bytes) => Ok(bytes),
            None if range.is_empty() => Ok(Bytes::new()),
            None => Ok(self.fetch(&[range])?.remove(0)),
        }
    }

    /// Fetches `ranges` in as few requests as pay, so that later reads within them cost no IO.
    pub fn prefetch(&mut self, mut ranges: Vec<Range<u64>>) -> Result<()> {
        ranges.iter().try_for_each(|range| self.check(range))?;
        ranges.retain(|range| !range.is_empty() && self.fetched_range(range).is_none());
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            // A request to a store costs more than the bytes of a gap that is small beside the ranges.
            let worth = if self.is_remote() {
                ((last.end - last.start).min(next.end - next.start) / 4).min(1 << 20)
            } else {
                0
            };
            let near = next.start <= last.end + MERGE_GAP.max(worth);
            if near {
                last.end = last.end.max(next.end);
            }
            near
        });
        if !ranges.is_empty() {
            let fetched = self.fetch(&ranges)?;
            self.fetched.extend(ranges.iter().map(|range| range.start).zip(fetched));
        }
        Ok(())
    }

    /// A buffered reader from the start of the file.
    pub fn reader(&self) -> Reader {
        Reader { file: self.clone(), position: 0, buffer: Bytes::new(), next_read: 64 << 10 }
    }

    fn check(&self, range: &Range<u64>) -> Result<()> {
        if range.start > range.end || range.end > self.size() {
            bail!("the file is truncated or damaged: it has {} bytes but refers to bytes {range:?}", self.size());
        }
        Ok(())
    }

    fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let Opened { path, backend, run, .. } = &*self.opened;
        run.check()?;
        run.counters.bytes_read.add(ranges.iter().map(|range| range.end - range.start).sum());
        match backend {
            Backend::Local(version) => ranges.iter().map(|range| local::read(path, version, range.clone())).collect(),
            Backend::Remote(location, e_tag) => location.read(e_tag, ranges),
            Backend::Memory(bytes) => {
                Ok(ranges.iter().map(|range| bytes.slice(range.start as usize..range.end as usize)).collect())
            }
        }
    }
}

/// Reads grow while access is sequential.
pub struct Reader {
    file: File,
    position: u64,
    buffer: Bytes,
    next_read: u64,
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffer.is_empty() && self.position < self.file.size() {
            self.buffer = self.file.read(self.position..self.file.size().min(self.position + self.next_read))?;
            self.next_read = (self.next_read * 2).min(if self.file.is_remote() { 8 << 20 } else { 1 << 20 });
        }
        Ok(&self.buffer)
    }

    fn consume(&mut self, amount: usize) {
        self.buffer.advance(amount);
        self.position += amount as u64;
    }
}

impl Read for Reader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(into)?;
        self.consume(count);
        Ok(count)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.file.size().checked_add_signed(offset),
        };
        let target = target.ok_or(io::ErrorKind::InvalidInput)?;
        match target.checked_sub(self.position) {
            Some(ahead) if ahead <= self.buffer.len() as u64 => self.consume(ahead as usize),
            _ => *self = Self { position: target, ..self.file.reader() },
        }
        Ok(target)
    }
}
