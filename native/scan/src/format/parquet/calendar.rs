//! Dates and times in Spark's legacy calendar, which is Julian before 15 October 1582. Spark used
//! it before 3.0, and does still with `LEGACY` rebasing. They are read as Spark reads them: as the
//! same year, month, day and time of day in the Gregorian calendar.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{DataType, Date32Type, Int64Type};
use parquet::basic::Type;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use crate::types::zone::{stored_counts, units_per_second};
use crate::types::{Zone, retype};
use crate::{Result, invalid};

/// 15 October 1582, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;

/// 1900, in seconds since 1970. Java's old zones have no history before it, only their present standard offset.
const FIRST_ZONED_SECOND: i64 = -2_208_988_800;

/// Noon on 15 January and on 15 July 2025. The lesser of a zone's offsets on these days is its standard one.
const WINTER_AND_SUMMER: [i64; 2] = [1_736_942_400, 1_752_580_800];

pub struct LegacyCalendar {
    /// It applies to dates and to timestamps other than INT96. Those alone were legacy in Spark 3.0.
    covers_all: bool,
    covers_int96: bool,
    /// The zone of the writer's session. Spark before 3.2 does not record it, and it is then taken for UTC.
    zone: Result<Zone>,
}

impl LegacyCalendar {
    pub fn of(metadata: &FileMetaData) -> Option<Self> {
        let entry = |name: &str| {
            let mut entries = metadata.key_value_metadata()?.iter();
            let entry = entries.find(|entry| entry.key.strip_prefix("org.apache.spark.") == Some(name))?;
            Some(entry.value.as_deref().unwrap_or_default())
        };
        // Spark records its version from 2.4 on, and its schema always.
        let version = entry("version").or(entry("sql.parquet.row.metadata").map(|_| "0.0"))?;
        let version: Vec<u32> = version.split('.').take(2).map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let calendar = Self {
            covers_all: version < vec![3, 0] || entry("legacyDateTime").is_some(),
            covers_int96: version < vec![3, 1] || entry("legacyINT96").is_some(),
            zone: java_zone(entry("timeZone").unwrap_or("UTC")),
        };
        (calendar.covers_all || calendar.covers_int96).then_some(calendar)
    }

    /// Whether a leaf, decoded to `data_type`, is in this calendar. Spark's timestamps without a zone never are.
    pub fn covers(&self, leaf: &ColumnDescriptor, data_type: &DataType) -> bool {
        match data_type {
            DataType::Timestamp(..) if leaf.physical_type() == Type::INT96 => self.covers_int96,
            DataType::Date32 | DataType::Timestamp(_, Some(_)) => self.covers_all,
            _ => false,
        }
    }

    /// Rebases a column of any shape, whose leaves start at `next_leaf`.
    pub fn rebase(&self, array: &ArrayRef, schema: &SchemaDescriptor, next_leaf: &mut usize) -> Result<ArrayRef> {
        if array.data_type().is_nested() {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| {
                self.rebase(&make_array(child.clone()), schema, next_leaf).map(|rebased| rebased.to_data())
            });
            let children = children.collect::<Result<_>>()?;
            return Ok(make_array(data.into_builder().child_data(children).build()?));
        }
        let leaf = schema.column(*next_leaf);
        *next_leaf += 1;
        match array.data_type() {
            data_type if !self.covers(&leaf, data_type) => Ok(array.clone()),
            DataType::Timestamp(unit, _) => {
                let per_second = units_per_second(*unit);
                let counts = stored_counts(array);
                if arrow::compute::min(&counts).is_none_or(|least| least.div_euclid(per_second) >= FIRST_ZONED_SECOND) {
                    return Ok(array.clone());
                }
                let zone = self
                    .zone
                    .clone()
                    .map_err(|error| invalid!("Spark's times before 1900 depend on the writer's zone: {error}"))?;
                let rebased = counts.unary::<_, Int64Type>(|count| {
                    count.saturating_add(correction(count.div_euclid(per_second), &zone).saturating_mul(per_second))
                });
                retype(&rebased, array.data_type())
            }
            _ => Ok(Arc::new(
                array.as_primitive::<Date32Type>().unary::<_, Date32Type>(|day| rebased_day(day.into()) as i32),
            )),
        }
    }
}

/// Java also has names of three letters, and offsets such as `GMT+8`.
fn java_zone(name: &str) -> Result<Zone> {
    const SHORT_NAMES: &str = "ACT Australia/Darwin AET Australia/Sydney AGT America/Argentina/Buenos_Aires ART Africa/Cairo \
        AST America/Anchorage BET America/Sao_Paulo BST Asia/Dhaka CAT Africa/Harare CNT America/St_Johns CST America/Chicago \
        CTT Asia/Shanghai EAT Africa/Addis_Ababa ECT Europe/Paris IET America/Indiana/Indianapolis IST Asia/Kolkata \
        JST Asia/Tokyo MIT Pacific/Apia NET Asia/Yerevan NST Pacific/Auckland PLT Asia/Karachi PNT America/Phoenix \
        PRT America/Puerto_Rico PST America/Los_Angeles SST Pacific/Guadalcanal VST Asia/Ho_Chi_Minh Z UTC";
    let offset = ["GMT", "UTC", "UT", ""]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix).filter(|rest| rest.starts_with(['+', '-'])));
    match offset.map(|offset| offset.split_at(1)) {
        Some((sign, digits)) if digits.len() == 1 || digits.find(':') == Some(1) => {
            Zone::named(&format!("{sign}0{digits}"))
        }
        Some((sign, digits)) => Zone::named(&format!("{sign}{digits}")),
        None => Zone::named(
            SHORT_NAMES
                .split(' ')
                .skip_while(|short| *short != name)
                .nth(1)
                .filter(|_| name.len() <= 3)
                .unwrap_or(name),
        ),
    }
}

/// The seconds to add to a stored instant.
fn correction(stored: i64, zone: &Zone) -> i64 {
    if stored >= FIRST_ZONED_SECOND {
        return 0;
    }
    let [winter, summer] = WINTER_AND_SUMMER.map(|day| zone.offset_at(day));
    let local = stored.saturating_add(winter.min(summer));
    let local = rebased_day(local.div_euclid(86_400)) * 86_400 + local.rem_euclid(86_400);
    local - zone.offset_of_local(local) - stored
}

/// The Gregorian day with the date that `day` has in the legacy calendar. A 29 February that only
/// the Julian calendar has becomes 1 March.
fn rebased_day(day: i64) -> i64 {
    /// From 1 March of the Julian year 0 to 1970. In years that start in March, a leap day is the last.
    const JULIAN_DAYS_TO_1970: i64 = 719_470;
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    let year = (4 * (day + JULIAN_DAYS_TO_1970) + 3).div_euclid(1461);
    // The calendars agree from the year 200 to 299, and drift by a day in three centuries of four.
    day + 2 - year.div_euclid(100) + year.div_euclid(400)
}
