//! Cuts CSV text into records and fields. It visits only delimiters, quotes and line breaks, which
//! vector instructions find, and it tells a quoted field from a bare one.

use std::borrow::Cow;

use arrow::buffer::ScalarBuffer;
use ex_arrow_scan::node::simd::mask;
use memchr::{memchr, memrchr2};

pub const MAX_COLUMNS: usize = 100_000;

/// Fields are cut this many at a time, so that their text is still in the cache when it is converted.
const GROUP_CELLS: usize = 2048;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// Spaces after a delimiter are not part of the field.
    pub is_padded: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Bare,
    /// Quoted by choice.
    Optional,
    /// It holds a delimiter or a line break.
    Needed,
    /// It holds doubled quotes.
    Escaped,
}

/// A field without its quotes.
#[derive(Clone, Copy)]
pub struct Cell {
    pub start: u32,
    pub end: u32,
    pub quoting: Quoting,
}

impl Cell {
    #[inline(always)]
    fn new(start: usize, end: usize, quoting: Quoting) -> Self {
        Self { start: start as u32, end: end as u32, quoting }
    }

    #[inline(always)]
    pub fn raw(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }

    pub fn value(self, text: &str) -> Cow<'_, str> {
        if self.quoting == Quoting::Escaped {
            self.raw(text).replace("\"\"", "\"").into()
        } else {
            self.raw(text).into()
        }
    }
}

/// What is wrong, and at which byte.
pub enum Fault {
    Unclosed(usize),
    AfterQuote(usize),
    TooWide(usize),
    Width { at: usize, found: usize },
}

/// The positions of chosen bytes in order, and then the length of the text for ever.
struct Marks {
    words: ScalarBuffer<u64>,
    index: usize,
    bits: u64,
    length: usize,
}

impl Marks {
    fn new(bytes: &[u8], is_chosen: impl Fn(u8) -> bool) -> Self {
        let words = ScalarBuffer::<u64>::from(mask(bytes, is_chosen).into_inner());
        Self { bits: words.first().copied().unwrap_or(0), words, index: 0, length: bytes.len() }
    }

    #[inline(always)]
    fn next(&mut self) -> usize {
        while self.bits == 0 {
            self.index += 1;
            let Some(bits) = self.words.get(self.index) else {
                return self.length;
            };
            self.bits = *bits;
        }
        let at = self.index * 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        at
    }
}

impl Dialect {
    /// A quote opens a field only at its start. Anywhere else it is a character, as in `5" disk`.
    #[inline(always)]
    fn opens(self, bytes: &[u8], quote: usize) -> bool {
        let before = bytes[..quote].iter().rfind(|byte| !self.is_padded || **byte != b' ');
        before.is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte))
    }

    /// The end of the last whole record in bytes that start with one.
    pub fn boundary(self, bytes: &[u8]) -> Option<usize> {
        // The line feed of a CRLF may be in the next block.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        if memchr(b'"', bytes).is_none() {
            return memrchr2(b'\n', b'\r', bytes).map(|at| at + 1);
        }
        self.last_break(bytes, bytes.len().saturating_sub(16 << 10)).or_else(|| self.last_break(bytes, 0))
    }

    /// Follows the quotes from the start, and looks for line breaks between them from `from` on.
    fn last_break(self, bytes: &[u8], from: usize) -> Option<usize> {
        let mut quotes = Marks::new(bytes, |byte| byte == b'"');
        let (mut outside, mut found) = (0, None);
        loop {
            let open = quotes.next();
            if open < bytes.len() && !self.opens(bytes, open) {
                continue;
            }
            if open >= from {
                found = memrchr2(b'\n', b'\r', &bytes[outside..open]).map(|at| outside + at + 1).or(found);
            }
            outside = quotes.next() + 1;
            while bytes.get(outside) == Some(&b'"') {
                quotes.next();
                outside = quotes.next() + 1;
            }
            if outside > bytes.len() {
                return found;
            }
        }
    }
}

pub struct Records<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
    marks: Marks,
    /// Where the next record starts.
    pub position: usize,
}

