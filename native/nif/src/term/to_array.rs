//! Terms to arrays. A value that its type cannot hold exactly is an error; only floats are rounded.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::*;
use ex_arrow_scan::expr::Literal;
use ex_arrow_scan::types::{Describe, retype};
use ex_arrow_scan::{Error, Result, bail, invalid};
use rustler::{Atom, Encoder, MapIterator, Term};

use super::Read;
use super::expr::{decode_literal, special_float};

fn misfit(term: Term, data_type: &DataType) -> Error {
    term.unexpected(&format!("a value that {} holds exactly", Describe(data_type)))
}

fn nulls(terms: &[Term]) -> Option<NullBuffer> {
    Some(NullBuffer::new(arrow::buffer::BooleanBuffer::collect_bool(terms.len(), |row| !terms[row].is_nil())))
        .filter(|nulls| nulls.null_count() > 0)
}

fn primitives<'a, T: ArrowPrimitiveType>(
    terms: &[Term<'a>],
    data_type: &DataType,
    read: impl Fn(Term<'a>) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let mut values = Vec::with_capacity(terms.len());
    for term in terms {
        values.push(if term.is_nil() {
            T::Native::default()
        } else {
            read(*term).ok_or_else(|| misfit(*term, data_type))?
        });
    }
    retype(&PrimitiveArray::<T>::new(values.into(), nulls(terms)), data_type)
}

/// An integer that a float cannot hold is refused, as is a float that would become infinite.
fn float(term: Term, round: impl Fn(f64) -> f64) -> Option<f64> {
    let (value, is_exact) = match term.is_float() {
        true => return term.decode().ok().map(&round).filter(|value: &f64| value.is_finite()),
        false if let Some(special) = special_float(term) => return Some(special),
        false => decode_literal(term).ok().and_then(|literal| {
            let value = round(literal.to_f64()?);
            Some((
                value,
                !matches!(literal, Literal::Integer(_))
                    || Literal::Float(value).scaled(0, false) == literal.scaled(0, false),
            ))
        })?,
    };
    (is_exact && value.is_finite()).then_some(value)
}

pub fn to_array<'a>(terms: &[Term<'a>], data_type: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    let stored = |term: Term| {
        decode_literal(term).ok()?.in_units_of(data_type).filter(|(_, is_exact)| *is_exact).map(|(value, _)| value)
    };
    // A temporal column also takes the integers that it stores.
    let long = |term: Term<'a>| {
        term.decode::<i64>()
            .ok()
            .or_else(|| if term.is_map() { stored(term)?.to_i128()?.try_into().ok() } else { None })
    };
    let present = || terms.iter().filter(|term| !term.is_nil());
    macro_rules! integers {
        ($arrow:ty) => {
            primitives::<$arrow>(terms, data_type, |term| long(term)?.try_into().ok())
        };
    }
    match data_type {
        Null => {
            present().next().map_or(Ok(Arc::new(NullArray::new(terms.len()))), |term| Err(misfit(*term, data_type)))
        }
        Boolean => Ok(Arc::new(terms.iter().map(|term| term.optional(Read::flag)).collect::<Result<BooleanArray>>()?)),
        Int8 => integers!(Int8Type),
        Int16 => integers!(Int16Type),
        UInt8 => integers!(UInt8Type),
        UInt16 => integers!(UInt16Type),
        UInt32 => integers!(UInt32Type),
        Int32 | Date32 | Time32(_) | Interval(IntervalUnit::YearMonth) => integers!(Int32Type),
        Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) => primitives::<Int64Type>(terms, data_type, long),
        UInt64 => primitives::<UInt64Type>(terms, data_type, |term| term.decode().ok()),
        Float64 => primitives::<Float64Type>(terms, data_type, |term| float(term, |value| value)),
        Float32 => primitives::<Float32Type>(terms, data_type, |term| {
            Some(float(term, |value| f64::from(value as f32))? as f32)
        }),
        Float16 => primitives::<Float16Type>(terms, data_type, |term| {
            float(term, |value| half::f16::from_f64(value).into()).map(half::f16::from_f64)
        }),
        Decimal128(digits, _) => primitives::<Decimal128Type>(terms, data_type, |term| {
            stored(term)?.to_i128().filter(|value| Decimal128Type::is_valid_decimal_precision(*value, *digits))
        }),
        Decimal256(digits, _) => primitives::<Decimal256Type>(terms, data_type, |term| {
            stored(term).filter(|value| Decimal256Type::is_valid_decimal_precision(*value, *digits))
        }),
        Interval(IntervalUnit::DayTime) => primitives::<IntervalDayTimeType>(terms, data_type, |term| {
            term.decode().ok().map(|(days, millis)| IntervalDayTime::new(days, millis))
        }),
        Interval(IntervalUnit::MonthDayNano) => primitives::<IntervalMonthDayNanoType>(terms, data_type, |term| {
            term.decode().ok().map(|(months, days, nanos)| IntervalMonthDayNano::new(months, days, nanos))
        }),
        Utf8View => {
            let mut builder = StringViewBuilder::with_capacity(terms.len());
            terms.iter().try_for_each(|term| {
                term.optional(|term| term.read::<&str>("a UTF-8 string")).map(|text| builder.append_option(text))
            })?;
            Ok(Arc::new(builder.finish()))
        }
        BinaryView => {
            Ok(Arc::new(terms.iter().map(|term| term.optional(Read::bytes)).collect::<Result<BinaryViewArray>>()?))
        }
        FixedSizeBinary(size) => {
            let sized = |term: Term<'a>| {
                term.bytes().ok().filter(|bytes| bytes.len() == *size as usize).ok_or_else(|| misfit(term, data_type))
            };
            let values = terms.iter().map(|term| term.optional(sized)).collect::<Result<Vec<_>>>()?;
            Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter(), *size)?))
        }
        List(item) => {
            let (offsets, items) = flatten(terms, |list, items| list.items().map(|list| items.extend(list)))?;
            Ok(Arc::new(ListArray::try_new(item.clone(), offsets, to_array(&items, item.data_type())?, nulls(terms))?))
        }
        FixedSizeList(item, size) => {
            let list = |term: &Term<'a>| match term.optional(Read::items)? {
                None => Ok(vec![*term; *size as usize]),
                Some(items) if items.len() == *size as usize => Ok(items),
                Some(items) => Err(invalid!("expected a list of {size} values, got {}", items.len())),
            };
            let items = terms.iter().map(list).collect::<Result<Vec<_>>>()?.concat();
            Ok(Arc::new(FixedSizeListArray::try_new_with_length(
                item.clone(),
                *size,
                to_array(&items, item.data_type())?,
                nulls(terms),
                terms.len(),
            )?))
        }
        Struct(fields) => Ok(Arc::new(StructArray::try_new_with_length(
            fields.clone(),
            to_columns(terms, fields)?,
            nulls(terms),
            terms.len(),
        )?)),
        Map(entries, _) if let Struct(pair) = entries.data_type() => {
            let (offsets, pairs) = flatten(terms, |map, pairs| {
                MapIterator::new(map).map(|entries| pairs.extend(entries)).ok_or_else(|| map.unexpected("a map"))
            })?;
            let (keys, values): (Vec<Term>, Vec<Term>) = pairs.into_iter().unzip();
            if keys.iter().any(|key| key.is_nil()) {
                bail!("a key of a map cannot be nil");
            }
            let pairs = StructArray::try_new(
                pair.clone(),
                vec![to_array(&keys, pair[0].data_type())?, to_array(&values, pair[1].data_type())?],
                None,
            )?;
            Ok(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls(terms), false)?))
        }
        other => bail!("values of type {other} cannot be built"),
    }
}

