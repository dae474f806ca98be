//! The `key=value` names of directories.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use ex_arrow_scan::discover::DEFAULT_PARTITION;
use ex_arrow_scan::types::Describe;
use ex_arrow_scan::{Result, bail};
use percent_encoding::{CONTROLS, percent_encode_byte, utf8_percent_encode};

use crate::encode::as_text;

/// The longest name that common file systems take.
const NAME_BYTES: usize = 255;

#[derive(Clone, Copy)]
pub(crate) struct Spelling {
    /// The files cannot record the types of the keys, so text has to look like text.
    pub marks_text: bool,
    /// Polars cannot follow a Delta log to objects with letters beyond ASCII, so those are
    /// escaped too where the name stays short enough.
    pub prefers_ascii: bool,
}

pub(super) fn check_key(key: &Field) -> Result<()> {
    use DataType::*;
    if key.name().is_empty() {
        bail!("a partition key needs a name");
    }
    match key.data_type() {
        Null | Boolean | Utf8View | Date32 | Date64 | Timestamp(..) | Time32(_) | Time64(_) => Ok(()),
        number if number.is_numeric() => Ok(()),
        other => bail!("the column {:?} is {}, which cannot be a partition key", key.name(), Describe(other)),
    }
}

/// For each row of `keys`, its directories with a slash after each.
pub(super) fn directories(keys: &RecordBatch, spelling: Spelling) -> Result<Vec<String>> {
    let mut directories = vec![String::new(); keys.num_rows()];
    for (field, column) in keys.schema_ref().fields().iter().zip(keys.columns()) {
        let (name, is_text) = (escape_name(field.name()), column.data_type() == &DataType::Utf8View);
        let texts = as_text(column)?;
        if column.data_type().is_temporal() && cast(&texts, column.data_type())?.as_ref() != column.as_ref() {
            bail!("the partition key {:?} has a value that no directory name can stand for", field.name());
        }
        for (directory, text) in directories.iter_mut().zip(texts.as_string_view()) {
            let value = text.map_or_else(
                || DEFAULT_PARTITION.to_owned(),
                |text| escape(text, is_text && (looks_nil(text) || (spelling.marks_text && looks_typed(text)))),
            );
            if name.len() + 1 + value.len() > NAME_BYTES {
                let start: String = value.chars().take(32).collect();
                bail!(
                    "the partition key {:?} has a value, {start}..., that makes a directory name of more than {NAME_BYTES} bytes",
                    field.name()
                );
            }
            let plain = format!("{name}={value}");
            let ascii = utf8_percent_encode(&plain, CONTROLS).to_string();
            directory.extend([
                if spelling.prefers_ascii && ascii.len() <= NAME_BYTES { ascii.as_str() } else { plain.as_str() },
                "/",
            ]);
        }
    }
    Ok(directories)
}

/// Readers skip a directory that starts with a dot or an underscore.
fn escape_name(name: &str) -> String {
    escape(name, name.starts_with(['.', '_']))
}

fn looks_nil(text: &str) -> bool {
    text == DEFAULT_PARTITION || text.eq_ignore_ascii_case("null")
}

fn looks_typed(text: &str) -> bool {
    let is_numeric = text.bytes().all(|byte| byte.is_ascii_digit() || b"-+ ".contains(&byte));
    is_numeric || text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

/// Letters beyond ASCII stay as they are, as Hive and Spark leave them.
fn escape(text: &str, with_first: bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        let is_safe = character.is_ascii_alphanumeric() || "-._~".contains(character);
        if character.is_ascii() && (!is_safe || (offset == 0 && with_first)) {
            escaped.push_str(percent_encode_byte(character as u8));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
