//! Checks an expression against a schema.

use arrow::array::new_null_array;
use arrow::compute::can_cast_types;
use arrow::datatypes::{DataType, Schema};

use super::decimals::is_decimal;
use super::literal::Place;
use super::printed::as_printed;
use super::{Bound, Comparison, Expr, Literal, Op, arithmetic, calendar, grouped, relation, text};
use crate::types::{Describe, Zone, cast, decimal_shape, field_named, widen};
use crate::{Error, Result, bail, invalid};

/// How deep calls may nest. A chain of `and` or of `or` is one level.
pub const MAX_DEPTH: usize = 256;

pub fn bind(expr: &Expr, schema: &Schema) -> Result<Bound> {
    match expr {
        Expr::Literal(literal) => Ok(Bound::literal(literal.to_array()?)),
        Expr::Field(path) => {
            let Some((column, children)) = path.split_first() else { bail!("the path of a field is empty") };
            children.iter().try_fold(Bound::column(field_named(schema.fields(), column)?), |parent, name| {
                let DataType::Struct(fields) = &parent.data_type else {
                    return Err(mismatch(&format!(".{name}"), &[parent]));
                };
                let data_type = field_named(fields, name)?.data_type().clone();
                Ok(Bound::new(Op::Child(name.clone()), vec![parent], data_type))
            })
        }
        Expr::Call(name, args) => Call { name, args, schema }.bind(),
    }
}

/// The terms of a row-wise condition, all of which must be true.
pub fn bind_filter(expr: &Expr, schema: &Schema) -> Result<Vec<Bound>> {
    let filter = bind(expr, schema)?.into_condition("a filter")?;
    if !filter.is_row_wise() {
        bail!("aggregates and windows need a query: a scan or a batch filter works row by row");
    }
    Ok(filter.conjuncts())
}

/// The type in which values of two types meet in an expression or a join.
pub fn common_type(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    widen(left, right).or_else(|| match (left, right) {
        (Timestamp(a, zone), Timestamp(b, other)) => Some(Timestamp(*a.max(b), zone.clone().or(other.clone()))),
        (Date32 | Date64, instant @ Timestamp(..)) | (instant @ Timestamp(..), Date32 | Date64) => {
            Some(instant.clone())
        }
        (float, other) | (other, float) if float.is_floating() && decimal_shape(other).is_some() => Some(Float64),
        // No decimal holds every value of both, so one that does not fit is an error when it is met.
        _ => Some(Decimal256(76, decimal_shape(left)?.1.max(decimal_shape(right)?.1) as i8)),
    })
}

pub(super) fn mismatch(what: &str, args: &[Bound]) -> Error {
    let typed = |arg: &Bound| format!("{:.80} ({})", arg.to_string(), Describe(&arg.data_type));
    invalid!("type mismatch: {what} cannot take {}", args.iter().map(typed).collect::<Vec<_>>().join(" and "))
}

impl Bound {
    /// Requires a boolean.
    pub fn into_condition(self, what: &str) -> Result<Self> {
        match self.data_type {
            DataType::Boolean | DataType::Null => self.widened(&DataType::Boolean),
            _ => Err(invalid!("{}; it needs a boolean", mismatch(what, &[self]))),
        }
    }
}

/// A call that is being checked.
pub(super) struct Call<'a> {
    pub name: &'a str,
    pub args: &'a [Expr],
    pub schema: &'a Schema,
}

