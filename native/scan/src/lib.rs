//! Finds the files of a dataset and scans them in parallel, in order and in bounded memory.

pub mod counters;
pub mod dataset;
pub mod discover;
pub mod error;
pub mod expr;
pub mod format;
pub mod keys;
pub mod node;
pub mod prune;
pub mod scanner;
pub mod storage;
pub mod stream;
pub mod types;
pub mod work;

pub use error::{Error, Result};
