//! One table or view of a SQLite database, read in one transaction and in its stored order.

mod database;
mod pushdown;
mod table;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use database::{Cursor, Database, explain, quoted};
use ex_arrow_scan::format::{Adapter, BATCH_BYTES, BATCH_ROWS, FileScan, Format};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::work::{Step, Work};
use ex_arrow_scan::{Error, Result, invalid};
use pushdown::Pushdown;
use rusqlite::types::ValueRef;
use table::Table;

use crate::cell::{Column, excerpt, misfit};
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
        let database = Database::open(file)?;
        let fields = Table::find(&database, self.0.table.as_deref())?.fields(&database, &self.0)?;
        self.0.check_declared(&fields)?;
        fields.iter().try_for_each(|field| column(field, &self.0).map(drop))?;
        Ok(Arc::new(Schema::new(fields)))
    }

    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>> {
        let request = &scan.request;
        let database = Database::open(&scan.file)?;
        let table = Table::find(&database, self.0.table.as_deref())?;
        // Any cell may hold any type, so cells are checked and not columns.
        let field = |name: &String| {
            Field::new(
                name,
                request.place(name).map_or(DataType::Null, |place| request.columns.field(place).data_type().clone()),
                true,
            )
        };
        let schema = Schema::new(table.columns.iter().map(|column| field(&column.name)).collect::<Vec<_>>());
        let adapter = Adapter::new(&scan, &schema)?;
        let indices = adapter.file_columns();
        let (mut pushdown, from) = (Pushdown::new(&table), quoted(&table.name));
        let sql = match &table.order {
            Some(order) => {
                let selected: String =
                    indices.iter().map(|index| format!("{}, ", quoted(&table.columns[*index].name))).collect();
                let conditions: String = request
                    .conjuncts
                    .iter()
                    .filter_map(|conjunct| pushdown.condition(&conjunct.expr, true))
                    .map(|sql| format!(" AND {sql}"))
                    .collect();
                format!(
                    "SELECT {selected}{} FROM {from} WHERE 1{conditions} ORDER BY {order}",
                    table.rowid.unwrap_or("NULL")
                )
            }
            None => format!("SELECT *, NULL FROM {from}"),
        };
        let place = |(place, index): (usize, &usize)| {
            (if table.order.is_some() { place } else { *index }, schema.fields()[*index].clone())
        };
        Ok(Box::new(Read {
            cursor: Some(Cursor::new(database, &sql, &pushdown.parameters)?),
            needed: indices.iter().enumerate().map(place).collect(),
            adapter,
            options: self.0.clone(),
            table: table.name.clone(),
            batch_rows: request.limit.map_or(BATCH_ROWS / 8, |limit| limit.clamp(1, BATCH_ROWS as u64 / 8) as usize),
        }))
    }
}

fn column<'a>(field: &Field, options: &'a Options) -> Result<Column<'a>> {
    Column::new(field.data_type(), &options.spelling, false)
        .map_err(|error| invalid!("column {:?}: {error}", field.name()))
}

struct Read {
    /// Gone, with its connection, before the last rows are given.
    cursor: Option<Cursor>,
    /// The needed columns with their places in the query's rows, which end with the rowid or NULL.
    needed: Vec<(usize, FieldRef)>,
    adapter: Adapter,
    options: Arc<Options>,
    table: String,
    batch_rows: usize,
}

impl Work for Read {
    fn step(&mut self) -> Result<Step> {
        let Some(mut cursor) = self.cursor.take() else {
            return Ok(Step::Done);
        };
        let mut columns =
            self.needed.iter().map(|(_, field)| column(field, &self.options)).collect::<Result<Vec<_>>>()?;
        let (mut rows, mut bytes) = (0, 0);
        while let Some(row) = cursor.next_row()? {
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
            if rows == self.batch_rows || bytes >= BATCH_BYTES {
                self.cursor = Some(cursor);
                break;
            }
        }
        self.batch_rows = (self.batch_rows * 2).min(BATCH_ROWS);
        let arrays = columns.into_iter().map(Column::finish).collect::<Result<Vec<_>>>()?;
        Ok(Step::Rows(self.adapter.finish(&arrays, rows)?))
    }

    fn held_bytes(&self) -> usize {
        CONNECTION_BYTES
    }

    fn is_finished(&self) -> bool {
        self.cursor.is_none()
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
