//! Checks verbs and turns them into operators.

mod columns;
mod grouped;
mod join;
mod summary_names;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::expr::{Aggregate, Bound, Comparison, Expr, Op, Window, bind};
use ex_arrow_scan::types::{check_unique, union_schema};
use ex_arrow_scan::{Result, bail, invalid};

use crate::Verb;
use crate::plan::{Named, Node, Plan, SortKey, hidden_name};

/// A checked query.
pub struct Table {
    pub(crate) plan: Plan,
    pub groups: Vec<String>,
}

fn at_most(value: Bound, most: u64) -> Bound {
    Bound::predicate(Op::Compare(Comparison::Lte), vec![value, Bound::integer(most.try_into().unwrap_or(i64::MAX))])
}

fn row_number() -> Bound {
    Bound::ranking(Window::RowNumber { descending: false }, Vec::new())
}

impl Table {
    pub fn of(verb: Verb) -> Result<Self> {
        let of = |input: Box<Verb>| Self::of(*input);
        let source = |node| Self { plan: Plan::new(node, Vec::new()), groups: Vec::new() };
        let table = match verb {
            Verb::Scan(scanner) => source(Node::Scan(scanner)),
            Verb::Batch(batch) => source(Node::Batch(batch)),
            Verb::Shape(schema, groups) => Self { groups, ..source(Node::Batch(RecordBatch::new_empty(schema))) },
            Verb::Select(input, names) => of(input)?.select(&names)?,
            Verb::Discard(input, names) => of(input)?.discard(&names)?,
            Verb::Rename(input, pairs) => of(input)?.rename(&pairs)?,
            Verb::Relocate(input, names, placement) => of(input)?.relocate(&names, &placement)?,
            Verb::Mutate(input, entries) => {
                entries.into_iter().try_fold(of(input)?, |table, (name, expr)| table.mutate(name, &expr))?
            }
            Verb::Filter(input, expr) => {
                let table = of(input)?;
                let condition = bind(&expr, table.schema())?.into_condition("filter")?;
                table.filter(condition)?
            }
            Verb::Arrange(input, keys) => of(input)?.arrange(&keys)?,
            Verb::GroupBy(input, names) => {
                let table = of(input)?;
                Self { groups: table.known(&[], &names)?, ..table }
            }
            Verb::Head(input, rows) => of(input)?.then(Node::Head(rows)),
            Verb::SliceHead(input, rows) => match of(input)? {
                table if table.groups.is_empty() => table.then(Node::Head(rows)),
                table => table.filter(at_most(row_number(), rows))?,
            },
            Verb::SliceTail(input, rows) => match of(input)? {
                table if table.groups.is_empty() => table.then(Node::Tail(rows)),
                table => table.filter(at_most(
                    Bound::count(Vec::new()).combined("subtract", row_number())?.combined("add", Bound::integer(1))?,
                    rows,
                ))?,
            },
            Verb::SliceBy { input, column, descending, rows, with_ties } => {
                of(input)?.slice_by(column, descending, rows, with_ties)?
            }
            Verb::BindRows(inputs) => Self::bind_rows(inputs.into_iter().map(Self::of).collect::<Result<_>>()?)?,
            Verb::Summarise(input, entries) => of(input)?.summarise(&entries)?,
            Verb::Count(input, names) => {
                let table = of(input)?;
                Self { groups: table.known(&table.groups, &names)?, ..table }
                    .summarise(&[("n".to_owned(), Expr::Call("n".to_owned(), Vec::new()))])?
            }
            Verb::Distinct { input, columns, keep_all } => of(input)?.distinct(columns, keep_all)?,
            Verb::Join { left, right, on, how, nils_equal } => of(left)?.join(of(right)?, &on, how, nils_equal)?,
        };
        check_unique(table.schema().fields())?;
        if table.schema().fields().is_empty() {
            bail!("a query needs at least one column");
        }
        Ok(table)
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.plan.schema
    }

    fn then(self, node: Node) -> Self {
        Self { plan: self.plan.then(node), ..self }
    }

    /// `first` and then `names`, each once, all of them columns.
    fn known(&self, first: &[String], names: &[String]) -> Result<Vec<String>> {
        let mut all: Vec<String> = Vec::new();
        for name in first.iter().chain(names) {
            if !all.contains(name) {
                all.push(self.plan.column(name)?.0);
            }
        }
        Ok(all)
    }

    fn mutate(self, name: String, expr: &Expr) -> Result<Self> {
        let (mut columns, mut value) = (self.plan.columns(), [bind(expr, self.schema())?]);
        let plan = grouped::add_windows(self.plan, &self.groups, &mut value)?;
        let [value] = value;
        match columns.iter_mut().find(|(other, _)| *other == name) {
            Some(column) => column.1 = value,
            None => columns.push((name, value)),
        }
        Ok(Self { plan: plan.then(Node::Project(columns)), ..self })
    }

