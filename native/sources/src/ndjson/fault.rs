//! What can be wrong with a line of JSON, and how that is said.

use arrow::datatypes::DataType;
use ex_arrow_scan::types::MAX_DEPTH;
use ex_arrow_scan::{Error, invalid};

use crate::cell::{excerpt, misfit};

pub const MAX_KEYS: usize = 10_000;
/// Absent keys take memory too, so the length of a line does not bound it.
pub const MAX_NILS: usize = 16_000_000;

pub type Outcome<T> = Result<T, Box<Fault>>;

pub enum Cause {
    Syntax { expected: &'static str, byte: usize },
    NotAnObject,
    TooDeep,
    TooManyKeys,
    TooManyNils,
    Misfit(String, DataType),
    UnknownKey,
    RepeatedKey,
}

pub struct Fault {
    cause: Cause,
    /// The keys that lead to it, from the inside out.
    path: Vec<String>,
}

impl From<Cause> for Box<Fault> {
    #[cold]
    fn from(cause: Cause) -> Self {
        Box::new(Fault { cause, path: Vec::new() })
    }
}

impl Fault {
    #[cold]
    pub fn below(mut self: Box<Self>, key: &str) -> Box<Self> {
        self.path.push(excerpt(key));
        self
    }

    pub fn on_line(&self, line: u64) -> Error {
        let column = self.path.last().map_or("", String::as_str);
        let path = self.path.iter().rev().map(String::as_str).collect::<Vec<_>>().join(".");
        let form = "NDJSON has one whole object on each line, with no array around them";
        match &self.cause {
            Cause::Syntax { expected, byte } => {
                invalid!("line {line} is not valid JSON: expected {expected} at byte {byte}; {form}")
            }
            Cause::NotAnObject => invalid!("line {line} is not a JSON object; {form}"),
            Cause::TooDeep => {
                invalid!("line {line} nests deeper than the limit of {MAX_DEPTH} levels")
            }
            Cause::TooManyKeys => too_many_keys(),
            Cause::TooManyNils => invalid!(
                "line {line} lacks more than the limit of {MAX_NILS} values of its schema; give column {column:?} a map type or :utf8 with the :types option"
            ),
            Cause::Misfit(shown, data_type) => {
                invalid!(
                    "line {line}, column {path:?}: {}, or read it as nil with :nulls",
                    misfit(&excerpt(shown), column, data_type)
                )
            }
            Cause::UnknownKey => invalid!(
                "schema mismatch: line {line} has a key {path:?} that the inspected lines lack; give the type of column {column:?} with the :types option, \
                 name the :columns to read, or have every line inspected with schema: :union"
            ),
            Cause::RepeatedKey => invalid!(
                "schema mismatch: line {line} has the key {path:?} in two spellings; have every line inspected with schema: :union, which keeps them apart"
            ),
        }
    }
}

pub fn too_many_keys() -> Error {
    invalid!(
        "the objects have more than the limit of {MAX_KEYS} different keys; read a column whose keys are data as {{:map, :utf8, :utf8}} with the :types option"
    )
}
