//! Adds aggregates and windows to rows, and keeps their order. The rows wait in a spool while only
//! the columns that a function reads are sorted, by group and then back by position.

mod few_groups;
mod kernel;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat, concat_batches, take_arrays};
use arrow::datatypes::SchemaRef;
use ex_arrow_scan::expr::{Bound, Op, Window};
use ex_arrow_scan::keys::KeyTable;
use ex_arrow_scan::node::memory::retained_bytes;
use ex_arrow_scan::types::batch_of;
use ex_arrow_scan::{Result, invalid};

use super::aggregate::{aggregate, key_columns};
use super::flow::{Batches, Flow};
use super::join::join_flows;
use super::sort::sort;
use super::spool::Spool;
use crate::How;
use crate::plan::{JoinKeys, Named, SortKey, column_of, columns_of, hidden_name, schema_of};
pub use kernel::changes;
use kernel::{Kernel, kernel};

/// Gives the added columns for the next batch of rows.
type Provider = Box<dyn FnMut(&RecordBatch) -> Result<Vec<ArrayRef>> + Send>;

fn follows_row_order(value: &Bound) -> bool {
    matches!(value.op, Op::Window(Window::Lag(_) | Window::Running(..)))
        || (matches!(value.op, Op::Window(_)) && value.args.is_empty())
}

/// Whether every value is known as soon as its row is.
pub fn streams(keys: &[String], values: &[Named]) -> bool {
    keys.is_empty() && values.iter().all(|(_, value)| follows_row_order(value))
}

pub fn window(input: Flow, keys: &[String], values: &[Named], schema: SchemaRef) -> Result<Flow> {
    let context = input.context.clone();
    let (aggregates, mut windows): (Vec<Named>, Vec<Named>) =
        values.iter().cloned().partition(|(_, value)| matches!(value.op, Op::Aggregate(_)));
    let (spool, rows) = match streams(keys, values) {
        true => (None, input),
        false => Spool::of(input).map(|spool| (Some(spool.clone()), spool.replay()))?,
    };
    let mut providers: Vec<Provider> = Vec::new();
    if let Some(spool) = spool.as_ref().filter(|_| !aggregates.is_empty()) {
        providers.push(broadcast(spool, keys, &aggregates)?);
    }
    windows.sort_by_key(|(_, value)| !few_groups::suits(value));
    let (simple, mut rest) = windows.split_at(windows.partition_point(|(_, value)| few_groups::suits(value)));
    match spool.as_ref().filter(|_| !keys.is_empty() && !simple.is_empty()) {
        Some(spool) if let Some(provider) = few_groups::provider(spool, keys, simple)? => providers.push(provider),
        _ => rest = &windows,
    }
    for (name, value) in rest {
        let Op::Window(function) = value.op else { continue };
        let mut kernel = kernel(function, &value.data_type, &context)?;
        let (arg, mut is_first) = (value.args.first().cloned(), true);
        providers.push(match &spool {
            Some(spool) if !(keys.is_empty() && follows_row_order(value)) => {
                by_sorting(spool, keys, (name, value), function, kernel)?
            }
            _ => Box::new(move |batch| {
                let starts = changes(&[], (!std::mem::take(&mut is_first)).then_some(&[]), batch.num_rows())?;
                Ok(vec![kernel(arg.as_ref().map(|arg| arg.evaluate(batch)).transpose()?.as_ref(), &starts)?])
            }),
        });
    }
    let provided = schema_of(columns_of(&rows.schema).iter().chain(&aggregates).chain(&windows));
    let flow = rows.scan_with(provided.clone(), move |batch| {
        if batch.num_rows() == 0 {
            return Ok(RecordBatch::new_empty(provided.clone()));
        }
        let added = providers.iter_mut().map(|provider| provider(&batch)).collect::<Result<Vec<_>>>()?;
        batch_of(provided.clone(), [batch.columns(), &added.concat()].concat(), batch.num_rows())
    });
    Ok(flow.project(columns_of(&schema)))
}

/// `columns` of the spooled rows, and then their positions under the name that it gives.
fn numbered(spool: &Arc<Spool>, columns: Vec<Named>) -> (Flow, String) {
    let position = hidden_name();
    (spool.replay().project(columns).numbered(&position), position)
}

