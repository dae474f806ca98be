//! The plan as text.

use ex_arrow_scan::Result;
use ex_arrow_scan::expr::{Bound, Op};

use crate::Table;
use crate::plan::{Named, Node, Plan};

const FILES_SHOWN: usize = 10;

impl Table {
    /// Each operator above its inputs, after columns, filters and limits were pushed down.
    pub fn explain(self) -> Result<String> {
        let mut lines = Vec::new();
        describe(&self.plan.optimized()?, 0, &mut lines);
        Ok(renumbered(&lines.join("\n")))
    }
}

/// Numbers the plan's own columns from 1, so that the text is the same each time.
fn renumbered(text: &str) -> String {
    let (mut parts, mut seen) = (text.split('\0'), Vec::new());
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (number, rest) = part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len()));
        if !seen.contains(&number) {
            seen.push(number);
        }
        result += &format!("#{}{rest}", seen.iter().position(|other| *other == number).unwrap_or(0) + 1);
    }
    result
}

fn joined<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

fn named((name, value): &Named) -> String {
    if matches!(&value.op, Op::Column(column) if column == name) { name.clone() } else { format!("{name} = {value}") }
}

fn describe(plan: &Plan, depth: usize, lines: &mut Vec<String>) {
    let mut line = |extra: usize, text: String| lines.push(format!("{}{text}", "  ".repeat(depth + extra)));
    let all = |terms: &[Bound]| terms.iter().map(Bound::to_string).collect::<Vec<_>>().join(" and ");
    let by = |keys: &[String]| if keys.is_empty() { String::new() } else { format!(" by {}", keys.join(", ")) };
    match &plan.node {
        Node::Scan(scanner) => {
            let (dataset, options) = (&scanner.request.dataset, &scanner.options);
            line(0, format!("scan {} {}", dataset.format.name(), dataset.root));
            line(1, format!("columns: {}", joined(scanner.request.columns.fields(), |field| field.name().clone())));
            (!options.filter.is_empty()).then(|| line(1, format!("filter: {}", all(&options.filter))));
            options.limit.into_iter().for_each(|limit| line(1, format!("limit: {limit}")));
            line(1, format!("{} of {} files", scanner.selected.len(), dataset.fragments.len()));
            for path in scanner.selected.iter().take(FILES_SHOWN).map(|index| &dataset.fragments[*index].path) {
                line(2, path.strip_prefix(&dataset.root).unwrap_or(path).trim_start_matches('/').to_owned());
            }
            (scanner.selected.len() > FILES_SHOWN).then(|| line(2, "...".to_owned()));
        }
        Node::Batch(batch) => line(0, format!("batch of {} rows", batch.num_rows())),
        Node::Project(columns) => line(0, format!("project {}", joined(columns, named))),
        Node::Filter(terms) => line(0, format!("filter {}", all(terms))),
        Node::Sort(keys, limit) => {
            let keys = joined(keys, |key| format!("{}{}", key.column, if key.descending { " desc" } else { "" }));
            line(0, limit.map_or(format!("sort by {keys}"), |limit| format!("top {limit} by {keys}")));
        }
        Node::Head(rows) => line(0, format!("head {rows}")),
        Node::Tail(rows) => line(0, format!("tail {rows}")),
        Node::Number(name) => line(0, format!("number rows as {name}")),
        Node::Aggregate(keys, values) => line(0, format!("aggregate {}{}", joined(values, named), by(keys))),
        Node::Window(keys, values) => line(0, format!("window {}{}", joined(values, named), by(keys))),
        Node::Join(how, keys) => line(
            0,
            format!(
                "{} join {}",
                format!("{how:?}").to_lowercase(),
                joined(keys.left.iter().zip(&keys.right), |(left, right)| format!("{left} == {right}"))
            ),
        ),
        Node::Union => line(0, "bind rows".to_owned()),
    }
    plan.inputs.iter().for_each(|input| describe(input, depth + 1, lines));
}
