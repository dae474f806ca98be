//! A join whose build side is known to fit in memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arrow::array::{Array, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{concat_batches, take};
use arrow::datatypes::{FieldRef, SchemaRef};
use ex_arrow_scan::Result;
use ex_arrow_scan::format::BATCH_ROWS;
use ex_arrow_scan::keys::{ABSENT, KeyTable, fill_nils};
use ex_arrow_scan::node::simd::{indices, mask};
use ex_arrow_scan::types::batch_of;

use super::context::Reservation;
use super::counting;
use super::flow::{Batches, Flow, lazily};
use super::join_key::Ranges;
use crate::How;
use crate::plan::JoinKeys;

/// Which rows of one side are given by themselves, with nil for the other side's columns.
#[derive(Clone, Copy, PartialEq)]
pub enum Alone {
    None,
    Matched,
    Unmatched,
}

/// The rows that a join gives.
#[derive(Clone, Copy)]
pub struct Kind {
    pub pairs: bool,
    pub build: Alone,
    pub probe: Alone,
}

impl Kind {
    /// With the left side as the build side.
    pub fn of(how: How) -> Self {
        let (pairs, build, probe) = match how {
            How::Inner | How::Cross => (true, Alone::None, Alone::None),
            How::Left => (true, Alone::Unmatched, Alone::None),
            How::Right => (true, Alone::None, Alone::Unmatched),
            How::Full => (true, Alone::Unmatched, Alone::Unmatched),
            How::Semi => (false, Alone::Matched, Alone::None),
            How::Anti => (false, Alone::Unmatched, Alone::None),
        };
        Self { pairs, build, probe }
    }

    pub fn swapped(self) -> Self {
        Self { build: self.probe, probe: self.build, ..self }
    }
}

impl Alone {
    pub fn gives(self, is_matched: bool) -> bool {
        self == if is_matched { Self::Matched } else { Self::Unmatched }
    }
}

pub struct Build {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
    pub reservation: Reservation,
}

struct Table {
    kind: Kind,
    keys: JoinKeys,
    output: SchemaRef,
    ranges: Ranges,
    numbers: KeyTable,
    /// The build side's columns of `output`.
    batch: RecordBatch,
    /// Build rows by the number of their key. Empty if each row is its key's number.
    rows: Vec<u32>,
    /// Where each number starts in `rows`, and then the end. Empty if `rows` is.
    starts: Vec<u32>,
    /// By number. Empty unless build rows are given alone.
    matched: Vec<AtomicBool>,
    _reservation: Reservation,
}

/// The build side is the left one of `keys`. The result has the columns of `output`.
pub fn hash_join(build: Build, probe: Flow, kind: Kind, keys: &JoinKeys, output: &SchemaRef) -> Result<Flow> {
    let (context, is_small) = (probe.context.clone(), probe.is_small);
    let (ranges, mut numbers, mut of_row) = (Ranges::of(&build.batches, keys), KeyTable::default(), Vec::new());
    for batch in &build.batches {
        context.run.check()?;
        of_row.extend(numbers.intern(&ranges.keys(batch, &keys.left))?.numbers);
    }
    let (rows, starts) = by_number(&of_row, numbers.count());
    let places: Vec<usize> =
        output.fields().iter().filter_map(|field| build.schema.index_of(field.name()).ok()).collect();
    let kept = build.batches.into_iter().map(|batch| batch.project(&places)).collect::<Result<Vec<_>, _>>()?;
    let table = Arc::new(Table {
        kind,
        keys: keys.clone(),
        output: output.clone(),
        batch: concat_batches(&Arc::new(build.schema.project(&places)?), &kept)?,
        matched: (0..if kind.build == Alone::None { 0 } else { numbers.count() }).map(|_| false.into()).collect(),
        ranges,
        numbers,
        rows,
        starts,
        _reservation: build.reservation,
    });
    // Where a batch gives no more rows than it has, the scan's workers can join it themselves.
    if kind.build == Alone::None && (table.starts.is_empty() || !kind.pairs) {
        return Ok(probe.parallel().map(output.clone(), move |batch| {
            Ok(concat_batches(&table.output, &table.clone().probe(batch)?.collect::<Result<Vec<_>>>()?)?)
        }));
    }
    let parts = probe.shared();
    let unfinished = Arc::new(AtomicUsize::new(parts.len()));
    let joined = |part: Batches| {
        let (table, last, unfinished) = (table.clone(), table.clone(), unfinished.clone());
        let probed = part.flat_map(move |batch| {
            let table = table.clone();
            lazily(move || table.probe(batch?))
        });
        // Only the part that ends last knows which build rows had a match.
        let rest = lazily(move || {
            Ok(if unfinished.fetch_sub(1, AcqRel) == 1 { last.build_rows() } else { Box::new(std::iter::empty()) })
        });
        Box::new(probed.chain(rest)) as Batches
    };
    let mut flow = Flow::of_parts(output.clone(), parts.into_iter().map(joined).collect(), &context);
    flow.is_small = is_small;
    Ok(flow)
}

