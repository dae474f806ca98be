//! Files of lines. Each group is printed and compressed by itself: gzip members and Zstandard
//! frames that follow each other are one valid file.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use ex_arrow_scan::Result;
use flate2::write::GzEncoder;
use parquet::file::metadata::ParquetMetaData;

use super::{Encoder, Output};
use crate::options::Codec;
use crate::task::Task;

pub(super) trait Lines: Send + Sync {
    /// What a file starts with.
    fn header(&self) -> &[u8];

    /// `rows_before` are the rows that the file has before this batch.
    fn print(&self, batch: &RecordBatch, rows_before: usize, into: &mut Vec<u8>) -> Result<()>;
}

pub(crate) struct Layout {
    pub(super) lines: Box<dyn Lines>,
    pub(super) codec: Codec,
}

impl Layout {
    fn encode(&self, group: &[RecordBatch], is_first: bool, mut rows_before: usize) -> Result<Vec<u8>> {
        let mut text = if is_first { self.lines.header().to_vec() } else { Vec::new() };
        for batch in group {
            self.lines.print(batch, rows_before, &mut text)?;
            rows_before += batch.num_rows();
        }
        Ok(match self.codec {
            Codec::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&text)?;
                encoder.finish()?
            }
            Codec::Zstd(level) => zstd::bulk::compress(&text, level)?,
            _ => text,
        })
    }
}

struct File {
    layout: Arc<Layout>,
    output: Output,
    begun: VecDeque<Task<Vec<u8>>>,
    has_header: bool,
    rows: usize,
}

pub(super) fn open(layout: Arc<Layout>, output: Output) -> Result<Box<dyn Encoder>> {
    Ok(Box::new(File { layout, output, begun: VecDeque::new(), has_header: false, rows: 0 }))
}

impl Encoder for File {
    fn begin(&mut self, group: Vec<RecordBatch>, _bytes: usize) {
        let (layout, is_first) = (self.layout.clone(), !std::mem::replace(&mut self.has_header, true));
        let rows_before = self.rows;
        self.rows += group.iter().map(RecordBatch::num_rows).sum::<usize>();
        self.begun.push_back(Task::compute(move || layout.encode(&group, is_first, rows_before)));
    }

    fn store(&mut self) -> Result<()> {
        if let Some(task) = self.begun.pop_front() {
            self.output.write_all(&task.wait()?)?;
        }
        Ok(self.output.flush()?)
    }

    fn size(&self) -> u64 {
        self.output.size()
    }

    fn finish(mut self: Box<Self>) -> Result<(Output, Option<ParquetMetaData>)> {
        if !self.has_header {
            self.begin(Vec::new(), 0);
            self.store()?;
        }
        Ok((self.output, None))
    }
}
