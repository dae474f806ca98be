//! Joins of any size. The smaller side is held in memory if it fits. Otherwise both sides are
//! spilled in parts by the hash of their keys, and the parts are joined one after another.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat, concat_batches};
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::{Aggregate, Bound, Comparison, Op, ValueSet};

use ex_arrow_scan::keys::{ABSENT, hashes};

use ex_arrow_scan::types::compact_batch;

use super::accumulate::{Groups, accumulator};
use super::context::{Context, cell_bytes};
use super::cross_join::cross;
use super::execute;
use super::flow::{Batches, Flow, Need, lazily};
use super::hash_join::{Alone, Build, Kind, hash_join};
use super::join_key::columns_named;
use super::sort::rows_of;
use super::spool::{Block, SpillFile, Spool};
use crate::How;
use crate::plan::{JoinKeys, Node, Plan, column_of, columns_of, schema_of};

const PARTS: usize = 64;
const MAX_LEVELS: usize = 4;
/// A filtered build side with at most this many rows gives the other side's scan its very keys.
const MAX_PUSHED_KEYS: usize = 200_000;

/// A join whose left side is the one to hold in memory.
#[derive(Clone)]
struct Join {
    kind: Kind,
    keys: JoinKeys,
    output: SchemaRef,
}

pub fn join(mut sides: Vec<Plan>, how: How, keys: &JoinKeys, output: SchemaRef, context: &Context) -> Result<Flow> {
    if how == How::Cross {
        let right = Spool::of(execute(sides.remove(1), context, Need::All)?)?;
        return Ok(cross(execute(sides.remove(0), context, Need::Some)?, right, output));
    }
    let mut join = Join { kind: Kind::of(how), keys: keys.clone(), output };
    if sides[1].weight() <= sides[0].weight() {
        sides.reverse();
        join = join.swapped();
    }
    let (probe, build) = (sides.remove(1), sides.remove(0));
    let is_selective = build.is_filtered();
    match hold(execute(build, context, Need::AllInAnyOrder)?)? {
        Ok(build) => {
            let terms = join.probe_filter(&build, &probe, is_selective)?;
            let probe = if terms.is_empty() { probe } else { probe.then(Node::Filter(terms)).optimized()? };
            hash_join(build, execute(probe, context, Need::AllInAnyOrder)?, join.kind, &join.keys, &join.output)
        }
        Err(build) => {
            let build = scatter(build, &join.keys.left, 0)?;
            join.in_parts(build, execute(probe, context, Need::AllInAnyOrder)?, 0)
        }
    }
}

/// All columns of both sides. `build` should be the smaller.
pub fn join_flows(build: Flow, probe: Flow, how: How, keys: &JoinKeys) -> Result<Flow> {
    let output = schema_of(&[columns_of(&build.schema), columns_of(&probe.schema)].concat());
    Join { kind: Kind::of(how), keys: keys.clone(), output }.run(build, probe, 0)
}

/// All the rows in memory, or else the flow again.
fn hold(flow: Flow) -> Result<Result<Build, Flow>> {
    let (schema, context) = (flow.schema.clone(), flow.context.clone());
    let (mut rest, mut batches, mut reservation) = (flow.ordered(), Vec::new(), context.reserve());
    let (mut rows, mut tally) = (0, context.tally());
    while let Some(batch) = rest.next().transpose()? {
        let batch = batches.push_mut(compact_batch(&batch)?);
        rows += batch.num_rows();
        // The join copies its build side once, and adds a table.
        let held = tally.add(batch);
        if rows >= ABSENT as usize || !reservation.try_grow(held + held.max(cell_bytes(batch)) + 64 * batch.num_rows())
        {
            return Ok(Err(Flow::of(schema, Box::new(batches.into_iter().map(Ok).chain(rest)), &context)));
        }
    }
    Ok(Ok(Build { schema, batches, reservation }))
}

impl Join {
    fn swapped(&self) -> Self {
        Self {
            kind: self.kind.swapped(),
            keys: JoinKeys { left: self.keys.right.clone(), right: self.keys.left.clone(), ..self.keys },
            output: self.output.clone(),
        }
    }

    /// Terms that every probe row with a match passes, where the others are not wanted.
    fn probe_filter(&self, build: &Build, probe: &Plan, is_selective: bool) -> Result<Vec<Bound>> {
        let mut terms = Vec::new();
        if self.keys.nils_equal || self.kind.probe == Alone::Unmatched {
            return Ok(terms);
        }
        let rows: usize = build.batches.iter().map(RecordBatch::num_rows).sum();
        for (left, right) in self.keys.left.iter().zip(&self.keys.right) {
            let (arrays, key): (Vec<&ArrayRef>, Bound) =
                (build.batches.iter().filter_map(|batch| batch.column_by_name(left)).collect(), probe.column(right)?.1);
            if arrays.iter().all(|array| array.logical_null_count() == array.len()) {
                return Ok(vec![Bound::boolean(Some(false))]);
            }
            if key.data_type.is_nested() {
                continue;
            }
            if rows <= if is_selective { MAX_PUSHED_KEYS } else { 16 } {
                let values = concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
                let values = arrow::compute::filter(&values, &arrow::compute::is_not_null(&values)?)?;
                terms.push(Bound::predicate(Op::In(Arc::new(ValueSet::new(&values)?)), vec![key]));
            } else if key.data_type.is_primitive() {
                for (function, comparison) in [(Aggregate::Min, Comparison::Gte), (Aggregate::Max, Comparison::Lte)] {
                    let mut extreme = accumulator(&Bound {
                        op: Op::Aggregate(function),
                        args: Vec::new(),
                        data_type: key.data_type.clone(),
                    })?;
                    arrays.iter().filter(|array| !array.is_empty()).try_for_each(|array| {
                        extreme.update(Some(array), false, &Groups::new(vec![0; array.len()], 1))
                    })?;
                    terms.push(Bound::predicate(
                        Op::Compare(comparison),
                        vec![key.clone(), Bound::literal(extreme.take(1)?)],
                    ));
                }
            }
        }
        Ok(terms)
    }

