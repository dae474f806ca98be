//! A checked and typed expression.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, new_empty_array};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::record_batch::RecordBatch;
use hashbrown::HashSet;

use super::{Value, ValueSet};
use crate::Result;
use crate::types::{Describe, batch_of, conform};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Lte,
    Gt,
    Gte,
}

impl Comparison {
    /// The comparison that says the same with its sides exchanged.
    pub fn flipped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Lte => Self::Gte,
            Self::Gt => Self::Lt,
            Self::Gte => Self::Lte,
            same => same,
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Gte,
            Self::Lte => Self::Gt,
            Self::Gt => Self::Lte,
            Self::Gte => Self::Lt,
        }
    }

    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()][self as usize]
    }

    pub fn symbol(self) -> &'static str {
        ["==", "!=", "<", "<=", ">", ">="][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Aggregate {
    /// Of rows without an argument, and otherwise of values that are not nil.
    Count,
    Sum,
    Min,
    Max,
    Variance,
    Quantile(f64),
    Distinct,
    First,
    Last,
}

impl Aggregate {
    fn name(self) -> String {
        match self {
            Self::Variance => "var".to_owned(),
            Self::Distinct => "n_distinct".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}

/// A ranking window orders by its arguments, which may be none, and then by row order. It puts
/// nil last and gives it a rank.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Window {
    RowNumber {
        descending: bool,
    },
    Rank {
        descending: bool,
    },
    DenseRank {
        descending: bool,
    },
    Lag(usize),
    Lead(usize),
    /// Over all rows so far, or over so many trailing rows.
    Running(Aggregate, Option<usize>),
}

type Function = dyn Fn(&[Value]) -> Result<ArrayRef> + Send + Sync;

/// A row-wise function. Two with the same name and argument types do the same.
#[derive(Clone)]
pub struct Kernel {
    pub name: String,
    pub(super) fallible: bool,
    pub(super) function: Arc<Function>,
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Clone, PartialEq)]
pub enum Op {
    Column(String),
    /// An array of one value.
    Literal(ArrayRef),
    /// A field of the struct that is the argument.
    Child(String),
    /// Both arguments have one type, and a literal is always the second.
    Compare(Comparison),
    And,
    Or,
    Not,
    IsNull,
    In(Arc<ValueSet>),
    /// Pairs of a condition and a value, and then the value for the other rows.
    If,
    Coalesce,
    Apply(Kernel),
    Aggregate(Aggregate),
    Window(Window),
}

#[derive(Clone, PartialEq)]
pub struct Bound {
    pub op: Op,
    pub args: Vec<Bound>,
    pub data_type: DataType,
}

impl Bound {
    pub fn new(op: Op, args: Vec<Self>, data_type: DataType) -> Self {
        Self { op, args, data_type }.folded()
    }

    pub fn column(field: &Field) -> Self {
        Self { op: Op::Column(field.name().clone()), args: Vec::new(), data_type: field.data_type().clone() }
    }

    pub fn literal(value: ArrayRef) -> Self {
        Self { data_type: value.data_type().clone(), op: Op::Literal(value), args: Vec::new() }
    }

    pub fn boolean(value: Option<bool>) -> Self {
        Self::literal(Arc::new(BooleanArray::from(vec![value])))
    }

    pub fn predicate(op: Op, args: Vec<Self>) -> Self {
        Self::new(op, args, DataType::Boolean)
    }

    /// A call of `function`, whose type is the one that it gives for no rows.
    pub fn apply(
        name: impl Into<String>,
        args: Vec<Self>,
        fallible: bool,
        function: impl Fn(&[Value]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        let empty: Vec<Value> = args.iter().map(|arg| Value::rows(new_empty_array(&arg.data_type))).collect();
        let data_type = function(&empty)?.data_type().clone();
        Ok(Self::new(Op::Apply(Kernel { name: name.into(), fallible, function: Arc::new(function) }), args, data_type))
    }

    /// A call of a function of this one argument.
    pub fn map(
        self,
        name: impl Into<String>,
        fallible: bool,
        function: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::apply(name, vec![self], fallible, move |args| function(&args[0].array))
    }

    /// The same values in a type that holds them.
    pub fn widened(self, to: &DataType) -> Result<Self> {
        if self.data_type == *to {
            return Ok(self);
        }
        let is_widest = matches!(to, DataType::Decimal256(76, _));
        let fallible =
            to.is_temporal() || to.is_nested() || is_widest || (to.is_floating() && self.data_type.is_integer());
        let target = to.clone();
        self.map(format!("as {}", Describe(to)), fallible, move |array| conform(array, &target))
    }

    /// Computes a call on literals now. One that fails is kept, since no row may ever reach it.
    fn folded(self) -> Self {
        if self.args.is_empty() || self.is_grouped() || self.args.iter().any(|arg| arg.as_literal().is_none()) {
            return self;
        }
        let one_row = batch_of(Arc::new(Schema::empty()), Vec::new(), 1);
        one_row.and_then(|row: RecordBatch| self.evaluate(&row)).map_or(self, Self::literal)
    }

    pub fn as_literal(&self) -> Option<&ArrayRef> {
        if let Op::Literal(value) = &self.op { Some(value) } else { None }
    }

    /// The names that lead to a column or to a field of a struct column.
    pub fn as_path(&self) -> Option<Vec<&str>> {
        match &self.op {
            Op::Column(name) => Some(vec![name]),
            Op::Child(name) => Some([self.args[0].as_path()?, vec![name]].concat()),
            _ => None,
        }
    }

    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    /// Whether this very node is an aggregate or a window.
    pub fn is_grouped(&self) -> bool {
        matches!(self.op, Op::Aggregate(_) | Op::Window(_))
    }

    pub fn is_row_wise(&self) -> bool {
        !self.any(&Self::is_grouped)
    }

    pub fn is_fallible(&self) -> bool {
        self.any(&|node| matches!(&node.op, Op::Apply(kernel) if kernel.fallible))
    }

    pub fn reads(&self, column: &str) -> bool {
        self.any(&|node| matches!(&node.op, Op::Column(name) if name == column))
    }

    /// The columns that it reads, each once.
    pub fn columns(&self) -> Vec<(&str, &DataType)> {
        let (mut columns, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![self]);
        while let Some(node) = pending.pop() {
            if let Op::Column(name) = &node.op
                && seen.insert(name)
            {
                columns.push((name.as_str(), &node.data_type));
            }
            pending.extend(node.args.iter().rev());
        }
        columns
    }

    /// The nested columns that it reads other than by a path to a field that is not nested.
    pub fn whole_columns(&self) -> Vec<&str> {
        match (self.as_path(), &self.op) {
            (Some(path), _) => {
                if self.data_type.is_nested() {
                    vec![path[0]]
                } else {
                    Vec::new()
                }
            }
            (None, Op::IsNull) if self.args[0].as_path().is_some() => Vec::new(),
            (None, _) => self.args.iter().flat_map(Self::whole_columns).collect(),
        }
    }

    /// Replaces each outermost node for which `replace` gives another.
    pub fn rewritten(&self, replace: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| Self {
            op: self.op.clone(),
            args: self.args.iter().map(|arg| arg.rewritten(replace)).collect(),
            data_type: self.data_type.clone(),
        })
    }

    /// The terms that must all be true.
    pub fn conjuncts(self) -> Vec<Self> {
        match self.op {
            Op::And => self.args.into_iter().flat_map(Self::conjuncts).collect(),
            _ if self == Self::boolean(Some(true)) => Vec::new(),
            _ => vec![self],
        }
    }
}

impl Display for Bound {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let args = |separator: &str| self.args.iter().map(Self::to_string).collect::<Vec<_>>().join(separator);
        match &self.op {
            Op::Column(name) => write!(out, "{name}"),
            Op::Literal(value) if value.logical_null_count() > 0 => write!(out, "nil"),
            Op::Literal(value) => {
                let text = arrow::util::display::array_value_to_string(value, 0).unwrap_or_default();
                if self.data_type == DataType::Utf8View { write!(out, "{text:?}") } else { write!(out, "{text}") }
            }
            Op::Child(name) => write!(out, "{}.{name}", args("")),
            Op::Compare(comparison) => write!(out, "{}", args(&format!(" {} ", comparison.symbol()))),
            Op::And => write!(out, "({})", args(" and ")),
            Op::Or => write!(out, "({})", args(" or ")),
            Op::Not => write!(out, "not({})", args("")),
            Op::IsNull => write!(out, "is_nil({})", args("")),
            Op::In(set) => write!(out, "{} in [{} values]", args(""), set.values.len()),
            Op::Coalesce => write!(out, "coalesce({})", args(", ")),
            Op::If => write!(out, "if({})", args(", ")),
            Op::Apply(kernel) if kernel.name.starts_with("as ") => write!(out, "({} {})", args(""), kernel.name),
            Op::Apply(kernel) if kernel.name.starts_with(char::is_alphabetic) => {
                write!(out, "{}({})", kernel.name, args(", "))
            }
            Op::Apply(kernel) => write!(out, "({})", args(&format!(" {} ", kernel.name))),
            Op::Aggregate(Aggregate::Quantile(fraction)) => write!(out, "quantile({}, {fraction})", args("")),
            Op::Aggregate(function) => write!(out, "{}({})", function.name(), args("")),
            Op::Window(function) => {
                let ranking = |name: &str, descending: &bool| {
                    if *descending {
                        format!("{name}(desc({}))", args(", "))
                    } else {
                        format!("{name}({})", args(", "))
                    }
                };
                out.write_str(&match function {
                    Window::RowNumber { descending } => ranking("row_number", descending),
                    Window::Rank { descending } => ranking("rank", descending),
                    Window::DenseRank { descending } => ranking("dense_rank", descending),
                    Window::Lag(rows) => format!("lag({}, {rows})", args("")),
                    Window::Lead(rows) => format!("lead({}, {rows})", args("")),
                    Window::Running(function, None) => format!("cum{}({})", function.name(), args("")),
                    Window::Running(function, Some(rows)) => format!("roll_{}({}, {rows})", function.name(), args("")),
                })
            }
        }
    }
}
