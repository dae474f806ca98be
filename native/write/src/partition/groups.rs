//! Which rows have the same keys.

use std::hash::Hash;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use ex_arrow_scan::Result;
use ex_arrow_scan::types::native_values;
use hashbrown::HashMap;

/// For each distinct key, in order of first appearance, its rows in ascending order.
pub(super) fn rows_by_key(keys: &[&ArrayRef], rows: usize) -> Result<Vec<UInt32Array>> {
    let mut codes: Option<Vec<u32>> = None;
    for key in keys {
        let own = column_codes(key)?;
        codes = Some(match codes {
            Some(codes) => number(codes.into_iter().zip(own)),
            None => own,
        });
    }
    let Some(codes) = codes else {
        return Ok(vec![UInt32Array::from_iter_values(0..rows as u32)]);
    };
    let mut counts = vec![0; codes.iter().max().map_or(0, |last| *last as usize + 1)];
    codes.iter().for_each(|code| counts[*code as usize] += 1);
    let mut groups: Vec<Vec<u32>> = counts.into_iter().map(Vec::with_capacity).collect();
    codes.iter().zip(0..).for_each(|(code, row)| groups[*code as usize].push(row));
    Ok(groups.into_iter().map(UInt32Array::from).collect())
}

/// Equal values get equal numbers, counted from zero.
fn column_codes(column: &ArrayRef) -> Result<Vec<u32>> {
    let codes = match (column.data_type(), column.data_type().primitive_width()) {
        (_, Some(4)) => number(native_values::<u32>(column).iter().copied()),
        (_, Some(8)) => number(native_values::<u64>(column).iter().copied()),
        (DataType::Utf8View, _) => {
            let texts = column.as_string_view();
            // A view of up to 12 bytes holds the text itself.
            if texts.views().iter().all(|view| *view as u32 <= 12) {
                number(texts.views().iter().copied())
            } else {
                number(texts.iter())
            }
        }
        (DataType::Boolean | DataType::Int8 | DataType::Int16 | DataType::UInt8 | DataType::UInt16, _) => {
            return column_codes(&cast(column, &DataType::Int32)?);
        }
        _ => return column_codes(&cast(column, &DataType::Utf8View)?),
    };
    // The value under a nil is arbitrary.
    Ok(match column.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            number(codes.into_iter().zip(nulls).map(|(code, is_valid)| if is_valid { code } else { u32::MAX }))
        }
        None => codes,
    })
}

fn number<K: Hash + Eq>(values: impl Iterator<Item = K>) -> Vec<u32> {
    let mut known = HashMap::with_capacity(256);
    let code = |value| {
        let next = known.len() as u32;
        *known.entry(value).or_insert(next)
    };
    values.map(code).collect()
}
