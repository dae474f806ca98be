//! The types that files hold in place of those that batches hold.

use arrow::array::{Array, ArrayRef};
use arrow::compute::{CastOptions, cast_with_options, concat};
use arrow::datatypes::{DataType, Field, Schema};
use ex_arrow_scan::types::{Describe, replace_leaves, replace_schema_leaves};
use ex_arrow_scan::{Error, Result, invalid};

/// Gives the replacement for a type that is not nested, if it has one.
pub(super) type Rule = fn(&DataType) -> Option<DataType>;

pub(super) fn replace_in_schema(schema: &Schema, mut rule: Rule) -> Schema {
    replace_schema_leaves(schema, &mut rule)
}

/// A value that does not fit is an error, never nil.
pub(super) fn convert(array: &ArrayRef, mut rule: Rule) -> Result<ArrayRef> {
    Ok(cast_with_options(
        array,
        &replace_leaves(array.data_type(), &mut rule),
        &CastOptions { safe: false, ..CastOptions::default() },
    )?)
}

/// True if the type, or any type within it, passes `test`.
pub(super) fn holds(data_type: &DataType, test: fn(&DataType) -> bool) -> bool {
    use DataType::*;
    test(data_type)
        || match data_type {
            List(inner) | FixedSizeList(inner, _) | Map(inner, _) => holds(inner.data_type(), test),
            Struct(fields) => fields.iter().any(|field| holds(field.data_type(), test)),
            _ => false,
        }
}

/// Many readers do not know views.
pub(super) fn without_views(leaf: &DataType) -> Option<DataType> {
    match leaf {
        DataType::Utf8View => Some(DataType::Utf8),
        DataType::BinaryView => Some(DataType::Binary),
        _ => None,
    }
}

/// Types that print as they are read. Instants are printed in UTC, since old local offsets have
/// seconds, which ISO 8601 cannot show.
pub(super) fn printable(leaf: &DataType) -> Option<DataType> {
    match leaf {
        DataType::Timestamp(unit, Some(_)) => Some(DataType::Timestamp(*unit, Some("+00:00".into()))),
        DataType::Date64 => Some(DataType::Date32),
        DataType::Duration(_) => Some(DataType::Int64),
        DataType::Float16 => Some(DataType::Float32),
        _ => None,
    }
}

/// A column that is not nested, as a string view array.
pub(crate) fn as_text(array: &ArrayRef) -> Result<ArrayRef> {
    convert(&convert(array, printable)?, |_| Some(DataType::Utf8View))
}

pub(super) fn join(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
}

pub(crate) fn refuse(field: &Field, format: &str, instead: &str) -> Error {
    invalid!(
        "the column {:?} is {}, which {format} cannot hold; leave it out, or write {instead}",
        field.name(),
        Describe(field.data_type())
    )
}

pub(super) fn in_column(field: &Field) -> impl Fn(Error) -> Error {
    move |error| invalid!("in the column {:?}: {error}", field.name())
}
