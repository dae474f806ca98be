//! Packs the sort keys of a row into one integer, its *digit*. Each key takes only the bits in
//! which its values differ. A row with a smaller digit comes first.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::datatypes::{DataType, Decimal128Type};
use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::keys::{fill_nils, text_of, words_of};
use ex_arrow_scan::node::pool;
use ex_arrow_scan::node::simd::vectorized;
use ex_arrow_scan::types::native_values;

const SIGN: u64 = 1 << 63;

pub struct Digits {
    parts: Vec<Part>,
    /// Every digit is below two to this power.
    pub bits: u32,
    /// Rows with equal digits have equal keys.
    pub is_exact: bool,
}

/// The share of one key.
struct Part {
    /// Leading bytes that all its text has in common.
    shared: usize,
    /// The word that comes first.
    origin: u64,
    descending: bool,
    /// Low bits that are the same in all words, or for which there is no room.
    shift: u32,
    width: u32,
    nil: u64,
}

/// What is known of the words of some rows.
#[derive(Clone, Copy)]
struct Extent {
    least: u64,
    most: u64,
    any: u64,
    all: u64,
    has_nils: bool,
    is_exact: bool,
}

impl Extent {
    const EMPTY: Self = Self { least: u64::MAX, most: 0, any: 0, all: u64::MAX, has_nils: false, is_exact: true };

    #[inline(always)]
    fn with(self, word: u64) -> Self {
        Self {
            least: self.least.min(word),
            most: self.most.max(word),
            any: self.any | word,
            all: self.all & word,
            ..self
        }
    }

    fn of(array: &ArrayRef, shared: usize) -> Option<Self> {
        let (words, is_exact) = words(array, shared)?;
        let start = Self { has_nils: array.null_count() > 0, is_exact, ..Self::EMPTY };
        Some(match array.nulls() {
            Some(nulls) => nulls.valid_indices().map(|row| words[row]).fold(start, Self::with),
            None => vectorized(
                #[inline(always)]
                || {
                    let mut extent = start;
                    for word in &words {
                        extent = extent.with(*word);
                    }
                    extent
                },
            ),
        })
    }

    fn union(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            any: self.any | other.any,
            all: self.all & other.all,
            has_nils: self.has_nils || other.has_nils,
            is_exact: self.is_exact && other.is_exact,
        }
    }
}

/// The bytes from `depth` on, padded with zeros.
#[inline]
pub fn eight_bytes(bytes: &[u8], depth: usize) -> u64 {
    let rest = bytes.get(depth..).unwrap_or_default();
    let padded = || std::array::from_fn(|place| *rest.get(place).unwrap_or(&0));
    u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded))
}

fn shared_bytes<'a>(arrays: impl Iterator<Item = &'a ArrayRef>) -> usize {
    let texts: Vec<BinaryViewArray> = arrays.map_while(text_of).collect();
    let mut values = texts.iter().flatten().flatten();
    let mut shared = values.next().unwrap_or_default();
    while !shared.is_empty()
        && let Some(value) = values.next()
    {
        if !value.starts_with(shared) {
            shared = &shared[..shared.iter().zip(value).take_while(|(left, right)| left == right).count()];
        }
    }
    shared.len()
}

#[inline(always)]
fn float_word(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { u64::MAX } else { bits ^ (((bits as i64) >> 63) as u64 | SIGN) }
}

/// Integers that never contradict the order of the values, and whether they tell all values apart.
fn words(array: &ArrayRef, shared: usize) -> Option<(Vec<u64>, bool)> {
    let mut is_exact = true;
    let words = match array.data_type() {
        DataType::Float64 => native_values::<f64>(array).iter().map(|value| float_word(*value)).collect(),
        DataType::Float32 => native_values::<f32>(array).iter().map(|value| float_word((*value).into())).collect(),
        DataType::Float16 => return None,
        DataType::Decimal128(..) => {
            let word = |value: &i128| {
                is_exact &= i64::try_from(*value).is_ok();
                (*value).clamp(i64::MIN.into(), i64::MAX.into()) as u64 ^ SIGN
            };
            array.as_primitive::<Decimal128Type>().values().iter().map(word).collect()
        }
        _ if let Some(text) = text_of(array) => {
            let word = |(row, view): (usize, &u128)| {
                let length = *view as u32 as usize;
                let word = if length <= 12 {
                    ((view >> 32).unbounded_shr(8 * shared.min(16) as u32) as u64).swap_bytes()
                } else {
                    eight_bytes(text.value(row), shared)
                };
                // Zeros at the end could be the text's own, or padding.
                is_exact &= 8 - word.trailing_zeros() as usize / 8 == length.saturating_sub(shared);
                word
            };
            text.views().iter().enumerate().map(word).collect()
        }
        unsigned if unsigned.is_unsigned_integer() => {
            let mask = u64::MAX >> (64 - 8 * unsigned.primitive_width()?);
            words_of(array)?.iter().map(|word| *word as u64 & mask).collect()
        }
        _ => words_of(array)?.iter().map(|word| *word as u64 ^ SIGN).collect(),
    };
    Some((words, is_exact))
}

impl Digits {
    /// Each of `batches` is the key columns of some rows. The result holds for those rows only.
    pub fn of(batches: &[Vec<ArrayRef>], descending: &[bool], threads: usize, run: &Run) -> Result<Self> {
        let mut digits = Self { parts: Vec::new(), bits: 0, is_exact: true };
        for (key, descending) in descending.iter().copied().enumerate() {
            let shared = shared_bytes(batches.iter().map(|keys| &keys[key]));
            let extents = pool::map(batches, threads, 4, |keys| run.check().map(|()| Extent::of(&keys[key], shared)))?;
            let Some(extent) = extents.into_iter().try_fold(Extent::EMPTY, |all, one| Some(all.union(one?))) else {
                return Ok(Self { is_exact: false, ..digits });
            };
            let alike = (extent.any ^ extent.all).trailing_zeros();
            let last =
                u128::from(extent.most.saturating_sub(extent.least).unbounded_shr(alike)) + u128::from(extent.has_nils);
            let needed = 128 - last.leading_zeros();
            let width = needed.min(64 - digits.bits);
            let origin = if descending { extent.most } else { extent.least };
            let nil = (last >> (needed - width)) as u64;
            digits.parts.push(Part { shared, origin, descending, shift: alike + needed - width, width, nil });
            digits.bits += width;
            if width < needed || !extent.is_exact {
                return Ok(Self { is_exact: false, ..digits });
            }
        }
        Ok(digits)
    }

    pub fn of_rows(&self, keys: &[ArrayRef]) -> Vec<u64> {
        let share = |(part, key): (&Part, &ArrayRef)| {
            let (mut words, _) = words(key, part.shared)?;
            let flip = if part.descending { u64::MAX } else { 0 };
            let (origin, shift) = (part.origin ^ flip, part.shift);
            words.iter_mut().for_each(|word| *word = (*word ^ flip).wrapping_sub(origin).unbounded_shr(shift));
            fill_nils(&mut words, key.nulls(), part.nil);
            Some((words, part.width))
        };
        let shares = self.parts.iter().zip(keys).filter(|(part, _)| part.width > 0).filter_map(share);
        let joined = shares.reduce(|(mut digits, _), (words, width)| {
            digits.iter_mut().zip(words).for_each(|(digit, word)| *digit = *digit << width | word);
            (digits, width)
        });
        joined.map_or_else(|| vec![0; keys[0].len()], |(digits, _)| digits)
    }
}
