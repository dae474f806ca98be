//! Runs a plan. Operators are iterators that do their work when they are asked for a batch, so a
//! query that nobody pulls holds no thread.

mod accumulate;
mod aggregate;
mod context;
mod counting;
mod cross_join;
mod flow;
mod fold;
mod grouper;
mod hash_join;
mod join;
mod join_key;
mod sort;
mod spool;
mod top;
mod window;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Int64Array, RecordBatch};
use context::Context;
pub use context::RunOptions;
use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::error::guarded;
use ex_arrow_scan::expr::Op;

use ex_arrow_scan::node::pool;
use ex_arrow_scan::types::batch_of;
use flow::{Batches, Flow, Need, lazily};
use futures::StreamExt;
use futures::stream::BoxStream;
pub use sort::sort_batch;
use spool::Spool;

use crate::Table;
use crate::plan::{Node, Plan};

impl Table {
    /// Starts when it is first polled, and works one batch ahead. It ends after an error.
    pub fn stream(self, options: RunOptions) -> Result<(Arc<Run>, BoxStream<'static, Result<RecordBatch>>)> {
        let mut plan = self.plan.optimized()?;
        plan.mark_partial_columns(plan.schema.fields().iter().map(|field| field.name().clone()).collect())?;
        let context = Context::new(options, plan.batches());
        let run = context.run.clone();
        let step = |mut batches: Batches| {
            let (sender, receiver) = futures::channel::oneshot::channel();
            pool::spawn_blocking(move || {
                let next = guarded(|| {
                    batches.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)).transpose()
                });
                // The operators are gone, and their files with them, before the end or an error is told.
                let rest = matches!(next, Ok(Some(_))).then_some(batches);
                let _ = sender.send((next.transpose(), rest));
            });
            receiver
        };
        let batches = lazily(move || {
            let need = if context.run.wants_all.load(Relaxed) { Need::All } else { Need::Some };
            Ok(execute(plan, &context, need)?.ordered())
        });
        let stream = futures::stream::once(futures::future::lazy(move |_| step(batches))).flat_map(move |first| {
            futures::stream::unfold(Some(first), move |pending| async move {
                let (next, rest) = pending?.await.ok()?;
                Some((next?, rest.map(step)))
            })
        });
        Ok((run, stream.fuse().boxed()))
    }
}

/// Operators that need all their input consume it here. The rest work when they are pulled.
fn execute(plan: Plan, context: &Context, need: Need) -> Result<Flow> {
    context.run.check()?;
    let Plan { node, mut inputs, schema } = plan;
    let mut input = |need| execute(inputs.remove(0), context, need);
    Ok(match node {
        Node::Scan(scanner) => Flow::scan(schema, scanner, context, need),
        Node::Batch(batch) => {
            let batch = batch_of(schema.clone(), batch.columns().to_vec(), batch.num_rows())?;
            Flow::of(schema, Box::new(flow::slices(batch).map(Ok)), context)
        }
        Node::Project(columns) => input(need)?.project(columns),
        Node::Filter(terms) => {
            input(need)?.map(schema, move |batch| terms.iter().try_fold(batch, |batch, term| term.filter(&batch)))
        }
        Node::Sort(keys, Some(limit)) => top::top(inputs.remove(0), &keys, limit, context)?,
        Node::Sort(keys, None) => sort::sort(input(Need::All)?, &keys)?,
        Node::Head(rows) => input(Need::Some)?.head(rows),
        Node::Tail(rows) => {
            let spool = Spool::of(input(Need::All)?)?;
            spool.replay_from(spool.rows().saturating_sub(rows))
        }
        Node::Number(name) => input(need.in_order())?.numbered(&name),
        Node::Aggregate(keys, values) => {
            let counts_rows = keys.is_empty()
                && values.iter().all(|(_, value)| matches!(value.op, Op::Aggregate(_)) && value.args.is_empty());
            match if counts_rows {
                inputs[0].known_rows(&context.run)?.and_then(|rows| i64::try_from(rows).ok())
            } else {
                None
            } {
                Some(rows) => {
                    let counts = batch_of(
                        schema.clone(),
                        values.iter().map(|_| Arc::new(Int64Array::from(vec![rows])) as _).collect(),
                        1,
                    );
                    Flow::of(schema, Box::new(std::iter::once(counts)), context)
                }
                None => {
                    inputs[0].rescan(keys.clone(), |options, keys| options.grouped_by = Some(keys))?;
                    aggregate::aggregate(execute(inputs.remove(0), context, Need::AllInAnyOrder)?, &keys, &values)?
                }
            }
        }
        Node::Window(keys, values) => {
            let streams = window::streams(&keys, &values);
            window::window(input(if streams { need.in_order() } else { Need::All })?, &keys, &values, schema)?
        }
        Node::Join(how, keys) => join::join(inputs, how, &keys, schema, context)?,
        Node::Union => {
            let inner = context.clone();
            let branch = move |input| {
                let context = inner.clone();
                lazily(move || Ok(execute(input, &context, need)?.ordered()))
            };
            Flow::of(schema, Box::new(inputs.into_iter().flat_map(branch)), context)
        }
    })
}
