//! Arrow IPC, in its file form and its stream form.

mod projection;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use arrow::ipc::convert::try_fb_to_schema;
use arrow::ipc::reader::{read_dictionary, read_record_batch};
use arrow::ipc::{Message, MessageHeader, root_as_footer_with_opts, root_as_message_with_opts};
use bytes::Bytes;
use flatbuffers::{ErrorTraceDetail, InvalidFlatbuffer};

use super::{Adapter, BATCH_BYTES, BATCH_ROWS, FileScan, Format};
use crate::counters::Run;
use crate::dataset::{Dataset, Fragment};
use crate::node::memory::retained_bytes;
use crate::storage::File;
use crate::types::{MAX_DEPTH, batch_of};
use crate::work::{Step, Work};
use crate::{Result, bail, invalid};

const MAGIC: &[u8] = b"ARROW1";
const MAX_METADATA_BYTES: u64 = 256 << 20;
/// What one compressed buffer may claim to hold, in all and for each stored byte.
const MAX_BUFFER_BYTES: i64 = 4 << 30;
const MAX_RATIO: i64 = 40_000;

/// A batch up to this size is read in one piece, whichever columns are wanted.
const SMALL_BODY: u64 = 32 << 10;

pub struct Ipc;

impl Format for Ipc {
    fn name(&self) -> &'static str {
        "ipc"
    }

    fn schema(&self, file: &File) -> Result<SchemaRef> {
        Ok(Messages::open(file)?.1)
    }

    fn row_count(&self, dataset: &Dataset, fragment: &Fragment, run: &Arc<Run>) -> Result<Option<u64>> {
        let (mut messages, _) = Messages::open(&dataset.open(fragment, run)?)?;
        let mut rows = 0u64;
        while let Some(frame) = messages.next()? {
            rows = rows.saturating_add(
                frame.message()?.header_as_record_batch().map_or(0, |batch| batch.length().max(0) as u64),
            );
        }
        Ok(Some(rows))
    }

    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>> {
        let (messages, schema) = Messages::open(&scan.file)?;
        let adapter = Arc::new(Adapter::new(&scan, &schema)?);
        Ok(Box::new(Walk {
            messages,
            decoder: Decoder { file: scan.file, schema, dictionaries: Arc::default() },
            adapter,
        }))
    }
}

/// Every batch of a file, as it is stored.
pub fn read_all(file: &File) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let (mut messages, schema) = Messages::open(file)?;
    let (mut decoder, mut batches) = (Decoder { file: file.clone(), schema, dictionaries: Arc::default() }, Vec::new());
    while let Some(frame) = messages.next()? {
        if !decoder.absorb(&frame)? {
            batches.push(decoder.decode(&frame, None)?);
        }
    }
    Ok((decoder.schema, batches))
}

/// A message's metadata, and where its body lies.
struct Frame {
    metadata: Bytes,
    body: Range<u64>,
}

/// A map takes two levels of a stored schema.
fn verifier() -> flatbuffers::VerifierOptions {
    flatbuffers::VerifierOptions { max_depth: 2 * MAX_DEPTH + 8, ..Default::default() }
}

fn damaged(cause: impl std::fmt::Display) -> crate::Error {
    if cause.to_string() == InvalidFlatbuffer::DepthLimitReached.to_string() {
        return invalid!("the schema nests deeper than the limit of {MAX_DEPTH} levels");
    }
    invalid!(
        "the file is truncated, damaged or not Arrow IPC: {}",
        cause.to_string().lines().next().unwrap_or_default()
    )
}

