//! The top of a file: lines to skip, the delimiter and the names of the columns.

use std::collections::{HashMap, HashSet};

use ex_arrow_scan::{Result, bail};

use super::dialect::Dialect;
use super::fault::explain;
use super::preview::{DELIMITERS, Preview, Row};
use super::records::{Fault, Quoting};
use crate::options::Options;
use crate::text::{Block, Blocks, MAX_RECORD_BYTES};

pub struct Head {
    pub dialect: Dialect,
    /// Empty for a file without any record.
    pub names: Vec<String>,
    /// The columns from this one on have no name in the header. Spreadsheets leave such columns empty.
    pub named: usize,
    /// Even names that need no quotes have them, or there is no header to tell.
    pub may_quote_all: bool,
    /// A value in a column without a name would have no place in the header.
    pub is_wider_than_header: bool,
}

impl Head {
    /// Leaves `blocks` at the first row of data.
    pub fn read(blocks: &mut Blocks, options: &Options) -> Result<Self> {
        let announced = match *blocks.peek(1)?.0.bytes {
            [b's', b'e', b'p', b'=', delimiter @ (b'\t' | b' ' | b'#'..=b'~'), b'\r' | b'\n', ..] => Some(delimiter),
            _ => None,
        };
        for _ in 0..options.skip.unwrap_or(0).max(u64::from(announced.is_some())) {
            if blocks.next_line()?.bytes.is_empty() {
                break;
            }
        }
        let is_tsv =
            blocks.file().path().rsplit('/').next().is_some_and(|name| name.to_ascii_lowercase().contains(".tsv"));
        let mut wanted = 16 << 10;
        loop {
            let (block, is_all) = blocks.peek(wanted)?;
            let length = block.bytes.len().min(wanted);
            let (bytes, is_all) = (&block.bytes[..length], is_all && length == block.bytes.len());
            let preview = match options.delimiter.or(announced) {
                Some(delimiter) => Preview::new(bytes, is_all, Dialect::new(delimiter, options)),
                None => recognise(bytes, is_all, is_tsv, options),
            };
            let is_at_limit = wanted >= MAX_RECORD_BYTES;
            let is_broken = preview.fault.as_ref().is_some_and(|fault| !matches!(fault, Fault::Unclosed(_)));
            if is_all || is_broken || preview.rows.len() >= 4 || (wanted >= 1 << 20 && !preview.rows.is_empty()) {
                if let Some(length) = preamble(&preview, bytes, options) {
                    blocks.take(length)?;
                    continue;
                }
                let (head, length) = Self::of_preview(&preview, block, options)?;
                blocks.take(length)?;
                return Ok(head);
            }
            if is_at_limit {
                return Err(blocks.too_long());
            }
            wanted *= 4;
        }
    }

    /// Also gives the length of the header.
    fn of_preview(preview: &Preview, block: &Block, options: &Options) -> Result<(Self, usize)> {
        let mut head = Self {
            dialect: preview.dialect,
            names: Vec::new(),
            named: 0,
            may_quote_all: true,
            is_wider_than_header: false,
        };
        let Some(first) = preview.rows.first() else {
            return preview
                .fault
                .as_ref()
                .map_or(Ok((head, block.bytes.len())), |fault| Err(explain(fault, block, 0, preview.dialect)));
        };
        let top = Block { bytes: block.bytes.slice(..first.end), line: block.line };
        if let Some(at) = memchr::memchr(0, &top.bytes).filter(|_| options.has_header != Some(false)) {
            return Err(top.wrong_encoding(at, "UTF-8"));
        }
        let text = top.text()?;
        let (length, rows) = if options.has_header == Some(false) {
            head.names = options.names.clone().unwrap_or_else(|| (0..first.cells.len()).map(numbered).collect());
            head.named = head.names.len();
            (0, &preview.rows[..])
        } else {
            head.take_names(first, text);
            check_is_header(preview, first, block, head.may_quote_all, options)?;
            (first.end, &preview.rows[1..])
        };
        head.fit_trailing_delimiters(rows);
        head.settle_quoting(preview, rows, &block.bytes[..first.end], options);
        Ok((head, length))
    }

    fn take_names(&mut self, header: &Row, text: &str) {
        for (index, cell) in header.cells.iter().enumerate() {
            let name = cell.value(text, &self.dialect);
            let name = if cell.quoting == Quoting::Bare { name.trim() } else { &name };
            self.named = if name.is_empty() { self.named } else { index + 1 };
            self.names.push(if name.is_empty() { numbered(index) } else { name.to_owned() });
        }
        number_repeats(&mut self.names);
        let is_word = |name: &String| {
            name.starts_with(char::is_alphabetic)
                && name.ends_with(|last: char| last != ' ')
                && !name.contains([',', ';', '|', '\t', '"', '\r', '\n', '='])
        };
        self.may_quote_all = header.cells[..self.named].iter().all(|cell| cell.quoting != Quoting::Bare)
            && self.names[..self.named].iter().any(is_word);
    }