fn flatten<'a, T>(
    terms: &[Term<'a>],
    push: impl Fn(Term<'a>, &mut Vec<T>) -> Result<()>,
) -> Result<(OffsetBuffer<i32>, Vec<T>)> {
    let (mut offsets, mut items) = (vec![0], Vec::new());
    for term in terms {
        term.optional(|term| push(term, &mut items))?;
        offsets.push(i32::try_from(items.len()).map_err(|_| invalid!("a column has more than 2^31 nested values"))?);
    }
    Ok((OffsetBuffer::new(offsets.into()), items))
}

pub fn named(name: &str, result: Result<ArrayRef>) -> Result<ArrayRef> {
    result.map_err(|error| invalid!("column {name:?}: {error}"))
}

/// The values under each of `names` in maps with string or atom keys, with nil where one is
/// missing. Any other key is an error, or would be lost.
pub fn transpose<'a>(maps: &[Term<'a>], names: &[&str]) -> Result<Vec<Vec<Term<'a>>>> {
    let mut columns = vec![Vec::with_capacity(maps.len()); names.len()];
    let Some(env) = maps.first().map(|map| map.get_env()) else { return Ok(columns) };
    let nil = rustler::types::atom::nil().to_term(env);
    let mut keys: Vec<[Term; 2]> = names
        .iter()
        .map(|name| {
            [
                name.encode(env),
                Atom::existing_from_str(env, name).map_or_else(|_| name.encode(env), |atom| atom.to_term(env)),
            ]
        })
        .collect();
    for map in maps {
        let size = if map.is_nil() { 0 } else { map.map_size().map_err(|_| map.unexpected("a map"))? };
        let mut found = 0;
        for (column, spellings) in columns.iter_mut().zip(&mut keys) {
            // The spelling that served last is tried first.
            let value = if size == 0 {
                None
            } else {
                map.map_get(spellings[0]).or_else(|_| map.map_get(spellings[1]).inspect(|_| spellings.swap(0, 1))).ok()
            };
            found += usize::from(value.is_some());
            column.push(value.unwrap_or(nil));
        }
        if found < size {
            let own = row_keys(*map)?;
            if let Some(extra) = own.iter().find(|key| !names.contains(&key.as_str())) {
                bail!("unknown field {extra:?}: the schema has no such column");
            } else if own.len() > found {
                bail!("a map has the same key as a string and as an atom");
            }
        }
    }
    Ok(columns)
}

/// The keys of a map or a struct that stand for columns.
pub fn row_keys(map: Term) -> Result<Vec<String>> {
    let keys = MapIterator::new(map).ok_or_else(|| map.unexpected("a map"))?.map(|(key, _)| key.name());
    keys.filter(|key| !matches!(key.as_deref(), Ok("__struct__" | "__meta__"))).collect()
}

fn to_columns(maps: &[Term], fields: &Fields) -> Result<Vec<ArrayRef>> {
    let columns = transpose(maps, &fields.iter().map(|field| field.name().as_str()).collect::<Vec<_>>())?;
    fields.iter().zip(columns).map(|(field, terms)| named(field.name(), to_array(&terms, field.data_type()))).collect()
}
