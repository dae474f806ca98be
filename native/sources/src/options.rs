//! The readers' options: checked when a dataset is opened, and carried with it as JSON.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use arrow::datatypes::{DataType, Fields};
use chrono::format::StrftimeItems;
use encoding_rs::Encoding;
use ex_arrow_scan::types::{field_named, folded};
use ex_arrow_scan::{Result, bail, invalid};
use serde_json::{Map, Value};

use crate::Setting;
use crate::cell::Spelling;
use crate::csv::Comment;
use crate::findings::{Encoded, Findings};

/// Each option, the formats that take it, and what its value must be.
const OPTIONS: [(&str, &[&str], &str); 12] = [
    ("delimiter", &["csv"], "one ASCII character other than a quote or a line break, such as \";\" or \"\\t\""),
    ("header", &["csv"], "true, false or a list of column names"),
    (
        "quote",
        &["csv"],
        "one ASCII character other than a line break, such as \"'\", or nil for a file without quoting",
    ),
    ("escape", &["csv"], "one ASCII character other than a line break, such as \"\\\\\""),
    ("comment", &["csv"], "the start of a line, of 1 to 8 bytes and without a line break, such as \"#\""),
    ("keep_empty_rows", &["csv"], "true or false"),
    ("nulls", &["csv", "ndjson"], "a list of strings"),
    ("skip", &["csv"], "a number of lines"),
    ("decimal", &["csv"], "\".\" or \",\""),
    (
        "encoding",
        &["csv", "ndjson"],
        "the name of an encoding, such as \"windows-1252\", \"shift_jis\" or \"utf-16le\"",
    ),
    ("date_format", &["csv", "ndjson", "sqlite"], "a strftime pattern such as \"%d/%m/%Y\", or a list of them"),
    ("table", &["sqlite"], "the name of a table"),
];

#[derive(Clone, Default)]
pub struct Options {
    pub delimiter: Option<u8>,
    /// Absent if it was not given, and `Some(None)` for a file without quoting.
    pub quote: Option<Option<u8>>,
    pub escape: Option<u8>,
    pub comment: Comment,
    pub keeps_empty_rows: Option<bool>,
    pub has_header: Option<bool>,
    /// The columns of files without a header.
    pub names: Option<Vec<String>>,
    pub skip: Option<u64>,
    /// Absent for UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub table: Option<String>,
    pub spelling: Spelling,
    /// The `:types`. Once the dataset is open, its schema has them.
    pub types: Fields,
    declared: BTreeSet<String>,
    /// Set once the dataset's schema has been inferred from values. Absent if it was given.
    found: OnceLock<Found>,
    given: Map<String, Value>,
}

#[derive(Clone)]
struct Found {
    findings: Findings,
    /// Of the columns that have a reading of their own, by their names and by their folded names.
    spellings: HashMap<String, Spelling>,
}

impl Options {
    pub fn new(format: &str, settings: &[(String, Setting)], types: &Fields) -> Result<Self> {
        if format == "tiff" && !types.is_empty() {
            bail!("option :types does not apply to tiff files");
        }
        let declared = types.iter().map(|field| field.name().clone()).collect();
        let mut options = Self { types: types.clone(), declared, ..Self::default() };
        for (name, setting) in settings {
            if OPTIONS.iter().any(|(known, formats, _)| known == name && !formats.contains(&format)) {
                bail!("option :{name} does not apply to {format} files");
            }
            let value = match setting {
                Setting::Flag(flag) => Value::from(*flag),
                Setting::Number(number) => Value::from(*number),
                Setting::Text(text) => Value::from(text.clone()),
                Setting::Texts(texts) => Value::from(texts.clone()),
            };
            options.set(name, value)?;
        }
        if options.delimiter.is_some() && options.delimiter == options.quote.flatten() {
            bail!("the options :delimiter and :quote must differ");
        }
        Ok(options)
    }

    pub fn set(&mut self, name: &str, value: Value) -> Result<()> {
        let Some((.., expected)) = OPTIONS.iter().find(|(known, ..)| *known == name) else {
            bail!("unknown option :{name}")
        };
        self.apply(name, &value).ok_or_else(|| invalid!("option :{name} must be {expected}, got: {value}"))?;
        self.given.insert(name.to_owned(), value);
        Ok(())
    }

