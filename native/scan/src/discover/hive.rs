//! Partition keys in `key=value` directory names.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Field, Fields, Schema};
use hashbrown::HashMap;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::listing::{Listing, Origin, parent};
use crate::dataset::Fragment;
use crate::types::{Describe, batch_of, first_lost, folded, try_cast};
use crate::{Result, bail};

/// The directory value that stands for nil.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The entry of a file's schema metadata in which our writer records the types of its keys.
pub const KEY_TYPES: &str = "ex_arrow:partition_types";

pub enum Partitioning {
    None,
    Inferred,
    Declared(Fields),
}

/// The value for [`KEY_TYPES`]: a line of `name=type` for each key, the name percent-encoded.
pub fn encode_key_types(keys: &Fields) -> String {
    let line = |key: &Arc<Field>| format!("{}={}", utf8_percent_encode(key.name(), NON_ALPHANUMERIC), key.data_type());
    keys.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn recorded_type(stored: &Schema, name: &str) -> Option<DataType> {
    let mut lines = stored.metadata().get(KEY_TYPES)?.lines().filter_map(|line| line.split_once('='));
    let text = lines.find(|(key, _)| decode(key) == name)?.1;
    if text.len() > 256 { None } else { crate::types::canonical(&text.parse().ok()?).ok() }
}

/// Text whose escapes are not UTF-8, such as `100%de`, was never escaped.
fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text))
}

/// Keys start below the directory that was named. The files of a list keep the keys that they
/// share, and a declared key is also found just above a file or a glob.
pub(super) fn infer_root(listing: &Listing, partitioning: &Partitioning) -> String {
    let mut root = listing.base.as_str();
    while let Some((key, _)) = root.rsplit('/').next().and_then(|name| name.split_once('=')) {
        match partitioning {
            Partitioning::Declared(keys)
                if listing.origin != Origin::Directory && keys.find(&decode(key)).is_some() => {}
            Partitioning::Inferred if listing.origin == Origin::List => {}
            _ => break,
        }
        root = parent(root);
    }
    root.to_owned()
}

/// `stored` is the files' schema or, if `is_given`, the user's, which may also type the keys.
pub(super) fn partitions(
    root: &str,
    fragments: &[Fragment],
    partitioning: &Partitioning,
    stored: &Schema,
    is_given: bool,
) -> Result<RecordBatch> {
    let mut keys: Vec<(Cow<str>, Vec<Option<&str>>)> = Vec::new();
    if let Partitioning::Declared(declared) = partitioning {
        if declared.is_empty() {
            bail!("the schema of :partitioning is empty; name the keys, or use :hive or :none");
        }
        keys.extend(declared.iter().map(|key| (Cow::from(key.name()), vec![None; fragments.len()])));
    }
    for (row, fragment) in fragments.iter().enumerate().filter(|_| !matches!(partitioning, Partitioning::None)) {
        let directories = parent(fragment.path.get(root.len()..).unwrap_or_default()).split('/');
        for (name, value) in
            directories.filter_map(|directory| directory.split_once('=')).filter(|(name, _)| !name.is_empty())
        {
            let name = decode(name);
            // Another letter case is the same key, unless one path has both.
            let mut place = keys.iter().position(|(key, _)| *key == name);
            place = place.or_else(|| {
                keys.iter().position(|(key, values)| values[row].is_none() && folded(key) == folded(&name))
            });
            if matches!(partitioning, Partitioning::Inferred) && place.is_none() {
                place = Some(keys.len());
                keys.push((name.clone(), vec![None; fragments.len()]));
            }
            if let Some((_, values)) = place.map(|place| &mut keys[place])
                && values[row].replace(value).is_some_and(|earlier| earlier != value)
            {
                bail!("{}: the path gives two values for the partition key {name:?}", fragment.path);
            }
        }
    }
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (name, values) in &keys {
        let in_schema = stored.fields().find(name).map(|(_, field)| field.data_type().clone());
        let parse = |data_type: &DataType| parse_values(name, values, data_type, fragments);
        let column = match (partitioning, in_schema) {
            (Partitioning::Declared(declared), _) if let Some((_, key)) = declared.find(name) => {
                parse(key.data_type())?
            }
            (_, Some(data_type)) if is_given && !matches!(data_type, DataType::Timestamp(..)) => parse(&data_type)?,
            (_, Some(DataType::Utf8View)) => parse(&DataType::Utf8View)?,
            _ => match recorded_type(stored, name).map(|data_type| parse(&data_type)) {
                Some(Ok(column)) => column,
                _ => parse(&infer_type(values))?,
            },
        };
        fields.push(Field::new(name.as_ref(), column.data_type().clone(), true));
        columns.push(column);
    }
    batch_of(Arc::new(Schema::new(fields)), columns, fragments.len())
}

/// A value with an escape in it is text, which lets a writer mark digits as text.
fn infer_type(values: &[Option<&str>]) -> DataType {
    let given = || values.iter().flatten().filter(|value| !value.is_empty() && **value != DEFAULT_PARTITION);
    let is_integer = |value: &&str| {
        let digits = value.strip_prefix('-').unwrap_or(value);
        digits.bytes().all(|byte| byte.is_ascii_digit())
            && !(digits.len() > 2 && digits.starts_with('0'))
            && value.parse::<i64>().is_ok()
    };
    let is_date =
        |value: &&str| value.len() == 10 && value.as_bytes()[4] == b'-' && value.parse::<chrono::NaiveDate>().is_ok();
    let is_boolean = |value: &&str| value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false");
    // `01` and `1` are two partitions, which as numbers would be one.
    let stay_apart = |meaning: fn(&str) -> Option<i64>| {
        let mut spellings = HashMap::new();
        given().all(|value| *spellings.entry(meaning(value)).or_insert(value) == value)
    };
    match given().next() {
        Some(_) if given().all(is_integer) && stay_apart(|value| value.parse().ok()) => DataType::Int64,
        Some(_) if given().all(is_date) => DataType::Date32,
        Some(_) if given().all(is_boolean) && stay_apart(|value| Some(value.eq_ignore_ascii_case("true").into())) => {
            DataType::Boolean
        }
        _ => DataType::Utf8View,
    }
}

fn parse_values(name: &str, values: &[Option<&str>], data_type: &DataType, fragments: &[Fragment]) -> Result<ArrayRef> {
    let keeps_empty = matches!(data_type, DataType::Utf8View | DataType::BinaryView);
    let text = |value: &Option<&'_ str>| {
        value
            .filter(|value| *value != DEFAULT_PARTITION && (keeps_empty || !value.is_empty()))
            .map(|value| decode(value).into_owned())
    };
    let texts: StringViewArray = values.iter().map(text).collect();
    let parsed = try_cast(&(Arc::new(texts.clone()) as ArrayRef), data_type)?;
    if let Some(row) = first_lost(&texts, &parsed) {
        bail!(
            "{}: cannot parse {:?} as {} for the partition key {name:?}",
            fragments[row].path,
            texts.value(row),
            Describe(data_type)
        );
    }
    Ok(parsed)
}
