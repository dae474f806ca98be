//! Moves the choice of columns, filters and limits down towards the scans.

use ex_arrow_scan::Result;
use ex_arrow_scan::expr::{Bound, Op};
use ex_arrow_scan::scanner::{ScanOptions, Scanner};
use hashbrown::HashSet;

use crate::How;
use crate::plan::{Named, Node, Plan};

type Names = HashSet<String>;

fn with_reads<'a>(mut names: Names, values: impl IntoIterator<Item = &'a Bound>) -> Names {
    names.extend(values.into_iter().flat_map(Bound::columns).map(|(name, _)| name.to_owned()));
    names
}

/// Splits off the terms that may move. One that can fail must not overtake another.
fn movable(terms: Vec<Bound>, may_move: impl Fn(&Bound) -> bool) -> (Vec<Bound>, Vec<Bound>) {
    let mut any_stays = false;
    terms.into_iter().partition(|term| {
        let moves = may_move(term) && !(any_stays && term.is_fallible());
        any_stays |= !moves;
        moves
    })
}

fn reads_only(term: &Bound, is_allowed: impl Fn(&str) -> bool) -> bool {
    term.columns().iter().all(|(name, _)| is_allowed(name))
}

impl Plan {
    pub fn optimized(self) -> Result<Self> {
        let columns = self.columns();
        Ok(self
            .pushed(columns.iter().map(|(name, _)| name.clone()).collect(), Vec::new(), None)?
            .then(Node::Project(columns)))
    }

    /// The same number of rows, with as few columns as that takes.
    pub fn without_columns(self) -> Result<Self> {
        self.pushed(Names::new(), Vec::new(), None)
    }

