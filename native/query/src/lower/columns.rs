//! The verbs that only choose, name and order columns.

use ex_arrow_scan::{Result, bail};

use super::Table;
use crate::Placement;
use crate::plan::Node;

impl Table {
    /// `names`, after the group columns that they leave out.
    pub(super) fn with_groups(&self, names: &[String]) -> Result<Vec<String>> {
        self.known(&self.groups.iter().filter(|group| !names.contains(group)).cloned().collect::<Vec<_>>(), names)
    }

    pub(super) fn select(self, names: &[String]) -> Result<Self> {
        if names.is_empty() {
            bail!("select needs at least one column");
        }
        let columns = self.with_groups(names)?.iter().map(|name| self.plan.column(name)).collect::<Result<_>>()?;
        Ok(self.then(Node::Project(columns)))
    }

    pub(super) fn discard(self, names: &[String]) -> Result<Self> {
        if let Some(group) = self.known(&[], names)?.iter().find(|name| self.groups.contains(name)) {
            bail!("cannot discard the group column {group:?}; ungroup first");
        }
        let columns = self.plan.columns().into_iter().filter(|(name, _)| !names.contains(name)).collect();
        Ok(self.then(Node::Project(columns)))
    }

    pub(super) fn rename(mut self, pairs: &[(String, String)]) -> Result<Self> {
        if self.known(&[], &pairs.iter().map(|(old, _)| old.clone()).collect::<Vec<_>>())?.len() < pairs.len() {
            bail!("rename names a column twice");
        }
        let renamed = |name: &String| pairs.iter().find(|(old, _)| old == name).map_or(name, |(_, new)| new).clone();
        let columns = self.plan.columns().into_iter().map(|(name, column)| (renamed(&name), column)).collect();
        self.groups = self.groups.iter().map(renamed).collect();
        Ok(self.then(Node::Project(columns)))
    }

    pub(super) fn relocate(self, names: &[String], placement: &Placement) -> Result<Self> {
        let moved = self.known(&[], names)?.iter().map(|name| self.plan.column(name)).collect::<Result<Vec<_>>>()?;
        let place = |anchor: &str| Ok::<_, ex_arrow_scan::Error>(self.schema().index_of(&self.plan.column(anchor)?.0)?);
        let split = match placement {
            Placement::First => 0,
            Placement::Before(anchor) => place(anchor)?,
            Placement::After(anchor) => place(anchor)? + 1,
        };
        let all = self.plan.columns();
        let others = |part: &[crate::plan::Named]| {
            part.iter().filter(|(name, _)| !names.contains(name)).cloned().collect::<Vec<_>>()
        };
        Ok(self.then(Node::Project([others(&all[..split]), moved, others(&all[split..])].concat())))
    }
}
