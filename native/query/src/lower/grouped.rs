//! Takes aggregates and windows out of expressions, and into operators of their own.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, StructArray};
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use ex_arrow_scan::expr::{Aggregate, Bound, Comparison, Expr, Op, Value, Window, interpolate_decimals};
use ex_arrow_scan::{Result, bail};

use super::summary_names::bind_entry;
use super::{Table, row_number};
use crate::plan::{Named, Node, Plan, hidden_name};

fn is_present(value: &Bound) -> Bound {
    Bound::predicate(Op::Not, vec![Bound::predicate(Op::IsNull, vec![value.clone()])])
}

fn reduce(function: Aggregate, value: Bound) -> Bound {
    let data_type = value.data_type.clone();
    Bound::new(Op::Aggregate(function), vec![value], data_type)
}

/// The position, from zero, of a quantile among `count` sorted values.
fn quantile_position(count: &ArrayRef, fraction: f64) -> Float64Array {
    count.as_primitive::<Int64Type>().unary(|count| (count - 1) as f64 * fraction)
}

/// Writes the aggregates that would have to keep their values in terms of ranks, which spill.
fn simplified(value: &Bound) -> Result<Bound> {
    let mut value = Bound {
        op: value.op.clone(),
        args: value.args.iter().map(simplified).collect::<Result<_>>()?,
        data_type: value.data_type.clone(),
    };
    let Op::Aggregate(function @ (Aggregate::Distinct | Aggregate::Quantile(_) | Aggregate::First | Aggregate::Last)) =
        value.op
    else {
        return Ok(value);
    };
    let arg = value.args.remove(0);
    Ok(match function {
        Aggregate::Distinct => {
            let ranks =
                Bound::ranking(Window::DenseRank { descending: false }, vec![arg.clone()]).only_if(is_present(&arg));
            Bound::new(Op::Coalesce, vec![reduce(Aggregate::Max, ranks), Bound::integer(0)], DataType::Int64)
        }
        Aggregate::Quantile(fraction) => {
            let (count, number) = (
                Bound::count(vec![arg.clone()]),
                Bound::ranking(Window::RowNumber { descending: false }, vec![arg.clone()]),
            );
            let neighbour = |name: &str, round: fn(f64) -> f64| {
                let wanted = count.clone().map(format!("{name} of {fraction}"), false, move |count| {
                    Ok(Arc::new(
                        quantile_position(count, fraction).unary::<_, Int64Type>(|position| round(position) as i64 + 1),
                    ) as Arc<Int64Array>)
                })?;
                Ok::<_, ex_arrow_scan::Error>(reduce(
                    Aggregate::Min,
                    arg.clone().only_if(Bound::predicate(Op::Compare(Comparison::Eq), vec![number.clone(), wanted])),
                ))
            };
            Bound::apply(
                format!("quantile {fraction}"),
                vec![neighbour("below", f64::floor)?, neighbour("above", f64::ceil)?, count.clone()],
                false,
                move |args| {
                    let args = Value::align(args)?;
                    if *args[0].data_type() != DataType::Float64 {
                        let counts = args[2].as_primitive::<Int64Type>().values();
                        return Ok(Arc::new(interpolate_decimals(&args[0], &args[1], counts, fraction)?));
                    }
                    let between = |((low, high), position): ((Option<f64>, Option<f64>), &f64)| {
                        Some(if low? == high? {
                            low?
                        } else {
                            low? * (1.0 - position.fract()) + high? * position.fract()
                        })
                    };
                    let bounds =
                        args[0].as_primitive::<Float64Type>().iter().zip(args[1].as_primitive::<Float64Type>());
                    Ok(Arc::new(
                        bounds
                            .zip(quantile_position(&args[2], fraction).values())
                            .map(between)
                            .collect::<Float64Array>(),
                    ))
                },
            )?
        }
        _ => {
            let fields =
                vec![Field::new("row", DataType::Int64, true), Field::new("value", arg.data_type.clone(), true)];
            let numbered = Bound::apply("numbered", vec![row_number(), arg], false, move |args| {
                let args = Value::align(args)?;
                Ok(Arc::new(StructArray::try_new(fields.clone().into(), args.clone(), args[1].logical_nulls())?))
            })?;
            Bound::new(
                Op::Child("value".to_owned()),
                vec![reduce(if function == Aggregate::First { Aggregate::Min } else { Aggregate::Max }, numbered)],
                value.data_type,
            )
        }
    })
}

