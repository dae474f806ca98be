//! Windows that follow the row order, over so few groups that each can keep its own state. The
//! rows then need no sort.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, RecordBatch, UInt32Array};
use arrow::compute::{concat, take};
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::{Bound, Op, Window};
use ex_arrow_scan::keys::KeyTable;

use super::Provider;
use super::kernel::{Kernel, kernel};
use crate::plan::Named;
use crate::run::aggregate::key_columns;
use crate::run::counting;
use crate::run::spool::Spool;

const MAX_GROUPS: usize = 1024;
/// Every group keeps a frame at once.
const MAX_FRAME_ROWS: usize = 256;

/// A generous guess for a value of fixed width, and for the spare room around it.
const VALUE_BYTES: usize = 128;

fn frame_rows(value: &Bound) -> usize {
    match value.op {
        Op::Window(Window::Lag(rows) | Window::Running(_, Some(rows))) => rows,
        _ => 1,
    }
}

/// The size of text and lists is not known beforehand, so only short frames may hold them.
pub fn suits(value: &Bound) -> bool {
    let is_fixed = value.data_type.is_primitive() || value.data_type == arrow::datatypes::DataType::Boolean;
    super::follows_row_order(value) && frame_rows(value) <= if is_fixed { MAX_FRAME_ROWS } else { 2 }
}

/// Nothing if there are too many groups, or their frames do not fit. Each of `values` [`suits`] it.
pub fn provider(spool: &Arc<Spool>, keys: &[String], values: &[Named]) -> Result<Option<Provider>> {
    let rows = spool.replay();
    let (context, keys, mut table) = (rows.context.clone(), key_columns(&rows.schema, keys)?, KeyTable::default());
    for batch in rows.project(keys.clone()).ordered() {
        table.intern(batch?.columns())?;
        if table.count() > MAX_GROUPS {
            return Ok(None);
        }
    }
    let values: Vec<Bound> = values.iter().map(|(_, value)| value.clone()).collect();
    if !context.reserve().try_resize(table.count() * values.iter().map(frame_rows).sum::<usize>() * VALUE_BYTES) {
        return Ok(None);
    }
    let kernel_of = |value: &Bound| match value.op {
        Op::Window(function) => kernel(function, &value.data_type, &context),
        _ => unreachable!("only windows suit"),
    };
    let kernels_of = |value: &Bound| (0..table.count()).map(|_| kernel_of(value)).collect::<Result<Vec<Kernel>>>();
    let (mut kernels, mut is_new) =
        (values.iter().map(kernels_of).collect::<Result<Vec<_>>>()?, vec![true; table.count()]);
    Ok(Some(Box::new(move |batch: &RecordBatch| {
        let groups = table.find(&keys.iter().map(|(_, key)| key.evaluate(batch)).collect::<Result<Vec<_>>>()?)?;
        let bounds = counting::starts(&groups, table.count());
        // `places` undoes `order`.
        let (order, mut places) = (counting::order(&groups, &bounds), groups);
        order.iter().zip(0..).for_each(|(row, place)| places[*row as usize] = place);
        let (begins, ends) = (&bounds[..table.count()], &bounds[1..]);
        let (order, places) = (UInt32Array::from(order), UInt32Array::from(places));
        let span = |group: usize| {
            let (mut starts, rows) = (BooleanBufferBuilder::new(0), (ends[group] - begins[group]) as usize);
            starts.append(std::mem::take(&mut is_new[group]));
            starts.append_n(rows - 1, false);
            (group, begins[group] as usize, starts.finish())
        };
        let spans: Vec<_> = (0..ends.len()).filter(|group| begins[*group] < ends[*group]).map(span).collect();
        let column = |(value, kernels): (&Bound, &mut Vec<Kernel>)| {
            let arg = value
                .args
                .first()
                .map(|arg| Ok::<_, ex_arrow_scan::Error>(take(&arg.evaluate(batch)?, &order, None)?))
                .transpose()?;
            let parts = spans.iter().map(|(group, begin, starts)| {
                kernels[*group](arg.as_ref().map(|arg| arg.slice(*begin, starts.len())).as_ref(), starts)
            });
            let parts: Vec<ArrayRef> = parts.collect::<Result<_>>()?;
            Ok(take(&concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?, &places, None)?)
        };
        values.iter().zip(&mut kernels).map(column).collect()
    })))
}