/// Some types keep their nils in their values, so a field of one may have nils whatever it promises.
fn with_hidden_nils(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let field = field.as_ref().clone();
    Arc::new(match field.data_type().clone() {
        Union(..) | Dictionary(..) | RunEndEncoded(..) | Null => field.with_nullable(true),
        Struct(fields) => field.with_data_type(Struct(fields.iter().map(with_hidden_nils).collect())),
        List(item) => field.with_data_type(List(with_hidden_nils(&item))),
        LargeList(item) => field.with_data_type(LargeList(with_hidden_nils(&item))),
        ListView(item) => field.with_data_type(ListView(with_hidden_nils(&item))),
        LargeListView(item) => field.with_data_type(LargeListView(with_hidden_nils(&item))),
        // The keys of a map are never nil.
        Map(ref entries, is_sorted)
            if let Struct(pair) = entries.data_type()
                && let [key, value] = &pair[..] =>
        {
            let pair = Struct([key.clone(), with_hidden_nils(value)].into());
            field.with_data_type(Map(Arc::new(entries.as_ref().clone().with_data_type(pair)), is_sorted))
        }
        FixedSizeList(item, length) => field.with_data_type(FixedSizeList(with_hidden_nils(&item), length)),
        _ => field,
    })
}

/// Polars 1.0 leaves one list of a batch's metadata unaligned, which the verifier refuses. If that
/// is the `fault`, this points the list's field at an aligned copy.
fn with_aligned_counts(metadata: &[u8], fault: &InvalidFlatbuffer) -> Option<Bytes> {
    let InvalidFlatbuffer::Unaligned { position, error_trace, .. } = fault else { return None };
    let [ErrorTraceDetail::TableField { field_name, position: field }, ..] = error_trace.as_ref() else {
        return None;
    };
    // The list's length is in the four bytes before its items.
    let list = metadata.get(position.checked_sub(4)?..).filter(|_| field_name == "variadicBufferCounts")?;
    let start = metadata.len().next_multiple_of(8) + 4;
    let mut copy = metadata.to_vec();
    copy.resize(start, 0);
    copy.extend_from_slice(list);
    copy.get_mut(*field..field + 4)?.copy_from_slice(&u32::try_from(start - field).ok()?.to_le_bytes());
    Some(Bytes::from(copy))
}

impl Frame {
    /// Nothing at the stream's end marker.
    fn read(file: &File, offset: u64) -> Result<Option<Self>> {
        let head = file.read(offset..file.size().min(offset.saturating_add(4 << 10)))?;
        let skip = if head.starts_with(&[0xff; 4]) { 8 } else { 4 };
        let length = head
            .get(skip - 4..skip)
            .and_then(|length| length.try_into().ok())
            .map(u32::from_le_bytes)
            .ok_or_else(|| damaged("it ends without its end marker"))?;
        if length == 0 {
            return Ok(None);
        }
        if u64::from(length) > MAX_METADATA_BYTES {
            return Err(damaged("a message is larger than the limit of 256 MiB"));
        }
        let end = skip + length as usize;
        let start = offset + end as u64;
        let metadata = if end <= head.len() { head.slice(skip..end) } else { file.read(offset + skip as u64..start)? };
        let body_length_in =
            |bytes: &[u8]| root_as_message_with_opts(&verifier(), bytes).map(|found| found.bodyLength());
        let (body_length, metadata) = match body_length_in(&metadata) {
            Ok(length) => (length, metadata),
            Err(fault) => {
                let aligned = with_aligned_counts(&metadata, &fault).ok_or_else(|| damaged(fault))?;
                (body_length_in(&aligned).map_err(damaged)?, aligned)
            }
        };
        let body_length = u64::try_from(body_length).ok().filter(|length| *length <= file.size() - start);
        Ok(Some(Self {
            metadata,
            body: start..start + body_length.ok_or_else(|| damaged("a batch runs past its end"))?,
        }))
    }

    fn message(&self) -> Result<Message<'_>> {
        root_as_message_with_opts(&verifier(), &self.metadata).map_err(damaged)
    }
}

/// The dictionaries and batches of a file, in the order in which they must be decoded.
struct Messages {
    file: File,
    offsets: VecDeque<u64>,
    is_stream: bool,
}

