//! Merges sorted runs. In each round, the run whose rows in hand end first sets a bound that no
//! unread row is below. The rows up to it are sorted together, and a tie goes to the earlier run.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use ex_arrow_scan::Result;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::types::compact_batch;
use parking_lot::Mutex;

use super::order::Ordering;
use crate::run::flow::{Batches, lazily};
use crate::run::spool::Block;

struct Cursor {
    blocks: VecDeque<Block>,
    /// Absent only once the run has ended, after [`Self::fill`].
    rows: Option<RecordBatch>,
}

impl Cursor {
    /// A run with only a few rows in hand would make the round a short one.
    fn is_low(&self) -> bool {
        let held = self.rows.as_ref().map_or(0, RecordBatch::num_rows);
        self.blocks.front().is_some_and(|next| held <= next.rows() / 2)
    }

    fn fill(&mut self) -> Result<()> {
        let Some(next) = self.blocks.pop_front().as_ref().map(Block::read).transpose()? else { return Ok(()) };
        let rest = self.rows.take().as_ref().map(compact_batch).transpose()?;
        self.rows = Some(concat_batches(next.schema_ref(), rest.iter().chain([&next]))?);
        Ok(())
    }
}

pub fn merge(ordering: Arc<Ordering>, runs: Vec<Vec<Block>>, piece_rows: usize) -> Batches {
    let mut cursors: Vec<Cursor> = runs.into_iter().map(|run| Cursor { blocks: run.into(), rows: None }).collect();
    let sorter = ordering.clone();
    let mut round = move || {
        let low: Vec<_> = cursors.iter_mut().filter(|cursor| cursor.is_low()).map(Mutex::new).collect();
        pool::map(&low, ordering.threads, 2, |cursor| cursor.lock().fill())?;
        let key = |batch: &RecordBatch, row| {
            ordering.bytes(&ordering.keys(&batch.slice(row, 1))).map(|bytes| bytes.row(0).owned())
        };
        let open = cursors.iter().enumerate().filter_map(|(run, cursor)| Some((run, cursor.rows.as_ref()?)));
        let ends = open.map(|(run, batch)| Ok((key(batch, batch.num_rows() - 1)?, run))).collect::<Result<Vec<_>>>()?;
        let Some(bound) = ends.into_iter().min() else { return Ok(None) };
        let mut due = Vec::new();
        for (run, cursor) in cursors.iter_mut().enumerate() {
            let Some(batch) = cursor.rows.take() else { continue };
            let (mut end, mut beyond, mut probe) = (0, batch.num_rows(), 0);
            while end < beyond {
                if (key(&batch, probe)?, run) <= bound {
                    end = probe + 1
                } else {
                    beyond = probe
                }
                probe = end.midpoint(beyond);
            }
            cursor.rows = (end < batch.num_rows()).then(|| batch.slice(end, batch.num_rows() - end));
            due.push(batch.slice(0, end));
        }
        Ok(Some(due))
    };
    Box::new(std::iter::from_fn(move || round().transpose()).flat_map(move |due: Result<Vec<RecordBatch>>| {
        let sorter = sorter.clone();
        lazily(move || Ok(Box::new(sorter.sort(due?, piece_rows, |piece| compact_batch(&piece))?)))
    }))
}
