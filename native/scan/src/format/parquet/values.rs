//! Builds Arrow values from plain pages and from dictionary codes.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryViewArray, BooleanArray, BooleanBufferBuilder, StringViewArray, make_array,
};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytes::Bytes;
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

use crate::types::native_values;
use crate::{Error, Result, bail, invalid};

/// So many consecutive values stay in their page, and count as their part of it.
const SHARED_ROWS: usize = 4096;

/// Which values of a page are wanted. Nils have no value.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Span {
        start: usize,
        count: usize,
    },
    /// Ascending indices, each plus `shift`.
    Picks {
        picks: &'a [u32],
        shift: isize,
    },
}

impl Wanted<'_> {
    pub fn count(&self) -> usize {
        match self {
            Self::Span { count, .. } => *count,
            Self::Picks { picks, .. } => picks.len(),
        }
    }

    pub fn index(&self, place: usize) -> usize {
        match self {
            Self::Span { start, .. } => start + place,
            Self::Picks { picks, shift } => (picks[place] as usize).wrapping_add_signed(*shift),
        }
    }

    /// The wanted indices as runs, if those are long enough to be copied whole.
    pub fn runs(&self) -> Option<impl Iterator<Item = std::ops::Range<usize>>> {
        let Self::Picks { mut picks, shift } = *self else { return None };
        let next = move || {
            let (first, mut length) = (*picks.first()?, 1);
            for step in [32, 4, 1] {
                while picks.get(length + step - 1).is_some_and(|pick| (pick - first) as usize == length + step - 1) {
                    length += step;
                }
            }
            picks = &picks[length..];
            let start = (first as usize).wrapping_add_signed(shift);
            Some(start..start + length)
        };
        (self.count() * 32 > (self.end() - self.index(0)) * 31).then(|| std::iter::from_fn(next))
    }

    /// One past the last index. At least one value is wanted.
    pub fn end(&self) -> usize {
        self.index(self.count() - 1) + 1
    }
}

/// The values of a plain page. Text can only be walked, so the place reached is kept.
pub struct PlainPage {
    pub bytes: Bytes,
    index: usize,
    position: usize,
}

impl PlainPage {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, index: 0, position: 0 }
    }
}

fn too_short() -> Error {
    invalid!("a page is damaged: it ends before its last value")
}

pub trait Values: Send {
    /// Tells how many rows the next array has.
    fn reserve(&mut self, rows: usize);
    /// How many whole values the start of a plain page holds.
    fn count_in(&self, bytes: &[u8]) -> usize;
    fn push_plain(&mut self, page: &mut PlainPage, wanted: Wanted) -> Result<()>;
    /// `dictionary` came from `finish`, and every code is within it.
    fn push_coded(&mut self, dictionary: &ArrayRef, codes: &[u32]);
    /// Spreads the values over the rows that are not nil, and starts again.
    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef>;
}

