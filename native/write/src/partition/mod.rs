//! Splits a batch into the rows of each partition.

mod groups;
mod names;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use ex_arrow_scan::discover::{KEY_TYPES, encode_key_types};
use ex_arrow_scan::types::{batch_of, check_unique, compact, field_named};
use ex_arrow_scan::{Result, bail, invalid};
pub(crate) use names::Spelling;

use crate::weight::Piece;

/// The rows that one batch has for one partition, in order and without the key columns.
pub(crate) struct Part {
    /// Empty, or ending in a slash.
    pub directory: String,
    /// The keys of all the batch's parts, and this one's row among them.
    pub key: (Arc<RecordBatch>, usize),
    pub piece: Piece,
}

pub(crate) struct Partitioner {
    keys: Vec<usize>,
    others: Vec<usize>,
    pub key_schema: SchemaRef,
    /// The columns of the files.
    pub file_schema: SchemaRef,
    spelling: Spelling,
}

impl Partitioner {
    pub fn new(schema: &Schema, names: &[String], spelling: Spelling) -> Result<Self> {
        check_unique(schema.fields())?;
        let key = |name: &String| {
            let field = field_named(schema.fields(), name)?;
            names::check_key(field)?;
            Ok(field.as_ref().clone().with_nullable(true))
        };
        let key_fields =
            names.iter().map(key).collect::<Result<Fields>>().and_then(|keys| check_unique(&keys).map(|()| keys));
        let key_fields = key_fields.map_err(|error| invalid!("in option :partition_by: {error}"))?;
        let keys = names.iter().map(|name| schema.index_of(name)).collect::<Result<Vec<_>, _>>()?;
        let others: Vec<usize> = (0..schema.fields().len()).filter(|index| !keys.contains(index)).collect();
        let mut file_schema = Schema::new(schema.project(&others)?.fields);
        if !keys.is_empty() {
            if others.is_empty() {
                bail!("option :partition_by names every column, which leaves none for the files");
            }
            file_schema.metadata.insert(KEY_TYPES.to_owned(), encode_key_types(&key_fields));
        }
        Ok(Self {
            keys,
            others,
            key_schema: Arc::new(Schema::new(key_fields)),
            file_schema: Arc::new(file_schema),
            spelling,
        })
    }

    /// The directory of a row of keys.
    pub fn directory(&self, key: &RecordBatch) -> Result<String> {
        Ok(names::directories(key, self.spelling)?.remove(0))
    }

    /// Parts wait for different times, so each owns its values and keeps no other's alive.
    pub fn split(&self, batch: &RecordBatch) -> Result<Vec<Part>> {
        let key_columns: Vec<&ArrayRef> = self.keys.iter().map(|index| batch.column(*index)).collect();
        let groups = groups::rows_by_key(&key_columns, batch.num_rows())?;
        let first_rows: UInt32Array = groups.iter().map(|rows| rows.value(0)).collect();
        let keys =
            key_columns.iter().map(|column| Ok(compact(&take(column, &first_rows, None)?))).collect::<Result<_>>()?;
        let keys = Arc::new(batch_of(self.key_schema.clone(), keys, groups.len())?);
        let schema = Arc::new(batch.schema_ref().project(&self.others)?);

        // A column at a time, so that it is read from memory once and from the cache after that.
        let mut columns: Vec<Vec<ArrayRef>> = groups.iter().map(|_| Vec::with_capacity(self.others.len())).collect();
        for column in self.others.iter().map(|index| batch.column(*index)) {
            for (rows, taken) in groups.iter().zip(&mut columns) {
                let is_whole = groups.len() == 1 && !column.data_type().is_nested();
                taken.push(if is_whole { compact(column) } else { compact(&take(column, rows, None)?) });
            }
        }
        let part = |(row, (directory, columns)): (usize, (String, Vec<ArrayRef>))| {
            Ok(Part {
                directory,
                key: (keys.clone(), row),
                piece: Piece::new(batch_of(schema.clone(), columns, groups[row].len())?),
            })
        };
        names::directories(&keys, self.spelling)?.into_iter().zip(columns).enumerate().map(part).collect()
    }

    /// A row of keys that are all nil.
    pub fn nil_key(&self) -> Result<RecordBatch> {
        let nil = |field: &FieldRef| arrow::array::new_null_array(field.data_type(), 1);
        batch_of(self.key_schema.clone(), self.key_schema.fields().iter().map(nil).collect(), 1)
    }
}
