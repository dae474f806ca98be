//! Building and reshaping arrays of canonical types.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, GenericByteViewArray, RecordBatch, RecordBatchOptions, UInt32Array, make_array,
};
use arrow::buffer::ScalarBuffer;
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeType, ByteViewType, DataType, FieldRef, Schema, SchemaRef};

use crate::Result;

/// Binds `$native` to the Rust type of a fixed-width Arrow type and evaluates `$body`.
#[macro_export]
macro_rules! with_native {
    ($data_type:expr, $native:ident => $body:expr, _ => $otherwise:expr) => {{
        use arrow::datatypes::DataType as D;
        match $data_type {
            D::Int8 => {
                type $native = i8;
                $body
            }
            D::Int16 => {
                type $native = i16;
                $body
            }
            D::Int32 | D::Date32 | D::Time32(_) => {
                type $native = i32;
                $body
            }
            D::Int64 | D::Date64 | D::Time64(_) | D::Timestamp(..) | D::Duration(_) => {
                type $native = i64;
                $body
            }
            D::UInt8 => {
                type $native = u8;
                $body
            }
            D::UInt16 => {
                type $native = u16;
                $body
            }
            D::UInt32 => {
                type $native = u32;
                $body
            }
            D::UInt64 => {
                type $native = u64;
                $body
            }
            D::Decimal128(..) => {
                type $native = i128;
                $body
            }
            D::Float32 => {
                type $native = f32;
                $body
            }
            D::Float64 => {
                type $native = f64;
                $body
            }
            _ => $otherwise,
        }
    }};
}

/// A batch that may have no columns.
pub fn batch_of(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

/// Like [`batch_of`], where a column may be dictionary codes for its field's values.
pub fn coded_batch_of(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    if columns.iter().all(|column| column.as_any_dictionary_opt().is_none()) {
        return batch_of(schema, columns, rows);
    }
    let field =
        |(field, column): (&FieldRef, &ArrayRef)| field.as_ref().clone().with_data_type(column.data_type().clone());
    batch_of(Arc::new(Schema::new(schema.fields().iter().zip(&columns).map(field).collect::<Vec<_>>())), columns, rows)
}

/// The values that dictionary codes stand for. Any other array stays as it is.
pub fn decoded(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(array
        .as_any_dictionary_opt()
        .map_or_else(|| Ok(array.clone()), |coded| take(coded.values(), coded.keys(), None))?)
}

/// The values of a fixed-width array, whatever they mean.
pub fn native_values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// The same bits under another type of the same width.
pub fn retype(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(to.clone()).build()?))
}

/// The first value of `value`, `rows` times.
pub fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    let data_type = value.data_type();
    if value.is_valid(0) {
        with_native!(data_type, T => {
            let values = vec![native_values::<T>(value)[0]; rows];
            return Ok(make_array(ArrayData::builder(data_type.clone()).len(rows).add_buffer(values.into()).build()?));
        }, _ => ());
    }
    Ok(take(value, &UInt32Array::from_value(0, rows), None)?)
}

/// Copies text out of the pages that it was read from, when those are mostly other rows' text.
pub fn compact(array: &ArrayRef) -> ArrayRef {
    fn views<T: ByteViewType>(views: &GenericByteViewArray<T>) -> Option<ArrayRef> {
        let kept: usize = views.data_buffers().iter().map(|buffer| buffer.capacity().max(buffer.len())).sum();
        (kept > 0 && kept > 2 * views.total_buffer_bytes_used()).then(|| Arc::new(views.gc()) as ArrayRef)
    }
    let compacted = match array.data_type() {
        DataType::Utf8View => views(array.as_string_view()),
        DataType::BinaryView => views(array.as_binary_view()),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let children =
                data.child_data().iter().map(|child| compact(&make_array(child.clone())).to_data()).collect();
            // SAFETY: each child has the type, length and values of the valid child that it replaces.
            Some(make_array(unsafe { data.into_builder().child_data(children).build_unchecked() }))
        }
        _ => None,
    };
    compacted.unwrap_or_else(|| array.clone())
}

pub fn compact_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    batch_of(batch.schema(), batch.columns().iter().map(compact).collect(), batch.num_rows())
}
