//! The number of rows of a query, from metadata alone: exact, or not at all.

use std::sync::Arc;

use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;

use crate::plan::{Node, Plan};
use crate::{How, Table};

impl Table {
    pub fn known_rows(self, run: &Arc<Run>) -> Result<Option<u64>> {
        self.plan.without_columns()?.known_rows(run)
    }
}

impl Plan {
    pub fn known_rows(&self, run: &Arc<Run>) -> Result<Option<u64>> {
        let input = |index: usize| self.inputs[index].known_rows(run);
        Ok(match &self.node {
            Node::Scan(scanner) => {
                let is_key = |name: &str| scanner.request.dataset.partitions.column_by_name(name).is_some();
                let names_only_keys =
                    scanner.options.filter.iter().all(|term| term.columns().iter().all(|(name, _)| is_key(name)));
                if names_only_keys { scanner.known_rows(run)? } else { None }
            }
            Node::Batch(batch) => Some(batch.num_rows() as u64),
            Node::Project(_) | Node::Number(_) | Node::Window(..) | Node::Sort(_, None) => input(0)?,
            Node::Head(most) | Node::Tail(most) | Node::Sort(_, Some(most)) => input(0)?.map(|rows| rows.min(*most)),
            Node::Aggregate(keys, _) if keys.is_empty() => Some(1),
            Node::Join(How::Cross, _) => input(0)?.zip(input(1)?).and_then(|(left, right)| left.checked_mul(right)),
            Node::Union => (0..self.inputs.len())
                .map(input)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .try_fold(0u64, |sum, rows| sum.checked_add(rows?)),
            _ => None,
        })
    }

    /// A guess of its size, good only for telling the smaller side of a join.
    pub fn weight(&self) -> f64 {
        let inputs = || self.inputs.iter().map(Self::weight);
        match &self.node {
            Node::Scan(scanner) => {
                let dataset = &scanner.request.dataset;
                let bytes = scanner.selected.iter().map(|index| dataset.fragments[*index].size as f64).sum::<f64>();
                let rows = bytes
                    / (4 * dataset.schema.fields().len()) as f64
                    / if scanner.options.filter.is_empty() { 1.0 } else { 4.0 };
                rows.min(scanner.options.limit.map_or(f64::MAX, |limit| limit as f64))
            }
            Node::Batch(batch) => batch.num_rows() as f64,
            Node::Head(most) | Node::Tail(most) => inputs().sum::<f64>().min(*most as f64),
            Node::Filter(_) | Node::Aggregate(..) => inputs().sum::<f64>() / 8.0,
            Node::Join(How::Cross, _) => inputs().product(),
            Node::Join(How::Inner | How::Semi, _) if self.is_filtered() => inputs().fold(0.0, f64::max) / 4.0,
            _ => inputs().sum(),
        }
    }

    pub fn is_filtered(&self) -> bool {
        matches!(&self.node, Node::Scan(scanner) if !scanner.options.filter.is_empty())
            || matches!(self.node, Node::Filter(_) | Node::Head(_))
            || self.inputs.iter().any(Self::is_filtered)
    }
}
