//! The types of a dataset's columns, and how their values are written, from the files' evidence.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::types::folded;
use ex_arrow_scan::{Result, bail, invalid};

use super::inspect::{Faults, Inspected, inspect_rows, read_head};
use crate::cell::missing::StandIn;
use crate::cell::{Agreed, Evidence};
use crate::findings::Findings;
use crate::options::Options;
use crate::text::places_among;

/// A word above fewer values than this is no sign of a row of units.
const LEAST_VALUES_UNDER_UNIT: u64 = 2;

/// The columns of one file or of several.
#[derive(Default)]
pub struct Survey {
    columns: Vec<(String, Evidence)>,
    has_semicolons: bool,
    has_comma_delimiter: bool,
}

/// Surveys with the options as they are, and again where that shows how the text must be read.
pub fn survey_and_findings(
    options: &Options,
    survey: &dyn Fn(&Options, &Faults) -> Result<Survey>,
) -> Result<(Survey, Findings)> {
    let (mut findings, faults) = (Findings::default(), Faults::default());
    let mut found = survey(options, &faults);
    if options.escape.is_none() && faults.beside_backslash.load(Relaxed) {
        let (escaped, faults) = (Findings { has_backslashes: true, ..Findings::default() }, Faults::default());
        let again = survey(&options.assuming(&escaped), &faults);
        if again.is_ok() && !faults.any.load(Relaxed) {
            (found, findings) = (again, escaped);
        }
    }
    let mut found = found?;
    found.add_readings(options, &mut findings);
    if !findings.readings.is_empty() {
        found = survey(&options.assuming(&findings), &Faults::default())?;
    }
    for (name, _) in found.columns.iter().filter(|(_, evidence)| evidence.floors_nanos()) {
        findings.reading_mut(name).floors_nanos = true;
    }
    Ok((found, findings))
}

pub fn inspect_file(file: &File, allowance: u64, options: &Options, faults: &Faults) -> Result<Inspected> {
    let (head, blocks) = read_head(file, options, faults)?;
    inspect_rows(&head, blocks, allowance, options, faults)
}

impl Survey {
    /// Columns are matched by name. Only the first file adds any, unless `adds_columns`.
    pub fn merge(&mut self, file: Inspected, adds_columns: bool) {
        let adds_columns = adds_columns || self.columns.is_empty();
        self.has_semicolons |= file.delimiter == b';';
        self.has_comma_delimiter |= file.delimiter == b',';
        let places = places_among(&file.columns, &self.columns);
        for ((name, evidence), place) in file.columns.into_iter().zip(places) {
            match place {
                Some(place) => self.columns[place].1.merge(&evidence),
                None if adds_columns => self.columns.push((name, evidence)),
                None => {}
            }
        }
    }

    fn shows_mark(&self, mark: u8) -> bool {
        self.columns.iter().any(|(_, evidence)| evidence.decimal_mark() == Some(mark))
    }

    /// Gives a decimal mark or a date pattern to each column that needs one, where only one fits.
    fn add_readings(&self, options: &Options, findings: &mut Findings) {
        let is_open = |(name, _): &&(String, Evidence)| options.declared_type(name) != Some(DataType::Utf8View);
        let columns = self.columns.iter().filter(is_open);
        let agreed = Agreed::of(columns.clone().map(|(_, evidence)| evidence), self.has_comma_delimiter);
        for (name, evidence) in columns {
            if let Some(mark) = evidence.only_mark(&agreed).filter(|_| options.spelling.decimal.is_none()) {
                findings.reading_mut(name).decimal = Some(mark);
            } else if let Some(pattern) = evidence.only_pattern(&agreed).filter(|_| options.spelling.dates.is_empty()) {
                findings.reading_mut(name).pattern = Some(pattern);
            }
        }
        // A column must not be taken for another spelling of one that has a reading.
        let taken: HashSet<String> = findings.readings.keys().map(|name| folded(name)).collect();
        for (name, _) in self.columns.iter().filter(|(name, _)| !taken.is_empty() && taken.contains(&folded(name))) {
            findings.reading_mut(name);
        }
    }

    /// Refuses a column that would be misread, or read as text for want of an option.
    pub fn schema(&self, options: &Options) -> Result<SchemaRef> {
        if self.columns.is_empty() {
            bail!(
                "the file has no header and no rows{}",
                if options.skip.is_some() { " below the lines of the :skip option" } else { "" }
            );
        }
        let has_commas = self.columns.iter().any(|(name, _)| options.spelling_of(name).decimal == Some(b','));
        let doubts_points = (self.has_semicolons || has_commas) && !self.shows_mark(b'.');
        let words =
            self.columns.iter().filter_map(|(_, evidence)| evidence.lone_stand_in()).filter(|word| word.is_unit);
        let has_units = words.clone().count() > 1 || words.clone().any(StandIn::is_known_unit);
        let field = |(name, evidence): &(String, Evidence)| {
            if let Some(declared) = options.declared_type(name) {
                return Ok(Field::new(name, declared, true));
            }
            match evidence.lone_stand_in() {
                Some(word) if word.is_unit && (!has_units || evidence.values < LEAST_VALUES_UNDER_UNIT) => {
                    return Ok(Field::new(name, DataType::Utf8View, true));
                }
                Some(stand_in) => return Err(stand_in.refuse(name, name, &evidence.data_type())),
                None => {}
            }
            let doubt = evidence.doubtful_point().filter(|_| doubts_points && options.spelling_of(name).decimal.is_none()).map(|example| {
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

/// Whether the file has semicolons between its fields and starts with numbers such as `1,5`, which
/// have one reading, and with none such as `1.5`. It then has decimal commas in every column.
pub fn has_decimal_commas(file: &File, options: &Options) -> Result<bool> {
    if options.spelling.decimal.is_some() {
        return Ok(false);
    }
    let (faults, mut survey) = (Faults::default(), Survey::default());
    let (head, blocks) = read_head(file, options, &faults)?;
    if head.dialect.delimiter != b';' {
        return Ok(false);
    }
    survey.merge(inspect_rows(&head, blocks, 256 << 10, options, &faults)?, true);
    survey.columns.retain(|(name, _)| options.declared_type(name).is_none_or(|declared| declared.is_numeric()));
    Ok(survey.shows_mark(b',') && !survey.shows_mark(b'.'))
}
