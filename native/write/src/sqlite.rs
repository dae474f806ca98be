//! One table of a SQLite database. The rows go to a hidden database first, so the real one is
//! locked only while they are copied, and may itself be their source.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema};
use ex_arrow_scan::storage::apart;
use ex_arrow_scan::storage::remote::is_remote;
use ex_arrow_scan::types::conform;
use ex_arrow_scan::{Error, Result, bail, invalid};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use crate::encode::{as_text, refuse};
use crate::options::Mode;
use crate::sink::{Outcome, Sink};
use crate::target::{LocalFile, Target};
use crate::weight::cut;

/// How long to wait for another connection's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// The table in the real database, which is only touched on the threads of [`apart`].
struct Destination {
    path: String,
    name: String,
    mode: Mode,
    /// The quoted names, and the same with their types.
    columns: String,
    definition: String,
}

struct Table {
    destination: Arc<Destination>,
    rows: u64,
    staged: Connection,
    staged_path: PathBuf,
    file: LocalFile,
}

fn sql(error: rusqlite::Error) -> Error {
    invalid!("{error}")
}

fn quote(name: &str) -> Result<String> {
    if name.contains('\0') {
        bail!("SQLite cannot hold the name {name:?}");
    }
    Ok(format!("\"{}\"", name.replace('"', "\"\"")))
}

/// A decimal is text, because a numeric column would round it to a float.
fn declared_type(field: &Field) -> Result<&'static str> {
    use DataType::*;
    Ok(match field.data_type() {
        Null => "",
        Boolean => "BOOLEAN",
        integer if integer.is_integer() || matches!(integer, Duration(_)) => "INTEGER",
        float if float.is_floating() => "REAL",
        Utf8View | Decimal128(..) | Decimal256(..) => "TEXT",
        BinaryView | FixedSizeBinary(_) => "BLOB",
        Date32 | Date64 => "DATE",
        Timestamp(..) => "TIMESTAMP",
        Time32(_) | Time64(_) => "TIME",
        _ => return Err(refuse(field, "SQLite", "Parquet or IPC")),
    })
}

/// The column as integers, floats, text or bytes.
fn storable(field: &Field, column: &ArrayRef) -> Result<ArrayRef> {
    let cast = |to: DataType| cast_with_options(column, &to, &CastOptions { safe: false, ..CastOptions::default() });
    let name = field.name();
    match declared_type(field)? {
        "BOOLEAN" | "INTEGER" => cast(DataType::Int64)
            .map_err(|_| invalid!("the column {name:?} has an integer of 2^63 or more, which SQLite cannot hold")),
        "REAL" => Ok(cast(DataType::Float64)?),
        "BLOB" => conform(column, &DataType::BinaryView),
        _ => as_text(column).map_err(|error| invalid!("in the column {name:?}: {error}")),
    }
}

fn cell(column: &ArrayRef, row: usize) -> ValueRef<'_> {
    match column.data_type() {
        _ if column.is_null(row) => ValueRef::Null,
        DataType::Int64 => ValueRef::Integer(column.as_primitive::<Int64Type>().value(row)),
        // SQLite would store a NaN as NULL.
        DataType::Float64 => match column.as_primitive::<Float64Type>().value(row) {
            value if value.is_nan() => ValueRef::Text(b"NaN"),
            value => ValueRef::Real(value),
        },
        DataType::BinaryView => ValueRef::Blob(column.as_binary_view().value(row)),
        _ => ValueRef::Text(column.as_string_view().value(row).as_bytes()),
    }
}

/// The table is named after the file unless `name` is given.
pub(crate) fn open(path: &str, schema: &Schema, mode: Mode, name: Option<String>) -> Result<Box<dyn Sink>> {
    if is_remote(path) {
        bail!("a SQLite database can only be written to a local disk");
    }
    let name = name.unwrap_or_else(|| Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into_owned());
    let columns = schema.fields().iter().map(|field| quote(field.name())).collect::<Result<Vec<_>>>()?;
    let typed =
        columns.iter().zip(schema.fields()).map(|(name, field)| Ok(format!("{name} {}", declared_type(field)?)));
    let definition = format!("{} ({})", quote(&name)?, typed.collect::<Result<Vec<_>>>()?.join(", "));

    let mut file = LocalFile::new(path, Mode::Append)?;
    let staged_path = file.output()?.path().to_owned();
    let staged = Connection::open(&staged_path).map_err(sql)?;
    staged.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN").map_err(sql)?;
    staged.execute(&format!("CREATE TABLE {definition}"), []).map_err(sql)?;
    let destination =
        Arc::new(Destination { path: path.to_owned(), name, mode, columns: columns.join(", "), definition });
    if Path::new(path).exists() {
        destination.connected(|destination, database| destination.exists_in(database))?;
    }
    Ok(Box::new(Table { destination, rows: 0, staged, staged_path, file }))
}

