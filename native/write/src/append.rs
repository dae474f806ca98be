//! Whether a directory can still be read as one dataset once new files have joined it.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::{Fragment, map_files};
use ex_arrow_scan::discover::{self, OpenOptions, Partitioning, SchemaChoice};
use ex_arrow_scan::error::guarded;
use ex_arrow_scan::format::Format;
use ex_arrow_scan::format::ipc::Ipc;
use ex_arrow_scan::format::parquet::Parquet;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::storage::remote::is_remote;
use ex_arrow_scan::types::{Describe, canonical_schema, respelled, widen};
use ex_arrow_scan::{Result, bail};

use crate::encode::Output;
use crate::options::FileFormat;
use crate::target::Target;

/// A target that checks the types when it opens, and again for the files that have come by the time it publishes.
pub(crate) struct Appending {
    target: Box<dyn Target>,
    root: String,
    storage: Storage,
    rows: Schema,
    format: FileFormat,
    checked: HashSet<String>,
}

impl Appending {
    pub fn new(
        target: Box<dyn Target>,
        root: &str,
        storage: &Storage,
        rows: &Schema,
        format: FileFormat,
    ) -> Result<Self> {
        let checked = check_types(root, storage, rows, format, &HashSet::new())?;
        Ok(Self { target, root: root.to_owned(), storage: storage.clone(), rows: rows.clone(), format, checked })
    }
}

impl Target for Appending {
    fn output(&mut self) -> Result<Output> {
        self.target.output()
    }

    fn seal(&mut self, path: &str, output: Output) -> Result<()> {
        self.target.seal(path, output)
    }

    fn publish(self: Box<Self>) -> Result<Option<Vec<u8>>> {
        check_types(&self.root, &self.storage, &self.rows, self.format, &self.checked)?;
        self.target.publish()
    }
}

/// Refuses a column whose type cannot be joined with that of a file that is not yet `checked`. Gives those files.
fn check_types(
    root: &str,
    storage: &Storage,
    rows: &Schema,
    format: FileFormat,
    checked: &HashSet<String>,
) -> Result<HashSet<String>> {
    let reader: Box<dyn Format> = match format {
        FileFormat::Parquet => Box::new(Parquet::default()),
        FileFormat::Ipc => Box::new(Ipc),
        // Text has no types, and reads as text where its values differ in kind.
        _ => return Ok(HashSet::new()),
    };
    let options = OpenOptions {
        format: Some(format.name().to_owned()),
        partitioning: Partitioning::None,
        schema: SchemaChoice::Union,
        ignore_hidden: true,
        root: None,
        storage: storage.clone(),
    };
    let run = Arc::new(Run::default());
    let mut files = match discover::files_below(root, &options, &run) {
        // With a dangling link in it, say, the directory is no dataset that this write could spoil.
        Err(_) if !is_remote(root) => Vec::new(),
        files => files?,
    };
    files.retain(|file| !checked.contains(&file.path));
    let check = |file: &Fragment| {
        // A file that is damaged, or has just been removed, is none of this write's business.
        let Ok(stored) = guarded(|| canonical_schema(&*reader.schema(&storage.open(&file.path, &run)?)?)) else {
            return Ok(());
        };
        for old in respelled(&stored, rows).fields() {
            if let Some((_, new)) = rows.fields().find(old.name())
                && widen(old.data_type(), new.data_type()).is_none()
            {
                bail!(
                    "schema mismatch: column {:?} is {} in the rows but {} in {}, and no type holds both; cast it, or write to another directory",
                    new.name(),
                    Describe(new.data_type()),
                    Describe(old.data_type()),
                    file.path
                );
            }
        }
        Ok(())
    };
    map_files(root, &files, check)?;
    Ok(files.into_iter().map(|file| file.path).collect())
}
