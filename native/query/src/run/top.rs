//! The first rows of a sort. The worst row kept so far becomes a filter on the scan.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::{Bound, Comparison, Op};
use ex_arrow_scan::format::LiveFilter;
use ex_arrow_scan::node::memory::retained_bytes;
use ex_arrow_scan::scanner::Scanner;
use ex_arrow_scan::types::compact_batch;

use super::context::Context;
use super::execute;
use super::flow::{Flow, Need};
use super::order::{Ordering, gather, sorted};
use super::sort::Sorter;
use crate::plan::{Node, Plan, SortKey};

/// Gives `filter` to the scan that `column` comes from unchanged, and gives its column there.
fn attach(plan: &mut Plan, column: &str, filter: &Arc<LiveFilter>) -> Result<Option<Bound>> {
    match &mut plan.node {
        Node::Scan(scanner) if scanner.options.limit.is_none() => {
            scanner.options.live_filter = Some(filter.clone());
            *scanner = Scanner::new(scanner.request.dataset.clone(), scanner.options.clone())?;
            Ok(Some(plan.column(column)?.1))
        }
        Node::Filter(_) => attach(&mut plan.inputs[0], column, filter),
        Node::Project(columns) => match columns.iter().find(|(name, _)| name == column).map(|(_, value)| &value.op) {
            Some(Op::Column(source)) => attach(&mut plan.inputs[0], source, filter),
            _ => Ok(None),
        },
        _ => Ok(None),
    }
}

pub fn top(mut input: Plan, keys: &[SortKey], limit: u64, context: &Context) -> Result<Flow> {
    let (schema, live) = (input.schema.clone(), Arc::new(LiveFilter::default()));
    let (ordering, key) = (Ordering::new(&schema, keys)?, input.column(&keys[0].column)?.1);
    let scanned = attach(&mut input, &keys[0].column, &live)?;
    // Later rows lose ties, unless another key decides them.
    let beats = [[Comparison::Lt, Comparison::Lte], [Comparison::Gt, Comparison::Gte]][usize::from(keys[0].descending)]
        [usize::from(keys.len() > 1)];
    let (mut kept, mut rows, mut reservation) = (Vec::<RecordBatch>::new(), 0, context.reserve());
    let mut threshold: Option<Bound> = None;
    let mut batches = execute(input, context, Need::All)?.head(if limit == 0 { 0 } else { u64::MAX }).ordered();
    for batch in batches.by_ref() {
        let batch = batch?;
        let batch = threshold.as_ref().map_or(Ok(batch.clone()), |threshold| threshold.filter(&batch))?;
        rows += batch.num_rows() as u64;
        kept.extend((batch.num_rows() > 0).then_some(batch.clone()));
        if rows >= limit.saturating_add(limit / 2 + 1) {
            let pieces = kept.iter().map(|batch| ordering.piece(batch.clone())).collect::<Result<Vec<_>>>()?;
            let best = compact_batch(&gather(
                &schema,
                &kept,
                &sorted(&pieces, context.threads, &context.run)?.concat()[..limit as usize],
            )?)?;
            let worst = key.evaluate(&concat_batches(&schema, [&best.slice(limit as usize - 1, 1)])?)?;
            if worst.logical_null_count() == 0 && !worst.data_type().is_nested() {
                let against = |column: &Bound| {
                    Bound::predicate(Op::Compare(beats), vec![column.clone(), Bound::literal(worst.clone())])
                };
                scanned.iter().for_each(|column| live.set(against(column)));
                threshold = Some(against(&key));
            }
            reservation.resize(3 * retained_bytes(&best));
            (kept, rows) = (vec![best], limit);
        } else if batch.num_rows() > 0 && !reservation.try_grow(3 * retained_bytes(&batch)) {
            break;
        }
    }
    drop(reservation);
    // With too many rows to keep, the rest goes through a whole sort, which spills.
    let mut sorter = Sorter::new(schema, keys, context)?;
    kept.into_iter().map(Ok).chain(batches).try_for_each(|batch| sorter.push(batch?))?;
    Ok(sorter.finish()?.head(limit))
}