/// Nothing for a column that only the general reader decodes.
pub fn values_for(column: &ColumnDescriptor, data_type: &DataType) -> Option<Box<dyn Values>> {
    use DataType::*;
    fn fixed<N: ArrowNativeType, const WIDTH: usize>(
        data_type: &DataType,
        decode: impl Fn([u8; WIDTH]) -> N + Send + 'static,
    ) -> Box<dyn Values> {
        let is_verbatim = cfg!(target_endian = "little") && size_of::<N>() == WIDTH && matches!(WIDTH, 4 | 8);
        let decode = move |bytes: &[u8]| decode(bytes.try_into().expect("one value"));
        Box::new(Fixed::<N, _, WIDTH> {
            data_type: data_type.clone(),
            decode,
            values: Vec::new(),
            is_verbatim,
            rows: 0,
            shared: None,
        })
    }
    Some(match (column.physical_type(), data_type) {
        (Type::BOOLEAN, Boolean) => Box::new(Booleans(BooleanBufferBuilder::new(0))),
        (Type::INT32, Int8 | UInt8) => fixed(data_type, |bytes: [u8; 4]| bytes[0]),
        (Type::INT32, Int16 | UInt16) => fixed(data_type, |bytes| u32::from_le_bytes(bytes) as u16),
        (Type::INT32, Int32 | UInt32 | Date32 | Time32(_)) | (Type::FLOAT, Float32) => {
            fixed(data_type, u32::from_le_bytes)
        }
        (Type::INT64, Int64 | UInt64 | Time64(_) | Timestamp(..) | Duration(_) | Date64) | (Type::DOUBLE, Float64) => {
            fixed(data_type, u64::from_le_bytes)
        }
        (Type::INT32, Decimal128(..)) => fixed(data_type, |bytes| i128::from(i32::from_le_bytes(bytes))),
        (Type::INT64, Decimal128(..)) => fixed(data_type, |bytes| i128::from(i64::from_le_bytes(bytes))),
        (Type::FIXED_LEN_BYTE_ARRAY, Decimal128(..)) => {
            macro_rules! by_width {
($($width:literal)*) => {
match column.type_length() {
$($width => fixed(data_type, big_endian::<$width>),)*
_ => return None,
}
};
}
            by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
        }
        (Type::FIXED_LEN_BYTE_ARRAY, Interval(arrow::datatypes::IntervalUnit::MonthDayNano))
            if column.type_length() == 12 =>
        {
            fixed(data_type, |bytes: [u8; 12]| {
                let part = |index: usize| i32::from_le_bytes(bytes.as_chunks().0[index]);
                arrow::datatypes::IntervalMonthDayNano::new(part(0), part(1), i64::from(part(2) as u32) * 1_000_000)
            })
        }
        (Type::BYTE_ARRAY, Utf8View | BinaryView) => {
            Box::new(Views { is_text: *data_type == Utf8View, views: Vec::new(), buffers: Vec::new() })
        }
        _ => return None,
    })
}

fn big_endian<const WIDTH: usize>(bytes: [u8; WIDTH]) -> i128 {
    let mut wide = [0; 16];
    wide[..WIDTH].copy_from_slice(&bytes);
    i128::from_be_bytes(wide) >> (128 - 8 * WIDTH)
}

/// Moves dense values to the rows that are valid, and gives the others the default.
pub fn spread<N: Copy + Default>(values: Vec<N>, nulls: Option<&NullBuffer>) -> Vec<N> {
    let Some(nulls) = nulls else { return values };
    let mut spread = vec![N::default(); nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(row, value)| spread[row] = value);
    spread
}

fn gather<N: Copy>(into: &mut Vec<N>, dictionary: &[N], codes: &[u32]) {
    if let Some(last) = dictionary.len().checked_sub(1) {
        into.reserve(codes.len());
        let slots = &mut into.spare_capacity_mut()[..codes.len()];
        slots.iter_mut().zip(codes).for_each(|(slot, code)| _ = slot.write(dictionary[(*code as usize).min(last)]));
        // SAFETY: each of these slots has just been written.
        unsafe { into.set_len(into.len() + codes.len()) };
    }
}

/// Each value takes `WIDTH` bytes in a page.
struct Fixed<N: ArrowNativeType, F, const WIDTH: usize> {
    data_type: DataType,
    decode: F,
    values: Vec<N>,
    /// The page holds the values just as an array does.
    is_verbatim: bool,
    rows: usize,
    /// All `rows`, where they lie in their page.
    shared: Option<ScalarBuffer<N>>,
}

impl<N: ArrowNativeType, F: Fn(&[u8]) -> N + Send, const WIDTH: usize> Values for Fixed<N, F, WIDTH> {
    fn reserve(&mut self, rows: usize) {
        self.rows = rows;
    }

    fn count_in(&self, bytes: &[u8]) -> usize {
        bytes.len() / WIDTH
    }

