//! What a scan asks of each file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashbrown::HashMap;
use parking_lot::RwLock;

use crate::Result;
use crate::dataset::Dataset;
use crate::expr::{Bound, Op};
use crate::types::field_named;

/// A column that Parquet scans can give on request: each row's position in its file.
pub const POSITION: &str = "\0position";

/// One term of the filter. A row is kept when all are true.
pub struct Conjunct {
    pub expr: Bound,
    /// The columns that it reads.
    pub schema: SchemaRef,
    /// It could fail on a row that an earlier term drops, so it keeps its place.
    pub fallible: bool,
    rows_in: AtomicU64,
    rows_out: AtomicU64,
    nanos: AtomicU64,
}

impl Conjunct {
    pub fn new(expr: Bound) -> Arc<Self> {
        let fields: Vec<Field> =
            expr.columns().into_iter().map(|(name, data_type)| Field::new(name, data_type.clone(), true)).collect();
        let (schema, fallible) = (Arc::new(Schema::new(fields)), expr.is_fallible());
        Arc::new(Self { expr, schema, fallible, rows_in: 0.into(), rows_out: 0.into(), nanos: 0.into() })
    }

    pub(crate) fn record(&self, rows_in: usize, rows_out: usize, time: Duration) {
        self.rows_in.fetch_add(rows_in as u64, Relaxed);
        self.rows_out.fetch_add(rows_out as u64, Relaxed);
        self.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Measured picoseconds for each row dropped: the cheapest term should go first.
    pub(crate) fn rank(&self) -> u64 {
        let dropped = self.rows_in.load(Relaxed).saturating_sub(self.rows_out.load(Relaxed));
        if self.fallible { u64::MAX } else { self.nanos.load(Relaxed).saturating_mul(1000) / (dropped + 1) }
    }
}

/// Makes one term of those that test the same column, such as the two ends of a range. Narrowing
/// the rows between them would cost more than it saves.
fn joined_by_column(filter: Vec<Bound>) -> Vec<Bound> {
    let (mut terms, mut places) = (Vec::<Vec<Bound>>::new(), HashMap::<String, usize>::new());
    for term in filter {
        let place = match term.columns().as_slice() {
            [(name, _)] if !term.is_fallible() => *places.entry_ref(*name).or_insert(terms.len()),
            _ => terms.len(),
        };
        match terms.get_mut(place) {
            Some(others) => others.push(term),
            None => terms.push(vec![term]),
        }
    }
    let join = |mut all: Vec<Bound>| if all.len() == 1 { all.remove(0) } else { Bound::predicate(Op::And, all) };
    terms.into_iter().map(join).collect()
}

/// A term that a query tightens while the scan runs. The scan may ignore it.
#[derive(Default)]
pub struct LiveFilter(RwLock<Option<Arc<Conjunct>>>);

impl LiveFilter {
    pub fn set(&self, expr: Bound) {
        *self.0.write() = Some(Conjunct::new(expr));
    }

    pub(crate) fn get(&self) -> Option<Arc<Conjunct>> {
        self.0.read().clone()
    }
}

pub struct Request {
    pub dataset: Arc<Dataset>,
    /// The columns to give. There may be none, when only rows are counted.
    pub output: SchemaRef,
    /// Every column that is needed: the output, and then those that only the filter reads.
    pub columns: SchemaRef,
    pub conjuncts: Vec<Arc<Conjunct>>,
    /// It reads only output columns.
    pub live_filter: Option<Arc<LiveFilter>>,
    /// See [`crate::scanner::ScanOptions::grouped_by`].
    pub grouped_by: Option<Vec<String>>,
    /// See [`crate::scanner::ScanOptions::partial_columns`].
    pub(crate) partial_columns: Vec<String>,
    /// No more rows than this are wanted, from all files together.
    pub limit: Option<u64>,
    /// The user asked for all columns, without naming them.
    pub all_columns: bool,
    places: HashMap<String, usize>,
}

impl Request {
    pub(crate) fn new(dataset: Arc<Dataset>, names: Option<&[String]>, filter: Vec<Bound>) -> Result<Self> {
        let mut fields = match names {
            None => dataset.schema.fields().to_vec(),
            Some(names) => {
                let field = |name: &String| match name.as_str() {
                    POSITION => Ok(Arc::new(Field::new(POSITION, DataType::UInt64, false))),
                    name => field_named(dataset.schema.fields(), name).cloned(),
                };
                names.iter().map(field).collect::<Result<_>>()?
            }
        };
        let output = Arc::new(Schema::new(fields.clone()));
        crate::types::check_unique(output.fields())?;
        let mut places: HashMap<String, usize> =
            fields.iter().enumerate().map(|(place, field)| (field.name().clone(), place)).collect();
        let conjuncts: Vec<_> = joined_by_column(filter).into_iter().map(Conjunct::new).collect();
        for field in conjuncts.iter().flat_map(|conjunct| conjunct.schema.fields()) {
            places.entry_ref(field.name().as_str()).or_insert_with(|| {
                fields.push(field.clone());
                fields.len() - 1
            });
        }
        let columns = Arc::new(Schema::new(fields));
        Ok(Self {
            dataset,
            output,
            columns,
            conjuncts,
            live_filter: None,
            grouped_by: None,
            partial_columns: Vec::new(),
            limit: None,
            all_columns: names.is_none(),
            places,
        })
    }

    /// Whether a field of this needed column would be missed, if the scan passed over it.
    pub fn needs_all_fields_of(&self, name: &str) -> bool {
        let is_output = self.place(name).is_some_and(|place| place < self.output.fields().len());
        (is_output && !self.partial_columns.iter().any(|partial| partial == name))
            || self.conjuncts.iter().any(|conjunct| conjunct.expr.whole_columns().contains(&name))
    }

    /// The index of a needed column in `columns`.
    pub fn place(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }
}