fn by_sorting(
    spool: &Arc<Spool>,
    keys: &[String],
    (name, value): (&String, &Bound),
    function: Window,
    mut kernel: Kernel,
) -> Result<Provider> {
    let (schema, arg) = (spool.replay().schema, hidden_name());
    let columns = keys
        .iter()
        .map(|key| column_of(&schema, key))
        .chain(value.args.iter().map(|value| Ok((arg.clone(), value.clone()))))
        .collect::<Result<_>>()?;
    let (rows, position) = numbered(spool, columns);
    let mut order: Vec<SortKey> = keys.iter().map(|key| SortKey::ascending(key)).collect();
    match function {
        Window::RowNumber { descending } | Window::Rank { descending } | Window::DenseRank { descending }
            if !value.args.is_empty() =>
        {
            order.push(SortKey { column: arg, descending })
        }
        Window::Lead(_) => order.push(SortKey { column: position.clone(), descending: true }),
        _ => {}
    }
    let output = schema_of(&[column_of(&rows.schema, &position)?, (name.clone(), value.clone())]);
    let (key_count, has_arg, mut previous) = (keys.len(), !value.args.is_empty(), None::<RecordBatch>);
    let computed = sort(rows, &order)?.scan_with(output.clone(), move |batch| {
        let starts =
            changes(&batch.columns()[..key_count], previous.as_ref().map(RecordBatch::columns), batch.num_rows())?;
        let values = kernel(has_arg.then(|| batch.column(key_count)), &starts)?;
        let computed =
            batch_of(output.clone(), vec![batch.column(batch.num_columns() - 1).clone(), values], batch.num_rows());
        previous = Some(batch);
        computed
    });
    in_row_order(computed, &position, std::slice::from_ref(name))
}

/// Hands out the columns `names` of one row for each position.
fn in_row_order(computed: Flow, position: &str, names: &[String]) -> Result<Provider> {
    let columns = names.iter().map(|name| column_of(&computed.schema, name)).collect::<Result<_>>()?;
    let (mut batches, mut rest): (Batches, Option<RecordBatch>) =
        (sort(computed, &[SortKey::ascending(position)])?.project(columns).ordered(), None);
    Ok(Box::new(move |batch| {
        let (mut parts, mut missing) = (Vec::new(), batch.num_rows());
        while missing > 0 {
            let next = rest
                .take()
                .map(Ok)
                .or_else(|| batches.next())
                .ok_or_else(|| invalid!("a window gave too few rows"))??;
            let used = missing.min(next.num_rows());
            rest = (used < next.num_rows()).then(|| next.slice(used, next.num_rows() - used));
            parts.push(next.slice(0, used));
            missing -= used;
        }
        (0..parts[0].num_columns())
            .map(|place| Ok(concat(&parts.iter().map(|part| part.column(place).as_ref()).collect::<Vec<_>>())?))
            .collect()
    }))
}

/// Gives each row its group's aggregates: from a table if they fit in memory, and else by a join.
fn broadcast(spool: &Arc<Spool>, keys: &[String], aggregates: &[Named]) -> Result<Provider> {
    let (context, key_columns) = (spool.replay().context, key_columns(&spool.replay().schema, keys)?);
    let results = aggregate(spool.replay(), keys, aggregates)?;
    let (schema, mut reservation, mut held) = (results.schema.clone(), context.reserve(), Vec::new());
    let mut batches = results.ordered();
    while let Some(batch) = batches.next().transpose()? {
        let fits = reservation.try_grow(3 * retained_bytes(&batch) + 32 * batch.num_rows());
        held.push(batch);
        if !fits && !keys.is_empty() {
            drop(reservation);
            let results = Flow::of(schema, Box::new(held.into_iter().map(Ok).chain(batches)), &context);
            let renamed: Vec<Named> = key_columns.into_iter().map(|(_, key)| (hidden_name(), key)).collect();
            let on = JoinKeys {
                left: keys.to_vec(),
                right: renamed.iter().map(|(name, _)| name.clone()).collect(),
                nils_equal: true,
            };
            let (rows, position) = numbered(spool, renamed);
            return in_row_order(
                join_flows(results, rows, How::Inner, &on)?,
                &position,
                &aggregates.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>(),
            );
        }
    }
    let results = concat_batches(&schema, &held)?;
    let mut table = KeyTable::default();
    let row_of_number = if keys.is_empty() { vec![0] } else { table.intern(&results.columns()[..keys.len()])?.firsts };
    Ok(Box::new(move |batch| {
        let _held = &reservation;
        let keys = key_columns.iter().map(|(_, key)| key.evaluate(batch)).collect::<Result<Vec<_>>>()?;
        let numbers = if keys.is_empty() { vec![0; batch.num_rows()] } else { table.find(&keys)? };
        let rows = UInt32Array::from_iter_values(numbers.iter().map(|number| row_of_number[*number as usize]));
        Ok(take_arrays(&results.columns()[keys.len()..], &rows, None)?)
    }))
}
