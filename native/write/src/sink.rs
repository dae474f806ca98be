//! What every writer looks like from outside.

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, SchemaRef};
use ex_arrow_scan::types::{Describe, batch_of, conform, fits, has_extra_fields};
use ex_arrow_scan::{Result, bail, invalid};

/// Calls may wait for the workers, the disk or the network. Dropping a sink that was not
/// finished removes all that it wrote.
pub trait Sink: Send {
    /// `batch` has the schema that the sink was opened with.
    fn push(&mut self, batch: RecordBatch) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<Outcome>;
}

#[derive(Default)]
pub struct Outcome {
    pub rows: u64,
    pub bytes: u64,
    pub files: Vec<String>,
    /// The version that was committed, for a table that has versions.
    pub version: Option<u64>,
    /// The file itself, when it was written to memory.
    pub binary: Option<Vec<u8>>,
}

/// Matches a batch's columns to `schema` by name. Narrower types are widened; nothing is lost.
pub fn conform_batch(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    if batch.schema_ref().fields() == schema.fields() {
        return Ok(batch);
    }
    if let Some(extra) = batch.schema_ref().fields().iter().find(|field| schema.fields().find(field.name()).is_none()) {
        bail!("schema mismatch: a batch has the column {:?}, which is not among those being written", extra.name());
    }
    let column = |field: &FieldRef| {
        let (name, to) = (field.name(), field.data_type());
        let Some(column) = batch.column_by_name(name) else {
            bail!("schema mismatch: a batch lacks the column {name:?}")
        };
        let from = column.data_type();
        if !fits(from, to) || has_extra_fields(from, to) {
            bail!(
                "schema mismatch: the column {name:?} is {} in a batch, but is being written as {}; give a :schema that holds all batches",
                Describe(from),
                Describe(to)
            );
        }
        if !field.is_nullable() && column.logical_null_count() > 0 {
            bail!("schema mismatch: the column {name:?} is not nullable, but a batch has nil in it");
        }
        conform(column, to).map_err(|error| invalid!("schema mismatch: in the column {name:?}: {error}"))
    };
    batch_of(schema.clone(), schema.fields().iter().map(column).collect::<Result<_>>()?, batch.num_rows())
}
