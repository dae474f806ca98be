//! A stable sort in memory, with nil last. Rows are dealt into buckets, and each bucket is sorted
//! when its turn comes.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{SortOptions, concat_batches, take_arrays};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};
use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::expr::canonical_floats;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::node::settings::settings;
use ex_arrow_scan::types::{batch_of, compact_batch, field_named};

use super::bucket;
use super::deal::Buckets;
use crate::plan::SortKey;

/// A bucket has about this many rows, or fewer if they would have more cells.
const BUCKET_ROWS: usize = 32 << 10;
const BUCKET_CELLS: usize = 256 << 10;
const MAX_BUCKETS: usize = 2048;

pub struct Ordering {
    places: Vec<usize>,
    pub descending: Vec<bool>,
    converter: RowConverter,
    pub(super) threads: usize,
    pub(super) run: Arc<Run>,
}

/// Work that is left, in the order of its rows.
enum Task<T> {
    Bucket(usize),
    /// These rows of a bucket.
    Gather(RecordBatch, UInt32Array),
    Ready(T),
}

pub fn rows_of(batch: &RecordBatch, rows: &UInt32Array) -> Result<RecordBatch> {
    batch_of(batch.schema(), take_arrays(batch.columns(), rows, None)?, rows.len())
}

impl Ordering {
    pub fn new(schema: &Schema, keys: &[SortKey], threads: usize, run: &Arc<Run>) -> Result<Arc<Self>> {
        let place = |key: &SortKey| Ok(schema.index_of(field_named(schema.fields(), &key.column)?.name())?);
        let places = keys.iter().map(place).collect::<Result<Vec<_>>>()?;
        let field = |(key, place): (&SortKey, &usize)| {
            let options = SortOptions { descending: key.descending, nulls_first: false };
            SortField::new_with_options(schema.field(*place).data_type().clone(), options)
        };
        let converter = RowConverter::new(keys.iter().zip(&places).map(field).collect())?;
        let descending = keys.iter().map(|key| key.descending).collect();
        Ok(Arc::new(Self { places, descending, converter, threads, run: run.clone() }))
    }

    pub fn keys(&self, batch: &RecordBatch) -> Vec<ArrayRef> {
        self.places.iter().map(|place| batch.column(*place).clone()).collect()
    }

    /// Bytes that compare as the rows do.
    pub fn bytes(&self, keys: &[ArrayRef]) -> Result<Rows> {
        Ok(self.converter.convert_columns(&keys.iter().map(canonical_floats).collect::<Result<Vec<_>>>()?)?)
    }

    /// Gives the rows in pieces of at most `piece_rows`, each passed through `finish` in parallel.
    pub fn sort<T: Send + Sync, F: Fn(RecordBatch) -> Result<T> + Sync>(
        self: &Arc<Self>,
        mut batches: Vec<RecordBatch>,
        piece_rows: usize,
        finish: F,
    ) -> Result<impl Iterator<Item = Result<T>> + use<T, F>> {
        batches.retain(|batch| batch.num_rows() > 0);
        let (rows, columns) = (
            batches.iter().map(RecordBatch::num_rows).sum::<usize>(),
            batches.first().map_or(1, RecordBatch::num_columns),
        );
        let bucket_rows = (BUCKET_CELLS / columns).clamp(1024, BUCKET_ROWS);
        let wanted = if rows <= 2 * BUCKET_ROWS { 1 } else { (rows / bucket_rows).min(MAX_BUCKETS) };
        let (ordering, buckets) = (self.clone(), Buckets::deal(self, batches, wanted)?);
        let mut tasks: VecDeque<Task<T>> = (0..buckets.count).map(Task::Bucket).collect();
        // One task gathers a whole bucket, unless the sample misjudged it or the pieces are large.
        let task_rows = piece_rows * (2 * bucket_rows / piece_rows).max(1);
        let mut next = move || {
            let gather = |batch: &RecordBatch, order: &UInt32Array| {
                let piece = |rows| finish(rows_of(batch, &rows)?).map(Task::Ready);
                chunks(order, piece_rows).map(piece).collect::<Result<Vec<_>>>()
            };
            let work = |task: &Task<T>| match ordering.run.check().map(|()| task)? {
                Task::Bucket(index) if let Some(batch) = buckets.rows(*index)? => {
                    let order = UInt32Array::from(bucket::order(&ordering, ordering.keys(&batch))?);
                    let mut shares = chunks(&order, task_rows);
                    let mut done = shares.next().map_or(Ok(Vec::new()), |first| gather(&batch, &first))?;
                    done.extend(shares.map(|share| Task::Gather(batch.clone(), share)));
                    Ok(done)
                }
                Task::Gather(batch, order) => gather(batch, order),
                _ => Ok(Vec::new()),
            };
            loop {
                match tasks.pop_front() {
                    None => return Ok(None),
                    Some(Task::Ready(piece)) => return Ok(Some(piece)),
                    Some(first) => tasks.push_front(first),
                }
                let open = tasks.iter().take(4 * ordering.threads).take_while(|task| !matches!(task, Task::Ready(_)));
                let round: Vec<_> = tasks.drain(..open.count()).collect();
                let done = pool::map(&round, ordering.threads, 1, work)?;
                done.into_iter().flatten().rev().for_each(|task| tasks.push_front(task));
            }
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }

    /// The first `rows` as one batch.
    pub fn first(
        self: &Arc<Self>,
        schema: &SchemaRef,
        batches: Vec<RecordBatch>,
        mut rows: usize,
    ) -> Result<RecordBatch> {
        let (mut pieces, mut kept) = (self.sort(batches, rows.max(BUCKET_ROWS), Ok)?, Vec::new());
        while rows > 0
            && let Some(piece) = pieces.next().transpose()?
        {
            rows -= kept.push_mut(piece.slice(0, rows.min(piece.num_rows()))).num_rows();
        }
        compact_batch(&concat_batches(schema, &kept)?)
    }
}

fn chunks(order: &UInt32Array, rows: usize) -> impl Iterator<Item = UInt32Array> {
    (0..order.len()).step_by(rows).map(move |start| order.slice(start, rows.min(order.len() - start)))
}

/// One batch in the order of one column.
pub fn sort_batch(batch: &RecordBatch, column: &str, descending: bool) -> Result<RecordBatch> {
    let key = SortKey { column: column.to_owned(), descending };
    let ordering = Ordering::new(batch.schema_ref(), &[key], settings().threads, &Arc::default())?;
    ordering.first(batch.schema_ref(), super::super::flow::slices(batch.clone()).collect(), batch.num_rows())
}