    fn filter(self, condition: Bound) -> Result<Self> {
        let groups = self.groups.clone();
        self.filter_by(&groups, condition)
    }

    fn filter_by(self, keys: &[String], condition: Bound) -> Result<Self> {
        let (columns, mut terms) = (self.plan.columns(), condition.conjuncts());
        let plan = grouped::add_windows(self.plan, keys, &mut terms)?;
        Ok(Self { plan: plan.then(Node::Filter(terms)).then(Node::Project(columns)), ..self })
    }

    fn arrange(self, keys: &[(bool, Expr)]) -> Result<Self> {
        let columns = self.plan.columns();
        let mut values = keys.iter().map(|(_, expr)| bind(expr, self.schema())).collect::<Result<Vec<_>>>()?;
        let plan = grouped::add_windows(self.plan, &[], &mut values)?;
        let mut computed = Vec::new();
        let key = |(value, (descending, _)): (Bound, &(bool, Expr))| {
            let column = if let Op::Column(name) = &value.op {
                name.clone()
            } else {
                computed.push_mut((hidden_name(), value)).0.clone()
            };
            SortKey { column, descending: *descending }
        };
        let keys: Vec<SortKey> = values.into_iter().zip(keys).map(key).collect();
        let plan = if keys.is_empty() { plan } else { plan.with(computed).then(Node::Sort(keys, None)) };
        Ok(Self { plan: plan.then(Node::Project(columns)), ..self })
    }

    fn slice_by(self, column: String, descending: bool, rows: u64, with_ties: bool) -> Result<Self> {
        let value = self.plan.column(&column)?.1;
        let sort = Node::Sort(
            self.groups.iter().map(|key| SortKey::ascending(key)).chain([SortKey { column, descending }]).collect(),
            None,
        );
        if self.groups.is_empty() && !with_ties {
            return Ok(self.then(sort).then(Node::Head(rows)));
        }
        let window = if with_ties { Window::Rank { descending } } else { Window::RowNumber { descending } };
        Ok(self.filter(at_most(Bound::ranking(window, vec![value]), rows))?.then(sort))
    }

    fn bind_rows(tables: Vec<Self>) -> Result<Self> {
        let Some(first) = tables.first() else { bail!("the list of queries is empty") };
        let union = tables
            .iter()
            .try_fold(first.schema().as_ref().clone(), |union, table| union_schema(&union, table.schema()));
        let (union, groups) = (
            union.map_err(|error| invalid!("{}", error.to_string().replacen("schema mismatch", "type mismatch", 1)))?,
            first.groups.clone(),
        );
        let mut inputs = Vec::new();
        for Self { plan, .. } in tables {
            let column = |field: &arrow::datatypes::FieldRef| {
                let value = if plan.has(field.name()) {
                    plan.column(field.name())?.1.widened(field.data_type())?
                } else {
                    Bound::literal(new_null_array(field.data_type(), 1))
                };
                Ok((field.name().clone(), value))
            };
            let columns = union.fields().iter().map(column).collect::<Result<_>>()?;
            match plan.then(Node::Project(columns)) {
                Plan { node: Node::Union, inputs: nested, .. } => inputs.extend(nested),
                plan => inputs.push(plan),
            }
        }
        Ok(Self { plan: Plan::new(Node::Union, inputs), groups })
    }

    fn distinct(self, names: Option<Vec<String>>, keep_all: bool) -> Result<Self> {
        let all: Vec<String> = self.plan.columns().into_iter().map(|(name, _)| name).collect();
        let keys = self.with_groups(names.as_ref().unwrap_or(&all))?;
        let columns = keys.iter().map(|key| self.plan.column(key)).collect::<Result<Vec<Named>>>()?;
        // Grouping would turn a first -0.0 into 0.0.
        if keep_all
            || keys.is_empty()
            || columns.iter().any(|(_, column)| ex_arrow_scan::expr::has_floats(&column.data_type))
        {
            let firsts = self.filter_by(&keys, at_most(row_number(), 1))?;
            return Ok(if keep_all { firsts } else { firsts.then(Node::Project(columns)) });
        }
        let (position, first) = (hidden_name(), hidden_name());
        let numbered = self.then(Node::Number(position.clone()));
        let least = Bound::new(
            Op::Aggregate(Aggregate::Min),
            vec![numbered.plan.column(&position)?.1],
            arrow::datatypes::DataType::Int64,
        );
        Ok(numbered
            .then(Node::Aggregate(keys, vec![(first.clone(), least)]))
            .then(Node::Sort(vec![SortKey::ascending(&first)], None))
            .then(Node::Project(columns)))
    }
}