impl Destination {
    fn connected<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&Self, &mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let destination = self.clone();
        apart::run(move || {
            let _access = apart::access(&destination.path)?;
            let mut database = Connection::open(&destination.path).map_err(sql)?;
            database.busy_timeout(BUSY_TIMEOUT).map_err(sql)?;
            task(&destination, &mut database)
        })
    }

    /// Fails if the mode forbids what is there.
    fn exists_in(&self, database: &Connection) -> Result<bool> {
        let query = "SELECT type FROM main.sqlite_master WHERE name = ?1 COLLATE NOCASE AND type <> 'trigger'";
        match database.query_row(query, [&self.name], |row| row.get::<_, String>(0)).optional().map_err(sql)? {
            Some(kind) if kind != "table" => bail!("the {kind} {:?} already exists; choose another :table", self.name),
            Some(_) if self.mode == Mode::Error => {
                bail!("the table {:?} already exists; use mode: :append or mode: :overwrite", self.name)
            }
            found => Ok(found.is_some()),
        }
    }

    fn copy_from(&self, staged: &Path, database: &mut Connection) -> Result<()> {
        let (name, columns) = (quote(&self.name)?, &self.columns);
        // With foreign keys on, dropping a table would delete rows of the tables that refer to it.
        database.pragma_update(None, "foreign_keys", self.mode == Mode::Append).map_err(sql)?;
        database.execute("ATTACH ?1 AS staged", [staged.to_string_lossy().into_owned()]).map_err(sql)?;
        let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate).map_err(sql)?;
        let run = |statement: String| transaction.execute(&statement, []).map_err(sql);
        if !self.exists_in(&transaction)? || self.mode == Mode::Overwrite {
            run(format!("DROP TABLE IF EXISTS main.{name}"))?;
            run(format!("CREATE TABLE main.{}", self.definition))?;
        }
        run(format!("INSERT INTO main.{name} ({columns}) SELECT * FROM staged.{name}"))?;
        transaction.commit().map_err(sql)
    }
}

impl Table {
    fn insert(&mut self, batch: &RecordBatch) -> Result<()> {
        let insert = format!(
            "INSERT INTO {} VALUES ({})",
            quote(&self.destination.name)?,
            vec!["?"; batch.num_columns()].join(", ")
        );
        let mut insert = self.staged.prepare(&insert).map_err(sql)?;
        for piece in cut(batch) {
            let columns = batch.schema_ref().fields().iter().zip(piece.batch.columns());
            let columns = columns.map(|(field, column)| storable(field, column)).collect::<Result<Vec<_>>>()?;
            for row in 0..piece.rows() {
                insert
                    .execute(rusqlite::params_from_iter(columns.iter().map(|column| cell(column, row))))
                    .map_err(sql)?;
            }
        }
        self.rows += batch.num_rows() as u64;
        Ok(())
    }

    fn publish(self) -> Result<u64> {
        let Self { destination, staged, staged_path, file, .. } = self;
        staged.execute_batch("COMMIT").map_err(sql)?;
        // Once the file is published, closing it here would end the locks of whoever has opened it.
        staged.close().map_err(|(_, error)| sql(error))?;
        let bytes = std::fs::metadata(&staged_path)?.len();
        if !file.create_from(&staged_path)? {
            destination.connected(move |destination, database| destination.copy_from(&staged_path, database))?;
        }
        Ok(bytes)
    }
}

impl Sink for Table {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.insert(&batch).map_err(|error| error.in_file(&self.destination.path))
    }

    fn finish(self: Box<Self>) -> Result<Outcome> {
        let (rows, path) = (self.rows, self.destination.path.clone());
        let bytes = self.publish().map_err(|error| error.in_file(&path))?;
        Ok(Outcome { rows, bytes, files: vec![path], ..Outcome::default() })
    }
}
