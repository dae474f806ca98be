//! The type that holds some terms.

use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use ex_arrow_scan::types::{Describe, MAX_DEPTH, list_of, map_of, struct_of, widen};
use ex_arrow_scan::{Result, bail, invalid};
use rustler::{MapIterator, Term, TermType};

use super::Read;
use super::expr::decode_literal;

pub fn infer_type(terms: &[Term]) -> Result<DataType> {
    type_at(terms, 0)
}

fn is_plain_map(term: &Term) -> bool {
    term.is_map() && term.map_get(rustler::types::atom::__struct__()).is_err()
}

fn type_at(terms: &[Term], depth: usize) -> Result<DataType> {
    if depth > MAX_DEPTH {
        bail!("the values nest deeper than the limit of {MAX_DEPTH} levels");
    }
    let present = || terms.iter().copied().filter(|term| !term.is_nil());
    match present().next() {
        Some(first) if first.is_list() => {
            let items = present().map(|list| list.items()).collect::<Result<Vec<_>>>()?.concat();
            Ok(list_of(type_at(&items, depth + 1)?))
        }
        Some(first) if is_plain_map(&first) => {
            let entries = present()
                .map(|map| MapIterator::new(map).ok_or_else(|| map.unexpected("a map")))
                .collect::<Result<Vec<_>>>()?;
            let (keys, values): (Vec<Term>, Vec<Term>) = entries.into_iter().flatten().unzip();
            let Ok(names) = keys.iter().map(|key| key.name()).collect::<Result<Vec<_>>>() else {
                return Ok(map_of(type_at(&keys, depth + 1)?, type_at(&values, depth + 1)?));
            };
            let mut fields = BTreeMap::<String, Vec<Term>>::new();
            names.into_iter().zip(values).for_each(|(name, value)| fields.entry(name).or_default().push(value));
            Ok(struct_of(
                fields
                    .into_iter()
                    .map(|(name, values)| Ok((name, type_at(&values, depth + 1)?)))
                    .collect::<Result<Vec<_>>>()?,
            ))
        }
        _ => scalar_type(present()),
    }
}

fn scalar_type<'a>(terms: impl Iterator<Item = Term<'a>> + Clone) -> Result<DataType> {
    let mut common = DataType::Null;
    for term in terms.clone() {
        let own = match term.get_type() {
            TermType::Integer if term.decode::<i64>().is_ok() => DataType::Int64,
            TermType::Float => DataType::Float64,
            TermType::Binary if term.decode::<&str>().is_ok() => DataType::Utf8View,
            _ => decode_literal(term)?.own_type()?,
        };
        if own != common {
            common = widen(&common, &own).ok_or_else(|| {
                invalid!("the values are of mixed types, {} and {}", Describe(&common), Describe(&own))
            })?;
        }
    }
    let is_unsigned =
        matches!(common, DataType::Decimal128(20, 0)) && terms.clone().all(|term| term.decode::<u64>().is_ok());
    Ok(if is_unsigned { DataType::UInt64 } else { common })
}
