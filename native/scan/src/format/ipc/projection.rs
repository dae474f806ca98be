//! Describes single columns of a stored batch as batches of their own, so that the bytes of the
//! others need not be read.

use std::ops::Range;

use arrow::array::layout;
use arrow::datatypes::{DataType, Schema};
use arrow::ipc::{BodyCompression, BodyCompressionArgs, Buffer, FieldNode, RecordBatch, RecordBatchArgs};
use flatbuffers::FlatBufferBuilder;

pub struct Column {
    /// An [`arrow::ipc::RecordBatch`] whose offsets count from the start of `bytes`.
    pub metadata: Vec<u8>,
    /// Within the body of the whole batch.
    pub bytes: Range<u64>,
}

/// A place in each of the three lists of a stored batch.
#[derive(Clone, Copy, Default, PartialEq)]
struct Cursor {
    node: usize,
    buffer: usize,
    variadic: usize,
}

impl Cursor {
    fn skip(&mut self, data_type: &DataType, variadic: &[i64]) -> Option<()> {
        use DataType::*;
        let layout = layout(data_type);
        self.node += 1;
        self.buffer += layout.buffers.len() + usize::from(layout.can_contain_null_mask);
        if layout.variadic {
            self.buffer += u32::try_from(*variadic.get(self.variadic)?).ok()? as usize;
            self.variadic += 1;
        }
        match data_type {
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
                self.skip(item.data_type(), variadic)
            }
            FixedSizeList(item, _) | Map(item, _) => self.skip(item.data_type(), variadic),
            Struct(fields) => fields.iter().try_for_each(|field| self.skip(field.data_type(), variadic)),
            Union(..) | RunEndEncoded(..) => None,
            _ => Some(()),
        }
    }
}

/// Nothing if the lists do not fit the schema or the body. Reading the whole batch then says why.
pub fn columns(batch: RecordBatch, schema: &Schema, wanted: &[usize], body_bytes: u64) -> Option<Vec<Column>> {
    let nodes: Vec<FieldNode> = batch.nodes()?.iter().copied().collect();
    let buffers: Vec<Buffer> = batch.buffers()?.iter().copied().collect();
    let variadic: Vec<i64> = batch.variadicBufferCounts().into_iter().flatten().collect();
    let (mut cursor, mut starts) = (Cursor::default(), vec![Cursor::default()]);
    for field in schema.fields() {
        cursor.skip(field.data_type(), &variadic)?;
        starts.push(cursor);
    }
    if cursor != (Cursor { node: nodes.len(), buffer: buffers.len(), variadic: variadic.len() }) {
        return None;
    }
    let column = |index: &usize| {
        let (from, to) = (starts[*index], starts[index + 1]);
        let own = &buffers[from.buffer..to.buffer];
        let filled = || own.iter().filter(|buffer| buffer.length() != 0);
        let start = filled().map(Buffer::offset).min().unwrap_or(0);
        let end = filled().map(|buffer| buffer.offset().saturating_add(buffer.length())).max().unwrap_or(0);
        if start < 0 || end < start || end as u64 > body_bytes {
            return None;
        }
        let moved = |buffer: &Buffer| {
            Buffer::new(if buffer.length() == 0 { 0 } else { buffer.offset() - start }, buffer.length())
        };
        let mut builder = FlatBufferBuilder::new();
        let compression =
            batch.compression().map(|old| BodyCompressionArgs { codec: old.codec(), method: old.method() });
        let parts = RecordBatchArgs {
            length: batch.length(),
            nodes: Some(builder.create_vector(&nodes[from.node..to.node])),
            buffers: Some(builder.create_vector(&own.iter().map(moved).collect::<Vec<_>>())),
            compression: compression.map(|compression| BodyCompression::create(&mut builder, &compression)),
            variadicBufferCounts: Some(builder.create_vector(&variadic[from.variadic..to.variadic])),
        };
        let root = RecordBatch::create(&mut builder, &parts);
        builder.finish_minimal(root);
        Some(Column { metadata: builder.finished_data().to_vec(), bytes: start as u64..end as u64 })
    };
    wanted.iter().map(column).collect()
}
