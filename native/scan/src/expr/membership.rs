//! The list of an `in`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::{or, sort};

use super::{Comparison, Value, canonical_floats, compare};
use crate::Result;
use crate::keys::{ABSENT, Bitmap, KeyTable, extent, words_of};
use crate::node::simd::mask;

/// Up to this many values, comparing with each is quicker than looking up.
const FEW: usize = 3;

/// A bitmap may take this many bits for each value.
const BITS_PER_VALUE: u64 = 4096;
const MAX_BITS: u64 = 64 << 20;

enum Lookup {
    Each,
    Bits(Bitmap),
    Table(Box<KeyTable>),
}

pub struct ValueSet {
    /// Sorted, not empty, and without nil.
    pub values: ArrayRef,
    lookup: Lookup,
}

impl PartialEq for ValueSet {
    fn eq(&self, other: &Self) -> bool {
        *self.values == *other.values
    }
}

fn bitmap(values: &ArrayRef) -> Option<Lookup> {
    let words = words_of(values)?;
    let (least, most) = extent(words.iter().copied())?;
    let span = Some(most.abs_diff(least)).filter(|span| *span < MAX_BITS.min(BITS_PER_VALUE * words.len() as u64))?;
    Some(Lookup::Bits(Bitmap::new(least, span, words.iter().copied())))
}

impl ValueSet {
    /// `values` must not be empty or hold nil.
    pub fn new(values: &ArrayRef) -> Result<Self> {
        let values = sort(&canonical_floats(values)?, None)?;
        let lookup = match bitmap(&values) {
            _ if values.len() <= FEW => Lookup::Each,
            Some(bits) => bits,
            None => {
                let mut table = Box::<KeyTable>::default();
                table.intern(std::slice::from_ref(&values))?;
                Lookup::Table(table)
            }
        };
        Ok(Self { values, lookup })
    }

    pub(super) fn contains(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let found = match &self.lookup {
            Lookup::Table(table) => mask(&table.find(&[canonical_floats(array)?])?, |number| number != ABSENT),
            Lookup::Bits(bits) if let Some(words) = words_of(&canonical_floats(array)?) => bits.contains(&words),
            _ => {
                let equals = |index| {
                    compare(Comparison::Eq, &Value::rows(array.clone()), &Value::scalar(self.values.slice(index, 1)))
                };
                let found = (1..self.values.len()).try_fold(equals(0)?, |found: BooleanArray, index| {
                    Ok::<_, crate::Error>(or(&found, &equals(index)?)?)
                })?;
                return Ok(Arc::new(found));
            }
        };
        Ok(Arc::new(BooleanArray::new(found, array.logical_nulls())))
    }
}
