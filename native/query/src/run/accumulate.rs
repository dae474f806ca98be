//! The state of one aggregate for many groups.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Float64Array, Int64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use ex_arrow_scan::expr::{Aggregate, Bound, Op};
use ex_arrow_scan::{Result, bail};

use super::fold::{self, Fold, WithFold, with_fold};

/// The group of each row of a batch.
pub struct Groups {
    of_rows: Vec<u32>,
    /// How many groups there are by now.
    pub total: usize,
    sizes: OnceCell<Vec<u32>>,
}

impl Groups {
    pub fn new(of_rows: Vec<u32>, total: usize) -> Self {
        Self { of_rows, total, sizes: OnceCell::new() }
    }

    /// The rows in each group, if the groups are few. All counts share them.
    fn sizes(&self) -> Option<&[u32]> {
        let count = || {
            let mut sizes = vec![0; self.total];
            match sizes.as_mut_slice() {
                [only] => *only = self.of_rows.len() as u32,
                sizes => self.of_rows.iter().for_each(|group| sizes[*group as usize] += 1),
            }
            sizes
        };
        (self.total <= self.of_rows.len() / 4).then(|| self.sizes.get_or_init(count).as_slice())
    }
}

pub trait Accumulator: Send {
    /// `values` are the argument, or with `is_partial` what [`Self::take`] gave.
    fn update(&mut self, values: Option<&ArrayRef>, is_partial: bool, groups: &Groups) -> Result<()>;
    /// The partial results of `total` groups. It starts again.
    fn take(&mut self, total: usize) -> Result<ArrayRef>;
    fn bytes(&self) -> usize;
}

pub fn accumulator(aggregate: &Bound) -> Result<Box<dyn Accumulator>> {
    struct Make;
    impl WithFold for Make {
        type Output = Box<dyn Accumulator>;
        fn call<F: Fold>(self, fold: F) -> Self::Output {
            Box::new(Folding { fold, values: Vec::new(), seen: Vec::new(), all_seen: true })
        }
    }
    match aggregate.op {
        Op::Aggregate(Aggregate::Count) => Ok(Box::new(Count(Vec::new()))),
        Op::Aggregate(Aggregate::Variance) => Ok(Box::new(Variance(Vec::new()))),
        Op::Aggregate(function @ (Aggregate::Sum | Aggregate::Min | Aggregate::Max)) => {
            with_fold(function, &aggregate.data_type, Make)
        }
        _ => bail!("{aggregate} is not an aggregate that can be run"),
    }
}

pub fn finish(aggregate: &Bound, partial: &ArrayRef) -> Result<ArrayRef> {
    match aggregate.op {
        Op::Aggregate(Aggregate::Sum) => fold::finish(partial, &aggregate.data_type),
        Op::Aggregate(Aggregate::Variance) => {
            let sample = |[count, _, squares]: &[f64; 3]| (*count > 1.0).then(|| squares / (count - 1.0));
            Ok(Arc::new(moments(partial).iter().map(sample).collect::<Float64Array>()))
        }
        _ => Ok(partial.clone()),
    }
}

/// Calls `visit` with each row that is not nil.
#[inline]
fn each_present(values: Option<&ArrayRef>, rows: usize, visit: impl FnMut(usize)) {
    match values.and_then(|values| values.logical_nulls()).filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => nulls.valid_indices().for_each(visit),
        None => (0..rows).for_each(visit),
    }
}

struct Count(Vec<i64>);

impl Accumulator for Count {
    fn update(&mut self, values: Option<&ArrayRef>, is_partial: bool, batch: &Groups) -> Result<()> {
        let (groups, total) = (batch.of_rows.as_slice(), batch.total);
        self.0.resize(total, 0);
        let counts = self.0.as_mut_slice();
        match values {
            Some(partial) if is_partial => groups
                .iter()
                .zip(partial.as_primitive::<Int64Type>().values())
                .for_each(|(group, count)| counts[*group as usize] += count),
            _ if values.is_none_or(|values| values.logical_null_count() == 0)
                && let Some(sizes) = batch.sizes() =>
            {
                counts.iter_mut().zip(sizes).for_each(|(count, size)| *count += i64::from(*size))
            }
            _ => each_present(values, groups.len(), |row| counts[groups[row] as usize] += 1),
        }
        Ok(())
    }

