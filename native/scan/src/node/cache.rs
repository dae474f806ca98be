//! Caches of footers and decompressed pages, bounded in bytes and keyed on a file's identity.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use once_cell::sync::Lazy;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::settings::settings;
use crate::Result;
use crate::counters::Run;
use crate::storage::{File, Identity};

#[derive(Clone)]
struct ByBytes;

impl<K, V> Weighter<K, (V, usize)> for ByBytes {
    fn weight(&self, _: &K, (_, bytes): &(V, usize)) -> u64 {
        *bytes as u64 + 128
    }
}

type Weighed<K, V> = Cache<K, (V, usize), ByBytes>;

/// The part of `cache_bytes` that goes to footers.
const FOOTER_SHARE: usize = 16;

type Metadata = Arc<dyn Any + Send + Sync>;

static FOOTERS: Lazy<Weighed<(Identity, &'static str), Metadata>> = Lazy::new(|| {
    let bytes = (settings().cache_bytes / FOOTER_SHARE).min(128 << 20);
    Cache::with_weighter(bytes / (8 << 10) + 1, bytes as u64, ByBytes)
});

static PAGES: Lazy<Weighed<(Identity, u64), Bytes>> = Lazy::new(|| {
    let bytes = settings().cache_bytes - settings().cache_bytes / FOOTER_SHARE;
    Cache::with_weighter(bytes / (64 << 10) + 1, bytes as u64, ByBytes)
});

/// The run that first read each column chunk.
static FIRST_USE: Lazy<Cache<(Identity, u64), u64>> = Lazy::new(|| Cache::new(100_000));

/// Gives the cached `kind` of metadata of `file`, or loads it. `load` also gives its size in bytes.
pub fn footer<T: Any + Send + Sync>(
    file: &File,
    kind: &'static str,
    load: impl FnOnce() -> Result<(T, usize)>,
) -> Result<Arc<T>> {
    let key = file.identity().map(|identity| (identity.clone(), kind));
    if let Some(found) = key.as_ref().and_then(|key| FOOTERS.get(key)?.0.downcast().ok()) {
        return Ok(found);
    }
    let (value, bytes) = load()?;
    let value = Arc::new(value);
    if let Some(key) = key {
        FOOTERS.insert(key, (value.clone(), bytes));
    }
    Ok(value)
}

/// The page cache as one reader of a column chunk sees it.
pub struct ChunkPages {
    identity: Identity,
    admits: bool,
}

impl ChunkPages {
    /// Nothing on a chunk's first use, so that one pass over any amount of data stays flat.
    pub fn of(file: &File, chunk_offset: u64, run: &Run) -> Option<Self> {
        let key = (file.identity().filter(|_| settings().cache_bytes > 0)?.clone(), chunk_offset);
        match FIRST_USE.get(&key) {
            Some(first) if first != run.id => Some(Self { identity: key.0, admits: run.fills_cache }),
            Some(_) => None,
            None => {
                FIRST_USE.insert(key, run.id);
                None
            }
        }
    }

    pub fn get(&self, offset: u64) -> Option<Bytes> {
        PAGES.get(&(self.identity.clone(), offset)).map(|(page, _)| page)
    }

    /// `page` must own its allocation, or the cache would keep more than it counts.
    pub fn insert(&self, offset: u64, page: &Bytes) {
        if self.admits {
            PAGES.insert((self.identity.clone(), offset), (page.clone(), page.len()));
        }
    }
}

pub fn footer_bytes() -> u64 {
    FOOTERS.weight()
}

pub fn page_bytes() -> u64 {
    PAGES.weight()
}

pub fn clear() {
    FOOTERS.clear();
    PAGES.clear();
    FIRST_USE.clear();
}
