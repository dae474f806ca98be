//! Sorting in memory. Keys become bytes that compare as the rows do. Eight of those bytes and the
//! row's position make one integer, so the sort is stable and rarely looks anything up.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::compute::{SortOptions, interleave};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};
use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::expr::canonical_floats;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::node::settings::settings;
use ex_arrow_scan::types::{batch_of, field_named};
use parking_lot::Mutex;

use crate::plan::SortKey;

/// Eight bytes of the key, the piece, and the row in its batch.
pub type Entry = u128;

/// Rows are dealt into buckets of about this many, which are sorted within the CPU's cache.
const BUCKET_ROWS: usize = 48 << 10;
const MAX_BUCKETS: usize = 1024;
const CELLS: usize = 1 << 16;

pub struct Ordering {
    places: Vec<usize>,
    converter: RowConverter,
}

/// Some rows of a batch, with the keys of all its rows.
#[derive(Clone)]
pub struct Piece {
    pub batch: RecordBatch,
    pub keys: Arc<Rows>,
    pub rows: Range<usize>,
}

impl Ordering {
    pub fn new(schema: &Schema, keys: &[SortKey]) -> Result<Self> {
        let places = keys
            .iter()
            .map(|key| Ok(schema.index_of(field_named(schema.fields(), &key.column)?.name())?))
            .collect::<Result<Vec<_>>>()?;
        let field = |(key, place): (&SortKey, &usize)| {
            SortField::new_with_options(
                schema.field(*place).data_type().clone(),
                SortOptions { descending: key.descending, nulls_first: false },
            )
        };
        Ok(Self { converter: RowConverter::new(keys.iter().zip(&places).map(field).collect())?, places })
    }

    pub fn piece(&self, batch: RecordBatch) -> Result<Piece> {
        let keys =
            self.places.iter().map(|place| canonical_floats(batch.column(*place))).collect::<Result<Vec<_>>>()?;
        Ok(Piece { keys: Arc::new(self.converter.convert_columns(&keys)?), rows: 0..batch.num_rows(), batch })
    }
}

impl Piece {
    pub fn key(&self, row: usize) -> &[u8] {
        self.keys.row(row).data()
    }

    fn each_key(&self) -> impl Iterator<Item = &[u8]> {
        self.rows.clone().map(|row| self.key(row))
    }
}

/// No key is the start of another, so padding with zeros keeps their order.
#[inline]
fn digit(key: &[u8], depth: usize) -> u64 {
    match (key.get(depth..).and_then(<[u8]>::first_chunk), key.last_chunk()) {
        (Some(bytes), _) => u64::from_be_bytes(*bytes),
        (None, Some(last)) => {
            u64::from_be_bytes(*last).checked_shl(8 * (depth + 8 - key.len()).min(8) as u32).unwrap_or(0)
        }
        (None, None) => key
            .iter()
            .skip(depth)
            .enumerate()
            .fold(0, |digit, (place, byte)| digit | u64::from(*byte) << (56 - 8 * place)),
    }
}

fn position(entry: Entry) -> (usize, usize) {
    ((entry >> 32) as u32 as usize, entry as u32 as usize)
}

/// The rows of `pieces` in order, as consecutive buckets.
pub fn sorted(pieces: &[Piece], threads: usize, run: &Run) -> Result<Vec<Vec<Entry>>> {
    let total: usize = pieces.iter().map(|piece| piece.rows.len()).sum();
    let threads = if total < BUCKET_ROWS { 1 } else { threads };
    let Some(first) = pieces.iter().flat_map(Piece::each_key).next() else { return Ok(Vec::new()) };
    let extents = pool::map(pieces, threads, 1, |piece| {
        run.check()?;
        let shared = |shared: usize, key: &[u8]| {
            let differs = (0..shared)
                .step_by(8)
                .map(|depth| (depth, digit(key, depth) ^ digit(first, depth)))
                .find(|(_, difference)| *difference != 0);
            differs.map_or(shared, |(depth, difference)| shared.min(depth + difference.leading_zeros() as usize / 8))
        };
        Ok(piece
            .each_key()
            .fold((first.len(), 0), |(prefix, longest), key| (shared(prefix, key), key.len().max(longest))))
    })?;
    // The bytes that all keys share decide nothing.
    let (depth, longest) = extents
        .into_iter()
        .fold((usize::MAX, 0), |(depth, longest), extent| (depth.min(extent.0), longest.max(extent.1)));
    let deal = Deal::new(pieces, depth, (total / BUCKET_ROWS).clamp(1, MAX_BUCKETS));
    let shares: Vec<Range<usize>> =
        (0..threads).map(|share| pieces.len() * share / threads..pieces.len() * (share + 1) / threads).collect();
    let dealt = pool::map(&shares, threads, 1, |share| {
        let rows: usize = pieces[share.clone()].iter().map(|piece| piece.rows.len()).sum();
        let mut buckets: Vec<Vec<Entry>> =
            (0..deal.buckets).map(|_| Vec::with_capacity(rows / deal.buckets * 9 / 8)).collect();
        for index in share.clone() {
            run.check()?;
            for (row, key) in pieces[index].rows.clone().zip(pieces[index].each_key()) {
                let digit = digit(key, depth);
                buckets[deal.bucket(digit)].push(Entry::from(digit) << 64 | (index as Entry) << 32 | row as Entry);
            }
        }
        Ok(buckets.into_iter().map(Mutex::new).collect::<Vec<_>>())
    })?;
    pool::map(&Vec::from_iter(0..deal.buckets), threads, 1, |bucket| {
        let mut entries =
            dealt.iter().map(|share| std::mem::take(&mut *share[*bucket].lock())).collect::<Vec<_>>().concat();
        refine(&mut entries, pieces, depth, longest, run)?;
        Ok(entries)
    })
}

