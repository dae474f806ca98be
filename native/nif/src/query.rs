//! Query plans, and what can be asked of them.

use ex_arrow_query::{How, Placement, RunOptions, Table, Verb, sort_batch};
use ex_arrow_scan::{Result, bail};
use rustler::types::atom::ok;
use rustler::{Encoder, Env, Term};

use crate::batch::{batch, decode_batch};
use crate::call::{job, now, raw};
use crate::scanner::decode_scan;
use crate::stream::Stream;
use crate::term::Read;
use crate::term::expr::decode_expr;
use crate::term::types::{decode_schema, encode_schema};

/// How many verbs may follow one another.
const MAX_VERBS: usize = 1000;

fn decode_verb(plan: Term, depth: usize) -> Result<Verb> {
    if depth > MAX_VERBS {
        bail!("the query is longer than the limit of {MAX_VERBS} verbs");
    }
    let input = |plan: &Term| decode_verb(*plan, depth + 1).map(Box::new);
    let names = |names: &Term| names.each(Read::name);
    let pairs =
        |pairs: &Term| pairs.each(|pair| pair.pair().and_then(|(left, right)| Ok((left.name()?, right.name()?))));
    let entries = |entries: &Term| {
        entries.each(|entry| entry.pair().and_then(|(name, node)| Ok((name.name()?, decode_expr(node)?))))
    };
    let rows = |rows: &Term| rows.decode::<u64>().unwrap_or(u64::MAX);
    let (tag, parts) = plan.tagged()?;
    Ok(match (tag.as_str(), parts.as_slice()) {
        ("scan", [scan]) => Verb::Scan(decode_scan(*scan)?),
        ("batch", [held]) => Verb::Batch(decode_batch(*held)?),
        ("shape", [schema, groups]) => Verb::Shape(decode_schema(*schema)?, names(groups)?),
        ("select", [from, chosen]) => Verb::Select(input(from)?, names(chosen)?),
        ("discard", [from, chosen]) => Verb::Discard(input(from)?, names(chosen)?),
        ("group_by", [from, chosen]) => Verb::GroupBy(input(from)?, names(chosen)?),
        ("count", [from, chosen]) => Verb::Count(input(from)?, names(chosen)?),
        ("rename", [from, renames]) => Verb::Rename(input(from)?, pairs(renames)?),
        ("relocate", [from, chosen, placement]) => {
            let placement = match placement.tagged()? {
                (side, anchor) if side == "before" && anchor.len() == 1 => Placement::Before(anchor[0].name()?),
                (side, anchor) if side == "after" && anchor.len() == 1 => Placement::After(anchor[0].name()?),
                _ => Placement::First,
            };
            Verb::Relocate(input(from)?, names(chosen)?, placement)
        }
        ("mutate", [from, values]) => Verb::Mutate(input(from)?, entries(values)?),
        ("summarise", [from, values]) => Verb::Summarise(input(from)?, entries(values)?),
        ("filter", [from, node]) => Verb::Filter(input(from)?, decode_expr(*node)?),
        ("arrange", [from, keys]) => Verb::Arrange(
            input(from)?,
            entries(keys)?.into_iter().map(|(direction, key)| (direction == "desc", key)).collect(),
        ),
        ("head", [from, count]) => Verb::Head(input(from)?, rows(count)),
        ("slice_head", [from, count]) => Verb::SliceHead(input(from)?, rows(count)),
        ("slice_tail", [from, count]) => Verb::SliceTail(input(from)?, rows(count)),
        ("slice_min" | "slice_max", [from, column, count, ties]) => Verb::SliceBy {
            input: input(from)?,
            column: column.name()?,
            descending: tag == "slice_max",
            rows: rows(count),
            with_ties: ties.flag()?,
        },
        ("bind_rows", [inputs]) => Verb::BindRows(inputs.each(|plan| decode_verb(plan, depth + 1))?),
        ("distinct", [from, chosen, keep_all]) => Verb::Distinct {
            input: input(from)?,
            columns: chosen.optional(|chosen| names(&chosen))?,
            keep_all: keep_all.flag()?,
        },
        ("join", [left, right, on, how, nils_equal]) => {
            let kinds = [
                ("inner", How::Inner),
                ("left", How::Left),
                ("right", How::Right),
                ("full", How::Full),
                ("semi", How::Semi),
                ("anti", How::Anti),
                ("cross", How::Cross),
            ];
            let name = how.name()?;
            let how = kinds.iter().find(|kind| kind.0 == name).ok_or_else(|| how.unexpected("a kind of join"))?.1;
            Verb::Join { left: input(left)?, right: input(right)?, on: pairs(on)?, how, nils_equal: nils_equal.flag()? }
        }
        _ => return Err(plan.unexpected("a query plan")),
    })
}

fn decode_table(plan: Term) -> Result<Table> {
    Table::of(decode_verb(plan, 0)?)
}

#[rustler::nif(schedule = "DirtyCpu")]
fn query_shape<'a>(env: Env<'a>, plan: Term<'a>) -> Term<'a> {
    raw(env, || decode_table(plan).map(|table| (ok(), encode_schema(env, table.schema()), &table.groups).encode(env)))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn query_explain<'a>(env: Env<'a>, plan: Term<'a>) -> Term<'a> {
    now(env, || decode_table(plan)?.explain())
}

#[rustler::nif(schedule = "DirtyCpu")]
fn query_rows<'a>(env: Env<'a>, reference: Term<'a>, plan: Term<'a>) -> Term<'a> {
    now(env, || {
        let table = decode_table(plan)?;
        job(reference, move |run| table.known_rows(run), |env, rows| Ok(rows.encode(env)))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn query_stream<'a>(env: Env<'a>, plan: Term<'a>, memory_limit: Term<'a>, spill_dir: Term<'a>) -> Term<'a> {
    raw(env, || {
        let table = decode_table(plan)?;
        let schema = encode_schema(env, table.schema());
        let options = RunOptions {
            memory_limit: memory_limit.optional(Read::count)?,
            spill_dir: spill_dir.optional(Read::text)?.map(Into::into),
        };
        let (run, batches) = table.stream(options)?;
        Ok((ok(), Stream::of_query(run, batches), schema).encode(env))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_sort<'a>(env: Env<'a>, held: Term<'a>, name: Term<'a>, ascending: Term<'a>) -> Term<'a> {
    batch(env, || sort_batch(&decode_batch(held)?, &name.name()?, !ascending.flag()?))
}
