//! Arrays to terms.

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray};
use arrow::datatypes::*;
use ex_arrow_scan::types::native_values;
use ex_arrow_scan::{Result, bail, invalid};
use rustler::sys::{ErlNifTerm, enif_make_list_from_array, enif_make_map_from_arrays, enif_make_tuple_from_array};
use rustler::{BigInt, Encoder, Env, MapIterator, Term};

use super::calendar::date_of;
use super::{atom, binary};

/// A term without its environment, at half the size. It is only used within the call that made it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Raw(ErlNifTerm);

fn raw(env: Env, value: impl Encoder) -> Raw {
    Raw(value.encode(env).as_c_arg())
}

impl Encoder for Raw {
    fn encode<'a>(&self, env: Env<'a>) -> Term<'a> {
        // SAFETY: a `Raw` never leaves the call, and so the environment, in which it was made.
        unsafe { Term::new(env, self.0) }
    }
}

pub fn list(env: Env, items: &[Raw]) -> Raw {
    // SAFETY: the pointer and the length describe a slice of terms of this environment.
    Raw(unsafe { enif_make_list_from_array(env.as_c_arg(), items.as_ptr().cast(), items.len() as u32) })
}

fn pair(env: Env, items: [Raw; 2]) -> Raw {
    // SAFETY: as for `list`.
    Raw(unsafe { enif_make_tuple_from_array(env.as_c_arg(), items.as_ptr().cast(), 2) })
}

/// Nothing if a key comes twice.
fn map(env: Env, keys: &[Raw], values: &[Raw]) -> Option<Raw> {
    assert_eq!(keys.len(), values.len());
    let mut map = raw(env, rustler::types::atom::nil()).0;
    // SAFETY: both slices hold `keys.len()` terms of this environment.
    let made = unsafe {
        enif_make_map_from_arrays(env.as_c_arg(), keys.as_ptr().cast(), values.as_ptr().cast(), keys.len(), &mut map)
    };
    (made != 0).then_some(Raw(map))
}

/// Makes maps that all have the same keys. The keys are put in the VM's order once, so that it
/// has nothing to sort for each map.
struct Shape<'a> {
    env: Env<'a>,
    keys: Vec<Raw>,
    /// For each key in the order given, its place in `keys`.
    places: Vec<usize>,
    values: Vec<Raw>,
}

impl<'a> Shape<'a> {
    fn new(env: Env<'a>, given: &[Term<'a>]) -> Result<Self> {
        let indices: Vec<Term> = (0..given.len()).map(|index| index.encode(env)).collect();
        let sample = Term::map_from_term_arrays(env, given, &indices)
            .ok()
            .and_then(MapIterator::new)
            .ok_or_else(|| invalid!("two fields have the same name"))?;
        let (mut keys, mut places) = (Vec::new(), vec![0; given.len()]);
        for (key, index) in sample {
            places[index.decode::<usize>().unwrap_or_default()] = keys.len();
            keys.push(raw(env, key));
        }
        Ok(Self { env, values: keys.clone(), keys, places })
    }

    /// A struct whose `varying` fields are given to `make`.
    fn of_struct(env: Env<'a>, varying: &[&str], fixed: &[(&str, Term<'a>)]) -> Result<Self> {
        let names = varying.iter().chain(fixed.iter().map(|(name, _)| name));
        let mut shape = Self::new(env, &names.map(|name| atom(env, name)).collect::<Vec<_>>())?;
        for (place, (_, value)) in shape.places[varying.len()..].iter().zip(fixed) {
            shape.values[*place] = raw(env, value);
        }
        Ok(shape)
    }

    #[inline]
    fn make(&mut self, values: impl IntoIterator<Item = Raw>) -> Raw {
        values.into_iter().zip(&self.places).for_each(|(value, place)| self.values[*place] = value);
        map(self.env, &self.keys, &self.values).expect("the keys differ")
    }
}

/// Remembers recent terms, so that a value that repeats is built once and shared.
struct Recent<K>(Vec<Option<(K, Raw)>>);

impl<K: Copy + PartialEq> Recent<K> {
    fn new(rows: usize) -> Self {
        Self(vec![None; rows.clamp(1, 1024).next_power_of_two()])
    }

