//! Every pair of rows of two sides.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{FieldRef, SchemaRef};
use ex_arrow_scan::Result;
use ex_arrow_scan::format::BATCH_ROWS;
use ex_arrow_scan::types::{batch_of, repeat};

use super::flow::{Batches, Flow, lazily};
use super::spool::Spool;

/// A batch this long is given whole with each row of the other, which copies none of it.
const WHOLE_ROWS: usize = 4096;

/// The result has the columns of `output`.
pub fn cross(left: Flow, right: Arc<Spool>, output: SchemaRef) -> Flow {
    let (context, schema) = (left.context.clone(), output.clone());
    let batches = left.ordered().flat_map(move |left| {
        let schema = schema.clone();
        right.replay().ordered().flat_map(move |right| {
            let (left, schema) = (left.clone(), schema.clone());
            lazily(move || Ok(pairs(left?, right?, schema)))
        })
    });
    Flow::of(output, Box::new(batches), &context)
}

fn pairs(left: RecordBatch, right: RecordBatch, schema: SchemaRef) -> Batches {
    let (short, long) = if left.num_rows() <= right.num_rows() { (left, right) } else { (right, left) };
    let (outer, inner) = (short.num_rows(), long.num_rows());
    let step = if inner >= WHOLE_ROWS { 1 } else { BATCH_ROWS / inner.max(1) };
    Box::new((0..outer).step_by(step).map(move |start| {
        let rows = start as u32..outer.min(start + step) as u32;
        let column = |field: &FieldRef| -> Result<ArrayRef> {
            let (column, places): (_, Vec<u32>) = match (short.column_by_name(field.name()), step) {
                (Some(column), 1) => return repeat(&column.slice(start, 1), inner),
                (None, 1) => return Ok(long[field.name().as_str()].clone()),
                (Some(column), _) => (column, rows.clone().flat_map(|row| std::iter::repeat_n(row, inner)).collect()),
                (None, _) => (&long[field.name().as_str()], rows.clone().flat_map(|_| 0..inner as u32).collect()),
            };
            Ok(take(column, &UInt32Array::from(places), None)?)
        };
        batch_of(schema.clone(), schema.fields().iter().map(column).collect::<Result<_>>()?, rows.len() * inner)
    }))
}
