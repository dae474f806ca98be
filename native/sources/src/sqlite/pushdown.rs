//! A filter as a `WHERE` clause that keeps at least its rows. The scan applies the filter again.
//!
//! Text or a blob among numbers, and a blob among text, always passes, so that it is read and
//! reported as without the clause. In SQLite text sorts above all numbers, and a blob above all text,
//! so an index can find those cells too.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use ex_arrow_scan::expr::{Bound, Comparison, Op};
use ex_arrow_scan::types::conform;
use rusqlite::types::Value;

use super::database::quoted;
use super::table::{Affinity, Table, TableColumn};

/// Well within SQLite's limits on the depth of an expression and the number of parameters.
const MAX_NODES: usize = 64;
const MAX_PARAMETERS: usize = 20_000;

/// A column's own collation would compare otherwise than we do, and may be one that only its application has.
fn compared(column: &TableColumn) -> String {
    format!("{} COLLATE BINARY", quoted(&column.name))
}

pub struct Pushdown<'a> {
    table: &'a Table,
    nodes: usize,
    pub parameters: Vec<Value>,
}

impl<'a> Pushdown<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self { table, nodes: 0, parameters: Vec::new() }
    }

    /// A condition for at least the rows where `expr` is `wanted`, and not nil.
    pub fn condition(&mut self, expr: &Bound, wanted: bool) -> Option<String> {
        if !self.table.can_be_searched {
            return None;
        }
        self.nodes += 1;
        let bound = self.parameters.len();
        let sql = if self.nodes <= MAX_NODES { self.translate(expr, wanted) } else { None };
        if sql.is_none() {
            self.parameters.truncate(bound);
        }
        sql
    }

    fn translate(&mut self, expr: &Bound, wanted: bool) -> Option<String> {
        match (&expr.op, &expr.args[..]) {
            (Op::Not, [inner]) => self.condition(inner, !wanted),
            (Op::And | Op::Or, terms) => {
                let conditions = terms.iter().map(|term| self.condition(term, wanted));
                if matches!(expr.op, Op::And) == wanted {
                    let some: Vec<String> = conditions.flatten().collect();
                    (!some.is_empty()).then(|| format!("({})", some.join(" AND ")))
                } else {
                    Some(format!("({})", conditions.collect::<Option<Vec<_>>>()?.join(" OR ")))
                }
            }
            (Op::IsNull, [column]) => {
                Some(format!("{} IS {}NULL", compared(self.column(column)?), if wanted { "" } else { "NOT " }))
            }
            (Op::Column(_), _) => Some(format!(
                "{} <> {}",
                compared(self.column(expr).filter(|column| column.affinity != Affinity::Text)?),
                u8::from(!wanted)
            )),
            (Op::Compare(comparison), [column, literal]) => {
                let comparison = if wanted { *comparison } else { comparison.negated() };
                let is_ordering = !matches!(comparison, Comparison::Eq | Comparison::Ne);
                if is_ordering && column.data_type == DataType::Utf8View && !self.table.is_utf8 {
                    return None;
                }
                self.test(column, comparison.symbol(), literal.as_literal()?)
            }
            (Op::In(set), [column]) => self.test(column, if wanted { "IN" } else { "NOT IN" }, &set.values),
            _ => None,
        }
    }

    fn column(&self, expr: &Bound) -> Option<&'a TableColumn> {
        let Op::Column(name) = &expr.op else {
            return None;
        };
        self.table.columns.iter().find(|column| column.name == *name)
    }

    fn test(&mut self, expr: &Bound, operator: &str, values: &ArrayRef) -> Option<String> {
        let column = self.column(expr)?;
        if values.logical_null_count() > 0 || self.parameters.len() + values.len() > MAX_PARAMETERS {
            return None;
        }
        let (name, is_text) = (compared(column), column.affinity == Affinity::Text);
        let others = if column.is_rowid {
            String::new()
        } else {
            format!(" OR {name} >= {}", if is_text { "x''" } else { "''" })
        };
        match &expr.data_type {
            DataType::Utf8View if is_text => {
                self.parameters
                    .extend(values.as_string_view().iter().flatten().map(|text| Value::Text(text.to_owned())));
            }
            // SQLite would bind a NaN as NULL.
            DataType::Float64 if !is_text => {
                let floats = Some(values.as_primitive::<Float64Type>().values())
                    .filter(|floats| !floats.iter().any(|float| float.is_nan()))?;
                self.parameters.extend(floats.iter().copied().map(Value::Real));
            }
            integer if integer.is_integer() && !is_text => {
                // `> 2.2` may have become `>= 3`, which would pass over a cell that holds 2.5.
                let slack = match operator {
                    ">=" if !column.is_rowid => -1,
                    "<=" if !column.is_rowid => 1,
                    _ => 0,
                };
                let integers = conform(values, &DataType::Int64).ok()?;
                self.parameters.extend(
                    integers
                        .as_primitive::<Int64Type>()
                        .values()
                        .iter()
                        .map(|value| Value::Integer(value.saturating_add(slack))),
                );
            }
            _ => return None,
        }
        Some(format!("({name} {operator} ({}){others})", vec!["?"; values.len()].join(", ")))
    }
}
