//! Matches the columns of one file to those that the scan asks for.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{Field, Schema};

use super::{FileScan, POSITION, Request};
use crate::types::{Describe, batch_of, canonical, conform, fits, has_extra_fields, repeat};
use crate::{Result, bail, invalid};

/// Where a needed column comes from.
#[derive(Debug, Clone)]
pub enum Source {
    /// The file's column with this index.
    File(usize),
    /// A partition value, or nil for a column that the file lacks.
    Constant(ArrayRef),
    Position,
}

pub struct Adapter {
    pub request: Arc<Request>,
    /// One for each of `request.columns`.
    pub sources: Vec<Source>,
}

const FIX: &str = "open the dataset with schema: :union";

impl Adapter {
    /// Fails with "schema mismatch" where reading the file would lose data.
    pub fn new(scan: &FileScan, file_schema: &Schema) -> Result<Self> {
        let request = &scan.request;
        let strict = request.all_columns && request.dataset.inferred;
        let mut found = vec![None; request.columns.fields().len()];
        for (index, stored) in file_schema.fields().iter().enumerate() {
            let name = stored.name();
            let Some(place) = request.place(name) else {
                if strict {
                    bail!("schema mismatch: the file has a column {name:?} that the first file lacks; {FIX}");
                }
                continue;
            };
            let (has, wanted) = (stored.data_type(), request.columns.field(place).data_type());
            if has != wanted {
                let has = canonical(has)?;
                if !fits(&has, wanted) || (request.dataset.inferred && has_extra_fields(&has, wanted)) {
                    bail!(
                        "schema mismatch: column {name:?} is {} here but {} in the dataset; {FIX}",
                        Describe(&has),
                        Describe(wanted)
                    );
                }
            }
            if found[place].replace(index).is_some() {
                bail!("the file has two columns named {name:?}");
            }
        }
        let source = |(field, found): (&Arc<Field>, Option<usize>)| {
            Ok(match (found, request.dataset.partitions.column_by_name(field.name())) {
                (Some(index), _) => Source::File(index),
                (None, _) if field.name() == POSITION => Source::Position,
                (None, Some(keys)) => Source::Constant(conform_column(&keys.slice(scan.index, 1), field)?),
                (None, None) => Source::Constant(new_null_array(field.data_type(), 1)),
            })
        };
        let sources = request.columns.fields().iter().zip(found).map(source).collect::<Result<_>>()?;
        Ok(Self { request: request.clone(), sources })
    }

    /// The indices of the file's columns that must be read, ascending.
    pub fn file_columns(&self) -> Vec<usize> {
        let index = |source: &Source| if let Source::File(index) = source { Some(*index) } else { None };
        let mut indices: Vec<usize> = self.sources.iter().filter_map(index).collect();
        indices.sort_unstable();
        indices
    }

    /// Takes the arrays of [`Self::file_columns`], in that order. Widens them, adds partition keys
    /// and missing columns, applies the filter, and gives the output columns.
    pub fn finish(&self, arrays: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let request = &self.request;
        let indices = self.file_columns();
        let column = |(field, source): (&Arc<Field>, &Source)| match source {
            Source::File(index) => conform_column(&arrays[indices.partition_point(|other| other < index)], field),
            Source::Constant(value) => repeat(value, rows),
            Source::Position => Err(invalid!("only Parquet files give row positions")),
        };
        let columns = request.columns.fields().iter().zip(&self.sources).map(column).collect::<Result<_>>()?;
        let mut batch = batch_of(request.columns.clone(), columns, rows)?;
        for conjunct in &request.conjuncts {
            batch = conjunct.expr.filter(&batch)?;
        }
        batch_of(request.output.clone(), batch.columns()[..request.output.fields().len()].to_vec(), batch.num_rows())
    }
}

pub(super) fn conform_column(array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    conform(array, field.data_type()).map_err(|error| {
        invalid!(
            "schema mismatch: a value of column {:?} does not fit {}: {error}",
            field.name(),
            Describe(field.data_type())
        )
    })
}
