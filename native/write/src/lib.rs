//! Streams batches into files and partitioned datasets.
//!
//! A write is a line of stages: `partition` splits batches by key, `router` gathers each key's
//! rows into groups, `files` has `encode` turn groups into bytes on the workers, and `target`
//! keeps those bytes out of sight until all of them are safe.

mod append;
mod encode;
mod files;
mod options;
mod partition;
mod router;
mod sink;
mod sqlite;
mod target;
mod task;
mod weight;
mod writers;

pub use files::WrittenFile;
pub use options::{Codec, FileFormat, Mode, Options};
pub use sink::{Outcome, Sink, conform_batch};
pub use writers::{TableFiles, binary, dataset, file};
