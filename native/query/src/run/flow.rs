//! Batches on their way from one operator to the next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use ex_arrow_scan::Result;
use ex_arrow_scan::expr::Op;
use ex_arrow_scan::format::BATCH_ROWS;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::scanner::Scanner;
use ex_arrow_scan::stream::Transform;
use ex_arrow_scan::types::{batch_of, coded_batch_of};
use parking_lot::Mutex;

use super::Context;
use crate::plan::{Named, schema_of};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Calls `start` when the first batch is asked for.
pub fn lazily(start: impl FnOnce() -> Result<Batches> + Send + 'static) -> Batches {
    Box::new(
        std::iter::once_with(start)
            .flat_map(|started| started.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))),
    )
}

/// Calls `next` until it gives nothing.
pub fn generate(mut next: impl FnMut() -> Result<Option<RecordBatch>> + Send + 'static) -> Batches {
    Box::new(std::iter::from_fn(move || next().transpose()).fuse())
}

/// Calls `round` for more batches until it gives none.
pub fn in_rounds(mut round: impl FnMut() -> Result<Vec<RecordBatch>> + Send + 'static) -> Batches {
    let mut ready = VecDeque::new();
    generate(move || {
        if ready.is_empty() {
            ready = round()?.into();
        }
        Ok(ready.pop_front())
    })
}

/// A large batch as ordinary ones.
pub fn slices(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows())
        .step_by(BATCH_ROWS)
        .map(move |start| batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start)))
}

/// What the consumer of a flow will take.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Rows in order, and perhaps only the first.
    Some,
    All,
    AllInAnyOrder,
}

impl Need {
    pub fn in_order(self) -> Self {
        if self == Self::AllInAnyOrder { Self::All } else { self }
    }
}

enum Source {
    /// Not started yet, so that row-wise work can still be given to its workers.
    Scan(Box<Scanner>, Option<Transform>, Need),
    /// One part is in order. Several are pulled in parallel.
    Parts(Vec<Batches>),
}

pub struct Flow {
    pub schema: SchemaRef,
    pub context: Context,
    /// The rows are so few that threads would cost more than they save.
    pub is_small: bool,
    source: Source,
}

impl Flow {
    pub fn of(schema: SchemaRef, batches: Batches, context: &Context) -> Self {
        Self::of_parts(schema, vec![batches], context)
    }

    pub fn of_parts(schema: SchemaRef, parts: Vec<Batches>, context: &Context) -> Self {
        let is_small = parts.iter().all(|part| part.size_hint().1.is_some_and(|batches| batches <= 1));
        Self { schema, context: context.clone(), is_small, source: Source::Parts(parts) }
    }

    pub fn scan(schema: SchemaRef, mut scanner: Scanner, context: &Context, need: Need) -> Self {
        scanner.options.readahead = scanner.options.readahead.or(context.readahead());
        let flow = Self {
            schema: schema.clone(),
            context: context.clone(),
            is_small: false,
            source: Source::Scan(Box::new(scanner), None, need),
        };
        flow.map(schema.clone(), move |batch| {
            coded_batch_of(schema.clone(), batch.columns().to_vec(), batch.num_rows())
        })
    }

