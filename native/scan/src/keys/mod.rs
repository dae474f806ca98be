//! Numbers the distinct keys of rows, for `in`, groups and joins. Floats must be canonical, and
//! nil is a key like any other.

mod bitmap;
mod few;
mod packed;
mod strings;
mod words;

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};

use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
pub use bitmap::Bitmap;
use few::Codes;
use hashbrown::HashMap;
use packed::{Packed, packed};
use strings::Strings;
use words::Words;
pub use words::extent;

use crate::Result;
use crate::types::{decoded, native_values};

/// Stands for a key that the table does not have.
pub const ABSENT: u32 = u32::MAX;

/// The keys of some rows, in the cheapest form that tells them apart.
enum Encoded {
    Words(ScalarBuffer<i64>),
    Text(BinaryViewArray),
    Rows(Rows),
    /// Rows with a nil, if there are any, take the second form.
    Packed(Vec<Packed>, Option<(NullBuffer, Rows)>),
}

/// The bits of a column whose values take at most 64, as integers that are close if the values are.
pub fn words_of(array: &dyn Array) -> Option<ScalarBuffer<i64>> {
    fn widened<T: arrow::datatypes::ArrowNativeType + Into<i64>>(array: &dyn Array) -> ScalarBuffer<i64> {
        native_values::<T>(array).iter().map(|value| (*value).into()).collect()
    }
    Some(match (array.data_type(), array.data_type().primitive_width()) {
        (DataType::Boolean, _) => array.as_boolean().values().iter().map(i64::from).collect(),
        (DataType::Interval(_), _) => return None,
        (_, Some(1)) => widened::<i8>(array),
        (_, Some(2)) => widened::<i16>(array),
        (_, Some(4)) => widened::<i32>(array),
        (_, Some(8)) => native_values(array),
        _ => return None,
    })
}

/// A column of text or of binaries, as binaries.
pub fn text_of(array: &ArrayRef) -> Option<BinaryViewArray> {
    array.as_string_view_opt().map(|text| text.clone().to_binary_view()).or_else(|| array.as_binary_view_opt().cloned())
}

impl Encoded {
    /// Also gives the nil rows, unless the form has a spelling for them.
    fn of(keys: &[ArrayRef]) -> Result<(Self, Option<NullBuffer>)> {
        let keys = &keys.iter().map(decoded).collect::<Result<Vec<_>>>()?[..];
        let nulls = keys[0].nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        let rows = || {
            RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?
                .convert_columns(keys)
        };
        Ok(match keys {
            [key] if let Some(words) = words_of(key) => (Self::Words(words), nulls),
            [key] if let Some(text) = text_of(key) => (Self::Text(text), nulls),
            _ if let Some(packed) = packed(keys) => {
                let nulls = keys.iter().fold(None, |all, key| NullBuffer::union(all.as_ref(), key.nulls()));
                let rest = nulls.filter(|nulls| nulls.null_count() > 0).map(|nulls| rows().map(|rows| (nulls, rows)));
                (Self::Packed(packed, rest.transpose()?), None)
            }
            _ => (Self::Rows(rows()?), None),
        })
    }
}

/// The bytes of a row of [`Encoded::Packed`], if it has a nil.
#[inline]
fn with_nil(rest: &Option<(NullBuffer, Rows)>, row: usize) -> Option<&[u8]> {
    rest.as_ref().filter(|(nulls, _)| nulls.is_null(row)).map(|(_, rows)| rows.row(row).data())
}

/// The same for equal keys, in any batch.
pub fn hashes(keys: &[ArrayRef]) -> Result<Vec<u64>> {
    let (hasher, (encoded, nulls)) = (foldhash::quality::FixedState::default(), Encoded::of(keys)?);
    let mut hashes: Vec<u64> = match encoded {
        Encoded::Words(words) => words.iter().map(|word| hasher.hash_one(word)).collect(),
        Encoded::Text(text) => text.iter().map(|bytes| hasher.hash_one(bytes)).collect(),
        Encoded::Rows(rows) => rows.iter().map(|row| hasher.hash_one(row.data())).collect(),
        Encoded::Packed(packed, rest) => {
            let hash =
                |(row, key)| with_nil(&rest, row).map_or_else(|| hasher.hash_one(key), |bytes| hasher.hash_one(bytes));
            packed.iter().enumerate().map(hash).collect()
        }
    };
    fill_nils(&mut hashes, nulls.as_ref(), 0);
    Ok(hashes)
}

pub fn fill_nils<T: Copy>(values: &mut [T], nulls: Option<&NullBuffer>, filler: T) {
    nulls.into_iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| values[row] = filler));
}

