//! The writer resource. Every step of a write is a job, and Elixir runs one at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::{Error, Result, bail, invalid};
use ex_arrow_write::{Codec, FileFormat, Mode, Options, Outcome, Sink, conform_batch};
use futures::StreamExt;
use futures::stream::AbortHandle;
use parking_lot::Mutex;
use rustler::{Encoder, Env, ResourceArc, Term};

use crate::batch::decode_batch;
use crate::call::{job, now};
use crate::dataset::decode_storage;
use crate::stream::Stream;
use crate::term::types::decode_schema;
use crate::term::{Read, atom, binary, map};

/// What jobs hold. They never hold the resource, whose drop tells that the caller is gone.
struct Shared {
    schema: SchemaRef,
    sink: Mutex<Option<Box<dyn Sink>>>,
}

pub struct Writer {
    shared: Arc<Shared>,
    /// Wakes a job that waits for a stream's next batch.
    draining: Mutex<Option<AbortHandle>>,
}

#[rustler::resource_impl]
impl rustler::Resource for Writer {}

impl Drop for Writer {
    fn drop(&mut self) {
        self.draining.get_mut().iter().for_each(AbortHandle::abort);
        let shared = self.shared.clone();
        pool::spawn_blocking(move || drop(shared.take()));
    }
}

/// Batches are matched to `schema` by name before `sink` gets them.
pub fn writer(sink: Box<dyn Sink>, schema: SchemaRef) -> ResourceArc<Writer> {
    ResourceArc::new(Writer {
        shared: Arc::new(Shared { schema, sink: Mutex::new(Some(sink)) }),
        draining: Mutex::new(None),
    })
}

impl Shared {
    fn take(&self) -> Result<Box<dyn Sink>> {
        self.sink.lock().take().ok_or_else(|| invalid!("the write has ended"))
    }

    /// A failure drops the sink, so a write that lacks rows can never be finished.
    fn push_all(&self, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<()> {
        let mut sink = self.take()?;
        for batch in batches {
            sink.push(conform_batch(batch?, &self.schema)?)?;
        }
        *self.sink.lock() = Some(sink);
        Ok(())
    }
}

pub fn codec(term: Term) -> Result<Option<Codec>> {
    term.optional(|term| {
        let (name, arguments) = term.tagged()?;
        Ok(match (name.as_str(), arguments.as_slice()) {
            ("none", []) => Codec::None,
            ("snappy", []) => Codec::Snappy,
            ("zstd", []) => Codec::ZSTD,
            ("zstd", [level]) => Codec::Zstd(level.read("a compression level")?),
            ("lz4", []) => Codec::Lz4,
            ("gzip", []) => Codec::Gzip,
            _ => return Err(term.unexpected("a codec")),
        })
    })
}

pub fn decode_options(term: Term) -> Result<Options> {
    let format = term.key("format")?;
    Ok(Options {
        format: FileFormat::named(&format.name()?).ok_or_else(|| format.unexpected("a format that can be written"))?,
        partition_by: term.key("partition_by")?.each(Read::text)?,
        compression: codec(term.key("compression")?)?,
        row_group_size: term.key("row_group_size")?.optional(Read::count)?,
        dictionary: term.key("dictionary")?.optional(Read::flag)?,
        bloom_filters: term.key("bloom_filters")?.each(Read::text)?,
        spreadsheet: term.key("spreadsheet")?.optional(Read::flag)?,
        is_stream: false,
    })
}

pub fn decode_mode(term: Term) -> Result<Mode> {
    match term.name()?.as_str() {
        "error" => Ok(Mode::Error),
        "append" => Ok(Mode::Append),
        "overwrite" => Ok(Mode::Overwrite),
        _ => Err(term.unexpected("a mode")),
    }
}

fn encode_nothing(env: Env, (): ()) -> Result<Term> {
    Ok(atom(env, "nil"))
}

fn encode_outcome(env: Env, outcome: Outcome) -> Result<Term> {
    let Outcome { rows, bytes, files, version, binary: file } = outcome;
    Ok(map(
        env,
        &[
            ("rows", &rows),
            ("bytes", &bytes),
            ("files", &files),
            ("version", &version),
            ("binary", &file.map(|file| binary(env, &file))),
        ],
    ))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn write_format<'a>(env: Env<'a>, path: Term<'a>) -> Term<'a> {
    now(env, || {
        let path = path.text()?;
        Ok(atom(env, FileFormat::of_file(&path).map_err(|error| error.in_file(&path))?.name()))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn write_open<'a>(
    env: Env<'a>,
    reference: Term<'a>,
    kind: Term<'a>,
    path: Term<'a>,
    schema: Term<'a>,
    settings: Term<'a>,
) -> Term<'a> {
    now(env, || {
        let (kind, path, schema) = (kind.name()?, path.optional(Read::text)?, decode_schema(schema)?);
        let (options, mode) = (decode_options(settings)?, decode_mode(settings.key("mode")?)?);
        let (storage, table) =
            (decode_storage(settings.key("storage")?)?, settings.key("table")?.optional(Read::text)?);
        let open = move |_: &_| {
            let sink = match (kind.as_str(), path) {
                ("dataset", Some(root)) => ex_arrow_write::dataset(&root, &storage, &schema, mode, &options)?,
                ("file", Some(path)) => ex_arrow_write::file(&path, &storage, &schema, mode, table, options)?,
                ("binary", None) => ex_arrow_write::binary(&schema, &options)?,
                _ => bail!("expected a dataset or a file with its path, or a binary"),
            };
            Ok((sink, schema))
        };
        job(reference, open, |env, (sink, schema)| Ok(writer(sink, schema).encode(env)))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn write_push<'a>(env: Env<'a>, reference: Term<'a>, writer: ResourceArc<Writer>, batches: Term<'a>) -> Term<'a> {
    now(env, || {
        let (shared, batches) = (writer.shared.clone(), batches.each(decode_batch)?);
        job(
            reference,
            move |run| shared.push_all(&mut batches.into_iter().map(|batch| run.check().map(|()| batch))),
            encode_nothing,
        )
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn write_drain<'a>(
    env: Env<'a>,
    reference: Term<'a>,
    writer: ResourceArc<Writer>,
    stream: ResourceArc<Stream>,
) -> Term<'a> {
    now(env, || {
        let (shared, (mut batches, handle)) = (writer.shared.clone(), futures::stream::abortable(stream.take()?));
        *writer.draining.lock() = Some(handle);
        let mut next = std::iter::from_fn(move || {
            futures::executor::block_on(batches.next())
                .or_else(|| batches.is_aborted().then_some(Err(Error::Cancelled)))
        });
        job(reference, move |_| shared.push_all(&mut next), encode_nothing)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn write_finish<'a>(env: Env<'a>, reference: Term<'a>, writer: ResourceArc<Writer>) -> Term<'a> {
    now(env, || {
        let sink = writer.shared.take()?;
        job(reference, move |_| sink.finish(), encode_outcome)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn write_abort<'a>(env: Env<'a>, reference: Term<'a>, writer: ResourceArc<Writer>) -> Term<'a> {
    now(env, || {
        let sink = writer.shared.take()?;
        let abort = move |_: &_| {
            drop(sink);
            Ok(())
        };
        job(reference, abort, encode_nothing)
    })
}
