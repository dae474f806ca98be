//! What inspecting a source has shown, beyond its types. A dataset carries this to its scans.

use std::collections::BTreeMap;

use crate::cell::Reading;

#[derive(Clone, Default, PartialEq)]
pub struct Findings {
    /// CSV: a backslash escapes within quotes.
    pub has_backslashes: bool,
    /// By the names of the columns.
    pub readings: BTreeMap<String, Reading>,
    /// NDJSON: the keys that half or more of the first file's inspected lines have.
    pub usual_keys: Vec<String>,
    /// NDJSON: the keys that only later files have.
    pub later_keys: Vec<String>,
}

/// The same, in types that `serde_json` knows.
pub type Encoded = (bool, Vec<(String, Option<u8>, Option<usize>, bool)>, Vec<String>, Vec<String>);

impl Findings {
    pub fn reading_mut(&mut self, column: &str) -> &mut Reading {
        self.readings.entry(column.to_owned()).or_default()
    }

    pub fn encode(&self) -> Encoded {
        let reading = |(name, reading): (&String, &Reading)| {
            (name.clone(), reading.decimal, reading.pattern, reading.floors_nanos)
        };
        (
            self.has_backslashes,
            self.readings.iter().map(reading).collect(),
            self.usual_keys.clone(),
            self.later_keys.clone(),
        )
    }

    pub fn decode((has_backslashes, readings, usual_keys, later_keys): Encoded) -> Self {
        let reading = |(name, decimal, pattern, floors_nanos)| (name, Reading { decimal, pattern, floors_nanos });
        Self { has_backslashes, readings: readings.into_iter().map(reading).collect(), usual_keys, later_keys }
    }
}
