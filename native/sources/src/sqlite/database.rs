//! A read-only connection, and a query on it that can be paused between rows.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use ex_arrow_scan::counters::Run;
use ex_arrow_scan::storage::File;
use ex_arrow_scan::storage::apart::{self, Access};
use ex_arrow_scan::{Error, Result, bail, invalid};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, Rows, Statement, ffi, params_from_iter};

/// SQLite asks whether the run was cancelled after this many of its instructions.
const INSTRUCTIONS_PER_CHECK: c_int = 20_000;

pub struct Database {
    pub connection: Connection,
    /// The progress handler points at it, so it is dropped after the connection.
    _run: Arc<Run>,
    _access: Access,
}

impl Database {
    /// Must be called on the threads of [`apart`], and so must all that uses or drops the result.
    pub fn open(file: &File) -> Result<Self> {
        if file.is_remote() {
            bail!("SQLite reads only local files; copy the database to a local disk");
        }
        let access = apart::access(file.path())?;
        let connection = Connection::open_with_flags(
            file.path(),
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )
        .map_err(explain)?;
        let run = file.run().clone();
        // SAFETY: the handle is open, and the `Run` outlives it.
        unsafe {
            ffi::sqlite3_progress_handler(
                connection.handle(),
                INSTRUCTIONS_PER_CHECK,
                Some(is_cancelled),
                Arc::as_ptr(&run).cast_mut().cast(),
            )
        };
        let database = Self { connection, _run: run, _access: access };
        // One transaction, so that the rows are those of the schema that was read.
        database.connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN").map_err(explain)?;
        Ok(database)
    }

    pub fn collect<T>(&self, sql: &str, parameters: &[&str], read: fn(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare(sql).map_err(explain)?;
        statement.query_map(params_from_iter(parameters), read).and_then(Iterator::collect).map_err(explain)
    }
}

unsafe extern "C" fn is_cancelled(run: *mut c_void) -> c_int {
    // SAFETY: `Database::open` gave this pointer, and keeps the `Run` alive.
    c_int::from(unsafe { &*run.cast::<Run>() }.check().is_err())
}

pub fn explain(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => Error::Cancelled,
        Some(ErrorCode::NotADatabase) => {
            invalid!("this is not a SQLite database, or it is encrypted")
        }
        Some(ErrorCode::DatabaseBusy) => invalid!(
            "the database is locked by a writer; try again, or use WAL mode, in which writers do not block readers"
        ),
        _ => invalid!("SQLite: {error}"),
    }
}

/// A name as SQL writes it.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A value on the heap that is only reached through a pointer, so that borrows of it survive a move.
struct Anchored<T>(NonNull<T>);

impl<T> Anchored<T> {
    fn new(value: T) -> Self {
        Self(NonNull::from(Box::leak(Box::new(value))))
    }
}

impl<T> Drop for Anchored<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and this is its only owner.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// Each field borrows from the next, and they are dropped in this order.
pub struct Cursor {
    rows: Rows<'static>,
    _statement: Anchored<Statement<'static>>,
    _database: Anchored<Database>,
}

// SAFETY: a connection may move between threads, and everything that refers to it moves with it.
unsafe impl Send for Cursor {}

impl Cursor {
    pub fn new(database: Database, sql: &str, parameters: &[Value]) -> Result<Self> {
        let database = Anchored::new(database);
        // SAFETY: the database stays where it is until the statement has been dropped.
        let mut statement = Anchored::new(unsafe { database.0.as_ref() }.connection.prepare(sql).map_err(explain)?);
        // SAFETY: likewise for the statement, which nothing but the rows uses.
        let rows = unsafe { statement.0.as_mut() }.query(params_from_iter(parameters)).map_err(explain)?;
        Ok(Self { rows, _statement: statement, _database: database })
    }

    pub fn next_row(&mut self) -> Result<Option<&Row<'_>>> {
        self.rows.next().map_err(explain)
    }
}