    #[inline(always)]
    fn get(&mut self, key: K, bits: u64, make: impl FnOnce() -> Raw) -> Raw {
        let place = (bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize & (self.0.len() - 1);
        match self.0[place] {
            Some((known, term)) if known == key => term,
            _ => self.0[place].insert((key, make())).1,
        }
    }
}

fn each(env: Env, array: &dyn Array, mut make: impl FnMut(usize) -> Raw) -> Vec<Raw> {
    let nil = raw(env, rustler::types::atom::nil());
    match array.logical_nulls() {
        None => (0..array.len()).map(make).collect(),
        Some(nulls) => nulls.iter().enumerate().map(|(row, is_valid)| if is_valid { make(row) } else { nil }).collect(),
    }
}

fn natives<T: ArrowNativeType>(env: Env, array: &dyn Array, mut make: impl FnMut(T) -> Raw) -> Vec<Raw> {
    let values = native_values::<T>(array);
    each(env, array, |row| make(values[row]))
}

fn texts<T: ByteViewType>(env: Env, array: &GenericByteViewArray<T>) -> Vec<Raw> {
    let mut recent = Recent::new(array.len());
    each(env, array, |row| {
        let view = array.views()[row];
        recent.get(view, view as u64 ^ ((view >> 64) as u64).rotate_left(23), || {
            raw(env, binary(env, array.value(row).as_ref()))
        })
    })
}

/// One map for each row.
pub fn maps<'a>(env: Env<'a>, keys: &[Term<'a>], columns: &[ArrayRef], rows: usize) -> Result<Vec<Raw>> {
    let mut shape = Shape::new(env, keys)?;
    let columns = columns.iter().map(|column| terms(env, column)).collect::<Result<Vec<_>>>()?;
    Ok((0..rows).map(|row| shape.make(columns.iter().map(|column| column[row]))).collect())
}

pub fn terms(env: Env, array: &ArrayRef) -> Result<Vec<Raw>> {
    use DataType::*;
    let specials = ["nan", "infinity", "neg_infinity"].map(|name| move || raw(env, atom(env, name)));
    let float = |value: f64| {
        if value.is_finite() {
            raw(env, value)
        } else {
            specials[if value.is_nan() { 0 } else { 1 + usize::from(value < 0.0) }]()
        }
    };
    macro_rules! plain {
        ($native:ty) => {
            natives(env, array, |value: $native| raw(env, value))
        };
    }
    Ok(match array.data_type() {
        Null => each(env, array, |_| unreachable!("every row is nil")),
        Boolean => {
            let (flags, both) = (array.as_boolean(), [raw(env, false), raw(env, true)]);
            each(env, array, |row| both[usize::from(flags.value(row))])
        }
        Int8 => plain!(i8),
        Int16 => plain!(i16),
        Int32 | Interval(IntervalUnit::YearMonth) => plain!(i32),
        Int64 | Duration(_) => plain!(i64),
        UInt8 => plain!(u8),
        UInt16 => plain!(u16),
        UInt32 => plain!(u32),
        UInt64 => plain!(u64),
        Float16 => natives(env, array, |value: half::f16| float(value.into())),
        Float32 => natives(env, array, |value: f32| float(value.into())),
        Float64 => natives(env, array, float),
        Utf8View => texts(env, array.as_string_view()),
        BinaryView => texts(env, array.as_binary_view()),
        FixedSizeBinary(_) => each(env, array, |row| raw(env, binary(env, array.as_fixed_size_binary().value(row)))),
        Interval(IntervalUnit::DayTime) => {
            natives(env, array, |value: IntervalDayTime| raw(env, (value.days, value.milliseconds)))
        }
        Interval(IntervalUnit::MonthDayNano) => {
            natives(env, array, |value: IntervalMonthDayNano| raw(env, (value.months, value.days, value.nanoseconds)))
        }
        Decimal128(_, scale) | Decimal256(_, scale) => decimals(env, array, *scale)?,
        Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) => times(env, array)?,
        Struct(fields) => {
            let keys: Vec<Term> = fields.iter().map(|field| field.name().encode(env)).collect();
            let maps = maps(env, &keys, array.as_struct().columns(), array.len())?;
            each(env, array, |row| maps[row])
        }
        List(_) => {
            let lists = array.as_list::<i32>();
            let items = Spans::new(env, lists.values(), lists.offsets())?;
            each(env, array, |row| list(env, items.of(row)))
        }
        FixedSizeList(_, size) => {
            let (items, size) = (terms(env, array.as_fixed_size_list().values())?, *size as usize);
            each(env, array, |row| list(env, &items[row * size..][..size]))
        }
        Map(..) => {
            let maps = array.as_map();
            let (keys, values) =
                (Spans::new(env, maps.keys(), maps.offsets())?, Spans::new(env, maps.values(), maps.offsets())?);
            // Where a key comes twice the last value holds, as Parquet says.
            let last_wins = |row| {
                keys.of(row)
                    .iter()
                    .zip(values.of(row))
                    .fold(Term::map_new(env), |map, (key, value)| map.map_put(key, value).unwrap_or(map))
            };
            each(env, array, |row| map(env, keys.of(row), values.of(row)).unwrap_or_else(|| raw(env, last_wins(row))))
        }
        other => bail!("values of type {other} have no Elixir form"),
    })
}

