//! The narrowest canonical type that holds the values of two others.

use arrow::datatypes::{DataType, Field, Fields, Schema};
use hashbrown::HashMap;

use super::{Describe, list_of, map_of};
use crate::{Result, invalid};

/// The zone of timestamps that do not say whether they have one, until their dataset settles it.
pub const ANY_ZONE: &str = "any";

/// The digits before and after the point that an integer or decimal type can need.
pub fn decimal_shape(data_type: &DataType) -> Option<(i16, i16)> {
    use DataType::*;
    Some(match data_type {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        Decimal128(precision, scale) | Decimal256(precision, scale) => {
            (i16::from(*precision) - i16::from(*scale), i16::from(*scale))
        }
        _ => return None,
    })
}

/// A 64-bit integer beside a float gives a float, and a finer time unit has a shorter range:
/// [`super::conform`] checks each value.
pub fn widen(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    let width = |data_type: &DataType| data_type.primitive_width().unwrap_or(0);
    let wider = || if width(left) >= width(right) { left.clone() } else { right.clone() };
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        _ if left.is_floating() && right.is_floating() => wider(),
        _ if left.is_integer() && right.is_integer() && left.is_signed_integer() == right.is_signed_integer() => {
            wider()
        }
        (signed, unsigned) | (unsigned, signed) if signed.is_signed_integer() && unsigned.is_unsigned_integer() => {
            match width(signed).max(2 * width(unsigned)) {
                2 => Int16,
                4 => Int32,
                8 => Int64,
                _ => Decimal128(20, 0),
            }
        }
        (float, integer) | (integer, float) if float.is_floating() && integer.is_integer() => {
            if *float != Float64 && width(integer) <= 2 { Float32 } else { Float64 }
        }
        _ if let (Some(a), Some(b)) = (decimal_shape(left), decimal_shape(right)) => {
            let scale = a.1.max(b.1);
            match a.0.max(b.0) + scale {
                digits @ ..=38 if width(&wider()) <= 16 => Decimal128(digits as u8, scale as i8),
                digits @ ..=76 => Decimal256(digits as u8, scale as i8),
                _ => return None,
            }
        }
        (BinaryView | Utf8View | FixedSizeBinary(_), BinaryView)
        | (BinaryView, Utf8View | FixedSizeBinary(_))
        | (FixedSizeBinary(_), FixedSizeBinary(_)) => BinaryView,
        (Timestamp(a, Some(open)), Timestamp(b, zone)) | (Timestamp(b, zone), Timestamp(a, Some(open)))
            if **open == *ANY_ZONE =>
        {
            Timestamp(*a.max(b), zone.clone())
        }
        (Date32, Timestamp(_, Some(open))) if **open == *ANY_ZONE => right.clone(),
        (Timestamp(_, Some(open)), Date32) if **open == *ANY_ZONE => left.clone(),
        (Date32, Date64) | (Date64, Date32) => Date64,
        (Date32, Timestamp(unit, None)) | (Timestamp(unit, None), Date32) => Timestamp(*unit, None),
        (Timestamp(a, zone), Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Timestamp(*a.max(b), zone.clone())
        }
        (Time32(a) | Time64(a), Time32(b) | Time64(b)) => {
            if a >= b {
                left.clone()
            } else {
                right.clone()
            }
        }
        (Duration(a), Duration(b)) => Duration(*a.max(b)),
        (FixedSizeList(a, length), FixedSizeList(b, other)) if length == other => {
            DataType::new_fixed_size_list(widen(a.data_type(), b.data_type())?, *length, true)
        }
        (List(a) | FixedSizeList(a, _), List(b) | FixedSizeList(b, _)) => list_of(widen(a.data_type(), b.data_type())?),
        (Struct(a), Struct(b)) => Struct(union_fields(a, b).ok()?),
        (Map(a, _), Map(b, _)) if let (Struct(a), Struct(b)) = (a.data_type(), b.data_type()) => {
            map_of(widen(a[0].data_type(), b[0].data_type())?, widen(a[1].data_type(), b[1].data_type())?)
        }
        _ => return None,
    })
}

/// Pairs of nested types: what `from` holds, and the place for it in `to`, if there is one.
fn children<'a>(from: &'a DataType, to: &'a DataType) -> Option<Vec<(&'a DataType, Option<&'a DataType>)>> {
    use DataType::*;
    match (from, to) {
        (Struct(from), Struct(to)) => Some(
            from.iter().map(|field| (field.data_type(), to.find(field.name()).map(|(_, to)| to.data_type()))).collect(),
        ),
        (List(from), List(to)) | (Map(from, _), Map(to, _)) => Some(vec![(from.data_type(), Some(to.data_type()))]),
        (FixedSizeList(from, a), FixedSizeList(to, b)) if a == b => {
            Some(vec![(from.data_type(), Some(to.data_type()))])
        }
        _ => None,
    }
}

/// Whether `to` can hold the values of `from`, apart from struct fields that it lacks.
pub fn fits(from: &DataType, to: &DataType) -> bool {
    match children(from, to) {
        Some(pairs) => pairs.iter().all(|(from, to)| to.is_none_or(|to| fits(from, to))),
        None => widen(to, from).as_ref() == Some(to),
    }
}

/// Whether `from` has a struct field, at any depth, that `to` lacks.
pub fn has_extra_fields(from: &DataType, to: &DataType) -> bool {
    children(from, to)
        .is_some_and(|pairs| pairs.iter().any(|(from, to)| to.is_none_or(|to| has_extra_fields(from, to))))
}

/// The columns of both by name, in order of first appearance, all nullable.
pub fn union_schema(left: &Schema, right: &Schema) -> Result<Schema> {
    Ok(Schema::new_with_metadata(union_fields(left.fields(), right.fields())?, left.metadata().clone()))
}

fn union_fields(left: &Fields, right: &Fields) -> Result<Fields> {
    let mut fields: Vec<Field> = Vec::with_capacity(left.len());
    let mut places = HashMap::with_capacity(left.len());
    for field in left.iter().chain(right) {
        let (name, new) = (field.name(), field.data_type());
        let place = *places.entry(name).or_insert_with(|| {
            fields.push(Field::new(name, new.clone(), true));
            fields.len() - 1
        });
        let old = fields[place].data_type();
        let both = widen(old, new).ok_or_else(|| {
            invalid!(
                "schema mismatch: column {name:?} is both {} and {}, and no type holds both",
                Describe(old),
                Describe(new)
            )
        })?;
        fields[place].set_data_type(both);
    }
    Ok(fields.into())
}
