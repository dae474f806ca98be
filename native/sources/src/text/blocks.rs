//! A text file as UTF-8, whatever its compression and encoding, cut between records.

use std::io::Read;

use bytes::{Buf, Bytes};
use bzip2::bufread::MultiBzDecoder;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use ex_arrow_scan::storage::File;
use ex_arrow_scan::{Error, Result, bail, invalid};
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use memchr::{memchr_iter, memchr2, memmem};

use super::Boundary;

pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// What an xz file may ask its reader to hold. `xz -9` asks for 65 MiB.
const MAX_XZ_KIB: u32 = 256 << 10;
const LEAST_READ: usize = 64 << 10;

/// Whole records.
#[derive(Clone)]
pub struct Block {
    pub bytes: Bytes,
    /// The line on which it starts, from 1.
    pub line: u64,
}

impl Block {
    pub fn line_at(&self, offset: usize) -> u64 {
        let before = &self.bytes[..offset];
        match memchr_iter(b'\n', before).count() {
            0 => self.line + memchr_iter(b'\r', before).count() as u64,
            lines => self.line + lines as u64,
        }
    }

    pub fn text(&self) -> Result<&str> {
        simdutf8::compat::from_utf8(&self.bytes).map_err(|error| self.wrong_encoding(error.valid_up_to(), "UTF-8"))
    }

    pub fn wrong_encoding(&self, offset: usize, encoding: &str) -> Error {
        invalid!(
            "line {} is not {encoding} text; name the file's encoding with the :encoding option, as in encoding: \"windows-1252\" or \"utf-16le\"",
            self.line_at(offset)
        )
    }
}

/// The length of the first line with its ending, once that is certain.
pub fn line_end(bytes: &[u8]) -> Option<usize> {
    let at = memchr2(b'\n', b'\r', bytes)?;
    Some(if bytes[at] == b'\r' && *bytes.get(at + 1)? == b'\n' { at + 2 } else { at + 1 })
}

pub struct Blocks {
    file: File,
    /// Absent when the file's bytes are the text.
    decoded: Option<Box<dyn Read + Send>>,
    /// An encoding without U+FFFD, so that this character can only stand for bytes that it lacks.
    legacy_encoding: Option<&'static Encoding>,
    /// Text that has been read and not taken, and where it starts.
    ahead: Block,
    offset: u64,
    /// `ahead` reaches the end of the text.
    is_at_end: bool,
}