/// The terms of the part of a child array that some offsets cover.
struct Spans<'a> {
    terms: Vec<Raw>,
    offsets: &'a [i32],
}

impl<'a> Spans<'a> {
    fn new(env: Env, child: &ArrayRef, offsets: &'a [i32]) -> Result<Self> {
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        Ok(Self { terms: terms(env, &child.slice(first, last - first))?, offsets })
    }

    fn of(&self, row: usize) -> &[Raw] {
        &self.terms[(self.offsets[row] - self.offsets[0]) as usize..(self.offsets[row + 1] - self.offsets[0]) as usize]
    }
}

fn decimals(env: Env, array: &ArrayRef, scale: i8) -> Result<Vec<Raw>> {
    let mut shape = Shape::of_struct(
        env,
        &["sign", "coef"],
        &[("__struct__", atom(env, "Elixir.Decimal")), ("exp", (-i32::from(scale)).encode(env))],
    )?;
    let mut recent = Recent::new(array.len());
    let mut make = |value: i256| {
        recent.get(value, value.to_parts().0 as u64, || {
            let size = value.wrapping_abs();
            let small = size.to_i128().and_then(|size| u64::try_from(size).ok());
            let coefficient = small
                .map_or_else(|| raw(env, BigInt::from_signed_bytes_le(&size.to_le_bytes())), |small| raw(env, small));
            shape.make([raw(env, if value.is_negative() { -1 } else { 1 }), coefficient])
        })
    };
    Ok(if let DataType::Decimal128(..) = array.data_type() {
        natives(env, array, |value: i128| make(i256::from_i128(value)))
    } else {
        natives(env, array, make)
    })
}

fn times(env: Env, array: &ArrayRef) -> Result<Vec<Raw>> {
    const FIELDS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "microsecond"];
    let (module, fields, unit) = match array.data_type() {
        DataType::Date32 | DataType::Date64 => ("Elixir.Date", 0..3, TimeUnit::Millisecond),
        DataType::Time32(unit) | DataType::Time64(unit) => ("Elixir.Time", 3..7, *unit),
        DataType::Timestamp(unit, None) => ("Elixir.NaiveDateTime", 0..7, *unit),
        DataType::Timestamp(unit, _) => ("Elixir.DateTime", 0..7, *unit),
        other => bail!("{other} is not a time"),
    };
    let mut fixed = vec![("__struct__", atom(env, module)), ("calendar", atom(env, "Elixir.Calendar.ISO"))];
    if module == "Elixir.DateTime" {
        fixed.extend([
            ("time_zone", "Etc/UTC".encode(env)),
            ("zone_abbr", "UTC".encode(env)),
            ("utc_offset", 0.encode(env)),
            ("std_offset", 0.encode(env)),
        ]);
    }
    let mut shape = Shape::of_struct(env, &FIELDS[fields.clone()], &fixed)?;
    let precision = raw(env, [0, 3, 6, 6][unit as usize]);
    let small: [Raw; 60] = std::array::from_fn(|number| raw(env, number));
    let (mut recent, mut is_valid) = (Recent::new(array.len()), true);
    let mut last_date = (i64::MIN, [precision; 3]);
    let mut make = |value: i64| {
        recent.get(value, value as u64, || {
            // Dividing by a constant is a multiplication.
            let (seconds, micros) = match unit {
                TimeUnit::Second => (value, 0),
                TimeUnit::Millisecond => (value.div_euclid(1000), value.rem_euclid(1000) * 1000),
                TimeUnit::Microsecond => (value.div_euclid(1_000_000), value.rem_euclid(1_000_000)),
                TimeUnit::Nanosecond => (value.div_euclid(1_000_000_000), value.rem_euclid(1_000_000_000) / 1000),
            };
            let (days, clock) = (seconds.div_euclid(86_400), seconds.rem_euclid(86_400) as usize);
            is_valid &= fields.start == 0 || days == 0;
            if days != last_date.0 {
                last_date = (days, <[i64; 3]>::from(date_of(days)).map(|part| raw(env, part)));
            }
            let [year, month, day] = last_date.1;
            if fields.end == 3 {
                return shape.make([year, month, day]);
            }
            let all = [
                year,
                month,
                day,
                small[clock / 3600],
                small[clock / 60 % 60],
                small[clock % 60],
                pair(env, [raw(env, micros), precision]),
            ];
            shape.make(all[fields.clone()].iter().copied())
        })
    };
    let terms = match array.data_type() {
        DataType::Date32 => natives(env, array, |days: i32| make(i64::from(days) * 86_400_000)),
        DataType::Time32(_) => natives(env, array, |value: i32| make(value.into())),
        _ => natives(env, array, make),
    };
    if !is_valid {
        bail!("a time of day is outside 00:00:00 to 23:59:59; cast the column to an integer to read it");
    }
    Ok(terms)
}