    fn take(&mut self, total: usize) -> Result<ArrayRef> {
        self.0.resize(total, 0);
        Ok(Arc::new(Int64Array::from(std::mem::take(&mut self.0))))
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * 8
    }
}

struct Folding<F: Fold> {
    fold: F,
    values: Vec<F::Value>,
    /// Which groups have a value. It is only kept once a nil has been met.
    seen: Vec<bool>,
    all_seen: bool,
}

impl<F: Fold> Folding<F> {
    fn track_seen(&mut self, total: usize) {
        if std::mem::take(&mut self.all_seen) {
            self.seen = vec![true; self.values.len()];
        }
        self.seen.resize(total, false);
    }
}

impl<F: Fold> Accumulator for Folding<F> {
    fn update(&mut self, array: Option<&ArrayRef>, _: bool, batch: &Groups) -> Result<()> {
        let (groups, total) = (batch.of_rows.as_slice(), batch.total);
        let Some(array) = array else { bail!("an aggregate lacks its argument") };
        if !self.all_seen || array.logical_null_count() > 0 {
            self.track_seen(total);
        }
        self.values.resize(total, self.fold.identity());
        let (fold, values, states, seen) =
            (&self.fold, self.fold.load(array)?, self.values.as_mut_slice(), self.seen.as_mut_slice());
        let mut fits = true;
        if !self.all_seen {
            each_present(Some(array), groups.len(), |row| {
                fits &= fold.combine(&mut states[groups[row] as usize], &values[row]);
                seen[groups[row] as usize] = true;
            });
        } else if let [only] = states {
            let mut state = only.clone();
            values.iter().for_each(|value| fits &= fold.combine(&mut state, value));
            *only = state;
        } else {
            groups
                .iter()
                .zip(values.iter())
                .for_each(|(group, value)| fits &= fold.combine(&mut states[*group as usize], value));
        }
        if fits { Ok(()) } else { Err(fold::overflow()) }
    }

    fn take(&mut self, total: usize) -> Result<ArrayRef> {
        if self.values.len() < total {
            self.track_seen(total);
            self.values.resize(total, self.fold.identity());
        }
        let nulls =
            (!std::mem::replace(&mut self.all_seen, true)).then(|| NullBuffer::from(std::mem::take(&mut self.seen)));
        self.fold.store(std::mem::take(&mut self.values), nulls)
    }

    fn bytes(&self) -> usize {
        self.values.capacity() * self.fold.value_bytes() + self.seen.capacity()
    }
}

/// The count, the mean, and the sum of squared distances from it.
struct Variance(Vec<[f64; 3]>);

fn moments(partial: &ArrayRef) -> &[[f64; 3]] {
    partial.as_fixed_size_list().values().as_primitive::<Float64Type>().values().as_chunks().0
}

impl Accumulator for Variance {
    fn update(&mut self, values: Option<&ArrayRef>, is_partial: bool, batch: &Groups) -> Result<()> {
        let (groups, total) = (batch.of_rows.as_slice(), batch.total);
        let Some(values) = values else { bail!("an aggregate lacks its argument") };
        self.0.resize(total, [0.0; 3]);
        let mut add = |group: usize, [more, other_mean, other_squares]: [f64; 3]| {
            let [count, mean, squares] = self.0[group];
            let (both, distance) = (count + more, other_mean - mean);
            self.0[group] = [
                both,
                mean + distance * (more / both),
                squares + other_squares + distance * (count * more / both) * distance,
            ];
        };
        if is_partial {
            groups
                .iter()
                .zip(moments(values))
                .filter(|(_, moments)| moments[0] > 0.0)
                .for_each(|(group, moments)| add(*group as usize, *moments));
        } else {
            let floats = values.as_primitive::<Float64Type>();
            each_present(Some(values), groups.len(), |row| add(groups[row] as usize, [1.0, floats.value(row), 0.0]));
        }
        Ok(())
    }

    fn take(&mut self, total: usize) -> Result<ArrayRef> {
        self.0.resize(total, [0.0; 3]);
        let values = Float64Array::from(std::mem::take(&mut self.0).into_flattened());
        Ok(Arc::new(FixedSizeListArray::try_new(
            Arc::new(Field::new_list_field(DataType::Float64, true)),
            3,
            Arc::new(values),
            None,
        )?))
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * 24
    }
}
