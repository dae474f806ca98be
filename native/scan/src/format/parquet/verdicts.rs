//! A term of the filter, evaluated once on a dictionary and then applied to codes.

use arrow::array::{Array, UInt32Array};
use arrow::buffer::BooleanBuffer;

use crate::node::simd;

/// What a term says of each value in its column's dictionary, and of nil.
pub struct Verdicts {
    pub of_codes: Vec<bool>,
    pub of_nil: bool,
    pub any: bool,
}

impl Verdicts {
    pub fn apply(&self, codes: &UInt32Array) -> BooleanBuffer {
        let passed = if self.of_codes.len() <= 64 {
            let table = self.of_codes.iter().rev().fold(0u64, |table, passes| table << 1 | u64::from(*passes));
            simd::mask(codes.values(), |code| table.wrapping_shr(code) & 1 == 1)
        } else {
            let last = self.of_codes.len() - 1;
            simd::mask(codes.values(), |code| self.of_codes[(code as usize).min(last)])
        };
        match codes.nulls() {
            None => passed,
            Some(nulls) if self.of_nil => &passed | &!nulls.inner(),
            Some(nulls) => &passed & nulls.inner(),
        }
    }
}
