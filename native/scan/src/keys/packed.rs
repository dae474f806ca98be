//! Several keys that fit in 128 bits together.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use super::words_of;

/// Two words take less room in a table than one integer that is aligned to 16 bytes.
pub type Packed = [u64; 2];

/// A row with a nil may get any value.
pub fn packed(keys: &[ArrayRef]) -> Option<Vec<Packed>> {
    let bits = |key: &ArrayRef| match key.data_type() {
        DataType::Boolean => Some(1),
        other => other.primitive_width().map(|bytes| 8 * bytes),
    };
    let widths: Vec<usize> = keys.iter().map(bits).collect::<Option<_>>()?;
    if widths.iter().sum::<usize>() > 128 {
        return None;
    }
    let mut all = vec![0u128; keys[0].len()];
    for (key, width) in keys.iter().zip(widths) {
        let (words, mask) = (words_of(key)?, u64::MAX >> (64 - width));
        all.iter_mut().zip(words.iter()).for_each(|(all, word)| *all = *all << width | u128::from(*word as u64 & mask));
    }
    Some(all.iter().map(|all| [*all as u64, (all >> 64) as u64]).collect())
}
