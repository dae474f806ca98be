//! The key columns of a join. Several narrow ones become one integer, which is quicker to look up.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::buffer::NullBuffer;
use ex_arrow_scan::keys::{extent, words_of};
use ex_arrow_scan::node::simd::mask;

use crate::plan::JoinKeys;

pub fn columns_named(batch: &RecordBatch, names: &[String]) -> Vec<ArrayRef> {
    names.iter().filter_map(|name| batch.column_by_name(name).cloned()).collect()
}

/// The least value and the number of possible values of each key on the build side. Empty if the
/// keys stay as they are.
#[derive(Default)]
pub struct Ranges(Vec<(i64, u64)>);

impl Ranges {
    pub fn of(build: &[RecordBatch], keys: &JoinKeys) -> Self {
        let range = |name: &String| {
            let ends = |batch: &RecordBatch| Some(extent(words_of(batch.column_by_name(name)?)?.iter().copied()));
            let ends: Vec<_> = build.iter().map(ends).collect::<Option<_>>()?;
            let (least, most) = extent(ends.into_iter().flatten().flat_map(<[i64; 2]>::from))?;
            Some((least, most.abs_diff(least).checked_add(1)?))
        };
        let fits =
            |ranges: &Vec<(i64, u64)>| ranges.iter().try_fold(1u64, |all, (_, size)| all.checked_mul(*size)).is_some();
        if keys.left.len() < 2 || keys.nils_equal {
            return Self::default();
        }
        Self(keys.left.iter().map(range).collect::<Option<_>>().filter(fits).unwrap_or_default())
    }

    /// A row that can match nothing, for a nil or a value out of range, gets a nil.
    pub fn keys(&self, batch: &RecordBatch, names: &[String]) -> Vec<ArrayRef> {
        let keys = columns_named(batch, names);
        if self.0.is_empty() {
            return keys;
        }
        let (mut joined, mut nulls) = (vec![0i64; batch.num_rows()], None);
        for (key, (least, size)) in keys.iter().zip(self.0.iter().copied()) {
            let words = words_of(key).expect("both sides' keys have the same types");
            let inside = NullBuffer::new(mask(&words, |word| (word.wrapping_sub(least) as u64) < size));
            nulls = NullBuffer::union(NullBuffer::union(nulls.as_ref(), Some(&inside)).as_ref(), key.nulls());
            for (joined, word) in joined.iter_mut().zip(words.iter()) {
                *joined = joined.wrapping_mul(size as i64).wrapping_add(word.wrapping_sub(least));
            }
        }
        vec![Arc::new(Int64Array::new(joined.into(), nulls))]
    }
}