    fn run(&self, build: Flow, probe: Flow, level: usize) -> Result<Flow> {
        match hold(build)? {
            Ok(build) => hash_join(build, probe, self.kind, &self.keys, &self.output),
            Err(build) => self.in_parts(scatter(build, &self.keys.left, level)?, probe, level),
        }
    }

    fn in_parts(&self, build: Vec<Arc<Spool>>, probe: Flow, level: usize) -> Result<Flow> {
        let (context, join) = (probe.context.clone(), self.clone());
        let pairs = build
            .into_iter()
            .zip(scatter(probe, &self.keys.right, level)?)
            .filter(|(left, right)| left.rows() + right.rows() > 0);
        let batches = pairs.flat_map(move |(left, right)| {
            let (join, build, probe) =
                if right.rows() < left.rows() { (join.swapped(), right, left) } else { (join.clone(), left, right) };
            lazily(move || {
                if level + 1 < MAX_LEVELS {
                    Ok(join.run(build.replay(), probe.replay(), level + 1)?.ordered())
                } else {
                    join.of_one_key(&build, &probe)
                }
            })
        });
        Ok(Flow::of(self.output.clone(), Box::new(batches), &context))
    }

    /// Rows that hashing could not part. If they are too many, they all have one key.
    fn of_one_key(&self, build: &Arc<Spool>, probe: &Arc<Spool>) -> Result<Batches> {
        if let Ok(build) = hold(build.replay())? {
            return Ok(hash_join(build, probe.replay(), self.kind, &self.keys, &self.output)?.ordered());
        }
        let key_of = |spool: &Arc<Spool>, keys: &[String]| -> Result<Option<Vec<ArrayRef>>> {
            let mut first: Option<Vec<ArrayRef>> = None;
            for batch in spool.replay().ordered() {
                let batch = batch?;
                let columns = columns_named(&batch, keys);
                if super::window::changes(&columns, first.as_deref(), batch.num_rows())?.count_set_bits()
                    > usize::from(first.is_none())
                {
                    return Ok(None);
                }
                first = Some(columns.iter().map(|column| column.slice(0, 1)).collect());
            }
            Ok(first)
        };
        let context = build.replay().context;
        let keys = key_of(build, &self.keys.left)?.zip(key_of(probe, &self.keys.right)?);
        let (left, right) =
            keys.ok_or_else(|| context.exhausted("the smaller side of a join, for a few of its keys,"))?;
        let is_nil = left.iter().any(|key| key.logical_null_count() > 0) && !self.keys.nils_equal;
        let matches = !is_nil && !super::window::changes(&left, Some(&right), 1)?.value(0);
        let padded = |spool: &Arc<Spool>| {
            let flow = spool.replay();
            let column = |field: &arrow::datatypes::FieldRef| {
                column_of(&flow.schema, field.name()).unwrap_or_else(|_| {
                    (field.name().clone(), Bound::literal(arrow::array::new_null_array(field.data_type(), 1)))
                })
            };
            let columns = self.output.fields().iter().map(column).collect();
            flow.project(columns).ordered()
        };
        let pairs =
            (self.kind.pairs && matches).then(|| cross(build.replay(), probe.clone(), self.output.clone()).ordered());
        let alone = |alone: Alone, side| alone.gives(matches).then(|| padded(side));
        Ok(Box::new(
            [pairs, alone(self.kind.build, build), alone(self.kind.probe, probe)].into_iter().flatten().flatten(),
        ))
    }
}

/// Spills the rows in parts, each `level` by other bits of the hash of their keys.
fn scatter(flow: Flow, keys: &[String], level: usize) -> Result<Vec<Arc<Spool>>> {
    let (schema, context) = (flow.schema.clone(), flow.context.clone());
    let file = SpillFile::new(&context);
    let shares = flow.consume(|batches| {
        let (mut parts, mut pending, mut reservation) =
            (vec![Vec::<Block>::new(); PARTS], Vec::new(), context.reserve());
        let (mut batches, mut tally) = (batches.peekable(), context.tally());
        while let Some(batch) = batches.next().transpose()? {
            // Rows are gathered first, so that each part's block is worth a write.
            reservation.resize(reservation.bytes() + 2 * tally.add(&batch).max(cell_bytes(&batch)));
            pending.push(batch);
            if reservation.bytes() < (context.limit / (8 * context.threads)).min(64 << 20) && batches.peek().is_some() {
                continue;
            }
            let batch = concat_batches(&schema, &std::mem::take(&mut pending))?;
            let mut rows = vec![Vec::new(); PARTS];
            for (hash, row) in hashes(&columns_named(&batch, keys))?.into_iter().zip(0u32..) {
                rows[(hash >> (58 - 6 * level)) as usize % PARTS].push(row);
            }
            for (part, rows) in parts.iter_mut().zip(rows).filter(|(_, rows)| !rows.is_empty()) {
                part.push(file.write(&rows_of(&batch, &UInt32Array::from(rows))?)?);
            }
            reservation.resize(0);
            tally = context.tally();
        }
        Ok(parts)
    })?;
    Ok((0..PARTS)
        .map(|part| {
            Spool::of_blocks(
                schema.clone(),
                shares.iter().flat_map(|share| share[part].clone()).collect(),
                context.reserve(),
                &context,
            )
        })
        .collect())
}
