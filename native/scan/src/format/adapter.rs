//! Matches the columns of one file to those that the scan asks for.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema, SchemaRef};

use super::{FileScan, POSITION, Request};
use crate::node::simd;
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
        // Each column stays as the file has it until a term reads it, so that dropped rows are not converted.
        let stored = |source: &Source| match source {
            Source::File(index) => Some(arrays[indices.partition_point(|other| other < index)].clone()),
            _ => None,
        };
        let (mut columns, mut rows): (Vec<Option<ArrayRef>>, usize) = (self.sources.iter().map(stored).collect(), rows);
        let select = |schema: &SchemaRef, columns: &mut [Option<ArrayRef>], rows: usize| {
            let mut column = |place: usize| match (&mut columns[place], &self.sources[place]) {
                (Some(array), _) => {
                    conform_column(array, request.columns.field(place)).inspect(|done| *array = done.clone())
                }
                (None, Source::Constant(value)) => repeat(value, rows),
                _ => Err(invalid!("only Parquet files give row positions")),
            };
            let places = schema.fields().iter().filter_map(|field| request.place(field.name()));
            batch_of(schema.clone(), places.map(&mut column).collect::<Result<_>>()?, rows)
        };
        for conjunct in &request.conjuncts {
            let passed = conjunct.expr.matches(&select(&conjunct.schema, &mut columns, rows)?)?;
            if passed.count_set_bits() < rows {
                let kept = UInt32Array::from(simd::indices(&passed));
                for array in columns.iter_mut().flatten() {
                    *array = take(array, &kept, None)?;
                }
                rows = kept.len();
            }
        }
        select(&request.output, &mut columns, rows)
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
