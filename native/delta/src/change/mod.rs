//! What changes a table.

pub mod compact;
mod contents;
mod data;
mod definition;
pub mod delete;
pub mod selection;
mod statistics;
pub mod vacuum;
mod vectors;
pub mod write;

/// How often a delete or a compaction starts over because its files were changed under it.
const RESTARTS: usize = 10;
