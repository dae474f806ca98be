//! Turns blocks of CSV into batches. Only the columns that the scan needs are converted.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, FieldRef};
use ex_arrow_scan::format::{Adapter, BATCH_ROWS, FileScan};
use ex_arrow_scan::types::{match_names, names_of};
use ex_arrow_scan::{Error, Result, bail, invalid};

use super::dialect::Dialect;
use super::fault::explain;
use super::head::Head;
use super::records::{Cell, Quoting, Records};
use crate::cell::{Column, Spelling, excerpt, misfit};
use crate::ndjson::Nested;
use crate::options::Options;
use crate::text::{Block, Decoder};

pub struct CsvDecoder {
    head: Head,
    options: Arc<Options>,
    adapter: Adapter,
    /// The needed columns, with their places in a record.
    needed: Vec<(usize, FieldRef)>,
    /// Unnamed last columns that were left out of the schema as empty, and so have to be.
    spare: std::ops::Range<usize>,
}

impl CsvDecoder {
    pub fn new(scan: &FileScan, head: Head, options: Arc<Options>) -> Result<Self> {
        let request = &scan.request;
        let dataset = &request.dataset;
        let names: Vec<&str> = head.names.iter().map(String::as_str).collect();
        let known = match_names(&names, &names_of(dataset.schema.fields()));
        let last_known = known[head.named..].iter().rposition(Option::is_some).filter(|_| !head.is_wider_than_header);
        let width = head.named + last_known.map_or(0, |last| last + 1);
        // Otherwise a file with another delimiter, or without a header, would be rows of nil.
        if width > 0 && known.iter().all(Option::is_none) {
            bail!(
                "schema mismatch: the header starts with {:?} and names no column of the dataset; check the :header and :delimiter options, or open it with schema: :union",
                excerpt(&head.names[0])
            );
        }
        let first_width = dataset.schema.fields().len() + dataset.stored_keys.len() - dataset.partitions.num_columns();
        if options.has_header == Some(false) && dataset.inferred && width > 0 && width != first_width {
            bail!(
                "schema mismatch: the file has {width} columns and the first file has {first_width}, and without a header they cannot be matched; to match them from the left, open the dataset with schema: :union"
            );
        }
        let adapter = Adapter::untyped(scan, &names[..width])?;
        let needed = adapter.file_fields.clone();
        let is_checked = head.is_wider_than_header || (request.all_columns && options.is_inferred());
        let spare = if is_checked { width..head.names.len() } else { 0..0 };
        Ok(Self { head, options, adapter, needed, spare })
    }

    fn misfit(&self, block: &Block, text: &str, cell: Cell, field: &Field) -> Error {
        let shown = format!("{:?}", excerpt(&cell.value(text, &self.head.dialect)));
        let other_options = match field.data_type() {
            numeric if numeric.is_numeric() => ":nulls or :decimal",
            temporal if temporal.is_temporal() => ":nulls or :date_format",
            _ => ":nulls",
        };
        let (line, name) = (block.line_at(cell.start as usize), field.name());
        invalid!(
            "line {line}, column {name:?}: {}, or say how values are written with {other_options}",
            misfit(&shown, name, field.data_type())
        )
    }
}

impl Decoder for CsvDecoder {
    fn boundary(&self, bytes: &[u8]) -> Option<usize> {
        self.head.dialect.boundary(bytes)
    }

    fn decode(&self, block: &Block) -> Result<(RecordBatch, usize)> {
        let (text, width) = (block.text()?, self.head.names.len());
        let mut builders =
            self.needed.iter().map(|(_, field)| Builder::new(field, &self.options)).collect::<Result<Vec<_>>>()?;
        let (mut records, mut cells, mut rows) = (Records::new(&block.bytes, self.head.dialect), Vec::new(), 0);
        while !records.is_finished() && rows < BATCH_ROWS {
            records.next_group(width, &mut cells).map_err(|fault| explain(&fault, block, width, self.head.dialect))?;
            for (builder, (index, field)) in builders.iter_mut().zip(&self.needed) {
                builder
                    .extend(text, &cells, *index, width, &self.head.dialect)
                    .map_err(|cell| self.misfit(block, text, cell, field))?;
                if let (0, Builder::Flat(column)) = (rows, builder) {
                    column.grow(
                        (1.1 * text.len() as f64 / records.position as f64)
                            .min((BATCH_ROWS * width) as f64 / cells.len().max(1) as f64 + 1.0),
                    );
                }
            }
            if let Some(cell) =
                cells.chunks(width).flat_map(|record| &record[self.spare.clone()]).find(|cell| cell.start < cell.end)
            {
                bail!(
                    "line {} has a value in a column without a name; name the columns with the :header and :skip options",
                    block.line_at(cell.start as usize)
                );
            }
            rows += cells.len() / width;
        }
        let arrays = builders.into_iter().map(Builder::finish).collect::<Result<Vec<_>>>()?;
        Ok((self.adapter.finish(&arrays, rows)?, records.position))
    }
}

pub enum Builder<'a> {
    Flat(Box<Column<'a>>),
    /// Lists, structs and maps are written as JSON.
    Json(Box<Nested<'a>>, &'a Spelling),
}

impl<'a> Builder<'a> {
    pub fn new(field: &Field, options: &'a Options) -> Result<Self> {
        let (data_type, is_guessed) = (field.data_type(), options.is_guessed(field.name()));
        let builder = if data_type.is_nested() {
            Nested::new(data_type).map(|nested| Self::Json(Box::new(nested), &options.spelling))
        } else {
            Column::new(data_type, options.spelling_of(field.name()), is_guessed)
                .map(|column| Self::Flat(Box::new(column)))
        };
        builder.map_err(|error| invalid!("column {:?}: {error}", field.name()))
    }

    /// Appends the field at `index` of each record. Fails with the cell that does not fit.
    fn extend(
        &mut self,
        text: &str,
        cells: &[Cell],
        index: usize,
        width: usize,
        dialect: &Dialect,
    ) -> Result<(), Cell> {
        let cells = cells.chunks_exact(width).map(|record| record[index]);
        match self {
            Self::Flat(column) => {
                let spelling = column.spelling();
                for cell in cells {
                    let value = cell.raw(text);
                    if (value.is_empty() && cell.quoting == Quoting::Bare) || spelling.is_listed_null(value) {
                        column.push_nil();
                    } else if cell.quoting == Quoting::Escaped {
                        column.push(&cell.value(text, dialect)).then_some(()).ok_or(cell)?;
                    } else if !column.push(value) {
                        spelling.is_missing(value).then(|| column.push_nil()).ok_or(cell)?;
                    }
                }
            }
            Self::Json(nested, spelling) => {
                for cell in cells {
                    let value = cell.value(text, dialect);
                    nested.push(if spelling.is_missing(&value) { "null" } else { &value }).then_some(()).ok_or(cell)?;
                }
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<ArrayRef> {
        match self {
            Self::Flat(column) => column.finish(),
            Self::Json(nested, _) => nested.finish(),
        }
    }
}