    /// Changes each batch by itself.
    pub fn map(
        self,
        schema: SchemaRef,
        change: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Self {
        let (change, on_workers): (Transform, bool) = (Arc::new(change), self.runs_on_workers());
        match self.source {
            Source::Scan(scanner, earlier, need) if on_workers => {
                let both = earlier.map_or(change.clone(), |earlier| Arc::new(move |batch| change(earlier(batch)?)));
                Self { schema, source: Source::Scan(scanner, Some(both), need), ..self }
            }
            _ => {
                let (context, is_small) = (self.context.clone(), self.is_small);
                let changed = |part: Batches| {
                    let change = change.clone();
                    Box::new(part.map(move |batch| change(batch?))) as Batches
                };
                Self {
                    schema,
                    context,
                    is_small,
                    source: Source::Parts(self.into_parts().into_iter().map(changed).collect()),
                }
            }
        }
    }

    pub fn project(self, columns: Vec<Named>) -> Self {
        let schema = schema_of(&columns);
        self.map(schema.clone(), move |batch| {
            // A column that is only passed on stays as codes, if it came so.
            let column = |(_, value): &Named| match &value.op {
                Op::Column(name) if let Some(column) = batch.column_by_name(name) => Ok(column.clone()),
                _ => value.evaluate(&batch),
            };
            coded_batch_of(schema.clone(), columns.iter().map(column).collect::<Result<_>>()?, batch.num_rows())
        })
    }

    /// A scan's limit counts the rows that its workers give, so such a scan takes no changes.
    fn runs_on_workers(&self) -> bool {
        matches!(&self.source, Source::Scan(scanner, ..) if scanner.options.limit.is_none())
    }

    /// Lets later changes run in parallel, at the price of the rows' order.
    pub fn parallel(self) -> Self {
        if self.runs_on_workers() {
            return self;
        }
        let (schema, context, is_small) = (self.schema.clone(), self.context.clone(), self.is_small);
        Self { schema, context, is_small, source: Source::Parts(self.shared()) }
    }

    /// Shows each batch to `visit`, in any order.
    pub fn each(self, visit: impl Fn(RecordBatch) -> Result<()> + Sync) -> Result<()> {
        let all = |batches: &mut dyn Iterator<Item = Result<RecordBatch>>| {
            for batch in batches {
                visit(batch?)?;
            }
            Ok(())
        };
        if self.runs_on_workers() { all(&mut self.ordered()) } else { self.consume(all).map(drop) }
    }

    fn into_parts(self) -> Vec<Batches> {
        let run = self.context.run;
        let parts = match self.source {
            Source::Parts(parts) => parts,
            Source::Scan(scanner, transform, need) => {
                let stream = scanner.stream(run.clone(), transform);
                if need != Need::Some && scanner.options.limit.is_none() {
                    stream.expect_full_pass();
                    if need == Need::AllInAnyOrder {
                        stream.ignore_order();
                    }
                }
                vec![Box::new(pool::wait_on(stream).map(|next| Ok(next?.batch))) as Batches]
            }
        };
        let checked = |part: Batches| {
            let run = run.clone();
            Box::new(part.map(move |batch| run.check().and(batch))) as Batches
        };
        parts.into_iter().map(checked).collect()
    }

    /// One part for each thread. Together they give each batch once.
    pub fn shared(self) -> Vec<Batches> {
        let threads = if self.is_small { 1 } else { self.context.threads };
        let mut parts = self.into_parts();
        if parts.len() > 1 || threads == 1 {
            return parts;
        }
        let only = Arc::new(Mutex::new(parts.remove(0).fuse()));
        std::iter::repeat_n(only, threads)
            .map(|only| Box::new(std::iter::from_fn(move || only.lock().next())) as Batches)
            .collect()
    }

    /// One iterator. It keeps the order of the rows, if they have one.
    pub fn ordered(self) -> Batches {
        let mut parts = self.into_parts();
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let parts: Vec<_> = parts.into_iter().map(|part| Mutex::new(part.fuse())).collect();
        in_rounds(move || {
            Ok(pool::map(&parts, parts.len(), 1, |part| part.lock().by_ref().take(2).collect::<Result<Vec<_>>>())?
                .concat())
        })
    }

    /// Gives all batches to consumers that run in parallel. If one fails, the others see an end.
    pub fn consume<T: Send>(
        self,
        consumer: impl Fn(&mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (parts, has_failed) =
            (self.shared().into_iter().map(Mutex::new).collect::<Vec<_>>(), AtomicBool::new(false));
        pool::map(&parts, parts.len(), 1, |part| {
            consumer(&mut part.lock().by_ref().take_while(|_| !has_failed.load(Relaxed)))
                .inspect_err(|_| has_failed.store(true, Relaxed))
        })
    }

    /// Changes the batches in order, with state.
    pub fn scan_with(
        self,
        schema: SchemaRef,
        mut change: impl FnMut(RecordBatch) -> Result<RecordBatch> + Send + 'static,
    ) -> Self {
        let context = self.context.clone();
        Self::of(schema, Box::new(self.ordered().map(move |batch| change(batch?))), &context)
    }

    /// Lets go of its input as soon as it has `rows`.
    pub fn head(self, mut rows: u64) -> Self {
        let (schema, context) = (self.schema.clone(), self.context.clone());
        let mut input = (rows > 0).then(|| self.ordered());
        let next = move || {
            let Some(batch) = input.as_mut().and_then(Iterator::next).transpose()? else { return Ok(None) };
            let taken = rows.min(batch.num_rows() as u64);
            rows -= taken;
            input.take_if(|_| rows == 0);
            Ok(Some(batch.slice(0, taken as usize)))
        };
        Self::of(schema, generate(next), &context)
    }

    /// Adds each row's position as the last column.
    pub fn numbered(self, name: &str) -> Self {
        let schema = Arc::new(Schema::new(
            [self.schema.fields().to_vec(), vec![Arc::new(Field::new(name, DataType::Int64, true))]].concat(),
        ));
        let mut next = 0;
        self.scan_with(schema.clone(), move |batch| {
            let positions = Int64Array::from_iter_values(next..next + batch.num_rows() as i64);
            next += batch.num_rows() as i64;
            batch_of(schema.clone(), [batch.columns(), &[Arc::new(positions) as _]].concat(), batch.num_rows())
        })
    }
}
