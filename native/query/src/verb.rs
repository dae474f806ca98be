//! A query as the user wrote it.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::expr::Expr;
use ex_arrow_scan::scanner::Scanner;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum How {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    Cross,
}

pub enum Placement {
    First,
    Before(String),
    After(String),
}

type Input = Box<Verb>;

pub enum Verb {
    Scan(Scanner),
    Batch(RecordBatch),
    /// Columns and groups without rows, for checking the verb that follows.
    Shape(SchemaRef, Vec<String>),
    Select(Input, Vec<String>),
    Discard(Input, Vec<String>),
    Rename(Input, Vec<(String, String)>),
    Relocate(Input, Vec<String>, Placement),
    Mutate(Input, Vec<(String, Expr)>),
    Filter(Input, Expr),
    /// Each key with whether it descends.
    Arrange(Input, Vec<(bool, Expr)>),
    GroupBy(Input, Vec<String>),
    Head(Input, u64),
    SliceHead(Input, u64),
    SliceTail(Input, u64),
    SliceBy {
        input: Input,
        column: String,
        descending: bool,
        rows: u64,
        with_ties: bool,
    },
    BindRows(Vec<Verb>),
    Summarise(Input, Vec<(String, Expr)>),
    Count(Input, Vec<String>),
    Distinct {
        input: Input,
        columns: Option<Vec<String>>,
        keep_all: bool,
    },
    Join {
        left: Input,
        right: Input,
        on: Vec<(String, String)>,
        how: How,
        nils_equal: bool,
    },
}
