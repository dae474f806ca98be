//! The keys of a struct or of the lines themselves, each with the column that it fills.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use ex_arrow_scan::Result;
use ex_arrow_scan::types::{excerpt, folded};

use super::fault::{Cause, Fault, Outcome};
use super::lexer::Lexer;
use super::node::Node;
use crate::findings::Findings;

struct Member<'a> {
    name: String,
    /// The key with its quotes and colon.
    label: String,
    /// Absent for a key that is known and not needed.
    node: Option<Node<'a>>,
    /// The rows up to the last that had it, and how many had it.
    rows: usize,
    occurrences: usize,
    /// The last row that had it spelled its key in another way.
    is_respelled: bool,
}

pub struct Members<'a> {
    members: Vec<Member<'a>>,
    places: HashMap<String, usize>,
    /// A key that is not a member would be lost without the user's knowing.
    is_strict: bool,
    pub rows: usize,
    /// The places of the members by their folded names, where only one has that.
    alike: HashMap<String, Option<usize>>,
    /// The first key that is not a member, and how often it came.
    unknown: Option<(String, usize)>,
}

impl<'a> Members<'a> {
    pub fn new(members: Vec<(&str, Option<Node<'a>>)>, is_strict: bool) -> Self {
        let places = members.iter().enumerate().map(|(place, (name, _))| ((*name).to_owned(), place)).collect();
        let mut alike = HashMap::new();
        for (place, (name, _)) in members.iter().enumerate() {
            alike.entry(folded(name)).and_modify(|only| *only = None).or_insert(Some(place));
        }
        let member = |(name, node): (&str, _)| Member {
            name: name.to_owned(),
            label: format!("{}:", serde_json::Value::from(name)),
            node,
            rows: 0,
            occurrences: 0,
            is_respelled: false,
        };
        Self { members: members.into_iter().map(member).collect(), places, is_strict, rows: 0, alike, unknown: None }
    }

    /// A needed key that the first file usually has and these rows never do, and an unneeded one of
    /// which the reverse is true.
    pub fn renamed(&self, findings: &Findings) -> Option<(&str, &str)> {
        let is_gone = |member: &&Member| {
            member.node.is_some() && member.occurrences == 0 && findings.usual_keys.contains(&member.name)
        };
        let is_new = |member: &&Member| {
            member.node.is_none() && member.occurrences * 2 >= self.rows && findings.later_keys.contains(&member.name)
        };
        let gone = self.members.iter().find(is_gone).filter(|_| self.rows > 0)?;
        let unknown = self.unknown.as_ref().filter(|(_, count)| *count * 2 >= self.rows).map(|(key, _)| key);
        Some((&gone.name, unknown.or(self.members.iter().find(is_new).map(|member| &member.name))?))
    }

    /// Reads the rest of an object that is open.
    pub fn push(&mut self, lexer: &mut Lexer, nils: &mut usize) -> Outcome<()> {
        // Keys nearly always come in one order, so the next is tried before any is looked up.
        let mut place = 0;
        while lexer.has_more(b'}')? {
            let mut is_respelled = false;
            if !self.members.get(place).is_some_and(|member| lexer.eats(&member.label)) {
                let key = lexer.key()?;
                let exact = self.places.get(&*key).copied();
                let alike = || *lexer.has_loose_keys.then(|| self.alike.get(&folded(&key)))??;
                match exact.or_else(alike) {
                    Some(found) => (place, is_respelled) = (found, exact.is_none()),
                    None if self.is_strict => {
                        return Err(Fault::below(Cause::UnknownKey.into(), &key));
                    }
                    None => {
                        let (first, count) = self.unknown.get_or_insert_with(|| (excerpt(&key), 0));
                        *count += usize::from(*first == key);
                        lexer.skip_value()?;
                        continue;
                    }
                }
            }
            let member = &mut self.members[place];
            if std::mem::replace(&mut member.is_respelled, is_respelled) != is_respelled && member.rows > self.rows {
                lexer.has_loose_keys = false;
                return Err(Cause::RepeatedKey.into());
            }
            let outcome = match &mut member.node {
                None => lexer.skip_value(),
                Some(_) if member.rows > self.rows => Err(Cause::RepeatedKey.into()),
                Some(node) => node.push(lexer, nils),
            };
            outcome.map_err(|fault| fault.below(&member.name))?;
            member.rows = self.rows + 1;
            member.occurrences += 1;
            place += 1;
        }
        self.end_row(nils);
        Ok(())
    }

    pub fn end_row(&mut self, nils: &mut usize) {
        self.rows += 1;
        let rows = self.rows;
        self.members
            .iter_mut()
            .filter(|member| member.rows < rows)
            .filter_map(|member| member.node.as_mut())
            .for_each(|node| node.push_nil(nils));
    }

    pub fn finish(self) -> Result<Vec<ArrayRef>> {
        self.members.into_iter().filter_map(|member| member.node).map(Node::finish).collect()
    }
}