    fn apply(&mut self, name: &str, value: &Value) -> Option<()> {
        let character = || value.as_str().filter(|text| text.len() == 1).map(|text| text.as_bytes()[0]);
        match name {
            "delimiter" => self.delimiter = Some(character().filter(|byte| !b"\"\r\n\0".contains(byte))?),
            "quote" if *value == Value::Bool(false) => self.quote = Some(None),
            "quote" => self.quote = Some(Some(character().filter(|byte| !b"\r\n\0".contains(byte))?)),
            "escape" => self.escape = Some(character().filter(|byte| !b"\r\n\0".contains(byte))?),
            "comment" => self.comment = Comment::new(value.as_str()?)?,
            "keep_empty_rows" => self.keeps_empty_rows = Some(value.as_bool()?),
            "decimal" => self.spelling.decimal = Some(character().filter(|byte| b".,".contains(byte))?),
            "header" if value.is_array() => {
                (self.has_header, self.names) = (Some(false), Some(texts(value).filter(|names| !names.is_empty())?))
            }
            "header" => self.has_header = Some(value.as_bool()?),
            "nulls" => self.spelling.nulls = Some(texts(value)?),
            "skip" => self.skip = Some(value.as_u64()?),
            "encoding" => {
                let label = value.as_str()?;
                let spellings = [label.to_owned(), label.replace('_', "-")];
                let encoding =
                    spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))?;
                self.encoding = Some(encoding).filter(|encoding| *encoding != encoding_rs::UTF_8);
            }
            "date_format" => {
                let parse = |pattern: &String| {
                    StrftimeItems::new(pattern).parse_to_owned().ok().filter(|_| pattern.contains('%'))
                };
                self.spelling.dates = texts(value)?.iter().map(parse).collect::<Option<_>>()?;
            }
            _ => self.table = Some(value.as_str()?.to_owned()),
        }
        Some(())
    }

    pub fn encode(&self) -> Vec<u8> {
        let parts = (&self.given, &self.declared, self.findings().map(Findings::encode));
        serde_json::to_vec(&parts).expect("the keys are strings")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let (given, declared, findings): (Map<String, Value>, BTreeSet<String>, Option<Encoded>) =
            serde_json::from_slice(bytes).map_err(|_| invalid!("the dataset's settings are damaged; open it again"))?;
        let mut options = Self { declared, ..Self::default() };
        given.into_iter().try_for_each(|(name, value)| options.set(&name, value))?;
        findings.into_iter().for_each(|findings| options.settle(Findings::decode(findings)));
        Ok(options)
    }

    pub fn declared_type(&self, column: &str) -> Option<DataType> {
        self.types.find(column).map(|(_, field)| field.data_type().clone())
    }

    /// Refuses `:types` for a column that does not exist.
    pub fn check_declared(&self, columns: &Fields) -> Result<()> {
        self.declared.iter().try_for_each(|name| {
            field_named(columns, name).map(drop).map_err(|error| invalid!("option :types: {error}"))
        })
    }

    /// Notes what inference has found. Only the first call counts.
    pub fn settle(&self, findings: Findings) {
        let exact = findings.readings.iter().map(|(name, reading)| (name.clone(), reading.applied_to(&self.spelling)));
        let spellings = exact.clone().map(|(name, spelling)| (folded(&name), spelling)).chain(exact).collect();
        self.found.get_or_init(|| Found { findings, spellings });
    }

    /// These options as if inference had found `findings`.
    pub fn assuming(&self, findings: &Findings) -> Self {
        let options = Self { found: OnceLock::new(), ..self.clone() };
        options.settle(findings.clone());
        options
    }

    pub fn findings(&self) -> Option<&Findings> {
        self.found.get().map(|found| &found.findings)
    }

    pub fn is_inferred(&self) -> bool {
        self.found.get().is_some()
    }

    pub fn spelling_of(&self, column: &str) -> &Spelling {
        let spellings = self.found.get().map(|found| &found.spellings).filter(|spellings| !spellings.is_empty());
        spellings
            .and_then(|spellings| spellings.get(column).or_else(|| spellings.get(&folded(column))))
            .unwrap_or(&self.spelling)
    }

    /// A guessed type takes only values that would have led to the same guess: `007` is 7 only
    /// to someone who asked for integers.
    pub fn is_guessed(&self, column: &str) -> bool {
        self.is_inferred() && !self.declared.contains(column)
    }
}

fn texts(value: &Value) -> Option<Vec<String>> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().map(|value| value.as_str().map(str::to_owned)).collect()
}
