//! Matches the columns of one file to those that the scan asks for.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::{FileScan, POSITION, Request};
use crate::node::simd;
use crate::types::{Describe, batch_of, canonical, conform, excerpt, has_extra_fields, match_names, names_of, repeat};
use crate::{Error, Result, bail, invalid};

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
    /// The indices of the file's columns that must be read, ascending, each with the dataset's field.
    pub file_fields: Vec<(usize, FieldRef)>,
}

const FIX: &str = "open the dataset with schema: :union";

impl Adapter {
    /// Fails with "schema mismatch" where reading the file would lose data.
    pub fn new(scan: &FileScan, file_schema: &Schema) -> Result<Self> {
        let found = find_columns(&scan.request, &names_of(file_schema.fields()))?;
        for (wanted, index) in scan.request.columns.fields().iter().zip(&found) {
            index.map_or(Ok(()), |index| check_type(&scan.request, file_schema.field(index).data_type(), wanted))?;
        }
        Self::of_found(scan, found)
    }

    /// For a file whose columns have names but no types. Its reader gives them those of [`Self::file_fields`].
    pub fn untyped(scan: &FileScan, names: &[&str]) -> Result<Self> {
        Self::of_found(scan, find_columns(&scan.request, names)?)
    }

    fn of_found(scan: &FileScan, found: Vec<Option<usize>>) -> Result<Self> {
        let request = &scan.request;
        let source = |(field, found): (&Arc<Field>, Option<usize>)| {
            Ok(match (found, request.dataset.partitions.column_by_name(field.name())) {
                (Some(index), _) => Source::File(index),
                (None, _) if field.name() == POSITION => Source::Position,
                (None, Some(keys)) => Source::Constant(conform_column(&keys.slice(scan.index, 1), field)?),
                (None, None) => Source::Constant(new_null_array(field.data_type(), 1)),
            })
        };
        let indexed = |(index, field): (&Option<usize>, &FieldRef)| Some(((*index)?, field.clone()));
        let mut file_fields: Vec<_> = found.iter().zip(request.columns.fields()).filter_map(indexed).collect();
        file_fields.sort_unstable_by_key(|(index, _)| *index);
        let sources = request.columns.fields().iter().zip(found).map(source).collect::<Result<_>>()?;
        Ok(Self { request: request.clone(), sources, file_fields })
    }

    /// The indices of [`Self::file_fields`].
    pub fn file_columns(&self) -> Vec<usize> {
        self.file_fields.iter().map(|(index, _)| *index).collect()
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

/// For each needed column, its index among the `stored` names of a file.
fn find_columns(request: &Request, stored: &[&str]) -> Result<Vec<Option<usize>>> {
    let dataset = &request.dataset;
    let mut found = vec![None; request.columns.fields().len()];
    for (index, name) in stored.iter().enumerate() {
        if request.place(name).is_some_and(|place| found[place].replace(index).is_some()) {
            bail!("the file has two columns named {name:?}");
        }
    }
    let first_missing = |found: &[Option<usize>]| {
        let missing = request.columns.fields().iter().zip(found).filter(|(_, index)| index.is_none());
        missing
            .map(|(field, _)| field.name())
            .find(|name| *name != POSITION && dataset.partitions.column_by_name(name).is_none())
    };
    let wants_all = request.all_columns && dataset.inferred;
    if first_missing(&found).is_none() && (!wants_all || found.iter().flatten().count() == stored.len()) {
        return Ok(found);
    }
    let matched = match_names(stored, &names_of(dataset.schema.fields()));
    for (index, name) in matched.iter().enumerate() {
        if let Some(place) = name.and_then(|name| request.place(name)) {
            found[place] = Some(index);
        }
    }
    let unknown =
        matched.iter().position(Option::is_none).filter(|_| dataset.inferred).map(|index| excerpt(stored[index]));
    match (unknown, first_missing(&found)) {
        (Some(unknown), Some(missing)) => Err(may_be_renamed(missing, &unknown)),
        (Some(unknown), None) if wants_all => {
            bail!("schema mismatch: the file has a column {unknown:?} that the first file lacks; {FIX}")
        }
        _ => Ok(found),
    }
}

pub fn may_be_renamed(missing: &str, unknown: &str) -> Error {
    invalid!(
        "schema mismatch: the file lacks the column {missing:?} and has a column {unknown:?} that the first file lacks, so it may have been renamed; to read both, with nil where one is missing, {FIX}"
    )
}

fn check_type(request: &Request, stored: &DataType, wanted: &Field) -> Result<()> {
    let (dataset, name, wanted) = (&request.dataset, wanted.name(), wanted.data_type());
    if stored == wanted {
        return Ok(());
    }
    let has = canonical(stored)?;
    // A struct that has an unknown field and lacks a known one may have had it renamed.
    let loses_fields = dataset.inferred
        && has_extra_fields(&has, wanted)
        && (request.needs_all_fields_of(name) || has_extra_fields(wanted, &has));
    if !dataset.format.reads_as(&has, wanted) || loses_fields {
        let fix = if dataset.inferred { format!("; {FIX}") } else { String::new() };
        bail!(
            "schema mismatch: column {name:?} is {} here but {} in the dataset{fix}",
            Describe(&has),
            Describe(wanted)
        );
    }
    Ok(())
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