/// Replaces the outermost nodes that `is_wanted` by columns, which it lists in `found`, each once.
fn extract(value: &Bound, found: &mut Vec<Named>, is_wanted: impl Fn(&Bound) -> bool) -> Bound {
    value.rewritten(&mut |node| {
        is_wanted(node).then(|| {
            let place = found.iter().position(|(_, other)| other == node).unwrap_or_else(|| {
                found.push((hidden_name(), node.clone()));
                found.len() - 1
            });
            Bound::column(&Field::new(&found[place].0, node.data_type.clone(), true))
        })
    })
}

/// Adds the columns that make `values` row-wise, innermost first.
pub(super) fn add_windows(mut plan: Plan, keys: &[String], values: &mut [Bound]) -> Result<Plan> {
    for value in values.iter_mut().filter(|value| !value.is_row_wise()) {
        *value = simplified(value)?;
    }
    while !values.iter().all(Bound::is_row_wise) {
        let mut found = Vec::new();
        for value in values.iter_mut() {
            *value = extract(value, &mut found, |node| node.is_grouped() && node.args.iter().all(Bound::is_row_wise));
        }
        plan = plan.then(Node::Window(keys.to_vec(), found));
    }
    Ok(plan)
}

/// A distinct count that stands alone is a count of groups, which needs no ranks.
fn count_distinct(plan: Plan, name: &str, value: &Bound) -> Result<Plan> {
    let key = hidden_name();
    let groups = plan
        .then(Node::Project(vec![(key.clone(), value.clone())]))
        .then(Node::Aggregate(vec![key.clone()], Vec::new()));
    let count = Bound::count(vec![groups.column(&key)?.1]);
    Ok(groups.then(Node::Aggregate(Vec::new(), vec![(name.to_owned(), count)])))
}

impl Table {
    pub(super) fn summarise(self, entries: &[(String, Expr)]) -> Result<Self> {
        let mut output = self.groups.iter().map(|key| self.plan.column(key)).collect::<Result<Vec<_>>>()?;
        let mut earlier: Vec<Named> = Vec::new();
        for (name, expr) in entries {
            if self.groups.contains(name) {
                bail!("a result cannot be named {name:?}, which is a group column; rename one of them");
            }
            let value = bind_entry(name, expr, self.schema(), &earlier)?;
            let outside = extract(&value, &mut Vec::new(), |node| matches!(node.op, Op::Aggregate(_)));
            let is_loose = |column: &str| self.plan.has(column) && !self.groups.iter().any(|key| key == column);
            let loose = outside.columns().into_iter().find(|(column, _)| is_loose(column));
            if !outside.is_row_wise() || loose.is_some() {
                let cause =
                    loose.map_or("has a window".to_owned(), |(column, _)| format!("reads {column:?} row by row"));
                bail!(
                    "summarise needs one value for each group, but {name:?} {cause}; use an aggregate such as sum, mean or first"
                );
            }
            match earlier.iter_mut().find(|(other, _)| other == name) {
                Some(entry) => entry.1 = value,
                None => earlier.push((name.clone(), value)),
            }
        }
        if let ([], [(name, value)]) = (self.groups.as_slice(), earlier.as_slice())
            && value.op == Op::Aggregate(Aggregate::Distinct)
            && value.args[0].is_row_wise()
        {
            return Ok(Self { plan: count_distinct(self.plan, name, &value.args[0])?, groups: Vec::new() });
        }
        let mut aggregates = Vec::new();
        for (name, value) in earlier {
            output.push((name, extract(&simplified(&value)?, &mut aggregates, Bound::is_grouped)));
        }
        let mut args: Vec<Bound> = aggregates.iter().flat_map(|(_, aggregate)| aggregate.args.clone()).collect();
        // Where rows are numbered only to find a first or a last, the numbers need not start again in each group.
        let mut numbers = Vec::new();
        for arg in args.iter_mut().filter(|arg| matches!(&arg.op, Op::Apply(kernel) if kernel.name == "numbered")) {
            arg.args[0] = extract(&arg.args[0], &mut numbers, Bound::is_grouped);
        }
        let plan = numbers.into_iter().fold(self.plan, |plan, (name, _)| plan.then(Node::Number(name)));
        let plan = add_windows(plan, &self.groups, &mut args)?;
        aggregates
            .iter_mut()
            .flat_map(|(_, aggregate)| &mut aggregate.args)
            .zip(args)
            .for_each(|(old, new)| *old = new);
        Ok(Self {
            plan: plan.then(Node::Aggregate(self.groups, aggregates)).then(Node::Project(output)),
            groups: Vec::new(),
        })
    }
}
