//! Grouping. Rows are aggregated on the threads that make them, and the partial results go to a
//! sort. The sort brings equal keys together, spills, and gives the groups in the promised order.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt32Array, new_empty_array};
use arrow::compute::{concat_batches, take_arrays};
use arrow::datatypes::{Field, Schema};
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::Bound;

use ex_arrow_scan::node::pool;
use ex_arrow_scan::node::simd::indices;
use ex_arrow_scan::types::{batch_of, compact_batch};
use parking_lot::Mutex;

use super::accumulate::{Groups, accumulator, finish};
use super::flow::{Batches, Flow, generate, slices};
use super::grouper::{Grouper, Shape};
use super::sort::{Sorter, rows_of};
use super::window::changes;
use crate::plan::{Named, SortKey, column_of, hidden_name, schema_of};

/// Keys that hash and compare as the rules say.
pub fn key_columns(schema: &Schema, keys: &[String]) -> Result<Vec<Named>> {
    keys.iter().map(|key| Ok((key.clone(), column_of(schema, key)?.1.with_canonical_floats()?))).collect()
}

/// The result has the `keys` and then the `aggregates`, and is sorted by key.
pub fn aggregate(input: Flow, keys: &[String], aggregates: &[Named]) -> Result<Flow> {
    let (context, key_columns) = (input.context.clone(), key_columns(&input.schema, keys)?);
    let mut columns = key_columns.clone();

    let mut place_of = |arg: &Bound| {
        columns.iter().position(|(_, other)| other == arg).unwrap_or_else(|| {
            columns.push((hidden_name(), arg.clone()));
            columns.len() - 1
        })
    };
    let places = aggregates.iter().map(|(_, aggregate)| aggregate.args.first().map(&mut place_of)).collect();
    let mut fields = schema_of(&key_columns).fields().to_vec();
    for (name, aggregate) in aggregates {
        fields.push(Arc::new(Field::new(name, accumulator(aggregate)?.take(0)?.data_type().clone(), true)));
    }
    let (key_count, partial) = (keys.len(), Arc::new(Schema::new(fields)));
    let shape =
        Arc::new(Shape { aggregates: aggregates.to_vec(), places, key_count, partial, context: context.clone() });

    let mut partials = partials(input.parallel().project(columns), &shape, keys)?;
    let is_small = partials.size_hint().1.is_some_and(|batches| batches <= 1);
    // The last group of a batch may go on in the next.
    let (mut merger, mut carried) = (Grouper::new(&shape)?, None::<RecordBatch>);
    let merged = generate(move || {
        let Some(next) = partials.next().transpose()? else { return Ok(carried.take()) };
        let merged = merge(&mut merger, key_count, concat_batches(next.schema_ref(), carried.iter().chain([&next]))?)?;
        let whole = if is_small { merged.num_rows() } else { merged.num_rows().saturating_sub(1) };
        carried = (whole < merged.num_rows()).then(|| copied(&merged, whole)).transpose()?;
        Ok(Some(merged.slice(0, whole)))
    });
    let schema = schema_of(key_columns.iter().chain(aggregates));
    let mut flow = Flow::of(shape.partial.clone(), merged, &context);
    flow.is_small = is_small;
    Ok(flow.map(schema.clone(), move |partial| {
        let (keys, values) = partial.columns().split_at(key_count);
        let finished = shape.aggregates.iter().zip(values).map(|((_, aggregate), values)| {
            if values.is_empty() { Ok(new_empty_array(&aggregate.data_type)) } else { finish(aggregate, values) }
        });
        batch_of(
            schema.clone(),
            keys.iter().cloned().map(Ok).chain(finished).collect::<Result<_>>()?,
            partial.num_rows(),
        )
    }))
}

/// Partial results in which equal keys are next to each other.
fn partials(input: Flow, shape: &Arc<Shape>, keys: &[String]) -> Result<Batches> {
    let idle = Arc::new(Mutex::new(vec![Grouper::new(shape)?]));
    let (groupers, shared, nothing) = (idle.clone(), shape.clone(), RecordBatch::new_empty(shape.partial.clone()));
    let overflow = input.map(shape.partial.clone(), move |batch| {
        if batch.num_rows() == 0 {
            return Ok(nothing.clone());
        }
        let free = groupers.lock().pop();
        let mut grouper = free.map_or_else(|| Grouper::new(&shared), Ok)?;
        let partial = grouper.add(&batch)?;
        groupers.lock().push(grouper);
        Ok(partial.unwrap_or_else(|| nothing.clone()))
    });
    let order: Vec<SortKey> = keys.iter().map(|key| SortKey::ascending(key)).collect();
    let sorter = (!keys.is_empty())
        .then(|| Sorter::new(shape.partial.clone(), &order, &shape.context).map(Mutex::new))
        .transpose()?;
    let totals = Mutex::new(Vec::new());
    let hand_over = |partial: RecordBatch| match (&sorter, partial.num_rows()) {
        (_, 0) => Ok(()),
        (None, _) => {
            totals.lock().push(partial);
            Ok(())
        }
        (Some(sorter), _) => slices(partial).try_for_each(|piece| sorter.lock().push(piece)),
    };
    overflow.each(hand_over)?;
    let groupers: Vec<_> = idle.lock().drain(..).map(Mutex::new).collect();
    let threads = if groupers.iter().any(|grouper| grouper.lock().is_large()) { shape.context.threads } else { 1 };
    pool::map(&groupers, threads, 1, |grouper| grouper.lock().flush()?.map_or(Ok(()), hand_over))?;
    Ok(match sorter {
        Some(sorter) => sorter.into_inner().finish()?.ordered(),
        None => Box::new(std::iter::once(Ok(concat_batches(&shape.partial, &totals.into_inner())?))),
    })
}

fn merge(merger: &mut Grouper, key_count: usize, partial: RecordBatch) -> Result<RecordBatch> {
    let (keys, states) = partial.columns().split_at(key_count);
    let starts = changes(keys, None, partial.num_rows())?;
    let firsts = UInt32Array::from(indices(&starts));
    if firsts.len() == partial.num_rows() {
        return Ok(partial);
    }
    let mut count = 0;
    let groups = starts.iter().map(|is_start| (count += u32::from(is_start), count - 1).1).collect();
    merger.merge(states, &Groups::new(groups, firsts.len()), take_arrays(keys, &firsts, None)?)
}

/// A row in buffers of its own.
fn copied(batch: &RecordBatch, row: usize) -> Result<RecordBatch> {
    compact_batch(&rows_of(batch, &UInt32Array::from(vec![row as u32]))?)
}
