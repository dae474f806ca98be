//! Grouping. Each thread aggregates its rows in a hash table, and hands the partial results to a
//! sort when it ends or its table is full. The sort brings equal keys together, spills, and gives
//! the groups in the promised order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, new_empty_array};
use arrow::compute::{concat, concat_batches, take_arrays};
use arrow::datatypes::{Field, Schema, SchemaRef};
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::Bound;
use ex_arrow_scan::format::BATCH_ROWS;
use ex_arrow_scan::keys::KeyTable;
use ex_arrow_scan::types::{batch_of, compact};
use parking_lot::Mutex;

use super::accumulate::{Accumulator, accumulator, finish};
use super::flow::{Flow, generate};
use super::sort::Sorter;
use super::window_kernel::changes;
use crate::plan::{Named, SortKey, column_of, hidden_name, schema_of};

/// A table of this many groups is out of the CPU's cache. If it has hardly reduced its rows by
/// then, the rest go straight to the sort.
const TRIAL_GROUPS: usize = 200_000;

/// Keys that hash and compare as the rules say.
pub fn key_columns(schema: &Schema, keys: &[String]) -> Result<Vec<Named>> {
    keys.iter().map(|key| Ok((key.clone(), column_of(schema, key)?.1.with_canonical_floats()?))).collect()
}

/// The groups that one thread has met.
#[derive(Default)]
struct Groups {
    table: KeyTable,
    /// Their keys, in the pieces in which they were met.
    keys: Vec<Vec<ArrayRef>>,
    key_bytes: usize,
}

impl Groups {
    fn of_rows(&mut self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        let interned = self.table.intern(keys)?;
        if !interned.firsts.is_empty() {
            let new = take_arrays(keys, &UInt32Array::from(interned.firsts), None)?;
            let new = self.keys.push_mut(new.iter().map(compact).collect());
            self.key_bytes += new.iter().map(|key| key.get_array_memory_size()).sum::<usize>();
        }
        Ok(interned.numbers)
    }

    fn into_keys(self) -> Result<Vec<ArrayRef>> {
        let column =
            |place: usize| Ok(concat(&self.keys.iter().map(|piece| piece[place].as_ref()).collect::<Vec<_>>())?);
        (0..self.keys[0].len()).map(column).collect()
    }
}

struct Accumulators {
    all: Vec<Box<dyn Accumulator>>,
    key_count: usize,
}

impl Accumulators {
    fn new(aggregates: &[Named], key_count: usize) -> Result<Self> {
        Ok(Self {
            all: aggregates.iter().map(|(_, aggregate)| accumulator(aggregate)).collect::<Result<_>>()?,
            key_count,
        })
    }

    fn take(&mut self, schema: &SchemaRef, mut columns: Vec<ArrayRef>, total: usize) -> Result<RecordBatch> {
        for accumulator in &mut self.all {
            columns.push(accumulator.take(total)?);
        }
        batch_of(schema.clone(), columns, total)
    }

    /// Merges partial results in which equal keys are next to each other.
    fn merge(&mut self, partial: &RecordBatch) -> Result<RecordBatch> {
        let (keys, values) = partial.columns().split_at(self.key_count);
        let starts = changes(keys, None, partial.num_rows())?;
        let total = starts.count_set_bits();
        if total == partial.num_rows() {
            return Ok(partial.clone());
        }
        let mut count = 0;
        let groups: Vec<u32> = starts.iter().map(|is_start| (count += u32::from(is_start), count - 1).1).collect();
        for (accumulator, values) in self.all.iter_mut().zip(values) {
            accumulator.update(Some(values), true, &groups, total)?;
        }
        let firsts = arrow::array::BooleanArray::new(starts, None);
        self.take(
            partial.schema_ref(),
            keys.iter().map(|key| arrow::compute::filter(key, &firsts)).collect::<Result<_, _>>()?,
            total,
        )
    }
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
    let places: Vec<Option<usize>> =
        aggregates.iter().map(|(_, aggregate)| aggregate.args.first().map(&mut place_of)).collect();
    let mut merger = Accumulators::new(aggregates, keys.len())?;
    let mut fields = schema_of(&key_columns).fields().to_vec();
    for ((name, _), accumulator) in aggregates.iter().zip(&mut merger.all) {
        fields.push(Arc::new(Field::new(name, accumulator.take(0)?.data_type().clone(), true)));
    }
    let partial_schema = Arc::new(Schema::new(fields));
    let sort_keys: Vec<SortKey> = keys.iter().map(|key| SortKey::ascending(key)).collect();
    let sorter = Mutex::new(if keys.is_empty() {
        None
    } else {
        Some(Sorter::new(partial_schema.clone(), &sort_keys, &context)?)
    });

