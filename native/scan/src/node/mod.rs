//! What all scans and queries of the node share: settings, memory accounts, threads and caches.

pub mod cache;
pub mod memory;
pub mod pool;
pub mod settings;
pub mod simd;
