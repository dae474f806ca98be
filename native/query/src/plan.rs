//! The operators that verbs are lowered to. Columns go by name, and a name that starts with a
//! zero byte is the plan's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::Bound;
use ex_arrow_scan::scanner::Scanner;
use ex_arrow_scan::types::field_named;

use crate::How;

pub type Named = (String, Bound);

#[derive(Clone)]
pub struct SortKey {
    pub column: String,
    pub descending: bool,
}

impl SortKey {
    pub fn ascending(column: &str) -> Self {
        Self { column: column.to_owned(), descending: false }
    }
}

/// Both sides' keys have the same types and canonical floats, and no name is on both sides.
#[derive(Clone)]
pub struct JoinKeys {
    pub left: Vec<String>,
    pub right: Vec<String>,
    pub nils_equal: bool,
}

#[derive(Clone)]
pub enum Node {
    Scan(Scanner),
    Batch(RecordBatch),
    Project(Vec<Named>),
    Filter(Vec<Bound>),
    /// Stable, with nil last. Only the first rows are wanted if there is a limit.
    Sort(Vec<SortKey>, Option<u64>),
    Head(u64),
    Tail(u64),
    /// Adds each row's position.
    Number(String),
    /// Keys, and aggregates of row-wise expressions. The result is sorted by key.
    Aggregate(Vec<String>, Vec<Named>),
    /// Adds aggregates and windows of row-wise expressions, by keys, and keeps the order.
    Window(Vec<String>, Vec<Named>),
    Join(How, JoinKeys),
    /// Its inputs have the same columns.
    Union,
}

/// Every column is nullable.
#[derive(Clone)]
pub struct Plan {
    pub node: Node,
    pub inputs: Vec<Plan>,
    pub schema: SchemaRef,
}

pub fn hidden_name() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("\0{}", NEXT.fetch_add(1, Relaxed))
}

pub fn schema_of<'a>(columns: impl IntoIterator<Item = &'a Named>) -> SchemaRef {
    Arc::new(Schema::new(
        columns.into_iter().map(|(name, value)| Field::new(name, value.data_type.clone(), true)).collect::<Vec<_>>(),
    ))
}

pub fn columns_of(schema: &Schema) -> Vec<Named> {
    schema.fields().iter().map(|field| (field.name().clone(), Bound::column(field))).collect()
}

pub fn column_of(schema: &Schema, name: &str) -> Result<Named> {
    Ok((name.to_owned(), Bound::column(field_named(schema.fields(), name)?)))
}

impl Plan {
    pub fn new(node: Node, inputs: Vec<Self>) -> Self {
        let input = || columns_of(&inputs[0].schema);
        let schema = match &node {
            Node::Scan(scanner) => schema_of(&columns_of(scanner.schema())),
            Node::Batch(batch) => schema_of(&columns_of(batch.schema_ref())),
            Node::Project(columns) => schema_of(columns),
            Node::Number(name) => Arc::new(Schema::new(
                [inputs[0].schema.fields().to_vec(), vec![Arc::new(Field::new(name, DataType::Int64, true))]].concat(),
            )),
            Node::Aggregate(keys, values) => schema_of(
                &[keys.iter().filter_map(|key| inputs[0].column(key).ok()).collect(), values.clone()].concat(),
            ),
            Node::Window(_, values) => schema_of(input().iter().chain(values)),
            Node::Join(how, _) if !matches!(how, How::Semi | How::Anti) => {
                schema_of(input().iter().chain(&columns_of(&inputs[1].schema)))
            }
            _ => inputs[0].schema.clone(),
        };
        Self { node, inputs, schema }
    }

    pub fn then(self, node: Node) -> Self {
        match &node {
            Node::Project(columns) if *columns == self.columns() => self,
            Node::Filter(terms) if terms.is_empty() => self,
            _ => Self::new(node, vec![self]),
        }
    }

    pub fn columns(&self) -> Vec<Named> {
        columns_of(&self.schema)
    }

    pub fn column(&self, name: &str) -> Result<Named> {
        column_of(&self.schema, name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.schema.fields().find(name).is_some()
    }

    /// The batches that it starts from.
    pub fn batches(&self) -> Vec<RecordBatch> {
        match &self.node {
            Node::Batch(batch) => vec![batch.clone()],
            _ => self.inputs.iter().flat_map(Self::batches).collect(),
        }
    }

    /// Adds columns with new names.
    pub fn with(self, added: Vec<Named>) -> Self {
        let columns = [self.columns(), added].concat();
        self.then(Node::Project(columns))
    }
}
