//! Window functions over rows that arrive one group after another, in the window's order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder, Int64Array, UInt32Array, make_comparator, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{SortOptions, concat, take};
use arrow::datatypes::DataType;
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::{Window, canonical_floats};
use ex_arrow_scan::types::compact;

use crate::run::context::{Context, Reservation};
use crate::run::fold::{self, Fold, WithFold, with_fold};

/// The rows that differ from the row before them. `previous` are the columns of the batch before.
pub fn changes(columns: &[ArrayRef], previous: Option<&[ArrayRef]>, rows: usize) -> Result<BooleanBuffer> {
    if rows == 0 {
        return Ok(BooleanBuffer::new_unset(0));
    }
    let differ = |left: &ArrayRef, right: &ArrayRef| -> Result<BooleanBuffer> {
        let (left, right) = (canonical_floats(left)?, canonical_floats(right)?);
        if !left.data_type().is_nested() {
            return Ok(distinct(&left, &right)?.into_parts().0);
        }
        let order = make_comparator(&left, &right, SortOptions::default())?;
        Ok(BooleanBuffer::collect_bool(left.len(), |row| order(row, row).is_ne()))
    };
    let (mut first, mut later) = (previous.is_none(), BooleanBuffer::new_unset(rows - 1));
    for (place, column) in columns.iter().enumerate() {
        if let Some(previous) = previous.map(|previous| &previous[place]) {
            first |= differ(&previous.slice(previous.len() - 1, 1), &column.slice(0, 1))?.value(0);
        }
        later = &later | &differ(&column.slice(0, rows - 1), &column.slice(1, rows - 1))?;
    }
    let mut all = BooleanBufferBuilder::new(rows);
    all.append(first);
    all.append_buffer(&later);
    Ok(all.finish())
}

/// Takes the argument, if there is one, and the rows at which a group starts.
pub type Kernel = Box<dyn FnMut(Option<&ArrayRef>, &BooleanBuffer) -> Result<ArrayRef> + Send>;

/// A lead is a lag over rows in reverse order.
pub fn kernel(window: Window, data_type: &DataType, context: &Context) -> Result<Kernel> {
    Ok(match window {
        Window::RowNumber { .. } | Window::Rank { .. } | Window::DenseRank { .. } => ranking(window),
        Window::Lag(rows) | Window::Lead(rows) => lag(rows, data_type, context.clone()),
        Window::Running(function, rows) => {
            with_fold(function, data_type, Running { rows, data_type: data_type.clone(), context: context.clone() })?
        }
    })
}

fn ranking(window: Window) -> Kernel {
    let (mut number, mut rank, mut dense) = (0, 0, 0);
    let mut previous: Option<[ArrayRef; 1]> = None;
    Box::new(move |key, starts| {
        let mut steps = starts.clone();
        if let Some(key) = key.filter(|_| !matches!(window, Window::RowNumber { .. })) {
            steps =
                &steps | &changes(std::slice::from_ref(key), previous.as_ref().map(|key| key.as_slice()), key.len())?;
            previous = Some([key.clone()]);
        }
        let next = |(is_start, is_step): (bool, bool)| {
            (number, dense) = if is_start { (1, 1) } else { (number + 1, dense + i64::from(is_step)) };
            rank = if is_step { number } else { rank };
            match window {
                Window::Rank { .. } => rank,
                Window::DenseRank { .. } => dense,
                _ => number,
            }
        };
        Ok(Arc::new(Int64Array::from_iter_values(starts.iter().zip(&steps).map(next))))
    })
}

fn hold(reservation: &mut Reservation, bytes: usize, context: &Context) -> Result<()> {
    // Other operators can spill to make room, and a frame cannot.
    if bytes <= context.limit / 4 {
        reservation.resize(bytes);
    }
    if reservation.try_resize(bytes) { Ok(()) } else { Err(context.exhausted("the frame of a window")) }
}

fn lag(distance: usize, data_type: &DataType, context: Context) -> Kernel {
    // The last rows of the current group, at most `distance` of them.
    let (mut history, mut reservation) = (new_empty_array(data_type), context.reserve());
    Box::new(move |values, starts| {
        let all = concat(&[history.as_ref(), values.map_or(history.as_ref(), AsRef::as_ref)])?;
        let mut group_start = 0;
        let source = |(is_start, row): (bool, usize)| {
            group_start = if is_start { row } else { group_start };
            row.checked_sub(distance).filter(|source| *source >= group_start).map(|source| source as u32)
        };
        let sources: UInt32Array = starts.iter().zip(history.len()..).map(source).collect();
        let kept = all.len().saturating_sub(distance).max(group_start) as u32..all.len() as u32;
        history = compact(&take(&all, &UInt32Array::from_iter_values(kept), None)?);
        hold(&mut reservation, 2 * history.get_buffer_memory_size(), &context)?;
        Ok(take(&all, &sources, None)?)
    })
}

struct Running {
    rows: Option<usize>,
    data_type: DataType,
    context: Context,
}

impl WithFold for Running {
    type Output = Kernel;

    /// A trailing frame is a queue made of two stacks, so nothing is ever subtracted from a sum.
    fn call<F: Fold>(self, fold: F) -> Kernel {
        let mut reservation = self.context.reserve();
        // Each value with whether it is more than the identity. `older` holds the results from each row to its newest.
        let (mut newer, mut older) = (Vec::<(F::Value, bool)>::new(), Vec::<(F::Value, bool)>::new());
        let mut total = (fold.identity(), false);
        Box::new(move |array, starts| {
            let array = array.ok_or_else(|| ex_arrow_scan::invalid!("a window lacks its argument"))?;
            let (values, nulls, mut fits) = (fold.load(array)?, array.logical_nulls(), true);
            let mut add = |into: &mut (F::Value, bool), value: &(F::Value, bool)| {
                fits &= fold.combine(&mut into.0, &value.0);
                into.1 |= value.1;
            };
            let (mut results, mut valid) = (Vec::with_capacity(array.len()), BooleanBufferBuilder::new(array.len()));
            for (row, is_start) in starts.iter().enumerate() {
                if is_start {
                    newer.clear();
                    older.clear();
                    total = (fold.identity(), false);
                }
                let is_present = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                let value = (if is_present { values[row].clone() } else { fold.identity() }, is_present);
                add(&mut total, &value);
                let mut result = total.clone();
                if let Some(rows) = self.rows {
                    newer.push(value);
                    if newer.len() + older.len() == rows {
                        if older.is_empty() {
                            let mut suffix = (fold.identity(), false);
                            older.extend(
                                newer.drain(..).rev().map(|value| (add(&mut suffix, &value), suffix.clone()).1),
                            );
                            (total, result) = ((fold.identity(), false), (fold.identity(), false));
                        }
                        older.pop().iter().for_each(|oldest| add(&mut result, oldest));
                    } else {
                        result.1 = false;
                    }
                }
                valid.append(result.1 && (is_present || self.rows.is_some()));
                results.push(result.0);
            }
            if !fits {
                return Err(fold::overflow());
            }
            hold(&mut reservation, (newer.capacity() + older.capacity()) * (fold.value_bytes() + 8), &self.context)?;
            let partial = fold.store(results, Some(NullBuffer::new(valid.finish())))?;
            if partial.data_type() == &self.data_type && !self.data_type.is_decimal() {
                Ok(partial)
            } else {
                fold::finish(&partial, &self.data_type)
            }
        })
    }
}
