//! Shows the decoder every image as plain bands of grey.
//!
//! It would otherwise interpret colours: refuse a palette, invert white-is-zero, and drop the bands
//! after red, green and blue. GDAL gives the stored samples in all of these.

use std::io::{self, Read, Seek, SeekFrom};

use ex_arrow_scan::storage::{File, Reader};
use ex_arrow_scan::{Result, bail};

const PHOTOMETRIC_TAG: u64 = 262;
const BLACK_IS_ZERO: u16 = 1;
const Y_CB_CR: u64 = 6;
const SHORT: u64 = 3;

/// The file with its photometric interpretation replaced.
#[derive(Clone)]
pub struct RawBands {
    file: File,
    pub is_big_endian: bool,
    /// Where the interpretation is stored.
    offset: Option<u64>,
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
        let (entries, mut offset) = (read(directory + count_bytes, count * entry_bytes)?, None);
        for (entry, index) in entries.chunks(entry_bytes as usize).zip(0..) {
            if number(&entry[..2]) == PHOTOMETRIC_TAG && number(&entry[2..4]) == SHORT {
                if number(&entry[4 + word as usize..][..2]) == Y_CB_CR {
                    bail!("YCbCr and JPEG images are not supported; convert the file with gdal_translate -co COMPRESS=DEFLATE");
                }
                offset = Some(directory + count_bytes + index * entry_bytes + 4 + word);
            }
        }
        Ok(Self { file: file.clone(), is_big_endian, offset })
    }

    pub fn reader(&self) -> RawReader {
        let value = if self.is_big_endian { BLACK_IS_ZERO.to_be_bytes() } else { BLACK_IS_ZERO.to_le_bytes() };
        RawReader { inner: self.file.reader(), position: 0, offset: self.offset, value }
    }
}

pub struct RawReader {
    inner: Reader,
    position: u64,
    offset: Option<u64>,
    value: [u8; 2],
}

impl Read for RawReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(into)?;
        for (at, byte) in self.offset.into_iter().flat_map(|offset| offset..).zip(self.value) {
            if (self.position..self.position + count as u64).contains(&at) {
                into[(at - self.position) as usize] = byte;
            }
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
