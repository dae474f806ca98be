//! One JSON object to a line, with every column in each.

use std::sync::Arc;

use arrow::array::{RecordBatch, StructArray};
use arrow::datatypes::{Field, Schema};
use ex_arrow_scan::Result;

use super::json;
use super::text::Lines;
use super::types::in_column;

pub(super) struct Ndjson;

impl Ndjson {
    pub fn new(schema: &Schema) -> Result<Self> {
        json::check(schema, "JSON").map(|()| Self)
    }
}

impl Lines for Ndjson {
    fn header(&self) -> &[u8] {
        b""
    }

    fn print(&self, batch: &RecordBatch, _rows_before: usize, into: &mut Vec<u8>) -> Result<()> {
        let mut columns = Vec::with_capacity(batch.num_columns());
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let column = json::prepare(column).map_err(in_column(field))?;
            columns.push((Arc::new(Field::new(field.name(), column.data_type().clone(), true)), column));
        }
        json::print_rows(&StructArray::from(columns), &mut |object| {
            into.extend_from_slice(object.unwrap_or_default());
            into.push(b'\n');
        })
    }
}