    fn push_plain(&mut self, page: &mut PlainPage, wanted: Wanted) -> Result<()> {
        let bytes = page.bytes.get(..wanted.end() * WIDTH).ok_or_else(too_short)?;
        if let Wanted::Span { start, count: count @ SHARED_ROWS.. } = wanted
            && self.is_verbatim
            && count == self.rows
            && bytes.as_ptr().cast::<N>().is_aligned()
        {
            self.shared = Some(Buffer::from(page.bytes.slice(start * WIDTH..bytes.len())).into());
            return Ok(());
        }
        self.values.reserve_exact(self.rows.saturating_sub(self.values.len()));
        match wanted {
            Wanted::Span { start, .. } => {
                self.values.extend(bytes[start * WIDTH..].chunks_exact(WIDTH).map(&self.decode))
            }
            _ if let Some(runs) = wanted.runs() => runs.for_each(|run| {
                self.values.extend(bytes[run.start * WIDTH..run.end * WIDTH].chunks_exact(WIDTH).map(&self.decode))
            }),
            Wanted::Picks { picks, shift } => {
                self.values.extend(
                    picks.iter().map(|pick| {
                        (self.decode)(&bytes[(*pick as usize).wrapping_add_signed(shift) * WIDTH..][..WIDTH])
                    }),
                );
            }
        }
        Ok(())
    }

    fn push_coded(&mut self, dictionary: &ArrayRef, codes: &[u32]) {
        self.values.reserve_exact(self.rows.saturating_sub(self.values.len()));
        gather(&mut self.values, &native_values(dictionary), codes);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let values =
            self.shared.take().unwrap_or_else(|| spread(std::mem::take(&mut self.values), nulls.as_ref()).into());
        Ok(make_array(
            ArrayData::builder(self.data_type.clone())
                .len(values.len())
                .add_buffer(values.into_inner())
                .nulls(nulls)
                .build()?,
        ))
    }
}

struct Booleans(BooleanBufferBuilder);

impl Values for Booleans {
    fn reserve(&mut self, rows: usize) {
        self.0.reserve(rows);
    }

    fn count_in(&self, bytes: &[u8]) -> usize {
        bytes.len() * 8
    }

    fn push_plain(&mut self, page: &mut PlainPage, wanted: Wanted) -> Result<()> {
        let bytes = page.bytes.get(..wanted.end().div_ceil(8)).ok_or_else(too_short)?;
        match wanted {
            Wanted::Span { start, count } => self.0.append_packed_range(start..start + count, bytes),
            _ if let Some(runs) = wanted.runs() => runs.for_each(|run| self.0.append_packed_range(run, bytes)),
            Wanted::Picks { .. } => {
                self.0.append_buffer(&arrow::buffer::BooleanBuffer::collect_bool(wanted.count(), |place| {
                    arrow::util::bit_util::get_bit(bytes, wanted.index(place))
                }));
            }
        }
        Ok(())
    }

    fn push_coded(&mut self, dictionary: &ArrayRef, codes: &[u32]) {
        let dictionary = arrow::array::AsArray::as_boolean(dictionary);
        codes.iter().for_each(|code| self.0.append(dictionary.value(*code as usize)));
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let dense = self.0.finish();
        let values = if nulls.is_some() { spread(dense.iter().collect(), nulls.as_ref()).into() } else { dense };
        Ok(Arc::new(BooleanArray::new(values, nulls)))
    }
}

/// Text stays in the page that it was decompressed into. A dictionary's page is buffer 0.
struct Views {
    is_text: bool,
    views: Vec<u128>,
    buffers: Vec<Buffer>,
}

/// The view of `length` bytes at `start` of a page, which must hold them.
#[inline(always)]
fn view(page: &[u8], start: usize, length: usize, buffer: u32) -> u128 {
    let Some(first) = page[start..].first_chunk::<16>() else {
        return arrow::array::builder::make_view(&page[start..start + length], buffer, start as u32);
    };
    let first = u128::from_le_bytes(*first);
    let rest = if length <= 12 {
        first & ((1 << (8 * length)) - 1)
    } else {
        u128::from(first as u32) | u128::from(buffer) << 32 | (start as u128) << 64
    };
    rest << 32 | length as u128
}

#[inline(always)]
fn next_value(page: &[u8], position: &mut usize) -> Option<(usize, usize)> {
    let length = u32::from_le_bytes(*page.get(*position..)?.first_chunk()?) as usize;
    let start = *position + 4;
    *position = start + length;
    (*position <= page.len()).then_some((start, length))
}

