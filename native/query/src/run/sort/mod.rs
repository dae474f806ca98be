//! A stable sort of any size: sorted runs are spilled, and then merged.

mod bucket;
mod deal;
mod digits;
mod merge;
mod order;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::Result;
use ex_arrow_scan::format::{BATCH_BYTES, BATCH_ROWS};
use ex_arrow_scan::node::memory::Tally;
use ex_arrow_scan::types::compact_batch;
use merge::merge;
pub use order::{Ordering, rows_of, sort_batch};

use super::context::{Context, Reservation, cell_bytes};
use super::flow::{Batches, Flow};
use super::spool::{Block, SpillFile};
use crate::plan::SortKey;

/// How many runs are merged at once. One block of each is in memory.
const FAN_IN: usize = 64;

/// Rows that compare equal keep the order in which they were pushed.
pub struct Sorter {
    schema: SchemaRef,
    context: Context,
    ordering: Arc<Ordering>,

    batches: Vec<RecordBatch>,
    rows: usize,
    data_bytes: usize,
    tally: Tally,
    reservation: Reservation,
    file: Arc<SpillFile>,
    runs: Vec<Vec<Block>>,
}

pub fn sort(input: Flow, keys: &[SortKey]) -> Result<Flow> {
    let mut sorter = Sorter::new(input.schema.clone(), keys, &input.context)?;
    input.ordered().try_for_each(|batch| sorter.push(batch?))?;
    sorter.finish()
}

impl Sorter {
    pub fn new(schema: SchemaRef, keys: &[SortKey], context: &Context) -> Result<Self> {
        let ordering = Ordering::new(&schema, keys, context.threads, &context.run)?;
        Ok(Self {
            schema,
            context: context.clone(),
            ordering,
            batches: Vec::new(),
            rows: 0,
            data_bytes: 0,
            tally: context.tally(),
            reservation: context.reserve(),
            file: SpillFile::new(context),
            runs: Vec::new(),
        })
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let batch = compact_batch(&batch)?;
        // At worst all rows are one bucket, which copies their cells and numbers them.
        let (cells, mut held) = (cell_bytes(&batch), self.tally.add(&batch));
        let working = cells + 24 * batch.num_rows();
        if !self.reservation.try_grow(held.max(cells) + working) {
            self.spill()?;
            held = self.tally.add(&batch);
            self.reservation.resize(held.max(cells) + working);
        }
        let data_bytes = held.max(cells);
        (self.rows, self.data_bytes) = (self.rows + batch.num_rows(), self.data_bytes + data_bytes);
        self.batches.push(batch);
        Ok(())
    }

    fn rows_in(&self, bytes: usize) -> usize {
        (bytes * self.rows / self.data_bytes.max(1)).clamp(1, BATCH_ROWS)
    }

    fn spill(&mut self) -> Result<()> {
        let (batches, block_rows) = (std::mem::take(&mut self.batches), self.rows_in(self.context.block_bytes()));
        let run: Vec<Block> =
            self.ordering.sort(batches, block_rows, |piece| self.file.write(&piece))?.collect::<Result<_>>()?;
        self.runs.extend((!run.is_empty()).then_some(run));
        (self.rows, self.data_bytes, self.tally) = (0, 0, self.context.tally());
        Ok(())
    }

    pub fn finish(mut self) -> Result<Flow> {
        let (schema, context) = (self.schema.clone(), self.context.clone());
        let (rows, batch_rows) = (self.rows, self.rows_in(BATCH_BYTES.min(context.limit / 32)));
        let batches: Batches = if !self.runs.is_empty() {
            self.spill()?;
            self.merged(batch_rows)?
        } else if rows <= batch_rows {
            let whole = (rows > 0).then(|| self.ordering.first(&schema, self.batches, rows));
            return Ok(Flow::of(schema, Box::new(whole.into_iter()), &context));
        } else {
            Box::new(self.ordering.sort(self.batches, batch_rows, |piece| compact_batch(&piece))?)
        };
        let reservation = self.reservation;
        Ok(Flow::of(schema, Box::new(batches.inspect(move |_| _ = reservation.bytes())), &context))
    }

    fn merged(&mut self, batch_rows: usize) -> Result<Batches> {
        self.reservation.resize(self.runs.len().min(FAN_IN) * self.context.block_bytes() * 4);
        let merge = |runs: &[Vec<Block>], rows| merge(self.ordering.clone(), runs.to_vec(), rows);
        let mut runs = std::mem::take(&mut self.runs);
        while runs.len() > FAN_IN {
            let file = SpillFile::new(&self.context);
            let merged = |runs: &[Vec<Block>]| {
                let rows = runs.iter().flatten().map(Block::rows).max().unwrap_or(1);
                merge(runs, rows).map(|batch| file.write(&batch?)).collect::<Result<Vec<_>>>()
            };
            runs = runs.chunks(FAN_IN).map(merged).collect::<Result<_>>()?;
        }
        Ok(merge(&runs, batch_rows))
    }
}
