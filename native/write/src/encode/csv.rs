//! CSV, as data that reads back exactly, or as a sheet in which no cell runs as a formula.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray, StringViewBuilder};
use arrow::datatypes::{DataType, SchemaRef};
use ex_arrow_scan::Result;

use super::formulas::{self, starts_formula, would_run};
use super::json;
use super::text::Lines;
use super::types::{as_text, in_column};

pub(super) struct Csv {
    schema: SchemaRef,
    delimiter: u8,
    is_spreadsheet: bool,
    refuses_formulas: bool,
    header: Vec<u8>,
}

/// Names stay bare where they can: under a header that is all quoted, a reader cannot take
/// quotes for a sign of text.
fn is_plain_name(name: &str) -> bool {
    let is_special = |character| matches!(character, ',' | ';' | '\t' | '|' | '"' | '\r' | '\n');
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && !name.ends_with(' ')
        && !name.contains(is_special)
        && !name.starts_with("sep=")
}

impl Csv {
    pub fn new(schema: &SchemaRef, delimiter: u8, spreadsheet: Option<bool>) -> Result<Self> {
        json::check(schema, "CSV")?;
        let (is_spreadsheet, refuses_formulas) = (spreadsheet == Some(true), spreadsheet.is_none());
        if let Some(field) = schema.fields().iter().find(|field| refuses_formulas && would_run(field.name())) {
            return Err(formulas::refuse(&format!("the header, column {:?}", field.name()), field.name()));
        }
        let mut csv = Self { schema: schema.clone(), delimiter, is_spreadsheet, refuses_formulas, header: Vec::new() };
        // Without the byte order mark, Excel reads UTF-8 as the local code page.
        let mut header = if is_spreadsheet { "\u{feff}".into() } else { Vec::new() };
        for (index, field) in schema.fields().iter().enumerate() {
            if index > 0 {
                header.push(delimiter);
            }
            if is_plain_name(field.name()) {
                header.extend_from_slice(field.name().as_bytes())
            } else {
                csv.print_string(field.name(), &mut header)
            }
        }
        header.extend_from_slice(csv.line_end());
        csv.header = header;
        Ok(csv)
    }

    fn line_end(&self) -> &'static [u8] {
        if self.is_spreadsheet { b"\r\n" } else { b"\n" }
    }

    /// Every string is quoted, so that none is taken for nil, a number or a date.
    fn print_string(&self, text: &str, into: &mut Vec<u8>) {
        into.push(b'"');
        if self.is_spreadsheet && starts_formula(text) {
            into.push(b'\'');
        }
        for (index, run) in text.split('"').enumerate() {
            if index > 0 {
                into.extend_from_slice(b"\"\"");
            }
            into.extend_from_slice(run.as_bytes());
        }
        into.push(b'"');
    }

    fn print_cell(&self, data_type: &DataType, text: &str, into: &mut Vec<u8>) {
        match data_type {
            _ if data_type == &DataType::Utf8View || data_type.is_nested() => self.print_string(text, into),
            _ if !self.is_spreadsheet => into.extend_from_slice(text.as_bytes()),
            // This is the form that spreadsheets take for a time. A zoned one is in UTC.
            DataType::Timestamp(..) => into.extend_from_slice(text.trim_end_matches('Z').replace('T', " ").as_bytes()),
            _ if text == "-inf" => self.print_string(text, into),
            _ => into.extend_from_slice(text.as_bytes()),
        }
    }
}

/// A nested value is JSON. So are bytes, whose hexadecimal digits then come in quotes.
fn cells(column: &ArrayRef) -> Result<StringViewArray> {
    let data_type = column.data_type();
    if !data_type.is_nested() && !matches!(data_type, DataType::BinaryView | DataType::FixedSizeBinary(_)) {
        return Ok(as_text(column)?.as_string_view().clone());
    }
    let mut cells = StringViewBuilder::with_capacity(column.len());
    json::print_rows(&json::prepare(column)?, &mut |text| cells.append_option(text.map(String::from_utf8_lossy)))?;
    Ok(cells.finish())
}

impl Lines for Csv {
    fn header(&self) -> &[u8] {
        &self.header
    }

    fn print(&self, batch: &RecordBatch, rows_before: usize, into: &mut Vec<u8>) -> Result<()> {
        let mut columns: Vec<(&DataType, StringViewArray)> = Vec::with_capacity(batch.num_columns());
        for (field, column) in self.schema.fields().iter().zip(batch.columns()) {
            columns.push((field.data_type(), cells(column).map_err(in_column(field))?));
        }
        // Many readers skip a blank line. Where a value is never quoted, two quotes are nil as well.
        let nil: &[u8] = if matches!(columns[..], [(data_type, _)] if data_type.is_primitive() || data_type == &DataType::Boolean)
        {
            b"\"\""
        } else {
            b""
        };
        for row in 0..batch.num_rows() {
            for (index, (data_type, texts)) in columns.iter().enumerate() {
                if index > 0 {
                    into.push(self.delimiter);
                }
                if texts.is_valid(row) {
                    if self.refuses_formulas && would_run(texts.value(row)) {
                        let cell =
                            format!("row {}, column {:?}", rows_before + row + 1, self.schema.field(index).name());
                        return Err(formulas::refuse(&cell, texts.value(row)));
                    }
                    self.print_cell(data_type, texts.value(row), into)
                } else {
                    into.extend_from_slice(nil)
                }
            }
            into.extend_from_slice(self.line_end());
        }
        Ok(())
    }
}
