//! Deals rows into consecutive buckets of similar size, by a sample of their digits. Each batch is
//! only reordered within itself, so no step reaches for single rows all over memory.

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_arrays};
use ex_arrow_scan::Result;

use ex_arrow_scan::node::pool;
use parking_lot::Mutex;

use super::digits::Digits;
use super::order::{Ordering, rows_of};
use crate::run::counting;

const SAMPLE_STEP: usize = 251;

pub struct Buckets {
    /// Each with where every bucket starts in it, and then its end.
    batches: Vec<(RecordBatch, Vec<u32>)>,
    pub count: usize,
}

impl Buckets {
    /// Gives at most `wanted` buckets. No batch may be empty.
    pub fn deal(ordering: &Ordering, batches: Vec<RecordBatch>, wanted: usize) -> Result<Self> {
        let (threads, run) = (ordering.threads, &ordering.run);
        if wanted == 1 {
            let whole = |batch: RecordBatch| (batch.clone(), vec![0, batch.num_rows() as u32]);
            return Ok(Self { batches: batches.into_iter().map(whole).collect(), count: 1 });
        }
        let batches = merged(batches, 16 * wanted)?;
        let keys: Vec<Vec<ArrayRef>> = batches.iter().map(|batch| ordering.keys(batch)).collect();
        let layout = Digits::of(&keys, &ordering.descending, threads, run)?;
        let mut sample = Vec::new();
        for keys in keys {
            let rows = UInt32Array::from_iter_values((0..keys[0].len() as u32).step_by(SAMPLE_STEP));
            sample.extend(layout.of_rows(&take_arrays(&keys, &rows, None)?));
        }
        sample.sort_unstable();
        let mut bounds: Vec<u64> = (1..wanted).map(|bucket| sample[bucket * sample.len() / wanted]).collect();
        bounds.dedup();
        // Each batch is freed as soon as its copy is made.
        let batches: Vec<_> = batches.into_iter().map(|batch| Mutex::new(Some(batch))).collect();
        let batches = pool::map(&batches, threads, 1, |batch| {
            run.check()?;
            let batch = batch.lock().take().expect("each is dealt once");
            let buckets = buckets_of(&layout.of_rows(&ordering.keys(&batch)), &bounds);
            let starts = counting::starts(&buckets, bounds.len() + 1);
            if buckets.is_sorted() {
                return Ok((batch, starts));
            }
            let order = counting::order(&buckets, &starts);
            Ok((rows_of(&batch, &order.into())?, starts))
        })?;
        Ok(Self { batches, count: bounds.len() + 1 })
    }

    /// A bucket's rows, in the order in which they came. Nothing if it is empty.
    pub fn rows(&self, bucket: usize) -> Result<Option<RecordBatch>> {
        let slice = |(batch, starts): &(RecordBatch, Vec<u32>)| {
            let (start, end) = (starts[bucket] as usize, starts[bucket + 1] as usize);
            (start < end).then(|| batch.slice(start, end - start))
        };
        let slices: Vec<RecordBatch> = self.batches.iter().filter_map(slice).collect();
        Ok(slices.first().map(|first| concat_batches(first.schema_ref(), &slices)).transpose()?)
    }
}

/// How many of the sorted `bounds` each digit reaches. Eight searches go in step, without branches.
fn buckets_of(digits: &[u64], bounds: &[u64]) -> Vec<u16> {
    let mut padded = bounds.to_vec();
    padded.resize((bounds.len() + 1).next_power_of_two(), u64::MAX);
    let (last, mut buckets) = (padded.len() - 1, vec![0; digits.len()]);
    let (eights, rest) = digits.as_chunks::<8>();
    for (digits, buckets) in eights.iter().zip(buckets.as_chunks_mut::<8>().0) {
        let (mut places, mut step) = ([0; 8], padded.len() / 2);
        while step > 0 {
            for (place, digit) in places.iter_mut().zip(digits) {
                *place = std::hint::select_unpredictable(
                    padded[(*place + step - 1) & last] <= *digit,
                    *place + step,
                    *place,
                );
            }
            step /= 2;
        }
        *buckets = places.map(|place| place.min(bounds.len()) as u16);
    }
    let search = |(bucket, digit): (&mut u16, &u64)| *bucket = bounds.partition_point(|bound| bound <= digit) as u16;
    buckets[8 * eights.len()..].iter_mut().zip(rest).for_each(search);
    buckets
}

/// Joins neighbours until they have `least` rows, since each batch has a slice for each bucket.
fn merged(batches: Vec<RecordBatch>, least: usize) -> Result<Vec<RecordBatch>> {
    let (mut merged, mut pending, mut rows) = (Vec::new(), Vec::new(), 0);
    let mut batches = batches.into_iter().peekable();
    while let Some(batch) = batches.next() {
        rows += batch.num_rows();
        pending.push(batch);
        if rows >= least || batches.peek().is_none() {
            merged.push(concat_batches(pending[0].schema_ref(), &pending)?);
            (pending, rows) = (Vec::new(), 0);
        }
    }
    Ok(merged)
}
