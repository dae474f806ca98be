//! The types of aggregates and windows. Most are written in terms of a few, which queries run.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, new_null_array};
use arrow::compute::try_binary;
use arrow::datatypes::{DataType, Int64Type};

use super::arithmetic::{is_number, operate};
use super::bind::{Call, mismatch};
use super::decimals::{exact_terms, is_decimal};
use super::{Aggregate, Bound, Comparison, Expr, Op, Value, Window, bind as bind_expr};
use crate::{Result, bail};

/// The functions that give one value for a group.
pub const AGGREGATES: [&str; 15] = [
    "n",
    "count",
    "sum",
    "mean",
    "min",
    "max",
    "all",
    "any",
    "first",
    "last",
    "var",
    "sd",
    "median",
    "quantile",
    "n_distinct",
];

impl Bound {
    pub fn integer(value: i64) -> Self {
        Self::literal(Arc::new(Int64Array::from(vec![value])))
    }

    pub fn count(args: Vec<Self>) -> Self {
        Self::new(Op::Aggregate(Aggregate::Count), args, DataType::Int64)
    }

    pub fn ranking(window: Window, args: Vec<Self>) -> Self {
        Self::new(Op::Window(window), args, DataType::Int64)
    }

    /// `self` where `condition` is true, and nil elsewhere.
    pub fn only_if(self, condition: Self) -> Self {
        let data_type = self.data_type.clone();
        Self::new(Op::If, vec![condition, self, Self::literal(new_null_array(&data_type, 1))], data_type)
    }

    /// `name` is an arithmetic op of [`super::Expr::Call`].
    pub fn combined(self, name: &str, other: Self) -> Result<Self> {
        operate(name, self, other)
    }
}

fn is_present(value: &Bound) -> Bound {
    Bound::predicate(Op::Not, vec![Bound::predicate(Op::IsNull, vec![value.clone()])])
}

/// The argument of a sum, in the type of the sum. Booleans count as 0 and 1.
fn summand(name: &str, arg: Bound) -> Result<Bound> {
    match arg.data_type {
        DataType::Duration(_) | DataType::UInt64 => Ok(arg),
        DataType::Decimal128(..) | DataType::Decimal256(..) => Ok(arg),
        _ if arg.data_type.is_floating() => arg.to_float(),
        _ if is_number(&arg) || arg.data_type == DataType::Boolean => arg.widened(&DataType::Int64),
        _ => Err(mismatch(name, &[arg])),
    }
}

fn sum_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Decimal128(_, scale) => DataType::Decimal128(38, *scale),
        DataType::Decimal256(_, scale) => DataType::Decimal256(76, *scale),
        other => other.clone(),
    }
}

