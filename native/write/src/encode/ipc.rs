//! Arrow IPC, in its file or its stream format. Each group becomes one record batch.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use ex_arrow_scan::Result;
use ex_arrow_scan::types::batch_of;
use parquet::file::metadata::ParquetMetaData;

use super::types::{convert, in_column, join, replace_in_schema, without_views};
use super::{Encoder, Output};
use crate::options::Codec;
use crate::task::Task;

pub(crate) struct Layout {
    schema: SchemaRef,
    options: IpcWriteOptions,
    is_stream: bool,
}

impl Layout {
    pub fn new(schema: &Schema, codec: Codec, is_stream: bool) -> Result<Self> {
        let options = IpcWriteOptions::default();
        let options = match codec {
            Codec::Zstd(level) => {
                options.try_with_compression(Some(CompressionType::ZSTD))?.try_with_compression_level(Some(level))?
            }
            Codec::Lz4 => options.try_with_compression(Some(CompressionType::LZ4_FRAME))?,
            _ => options,
        };
        Ok(Self { schema: Arc::new(replace_in_schema(schema, without_views)), options, is_stream })
    }

    /// Plain strings hold only their own rows' text, where views would bring whole pages along.
    fn gather(&self, group: &[RecordBatch]) -> Result<RecordBatch> {
        let column = |index: usize| {
            let arrays: Vec<_> = group.iter().map(|batch| batch.column(index).clone()).collect();
            convert(&join(&arrays)?, without_views).map_err(in_column(self.schema.field(index)))
        };
        let columns = (0..self.schema.fields().len()).map(column).collect::<Result<_>>()?;
        batch_of(self.schema.clone(), columns, group.iter().map(RecordBatch::num_rows).sum())
    }
}

enum Writer {
    File(FileWriter<Output>),
    Stream(StreamWriter<Output>),
}

/// Arrow's two writers have the same methods, but no trait for them.
macro_rules! either {
    ($writer:expr, $inner:ident => $call:expr) => {
        match $writer {
            Writer::File($inner) => $call,
            Writer::Stream($inner) => $call,
        }
    };
}

struct File {
    layout: Arc<Layout>,
    writer: Writer,
    begun: VecDeque<Task<RecordBatch>>,
}

pub(super) fn open(layout: Arc<Layout>, output: Output) -> Result<Box<dyn Encoder>> {
    let (schema, options) = (&layout.schema, layout.options.clone());
    let mut writer = if layout.is_stream {
        Writer::Stream(StreamWriter::try_new_with_options(output, schema, options)?)
    } else {
        Writer::File(FileWriter::try_new_with_options(output, schema, options)?)
    };
    either!(&mut writer, writer => writer.flush())?;
    Ok(Box::new(File { layout, writer, begun: VecDeque::new() }))
}

impl Encoder for File {
    fn begin(&mut self, group: Vec<RecordBatch>, _bytes: usize) {
        let layout = self.layout.clone();
        self.begun.push_back(Task::compute(move || layout.gather(&group)));
    }

    fn store(&mut self) -> Result<()> {
        if let Some(task) = self.begun.pop_front() {
            either!(&mut self.writer, writer => writer.write(&task.wait()?))?;
        }
        Ok(either!(&mut self.writer, writer => writer.flush())?)
    }

    fn size(&self) -> u64 {
        either!(&self.writer, writer => writer.get_ref().size())
    }

    fn finish(self: Box<Self>) -> Result<(Output, Option<ParquetMetaData>)> {
        let mut output = either!(self.writer, writer => writer.into_inner())?;
        output.flush()?;
        Ok((output, None))
    }
}
