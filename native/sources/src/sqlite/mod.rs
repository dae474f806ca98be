//! One table or view of a SQLite database, read in one transaction and in its stored order.

mod database;
mod pushdown;
mod table;

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use database::{Cursor, Database, explain, quoted};
use ex_arrow_scan::format::{Adapter, BATCH_BYTES, BATCH_ROWS, FileScan, Format};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::storage::apart::{self, Apart};
use ex_arrow_scan::work::{Step, Work};
use ex_arrow_scan::{Error, Result, invalid};
use pushdown::Pushdown;
use rusqlite::types::ValueRef;
use table::Table;

use crate::cell::{Column, excerpt, misfit};
use crate::findings::Findings;
use crate::options::Options;

/// What SQLite's page cache holds by default.
const CONNECTION_BYTES: usize = 2 << 20;

pub struct Sqlite(pub Arc<Options>);

impl Format for Sqlite {
    fn name(&self) -> &'static str {
        "sqlite"
    }

    fn settings(&self) -> Vec<u8> {
        self.0.encode()
    }

    fn schema(&self, file: &File) -> Result<SchemaRef> {
        let (file, options) = (file.clone(), self.0.clone());
        let (fields, findings) = apart::run(move || {
            let (database, mut findings) = (Database::open(&file)?, Findings::default());
            let fields =
                Table::find(&database, options.table.as_deref())?.fields(&database, &options, &mut findings)?;
            Ok((fields, findings))
        })?;
        self.0.settle(findings);
        self.0.check_declared(&fields)?;
        fields.iter().try_for_each(|field| column(field, &self.0).map(drop))?;
        Ok(Arc::new(Schema::new(fields)))
    }

    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>> {
        // The scan is only lent, so that it is not dropped on those threads.
        let (lent, options) = (scan.clone(), self.0.clone());
        let (adapter, reader) =
            apart::run(move || Reader::open(&lent, options).map(|(adapter, reader)| (adapter, Apart::new(reader))))?;
        let batch_rows =
            scan.request.limit.map_or(BATCH_ROWS / 8, |limit| limit.clamp(1, BATCH_ROWS as u64 / 8) as usize);
        Ok(Box::new(Read { reader, adapter, batch_rows }))
    }
}

fn column<'a>(field: &Field, options: &'a Options) -> Result<Column<'a>> {
    Column::new(field.data_type(), options.spelling_of(field.name()), false)
        .map_err(|error| invalid!("column {:?}: {error}", field.name()))
}

struct Read {
    /// Gone, with its connection, before the last rows are given.
    reader: Apart<Reader>,
    adapter: Adapter,
    batch_rows: usize,
}

impl Work for Read {
    fn step(&mut self) -> Result<Step> {
        let most = self.batch_rows;
        self.batch_rows = (most * 2).min(BATCH_ROWS);
        let read = self.reader.with(move |held| {
            let Some(mut reader) = held.take() else { return Ok(None) };
            let (arrays, rows, may_have_more) = reader.read(most)?;
            *held = may_have_more.then_some(reader);
            Ok(Some((arrays, rows)))
        })?;
        read.map_or(Ok(Step::Done), |(arrays, rows)| Ok(Step::Rows(self.adapter.finish(&arrays, rows)?)))
    }

    fn held_bytes(&self) -> usize {
        CONNECTION_BYTES
    }

    fn is_finished(&self) -> bool {
        self.reader.is_gone()
    }
}

struct Reader {
    cursor: Cursor,
    /// The needed columns with their places in the query's rows, which end with the rowid or NULL.
    needed: Vec<(usize, FieldRef)>,
    options: Arc<Options>,
    table: String,
}

impl Reader {
    fn open(scan: &FileScan, options: Arc<Options>) -> Result<(Adapter, Self)> {
        let database = Database::open(&scan.file)?;
        let table = Table::find(&database, options.table.as_deref())?;
        // Any cell may hold any type, so cells are checked and not columns.
        let adapter =
            Adapter::untyped(scan, &table.columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>())?;
        let mut needed = adapter.file_fields.clone();
        let (mut pushdown, from) = (Pushdown::new(&table), quoted(&table.name));
        let sql = match &table.order {
            Some(order) => {
                let selected: String =
                    needed.iter().map(|(index, _)| format!("{}, ", quoted(&table.columns[*index].name))).collect();
                let conditions =
                    scan.request.conjuncts.iter().filter_map(|conjunct| pushdown.condition(&conjunct.expr, true));
                let conditions: String = conditions.map(|sql| format!(" AND {sql}")).collect();
                needed.iter_mut().enumerate().for_each(|(place, (index, _))| *index = place);
                format!(
                    "SELECT {selected}{} FROM {from} WHERE 1{conditions} ORDER BY {order}",
                    table.rowid.unwrap_or("NULL")
                )
            }
            None => format!("SELECT *, NULL FROM {from}"),
        };
        let cursor = Cursor::new(database, &sql, &pushdown.parameters)?;
        Ok((adapter, Self { cursor, needed, options, table: table.name.clone() }))
    }

    /// Gives up to `most` rows, their number, and whether more may follow.
    fn read(&mut self, most: usize) -> Result<(Vec<ArrayRef>, usize, bool)> {
        let mut columns =
            self.needed.iter().map(|(_, field)| column(field, &self.options)).collect::<Result<Vec<_>>>()?;
        let (mut rows, mut bytes, mut is_full) = (0, 0, false);
        while !is_full && let Some(row) = self.cursor.next_row()? {
            for (column, (place, field)) in columns.iter_mut().zip(&self.needed) {
                let value = row.get_ref(*place).map_err(explain)?;
                let (fits, length) = match value {
                    ValueRef::Null => {
                        column.push_nil();
                        (true, 0)
                    }
                    ValueRef::Integer(value) => (column.push_integer(value), 0),
                    ValueRef::Real(value) => (column.push_float(value), 0),
                    ValueRef::Text(text) => (column.push_bytes(text), text.len()),
                    ValueRef::Blob(blob) => (
                        matches!(field.data_type(), DataType::BinaryView | DataType::Utf8View)
                            && column.push_bytes(blob),
                        blob.len(),
                    ),
                };
                if !fits {
                    return Err(bad_cell(&self.table, row.get(row.as_ref().column_count() - 1).ok(), field, value));
                }
                bytes += 12 + length;
            }
            rows += 1;
            is_full = rows == most || bytes >= BATCH_BYTES;
        }
        Ok((columns.into_iter().map(Column::finish).collect::<Result<_>>()?, rows, is_full))
    }
}

fn bad_cell(table: &str, rowid: Option<i64>, field: &Field, value: ValueRef) -> Error {
    let name = field.name();
    let cause = match value {
        ValueRef::Integer(value) => misfit(&value.to_string(), name, field.data_type()),
        ValueRef::Real(value) => misfit(&format!("{value:?}"), name, field.data_type()),
        ValueRef::Text(text) if let Ok(text) = std::str::from_utf8(text) => {
            misfit(&format!("{:?}", excerpt(text)), name, field.data_type())
        }
        _ => format!(
            "the cell holds bytes that are not text; read them with the :types option, as in types: %{{{name:?} => :binary}}"
        ),
    };
    invalid!(
        "table {table:?}{}, column {name:?}: {cause}",
        rowid.map(|rowid| format!(", rowid {rowid}")).unwrap_or_default()
    )
}
