//! The kinds of write: a dataset, one file, a binary, and the data files of a table.

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::{Result, bail};

use crate::append::Appending;
use crate::files::{Naming, WrittenFile};
use crate::options::{FileFormat, Mode, Options};
use crate::router::Router;
use crate::sink::{Outcome, Sink};
use crate::target::{self, Claim};

struct Writer {
    router: Router,
    path: String,
    has_columns: bool,
}

impl Writer {
    fn start(path: &str, schema: &Schema, router: Result<Router>) -> Result<Box<dyn Sink>> {
        Ok(Box::new(Self {
            router: router.map_err(|error| error.in_file(path))?,
            path: path.to_owned(),
            has_columns: !schema.fields().is_empty(),
        }))
    }
}

impl Sink for Writer {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if !self.has_columns && batch.num_rows() > 0 {
            bail!("rows without columns cannot be written");
        }
        self.router.push(&batch).map_err(|error| error.in_file(&self.path))
    }

    fn finish(self: Box<Self>) -> Result<Outcome> {
        let Self { router, path, has_columns } = *self;
        let (files, binary) = router.finish(has_columns).map_err(|error| error.in_file(&path))?;
        let whole_path = |file: &WrittenFile| {
            if file.path.is_empty() { path.clone() } else { format!("{}/{}", path.trim_end_matches('/'), file.path) }
        };
        Ok(Outcome {
            rows: files.iter().map(|file| file.rows).sum(),
            bytes: files.iter().map(|file| file.size).sum(),
            files: files.iter().map(whole_path).collect(),
            version: None,
            binary,
        })
    }
}

/// A directory of files. A schema without columns stands for an input with no batch at all.
pub fn dataset(root: &str, storage: &Storage, schema: &Schema, mode: Mode, options: &Options) -> Result<Box<dyn Sink>> {
    let claim = Claim::new(root, storage, mode, options);
    let unkeyed = Options { format: options.format, ..Options::default() };
    let options = if schema.fields().is_empty() { &unkeyed } else { options };
    // A dataset's files are for programs.
    let options = &Options { spreadsheet: options.spreadsheet.or(Some(false)), ..options.clone() };
    let target = || {
        let target = target::directory(root, storage, Some(claim.clone()))?;
        Ok(if mode == Mode::Append {
            Box::new(Appending::new(target, root, storage, schema, options.format)?)
        } else {
            target
        })
    };
    Writer::start(root, schema, Router::new(schema, options, Naming::parts(options.extension(), false), &target))
}

/// One file, or one `table` of a SQLite database.
pub fn file(
    path: &str,
    storage: &Storage,
    schema: &Schema,
    mode: Mode,
    table: Option<String>,
    options: Options,
) -> Result<Box<dyn Sink>> {
    let options = &check_columns(schema).and_then(|()| options.for_file(path)).map_err(|error| error.in_file(path))?;
    if options.format == FileFormat::Sqlite {
        return options
            .check()
            .and_then(|()| crate::sqlite::open(path, schema, mode, table))
            .map_err(|error| error.in_file(path));
    }
    let target = || match (mode, &table) {
        (_, Some(_)) => bail!("option :table does not apply to the format :{}", options.format.name()),
        (Mode::Append, _) => bail!("mode: :append cannot add to one file; append to a directory with Dataset.write/3"),
        _ => target::file(path, storage, mode),
    };
    Writer::start(path, schema, Router::new(schema, options, Naming::Single, &target))
}

/// One file, which ends up in [`Outcome::binary`].
pub fn binary(schema: &Schema, options: &Options) -> Result<Box<dyn Sink>> {
    check_columns(schema)?;
    Writer::start("binary", schema, Router::new(schema, options, Naming::Single, &|| Ok(target::memory())))
}

fn check_columns(schema: &Schema) -> Result<()> {
    if schema.fields().is_empty() {
        bail!("there are no columns to write; when there may be no batch, give them in :schema");
    }
    Ok(())
}

/// New files below the root of a table whose log, not its directory, says which files count.
pub struct TableFiles {
    router: Router,
    root: String,
}

impl TableFiles {
    pub fn create(root: &str, storage: &Storage, schema: SchemaRef, options: &Options) -> Result<Self> {
        let router = Router::new(&schema, options, Naming::parts(options.extension(), true), &|| {
            target::directory(root, storage, None)
        });
        Ok(Self { router: router.map_err(|error| error.in_file(root))?, root: root.to_owned() })
    }

    /// Columns are matched by position.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.router.push(&batch).map_err(|error| error.in_file(&self.root))
    }

    /// The files are whole, synced and under their final names. Without rows there are none.
    pub fn finish(self) -> Result<Vec<WrittenFile>> {
        Ok(self.router.finish(false).map_err(|error| error.in_file(&self.root))?.0)
    }
}
