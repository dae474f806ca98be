//! The table to read: its columns, their types, and the order of its rows.

use arrow::datatypes::{DataType, Field, Fields};
use ex_arrow_scan::{Result, bail};
use rusqlite::types::ValueRef;

use super::database::{Database, explain, quoted};
use crate::cell::Evidence;
use crate::findings::Findings;
use crate::options::Options;

/// Columns whose declaration does not settle their type get it from this many rows.
const INSPECTED_ROWS: usize = 250_000;

/// What SQLite converts the values of a column to, by the rules of its "Datatypes" page.
#[derive(Clone, Copy, PartialEq)]
pub enum Affinity {
    Integer,
    Text,
    None,
    Real,
    Numeric,
}

pub struct TableColumn {
    pub name: String,
    /// In capitals.
    declaration: String,
    pub affinity: Affinity,
    /// An `INTEGER PRIMARY KEY`, which can only hold integers.
    pub is_rowid: bool,
}

impl TableColumn {
    fn new(name: &str, declaration: &str) -> Self {
        let declaration = declaration.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declaration.contains(part));
        let affinity = match declaration.as_str() {
            _ if has(&["INT"]) => Affinity::Integer,
            _ if has(&["CHAR", "CLOB", "TEXT"]) => Affinity::Text,
            other if has(&["BLOB"]) || other.is_empty() || other == "ANY" => Affinity::None,
            _ if has(&["REAL", "FLOA", "DOUB"]) => Affinity::Real,
            _ => Affinity::Numeric,
        };
        Self { name: name.to_owned(), declaration, affinity, is_rowid: false }
    }

    fn declared_type(&self) -> Option<DataType> {
        match self.affinity {
            // POINT and INTERVAL have that affinity by an accident of spelling.
            Affinity::Integer if !self.declaration.contains("POINT") && !self.declaration.contains("INTERVAL") => {
                Some(DataType::Int64)
            }
            Affinity::Text => Some(DataType::Utf8View),
            Affinity::Real => Some(DataType::Float64),
            _ if self.declaration.contains("BLOB") => Some(DataType::BinaryView),
            _ if self.declaration.starts_with("BOOL") => Some(DataType::Boolean),
            _ => None,
        }
    }

    /// SQLite stores whole values of such a column as integers, so those say nothing of the others.
    fn is_fractional(&self) -> bool {
        ["NUMERIC", "DECIMAL", "NUMBER", "MONEY"].iter().any(|name| self.declaration.starts_with(name))
            && !self.declaration.replace(' ', "").ends_with(",0)")
    }

    fn inspected_type(&self, evidence: &Evidence) -> DataType {
        match self.declaration.as_str() {
            _ if evidence.has_values() => evidence.data_type(),
            "DATE" => DataType::Date32,
            "DATETIME" | "TIMESTAMP" => DataType::Timestamp(arrow::datatypes::TimeUnit::Microsecond, None),
            _ => DataType::Utf8View,
        }
    }
}

pub struct Table {
    pub name: String,
    pub columns: Vec<TableColumn>,
    /// A name of the rowid that no column hides.
    pub rowid: Option<&'static str>,
    /// The terms of an `ORDER BY` for the stored order. Without one, as for a view, the order is
    /// SQLite's choice, which depends on the columns and the filter.
    pub order: Option<String>,
    /// Text is stored as UTF-8, and so is ordered as it is here.
    pub is_utf8: bool,
    /// False if it is stored in the order of a collation that only its application has.
    pub can_be_searched: bool,
}

