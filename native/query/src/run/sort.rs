//! A stable sort of any size: sorted runs are spilled, and then merged.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::Result;
use ex_arrow_scan::format::{BATCH_BYTES, BATCH_ROWS};
use ex_arrow_scan::node::memory::retained_bytes;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::types::compact_batch;

use super::context::{Context, Reservation};
use super::flow::{Batches, Flow, in_rounds};
use super::order::{Entry, Ordering, Piece, gather, sorted};
use super::spool::{Block, SpillFile};
use crate::plan::SortKey;

/// How many runs are merged at once. One block of each is in memory.
const FAN_IN: usize = 64;

/// Rows that compare equal keep the order in which they were pushed.
pub struct Sorter {
    schema: SchemaRef,
    context: Context,
    ordering: Arc<Ordering>,
    places: Vec<usize>,
    batches: Vec<RecordBatch>,
    rows: usize,
    data_bytes: usize,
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
        let (ordering, places) = (
            Arc::new(Ordering::new(&schema, keys)?),
            keys.iter().filter_map(|key| schema.index_of(&key.column).ok()).collect(),
        );
        Ok(Self {
            schema,
            context: context.clone(),
            ordering,
            places,
            batches: Vec::new(),
            rows: 0,
            data_bytes: 0,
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
        let data_bytes = retained_bytes(&batch);
        // Each row also takes its key, the key's offset, and an entry that is copied once.
        let bytes = data_bytes + retained_bytes(&batch.project(&self.places)?).min(data_bytes) + batch.num_rows() * 32;
        if !self.reservation.try_grow(bytes) {
            self.spill()?;
            self.reservation.resize(bytes);
        }
        (self.rows, self.data_bytes) = (self.rows + batch.num_rows(), self.data_bytes + data_bytes);
        self.batches.push(batch);
        Ok(())
    }

    fn rows_in(&self, bytes: usize) -> usize {
        (bytes * self.rows / self.data_bytes.max(1)).clamp(1, BATCH_ROWS)
    }

    /// Takes the rows held, and their order.
    fn take_sorted(&mut self) -> Result<(Vec<RecordBatch>, Vec<Vec<Entry>>)> {
        let (batches, Context { threads, run, .. }) = (std::mem::take(&mut self.batches), &self.context);
        let pieces =
            pool::map(&batches, *threads, 2, |batch| run.check().and_then(|()| self.ordering.piece(batch.clone())))?;
        (self.rows, self.data_bytes) = (0, 0);
        Ok((batches, sorted(&pieces, *threads, run)?))
    }

    fn spill(&mut self) -> Result<()> {
        let block_rows = self.rows_in(self.context.block_bytes());
        let (batches, buckets) = self.take_sorted()?;
        let blocks: Vec<&[Entry]> = buckets.iter().flat_map(|bucket| bucket.chunks(block_rows)).collect();
        let run = pool::map(&blocks, self.context.threads, 1, |entries| {
            self.file.write(&gather(&self.schema, &batches, entries)?)
        })?;
        self.runs.extend((!run.is_empty()).then_some(run));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Flow> {
        let (schema, context) = (self.schema.clone(), self.context.clone());
        if self.runs.is_empty() {
            return Ok(Flow::of(schema, self.emit()?, &context));
        }
        self.spill()?;
        self.reservation.resize(self.runs.len().min(FAN_IN) * context.block_bytes() * 3);
        while self.runs.len() > FAN_IN {
            let file = SpillFile::new(&context);
            let merged = |runs: &[Vec<Block>]| {
                let rows = runs.iter().flatten().map(Block::rows).max().unwrap_or(1);
                self.merge(runs.to_vec(), rows).map(|batch| file.write(&batch?)).collect::<Result<Vec<_>>>()
            };
            self.runs = self.runs.chunks(FAN_IN).map(merged).collect::<Result<_>>()?;
        }
        let runs = std::mem::take(&mut self.runs);
        let (batches, reservation) = (self.merge(runs, BATCH_ROWS), self.reservation);
        Ok(Flow::of(schema, Box::new(batches.inspect(move |_| _ = reservation.bytes())), &context))
    }

    /// Gathers the rows held, a few batches at a time and in parallel.
    fn emit(mut self) -> Result<Batches> {
        let (rows, batch_rows) = (self.rows, self.rows_in(BATCH_BYTES.min(self.context.limit / 32)));
        let (batches, buckets) = self.take_sorted()?;
        if rows <= batch_rows {
            return Ok(Box::new(
                (rows > 0).then(|| compact_batch(&gather(&self.schema, &batches, &buckets.concat())?)).into_iter(),
            ));
        }
        let mut chunks: VecDeque<_> = buckets
            .iter()
            .enumerate()
            .flat_map(|(index, bucket)| (0..bucket.len()).step_by(batch_rows).map(move |start| (index, start)))
            .collect();
        Ok(in_rounds(move || {
            let Self { schema, context, .. } = &self;
            let round: Vec<_> = chunks.drain(..chunks.len().min(2 * context.threads)).collect();
            pool::map(&round, context.threads, 1, |(bucket, start)| {
                let entries = &buckets[*bucket][*start..];
                compact_batch(&gather(schema, &batches, &entries[..entries.len().min(batch_rows)])?)
            })
        }))
    }

    /// In each round, the run whose block ends first sets a bound that no unread row is below.
    /// The rows up to it are sorted together; a tie goes to the earlier run.
    fn merge(&self, runs: Vec<Vec<Block>>, batch_rows: usize) -> Batches {
        let (schema, ordering, context) = (self.schema.clone(), self.ordering.clone(), self.context.clone());
        let mut cursors: Vec<(std::vec::IntoIter<Block>, Option<Piece>)> =
            runs.into_iter().map(|run| (run.into_iter(), None)).collect();
        in_rounds(move || {
            context.run.check()?;
            for (blocks, piece) in
                cursors.iter_mut().filter(|(_, piece)| piece.as_ref().is_none_or(|piece| piece.rows.is_empty()))
            {
                *piece = blocks.next().map(|block| ordering.piece(block.read()?)).transpose()?;
            }
            let mut open: Vec<&mut Piece> = cursors.iter_mut().filter_map(|(_, piece)| piece.as_mut()).collect();
            let Some((bound, first)) = open
                .iter()
                .enumerate()
                .map(|(run, piece)| (piece.key(piece.rows.end - 1), run))
                .min()
                .map(|(key, run)| (key.to_vec(), run))
            else {
                return Ok(Vec::new());
            };
            let mut pieces = Vec::new();
            for (run, piece) in open.iter_mut().enumerate() {
                let (mut end, mut beyond) = (piece.rows.start, piece.rows.end);
                while end < beyond {
                    let middle = end.midpoint(beyond);
                    if (piece.key(middle), run) <= (bound.as_slice(), first) {
                        end = middle + 1
                    } else {
                        beyond = middle
                    }
                }
                pieces.extend((end > piece.rows.start).then(|| Piece { rows: piece.rows.start..end, ..piece.clone() }));
                piece.rows.start = end;
            }
            let batches: Vec<RecordBatch> = pieces.iter().map(|piece| piece.batch.clone()).collect();
            let entries = sorted(&pieces, context.threads, &context.run)?.concat();
            pool::map(&entries.chunks(batch_rows.min(16 << 10)).collect::<Vec<_>>(), context.threads, 1, |entries| {
                compact_batch(&gather(&schema, &batches, entries)?)
            })
        })
    }
}