impl Messages {
    fn open(file: &File) -> Result<(Self, SchemaRef)> {
        let size = file.size();
        let to_schema = |schema: Option<arrow::ipc::Schema>| {
            let schema = schema.ok_or_else(|| damaged("it has no schema"))?;
            if !schema.endianness().equals_to_target_endianness() {
                let order = if cfg!(target_endian = "little") { "big" } else { "little" };
                bail!(
                    "{order}-endian Arrow IPC is not supported on this machine; read and write it again with pyarrow"
                );
            }
            let schema = try_fb_to_schema(schema)?;
            let fields: Vec<FieldRef> = schema.fields().iter().map(with_hidden_nils).collect();
            Ok::<_, crate::Error>(Arc::new(Schema::new_with_metadata(fields, schema.metadata)))
        };
        let start = file.read(0..size.min(6))?;
        if start.starts_with(b"FEA1") {
            bail!("Feather v1 is not supported; read and write it again with pyarrow, which writes v2");
        }
        if start != MAGIC {
            let first = Frame::read(file, 0)?.ok_or_else(|| damaged("it has no schema"))?;
            let schema = to_schema(first.message()?.header_as_schema())?;
            return Ok((
                Self { file: file.clone(), offsets: VecDeque::from([first.body.end]), is_stream: true },
                schema,
            ));
        }
        let tail = file.read(size.saturating_sub(10)..size)?;
        let length = tail
            .first_chunk()
            .map(|length| u64::from(u32::from_le_bytes(*length)))
            .filter(|length| tail.ends_with(MAGIC) && length + 10 <= size);
        let length = length.ok_or_else(|| damaged("it does not end with a footer"))?;
        if length > MAX_METADATA_BYTES {
            bail!("the footer claims {length} bytes, more than the limit of 256 MiB");
        }
        let footer = file.read(size - 10 - length..size - 10)?;
        let footer = root_as_footer_with_opts(&verifier(), &footer).map_err(damaged)?;
        let blocks = [footer.dictionaries(), footer.recordBatches()]
            .into_iter()
            .flatten()
            .flat_map(|blocks| blocks.iter().map(|block| block.offset() as u64));
        Ok((Self { file: file.clone(), offsets: blocks.collect(), is_stream: false }, to_schema(footer.schema())?))
    }

    fn next(&mut self) -> Result<Option<Frame>> {
        let Some(offset) = self.offsets.pop_front() else { return Ok(None) };
        let frame = Frame::read(&self.file, offset)?;
        match &frame {
            Some(frame) if self.is_stream => self.offsets.push_back(frame.body.end),
            None if !self.is_stream || self.file.size() > offset + 8 => {
                return Err(damaged("a message is missing, or bytes follow the end marker"));
            }
            _ => {}
        }
        Ok(frame)
    }
}

#[derive(Clone)]
struct Decoder {
    file: File,
    schema: SchemaRef,
    dictionaries: Arc<HashMap<i64, ArrayRef>>,
}

impl Decoder {
    /// Arrow allocates what a compressed buffer claims, so the claims are checked first.
    fn body(file: &File, range: Range<u64>, batch: Option<arrow::ipc::RecordBatch>) -> Result<Buffer> {
        let body = file.read(range)?;
        for buffer in batch
            .filter(|batch| batch.compression().is_some())
            .and_then(|batch| batch.buffers())
            .iter()
            .flatten()
            .filter(|buffer| buffer.length() > 0)
        {
            let claimed = body
                .get(buffer.offset() as usize..)
                .and_then(<[u8]>::first_chunk)
                .map(|claimed| i64::from_le_bytes(*claimed));
            if claimed.is_none_or(|claimed| {
                claimed > buffer.length().min(body.len() as i64).saturating_mul(MAX_RATIO).min(MAX_BUFFER_BYTES)
            }) {
                return Err(damaged("a compressed buffer claims more than it can hold, or than the limit of 4 GiB"));
            }
        }
        Ok(body.into())
    }

    /// Takes in a dictionary. False for any other message.
    fn absorb(&mut self, frame: &Frame) -> Result<bool> {
        let message = frame.message()?;
        let Some(dictionary) = message.header_as_dictionary_batch() else { return Ok(false) };
        read_dictionary(
            &Self::body(&self.file, frame.body.clone(), dictionary.data())?,
            dictionary,
            &self.schema,
            Arc::make_mut(&mut self.dictionaries),
            &message.version(),
        )?;
        Ok(true)
    }

