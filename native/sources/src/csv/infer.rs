//! The types of CSV columns, from their values.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::{Result, bail, invalid};

use super::head::{Head, explain};
use super::records::{Quoting, Records};
use crate::cell::Evidence;
use crate::options::Options;
use crate::text::{Block, Blocks, inspect_text};

#[derive(Clone, Default)]
struct Seen {
    evidence: Evidence,
    has_bare: bool,
    has_optional_quotes: bool,
    has_any_text: bool,
}

/// The columns of one file or of several.
#[derive(Default)]
pub struct Survey {
    columns: Vec<(String, Evidence)>,
    places: HashMap<String, usize>,
    has_semicolons: bool,
}

impl Survey {
    pub fn of_file(file: &File, allowance: u64, options: &Options) -> Result<Self> {
        let mut blocks = Blocks::open(file, options.encoding)?;
        let head = Head::read(&mut blocks, options)?;
        Self::of_rows(&head, blocks, allowance, options)
    }

    fn of_rows(head: &Head, blocks: Blocks, allowance: u64, options: &Options) -> Result<Self> {
        let mut all = vec![Seen::default(); head.names.len()];
        inspect_text(
            blocks,
            allowance,
            &|bytes| head.dialect.boundary(bytes),
            &|block| inspect(block, head, options),
            &mut |block: Vec<Seen>| {
                for (all, seen) in all.iter_mut().zip(block) {
                    all.evidence.merge(&seen.evidence);
                    all.has_bare |= seen.has_bare;
                    all.has_optional_quotes |= seen.has_optional_quotes;
                    all.has_any_text |= seen.has_any_text;
                }
                Ok(())
            },
        )?;
        // Quotes that are not needed mark text, unless the file has them everywhere.
        let quotes_all = head.may_quote_all && !all.iter().any(|seen| seen.has_bare);
        let quotes_all_text = !head.may_quote_all && all.iter().any(|seen| seen.has_optional_quotes);
        let width = all.iter().rposition(|seen| seen.has_any_text).map_or(0, |last| last + 1).max(head.named);
        let column = |(name, mut seen): (&String, Seen)| {
            if seen.has_any_text && !seen.has_bare && !quotes_all && (seen.has_optional_quotes || quotes_all_text) {
                seen.evidence.see_text();
            }
            (name.clone(), seen.evidence)
        };
        let columns = head.names.iter().zip(all).take(width).map(column).collect();
        Ok(Self { columns, places: HashMap::new(), has_semicolons: head.dialect.delimiter == b';' })
    }

    /// Columns are matched by name. Only the first file adds any, unless `adds_columns`.
    pub fn merge(&mut self, file: Self, adds_columns: bool) {
        let adds_columns = adds_columns || self.columns.is_empty();
        self.has_semicolons |= file.has_semicolons;
        for (name, evidence) in file.columns {
            if let Some(place) = self.places.get(&name) {
                self.columns[*place].1.merge(&evidence);
            } else if adds_columns {
                self.places.insert(name.clone(), self.columns.len());
                self.columns.push((name, evidence));
            }
        }
    }

    fn shows_mark(&self, mark: u8) -> bool {
        self.columns.iter().any(|(_, evidence)| evidence.decimal_mark() == Some(mark))
    }

    /// Refuses a column that would be misread, or read as text for want of an option.
    pub fn schema(&self, options: &Options) -> Result<SchemaRef> {
        if self.columns.is_empty() {
            bail!(
                "the file has no header and no rows{}",
                if options.skip.is_some() { " below the lines of the :skip option" } else { "" }
            );
        }
        let doubts_points = self.has_semicolons && options.spelling.decimal.is_none() && !self.shows_mark(b'.');
        let field = |(name, evidence): &(String, Evidence)| {
            if let Some(declared) = options.declared_type(name) {
                return Ok(Field::new(name, declared, true));
            }
            let doubt = evidence.doubtful_point().filter(|_| doubts_points).map(|example| {
                format!("numbers such as {example:?}, where the point may separate thousands; name the decimal separator with the :decimal option, as in decimal: \".\" or decimal: \",\"")
            });
            match doubt.or_else(|| evidence.advice()) {
                Some(advice) => {
                    Err(invalid!("column {name:?} has {advice}, or keep the text with types: %{{{name:?} => :utf8}}"))
                }
                None => Ok(Field::new(name, evidence.data_type(), true)),
            }
        };
        let fields: Fields = self.columns.iter().map(field).collect::<Result<_>>()?;
        options.check_declared(&fields)?;
        Ok(Arc::new(Schema::new(fields)))
    }
}

fn inspect(block: &Block, head: &Head, options: &Options) -> Result<Vec<Seen>> {
    let (text, width, spelling) = (block.text()?, head.names.len(), &options.spelling);
    let mut columns = vec![Seen::default(); width];
    let (mut records, mut cells, mut scratch) = (Records::new(&block.bytes, head.dialect), Vec::new(), Vec::new());
    while !records.is_finished() {
        records.next_group(width, &mut cells).map_err(|fault| explain(&fault, block, width, head.dialect))?;
        for (index, seen) in columns.iter_mut().enumerate() {
            for cell in cells.iter().skip(index).step_by(width).filter(|cell| cell.start < cell.end) {
                let value = cell.raw(text);
                seen.has_any_text = true;
                seen.has_optional_quotes |= cell.quoting == Quoting::Optional;
                if !spelling.is_missing(value) {
                    seen.has_bare |= cell.quoting == Quoting::Bare;
                    if !seen.evidence.is_text() {
                        seen.evidence.see(value, spelling, &mut scratch);
                    }
                }
            }
        }
    }
    Ok(columns)
}

/// Whether the file has semicolons between its fields and starts with numbers such as `1,5`, which
/// have one reading, and with none such as `1.5`.
pub fn has_decimal_commas(file: &File, options: &Options) -> Result<bool> {
    if options.spelling.decimal.is_some() {
        return Ok(false);
    }
    let mut blocks = Blocks::open(file, options.encoding)?;
    let head = Head::read(&mut blocks, options)?;
    if head.dialect.delimiter != b';' {
        return Ok(false);
    }
    let mut survey = Survey::of_rows(&head, blocks, 256 << 10, options)?;
    survey.columns.retain(|(name, _)| options.declared_type(name).is_none_or(|declared| declared.is_numeric()));
    Ok(survey.shows_mark(b',') && !survey.shows_mark(b'.'))
}
