//! Aggregates the rows of one thread in a table, and gives partial results when the table is full.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat, take_arrays};
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::Result;
use ex_arrow_scan::keys::KeyTable;
use ex_arrow_scan::types::{batch_of, compact, decoded};

use super::accumulate::{Accumulator, Groups, accumulator};
use super::context::{Context, Reservation};
use crate::plan::Named;

/// A table of this many groups is out of the CPU's cache. If it has hardly reduced its rows by
/// then, the rest are passed on as they are.
const TRIAL_GROUPS: usize = 200_000;

/// What all groupers of one aggregation share. Their input starts with the keys.
pub struct Shape {
    pub aggregates: Vec<Named>,
    /// For each aggregate, the input column that is its argument.
    pub places: Vec<Option<usize>>,
    pub key_count: usize,
    /// The keys, and then the state of each aggregate.
    pub partial: SchemaRef,
    pub context: Context,
}

pub struct Grouper {
    shape: Arc<Shape>,
    table: KeyTable,
    /// The groups' keys, in the pieces in which they were met.
    keys: Vec<Vec<ArrayRef>>,
    key_bytes: usize,
    accumulators: Vec<Box<dyn Accumulator>>,
    reservation: Reservation,
    rows: usize,
    is_bypassed: bool,
}

impl Grouper {
    pub fn new(shape: &Arc<Shape>) -> Result<Self> {
        Ok(Self {
            shape: shape.clone(),
            table: KeyTable::default(),
            keys: Vec::new(),
            key_bytes: 0,
            accumulators: shape
                .aggregates
                .iter()
                .map(|(_, aggregate)| accumulator(aggregate))
                .collect::<Result<_>>()?,
            reservation: shape.context.reserve(),
            rows: 0,
            is_bypassed: false,
        })
    }

    /// Gives partial results if it cannot keep them.
    pub fn add(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let (keys, rows) = (&batch.columns()[..self.shape.key_count], batch.num_rows());
        let groups = match keys {
            [] => Groups::new(vec![0; rows], 1),
            _ if self.is_bypassed => Groups::new((0..rows as u32).collect(), rows),
            _ => Groups::new(self.numbers(keys)?, self.table.count()),
        };
        for (accumulator, place) in self.accumulators.iter_mut().zip(&self.shape.places) {
            accumulator.update(
                place.map(|place| decoded(batch.column(place))).transpose()?.as_ref(),
                false,
                &groups,
            )?;
        }
        if keys.is_empty() {
            return Ok(None);
        }
        if self.is_bypassed {
            return self.partial(keys.iter().map(decoded).collect::<Result<_>>()?, rows).map(Some);
        }
        self.rows += rows;
        self.is_bypassed = groups.total > TRIAL_GROUPS && groups.total > self.rows / 10 * 9 && !self.table.is_narrow();
        let states: usize = self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum();
        // A table that grows is copied, and so is one that is handed over.
        let bytes = 2 * (self.table.bytes() + self.key_bytes + states);
        let Context { limit, threads, .. } = self.shape.context;
        let is_full = groups.total >= 1 << 31 || bytes > limit / (3 * threads) || !self.reservation.try_resize(bytes);
        if is_full || self.is_bypassed { self.flush() } else { Ok(None) }
    }

    /// Gives what it has, and starts again. Without keys there is always one group.
    pub fn flush(&mut self) -> Result<Option<RecordBatch>> {
        let total = std::mem::take(&mut self.table).count().max(usize::from(self.shape.key_count == 0));
        let pieces = std::mem::take(&mut self.keys);
        (self.key_bytes, self.rows) = (0, 0);
        self.reservation.resize(0);
        let key = |place: usize| concat(&pieces.iter().map(|piece| piece[place].as_ref()).collect::<Vec<_>>());
        let key_count = self.shape.key_count;
        (total > 0).then(|| self.partial((0..key_count).map(key).collect::<Result<_, _>>()?, total)).transpose()
    }

    pub fn is_large(&self) -> bool {
        self.table.count() > TRIAL_GROUPS
    }

    /// Merges partial results that belong to `groups`, which have the `keys`.
    pub fn merge(&mut self, states: &[ArrayRef], groups: &Groups, keys: Vec<ArrayRef>) -> Result<RecordBatch> {
        for (accumulator, states) in self.accumulators.iter_mut().zip(states) {
            accumulator.update(Some(states), true, groups)?;
        }
        self.partial(keys, groups.total)
    }

    fn numbers(&mut self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        let interned = self.table.intern(keys)?;
        if !interned.firsts.is_empty() {
            let new = take_arrays(keys, &UInt32Array::from(interned.firsts), None)?;
            let new = self.keys.push_mut(new.iter().map(|key| Ok(compact(&decoded(key)?))).collect::<Result<_>>()?);
            self.key_bytes += new.iter().map(|key| key.get_array_memory_size()).sum::<usize>();
        }
        Ok(interned.numbers)
    }

    fn partial(&mut self, mut columns: Vec<ArrayRef>, total: usize) -> Result<RecordBatch> {
        for accumulator in &mut self.accumulators {
            columns.push(accumulator.take(total)?);
        }
        batch_of(self.shape.partial.clone(), columns, total)
    }
}
