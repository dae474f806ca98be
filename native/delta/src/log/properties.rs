//! A table's properties, read as Spark reads them. The kernel knows one spelling of each value,
//! and takes the default for any other.

use std::collections::HashMap;
use std::sync::Arc;

use delta_kernel::actions::Metadata;
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::{Snapshot, SnapshotRef};
use ex_arrow_scan::types::excerpt;
use ex_arrow_scan::{Error, Result, invalid};

use crate::error::explain;

const COLUMN_MAPPING: &str = "delta.columnMapping.mode";

#[derive(Clone, Copy)]
enum Kind {
    OneOf(&'static [&'static str]),
    /// An integer of at least this.
    Integer(i64),
    Interval,
}

/// Of the properties that change how a table is read or written.
fn kind_of(key: &str) -> Option<Kind> {
    Some(match key.strip_prefix("delta.")? {
        "columnMapping.mode" => Kind::OneOf(&["none", "name", "id"]),
        "checkpointPolicy" => Kind::OneOf(&["classic", "v2"]),
        "appendOnly"
        | "enableChangeDataFeed"
        | "enableDeletionVectors"
        | "enableTypeWidening"
        | "enableRowTracking"
        | "rowTrackingSuspended"
        | "enableInCommitTimestamps"
        | "enableIcebergCompatV1"
        | "enableIcebergCompatV2"
        | "enableIcebergCompatV3"
        | "checkpoint.writeStatsAsJson"
        | "checkpoint.writeStatsAsStruct" => Kind::OneOf(&["true", "false"]),
        "checkpointInterval" => Kind::Integer(1),
        "dataSkippingNumIndexedCols" => Kind::Integer(-1),
        "deletedFileRetentionDuration" | "setTransactionRetentionDuration" => Kind::Interval,
        _ => return None,
    })
}

impl Kind {
    /// The kernel's spelling of a value.
    fn spelling(self, value: &str) -> Option<String> {
        let value = value.trim().to_lowercase();
        match self {
            Self::OneOf(words) => words.contains(&value.as_str()).then_some(value),
            Self::Integer(least) => {
                value.parse::<i64>().ok().filter(|number| *number >= least).map(|number| number.to_string())
            }
            Self::Interval => microseconds(&value).map(|count| format!("interval {count} microseconds")),
        }
    }

    fn refuse(self, key: &str, value: &str) -> Error {
        let expected = match self {
            Self::OneOf(words) => words.join(" or "),
            Self::Integer(least) => format!("an integer of at least {least}"),
            Self::Interval => "a time such as \"interval 30 days\", without months or years".to_owned(),
        };
        invalid!("the table's property {key} is {:?}, which cannot be parsed; set it to {expected}", excerpt(value))
    }
}

/// Adds up the terms of an interval such as `interval 4 weeks 2 days`.
fn microseconds(interval: &str) -> Option<i64> {
    let words: Vec<&str> = interval.strip_prefix("interval").unwrap_or(interval).split_whitespace().collect();
    let term = |term: &[&str]| {
        let [count, unit] = term else { return None };
        let unit = match unit.strip_suffix('s').unwrap_or(unit) {
            "week" => 7.0 * 86_400e6,
            "day" => 86_400e6,
            "hour" => 3_600e6,
            "minute" => 60e6,
            "second" => 1e6,
            "millisecond" => 1e3,
            "microsecond" => 1.0,
            "nanosecond" => 1e-3,
            _ => return None,
        };
        Some(count.parse::<f64>().ok()? * unit)
    };
    let total: f64 = words.chunks(2).map(term).sum::<Option<f64>>()?;
    (!words.is_empty() && total >= 0.0).then_some(total.round() as i64)
}

fn properties_of(snapshot: &Snapshot) -> &HashMap<String, String> {
    snapshot.table_configuration().metadata().configuration()
}

/// Refuses a property that cannot be parsed.
pub fn check(snapshot: &Snapshot) -> Result<()> {
    properties_of(snapshot).iter().try_for_each(|(key, value)| match kind_of(key) {
        Some(kind) if kind.spelling(value).is_none() => Err(kind.refuse(key, value)),
        _ => Ok(()),
    })
}

/// The snapshot with its properties in the kernel's spelling. The log keeps its own. Only the
/// column mapping has to be understood for reading; writers [`check`] the others.
pub fn respelled(snapshot: SnapshotRef) -> Result<SnapshotRef> {
    let mut properties = properties_of(&snapshot).clone();
    for (key, value) in &mut properties {
        let Some(kind) = kind_of(key) else { continue };
        match kind.spelling(value) {
            Some(spelling) => *value = spelling,
            None if key == COLUMN_MAPPING => return Err(kind.refuse(key, value)),
            None => {}
        }
    }
    if properties == *properties_of(&snapshot) {
        return Ok(snapshot);
    }
    let table = snapshot.table_configuration();
    // The kernel has no other way to build its metadata with given properties.
    let metadata = serde_json::to_value(table.metadata()).and_then(|mut metadata| {
        metadata["configuration"] = serde_json::to_value(properties)?;
        serde_json::from_value::<Metadata>(metadata)
    });
    let metadata = metadata.map_err(|error| invalid!("cannot read the table's properties: {error}"))?;
    let table =
        TableConfiguration::try_new(metadata, table.protocol().clone(), table.table_root().clone(), snapshot.version());
    Ok(Arc::new(Snapshot::new(snapshot.log_segment().clone(), table.map_err(explain)?).map_err(explain)?))
}