    /// This plan filtered by `terms`, with at least the `needed` columns. Of the rows that pass,
    /// only the first `limit` are wanted, though more may be given.
    fn pushed(self, needed: Names, terms: Vec<Bound>, limit: Option<u64>) -> Result<Self> {
        let Self { node, mut inputs, schema } = self;
        let used = with_reads(needed.clone(), &terms);
        let kept = |values: Vec<Named>| values.into_iter().filter(|(name, _)| used.contains(name)).collect::<Vec<_>>();
        let least = |own: Option<u64>| [own, limit].into_iter().flatten().min();
        let plus = |mut names: Names, more: &[String]| {
            names.extend(more.iter().cloned());
            names
        };
        let values_of = |values: &[Named]| values.iter().map(|(_, value)| value.clone()).collect::<Vec<_>>();
        let (plan, staying) = match node {
            Node::Scan(scanner) => {
                let (moved, staying) = movable(terms, |_| scanner.options.limit.is_none());
                let read = with_reads(needed, &staying);
                let names: Vec<String> = schema
                    .fields()
                    .iter()
                    .map(|field| field.name().clone())
                    .filter(|name| read.contains(name))
                    .collect();
                let is_all = scanner.options.columns.is_none() && names.len() == schema.fields().len();
                let limit = if staying.is_empty() { least(scanner.options.limit) } else { scanner.options.limit };
                let options = ScanOptions {
                    columns: (!is_all).then_some(names),
                    filter: [scanner.options.filter.clone(), moved].concat(),
                    limit,
                    ..scanner.options
                };
                (Self::new(Node::Scan(Scanner::new(scanner.request.dataset.clone(), options)?), Vec::new()), staying)
            }
            Node::Batch(batch) => {
                let places: Vec<usize> =
                    (0..schema.fields().len()).filter(|place| used.contains(schema.field(*place).name())).collect();
                (Self::new(Node::Batch(batch.project(&places)?), Vec::new()), terms)
            }
            Node::Filter(own) => return inputs.remove(0).pushed(needed, [own, terms].concat(), limit),
            Node::Project(columns) => {
                let source = |name: &str| columns.iter().find(|(other, _)| other == name).map(|(_, value)| value);
                // Only what is cheap is repeated in a filter, so that chains of mutates do not multiply.
                let (moved, staying) = movable(terms, |term| {
                    reads_only(term, |name| {
                        source(name).is_some_and(|value| value.as_path().is_some() || value.as_literal().is_some())
                    })
                });
                let moved = moved
                    .iter()
                    .map(|term| {
                        term.rewritten(&mut |node| {
                            if let Op::Column(name) = &node.op { source(name).cloned() } else { None }
                        })
                    })
                    .collect();
                let wanted = with_reads(needed, &staying);
                let columns: Vec<Named> = columns.into_iter().filter(|(name, _)| wanted.contains(name)).collect();
                let input = inputs.remove(0).pushed(
                    with_reads(Names::new(), &values_of(&columns)),
                    moved,
                    limit.filter(|_| staying.is_empty()),
                )?;
                (input.then(Node::Project(columns)), staying)
            }
            Node::Sort(_, None) if needed.is_empty() => return inputs.remove(0).pushed(needed, terms, limit),
            Node::Sort(keys, own) => {
                let (moved, staying) = movable(terms, |_| own.is_none());
                let names =
                    plus(with_reads(needed, &staying), &keys.iter().map(|key| key.column.clone()).collect::<Vec<_>>());
                let limit = if staying.is_empty() { least(own) } else { own };
                (inputs.remove(0).pushed(names, moved, None)?.then(Node::Sort(keys, limit)), staying)
            }
            Node::Head(rows) => (
                inputs
                    .remove(0)
                    .pushed(used, Vec::new(), if terms.is_empty() { least(Some(rows)) } else { Some(rows) })?
                    .then(Node::Head(rows)),
                terms,
            ),
            Node::Number(name) if !used.contains(&name) => return inputs.remove(0).pushed(needed, terms, limit),
            node @ (Node::Tail(_) | Node::Number(_)) => {
                (inputs.remove(0).pushed(used, Vec::new(), None)?.then(node), terms)
            }
            Node::Window(_, values) if values.iter().all(|(name, _)| !used.contains(name)) => {
                return inputs.remove(0).pushed(needed, terms, limit);
            }
            Node::Window(keys, values) => {
                let (values, (moved, staying)) = (kept(values), movable(terms, |term| selects_groups(term, &keys)));
                let names = with_reads(plus(used.clone(), &keys), &values_of(&values));
                (inputs.remove(0).pushed(names, moved, None)?.then(Node::Window(keys, values)), staying)
            }
            Node::Aggregate(keys, values) => {
                let (values, (moved, staying)) =
                    (kept(values), movable(terms, |term| !keys.is_empty() && selects_groups(term, &keys)));
                let names = with_reads(plus(Names::new(), &keys), &values_of(&values));
                (inputs.remove(0).pushed(names, moved, None)?.then(Node::Aggregate(keys, values)), staying)
            }
            Node::Join(how, keys) => {
                let (right, left) = (inputs.remove(1), inputs.remove(0));
                // A side that is filled with nils cannot be filtered before the join.
                let goes_to = |side: &Self, is_filled: bool, term: &Bound| {
                    !is_filled && !term.is_fallible() && reads_only(term, |name| side.has(name))
                };
                let (to_left, terms) =
                    movable(terms, |term| goes_to(&left, matches!(how, How::Right | How::Full), term));
                let (to_right, staying) =
                    movable(terms, |term| goes_to(&right, !matches!(how, How::Inner | How::Right | How::Cross), term));
                let wanted = with_reads(needed, &staying);
                let inputs = vec![
                    left.pushed(plus(wanted.clone(), &keys.left), to_left, None)?,
                    right.pushed(plus(wanted, &keys.right), to_right, None)?,
                ];
                (Self::new(Node::Join(how, keys), inputs), staying)
            }
            Node::Union => {
                let branch = |input: Self| {
                    let columns = input.columns().into_iter().filter(|(name, _)| needed.contains(name)).collect();
                    Ok(input.pushed(needed.clone(), terms.clone(), limit)?.then(Node::Project(columns)))
                };
                (Self::new(Node::Union, inputs.into_iter().map(branch).collect::<Result<_>>()?), Vec::new())
            }
        };
        Ok(plan.then(Node::Filter(staying)))
    }
}

/// Whether a term keeps or drops whole groups. Floats in one group can differ in their sign.
fn selects_groups(term: &Bound, keys: &[String]) -> bool {
    term.columns()
        .iter()
        .all(|(name, data_type)| keys.iter().any(|key| key == name) && !ex_arrow_scan::expr::has_floats(data_type))
}

impl Plan {
    /// Changes the options of the scan that reaches here through row-wise operators alone. `change`
    /// also gets the names there of those `columns` that come from it unchanged.
    pub fn rescan(&mut self, columns: Vec<String>, change: impl FnOnce(&mut ScanOptions, Vec<String>)) -> Result<()> {
        match &mut self.node {
            Node::Scan(scanner) if scanner.options.limit.is_none() => {
                change(&mut scanner.options, columns);
                *scanner = Scanner::new(scanner.request.dataset.clone(), scanner.options.clone())?;
                Ok(())
            }
            Node::Filter(_) => self.inputs[0].rescan(columns, change),
            Node::Project(values) => {
                let source = |(name, value): &Named| match &value.op {
                    Op::Column(source) if columns.contains(name) => Some(source.clone()),
                    _ => None,
                };
                self.inputs[0].rescan(values.iter().filter_map(source).collect(), change)
            }
            _ => Ok(()),
        }
    }
}