    /// Allows for a delimiter at the end of every row but the header, or of the header alone.
    fn fit_trailing_delimiters(&mut self, rows: &[Row]) {
        let width = self.names.len();
        let ends_empty =
            |row: &Row| row.cells.last().is_some_and(|cell| cell.quoting == Quoting::Bare && cell.start == cell.end);
        if rows.is_empty() {
            return;
        }
        if rows.iter().all(|row| row.cells.len() == width + 1 && ends_empty(row)) {
            self.names.push(numbered(width));
            self.is_wider_than_header = true;
        } else if self.named < width && rows.iter().all(|row| row.cells.len() + 1 == width) {
            self.names.pop();
        }
    }

    /// Tells a file that ExArrow may have written, which quotes every string and never a plain
    /// name. Its lines of bare delimiters are rows, and its quotes are no stray characters.
    fn settle_quoting(&mut self, preview: &Preview, rows: &[Row], first_line: &[u8], options: &Options) {
        let has_header = options.has_header != Some(false);
        let has_bare_text = preview.has_bare_text(rows);
        let quoted = || rows.iter().flat_map(|row| &row.cells).filter(|cell| cell.quoting != Quoting::Bare);
        // Spreadsheets end lines with CRLF, and quote a field only where they must.
        let is_line_feed = first_line.ends_with(b"\n") && !first_line.ends_with(b"\r\n");
        let may_be_ours = is_line_feed || quoted().any(|cell| cell.quoting == Quoting::Optional);
        let dialect = &mut self.dialect;
        let has_foreign_header = (has_header && self.may_quote_all)
            || (self.named < self.names.len() && !first_line.trim_ascii_end().ends_with(b"\"\""));
        let is_foreign = has_bare_text || has_foreign_header || dialect.is_padded || dialect.delimiter == b';';
        dialect.keeps_empty_rows = options.keeps_empty_rows.unwrap_or(may_be_ours && !is_foreign);
        // Files with commas or semicolons are always quoted where they need it, and their fields often hold both.
        let shows_quoting =
            !has_bare_text && quoted().any(|cell| !preview.bytes_of(*cell).contains(&dialect.delimiter));
        dialect.doubts_quotes = options.quote.is_none()
            && !matches!(dialect.delimiter, b',' | b';')
            && self.names.len() > 1
            && !shows_quoting;
    }
}

fn numbered(index: usize) -> String {
    format!("column{}", index + 1)
}

/// The second `name` becomes `name_2`, or the first such name that is free.
fn number_repeats(names: &mut [String]) {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    if taken.len() == names.len() {
        return;
    }
    let mut counts: HashMap<String, usize> = HashMap::new();
    for name in names {
        let count = counts.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            while !taken.insert(format!("{name}_{count}")) {
                *count += 1;
            }
            *name = format!("{name}_{count}");
        }
    }
}

/// The length of the lines above the header, if each starts with `#`. Without a name above values, one
/// of them may be the header itself.
fn preamble(preview: &Preview, bytes: &[u8], options: &Options) -> Option<usize> {
    // A sentence may have as many commas as the header.
    let below_sentences = || preview.rows.iter().find(|row| !bytes[row.start..].starts_with(b"# "));
    let header = preview.header_below_title().or_else(below_sentences);
    let header = header.filter(|_| options.skip.is_none() && options.has_header != Some(false))?;
    let mut above = preview.rows.iter().take_while(|row| row.start < header.start);
    above
        .all(|row| bytes[row.start] == b'#')
        .then_some(header.start)
        .filter(|length| *length > 0 && preview.has_name_above_values(header, &options.spelling))
}

fn recognise<'a>(bytes: &'a [u8], is_all: bool, is_tsv: bool, options: &Options) -> Preview<'a> {
    let has_decimal_commas = options.spelling.decimal == Some(b',');
    let present = DELIMITERS.into_iter().filter(|delimiter| memchr::memchr(*delimiter, bytes).is_some());
    let tables = present
        .map(|delimiter| Preview::new(bytes, is_all, Dialect::new(delimiter, options)))
        .filter(Preview::is_table);
    let is_part_of_values = |preview: &Preview| {
        preview.dialect.delimiter == b',' && preview.first_width() == 1 && (is_tsv || has_decimal_commas)
    };
    let of_one_column = match (is_tsv, has_decimal_commas) {
        (true, _) => b'\t',
        (_, true) => b';',
        _ => b',',
    };
    tables
        .filter(|preview| !is_part_of_values(preview))
        .max_by_key(Preview::score)
        .unwrap_or_else(|| Preview::new(bytes, is_all, Dialect::new(of_one_column, options)))
}

fn check_is_header(preview: &Preview, first: &Row, block: &Block, quotes_all: bool, options: &Options) -> Result<()> {
    let line = block.line_at(first.start);
    if let Some(header) = preview.header_below_title().filter(|_| options.skip.is_none()) {
        let below = block.line_at(header.start);
        bail!(
            "line {line} looks like a title, and line {below} like the header; pass over it with the :skip option, as in skip: {}. \
             If line {line} is the header, give skip: {} and the :delimiter",
            below - 1,
            line - 1
        );
    }
    if options.has_header.is_none() && preview.starts_with_data(&options.spelling, quotes_all) {
        bail!(
            "line {line} looks like data, not like column names; say which it is with the :header option, as in header: false or header: true"
        );
    }
    Ok(())
}
