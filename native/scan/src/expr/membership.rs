//! The list of an `in`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{or, sort};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions::{Column, InListExpr};

use super::{Comparison, Value, canonical_floats, compare};
use crate::Result;

/// Up to this many values, comparing with each is quicker than hashing.
const FEW: usize = 3;

pub struct ValueSet {
    /// Sorted, not empty, and without nil.
    pub values: ArrayRef,
    schema: SchemaRef,
    lookup: InListExpr,
}

impl PartialEq for ValueSet {
    fn eq(&self, other: &Self) -> bool {
        *self.values == *other.values
    }
}

impl ValueSet {
    /// `values` must not be empty or hold nil.
    pub fn new(values: &ArrayRef) -> Result<Self> {
        let values = sort(&canonical_floats(values)?, None)?;
        let schema = Arc::new(Schema::new(vec![Field::new("value", values.data_type().clone(), true)]));
        let lookup = InListExpr::try_new_from_array(Arc::new(Column::new("value", 0)), values.clone(), false, &schema)?;
        Ok(Self { values, schema, lookup })
    }

    pub(super) fn contains(&self, array: &ArrayRef) -> Result<ArrayRef> {
        if self.values.len() <= FEW {
            let equals = |index| {
                compare(Comparison::Eq, &Value::rows(array.clone()), &Value::scalar(self.values.slice(index, 1)))
            };
            let found = (1..self.values.len()).try_fold(equals(0)?, |found: BooleanArray, index| {
                Ok::<_, crate::Error>(or(&found, &equals(index)?)?)
            })?;
            return Ok(Arc::new(found));
        }
        let batch = RecordBatch::try_new(self.schema.clone(), vec![canonical_floats(array)?])?;
        Ok(Arc::new(self.lookup.evaluate(&batch)?.into_array(array.len())?.as_boolean().clone()))
    }
}
