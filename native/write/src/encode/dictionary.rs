//! Whether a column repeats enough for a dictionary. Finding out by building one takes longer
//! than the rest of a column's encoding.

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use hashbrown::{DefaultHashBuilder, HashSet};

const SAMPLE: usize = 2048;

/// Counts repeats in a sample. If each value occurs `r` times among `n` rows, a random sample of
/// `s` has about `s² (r - 1) / 2n` equal pairs; a dictionary pays from about `r` = 2.
pub(super) fn pays(arrays: &[ArrayRef]) -> bool {
    let rows: usize = arrays.iter().map(|array| array.len()).sum();
    let width = arrays[0].data_type().primitive_width();
    if rows < 2 * SAMPLE
        || (width.is_none() && !matches!(arrays[0].data_type(), DataType::Utf8View | DataType::BinaryView))
    {
        return true;
    }
    // A fixed sequence, so that the same rows always give the same file.
    let mut state = 0u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % rows
    };
    let mut picks: Vec<usize> = (0..SAMPLE).map(|_| random()).collect();
    picks.sort_unstable();
    picks.dedup();

    let (hasher, mut seen, mut sampled) = (DefaultHashBuilder::default(), HashSet::with_capacity(SAMPLE), 0);
    let (mut picks, mut start) = (picks.into_iter().peekable(), 0);
    for array in arrays {
        let data = array.to_data();
        while let Some(row) = picks.next_if(|pick| *pick < start + array.len()).map(|pick| pick - start) {
            let value = match (width, array.data_type()) {
                _ if array.is_null(row) => continue,
                (Some(width), _) => &data.buffers()[0][(data.offset() + row) * width..][..width],
                (_, DataType::Utf8View) => array.as_string_view().value(row).as_bytes(),
                _ => array.as_binary_view().value(row),
            };
            seen.insert(hasher.hash_one(value));
            sampled += 1;
        }
        start += array.len();
    }
    let present = rows - arrays.iter().map(|array| array.null_count()).sum::<usize>();
    (sampled - seen.len()) * present * 2 >= sampled * sampled || seen.len() * 2 < sampled
}
