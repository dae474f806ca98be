//! Types and schemas.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit};
use ex_arrow_scan::types::{MAX_DEPTH, SIMPLE_TYPES, UNITS, check_unique, excerpt, list_of, map_of, struct_of};
use ex_arrow_scan::{Result, bail, invalid};
use rustler::{Encoder, Env, Term};

use super::{Read, atom, map};

const INTERVALS: [(&str, IntervalUnit); 3] = [
    ("year_month", IntervalUnit::YearMonth),
    ("day_time", IntervalUnit::DayTime),
    ("month_day_nano", IntervalUnit::MonthDayNano),
];

pub fn decode_type(term: Term) -> Result<DataType> {
    type_at(term, 0)
}

/// Also takes the short names of Nx and Explorer, and those of the Hex package `ex_arrow`.
fn simple(name: &str) -> Option<DataType> {
    let unit =
        |unit: &str| Some(UNITS[["seconds", "millis", "micros", "nanos"].iter().position(|name| *name == unit)?].1);
    match name.split_once('_') {
        Some(("timestamp", name)) => return Some(DataType::Timestamp(unit(name)?, None)),
        Some(("duration", name)) => return Some(DataType::Duration(unit(name)?)),
        Some(("large", name @ ("utf8" | "binary"))) => return simple(name),
        _ => {}
    }
    let name = match name.split_at_checked(1) {
        Some(("s", bits @ ("8" | "16" | "32" | "64"))) => format!("int{bits}"),
        Some(("u", bits @ ("8" | "16" | "32" | "64"))) => format!("uint{bits}"),
        Some(("f", bits @ ("16" | "32" | "64"))) => format!("float{bits}"),
        _ if name == "bool" => "boolean".to_owned(),
        _ if name == "string" => "utf8".to_owned(),
        _ => name.to_owned(),
    };
    SIMPLE_TYPES.iter().find(|(simple, _)| *simple == name).map(|(_, data_type)| data_type.clone())
}

fn type_at(term: Term, depth: usize) -> Result<DataType> {
    use DataType::*;
    if depth > MAX_DEPTH {
        bail!("the type nests deeper than the limit of {MAX_DEPTH} levels");
    }
    let inner = |term: &Term| type_at(*term, depth + 1);
    let unit = |term: &Term| {
        let name = term.name()?;
        UNITS
            .iter()
            .find(|unit| unit.0 == name)
            .map(|unit| unit.1)
            .ok_or_else(|| term.unexpected(":second, :millisecond, :microsecond or :nanosecond"))
    };
    let size = |term: &Term| {
        term.read::<i32>("a size")
            .and_then(|size| if (0..=1 << 24).contains(&size) { Ok(size) } else { Err(term.unexpected("a size")) })
    };
    let decimal = |precision: &Term, scale: &Term, most: u8| match (precision.decode::<u8>(), scale.decode::<i8>()) {
        (Ok(precision @ 1..), Ok(scale @ -76..)) if precision <= most && scale <= precision as i8 => {
            Ok((precision, scale))
        }
        _ => Err(invalid!("a decimal type needs a precision from 1 to {most} and a scale of at most that")),
    };
    let (tag, parts) = term.tagged().map_err(|_| term.unexpected("a type"))?;
    Ok(match (tag.as_str(), parts.as_slice()) {
        (name, []) if let Some(simple) = simple(name) => simple,
        ("timestamp", [time_unit, zone]) => {
            let zone = zone.optional(Read::text)?;
            Timestamp(unit(time_unit)?, zone.map(Into::into))
        }
        ("time32", [time_unit]) if unit(time_unit)? <= TimeUnit::Millisecond => Time32(unit(time_unit)?),
        ("time64", [time_unit]) if unit(time_unit)? > TimeUnit::Millisecond => Time64(unit(time_unit)?),
        ("duration", [time_unit]) => Duration(unit(time_unit)?),
        ("interval", [kind])
            if let Some((_, kind)) = INTERVALS.iter().find(|(name, _)| kind.name().is_ok_and(|kind| kind == *name)) =>
        {
            Interval(*kind)
        }
        ("decimal128", [precision, scale]) => {
            decimal(precision, scale, 38).map(|(precision, scale)| Decimal128(precision, scale))?
        }
        ("decimal256", [precision, scale]) => {
            decimal(precision, scale, 76).map(|(precision, scale)| Decimal256(precision, scale))?
        }
        ("fixed_size_binary", [length]) => FixedSizeBinary(size(length)?),
        ("list", [item]) => list_of(inner(item)?),
        ("fixed_size_list", [item, length]) => DataType::new_fixed_size_list(inner(item)?, size(length)?, true),
        ("map", [key, value]) => map_of(inner(key)?, inner(value)?),
        ("struct", [fields]) => {
            struct_of(fields.each(|field| field.pair().and_then(|(name, child)| Ok((name.name()?, inner(&child)?))))?)
        }
        (name, []) => {
            bail!("unknown type :{}; use one such as :int64, :float64, :utf8 or {{:list, :int64}}", excerpt(name))
        }
        (name, _) => bail!("unknown type {{:{name}, ...}}: its parameters are not valid"),
    })
}

