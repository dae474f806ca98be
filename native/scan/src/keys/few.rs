//! A shortcut for batches with few distinct keys, which are then looked up once each. Values that
//! came from one dictionary entry have the same bits, so it never reads their text.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use super::{ABSENT, fill_nils, words_of};

const FEW: usize = 512;
const SLOTS: usize = 8 * FEW;

/// Rows with one code have equal keys. Equal keys may have several codes.
pub struct Codes {
    pub codes: Vec<u32>,
    /// The first row with each code.
    pub firsts: Vec<u32>,
}

impl Codes {
    /// None if there are too many, or if the table would be as quick.
    pub fn of(keys: &[ArrayRef]) -> Option<Self> {
        if keys[0].len() <= 2 * FEW || (keys.len() == 1 && keys[0].data_type().is_primitive()) {
            return None;
        }
        keys[1..].iter().try_fold(Self::of_column(&keys[0])?, |mut all, key| {
            let next = Self::of_column(key)?;
            let width = next.firsts.len() as u32;
            all.codes.iter_mut().zip(&next.codes).for_each(|(code, next)| *code = *code * width + next);
            Self::renumbered(all.codes, all.firsts.len() * next.firsts.len())
        })
    }

    fn of_column(key: &ArrayRef) -> Option<Self> {
        let wide = |bits: u128| bits as u64 ^ ((bits >> 64) as u64).rotate_left(29);
        let mut found = match key.data_type() {
            DataType::Utf8View => Self::of_values(key.as_string_view().views(), wide),
            DataType::BinaryView => Self::of_values(key.as_binary_view().views(), wide),
            _ => Self::of_values(&words_of(key)?, |word| word as u64),
        }?;
        if key.null_count() == 0 {
            return Some(found);
        }
        // A nil may have the bits of any value.
        fill_nils(&mut found.codes, key.nulls(), found.firsts.len() as u32);
        Self::renumbered(found.codes, found.firsts.len() + 1)
    }

    /// Makes codes below `bound` dense.
    fn renumbered(mut codes: Vec<u32>, bound: usize) -> Option<Self> {
        let (mut dense, mut firsts) = (vec![ABSENT; bound], Vec::new());
        for (row, code) in codes.iter_mut().enumerate() {
            let slot = &mut dense[*code as usize];
            if *slot == ABSENT {
                *slot = (firsts.len() < FEW).then_some(firsts.len() as u32)?;
                firsts.push(row as u32);
            }
            *code = *slot;
        }
        Some(Self { codes, firsts })
    }

    fn of_values<T: Copy + PartialEq + Default>(values: &[T], fold: impl Fn(T) -> u64) -> Option<Self> {
        let (mut slots, mut firsts) = (vec![(T::default(), ABSENT); SLOTS], Vec::new());
        let (slots, mut codes) = (&mut slots[..SLOTS], vec![0; values.len()]);
        for (row, (value, code)) in values.iter().zip(&mut codes).enumerate() {
            let bits = fold(*value);
            let mut place = ((bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize;
            while slots[place].0 != *value || slots[place].1 == ABSENT {
                if slots[place].1 != ABSENT {
                    place = (place + 1) % SLOTS;
                } else if firsts.len() < FEW {
                    slots[place] = (*value, firsts.len() as u32);
                    firsts.push(row as u32);
                } else {
                    return None;
                }
            }
            *code = slots[place].1;
        }
        Some(Self { codes, firsts })
    }
}
