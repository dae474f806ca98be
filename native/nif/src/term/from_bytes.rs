//! Arrays from one binary that holds their values end to end.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BinaryViewBuilder, BooleanArray, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use ex_arrow_scan::types::Describe;
use ex_arrow_scan::{Result, bail, invalid};

pub fn from_bytes(bytes: &[u8], data_type: DataType, rows: usize) -> Result<ArrayRef> {
    let width = match data_type {
        DataType::Utf8View | DataType::BinaryView => return with_lengths(bytes, &data_type, rows),
        DataType::Boolean => 1,
        _ => data_type
            .primitive_width()
            .ok_or_else(|| invalid!("{} has no fixed width; use from_lists/1", Describe(&data_type)))?,
    };
    if Some(bytes.len()) != rows.checked_mul(width) {
        bail!(
            "the binary has {} bytes, but {rows} rows of {} take {width} bytes each",
            bytes.len(),
            Describe(&data_type)
        );
    }
    if data_type == DataType::Boolean {
        return Ok(Arc::new(bytes.iter().map(|byte| Some(*byte != 0)).collect::<BooleanArray>()));
    }
    Ok(make_array(ArrayData::builder(data_type).len(rows).add_buffer(Buffer::from_slice_ref(bytes)).build()?))
}

/// Each value follows its length, in 32 bits, little-endian.
fn with_lengths(mut bytes: &[u8], data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    let mismatch = || invalid!("the binary is not {rows} values, each after its length in 32 bits, little-endian");
    let mut values = BinaryViewBuilder::with_capacity(rows.min(bytes.len() / 4));
    for _ in 0..rows {
        let (length, rest) = bytes.split_first_chunk().ok_or_else(mismatch)?;
        let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(mismatch)?;
        values.try_append_value(value)?;
        bytes = rest;
    }
    match (bytes, data_type) {
        ([], DataType::BinaryView) => Ok(Arc::new(values.finish())),
        ([], _) => Ok(Arc::new(values.finish().to_string_view().map_err(|_| invalid!("a value is not UTF-8"))?)),
        _ => Err(mismatch()),
    }
}
