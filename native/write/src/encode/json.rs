//! Values as JSON.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use ex_arrow_scan::Result;

use super::types::{convert, holds, printable, refuse};

pub(super) fn check(schema: &Schema, format: &str) -> Result<()> {
    let is_foreign = |data_type: &DataType| match data_type {
        DataType::Map(entries, _) => {
            !matches!(entries.data_type(), DataType::Struct(pair) if pair[0].data_type() == &DataType::Utf8View)
        }
        other => matches!(other, DataType::Interval(_)),
    };
    match schema.fields().iter().find(|field| holds(field.data_type(), is_foreign)) {
        Some(field) => Err(refuse(field, format, "IPC")),
        None => Ok(()),
    }
}

/// Times become text here, because the library would print the words of an error in place of
/// one that is out of range.
pub(super) fn prepare(column: &ArrayRef) -> Result<ArrayRef> {
    convert(&convert(column, printable)?, |leaf| leaf.is_temporal().then_some(DataType::Utf8View))
}

/// Calls `take` for each value of a prepared array, with `None` for nil.
pub(super) fn print_rows(array: &dyn Array, take: &mut dyn FnMut(Option<&[u8]>)) -> Result<()> {
    let options = EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(NonFinite));
    let field = Arc::new(Field::new("", array.data_type().clone(), true));
    let (mut encoder, mut text) = (make_encoder(&field, array, &options)?, Vec::new());
    for row in 0..array.len() {
        if encoder.is_null(row) {
            take(None);
        } else {
            text.clear();
            encoder.encode(row, &mut text);
            take(Some(&text));
        }
    }
    Ok(())
}

/// JSON has no NaN or infinity, and the library would turn them into null. They are written as
/// Python writes them, which pyarrow and DuckDB read too.
#[derive(Debug)]
struct NonFinite;

struct Floats {
    values: Float64Array,
    is_single: bool,
}

impl EncoderFactory for NonFinite {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let values: Float64Array = cast(array, &DataType::Float64)?.as_primitive().clone();
        let is_needed = values.values().iter().any(|value| !value.is_finite());
        let floats = Floats { values, is_single: array.data_type() == &DataType::Float32 };
        Ok(is_needed.then(|| NullableEncoder::new(Box::new(floats), array.nulls().cloned())))
    }
}

impl Encoder for Floats {
    fn encode(&mut self, row: usize, into: &mut Vec<u8>) {
        let text = match self.values.value(row) {
            f64::INFINITY => "Infinity".to_owned(),
            f64::NEG_INFINITY => "-Infinity".to_owned(),
            value if self.is_single => format!("{:?}", value as f32),
            value => format!("{value:?}"),
        };
        into.extend_from_slice(text.as_bytes());
    }
}