/// The numbers that one call to [`KeyTable::intern`] gave.
#[derive(Default)]
pub struct Interned {
    /// Each row's number.
    pub numbers: Vec<u32>,
    /// For each new number in turn, a row that has it.
    pub firsts: Vec<u32>,
}

/// All calls must give keys of the same types, and there must be fewer than [`ABSENT`] keys.
#[derive(Default)]
pub struct KeyTable {
    words: Words,
    strings: Strings,
    packed: HashMap<Packed, u32>,
    nil: Option<u32>,
    count: u32,
}

/// Hands out the next number.
struct Counter<'a> {
    count: &'a mut u32,
    firsts: &'a mut Vec<u32>,
}

impl Counter<'_> {
    #[inline]
    fn next(&mut self, row: usize) -> u32 {
        self.firsts.push(row as u32);
        *self.count += 1;
        *self.count - 1
    }
}

impl KeyTable {
    /// Numbers are dense and start at zero.
    pub fn intern(&mut self, keys: &[ArrayRef]) -> Result<Interned> {
        let Some(codes) = Codes::of(keys) else { return self.intern_each(keys) };
        let mut firsts = Vec::new();
        let numbers = codes.numbers(keys, |few, rows| {
            let interned = self.intern_each(few)?;
            firsts = interned.firsts.iter().map(|place| rows[*place as usize]).collect();
            Ok(interned.numbers)
        })?;
        Ok(Interned { numbers, firsts })
    }

    fn intern_each(&mut self, keys: &[ArrayRef]) -> Result<Interned> {
        let ((encoded, nulls), rows) = (Encoded::of(keys)?, keys[0].len());
        let (mut numbers, mut firsts) = (vec![0; rows], Vec::new());
        let counter = &mut Counter { count: &mut self.count, firsts: &mut firsts };
        let present = || (0..rows).filter(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)));
        match (&encoded, &nulls) {
            (Encoded::Words(words), None) => self.words.intern(words.iter().copied().zip(0..), &mut numbers, counter),
            (Encoded::Words(words), Some(_)) => {
                self.words.intern(present().map(|row| (words[row], row)), &mut numbers, counter)
            }
            (Encoded::Text(text), _) => {
                present().for_each(|row| numbers[row] = self.strings.intern(text.value(row), || counter.next(row)))
            }
            (Encoded::Packed(packed, rest), _) => {
                for (row, key) in packed.iter().enumerate() {
                    numbers[row] = match with_nil(rest, row) {
                        Some(bytes) => self.strings.intern(bytes, || counter.next(row)),
                        None => *self.packed.entry(*key).or_insert_with(|| counter.next(row)),
                    };
                }
            }
            (Encoded::Rows(keys), _) => {
                present().for_each(|row| numbers[row] = self.strings.intern(keys.row(row).data(), || counter.next(row)))
            }
        }
        if let Some(row) = nulls.as_ref().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
            fill_nils(&mut numbers, nulls.as_ref(), *self.nil.get_or_insert_with(|| counter.next(row)));
        }
        Ok(Interned { numbers, firsts })
    }

    /// Each row's number, or [`ABSENT`].
    pub fn find(&self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        Codes::of(keys).map_or_else(|| self.find_each(keys), |codes| codes.numbers(keys, |few, _| self.find_each(few)))
    }

    fn find_each(&self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        let (encoded, nulls) = Encoded::of(keys)?;
        let mut numbers = match encoded {
            Encoded::Words(words) => self.words.find(&words),
            Encoded::Text(text) => text.iter().map(|key| key.map_or(ABSENT, |key| self.strings.find(key))).collect(),
            Encoded::Rows(rows) => rows.iter().map(|row| self.strings.find(row.data())).collect(),
            Encoded::Packed(packed, rest) => {
                let find = |(row, key): (usize, &Packed)| match with_nil(&rest, row) {
                    Some(bytes) => self.strings.find(bytes),
                    None => *self.packed.get(key).unwrap_or(&ABSENT),
                };
                packed.iter().enumerate().map(find).collect()
            }
        };
        fill_nils(&mut numbers, nulls.as_ref(), self.nil.unwrap_or(ABSENT));
        Ok(numbers)
    }

    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// Whether the keys are integers so close together that more of them will need no hashing.
    pub fn is_narrow(&self) -> bool {
        self.words.is_narrow(self.count())
    }

    pub fn bytes(&self) -> usize {
        self.words.bytes() + self.strings.bytes() + self.packed.allocation_size()
    }
}
