//! Cuts CSV text into records and fields. It visits only delimiters, quotes and line breaks, which
//! vector instructions find, and it tells a quoted field from a bare one.

use std::borrow::Cow;

use arrow::buffer::ScalarBuffer;
use ex_arrow_scan::node::simd::mask;
use memchr::{memchr, memchr_iter, memrchr2};

use super::dialect::Dialect;
use crate::text::line_end;

pub const MAX_COLUMNS: usize = 100_000;

/// Fields are cut this many at a time, so that their text is still in the cache when it is converted.
const GROUP_CELLS: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Bare,
    /// Quoted by choice.
    Optional,
    /// It holds a delimiter or a line break.
    Needed,
    /// It holds doubled quotes or escapes.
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

    pub fn value<'a>(self, text: &'a str, dialect: &Dialect) -> Cow<'a, str> {
        if self.quoting == Quoting::Escaped { dialect.unescaped(self.raw(text)) } else { self.raw(text).into() }
    }
}

/// What is wrong, and at which byte.
pub enum Fault {
    Unclosed(usize),
    AfterQuote(usize),
    /// The lines of a record are rows too, if its quotes are characters.
    StrayQuotes(usize),
    TooWide(usize),
    Width {
        at: usize,
        found: usize,
    },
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

    fn skip_to(&mut self, position: usize) {
        self.index = position / 64;
        self.bits = self.words.get(self.index).map_or(0, |word| word & (u64::MAX << (position % 64)));
    }
}

impl Dialect {
    /// The end of the last whole record in bytes that start with one.
    pub fn boundary(self, bytes: &[u8]) -> Option<usize> {
        // The line feed of a CRLF may be in the next block.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let last_line_end = || memrchr2(b'\n', b'\r', bytes).map(|at| at + 1);
        if memchr(self.quote, bytes).is_none() {
            return last_line_end();
        }
        if self.escape.is_some() || self.comment.is_set() {
            // Quotes cannot be followed by themselves here. A fault is left for the block's decoder.
            let (mut records, mut cells) = (Records::new(&bytes[..last_line_end()?], self), Vec::new());
            while !records.is_finished() {
                cells.clear();
                match records.next_record(&mut cells) {
                    Ok(()) => {}
                    Err(Fault::Unclosed(_)) => return Some(records.position).filter(|end| *end > 0),
                    Err(_) => break,
                }
            }
            return last_line_end();
        }
        self.last_break(bytes, bytes.len().saturating_sub(16 << 10)).or_else(|| self.last_break(bytes, 0))
    }

