//! The jobs of `ExArrow.Delta`.

use std::sync::Arc;
use std::time::Duration;

use ex_arrow_delta::{Committed, Retention, Selection, Vacuumed};
use ex_arrow_scan::Result;
use rustler::{Encoder, Env, Term};

use crate::call::{job, now};
use crate::dataset::{decode_dataset, decode_storage};
use crate::term::expr::decode_expr;
use crate::term::types::decode_schema;
use crate::term::{Read, map};
use crate::write::{decode_mode, decode_options, writer};

fn decode_selection(term: Term) -> Result<Selection> {
    let span =
        |span: Term| span.read::<(u64, u64, usize)>("{low, high, step}").map(|(low, high, step)| (low..=high, step));
    let (kind, value) = term.pair()?;
    Ok(if kind.name()? == "where" { Selection::Where(decode_expr(value)?) } else { Selection::Rows(value.each(span)?) })
}

fn encode_committed(env: Env, done: Committed) -> Result<Term> {
    Ok(map(env, &[("version", &done.version), ("rows", &done.rows)]))
}

fn encode_vacuumed(env: Env, done: Vacuumed) -> Result<Term> {
    Ok(map(env, &[("version", &done.version), ("rows", &0), ("files", &done.files), ("bytes", &done.bytes)]))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn delta_writer<'a>(
    env: Env<'a>,
    reference: Term<'a>,
    path: Term<'a>,
    schema: Term<'a>,
    settings: Term<'a>,
) -> Term<'a> {
    now(env, || {
        let (path, storage) = (path.text()?, decode_storage(settings.key("storage")?)?);
        let (schema, options) = (decode_schema(schema)?, decode_options(settings)?);
        let mode = decode_mode(settings.key("mode")?)?;
        let source =
            |source: Term| source.pair().and_then(|(root, settings)| Ok((root.text()?, settings.bytes()?.to_vec())));
        let sources = settings.key("snapshots")?.each(source)?;
        let open = move |_: &_| ex_arrow_delta::writer(&path, &storage, &schema, mode, &options, &sources);
        job(reference, open, |env, (sink, schema)| Ok(writer(sink, schema).encode(env)))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn delta_delete_where<'a>(
    env: Env<'a>,
    reference: Term<'a>,
    path: Term<'a>,
    storage: Term<'a>,
    filter: Term<'a>,
) -> Term<'a> {
    now(env, || {
        let (path, storage, filter) = (path.text()?, decode_storage(storage)?, decode_expr(filter)?);
        job(reference, move |run| ex_arrow_delta::delete_where(&path, &storage, filter, run), encode_committed)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn delta_delete_from<'a>(env: Env<'a>, reference: Term<'a>, dataset: Term<'a>, selection: Term<'a>) -> Term<'a> {
    now(env, || {
        let (dataset, selection) = (Arc::new(decode_dataset(dataset)?), decode_selection(selection)?);
        job(reference, move |run| ex_arrow_delta::delete_from_snapshot(dataset, &selection, run), encode_committed)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn delta_compact<'a>(env: Env<'a>, reference: Term<'a>, path: Term<'a>, settings: Term<'a>) -> Term<'a> {
    now(env, || {
        let (path, storage) = (path.text()?, decode_storage(settings.key("storage")?)?);
        let (target_size, options) = (settings.key("target_size")?.read("a size")?, decode_options(settings)?);
        job(
            reference,
            move |run| ex_arrow_delta::compact(&path, &storage, target_size, &options, run),
            encode_committed,
        )
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn delta_vacuum<'a>(env: Env<'a>, reference: Term<'a>, path: Term<'a>, settings: Term<'a>) -> Term<'a> {
    now(env, || {
        let (path, storage) = (path.text()?, decode_storage(settings.key("storage")?)?);
        let seconds = settings.key("retention")?.optional(|seconds| seconds.read("seconds"))?;
        let retention = Retention { period: seconds.map(Duration::from_secs), force: settings.key("force")?.flag()? };
        let dry_run = settings.key("dry_run")?.flag()?;
        job(reference, move |run| ex_arrow_delta::vacuum(&path, &storage, &retention, dry_run, run), encode_vacuumed)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn delta_version<'a>(env: Env<'a>, settings: Term<'a>) -> Term<'a> {
    now(env, || ex_arrow_delta::version(settings.bytes()?))
}
