//! Names of types and columns, as Elixir users write them.

use std::fmt::{self, Display, Formatter};

use arrow::datatypes::{DataType, FieldRef, Fields, IntervalUnit, TimeUnit};
use hashbrown::HashSet;

use crate::{Result, bail, invalid};

pub const SIMPLE_TYPES: [(&str, DataType); 17] = [
    ("null", DataType::Null),
    ("boolean", DataType::Boolean),
    ("int8", DataType::Int8),
    ("int16", DataType::Int16),
    ("int32", DataType::Int32),
    ("int64", DataType::Int64),
    ("uint8", DataType::UInt8),
    ("uint16", DataType::UInt16),
    ("uint32", DataType::UInt32),
    ("uint64", DataType::UInt64),
    ("float16", DataType::Float16),
    ("float32", DataType::Float32),
    ("float64", DataType::Float64),
    ("utf8", DataType::Utf8View),
    ("binary", DataType::BinaryView),
    ("date32", DataType::Date32),
    ("date64", DataType::Date64),
];

/// Each unit with its name and its length in nanoseconds, in the order of [`TimeUnit`].
pub const UNITS: [(&str, TimeUnit, i64); 4] = [
    ("second", TimeUnit::Second, 1_000_000_000),
    ("millisecond", TimeUnit::Millisecond, 1_000_000),
    ("microsecond", TimeUnit::Microsecond, 1_000),
    ("nanosecond", TimeUnit::Nanosecond, 1),
];

/// Shows a canonical type as its Elixir term.
pub struct Describe<'a>(pub &'a DataType);

impl Display for Describe<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        use DataType::*;
        let name = |unit: &TimeUnit| UNITS[*unit as usize].0;
        match self.0 {
            Timestamp(unit, Some(zone)) if **zone != *super::ANY_ZONE => {
                write!(out, "{{:timestamp, :{}, {zone:?}}}", name(unit))
            }
            Timestamp(unit, _) => write!(out, "{{:timestamp, :{}, nil}}", name(unit)),
            Time32(unit) => write!(out, "{{:time32, :{}}}", name(unit)),
            Time64(unit) => write!(out, "{{:time64, :{}}}", name(unit)),
            Duration(unit) => write!(out, "{{:duration, :{}}}", name(unit)),
            Interval(IntervalUnit::YearMonth) => write!(out, "{{:interval, :year_month}}"),
            Interval(IntervalUnit::DayTime) => write!(out, "{{:interval, :day_time}}"),
            Interval(IntervalUnit::MonthDayNano) => write!(out, "{{:interval, :month_day_nano}}"),
            Decimal128(precision, scale) => write!(out, "{{:decimal128, {precision}, {scale}}}"),
            Decimal256(precision, scale) => write!(out, "{{:decimal256, {precision}, {scale}}}"),
            FixedSizeBinary(length) => write!(out, "{{:fixed_size_binary, {length}}}"),
            List(item) => write!(out, "{{:list, {}}}", Describe(item.data_type())),
            FixedSizeList(item, length) => {
                write!(out, "{{:fixed_size_list, {}, {length}}}", Describe(item.data_type()))
            }
            Struct(fields) => {
                let pair = |field: &FieldRef| format!("{{{:?}, {}}}", field.name(), Describe(field.data_type()));
                write!(out, "{{:struct, [{}]}}", fields.iter().map(pair).collect::<Vec<_>>().join(", "))
            }
            Map(entries, _) if let Struct(pair) = entries.data_type() => {
                write!(out, "{{:map, {}, {}}}", Describe(pair[0].data_type()), Describe(pair[1].data_type()))
            }
            other => match SIMPLE_TYPES.iter().find(|(_, simple)| simple == other) {
                Some((name, _)) => write!(out, ":{name}"),
                None => write!(out, "{other}"),
            },
        }
    }
}

/// The start of a value, for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Fails with "unknown field" and the nearest name.
pub fn field_named<'a>(fields: &'a Fields, name: &str) -> Result<&'a FieldRef> {
    fields.iter().find(|field| field.name() == name).ok_or_else(|| {
        let name = excerpt(name);
        let wanted = name.to_lowercase();
        let distance = |field: &FieldRef| strsim::damerau_levenshtein(&field.name().to_lowercase(), &wanted);
        // A name that shares less than half of its letters is another name, not a slip.
        let is_near = |field: &&FieldRef| 2 * distance(field) <= field.name().len().max(wanted.len()) + 1;
        let mut names: Vec<String> = fields.iter().take(12).map(|field| format!("{:?}", field.name())).collect();
        if fields.len() > names.len() {
            names.push(format!("and {} more", fields.len() - names.len()));
        }
        let names = names.join(", ");
        match fields.iter().min_by_key(|field| distance(field)).filter(is_near) {
            Some(nearest) => {
                invalid!("unknown field {name:?}; did you mean {:?}? The fields are {names}", nearest.name())
            }
            None if fields.is_empty() => invalid!("unknown field {name:?}; there are no fields"),
            None => invalid!("unknown field {name:?}; the fields are {names}"),
        }
    })
}

pub fn check_unique(fields: &Fields) -> Result<()> {
    let mut seen = HashSet::with_capacity(fields.len());
    if let Some(field) = fields.iter().find(|field| !seen.insert(field.name())) {
        bail!("duplicate column name {:?}", field.name());
    }
    Ok(())
}
