//! Turns groups of rows into the bytes of a format.

mod column_order;
mod csv;
mod dictionary;
mod formulas;
mod ipc;
mod json;
mod ndjson;
mod output;
mod parquet;
mod text;
mod types;

use std::sync::Arc;

use ::parquet::file::metadata::ParquetMetaData;
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::{Result, bail};
pub(crate) use output::Output;
pub(crate) use types::{as_text, refuse};

use crate::options::{FileFormat, Options};

/// One file.
pub(crate) trait Encoder: Send {
    /// Sets the workers to encode a group of about `bytes`, which has at least one row.
    fn begin(&mut self, group: Vec<RecordBatch>, bytes: usize);

    /// Waits for the oldest group that was begun, and writes it.
    fn store(&mut self) -> Result<()>;

    /// The bytes stored so far.
    fn size(&self) -> u64;

    /// Every group has been stored.
    fn finish(self: Box<Self>) -> Result<(Output, Option<ParquetMetaData>)>;
}

/// What all files of a write share. Making it refuses the columns that the format cannot hold.
pub(crate) enum Encoding {
    Parquet(Arc<parquet::Layout>),
    Ipc(Arc<ipc::Layout>),
    Text(Arc<text::Layout>),
}

impl Encoding {
    pub fn new(schema: &SchemaRef, options: &Options) -> Result<Self> {
        let text = |lines| Self::Text(Arc::new(text::Layout { lines, codec: options.codec() }));
        Ok(match options.format {
            FileFormat::Parquet => Self::Parquet(Arc::new(parquet::Layout::new(schema, options)?)),
            FileFormat::Ipc => Self::Ipc(Arc::new(ipc::Layout::new(schema, options.codec(), options.is_stream)?)),
            FileFormat::Csv(delimiter) => text(Box::new(csv::Csv::new(schema, delimiter, options.spreadsheet)?)),
            FileFormat::Ndjson => text(Box::new(ndjson::Ndjson::new(schema)?)),
            FileFormat::Sqlite => {
                bail!("a SQLite database is one local file; write it with ExArrow.write/3")
            }
        })
    }

    pub fn open(&self, output: Output) -> Result<Box<dyn Encoder>> {
        match self {
            Self::Parquet(layout) => parquet::open(layout.clone(), output),
            Self::Ipc(layout) => ipc::open(layout.clone(), output),
            Self::Text(layout) => text::open(layout.clone(), output),
        }
    }

    /// About how much memory a stored group takes until its file is finished.
    pub fn footer_bytes_per_group(&self) -> usize {
        match self {
            Self::Parquet(layout) => layout.leaf_count() << 10,
            Self::Ipc(_) | Self::Text(_) => 0,
        }
    }
}
