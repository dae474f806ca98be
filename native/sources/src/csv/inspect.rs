//! What the inspected rows of one file show about its columns.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ex_arrow_scan::storage::File;
use ex_arrow_scan::{Error, Result};

use super::dialect::Dialect;
use super::fault::{explain, has_escaped_quote};
use super::head::Head;
use super::records::{Cell, Fault, Quoting, Records};
use crate::cell::missing::StandIn;
use crate::cell::{self, Evidence, Spelling, is_total, number};
use crate::options::Options;
use crate::text::{Block, Blocks, inspect_text};

/// Faults after a file's first block are left for the scan, but they tell how quotes are escaped.
#[derive(Default)]
pub struct Faults {
    pub any: AtomicBool,
    /// One was in text that has `\"`.
    pub beside_backslash: AtomicBool,
}

impl Faults {
    fn note(&self, block: &Block, dialect: &Dialect) {
        // A probe may have begun within quotes, so there only what doubled quotes cannot give counts.
        let is_telling = |three: &[u8]| three[..2] == [b'\\', dialect.quote] && three[2].is_ascii_alphanumeric();
        let is_probe = block.line == 0;
        let has_backslash =
            if is_probe { block.bytes.windows(3).any(is_telling) } else { has_escaped_quote(&block.bytes, dialect) };
        self.any.fetch_or(!is_probe, Relaxed);
        self.beside_backslash.fetch_or(has_backslash, Relaxed);
    }
}

pub struct Inspected {
    pub columns: Vec<(String, Evidence)>,
    pub delimiter: u8,
}

#[derive(Clone, Default)]
struct Seen {
    evidence: Evidence,
    has_bare: bool,
    has_optional_quotes: bool,
    has_any_text: bool,
}

/// A last row that starts with a word such as `Total`.
struct Summary {
    label: usize,
    numbers: Vec<(usize, f64)>,
    /// It has empty cells, and no other text.
    is_sparse: bool,
}

struct Inspector<'a> {
    head: &'a Head,
    path: &'a str,
    /// For each column.
    spellings: Vec<&'a Spelling>,
    /// The line of the first row, if that may be a row of units.
    units_line: Option<u64>,
    faults: &'a Faults,
}

/// Leaves `blocks` at the first row of data.
pub fn read_head(file: &File, options: &Options, faults: &Faults) -> Result<(Head, Blocks)> {
    let mut blocks = Blocks::open(file, options.encoding)?;
    match Head::read(&mut blocks, options) {
        Ok(head) => Ok((head, blocks)),
        Err(error) => {
            faults.note(blocks.peek(1)?.0, &Dialect::new(b',', options));
            Err(error)
        }
    }
}

pub fn inspect_rows(
    head: &Head,
    mut blocks: Blocks,
    allowance: u64,
    options: &Options,
    faults: &Faults,
) -> Result<Inspected> {
    let file = blocks.file().clone();
    let inspector = Inspector {
        head,
        path: file.path(),
        spellings: head.names.iter().map(|name| options.spelling_of(name)).collect(),
        units_line: Some(blocks.peek(0)?.0.line).filter(|_| options.has_header != Some(false)),
        faults,
    };
    let (mut all, mut summary) = (vec![Seen::default(); head.names.len()], None);
    inspect_text(
        blocks,
        allowance,
        &|bytes| head.dialect.boundary(bytes),
        &|block| inspector.block(block),
        &mut |(block, last)| {
            for (all, seen) in all.iter_mut().zip(block) {
                all.evidence.merge(&seen.evidence);
                all.has_bare |= seen.has_bare;
                all.has_optional_quotes |= seen.has_optional_quotes;
                all.has_any_text |= seen.has_any_text;
            }
            summary = last;
            Ok(())
        },
    )?;
    if let Some(Summary { label, numbers, is_sparse }) = summary {
        // The column's sum includes the total itself. Only a part of a large file has been added up.
        let adds_up =
            |(index, total): &(usize, f64)| *total != 0.0 && (all[*index].evidence.sum / total - 2.0).abs() < 1e-4;
        all[label].evidence.has_total |=
            numbers.iter().any(adds_up) || (is_sparse && !numbers.is_empty() && file.size() > allowance);
    }
    // Quotes that are not needed mark text, unless the file has them everywhere.
    let quotes_all = head.may_quote_all && !all.iter().any(|seen| seen.has_bare);
    let quotes_all_text = !head.may_quote_all && all.iter().any(|seen| seen.has_optional_quotes);
    let filled = all.iter().rposition(|seen| seen.has_any_text).filter(|_| !head.is_wider_than_header);
    let width = filled.map_or(0, |last| last + 1).max(head.named);
    let column = |(name, mut seen): (&String, Seen)| {
        if seen.has_any_text && !seen.has_bare && !quotes_all && (seen.has_optional_quotes || quotes_all_text) {
            seen.evidence.see_text();
        }
        (name.clone(), seen.evidence)
    };
    Ok(Inspected {
        columns: head.names.iter().zip(all).take(width).map(column).collect(),
        delimiter: head.dialect.delimiter,
    })
}

