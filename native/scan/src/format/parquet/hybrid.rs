//! Parquet's mix of repeated and bit-packed runs, with access to single values.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use bytes::Bytes;

use super::thrift::Cursor;
use crate::node::simd::{prefetch, vectorized};
use crate::{Result, bail, invalid};

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// From this byte on.
    Packed(usize),
}

/// Only moves forward.
pub struct Hybrid {
    bytes: Bytes,
    width: usize,
    next_header: usize,
    run: Run,
    /// The indices of the values in `run`.
    start: usize,
    end: usize,
}

impl Hybrid {
    pub fn new(bytes: Bytes, width: usize) -> Result<Self> {
        if width > 32 {
            bail!("a page is damaged: its codes claim {width} bits");
        }
        Ok(Self { bytes, width, next_header: 0, run: Run::Repeated(0), start: 0, end: 0 })
    }

    #[inline]
    fn seek(&mut self, index: usize) -> Result<()> {
        while index >= self.end {
            self.next_run().ok_or_else(|| invalid!("a page is damaged: it ends before its last value"))?;
        }
        Ok(())
    }

    #[inline]
    fn next_run(&mut self) -> Option<()> {
        let mut cursor = Cursor::new(&self.bytes, self.next_header);
        let header = u32::try_from(cursor.varint()?).ok()? as usize;
        let (at, mut count) = (cursor.position, header >> 1);
        if header & 1 == 1 {
            // Some writers cut the last run short of a whole group of eight.
            let length = (count * self.width).min(self.bytes.len() - at);
            count = if length == count * self.width { count * 8 } else { length * 8 / self.width };
            (self.run, self.next_header) = (Run::Packed(at), at + length);
            // Each header is found from the one before, but runs tend to have one length.
            prefetch(&self.bytes, self.next_header + 4 * (length + 1));
        } else {
            self.next_header = at + self.width.div_ceil(8);
            let value =
                self.bytes.get(at..self.next_header)?.iter().rev().fold(0, |value, byte| value << 8 | u32::from(*byte));
            self.run = Run::Repeated(value);
        }
        (self.start, self.end) = (self.end, self.end + count);
        Some(())
    }

    #[inline]
    fn packed(&self, at: usize, index: usize) -> u32 {
        let bit = (index - self.start) * self.width;
        let rest = &self.bytes[at + bit / 8..];
        let word = rest.first_chunk().map_or_else(
            || rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
            |word| u64::from_le_bytes(*word),
        );
        ((word >> (bit % 8)) & ((1 << self.width) - 1)) as u32
    }

    #[inline]
    pub fn get(&mut self, index: usize) -> Result<u32> {
        self.seek(index)?;
        Ok(match self.run {
            Run::Repeated(value) => value,
            Run::Packed(at) => self.packed(at, index),
        })
    }

    /// Fills `into` with the values from `index` on.
    pub fn read(&mut self, mut index: usize, mut into: &mut [u32]) -> Result<()> {
        while !into.is_empty() {
            self.seek(index)?;
            let (part, rest) = into.split_at_mut(into.len().min(self.end - index));
            match self.run {
                Run::Repeated(value) => part.fill(value),
                Run::Packed(at) => {
                    let skipped = index - self.start;
                    let head = (skipped.next_multiple_of(8) - skipped).min(part.len());
                    let source = self.bytes.get(at + (skipped + head) / 8 * self.width..).unwrap_or_default();
                    let done = head + unpack(self.width, source, &mut part[head..]);
                    for place in (0..head).chain(done..part.len()) {
                        part[place] = self.packed(at, index + place);
                    }
                }
            }
            (index, into) = (index + part.len(), rest);
        }
        Ok(())
    }

    /// The first `count` one-bit values, or nothing if all are set.
    pub fn bits(mut self, count: usize) -> Result<Option<BooleanBuffer>> {
        self.seek(0)?;
        if self.end >= count && matches!(self.run, Run::Repeated(1)) {
            return Ok(None);
        }
        let mut bits = BooleanBufferBuilder::new(count.min(1 << 20));
        while bits.len() < count {
            self.seek(bits.len())?;
            let length = self.end.min(count) - self.start;
            match self.run {
                Run::Repeated(value @ 0..=1) => bits.append_n(length, value == 1),
                Run::Repeated(_) => bail!("a page is damaged: a level is out of range"),
                Run::Packed(at) => bits.append_packed_range(0..length, &self.bytes[at..]),
            }
        }
        Ok(Some(bits.finish()).filter(|bits| bits.count_set_bits() < count))
    }
}

/// Unpacks as many whole groups of eight as can be read a word at a time. Gives the values done.
fn unpack(width: usize, source: &[u8], into: &mut [u32]) -> usize {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => groups::<$width>(source, into),)*
                _ => 0,
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24)
}

fn groups<const WIDTH: usize>(source: &[u8], into: &mut [u32]) -> usize {
    let count = (into.len() / 8).min(source.len().saturating_sub(8) / WIDTH);
    vectorized(
        #[inline(always)]
        || {
            for (index, group) in into.as_chunks_mut::<8>().0[..count].iter_mut().enumerate() {
                let bytes = &source[index * WIDTH..][..WIDTH + 8];
                let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"));
                for (place, value) in group.iter_mut().enumerate() {
                    let bit = place * WIDTH;
                    let shifted = if WIDTH <= 8 { word(0) >> bit } else { word(bit / 8) >> (bit % 8) };
                    *value = shifted as u32 & ((1 << WIDTH) - 1);
                }
            }
        },
    );
    count * 8
}