/// Sorts entries that hold the digit at `depth`, and then their ties by the digits that follow.
fn refine(entries: &mut [Entry], pieces: &[Piece], depth: usize, longest: usize, run: &Run) -> Result<()> {
    let key = |entry: Entry| pieces[position(entry).0].key(position(entry).1);
    let mut pending = vec![(entries, depth)];
    while let Some((entries, depth)) = pending.pop() {
        run.check()?;
        // A huge bucket is halved first, so that a cancellation is seen in time.
        sort_in_steps(entries, run)?;
        if depth + 8 >= longest {
            continue;
        }
        for ties in entries
            .chunk_by_mut(|left, right| left >> 64 == right >> 64)
            .filter(|ties| ties.len() > 1 && key(ties[0]).len() > depth + 8)
        {
            ties.iter_mut().for_each(|entry| {
                *entry = Entry::from(digit(key(*entry), depth + 8)) << 64 | Entry::from(*entry as u64)
            });
            pending.push((ties, depth + 8));
        }
    }
    Ok(())
}

fn sort_in_steps(entries: &mut [Entry], run: &Run) -> Result<()> {
    if entries.len() <= 1 << 20 || entries.is_sorted() {
        entries.sort_unstable();
        return Ok(());
    }
    run.check()?;
    let middle = entries.len() / 2;
    entries.select_nth_unstable(middle);
    let (low, high) = entries.split_at_mut(middle);
    sort_in_steps(low, run).and_then(|()| sort_in_steps(high, run))
}

/// Maps digits to buckets of similar size, in order, by a sample.
struct Deal {
    least: u64,
    shift: u32,
    buckets: usize,
    bucket_of_cell: Vec<u16>,
}

impl Deal {
    fn new(pieces: &[Piece], depth: usize, buckets: usize) -> Self {
        if buckets == 1 {
            return Self { least: 0, shift: 0, buckets, bucket_of_cell: vec![0] };
        }
        let mut sample: Vec<u64> = pieces
            .iter()
            .flat_map(|piece| piece.rows.clone().step_by(251).map(|row| digit(piece.key(row), depth)))
            .collect();
        sample.sort_unstable();
        // Outliers, such as nil, would squeeze all other digits into one cell.
        let (least, most) =
            (sample[sample.len() / (2 * buckets)], sample[sample.len() - 1 - sample.len() / (2 * buckets)]);
        let shift = (64 - (most - least).leading_zeros()).saturating_sub(CELLS.ilog2());
        let mut below = 0;
        let bucket_of = |cell: u64| {
            below += sample[below..].iter().take_while(|digit| digit.saturating_sub(least) >> shift < cell).count();
            (below * buckets / (sample.len() + 1)) as u16
        };
        Self { least, shift, buckets, bucket_of_cell: (0..CELLS as u64).map(bucket_of).collect() }
    }

    #[inline]
    fn bucket(&self, digit: u64) -> usize {
        self.bucket_of_cell
            [((digit.saturating_sub(self.least) >> self.shift) as usize).min(self.bucket_of_cell.len() - 1)]
        .into()
    }
}

/// The rows that `entries` name.
pub fn gather(schema: &SchemaRef, batches: &[RecordBatch], entries: &[Entry]) -> Result<RecordBatch> {
    let positions: Vec<(usize, usize)> = entries.iter().map(|entry| position(*entry)).collect();
    let column = |place: usize| {
        Ok(interleave(
            &batches.iter().map(|batch| batch.column(place).as_ref()).collect::<Vec<&dyn Array>>(),
            &positions,
        )?)
    };
    batch_of(schema.clone(), (0..schema.fields().len()).map(column).collect::<Result<_>>()?, entries.len())
}

/// One batch in the order of one column: stable, with nil last.
pub fn sort_batch(batch: &RecordBatch, column: &str, descending: bool) -> Result<RecordBatch> {
    let piece = Ordering::new(batch.schema_ref(), &[SortKey { column: column.to_owned(), descending }])?
        .piece(batch.clone())?;
    gather(
        batch.schema_ref(),
        std::slice::from_ref(batch),
        &sorted(&[piece], settings().threads, &Run::default())?.concat(),
    )
}