impl<'a> Records<'a> {
    pub fn new(bytes: &'a [u8], dialect: Dialect) -> Self {
        let delimiter = dialect.delimiter;
        let marks =
            Marks::new(bytes, move |byte| (byte == delimiter) | (byte == b'\n') | (byte == b'\r') | (byte == b'"'));
        Self { bytes, dialect, marks, position: 0 }
    }

    pub fn is_finished(&self) -> bool {
        self.position == self.bytes.len()
    }

    /// Replaces `cells` with the next few records, of `width` fields each. A blank line is
    /// skipped, except in a file of one column, where it is the only way to write nil.
    pub fn next_group(&mut self, width: usize, cells: &mut Vec<Cell>) -> Result<(), Fault> {
        cells.clear();
        while !self.is_finished() && cells.len() < GROUP_CELLS.max(width * 8) {
            let (at, before) = (self.position, cells.len());
            self.next_record(cells)?;
            if cells.len() - before != width {
                if !self.is_blank(&cells[before..]) {
                    return Err(Fault::Width { at, found: cells.len() - before });
                }
                cells.truncate(before);
            }
        }
        Ok(())
    }

    pub fn is_blank(&self, record: &[Cell]) -> bool {
        matches!(record, [Cell { start, end, quoting: Quoting::Bare }] if self.bytes[*start as usize..*end as usize].trim_ascii().is_empty())
    }

    /// Appends the fields of one record.
    #[inline(always)]
    pub fn next_record(&mut self, cells: &mut Vec<Cell>) -> Result<(), Fault> {
        let (bytes, delimiter, first) = (self.bytes, self.dialect.delimiter, cells.len());
        let mut start = self.position;
        loop {
            let mut end = self.marks.next();
            let mut cell = Cell::new(start, end, Quoting::Bare);
            let mut ending = bytes.get(end).copied().unwrap_or(b'\n');
            if ending == b'"' {
                (cell, end) = self.with_quote(start, end)?;
                ending = bytes.get(end).copied().unwrap_or(b'\n');
            }
            cells.push(cell);
            start = end + 1;
            if ending != delimiter {
                if ending == b'\r' && bytes.get(start) == Some(&b'\n') {
                    start = self.marks.next() + 1;
                }
                break;
            }
            if cells.len() - first >= MAX_COLUMNS {
                return Err(Fault::TooWide(self.position));
            }
        }
        self.position = start.min(bytes.len());
        if self.dialect.is_padded {
            for cell in cells[first + 1..].iter_mut().filter(|cell| cell.quoting == Quoting::Bare) {
                cell.start +=
                    bytes[cell.start as usize..cell.end as usize].iter().take_while(|byte| **byte == b' ').count()
                        as u32;
            }
        }
        Ok(())
    }

    /// The field from `start` whose first quote is at `open`, and the position of what ends it.
    #[inline(always)]
    fn with_quote(&mut self, start: usize, open: usize) -> Result<(Cell, usize), Fault> {
        let bytes = self.bytes;
        if open != start && !self.dialect.opens(bytes, open) {
            let end = self.field_end();
            return Ok((Cell::new(start, end, Quoting::Bare), end));
        }
        let (mut has_breaks, mut has_quotes) = (false, false);
        let close = loop {
            let at = self.marks.next();
            match bytes[at..] {
                [] => return Err(Fault::Unclosed(open)),
                [b'"', b'"', ..] => {
                    has_quotes = true;
                    self.marks.next();
                }
                [b'"', ..] => break at,
                _ => has_breaks = true,
            }
        };
        let end = self.field_end();
        if bytes[close + 1..end].iter().any(|byte| *byte != b' ') {
            // `"Weird Al" Yankovic` was never quoted. With a delimiter inside, its extent is unknown.
            return if has_breaks {
                Err(Fault::AfterQuote(open))
            } else {
                Ok((Cell::new(start, end, Quoting::Bare), end))
            };
        }
        let quoting = match (has_quotes, has_breaks) {
            (true, _) => Quoting::Escaped,
            (_, true) => Quoting::Needed,
            _ => Quoting::Optional,
        };
        Ok((Cell::new(open + 1, close, quoting), end))
    }

    #[inline(always)]
    fn field_end(&mut self) -> usize {
        loop {
            let at = self.marks.next();
            if self.bytes.get(at) != Some(&b'"') {
                return at;
            }
        }
    }
}