    let totals = input.project(columns).consume(|batches| {
        let (mut groups, mut accumulators) = (Groups::default(), Accumulators::new(aggregates, keys.len())?);
        let mut reservation = context.reserve();
        let (mut rows, mut is_bypassed) = (0, false);
        let hand_over = |partial: RecordBatch| {
            let mut pieces = (0..partial.num_rows())
                .step_by(BATCH_ROWS)
                .map(|start| partial.slice(start, BATCH_ROWS.min(partial.num_rows() - start)));
            // A slice would be counted at the size of the whole.
            let own =
                |piece: RecordBatch| if piece.num_rows() < partial.num_rows() { copied(&piece) } else { Ok(piece) };
            pieces.try_for_each(|piece| {
                own(piece).and_then(|piece| sorter.lock().as_mut().map_or(Ok(()), |sorter| sorter.push(piece)))
            })
        };
        let flush = |groups: Groups, accumulators: &mut Accumulators| match groups.table.count() {
            0 => Ok(()),
            total => hand_over(accumulators.take(&partial_schema, groups.into_keys()?, total)?),
        };
        for whole in batches {
            let whole = whole?;
            for start in (0..whole.num_rows()).step_by(BATCH_ROWS) {
                let batch = whole.slice(start, BATCH_ROWS.min(whole.num_rows() - start));
                let key_arrays = &batch.columns()[..keys.len()];
                let (numbers, total) = match key_arrays {
                    [] => (vec![0; batch.num_rows()], 1),
                    _ if is_bypassed => ((0..batch.num_rows() as u32).collect(), batch.num_rows()),
                    _ => (groups.of_rows(key_arrays)?, groups.table.count()),
                };
                for (accumulator, place) in accumulators.all.iter_mut().zip(&places) {
                    accumulator.update(place.map(|place| batch.column(place)), false, &numbers, total)?;
                }
                rows += batch.num_rows();
                if is_bypassed {
                    hand_over(accumulators.take(&partial_schema, key_arrays.to_vec(), total)?)?;
                } else if !keys.is_empty() {
                    let size = groups.table.bytes() + groups.key_bytes;
                    is_bypassed = total > TRIAL_GROUPS && total > rows / 10 * 9 && !groups.table.is_narrow();
                    // A table that grows is copied, and so is one that is handed over.
                    let bytes =
                        2 * (size + accumulators.all.iter().map(|accumulator| accumulator.bytes()).sum::<usize>());
                    if is_bypassed
                        || total >= 1 << 31
                        || bytes > context.limit / (3 * context.threads)
                        || !reservation.try_resize(bytes)
                    {
                        flush(std::mem::take(&mut groups), &mut accumulators)?;
                        reservation.resize(0);
                        rows = 0;
                    }
                }
            }
        }
        flush(groups, &mut accumulators)?;
        keys.is_empty().then(|| accumulators.take(&partial_schema, Vec::new(), 1)).transpose()
    })?;

    let mut partials = match sorter.into_inner() {
        Some(sorter) => sorter.finish()?.ordered(),
        None => Box::new(std::iter::once(concat_batches(&partial_schema, totals.iter().flatten()).map_err(Into::into))),
    };
    let is_small = partials.size_hint().1.is_some_and(|batches| batches <= 1);
    // The last group of a batch may go on in the next.
    let mut carried: Option<RecordBatch> = None;
    let merged = generate(move || {
        let Some(next) = partials.next().transpose()? else { return Ok(carried.take()) };
        let merged = merger.merge(&concat_batches(next.schema_ref(), carried.iter().chain([&next]))?)?;
        let whole = if is_small { merged.num_rows() } else { merged.num_rows().saturating_sub(1) };
        carried = (whole < merged.num_rows()).then(|| copied(&merged.slice(whole, 1))).transpose()?;
        Ok(Some(merged.slice(0, whole)))
    });
    let (schema, aggregates, key_count) =
        (schema_of(key_columns.iter().chain(aggregates)), aggregates.to_vec(), keys.len());
    let mut flow = Flow::of(partial_schema, merged, &context);
    flow.is_small = is_small;
    Ok(flow.map(schema.clone(), move |partial| {
        let (keys, values) = partial.columns().split_at(key_count);
        let finished = aggregates.iter().zip(values).map(|((_, aggregate), values)| {
            if values.is_empty() { Ok(new_empty_array(&aggregate.data_type)) } else { finish(aggregate, values) }
        });
        batch_of(
            schema.clone(),
            keys.iter().cloned().map(Ok).chain(finished).collect::<Result<_>>()?,
            partial.num_rows(),
        )
    }))
}

/// The same rows in buffers of their own.
pub fn copied(batch: &RecordBatch) -> Result<RecordBatch> {
    let rows = arrow::array::UInt32Array::from_iter_values(0..batch.num_rows() as u32);
    let columns = arrow::compute::take_arrays(batch.columns(), &rows, None)?;
    ex_arrow_scan::types::compact_batch(&batch_of(batch.schema(), columns, batch.num_rows())?)
}