pub fn encode_type<'a>(env: Env<'a>, data_type: &DataType) -> Term<'a> {
    use DataType::*;
    let tag = |name: &str| atom(env, name);
    let unit = |unit: &TimeUnit| tag(UNITS[*unit as usize].0);
    let of = |field: &Field| encode_type(env, field.data_type());
    match data_type {
        Timestamp(time_unit, zone) => (tag("timestamp"), unit(time_unit), zone.as_deref()).encode(env),
        Time32(time_unit) => (tag("time32"), unit(time_unit)).encode(env),
        Time64(time_unit) => (tag("time64"), unit(time_unit)).encode(env),
        Duration(time_unit) => (tag("duration"), unit(time_unit)).encode(env),
        Interval(kind) => (tag("interval"), tag(INTERVALS[*kind as usize].0)).encode(env),
        Decimal128(precision, scale) => (tag("decimal128"), precision, scale).encode(env),
        Decimal256(precision, scale) => (tag("decimal256"), precision, scale).encode(env),
        FixedSizeBinary(length) => (tag("fixed_size_binary"), length).encode(env),
        List(item) => (tag("list"), of(item)).encode(env),
        FixedSizeList(item, length) => (tag("fixed_size_list"), of(item), length).encode(env),
        Struct(fields) => {
            (tag("struct"), fields.iter().map(|field| (field.name(), of(field))).collect::<Vec<_>>()).encode(env)
        }
        Map(entries, _) if let Struct(pair) = entries.data_type() => {
            (tag("map"), of(&pair[0]), of(&pair[1])).encode(env)
        }
        other => tag(SIMPLE_TYPES.iter().find(|(_, simple)| simple == other).expect("types are canonical").0),
    }
}

/// A `%Schema{}`, or a list of `{name, type}`.
pub fn decode_fields(term: Term) -> Result<Fields> {
    let field = |term: Term| {
        let (name, data_type, nullable) = match term.pair() {
            Ok((name, data_type)) => (name.name()?, data_type, true),
            Err(_) if term.is_map() => (term.key("name")?.name()?, term.key("type")?, term.key("nullable")?.flag()?),
            Err(_) => return Err(term.unexpected("{name, type}")),
        };
        let data_type = decode_type(data_type).map_err(|error| invalid!("column {name:?}: {error}"))?;
        Ok(Field::new(name, data_type, nullable))
    };
    let fields: Fields = if term.is_map() { term.key("fields")? } else { term }.each(field)?.into();
    check_unique(&fields)?;
    Ok(fields)
}

pub fn decode_schema(term: Term) -> Result<SchemaRef> {
    Ok(Arc::new(Schema::new(decode_fields(term)?)))
}

pub fn encode_schema<'a>(env: Env<'a>, schema: &Schema) -> Term<'a> {
    let module = atom(env, "Elixir.ExArrow.Field");
    let field = |field: &Arc<Field>| {
        map(
            env,
            &[
                ("__struct__", &module),
                ("name", field.name()),
                ("type", &encode_type(env, field.data_type())),
                ("nullable", &field.is_nullable()),
            ],
        )
    };
    map(
        env,
        &[
            ("__struct__", &atom(env, "Elixir.ExArrow.Schema")),
            ("fields", &schema.fields().iter().map(field).collect::<Vec<_>>()),
        ],
    )
}