impl Table {
    pub fn find(database: &Database, wanted: Option<&str>) -> Result<Self> {
        let sql = "SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow' AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name";
        let all: Vec<(String, String, bool)> = database.collect(sql, &[], |row| row.try_into())?;
        let has_tables = all.iter().any(|(_, kind, _)| kind != "view");
        let is_wanted = |(name, kind, _): &&(String, String, bool)| {
            wanted.map_or(kind != "view" || !has_tables, |wanted| wanted.eq_ignore_ascii_case(name))
        };
        let [(name, kind, lacks_rowid)] = all.iter().filter(is_wanted).collect::<Vec<_>>()[..] else {
            let names = all.iter().take(50).map(|(name, ..)| format!("{name:?}")).collect::<Vec<_>>().join(", ");
            match wanted {
                _ if all.is_empty() => bail!("the database has no tables"),
                Some(wanted) => bail!("the table {wanted:?} of option :table does not exist; the database has {names}"),
                None => bail!("the database has several tables; choose one of {names} with the :table option"),
            }
        };
        let sql = "SELECT term.name, term.coll, term.desc FROM pragma_index_list(?) AS list, pragma_index_xinfo(list.name) AS term WHERE list.origin = 'pk' AND term.key ORDER BY term.seqno";
        let key_index: Vec<(String, String, bool)> = database.collect(sql, &[name], |row| row.try_into())?;
        let sql = "SELECT DISTINCT term.coll FROM pragma_index_list(?) AS list, pragma_index_xinfo(list.name) AS term WHERE term.key";
        let collations: Vec<String> =
            if *lacks_rowid { database.collect(sql, &[name], |row| row.get(0))? } else { Vec::new() };
        // SQLite reads a table without rowids only if it has its indexes' collations. A plain scan never calls them.
        let is_foreign =
            |collation: &&String| !["BINARY", "NOCASE", "RTRIM"].contains(&collation.to_ascii_uppercase().as_str());
        let foreign: Vec<&String> = collations.iter().filter(is_foreign).collect();
        for collation in &foreign {
            database.connection.create_collation(collation.as_str(), |left, right| left.cmp(right)).map_err(explain)?;
        }
        let statement = database.connection.prepare(&format!("SELECT * FROM {}", quoted(name))).map_err(explain)?;
        let mut columns: Vec<TableColumn> = statement
            .columns()
            .map(|column| TableColumn::new(column.name(), column.decl_type().unwrap_or("")))
            .collect();
        let is_free = |alias: &&str| !columns.iter().any(|column| column.name.eq_ignore_ascii_case(alias));
        let rowid = ["rowid", "_rowid_", "oid"].into_iter().find(is_free).filter(|_| kind != "view" && !lacks_rowid);
        // The only primary key that has no index of its own is the rowid.
        if kind == "table" && key_index.is_empty() {
            let keys: Vec<String> =
                database.collect("SELECT name FROM pragma_table_info(?) WHERE pk", &[name], |row| row.get(0))?;
            columns.iter_mut().for_each(|column| column.is_rowid = keys.contains(&column.name));
        }
        let term = |(name, collation, is_descending): &(String, String, bool)| {
            format!("{} COLLATE {}{}", quoted(name), quoted(collation), if *is_descending { " DESC" } else { "" })
        };
        let by_key =
            (*lacks_rowid && !key_index.is_empty()).then(|| key_index.iter().map(term).collect::<Vec<_>>().join(", "));
        let is_utf8 = database.collect("PRAGMA encoding", &[], |row| row.get::<_, String>(0))? == ["UTF-8"];
        Ok(Self {
            name: name.clone(),
            columns,
            rowid,
            order: rowid.map(str::to_owned).or(by_key),
            is_utf8,
            can_be_searched: foreign.is_empty(),
        })
    }

    pub fn fields(&self, database: &Database, options: &Options, findings: &mut Findings) -> Result<Fields> {
        let mut types: Vec<_> = self
            .columns
            .iter()
            .map(|column| options.declared_type(&column.name).or_else(|| column.declared_type()))
            .collect();
        let open: Vec<_> = self.columns.iter().zip(&mut types).filter(|(_, data_type)| data_type.is_none()).collect();
        if !open.is_empty() {
            let inspected =
                self.inspect(database, &open.iter().map(|(column, _)| *column).collect::<Vec<_>>(), options, findings)?;
            open.into_iter().zip(inspected).for_each(|((_, data_type), found)| *data_type = Some(found));
        }
        Ok(self
            .columns
            .iter()
            .zip(types.into_iter().flatten())
            .map(|(column, data_type)| Field::new(&column.name, data_type, true))
            .collect())
    }

    fn inspect(
        &self,
        database: &Database,
        columns: &[&TableColumn],
        options: &Options,
        findings: &mut Findings,
    ) -> Result<Vec<DataType>> {
        let names = columns.iter().map(|column| quoted(&column.name)).collect::<Vec<_>>().join(", ");
        let mut statement = database
            .connection
            .prepare(&format!("SELECT {names} FROM {} LIMIT {INSPECTED_ROWS}", quoted(&self.name)))
            .map_err(explain)?;
        let mut rows = statement.raw_query();
        let mut seen = vec![(Evidence::default(), false); columns.len()];
        while let Some(row) = rows.next().map_err(explain)? {
            for (index, (evidence, has_blobs)) in seen.iter_mut().enumerate() {
                match row.get_ref(index).map_err(explain)? {
                    ValueRef::Null => {}
                    ValueRef::Integer(value) => evidence.see_integer(value),
                    ValueRef::Real(_) => evidence.see_float(),
                    // Text in a numeric column is an error of that cell, which the scan names.
                    ValueRef::Text(_) if columns[index].is_fractional() => {}
                    ValueRef::Text(text) => evidence.see_string(&String::from_utf8_lossy(text), &options.spelling),
                    ValueRef::Blob(_) => *has_blobs = true,
                }
            }
        }
        let data_type = |(column, (mut evidence, has_blobs)): (&&TableColumn, (Evidence, bool))| {
            if column.is_fractional() && evidence.fits_float() {
                evidence.see_float();
            }
            if evidence.floors_nanos() {
                findings.reading_mut(&column.name).floors_nanos = true;
            }
            if has_blobs { DataType::BinaryView } else { column.inspected_type(&evidence) }
        };
        Ok(columns.iter().zip(seen).map(data_type).collect())
    }
}
