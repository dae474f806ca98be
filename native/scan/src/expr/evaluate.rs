//! Runs a row-wise expression on a batch.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, RecordBatch, make_array, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{and_kleene, filter_record_batch, interleave, is_null, not, or_kleene};
use arrow::datatypes::DataType;

use super::{Bound, Op, compare};
use crate::types::{decoded, repeat};
use crate::{Error, Result, bail, invalid};

/// A value for each row, or one value for all.
#[derive(Clone)]
pub struct Value {
    pub array: ArrayRef,
    pub is_scalar: bool,
}

impl Value {
    pub fn rows(array: ArrayRef) -> Self {
        Self { array, is_scalar: false }
    }

    pub fn scalar(array: ArrayRef) -> Self {
        Self { array, is_scalar: true }
    }

    pub fn to_rows(&self, rows: usize) -> Result<ArrayRef> {
        if self.is_scalar { repeat(&self.array, rows) } else { Ok(self.array.clone()) }
    }

    /// Arrays of one length.
    pub fn align(values: &[Self]) -> Result<Vec<ArrayRef>> {
        let rows = values.iter().find(|value| !value.is_scalar).map_or(1, |value| value.array.len());
        values.iter().map(|value| value.to_rows(rows)).collect()
    }
}

impl Datum for Value {
    fn get(&self) -> (&dyn Array, bool) {
        (self.array.as_ref(), self.is_scalar)
    }
}

/// The rows that are true, and not false or nil.
pub fn is_true(array: &BooleanArray) -> BooleanBuffer {
    array.nulls().map_or_else(|| array.values().clone(), |nulls| array.values() & nulls.inner())
}

impl Bound {
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        if batch.num_rows() == 0 {
            return Ok(new_empty_array(&self.data_type));
        }
        self.value(batch)?.to_rows(batch.num_rows())
    }

    /// The rows for which this boolean expression is true.
    pub fn matches(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        Ok(is_true(self.evaluate(batch)?.as_boolean()))
    }

    pub fn filter(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        keep(batch, self.matches(batch)?)
    }

    fn value(&self, batch: &RecordBatch) -> Result<Value> {
        let args = || self.args.iter().map(|arg| arg.value(batch)).collect::<Result<Vec<_>>>();
        let call = |function: &dyn Fn(&[Value]) -> Result<ArrayRef>| {
            let args = args()?;
            Ok(Value { array: function(&args)?, is_scalar: args.iter().all(|arg| arg.is_scalar) })
        };
        match &self.op {
            Op::Column(name) => {
                decoded(batch.column_by_name(name).ok_or_else(|| invalid!("unknown field {name:?}"))?).map(Value::rows)
            }
            Op::Literal(value) => Ok(Value::scalar(value.clone())),
            Op::Child(name) => call(&|args| child(&args[0].array, name)),
            Op::Compare(comparison) => call(&|args| Ok(Arc::new(compare(*comparison, &args[0], &args[1])?))),
            Op::Not => call(&|args| Ok(Arc::new(not(args[0].array.as_boolean())?))),
            Op::IsNull => call(&|args| Ok(Arc::new(is_null(&args[0].array)?))),
            Op::In(set) => call(&|args| set.contains(&args[0].array)),
            Op::Apply(kernel) => call(&|args| (kernel.function)(args).map_err(|error| self.blamed(error))),
            Op::And | Op::Or => self.connect(batch).map(Value::rows),
            Op::Coalesce => self.coalesce(batch).map(Value::rows),
            Op::If => self.choose(batch).map(Value::rows),
            Op::Aggregate(_) | Op::Window(_) => {
                bail!("{self} needs a query: a scan or a batch filter works row by row")
            }
        }
    }

    /// Names the columns whose values made this fail. A query's own have no names worth showing.
    fn blamed(&self, error: Error) -> Error {
        let names = self.columns().into_iter().filter(|(name, _)| !name.starts_with('\0'));
        let names: Vec<String> = names.map(|(name, _)| format!("{name:?}")).collect();
        match error {
            Error::Invalid(cause) if !names.is_empty() => invalid!("column {}: {cause}", names.join(" or ")),
            other => other,
        }
    }

    /// Evaluates for the `wanted` rows. It may give anything for the others, but they never make it fail.
    fn evaluate_where(&self, batch: &RecordBatch, wanted: &BooleanBuffer) -> Result<ArrayRef> {
        if !self.is_fallible() || wanted.count_set_bits() == wanted.len() {
            return self.evaluate(batch);
        }
        let columns =
            self.columns().iter().map(|(name, _)| batch.schema_ref().index_of(name)).collect::<Result<Vec<_>, _>>()?;
        let values = self.evaluate(&keep(&batch.project(&columns)?, wanted.clone())?)?;
        let mut places = vec![0u32; wanted.len()];
        wanted.set_indices().zip(0..).for_each(|(row, place)| places[row] = place);
        Ok(arrow::compute::take(
            &values,
            &arrow::array::UInt32Array::new(places.into(), Some(NullBuffer::new(wanted.clone()))),
            None,
        )?)
    }

    fn connect(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let is_and = self.op == Op::And;
        let mut result = self.args[0].evaluate(batch)?.as_boolean().clone();
        for arg in &self.args[1..] {
            let decided = if is_and { is_true(&not(&result)?) } else { is_true(&result) };
            if decided.count_set_bits() == decided.len() {
                break;
            }
            let next = arg.evaluate_where(batch, &!&decided)?;
            result =
                if is_and { and_kleene(&result, next.as_boolean())? } else { or_kleene(&result, next.as_boolean())? };
        }
        Ok(Arc::new(result))
    }

    fn coalesce(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        self.args[1..].iter().try_fold(self.args[0].evaluate(batch)?, |found, next| {
            if found.logical_null_count() == 0 {
                return Ok(found);
            }
            let missing = is_null(&found)?;
            Ok(arrow::compute::kernels::zip::zip(&missing, &next.evaluate_where(batch, missing.values())?, &found)?)
        })
    }

    fn choose(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let rows = batch.num_rows();
        let mut open = BooleanBuffer::new_set(rows);
        let (mut branches, mut picks) = (Vec::new(), vec![(0, 0); rows]);
        for pair in self.args.chunks(2) {
            let taken = match pair {
                [condition, _] => &is_true(condition.evaluate_where(batch, &open)?.as_boolean()) & &open,
                _ => open.clone(),
            };
            open = &open & &!&taken;
            let value = &pair[pair.len() - 1];
            let step = usize::from(value.as_literal().is_none());
            taken.set_indices().for_each(|row| picks[row] = (branches.len(), row * step));
            branches.push(value.as_literal().cloned().map_or_else(|| value.evaluate_where(batch, &taken), Ok)?);
        }
        Ok(interleave(&branches.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &picks)?)
    }
}

fn keep(batch: &RecordBatch, rows: BooleanBuffer) -> Result<RecordBatch> {
    Ok(filter_record_batch(batch, &BooleanArray::new(rows, None))?)
}

/// A field of a nil struct is nil.
fn child(parent: &ArrayRef, name: &str) -> Result<ArrayRef> {
    let child = parent.as_struct().column_by_name(name).ok_or_else(|| invalid!("unknown field {name:?}"))?;
    if parent.null_count() == 0 || *child.data_type() == DataType::Null {
        return Ok(child.clone());
    }
    Ok(make_array(child.to_data().into_builder().nulls(NullBuffer::union(parent.nulls(), child.nulls())).build()?))
}