    /// Follows the quotes from the start, and looks for line breaks between them from `from` on.
    fn last_break(self, bytes: &[u8], from: usize) -> Option<usize> {
        let mut quotes = Marks::new(bytes, move |byte| byte == self.quote);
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
            while bytes.get(outside) == Some(&self.quote) {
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
    /// A quoted field has held a delimiter or a line break since this was last cleared.
    has_breaks: bool,
}

impl<'a> Records<'a> {
    pub fn new(bytes: &'a [u8], dialect: Dialect) -> Self {
        let Dialect { delimiter, quote, .. } = dialect;
        let marks =
            Marks::new(bytes, move |byte| (byte == delimiter) | (byte == b'\n') | (byte == b'\r') | (byte == quote));
        Self { bytes, dialect, marks, position: 0, has_breaks: false }
    }

    pub fn is_finished(&self) -> bool {
        self.position == self.bytes.len()
    }

    /// Replaces `cells` with the next few records, of `width` fields each. A blank line is
    /// skipped, except in a file of one column, where it is the only way to write nil.
    pub fn next_group(&mut self, width: usize, cells: &mut Vec<Cell>) -> Result<(), Fault> {
        let Dialect { quote, escape, comment, is_padded, doubts_quotes, .. } = self.dialect;
        let is_usual = quote == b'"' && escape.is_none() && !comment.is_set() && !is_padded && !doubts_quotes;
        if is_usual { self.group::<true>(width, cells) } else { self.group::<false>(width, cells) }
    }

    /// `IS_USUAL` compiles out what only other dialects need, which takes a quarter of the time.
    fn group<const IS_USUAL: bool>(&mut self, width: usize, cells: &mut Vec<Cell>) -> Result<(), Fault> {
        cells.clear();
        while !self.is_finished() && cells.len() < GROUP_CELLS.max(width * 8) {
            let (at, before) = (self.position, cells.len());
            self.record::<IS_USUAL>(cells)?;
            let found = cells.len() - before;
            if found != width {
                if !self.is_blank(&cells[before..]) {
                    return Err(Fault::Width { at, found });
                }
                cells.truncate(before);
            } else if self.may_be_empty(at) && width > 1 && self.is_blank(&cells[before..]) {
                cells.truncate(before);
            } else if !IS_USUAL
                && self.dialect.doubts_quotes
                && std::mem::take(&mut self.has_breaks)
                && self.is_several_rows(at, width)
            {
                return Err(Fault::StrayQuotes(at));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn may_be_empty(&self, record: usize) -> bool {
        self.bytes[record] == self.dialect.delimiter || self.bytes[record] == b' '
    }

    /// Whether the record is a comment, a blank line, or an empty row of a spreadsheet.
    pub fn is_blank(&self, record: &[Cell]) -> bool {
        let is_empty = |cell: &Cell| {
            cell.quoting == Quoting::Bare && self.bytes[cell.start as usize..cell.end as usize].trim_ascii().is_empty()
        };
        (record.len() <= 1 || !self.dialect.keeps_empty_rows) && record.iter().all(is_empty)
    }

    /// Whether the record that has just ended has several lines, of which the first and the last have the
    /// delimiters of a whole row.
    fn is_several_rows(&self, start: usize, width: usize) -> bool {
        let lines = self.bytes[start..self.position]
            .split(|byte| matches!(byte, b'\n' | b'\r'))
            .filter(|line| !line.is_empty());
        let is_row = |line: &[u8]| memchr_iter(self.dialect.delimiter, line).count() + 1 == width;
        lines.clone().count() > 1 && lines.clone().take(1).chain(lines.clone().next_back()).all(is_row)
    }

    #[cold]
    fn skip_line(&mut self) {
        let rest = &self.bytes[self.position..];
        self.position += line_end(rest).unwrap_or(rest.len());
        self.marks.skip_to(self.position);
    }

    /// Appends the fields of one record. A comment has none.
    pub fn next_record(&mut self, cells: &mut Vec<Cell>) -> Result<(), Fault> {
        self.record::<false>(cells)
    }

    #[inline(always)]
    fn quote<const IS_USUAL: bool>(&self) -> u8 {
        if IS_USUAL { b'"' } else { self.dialect.quote }
    }

    #[inline(always)]
    fn record<const IS_USUAL: bool>(&mut self, cells: &mut Vec<Cell>) -> Result<(), Fault> {
        let (bytes, first, delimiter, quote) =
            (self.bytes, cells.len(), self.dialect.delimiter, self.quote::<IS_USUAL>());
        let mut start = self.position;
        if !IS_USUAL && self.dialect.comment.starts(&bytes[start..]) {
            self.skip_line();
            return Ok(());
        }
        loop {
            let mut end = self.marks.next();
            let mut cell = Cell::new(start, end, Quoting::Bare);
            let mut ending = bytes.get(end).copied().unwrap_or(b'\n');
            if ending == quote {
                (cell, end) = self.with_quote::<IS_USUAL>(start, end)?;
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
        if !IS_USUAL && self.dialect.is_padded {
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
    fn with_quote<const IS_USUAL: bool>(&mut self, start: usize, open: usize) -> Result<(Cell, usize), Fault> {
        let bytes = self.bytes;
        if open != start && !self.dialect.opens(bytes, open) {
            let end = self.field_end::<IS_USUAL>();
            return Ok((Cell::new(start, end, Quoting::Bare), end));
        }
        let (mut has_breaks, mut has_quotes) = (false, false);
        let (quote, escape) = (self.quote::<IS_USUAL>(), self.dialect.escape.filter(|_| !IS_USUAL));
        let is_escaped = |at: usize, escape: u8| {
            bytes[open + 1..at].iter().rev().take_while(|byte| **byte == escape).count() % 2 == 1
        };
        let close = loop {
            let at = self.marks.next();
            match bytes[at..] {
                [] => return Err(Fault::Unclosed(open)),
                [byte, ..] if byte != quote => has_breaks = true,
                _ if escape.is_some_and(|escape| is_escaped(at, escape)) => {}
                [_, next, ..] if next == quote => {
                    has_quotes = true;
                    self.marks.next();
                }
                _ => break at,
            }
        };
        let end = self.field_end::<IS_USUAL>();
        if bytes[close + 1..end].iter().any(|byte| *byte != b' ') {
            // `"Weird Al" Yankovic` was never quoted. With a delimiter inside, its extent is unknown.
            return if has_breaks || (self.dialect.doubts_backslashes && bytes[close - 1] == b'\\') {
                Err(Fault::AfterQuote(open))
            } else {
                Ok((Cell::new(start, end, Quoting::Bare), end))
            };
        }
        has_quotes |= escape.is_some_and(|escape| memchr(escape, &bytes[open + 1..close]).is_some());
        self.has_breaks |= !IS_USUAL && has_breaks;
        let quoting = match (has_quotes, has_breaks) {
            (true, _) => Quoting::Escaped,
            (_, true) => Quoting::Needed,
            _ => Quoting::Optional,
        };
        Ok((Cell::new(open + 1, close, quoting), end))
    }

    #[inline(always)]
    fn field_end<const IS_USUAL: bool>(&mut self) -> usize {
        loop {
            let at = self.marks.next();
            if self.bytes.get(at) != Some(&self.quote::<IS_USUAL>()) {
                return at;
            }
        }
    }
}
