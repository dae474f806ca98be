//! What a name means in an entry of `summarise`. Inside an aggregate it is the input's column, if
//! there is one. Outside, it is an earlier entry, if there is one.

use arrow::datatypes::Schema;
use ex_arrow_scan::expr::{AGGREGATES, Bound, Expr, Op, bind};
use ex_arrow_scan::{Result, bail};

use crate::plan::{Named, columns_of, schema_of};

/// The name under which an entry is bound when a column of the input has its own.
fn alias(entry: &str) -> String {
    format!("{entry} (the entry)")
}

/// Binds the entry `name`, with the `earlier` entries that it reads written out.
pub(super) fn bind_entry(name: &str, expr: &Expr, input: &Schema, earlier: &[Named]) -> Result<Bound> {
    let is_column = |name: &str| input.fields().find(name).is_some();
    let (hiding, mut visible): (Vec<Named>, Vec<Named>) =
        earlier.iter().cloned().partition(|(name, _)| is_column(name));
    let mut expr = expr.clone();
    for (entry, value) in hiding {
        if rename_outside_aggregates(&mut expr, &entry) {
            visible.push((alias(&entry), value));
        }
    }
    let value = bind(&expr, &schema_of(columns_of(input).iter().chain(&visible)))?;
    let aggregates_an_entry = |node: &Bound| {
        matches!(node.op, Op::Aggregate(_)) && {
            let columns = node.columns();
            !columns.is_empty() && !columns.iter().any(|(name, _)| is_column(name))
        }
    };
    if let Some((entry, _)) =
        visible.iter().find(|(entry, _)| value.any(&|node| aggregates_an_entry(node) && node.reads(entry)))
    {
        bail!(
            "{name:?} aggregates the earlier entry {entry:?}, which has one value for each group; use it without the aggregate, or aggregate a column of the input"
        );
    }
    Ok(value.rewritten(&mut |node| {
        let Op::Column(column) = &node.op else { return None };
        visible.iter().find(|(name, _)| name == column).map(|(_, value)| value.clone())
    }))
}

/// Tells whether `entry` was found.
fn rename_outside_aggregates(expr: &mut Expr, entry: &str) -> bool {
    match expr {
        Expr::Field(path) if path.first().is_some_and(|column| column == entry) => {
            path[0] = alias(entry);
            true
        }
        Expr::Call(function, args) if !AGGREGATES.contains(&function.as_str()) => {
            args.iter_mut().fold(false, |found, arg| found | rename_outside_aggregates(arg, entry))
        }
        _ => false,
    }
}
