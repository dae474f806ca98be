//! Expression nodes and the values in them.

use arrow::datatypes::i256;
use ex_arrow_scan::expr::{Expr, Literal, MAX_DEPTH};
use ex_arrow_scan::{Result, bail, invalid};
use rustler::{Atom, BigInt, Term, TermType};

use super::Read;
use super::calendar::days_of;
use super::types::decode_type;

mod atoms {
    rustler::atoms! {
        year, month, day, hour, minute, second, microsecond, utc_offset, std_offset, calendar, sign, coef, exp,
        nan, infinity, neg_infinity,
        date = "Elixir.Date", time = "Elixir.Time", naive = "Elixir.NaiveDateTime", zoned = "Elixir.DateTime",
        decimal = "Elixir.Decimal", iso = "Elixir.Calendar.ISO",
    }
}

pub fn decode_expr(node: Term) -> Result<Expr> {
    expr_at(node, 0)
}

fn expr_at(node: Term, depth: usize) -> Result<Expr> {
    if depth > MAX_DEPTH {
        bail!("the expression nests deeper than the limit of {MAX_DEPTH} levels");
    }
    let (tag, parts) = node.tagged()?;
    Ok(match (tag.as_str(), parts.as_slice()) {
        ("field", [path]) if path.is_list() => Expr::Field(path.each(Read::name)?),
        ("field", [name]) => Expr::Field(vec![name.name()?]),
        ("regex", [source]) => Expr::Literal(Literal::Pattern(source.text()?)),
        ("scalar", [list]) if list.is_list() => Expr::Literal(Literal::List(list.each(decode_literal)?)),
        ("scalar", [value]) => Expr::Literal(decode_literal(*value)?),
        ("call", [op, args]) => {
            let (name, mut pending, mut args) = (op.name()?, args.items()?, Vec::new());
            pending.reverse();
            while let Some(arg) = pending.pop() {
                match (name.as_str(), arg.decode::<(Term, Term, Term)>(), arg.pair()) {
                    // A chain is flattened without recursion, so it may be of any length.
                    ("and" | "or", Ok((_, inner, terms)), _) if inner == *op => {
                        pending.extend(terms.items()?.into_iter().rev())
                    }
                    ("cast", _, Ok((_, data_type))) if args.len() == 1 => {
                        args.push(Expr::Literal(Literal::Type(decode_type(data_type)?)))
                    }
                    _ => args.push(expr_at(arg, depth + 1)?),
                }
            }
            Expr::Call(name, args)
        }
        _ => return Err(node.unexpected("an expression")),
    })
}

/// Nothing when it needs more than 256 bits.
fn wide_integer(term: Term) -> Result<Option<i256>> {
    if let Ok(small) = term.decode::<i64>() {
        return Ok(Some(small.into()));
    }
    let big: BigInt = term.read("an integer")?;
    Ok(if big.bits() < 255 { i256::from_string(&big.to_string()) } else { None })
}

/// The nearest float to an integer of any size, times `10^exponent`.
fn approximate(term: Term, exponent: i32) -> Result<f64> {
    let big: BigInt = term.read("an integer")?;
    let infinite = if big < BigInt::ZERO { f64::NEG_INFINITY } else { f64::INFINITY };
    Ok(if big.bits() > 4096 { infinite } else { format!("{big}e{exponent}").parse().unwrap_or(infinite) })
}

pub fn special_float(term: Term) -> Option<f64> {
    let specials =
        [(atoms::nan(), f64::NAN), (atoms::infinity(), f64::INFINITY), (atoms::neg_infinity(), f64::NEG_INFINITY)];
    specials.iter().find(|(atom, _)| *atom == term).map(|(_, value)| *value)
}

pub fn decode_literal(term: Term) -> Result<Literal> {
    const WANTED: &str = "a number, boolean, string, date, time or decimal";
    Ok(match term.get_type() {
        TermType::Integer => wide_integer(term)?
            .map_or_else(|| approximate(term, 0).map(Literal::Float), |value| Ok(Literal::Integer(value)))?,
        TermType::Float => Literal::Float(term.read(WANTED)?),
        TermType::Binary => Literal::Bytes(term.bytes()?.to_vec()),
        TermType::Atom if term.is_nil() => Literal::Null,
        TermType::Atom => special_float(term)
            .map_or_else(|| term.read(WANTED).map(Literal::Boolean), |value| Ok(Literal::Float(value)))?,
        _ => from_struct(term)?.ok_or_else(|| term.unexpected(WANTED))?,
    })
}

fn from_struct(term: Term) -> Result<Option<Literal>> {
    let Ok(module) = term.map_get(rustler::types::atom::__struct__()) else { return Ok(None) };
    let get = |key: Atom| term.map_get(key).map_err(|_| term.unexpected("a struct with all its fields"));
    let number = |key: Atom| get(key)?.read::<i32>("an integer").map(i64::from);
    let days = || {
        if atoms::iso() != get(atoms::calendar())? {
            bail!("only dates of Calendar.ISO are supported");
        }
        days_of(number(atoms::year())?, number(atoms::month())?, number(atoms::day())?)
            .ok_or_else(|| invalid!("a date does not exist"))
    };
    let nanos = || -> Result<i128> {
        let seconds = number(atoms::hour())? * 3600 + number(atoms::minute())? * 60 + number(atoms::second())?;
        Ok((i128::from(seconds) * 1_000_000
            + i128::from(get(atoms::microsecond())?.pair()?.0.read::<u32>("microseconds")?))
            * 1000)
    };
    let instant = |offset: i64| {
        Ok::<_, ex_arrow_scan::Error>((i128::from(days()?) * 86_400 - i128::from(offset)) * 1_000_000_000 + nanos()?)
    };
    Ok(Some(match module {
        _ if atoms::date() == module => {
            Literal::Date(days()?.try_into().map_err(|_| invalid!("a date is out of range"))?)
        }
        _ if atoms::time() == module => Literal::Time(nanos()? as i64),
        _ if atoms::naive() == module => Literal::Instant(instant(0)?, false),
        _ if atoms::zoned() == module => {
            Literal::Instant(instant(number(atoms::utc_offset())? + number(atoms::std_offset())?)?, true)
        }
        _ if atoms::decimal() == module => {
            let (sign, coefficient, exponent) =
                (number(atoms::sign())?.signum(), get(atoms::coef())?, number(atoms::exp())? as i32);
            match coefficient.atom_to_string().as_deref() {
                Ok("inf") => Literal::Float(sign as f64 * f64::INFINITY),
                Ok(_) => Literal::Float(f64::NAN),
                Err(_) => match wide_integer(coefficient)? {
                    Some(value) => Literal::Decimal(value * i256::from(sign), exponent),
                    None => Literal::Float(sign as f64 * approximate(coefficient, exponent)?),
                },
            }
        }
        _ => return Ok(None),
    }))
}
