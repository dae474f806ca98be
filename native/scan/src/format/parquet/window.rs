//! The rows of a row group that are being filtered and decoded.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::take;

use crate::Result;
use crate::node::simd;

/// A column that a term has read, for the rows that are left.
pub enum Decoded {
    Values(ArrayRef),
    Codes(ArrayRef),
}

/// The rows in hand: `count` of `rows`, which `picks` name unless they are all of them.
pub struct Window {
    pub rows: Range<usize>,
    /// They count from `rows.start`.
    pub picks: Option<ScalarBuffer<u32>>,
    pub count: usize,
    pub decoded: Vec<Option<Decoded>>,
    /// Later rows of the row group are unlikely to be wanted.
    pub may_be_last: bool,
}

impl Window {
    pub fn narrow(&mut self, passed: &BooleanBuffer, is_needed: impl Fn(usize) -> bool) -> Result<()> {
        let kept = UInt32Array::from(simd::indices(passed));
        let among = |picks: &ScalarBuffer<u32>| {
            kept.values().iter().map(|place| picks[*place as usize]).collect::<Vec<_>>().into()
        };
        self.picks = Some(self.picks.as_ref().map_or_else(|| kept.values().clone(), among));
        for (place, decoded) in self.decoded.iter_mut().enumerate() {
            match decoded {
                Some(Decoded::Values(array) | Decoded::Codes(array)) if is_needed(place) => {
                    *array = take(array, &kept, None)?
                }
                _ => *decoded = None,
            }
        }
        Ok(())
    }

    /// Whether the picks are so few, or stop so long before the end, that no more seem to follow.
    pub fn has_run_dry(&self) -> bool {
        match self.picks.as_deref() {
            Some([_] | [_, _]) => true,
            Some([first, .., last]) => (self.rows.len() - *last as usize) * self.count > 16 * (last - first) as usize,
            _ => false,
        }
    }
}