impl Blocks {
    pub fn open(file: &File, encoding: Option<&'static Encoding>) -> Result<Self> {
        let ahead = Block { bytes: Bytes::new(), line: 1 };
        let mut blocks =
            Self { file: file.clone(), decoded: None, legacy_encoding: None, ahead, offset: 0, is_at_end: false };
        blocks.fill(1)?;
        match *blocks.ahead.bytes {
            [0x1f, 0x8b, ..] => blocks.restart(Box::new(MultiGzDecoder::new(file.reader())))?,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                blocks.restart(Box::new(zstd::Decoder::with_buffer(file.reader())?))?
            }
            // The start of a first block, or the end of a stream without any.
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, ..] => {
                blocks.restart(Box::new(MultiBzDecoder::new(file.reader())))?
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                blocks.restart(Box::new(XzReader::new_mem_limit(file.reader(), true, MAX_XZ_KIB)))?
            }
            [b'P', b'K', 3, 4, ..] => {
                bail!("this is a ZIP archive or an Excel workbook, not text; unpack it, or save it as CSV")
            }
            _ => {}
        }
        let mark = Encoding::for_bom(&blocks.ahead.bytes);
        let mark_length = mark.map_or(0, |(_, length)| length);
        blocks.ahead.bytes.advance(mark_length);
        blocks.offset += mark_length as u64;
        if let Some(encoding) =
            mark.map(|(encoding, _)| encoding).or(encoding).filter(|encoding| *encoding != encoding_rs::UTF_8)
        {
            let rest = blocks.decoded.take().map_or_else(|| blocks.rest_of_file(), Ok)?;
            let bytes = std::mem::take(&mut blocks.ahead.bytes).reader().chain(rest);
            blocks.restart(Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes)))?;
            blocks.legacy_encoding = Some(encoding).filter(|encoding| encoding.is_ascii_compatible());
        }
        Ok(blocks)
    }

    fn rest_of_file(&self) -> Result<Box<dyn Read + Send>> {
        let mut reader = self.file.reader();
        std::io::Seek::seek(&mut reader, std::io::SeekFrom::Start(self.offset + self.ahead.bytes.len() as u64))?;
        Ok(Box::new(reader))
    }

    fn restart(&mut self, decoded: Box<dyn Read + Send>) -> Result<()> {
        (self.decoded, self.ahead.bytes, self.is_at_end) = (Some(decoded), Bytes::new(), false);
        self.fill(1)
    }

    fn fill(&mut self, wanted: usize) -> Result<()> {
        if self.is_at_end || self.ahead.bytes.len() >= wanted {
            return Ok(());
        }
        let wanted = wanted.max(LEAST_READ);
        let Some(decoded) = &mut self.decoded else {
            // Reading the start of a record again is cheaper than joining it to the rest.
            let end = self.file.size().min(self.offset + wanted as u64);
            (self.ahead.bytes, self.is_at_end) = (self.file.read(self.offset..end)?, end == self.file.size());
            return Ok(());
        };
        let mut bytes = Vec::with_capacity(wanted);
        bytes.extend_from_slice(&self.ahead.bytes);
        let missing = (wanted - bytes.len()) as u64;
        decoded.take(missing).read_to_end(&mut bytes).map_err(|error| match error.downcast::<Error>() {
            Ok(error) => error,
            Err(error) => invalid!("the compressed data is truncated or damaged: {error}"),
        })?;
        (self.is_at_end, self.ahead.bytes) = (bytes.len() < wanted, bytes.into());
        Ok(())
    }

    /// At least `wanted` bytes without taking them, and whether they are all that is left.
    pub fn peek(&mut self, wanted: usize) -> Result<(&Block, bool)> {
        self.fill(wanted)?;
        Ok((&self.ahead, self.is_at_end))
    }

    pub fn take(&mut self, length: usize) -> Result<Block> {
        let (line, next_line) = (self.ahead.line, self.ahead.line_at(length));
        let block = Block { bytes: self.ahead.bytes.split_to(length), line };
        self.ahead.line = next_line;
        self.offset += length as u64;
        if let Some(encoding) = self.legacy_encoding
            && let Some(at) = memmem::find(&block.bytes, "\u{fffd}".as_bytes())
        {
            return Err(block.wrong_encoding(at, encoding.name()));
        }
        Ok(block)
    }

    /// About `wanted` bytes of whole records.
    pub fn next(&mut self, wanted: usize, boundary: Boundary) -> Result<Block> {
        self.cut(wanted, &|bytes, is_all| {
            if is_all { None } else { boundary(bytes) }
        })
    }

    pub fn next_line(&mut self) -> Result<Block> {
        self.cut(1, &|bytes, _| line_end(bytes))
    }

    fn cut(&mut self, mut wanted: usize, end: &dyn Fn(&[u8], bool) -> Option<usize>) -> Result<Block> {
        loop {
            self.fill(wanted)?;
            let length = self.ahead.bytes.len();
            if let Some(end) = end(&self.ahead.bytes, self.is_at_end).or(self.is_at_end.then_some(length)) {
                return self.take(end);
            }
            if length >= MAX_RECORD_BYTES {
                return Err(self.too_long());
            }
            wanted = (length * 4).clamp(1, MAX_RECORD_BYTES);
        }
    }

    pub fn too_long(&self) -> Error {
        invalid!(
            "the record on line {} is longer than the limit of {} MiB; a closing quote or a line break may be missing",
            self.ahead.line,
            MAX_RECORD_BYTES >> 20
        )
    }

    pub fn is_finished(&self) -> bool {
        self.is_at_end && self.ahead.bytes.is_empty()
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Where the text that is left starts in the file, if any part of it can be read directly.
    pub fn file_offset(&self) -> Option<u64> {
        self.decoded.is_none().then_some(self.offset)
    }
}