impl Values for Views {
    fn reserve(&mut self, rows: usize) {
        self.views.reserve_exact(rows);
    }

    fn count_in(&self, bytes: &[u8]) -> usize {
        let mut position = 0;
        std::iter::from_fn(|| next_value(bytes, &mut position)).count()
    }

    fn push_plain(&mut self, page: &mut PlainPage, wanted: Wanted) -> Result<()> {
        let (mut index, mut position, first_view) = (page.index, page.position, self.views.len());
        while index < wanted.index(0) {
            next_value(&page.bytes, &mut position).ok_or_else(too_short)?;
            index += 1;
        }
        // Batches that share a large page each refer to their own part, so that it is counted once.
        let is_share = matches!(wanted, Wanted::Span { count: SHARED_ROWS.., .. });
        let base = if is_share { position } else { 0 };
        let (bytes, buffer) = (&page.bytes[base..], self.buffers.len() as u32);
        position -= base;
        let (span_start, mut lengths) = (position, 0);
        self.views.reserve(wanted.count());
        let slots = &mut self.views.spare_capacity_mut()[..wanted.count()];
        for (place, slot) in slots.iter_mut().enumerate() {
            let target = wanted.index(place);
            while index < target {
                lengths |= next_value(bytes, &mut position).ok_or_else(too_short)?.1;
                index += 1;
            }

            let (start, length) = next_value(bytes, &mut position).ok_or_else(too_short)?;
            slot.write(view(bytes, start, length, buffer));
            lengths |= length;
            index += 1;
        }
        // SAFETY: the loop has written each of these slots.
        unsafe { self.views.set_len(first_view + wanted.count()) };
        if self.is_text {
            // Lengths below 128 are ASCII, so the values between them are valid if the span is.
            let is_dense = wanted.count() * 8 > index - wanted.index(0);
            let span_is_valid =
                is_dense && lengths < 128 && simdutf8::basic::from_utf8(&bytes[span_start..position]).is_ok();
            let is_valid = |view: &u128| {
                let (length, inline) = (*view as u32 as usize, view.to_le_bytes());
                simdutf8::basic::from_utf8(if length <= 12 {
                    &inline[4..4 + length]
                } else {
                    &bytes[(view >> 96) as usize..][..length]
                })
                .is_ok()
            };
            if !span_is_valid && !self.views[first_view..].iter().all(is_valid) {
                self.views.clear();
                bail!("a string is not valid UTF-8");
            }
        }
        let kept = base..if is_share { base + position } else { page.bytes.len() };
        (page.index, page.position) = (index, base + position);
        self.buffers.push(if lengths > 12 { page.bytes.slice(kept).into() } else { Buffer::default() });
        Ok(())
    }

    fn push_coded(&mut self, dictionary: &ArrayRef, codes: &[u32]) {
        let data = dictionary.to_data();
        let page = data.buffers().get(1).cloned().unwrap_or_default();
        let known = self.buffers.iter().position(|buffer| buffer.ptr_eq(&page));
        let buffer = known.unwrap_or(self.buffers.len());
        self.buffers.extend(known.is_none().then_some(page));
        let first = self.views.len();
        gather(&mut self.views, data.buffer::<u128>(0), codes);
        if buffer > 0 {
            self.views[first..]
                .iter_mut()
                .filter(|view| **view as u32 > 12)
                .for_each(|view| *view |= (buffer as u128) << 64);
        }
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let views = ScalarBuffer::from(spread(std::mem::take(&mut self.views), nulls.as_ref()));
        let mut buffers = std::mem::take(&mut self.buffers);
        while buffers.pop_if(|buffer| buffer.is_empty()).is_some() {}
        // SAFETY: each view was made from bytes within its buffer, and those of text were checked to be UTF-8.
        Ok(unsafe {
            if self.is_text {
                Arc::new(StringViewArray::new_unchecked(views, buffers.into(), nulls))
            } else {
                Arc::new(BinaryViewArray::new_unchecked(views, buffers.into(), nulls))
            }
        })
    }
}
