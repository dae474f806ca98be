//! The log's statistics of a new data file, taken from its Parquet footer.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StructArray, new_null_array,
};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Date32Type, Field, Fields, Schema, TimestampMicrosecondType};
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::expressions::ColumnName;
use delta_kernel::schema::StructType;
use delta_kernel_default_engine::stats::collect_stats;
use ex_arrow_scan::Result;
use ex_arrow_write::WrittenFile;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::ParquetMetaData;

use crate::error::explain;

const SECTIONS: [&str; 3] = ["nullCount", "minValues", "maxValues"];

/// The years 1 to 9999, which are those that every reader parses.
const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;
const MICROS_A_DAY: i64 = 86_400_000_000;
const LAST_MICROSECOND: i64 = (*DAYS.end() + 1) * MICROS_A_DAY - 1;

/// One value for each of [`SECTIONS`], where it is known.
type Values = [Option<ArrayRef>; 3];

struct Footer<'a> {
    metadata: &'a ParquetMetaData,
    /// The wanted columns, each with its index among the file's leaves.
    leaves: HashMap<&'a [String], usize>,
    clustered: &'a [ColumnName],
}

pub fn statistics(
    file: &WrittenFile,
    stored: &Schema,
    wanted: &[ColumnName],
    clustered: &[ColumnName],
) -> Result<StructArray> {
    let mut parts: Vec<(String, ArrayRef)> =
        vec![("numRecords".to_owned(), Arc::new(Int64Array::from(vec![file.rows as i64])))];
    if let Some(metadata) = file.metadata.as_deref() {
        let wanted: HashSet<&[String]> = wanted.iter().map(ColumnName::path).collect();
        let leaves = metadata.file_metadata().schema_descr().columns().iter().map(|leaf| leaf.path().parts()).zip(0..);
        let footer = Footer { metadata, leaves: leaves.filter(|(path, _)| wanted.contains(path)).collect(), clustered };
        let sections = SECTIONS.into_iter().zip(footer.of_fields(stored.fields(), &[])?);
        parts.extend(sections.filter_map(|(name, values)| Some((name.to_owned(), values?))));
    }
    // The footer's bounds may be wider than the values. Saying so also keeps the kernel from
    // reprinting them at the first delete, which it does through floats.
    parts.push(("tightBounds".to_owned(), Arc::new(BooleanArray::from(vec![false]))));
    Ok(one_row(parts))
}

fn one_row(parts: Vec<(String, ArrayRef)>) -> StructArray {
    let column =
        |(name, array): (String, ArrayRef)| (Arc::new(Field::new(name, array.data_type().clone(), true)), array);
    parts.into_iter().map(column).collect::<Vec<_>>().into()
}

impl Footer<'_> {
    fn of_fields(&self, fields: &Fields, parent: &[String]) -> Result<Values> {
        let mut sections: [Vec<(String, ArrayRef)>; 3] = Default::default();
        for field in fields {
            let path = [parent, std::slice::from_ref(field.name())].concat();
            let values = match (field.data_type(), self.leaves.get(path.as_slice())) {
                (DataType::Struct(inner), _) => self.of_fields(inner, &path)?,
                (_, Some(leaf)) if self.clustered.iter().any(|column| column.path() == path) => {
                    with_bounds(self.of_leaf(field, *leaf)?, field.data_type())?
                }
                (_, Some(leaf)) => self.of_leaf(field, *leaf)?,
                _ => continue,
            };
            for (section, value) in sections.iter_mut().zip(values) {
                section.extend(value.map(|value| (field.name().clone(), value)));
            }
        }
        Ok(sections.map(|parts| (!parts.is_empty()).then(|| Arc::new(one_row(parts)) as ArrayRef)))
    }

    fn of_leaf(&self, field: &Field, leaf: usize) -> Result<Values> {
        let groups = self.metadata.row_groups();
        let converter =
            StatisticsConverter::from_column_index(leaf, field, self.metadata.file_metadata().schema_descr())?;
        let converter = converter.with_missing_null_counts_as_zero(false);
        let nulls = converter.row_group_null_counts(groups)?;
        if nulls.null_count() > 0 {
            return Ok(Values::default());
        }
        let null_count: ArrayRef = Arc::new(Int64Array::from(vec![nulls.values().iter().sum::<u64>() as i64]));
        let (mins, maxes) = (converter.row_group_mins(groups)?, converter.row_group_maxes(groups)?);
        let nans = converter.row_group_nan_counts(groups)?;
        // Parquet's bounds leave NaN out, but Delta's readers take it for the greatest value.
        let is_bounded = |group: usize| {
            let has_no_nan = !field.data_type().is_floating() || (nans.is_valid(group) && nans.value(group) == 0);
            nulls.value(group) == groups[group].num_rows() as u64
                || (mins.is_valid(group) && maxes.is_valid(group) && has_no_nan)
        };
        let bounds = concat(&[mins.as_ref(), rounded_up(&maxes).as_ref()])?;
        if !(0..groups.len()).all(is_bounded) || !is_printable(&bounds) {
            return Ok([Some(null_count), None, None]);
        }
        let [min, max] = extremes(bounds)?;
        Ok([Some(null_count), min, max])
    }
}

/// A clustering column must have bounds. Beside NaN they are the infinities, which the log leaves
/// out, and for a column of only nils they are nil.
fn with_bounds([nulls, min, max]: Values, data_type: &DataType) -> Result<Values> {
    let widest = |infinity: f64| match data_type {
        DataType::Float32 | DataType::Float64 => cast(&Float64Array::from(vec![infinity]), data_type),
        _ => Ok(new_null_array(data_type, 1)),
    };
    Ok([
        nulls,
        Some(min.map_or_else(|| widest(f64::NEG_INFINITY), Ok)?),
        Some(max.map_or_else(|| widest(f64::INFINITY), Ok)?),
    ])
}

/// The log keeps milliseconds, and not every reader allows for what is cut off.
fn rounded_up(maxes: &ArrayRef) -> ArrayRef {
    let Some(times) = maxes.as_primitive_opt::<TimestampMicrosecondType>() else {
        return maxes.clone();
    };
    Arc::new(
        times
            .unary::<_, TimestampMicrosecondType>(|time| time.saturating_add(999).min(time.max(LAST_MICROSECOND)))
            .with_data_type(maxes.data_type().clone()),
    )
}

fn is_printable(bounds: &ArrayRef) -> bool {
    match bounds.data_type() {
        DataType::Date32 => bounds.as_primitive::<Date32Type>().iter().flatten().all(|day| DAYS.contains(&day.into())),
        DataType::Timestamp(..) => bounds
            .as_primitive::<TimestampMicrosecondType>()
            .iter()
            .flatten()
            .all(|time| DAYS.contains(&time.div_euclid(MICROS_A_DAY))),
        _ => true,
    }
}

/// The least and the greatest, with strings cut short by Delta's rules.
fn extremes(values: ArrayRef) -> Result<[Option<ArrayRef>; 2]> {
    let batch = RecordBatch::try_from_iter([("value", values)])?;
    let schema = StructType::try_from_arrow(batch.schema())?;
    let found = collect_stats(&batch, &[ColumnName::new(["value"])], &schema).map_err(explain)?;
    let bound = |section: &str| {
        Some(found.column_by_name(section)?.as_struct().column(0).clone()).filter(|bound| bound.is_valid(0))
    };
    Ok([bound(SECTIONS[1]), bound(SECTIONS[2])])
}