impl Inspector<'_> {
    fn block(&self, block: &Block) -> Result<(Vec<Seen>, Option<Summary>)> {
        let (text, width) = (block.text()?, self.head.names.len());
        let (mut columns, mut summary) = (vec![Seen::default(); width], None);
        let (mut records, mut cells, mut scratch) =
            (Records::new(&block.bytes, self.head.dialect), Vec::new(), Vec::new());
        let mut is_first = self.units_line == Some(block.line);
        while !records.is_finished() {
            records.next_group(width, &mut cells).map_err(|fault| self.explain(&fault, block))?;
            let Some(last) = cells.rchunks(width).next() else { continue };
            summary = self.summary(last, text);
            let is_value = |cell: &Cell| cell::is_value(cell.raw(text).trim_ascii(), self.spellings[0]);
            let has_units = std::mem::take(&mut is_first) && !cells[..width].iter().any(is_value);
            for (index, (seen, spelling)) in columns.iter_mut().zip(&self.spellings).enumerate() {
                for (row, cell) in
                    cells.iter().skip(index).step_by(width).enumerate().filter(|(_, cell)| cell.start < cell.end)
                {
                    let value = cell.raw(text);
                    seen.has_any_text = true;
                    seen.has_optional_quotes |= cell.quoting == Quoting::Optional;
                    if spelling.is_missing(value) {
                        continue;
                    }
                    seen.has_bare |= cell.quoting == Quoting::Bare;
                    if seen.evidence.is_text() {
                        continue;
                    }
                    let is_unit = has_units && row == 0 && may_be_unit(value);
                    if is_unit || spelling.is_stand_in(value) {
                        let stand_in = || StandIn::new(value, is_unit, self.path, block, cell.start as usize);
                        seen.evidence.stand_in.get_or_insert_with(stand_in);
                    } else {
                        seen.evidence.see(value, spelling, &mut scratch);
                    }
                }
            }
        }
        Ok((columns, summary))
    }

    fn explain(&self, fault: &Fault, block: &Block) -> Error {
        self.faults.note(block, &self.head.dialect);
        explain(fault, block, self.head.names.len(), self.head.dialect)
    }

    fn summary(&self, row: &[Cell], text: &str) -> Option<Summary> {
        let mut filled =
            row.iter().map(|cell| cell.raw(text).trim_ascii()).enumerate().filter(|(_, value)| !value.is_empty());
        let (label, _) = filled.next().filter(|(_, value)| is_total(value))?;
        let number = |(index, value): (usize, &str)| {
            Some((
                index,
                number::float(number::plain(value.as_bytes(), self.spellings[index].decimal, &mut Vec::new())?)?,
            ))
        };
        let numbers: Vec<(usize, f64)> = filled.clone().filter_map(number).collect();
        let is_sparse = numbers.len() == filled.count() && numbers.len() + 1 < row.len();
        Some(Summary { label, numbers, is_sparse })
    }
}

/// `kg`, `[m/s]`, `1/s`, `cm-1` and `m2` may be units. `A7` is a code, and `true` a value.
fn may_be_unit(text: &str) -> bool {
    let text = text.trim_ascii().trim_matches(['[', ']', '(', ')']);
    let text = text
        .strip_prefix("1/")
        .or(text.strip_suffix("-1").filter(|base| base.ends_with(['m', 's', 'g', 'l'])))
        .unwrap_or(text);
    let base = text.strip_suffix(['2', '3']).filter(|base| base.ends_with(['m', 's', 't', 'n', '^'])).unwrap_or(text);
    let is_value = cell::boolean(text).is_some() || number::float(text.as_bytes()).is_some();
    !is_value
        && text.contains(|character: char| !matches!(character, '-' | '?'))
        && !base.contains(|character: char| character.is_ascii_digit())
}
