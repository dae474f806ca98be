//! A shortcut for batches with few distinct keys, which are then looked up once each. Values that
//! came from one dictionary entry have the same bits, so it never reads their text.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::{DataType, UInt32Type};

use super::{ABSENT, fill_nils, words_of};
use crate::Result;
use crate::node::simd::vectorized;

const FEW: usize = 512;
const SLOTS: usize = 8 * FEW;

/// Rows with one code have equal keys. Equal keys may have several codes.
pub struct Codes {
    codes: Vec<u32>,
    /// Every code is below it.
    bound: usize,
}

impl Codes {
    /// None if there are too many, or if the table would be as quick.
    pub fn of(keys: &[ArrayRef]) -> Option<Self> {
        let rows = keys[0].len();
        if rows <= 2 * FEW || (keys.len() == 1 && keys[0].data_type().is_primitive()) {
            return None;
        }
        keys[1..].iter().try_fold(Self::of_column(&keys[0])?, |mut all, key| {
            let next = Self::of_column(key).filter(|next| all.bound * next.bound <= rows)?;
            let pairs = all.codes.iter_mut().zip(&next.codes);
            vectorized(
                #[inline(always)]
                || pairs.for_each(|(code, other)| *code = *code * next.bound as u32 + other),
            );
            Some(Self { bound: all.bound * next.bound, ..all })
        })
    }

    /// Gives each row the number that `look_up` gives to one row with its code. It takes those
    /// rows' keys and places.
    pub fn numbers(
        mut self,
        keys: &[ArrayRef],
        look_up: impl FnOnce(&[ArrayRef], &[u32]) -> Result<Vec<u32>>,
    ) -> Result<Vec<u32>> {
        let mut by_code = vec![ABSENT; self.bound];
        self.codes.iter().zip(0..).for_each(|(code, row)| by_code[*code as usize] = row);
        let rows = UInt32Array::from_iter_values(by_code.iter().copied().filter(|row| *row != ABSENT));
        let numbers = look_up(&take_arrays(keys, &rows, None)?, rows.values())?;
        by_code.iter_mut().filter(|row| **row != ABSENT).zip(numbers).for_each(|(slot, number)| *slot = number);
        self.codes.iter_mut().for_each(|code| *code = by_code[*code as usize]);
        Ok(self.codes)
    }

    fn of_column(key: &ArrayRef) -> Option<Self> {
        let wide = |bits: u128| bits as u64 ^ ((bits >> 64) as u64).rotate_left(29);
        let mut found = match key.data_type() {
            DataType::Dictionary(..) => key
                .as_dictionary_opt::<UInt32Type>()
                .map(|coded| Self { codes: coded.keys().values().to_vec(), bound: coded.values().len() }),
            DataType::Utf8View => Self::of_values(key.as_string_view().views(), wide),
            DataType::BinaryView => Self::of_values(key.as_binary_view().views(), wide),
            _ => Self::of_values(&words_of(key)?, |word| word as u64),
        }?;
        if key.null_count() > 0 {
            // A nil may have the bits of any value.
            fill_nils(&mut found.codes, key.nulls(), found.bound as u32);
            found.bound += 1;
        }
        Some(found)
    }

    fn of_values<T: Copy + PartialEq>(values: &[T], fold: impl Fn(T) -> u64) -> Option<Self> {
        // A slot holds a code plus one. `known` starts with a filler for the empty slots.
        let (mut slots, mut known) = ([0u16; SLOTS], Vec::with_capacity(FEW + 1));
        known.push(*values.first()?);
        let mut codes = vec![0; values.len()];
        for (value, code) in values.iter().zip(&mut codes) {
            let bits = fold(*value);
            let mut place = ((bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize;
            while known[usize::from(slots[place])] != *value || slots[place] == 0 {
                if slots[place] != 0 {
                    place = (place + 1) % SLOTS;
                } else if known.len() <= FEW {
                    slots[place] = known.len() as u16;
                    known.push(*value);
                } else {
                    return None;
                }
            }
            *code = u32::from(slots[place]) - 1;
        }
        Some(Self { codes, bound: known.len() - 1 })
    }
}
