//! What CSV and NDJSON share: a file as blocks of whole records, to inspect or to parse in parallel.

mod blocks;
mod sample;
mod split;

pub use blocks::{Block, Blocks, MAX_RECORD_BYTES, line_end};
pub use sample::{Open, SAMPLE_BYTES, inspect_files, inspect_text, places_among};
pub use split::{Decoder, Split};

/// Finds the end of the last whole record in bytes that start with a record.
pub type Boundary<'a> = &'a dyn Fn(&[u8]) -> Option<usize>;