    fn decode(&self, frame: &Frame, columns: Option<&[usize]>) -> Result<RecordBatch> {
        let message = frame.message()?;
        let batch = message
            .header_as_record_batch()
            .filter(|batch| message.header_type() == MessageHeader::RecordBatch && batch.length() >= 0);
        let batch = batch.ok_or_else(|| damaged("a message is not a batch"))?;
        let read = |file: &File, range, batch: arrow::ipc::RecordBatch, schema, columns| {
            let body = Self::body(file, range, Some(batch))?;
            Ok::<_, crate::Error>(read_record_batch(
                &body,
                batch,
                schema,
                &self.dictionaries,
                columns,
                &message.version(),
            )?)
        };
        let size = frame.body.end - frame.body.start;
        let wanted = columns.filter(|wanted| wanted.len() < self.schema.fields().len() && size > SMALL_BODY);
        let Some((wanted, parts)) =
            wanted.and_then(|wanted| Some((wanted, projection::columns(batch, &self.schema, wanted, size)?)))
        else {
            return read(&self.file, frame.body.clone(), batch, self.schema.clone(), columns);
        };
        let range = |part: &projection::Column| frame.body.start + part.bytes.start..frame.body.start + part.bytes.end;
        let mut file = self.file.clone();
        if file.is_remote() {
            file.prefetch(parts.iter().map(range).collect())?;
        }
        let column = |(index, part): (&usize, &projection::Column)| {
            let own = flatbuffers::root::<arrow::ipc::RecordBatch>(&part.metadata).map_err(damaged)?;
            Ok(read(&file, range(part), own, Arc::new(self.schema.project(&[*index])?), None)?.column(0).clone())
        };
        let arrays = wanted.iter().zip(&parts).map(column).collect::<Result<_>>()?;
        batch_of(Arc::new(self.schema.project(wanted)?), arrays, batch.length() as usize)
    }
}

/// Hands each batch to a worker, with the dictionaries that hold for it.
struct Walk {
    messages: Messages,
    decoder: Decoder,
    adapter: Arc<Adapter>,
}

impl Work for Walk {
    fn step(&mut self) -> Result<Step> {
        let Some(frame) = self.messages.next()? else { return Ok(Step::Done) };
        if self.decoder.absorb(&frame)? {
            return Ok(Step::Continue);
        }
        Ok(Step::Fork(Box::new(Batch {
            decoder: self.decoder.clone(),
            adapter: self.adapter.clone(),
            frame,
            decoded: None,
            done: 0,
        })))
    }

    fn is_finished(&self) -> bool {
        self.messages.offsets.is_empty()
    }
}

/// One stored batch, given out in pieces.
struct Batch {
    decoder: Decoder,
    adapter: Arc<Adapter>,
    frame: Frame,
    decoded: Option<(RecordBatch, usize)>,
    done: usize,
}

impl Work for Batch {
    fn step(&mut self) -> Result<Step> {
        let (batch, bytes) = match &self.decoded {
            Some(decoded) => decoded,
            None => {
                let batch = self.decoder.decode(&self.frame, Some(&self.adapter.file_columns()))?;
                let bytes = retained_bytes(&batch);
                self.decoded.insert((batch, bytes))
            }
        };
        let most = (BATCH_BYTES.saturating_mul(batch.num_rows()) / (bytes + 1)).clamp(1, BATCH_ROWS);
        let piece = batch.slice(self.done, most.min(batch.num_rows() - self.done));
        self.done += piece.num_rows();
        Ok(Step::Rows(self.adapter.finish(piece.columns(), piece.num_rows())?))
    }

    fn held_bytes(&self) -> usize {
        self.decoded.as_ref().map_or((self.frame.body.end - self.frame.body.start) as usize, |(_, bytes)| *bytes)
    }

    fn is_finished(&self) -> bool {
        self.decoded.as_ref().is_some_and(|(batch, _)| self.done == batch.num_rows())
    }
}
