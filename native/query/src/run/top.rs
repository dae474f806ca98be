//! The first rows of a sort. The worst row kept so far becomes a filter on the scan.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::Field;
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::{Bound, Comparison, Op};
use ex_arrow_scan::format::LiveFilter;
use ex_arrow_scan::node::memory::retained_bytes;

use super::context::Context;
use super::execute;
use super::flow::{Flow, Need};
use super::sort::{Ordering, Sorter};
use crate::plan::{Plan, SortKey};

pub fn top(mut input: Plan, keys: &[SortKey], limit: u64, context: &Context) -> Result<Flow> {
    let (schema, live) = (input.schema.clone(), Arc::new(LiveFilter::default()));
    let (ordering, key) =
        (Ordering::new(&schema, keys, context.threads, &context.run)?, input.column(&keys[0].column)?.1);
    let mut scanned = None;
    input.rescan(vec![keys[0].column.clone()], |options, names| {
        scanned = names.first().map(|name| Bound::column(&Field::new(name, key.data_type.clone(), true)));
        options.live_filter = Some(live.clone());
    })?;
    // Later rows lose ties, unless another key decides them.
    let beats = [[Comparison::Lt, Comparison::Lte], [Comparison::Gt, Comparison::Gte]][usize::from(keys[0].descending)]
        [usize::from(keys.len() > 1)];
    let (mut kept, mut rows, mut reservation) = (Vec::<RecordBatch>::new(), 0, context.reserve());
    let mut threshold: Option<Bound> = None;
    // Reading ahead from the start would decode rows that the first threshold drops.
    let mut batches = execute(input, context, Need::Some)?.head(if limit == 0 { 0 } else { u64::MAX }).ordered();
    for batch in batches.by_ref() {
        let batch = batch?;
        let batch = threshold.as_ref().map_or(Ok(batch.clone()), |threshold| threshold.filter(&batch))?;
        rows += batch.num_rows() as u64;
        kept.extend((batch.num_rows() > 0).then_some(batch.clone()));
        if rows >= limit.saturating_add(limit / 2 + 1) {
            let best = ordering.first(&schema, kept, limit as usize)?;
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
