//! Bounds of columns from the log's statistics, which prune files unopened.
//!
//! Writers cut, round and reprint these values, so each bound is widened by as much as they may
//! have lost. Under a deletion vector the statistics still cover the rows that remain.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray, TimestampMicrosecondArray};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Decimal128Type, Field, Float64Type, Int64Type, Schema, TimestampMicrosecondType};
use arrow::json::ReaderBuilder;
use ex_arrow_scan::dataset::Fragment;
use ex_arrow_scan::prune::{Nils, ZoneSource, Zones};

use super::details;
use crate::columns::Columns;

pub struct LogZones<'a> {
    fragments: &'a [Fragment],
    columns: Arc<Columns>,
    /// By path, since one filter may test a column thousands of times.
    parsed: RefCell<HashMap<Vec<String>, Option<Zones>>>,
}

impl<'a> LogZones<'a> {
    pub fn new(fragments: &'a [Fragment], columns: Arc<Columns>) -> Self {
        Self { fragments, columns, parsed: RefCell::default() }
    }

    /// One column's statistics as text, so that no number passes through a float here.
    fn read(&self, path: &[&str]) -> Option<RecordBatch> {
        let nest = |inner: DataType, name: &&str| DataType::Struct(vec![Field::new(*name, inner, true)].into());
        let section = |name: &str| Field::new(name, path.iter().rev().fold(DataType::Utf8, nest), true);
        let rows = Field::new("numRecords", DataType::Utf8, true);
        let schema =
            Arc::new(Schema::new(vec![rows, section("nullCount"), section("minValues"), section("maxValues")]));
        let mut decoder = ReaderBuilder::new(schema.clone()).with_coerce_primitive(true).build_decoder().ok()?;
        let mut batches = Vec::new();
        for fragments in self.fragments.chunks(512) {
            for fragment in fragments {
                decoder.decode(details::statistics(fragment)?).ok()?;
            }
            batches.extend(decoder.flush().ok()?);
        }
        concat_batches(&schema, &batches).ok().filter(|all| all.num_rows() == self.fragments.len())
    }

    fn parse(&self, path: &[&str], data_type: &DataType) -> Option<Zones> {
        // Writers disagree on what the nulls of a list or a map are.
        if data_type.is_nested() || self.columns.keys.iter().any(|key| key == path[0]) {
            return None;
        }
        let statistics = self.read(&self.columns.physical_path(path)?)?;
        let leaf = |section: usize| {
            let mut array = statistics.column(section);
            while let Some(parent) = array.as_struct_opt() {
                array = parent.column(0);
            }
            array
        };
        let (rows, nulls) = (cast(leaf(0), &DataType::Int64).ok()?, cast(leaf(1), &DataType::Int64).ok()?);
        let nils =
            rows.as_primitive::<Int64Type>().iter().zip(nulls.as_primitive::<Int64Type>()).map(|counts| match counts {
                (_, Some(0)) => Nils::None,
                (Some(rows), Some(nulls)) if rows == nulls => Nils::All,
                _ => Nils::Maybe,
            });
        let bound = |section, side| {
            widened(leaf(section), data_type, side)
                .unwrap_or_else(|| arrow::array::new_null_array(data_type, rows.len()))
        };
        Some(Zones {
            min: bound(2, Side::Low),
            max: bound(3, Side::High),
            nils: nils.collect(),
            may_have_nan: vec![true; rows.len()],
        })
    }
}

impl ZoneSource for LogZones<'_> {
    fn zone_count(&self) -> usize {
        self.fragments.len()
    }

    fn zones(&self, path: &[&str], data_type: &DataType) -> Option<Zones> {
        let mut parsed = self.parsed.borrow_mut();
        let key = path.iter().map(|name| (*name).to_owned()).collect();
        let zones = parsed.entry(key).or_insert_with(|| self.parse(path, data_type)).as_ref()?;
        Some(Zones {
            min: zones.min.clone(),
            max: zones.max.clone(),
            nils: zones.nils.clone(),
            may_have_nan: zones.may_have_nan.clone(),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Low = -1,
    High = 1,
}

/// Nil where the text does not parse.
fn widened(text: &ArrayRef, data_type: &DataType, side: Side) -> Option<ArrayRef> {
    let outward = side as i64;
    let floats = || cast(text, &DataType::Float64).ok();
    match data_type {
        // A maximum may be a mere prefix, which some writers end with U+FFFD.
        DataType::Utf8View if side == Side::High => {
            let above = |max: &str| format!("{}{}", max.trim_end_matches(char::REPLACEMENT_CHARACTER), char::MAX);
            Some(Arc::new(text.as_string::<i32>().iter().map(|max| max.map(above)).collect::<StringViewArray>()))
        }
        // Times are cut to milliseconds, and offsets to minutes, though old local ones have seconds.
        DataType::Timestamp(_, zone) => {
            let times = cast(text, data_type).ok()?;
            let bound = |(time, text): (Option<i64>, Option<&str>)| {
                let slack = if zone.is_none() || text?.ends_with('Z') { 999 } else { 60_000_999 };
                Some(time?.saturating_add(slack * outward))
            };
            let times = times.as_primitive_opt::<TimestampMicrosecondType>()?.iter().zip(text.as_string::<i32>());
            let times: TimestampMicrosecondArray = times.map(bound).collect();
            Some(Arc::new(times.with_data_type(data_type.clone())))
        }
        // A bound may have been printed as a float32, before the column was made wider.
        DataType::Float32 | DataType::Float64 => {
            let slack = |value: f64| value.abs() * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE);
            let bound = |value: f64| value.is_finite().then(|| value + slack(value) * outward as f64);
            cast(&floats()?.as_primitive::<Float64Type>().unary_opt::<_, Float64Type>(bound), data_type).ok()
        }
        // A decimal may have passed through a float64, which keeps 15 digits.
        DataType::Decimal128(_, scale) => {
            let bound = |value: f64| {
                let scaled = value * 10f64.powi(i32::from(*scale));
                scaled.is_finite().then(|| (scaled + scaled.abs() * 1e-14 * outward as f64).round() as i128)
            };
            let bounds = floats()?.as_primitive::<Float64Type>().unary_opt::<_, Decimal128Type>(bound);
            Some(Arc::new(bounds.with_data_type(data_type.clone())))
        }
        DataType::Utf8View | DataType::Boolean | DataType::Date32 => cast(text, data_type).ok(),
        _ if data_type.is_integer() => cast(text, data_type).ok(),
        _ => None,
    }
}