pub(super) fn bind(call: &Call) -> Result<Option<Bound>> {
    use Aggregate::*;
    let name = call.name;
    let only = || call.exactly().map(|[arg]| arg);
    let float = |arg: Bound| {
        if is_number(&arg) || arg.data_type == DataType::Boolean { arg.to_float() } else { Err(mismatch(name, &[arg])) }
    };
    let ordered = |arg: Bound| if arg.data_type.is_nested() { Err(mismatch(name, &[arg])) } else { Ok(arg) };
    let same_type = |op: Op, arg: Bound| {
        let data_type = if matches!(op, Op::Aggregate(Sum) | Op::Window(Window::Running(Sum, _))) {
            sum_type(&arg.data_type)
        } else {
            arg.data_type.clone()
        };
        Bound::new(op, vec![arg], data_type)
    };
    let aggregate = |function, arg| same_type(Op::Aggregate(function), arg);
    // A decimal shares its exact sum with `sum`. An integer's mean must not overflow.
    let terms_of_mean = |arg: &Bound| exact_terms(arg).map_or_else(|| float(arg.clone()), Ok);
    let quantile = |fraction: f64, arg: Bound| {
        let values = if is_decimal(&arg.data_type) { arg } else { float(arg)? };
        Ok::<_, crate::Error>(Bound::new(Op::Aggregate(Quantile(fraction)), vec![values], DataType::Float64))
    };
    Ok(Some(match name {
        "n" => Bound::count(call.exactly::<0>()?.into()),
        "count" => {
            call.arity(0, 1)?;
            Bound::count(call.all()?)
        }
        "sum" => aggregate(Sum, summand(name, only()?)?),
        "mean" => {
            let arg = only()?;
            operate("divide", aggregate(Sum, terms_of_mean(&arg)?), Bound::count(vec![arg]))?
        }
        "min" => aggregate(Min, ordered(only()?)?),
        "max" => aggregate(Max, ordered(only()?)?),
        "all" => aggregate(Min, only()?.into_condition(name)?),
        "any" => aggregate(Max, only()?.into_condition(name)?),
        "first" => aggregate(First, only()?),
        "last" => aggregate(Last, only()?),
        "var" => aggregate(Variance, float(only()?)?),
        "sd" => aggregate(Variance, float(only()?)?).map("sqrt", false, |array| {
            Ok(Arc::new(
                array
                    .as_primitive::<arrow::datatypes::Float64Type>()
                    .unary::<_, arrow::datatypes::Float64Type>(f64::sqrt),
            ))
        })?,
        "median" => quantile(0.5, only()?)?,
        "quantile" => {
            call.arity(2, 2)?;
            let Some(fraction @ 0.0..=1.0) = call.constant(1)?.to_f64() else {
                bail!("argument 2 of quantile must be a number from 0 to 1")
            };
            quantile(fraction, call.arg(0)?)?
        }
        "n_distinct" => Bound::new(Op::Aggregate(Distinct), vec![only()?], DataType::Int64),
        "row_number" if call.args.is_empty() => Bound::ranking(Window::RowNumber { descending: false }, Vec::new()),
        "row_number" | "rank" | "dense_rank" | "percent_rank" | "cume_dist" | "ntile" => ranking(call)?,
        "lag" | "lead" => {
            call.arity(1, 2)?;
            let rows = call.integer(1, 0, 1)? as usize;
            same_type(Op::Window(if name == "lag" { Window::Lag(rows) } else { Window::Lead(rows) }), call.arg(0)?)
        }
        "cumsum" | "cummean" | "cummin" | "cummax" | "roll_sum" | "roll_mean" | "roll_min" | "roll_max" => {
            let count = 1 + usize::from(name.starts_with("roll"));
            call.arity(count, count)?;
            let (arg, rows) = (call.arg(0)?, if count == 2 { Some(call.integer(1, 1, 1)? as usize) } else { None });
            let running = |function, arg| same_type(Op::Window(Window::Running(function, rows)), arg);
            match name.trim_start_matches("cum").trim_start_matches("roll_") {
                "sum" => running(Sum, summand(name, arg)?),
                "min" => running(Min, ordered(arg)?),
                "max" => running(Max, ordered(arg)?),
                _ => operate(
                    "divide",
                    running(Sum, terms_of_mean(&arg)?),
                    running(Sum, is_present(&arg).widened(&DataType::Int64)?),
                )?,
            }
        }
        "desc" => bail!("desc can only order a ranking window, such as rank(desc(x))"),
        _ => return Ok(None),
    }))
}

fn ranking(call: &Call) -> Result<Bound> {
    let count = 1 + usize::from(call.name == "ntile");
    call.arity(count, count)?;
    let (key, descending) = match &call.args[0] {
        Expr::Call(name, args) if name == "desc" && args.len() == 1 => (bind_expr(&args[0], call.schema)?, true),
        _ => (call.arg(0)?, false),
    };
    let of = |window| Bound::ranking(window, vec![key.clone()]).only_if(is_present(&key));
    let (total, one) = (Bound::count(vec![key.clone()]), Bound::integer(1));
    Ok(match call.name {
        "row_number" => of(Window::RowNumber { descending }),
        "rank" => of(Window::Rank { descending }),
        "dense_rank" => of(Window::DenseRank { descending }),
        "percent_rank" => {
            let is_alone = Bound::predicate(Op::Compare(Comparison::Lte), vec![total.clone(), one.clone()]);
            let others = Bound::new(
                Op::If,
                vec![is_alone, one.clone(), operate("subtract", total, one.clone())?],
                DataType::Int64,
            );
            operate("divide", operate("subtract", of(Window::Rank { descending }), one)?, others)?
        }
        "cume_dist" => {
            let beyond = operate("subtract", of(Window::Rank { descending: !descending }), one)?;
            operate("divide", operate("subtract", total.clone(), beyond)?, total)?
        }
        _ => {
            let tiles = call.integer(1, 1, 1)?;
            Bound::apply(
                format!("ntile of {tiles}"),
                vec![of(Window::RowNumber { descending }), total],
                false,
                move |args| {
                    let args = Value::align(args)?;
                    let tile: Int64Array = try_binary(
                        args[0].as_primitive::<Int64Type>(),
                        args[1].as_primitive::<Int64Type>(),
                        |number: i64, total: i64| {
                            // The first `larger` tiles have one row more.
                            let (size, larger) = (total / tiles, total % tiles);
                            Ok(if number <= larger * (size + 1) {
                                (number - 1) / (size + 1)
                            } else {
                                (number - 1 - larger) / size.max(1)
                            } + 1)
                        },
                    )?;
                    Ok(Arc::new(tile))
                },
            )?
        }
    })
}
