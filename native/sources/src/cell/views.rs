//! The views and the one buffer of a text or binary column.

use std::sync::Arc;

use arrow::array::{BinaryViewArray, ByteView};
use arrow::buffer::{Buffer, NullBuffer};

/// Arrow's builder does the same at about half the speed: it handles many buffers and deduplication.
#[derive(Default)]
pub struct Views {
    views: Vec<u128>,
    bytes: Vec<u8>,
}

impl Views {
    #[inline(always)]
    pub fn push(&mut self, value: &[u8]) {
        let length = value.len();
        let word = |at: usize| u32::from_le_bytes([value[at], value[at + 1], value[at + 2], value[at + 3]]);
        let placed_word = |at: usize| u128::from(word(at)) << (8 * at);
        let placed_byte = |at: usize| u32::from(value[at]) << (8 * at);
        // Overlapping loads cover a short value without a call to memcpy.
        let inline = match length {
            0 => 0,
            1..4 => u128::from(placed_byte(0) | placed_byte(length / 2) | placed_byte(length - 1)),
            4..8 => placed_word(0) | placed_word(length - 4),
            8..=12 => placed_word(0) | placed_word(4) | placed_word(length - 4),
            _ => {
                let view = ByteView {
                    length: length as u32,
                    prefix: word(0),
                    buffer_index: 0,
                    offset: self.bytes.len() as u32,
                };
                self.bytes.extend_from_slice(value);
                return self.views.push(view.as_u128());
            }
        };
        self.views.push((inline << 32) | length as u128);
    }

    /// Makes room for `factor` times what it holds.
    pub fn grow(&mut self, factor: f64) {
        grow(&mut self.views, factor);
        grow(&mut self.bytes, factor);
    }

    pub fn finish(mut self, nulls: Option<NullBuffer>) -> BinaryViewArray {
        assert!(
            i32::try_from(self.bytes.len()).is_ok()
                && nulls.as_ref().is_none_or(|nulls| nulls.len() == self.views.len())
        );
        self.bytes.shrink_to_fit();
        let buffers: Arc<[Buffer]> =
            if self.bytes.is_empty() { Arc::new([]) } else { Arc::new([Buffer::from_vec(self.bytes)]) };
        // SAFETY: `push` made each view from the bytes that it put in buffer 0, and by the
        // assertion no length or offset was cut short.
        unsafe { BinaryViewArray::new_unchecked(self.views.into(), buffers, nulls) }
    }
}

pub fn grow<T>(values: &mut Vec<T>, factor: f64) {
    values.reserve_exact(((values.len() as f64 * factor) as usize).saturating_sub(values.len()));
}