/// Gives `rows` and `starts` of [`Table`].
fn by_number(of_row: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    if of_row.iter().zip(0..).all(|(number, row)| *number == row) {
        return Default::default();
    }
    let starts = counting::starts(of_row, count);
    (counting::order(of_row, &starts), starts)
}

impl Table {
    fn rows_of(&self, number: u32) -> impl Iterator<Item = u32> + use<'_> {
        let places = self.starts.get(number as usize..number as usize + 2);
        (places.map_or(number..number + 1, |places| places[0]..places[1]))
            .map(|place| *self.rows.get(place as usize).unwrap_or(&place))
    }

    /// A side that is not given is nil. A probe batch without a list of rows is taken whole.
    fn gather(&self, build: Option<Vec<u32>>, probe: Option<(&RecordBatch, Option<Vec<u32>>)>) -> Result<RecordBatch> {
        let (build, probe) =
            (build.map(UInt32Array::from), probe.map(|(batch, rows)| (batch, rows.map(UInt32Array::from))));
        let count = match &probe {
            Some((batch, rows)) => rows.as_ref().map_or(batch.num_rows(), Array::len),
            None => build.as_ref().map_or(0, Array::len),
        };
        let column = |field: &FieldRef| match (self.batch.column_by_name(field.name()), &build, &probe) {
            (Some(column), Some(rows), _) => take(column, rows, None),
            (None, _, Some((batch, Some(rows)))) => take(&batch[field.name().as_str()], rows, None),
            (None, _, Some((batch, None))) => Ok(batch[field.name().as_str()].clone()),
            _ => Ok(new_null_array(field.data_type(), count)),
        };
        batch_of(self.output.clone(), self.output.fields().iter().map(column).collect::<Result<_, _>>()?, count)
    }

    fn probe(self: Arc<Self>, batch: RecordBatch) -> Result<Batches> {
        let keys = self.ranges.keys(&batch, &self.keys.right);
        let mut numbers = self.numbers.find(&keys)?;
        if !self.keys.nils_equal {
            let nulls =
                keys.iter().fold(None, |all, key| NullBuffer::union(all.as_ref(), key.logical_nulls().as_ref()));
            fill_nils(&mut numbers, nulls.as_ref(), ABSENT);
        }
        let marks = numbers.iter().filter_map(|number| self.matched.get(*number as usize));
        if !self.matched.is_empty() {
            marks.filter(|mark| !mark.load(Relaxed)).for_each(|mark| mark.store(true, Relaxed));
        }
        let is_found = mask(&numbers, |number| number != ABSENT);
        let alone: Vec<u32> = match self.kind.probe {
            Alone::None => Vec::new(),
            Alone::Matched => indices(&is_found),
            Alone::Unmatched => indices(&!&is_found),
        };
        let alone = (!alone.is_empty()).then(|| self.gather(None, Some((&batch, Some(alone)))));
        let pairs: Batches = if !self.kind.pairs {
            Box::new(std::iter::empty())
        } else if !self.starts.is_empty() {
            self.many_pairs(batch, numbers, indices(&is_found))
        } else if is_found.count_set_bits() == numbers.len() {
            Box::new(std::iter::once(self.gather(Some(numbers), Some((&batch, None)))))
        } else {
            let found: Vec<u32> = indices(&is_found);
            let numbers = found.iter().map(|row| numbers[*row as usize]).collect();
            Box::new(std::iter::once(self.gather(Some(numbers), Some((&batch, Some(found))))))
        };
        Ok(Box::new(pairs.chain(alone)))
    }

    /// One probe row may have more matches than a batch holds.
    fn many_pairs(self: Arc<Self>, batch: RecordBatch, numbers: Vec<u32>, found: Vec<u32>) -> Batches {
        let (mut next, mut given) = (0, 0);
        Box::new(std::iter::from_fn(move || {
            let (mut build, mut probe) = (Vec::new(), Vec::new());
            while let Some(row) = found.get(next).filter(|_| build.len() < BATCH_ROWS) {
                let number = numbers[*row as usize] as usize;
                let rest = &self.rows[self.starts[number] as usize + given..self.starts[number + 1] as usize];
                let taken = rest.len().min(BATCH_ROWS - build.len());
                build.extend(rest[..taken].iter().copied());
                probe.resize(build.len(), *row);
                (next, given) = if taken == rest.len() { (next + 1, 0) } else { (next, given + taken) };
            }
            (!build.is_empty()).then(|| self.gather(Some(build), Some((&batch, Some(probe)))))
        }))
    }

    fn build_rows(self: Arc<Self>) -> Batches {
        let given = self.matched.iter().zip(0..).filter(|(mark, _)| self.kind.build.gives(mark.load(Relaxed)));
        let rows: Vec<u32> = given.flat_map(|(_, number)| self.rows_of(number)).collect();
        Box::new(
            (0..rows.len())
                .step_by(BATCH_ROWS)
                .map(move |start| self.gather(Some(rows[start..rows.len().min(start + BATCH_ROWS)].to_vec()), None)),
        )
    }
}
