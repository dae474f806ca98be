//! The scanner resource.

use std::sync::Arc;

use ex_arrow_scan::Result;
use ex_arrow_scan::expr::{bind, bind_filter};
use ex_arrow_scan::scanner::{ScanOptions, Scanner};
use rustler::types::atom::ok;
use rustler::{Encoder, Env, ResourceArc, Term};

use crate::call::{DropOnWorker, job, now, raw};
use crate::dataset::decode_dataset;
use crate::stream::Stream;
use crate::term::Read;
use crate::term::expr::decode_expr;
use crate::term::types::{decode_schema, encode_schema, encode_type};

struct Held(DropOnWorker<Scanner>);

#[rustler::resource_impl]
impl rustler::Resource for Held {}

pub fn decode_scan(scan: Term) -> Result<Scanner> {
    let (dataset, columns, filter, batch_size, limit, readahead): (Term, Term, Term, Term, Term, Term) =
        scan.read("a scan")?;
    let dataset = Arc::new(decode_dataset(dataset)?);
    let large = |number: Term| Ok(number.decode::<usize>().unwrap_or(usize::MAX));
    let options = ScanOptions {
        columns: columns.optional(|names| names.each(Read::name))?,
        filter: filter.optional(|node| bind_filter(&decode_expr(node)?, &dataset.schema))?.unwrap_or_default(),
        live_filter: None,
        grouped_by: None,
        partial_columns: Vec::new(),
        batch_size: batch_size.optional(large)?,
        limit: limit.optional(large)?.map(|limit| limit as u64),
        readahead: readahead.optional(large)?,
    };
    Scanner::new(dataset, options)
}

#[rustler::nif(schedule = "DirtyCpu")]
fn expression_check<'a>(env: Env<'a>, node: Term<'a>, schema: Term<'a>) -> Term<'a> {
    now(env, || Ok(encode_type(env, &bind(&decode_expr(node)?, &*decode_schema(schema)?)?.data_type)))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn scanner_new<'a>(env: Env<'a>, scan: Term<'a>) -> Term<'a> {
    raw(env, || {
        let scanner = decode_scan(scan)?;
        let (schema, selected) = (encode_schema(env, scanner.schema()), scanner.selected.len());
        Ok((ok(), ResourceArc::new(Held(DropOnWorker::new(scanner))), schema, selected).encode(env))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn scanner_selected(env: Env, scanner: ResourceArc<Held>) -> Term {
    (ok(), scanner.0.selected.as_ref()).encode(env)
}

#[rustler::nif]
fn scanner_stream(env: Env, scanner: ResourceArc<Held>) -> Term {
    (ok(), Stream::of_scanner(&scanner.0)).encode(env)
}

#[rustler::nif(schedule = "DirtyCpu")]
fn scanner_count<'a>(env: Env<'a>, reference: Term<'a>, scanner: ResourceArc<Held>) -> Term<'a> {
    now(env, || {
        let scanner = Scanner::clone(&scanner.0);
        job(reference, move |run| scanner.count_rows(run), |env, rows| Ok(rows.encode(env)))
    })
}