impl Call<'_> {
    pub fn arity(&self, least: usize, most: usize) -> Result<()> {
        if !(least..=most).contains(&self.args.len()) {
            bail!("{} cannot take {} arguments", self.name, self.args.len());
        }
        Ok(())
    }

    pub fn arg(&self, index: usize) -> Result<Bound> {
        bind(&self.args[index], self.schema)
    }

    pub fn all(&self) -> Result<Vec<Bound>> {
        (0..self.args.len()).map(|index| self.arg(index)).collect()
    }

    /// Exactly `N` arguments.
    pub fn exactly<const N: usize>(&self) -> Result<[Bound; N]> {
        self.arity(N, N)?;
        self.all()?.try_into().map_err(|_| invalid!("{} takes {N} arguments", self.name))
    }

    /// The argument as the user wrote it, if it is a constant.
    fn constant_of(&self, index: usize, bound: Option<&Bound>) -> Option<Literal> {
        match &self.args[index] {
            Expr::Literal(literal) => Some(literal.clone()),
            _ => Literal::of_array(bound?.as_literal()?),
        }
    }

    pub fn constant(&self, index: usize) -> Result<Literal> {
        let constant = self.constant_of(index, None).map_or_else(
            || self.arg(index).map(|bound| self.constant_of(index, Some(&bound))),
            |literal| Ok(Some(literal)),
        )?;
        constant.ok_or_else(|| invalid!("argument {} of {} must be a constant", index + 1, self.name))
    }

    /// A constant integer of at least `least`, or `default` when the argument is left out.
    pub fn integer(&self, index: usize, least: i64, default: i64) -> Result<i64> {
        if index >= self.args.len() {
            return Ok(default);
        }
        let value = if let Literal::Integer(value) = self.constant(index)? {
            value.to_i128().and_then(|value| i64::try_from(value).ok())
        } else {
            None
        };
        value.filter(|value| *value >= least).ok_or_else(|| {
            invalid!("type mismatch: argument {} of {} must be an integer of at least {least}", index + 1, self.name)
        })
    }

    pub fn text(&self, index: usize) -> Result<String> {
        let text = if let Literal::Bytes(bytes) = self.constant(index)? { String::from_utf8(bytes).ok() } else { None };
        text.ok_or_else(|| invalid!("type mismatch: argument {} of {} must be a string", index + 1, self.name))
    }

    fn bind(&self) -> Result<Bound> {
        match self.name {
            "eq" => self.comparison(Comparison::Eq),
            "ne" => self.comparison(Comparison::Ne),
            "lt" => self.comparison(Comparison::Lt),
            "lte" => self.comparison(Comparison::Lte),
            "gt" => self.comparison(Comparison::Gt),
            "gte" => self.comparison(Comparison::Gte),
            "and" | "or" => self.connective(),
            "not" => {
                let [arg] = self.exactly()?;
                Ok(Bound::predicate(Op::Not, vec![arg.into_condition("not")?]))
            }
            "is_null" | "is_nil" => Ok(Bound::predicate(Op::IsNull, self.exactly::<1>()?.into())),
            "in" => {
                self.arity(2, 2)?;
                let Literal::List(list) = self.constant(1)? else {
                    bail!("type mismatch: `in` needs a list of values")
                };
                relation::member_of(self.arg(0)?, &list)
            }
            "if" => self.choice(),
            "coalesce" => {
                self.arity(1, usize::MAX)?;
                let values = self.unify((0..self.args.len()).collect())?;
                let data_type = values[0].data_type.clone();
                Ok(Bound::new(Op::Coalesce, values, data_type))
            }
            "cast" => self.cast(),
            _ => {
                let families = [arithmetic::bind, text::bind, calendar::bind, grouped::bind];
                families
                    .iter()
                    .find_map(|family| family(self).transpose())
                    .unwrap_or_else(|| Err(invalid!("unknown function {}", self.name)))
            }
        }
    }

    fn comparison(&self, comparison: Comparison) -> Result<Bound> {
        let [left, right] = self.exactly()?;
        match (self.constant_of(0, Some(&left)), self.constant_of(1, Some(&right))) {
            (_, Some(literal)) => relation::with_literal(comparison, left, &literal),
            (Some(literal), None) => relation::with_literal(comparison.flipped(), right, &literal),
            (None, None) => relation::between(comparison, left, right),
        }
    }

    fn connective(&self) -> Result<Bound> {
        let is_and = self.name == "and";
        let mut terms =
            self.all()?.into_iter().map(|term| term.into_condition(self.name)).collect::<Result<Vec<_>>>()?;
        if !is_and {
            terms = relation::merge_equalities(terms)?;
        }
        Ok(match terms.len() {
            0 => Bound::boolean(Some(is_and)),
            1 => terms.remove(0),
            _ => Bound::predicate(if is_and { Op::And } else { Op::Or }, terms),
        })
    }

    fn choice(&self) -> Result<Bound> {
        self.arity(2, usize::MAX)?;
        let last = self.args.len() - 1;
        let mut values = self.unify((0..=last).filter(|index| index % 2 == 1 || *index == last).collect())?.into_iter();
        let mut args = Vec::new();
        for index in (0..last).step_by(2) {
            args.push(self.arg(index)?.into_condition("if")?);
            args.extend(values.next());
        }
        let data_type = args[1].data_type.clone();
        args.push(values.next().unwrap_or_else(|| Bound::literal(new_null_array(&data_type, 1))));
        Ok(Bound::new(Op::If, args, data_type))
    }

    /// The arguments at `indices` in one type. A literal takes the columns' type if that holds it.
    fn unify(&self, indices: Vec<usize>) -> Result<Vec<Bound>> {
        let mut values = indices.iter().map(|index| self.arg(*index)).collect::<Result<Vec<_>>>()?;
        let common = |values: &[Bound], with_literals: bool| {
            let mut types = values.iter().filter(|value| with_literals || value.as_literal().is_none());
            types
                .try_fold(DataType::Null, |common, value| common_type(&common, &value.data_type))
                .ok_or_else(|| mismatch(self.name, values))
        };
        if values.iter().any(|value| is_decimal(&value.data_type)) {
            // A literal waits for the columns' type, which it takes if that holds it.
            let exact = |(value, index): (Bound, &usize)| {
                if value.as_literal().is_some() { value } else { as_printed(&self.args[*index], value) }
            };
            values = values.into_iter().zip(&indices).map(exact).collect();
        }
        let of_columns = common(&values, false)?;
        for (value, index) in values.iter_mut().zip(&indices) {
            if let Some(literal) = self.constant_of(*index, Some(value))
                && !(of_columns.is_integer() && value.data_type.is_floating())
                && let Some(Place::At(typed)) = literal.place(&of_columns)?
            {
                *value = Bound::literal(typed);
            }
        }
        if !of_columns.is_floating() && values.iter().any(|value| is_decimal(&value.data_type)) {
            values =
                values.into_iter().zip(indices).map(|(value, index)| as_printed(&self.args[index], value)).collect();
        }
        let common = common(&values, true)?;
        values.into_iter().map(|value| value.widened(&common)).collect()
    }

    fn cast(&self) -> Result<Bound> {
        self.arity(2, 2)?;
        let (value, Literal::Type(to)) = (self.arg(0)?, self.constant(1)?) else {
            bail!("argument 2 of cast must be a type, such as :int64")
        };
        let name = format!("cast to {}", Describe(&to));
        Zone::of(&to)?;
        let wraps = to.is_nested() && !value.data_type.is_nested() && value.data_type != DataType::Null;
        if wraps || !can_cast_types(&value.data_type, &to) {
            return Err(mismatch(&name, &[value]));
        }
        value.map(name, true, move |array| cast(array, &to))
    }
}
