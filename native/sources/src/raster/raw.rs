//! Shows the decoder every image as plain bands of grey.
//!
//! It would otherwise interpret colours: refuse a palette, invert white-is-zero, and drop the bands
//! after red, green and blue. GDAL gives the stored samples in all of these.
//!
//! It also sees a width of whole tiles. It reads a partial tile row by row, and its LZW reader can
//! take the last of those small reads for a truncated stream.

use std::io::{self, Read, Seek, SeekFrom};

use ex_arrow_scan::storage::{File, Reader};
use ex_arrow_scan::{Result, bail};

pub const MAX_SIDE: u64 = 1 << 24;

const WIDTH_TAG: u64 = 256;
const TILE_WIDTH_TAG: u64 = 322;
const PHOTOMETRIC_TAG: u64 = 262;
const BLACK_IS_ZERO: u64 = 1;
const Y_CB_CR: u64 = 6;
const SHORT: u64 = 3;
const LONG: u64 = 4;

/// The file with those tags replaced.
pub struct RawBands {
    file: File,
    pub is_big_endian: bool,
    /// The image's true width.
    pub width: usize,
    /// Bytes to replace, with their offsets.
    patches: Vec<(u64, u8)>,
}

impl RawBands {
    pub fn of(file: &File) -> Result<Self> {
        let (is_big_endian, word) = match *file.read(0..file.size().min(4))? {
            [b'I', b'I', 42, 0] => (false, 4),
            [b'M', b'M', 0, 42] => (true, 4),
            [b'I', b'I', 43, 0] => (false, 8),
            [b'M', b'M', 0, 43] => (true, 8),
            _ => bail!("this is not a TIFF file"),
        };
        let number = |bytes: &[u8]| {
            let add = |number: u64, byte: &u8| (number << 8) | u64::from(*byte);
            if is_big_endian { bytes.iter().fold(0, add) } else { bytes.iter().rev().fold(0, add) }
        };
        let read = |start: u64, length: u64| file.read(start..start.saturating_add(length));
        let directory = number(&read(word, word)?);
        let (count_bytes, entry_bytes) = if word == 4 { (2, 12) } else { (8, 20) };
        let count = number(&read(directory, count_bytes)?).min(u64::from(u16::MAX));
        let entries = read(directory + count_bytes, count * entry_bytes)?;
        // Where the entry of a tag with one small number is, and that number.
        let find = |tag: u64| {
            let (entry, index) =
                entries.chunks(entry_bytes as usize).zip(0u64..).find(|(entry, _)| number(&entry[..2]) == tag)?;
            let length = match number(&entry[2..4]) {
                SHORT => 2,
                LONG => 4,
                _ => word as usize,
            };
            Some((directory + count_bytes + index * entry_bytes, number(&entry[4 + word as usize..][..length])))
        };
        let mut patches = Vec::new();
        let mut replace = |entry: u64, value: u64| {
            for (start, length, value) in [(entry + 2, 2, LONG), (entry + 4 + word, 4, value)] {
                let byte = |index: u64| (value >> (8 * if is_big_endian { length - 1 - index } else { index })) as u8;
                patches.extend((0..length).map(|index| (start + index, byte(index))));
            }
        };
        match find(PHOTOMETRIC_TAG) {
            Some((_, Y_CB_CR)) => bail!(
                "YCbCr and JPEG images are not supported; convert the file with gdal_translate -co COMPRESS=DEFLATE"
            ),
            Some((entry, _)) => replace(entry, BLACK_IS_ZERO),
            None => {}
        }
        let Some((entry, width @ 1..=MAX_SIDE)) = find(WIDTH_TAG) else {
            bail!("the image's width is missing, or above the limit of {MAX_SIDE} pixels")
        };
        if let Some((_, tile_width @ 1..=MAX_SIDE)) = find(TILE_WIDTH_TAG) {
            replace(entry, width.next_multiple_of(tile_width));
        }
        Ok(Self { file: file.clone(), is_big_endian, width: width as usize, patches })
    }

    pub fn reader(&self) -> RawReader {
        RawReader { inner: self.file.reader(), position: 0, patches: self.patches.clone(), is_reversed: false }
    }
}

pub struct RawReader {
    inner: Reader,
    position: u64,
    patches: Vec<(u64, u8)>,
    /// Reverses the bits of each byte, as `FillOrder=2` asks and the decoder does not.
    pub is_reversed: bool,
}

impl Read for RawReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(into)?;
        for &(at, byte) in &self.patches {
            if (self.position..self.position + count as u64).contains(&at) {
                into[(at - self.position) as usize] = byte;
            }
        }
        if self.is_reversed {
            into[..count].iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for RawReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.inner.seek(to)?;
        Ok(self.position)
    }
}
