//! The top of a file: lines to skip, the delimiter and the names of the columns.

use std::collections::HashSet;

use ex_arrow_scan::{Error, Result, bail, invalid};

use super::preview::{DELIMITERS, Preview, Row};
use super::records::{Dialect, Fault, MAX_COLUMNS, Quoting};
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
                Some(delimiter) => Preview::new(bytes, is_all, delimiter),
                None => recognise(bytes, is_all, is_tsv, options),
            };
            let is_at_limit = wanted >= MAX_RECORD_BYTES;
            let is_broken = preview.fault.as_ref().is_some_and(|fault| !matches!(fault, Fault::Unclosed(_)));
            if is_all || is_broken || preview.rows.len() >= 4 || (wanted >= 1 << 20 && !preview.rows.is_empty()) {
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
        let mut head = Self { dialect: preview.dialect, names: Vec::new(), named: 0, may_quote_all: true };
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
        let numbered = |index: usize| format!("column{}", index + 1);
        if options.has_header == Some(false) {
            head.names = options.names.clone().unwrap_or_else(|| (0..first.cells.len()).map(numbered).collect());
            head.named = head.names.len();
            return Ok((head, 0));
        }
        check_is_header(preview, first, block, options)?;
        for (index, cell) in first.cells.iter().enumerate() {
            let name = cell.value(text);
            let name = if cell.quoting == Quoting::Bare { name.trim() } else { &name };
            head.named = if name.is_empty() { head.named } else { index + 1 };
            head.names.push(if name.is_empty() { numbered(index) } else { name.to_owned() });
        }
        let mut seen = HashSet::new();
        if let Some(name) = head.names.iter().find(|name| !seen.insert(name.as_str())) {
            let line = block.line_at(first.start);
            bail!(
                "line {line}: duplicate column name {name:?}; give your own names with the :header and :skip options, as in header: [\"a\", \"b\"], skip: {line}"
            );
        }
        let is_word = |name: &String| {
            name.starts_with(char::is_alphabetic)
                && name.ends_with(|last: char| last != ' ')
                && !name.contains([',', ';', '|', '\t', '"', '\r', '\n', '='])
        };
        head.may_quote_all = first.cells[..head.named].iter().all(|cell| cell.quoting != Quoting::Bare)
            && head.names[..head.named].iter().any(is_word);
        Ok((head, first.end))
    }
}

fn recognise<'a>(bytes: &'a [u8], is_all: bool, is_tsv: bool, options: &Options) -> Preview<'a> {
    let has_decimal_commas = options.spelling.decimal == Some(b',');
    let present = DELIMITERS.into_iter().filter(|delimiter| memchr::memchr(*delimiter, bytes).is_some());
    let tables = present.map(|delimiter| Preview::new(bytes, is_all, delimiter)).filter(Preview::is_table);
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
        .unwrap_or_else(|| Preview::new(bytes, is_all, of_one_column))
}

fn check_is_header(preview: &Preview, first: &Row, block: &Block, options: &Options) -> Result<()> {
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
    if options.has_header.is_none() && first.cells[0].quoting == Quoting::Bare && preview.is_value(first.cells[0]) {
        bail!(
            "line {line} looks like data, not like column names; say which it is with the :header option, as in header: false or header: true"
        );
    }
    Ok(())
}

pub fn explain(fault: &Fault, block: &Block, width: usize, dialect: Dialect) -> Error {
    match *fault {
        Fault::Unclosed(at) => {
            invalid!("line {}: a quote is never closed; the file may be truncated", block.line_at(at))
        }
        Fault::AfterQuote(at) => invalid!(
            "line {}: text follows the closing quote of a field; a quote inside quotes must be doubled",
            block.line_at(at)
        ),
        Fault::TooWide(at) => invalid!("line {} has more than the limit of {MAX_COLUMNS} fields", block.line_at(at)),
        Fault::Width { at, found } => invalid!(
            "line {} has {found} field{} separated by {:?}, but the table has {width}; if the line is sound, check the :delimiter, :skip and :decimal options",
            block.line_at(at),
            if found == 1 { "" } else { "s" },
            char::from(dialect.delimiter).to_string()
        ),
    }
}
