//! A set of integers that are close together, at one bit for each that could be in it.

use arrow::buffer::BooleanBuffer;

use crate::node::simd::mask;

pub struct Bitmap {
    least: i64,
    bits: Vec<u64>,
}

impl Bitmap {
    /// `words` lie within `span` above `least`, which wraps.
    pub fn new(least: i64, span: u64, words: impl Iterator<Item = i64>) -> Self {
        let mut bits = vec![0; span as usize / 64 + 1];
        words.map(|word| word.wrapping_sub(least) as usize).for_each(|place| bits[place / 64] |= 1 << (place % 64));
        Self { least, bits }
    }

    pub fn contains(&self, words: &[i64]) -> BooleanBuffer {
        let (least, bits) = (self.least, self.bits.as_slice());
        mask(words, |word| {
            let place = word.wrapping_sub(least) as usize;
            let inside = place / 64 < bits.len();
            inside & (bits[if inside { place / 64 } else { 0 }] >> (place % 64) & 1 == 1)
        })
    }
}
