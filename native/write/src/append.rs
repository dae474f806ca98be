//! Whether a directory can still be read as one dataset once new files have joined it.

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
use ex_arrow_scan::types::{Describe, canonical_schema, respelled, widen};
use ex_arrow_scan::{Result, bail};

use crate::options::FileFormat;

/// Refuses a column whose type cannot be joined with that of any file that is there.
pub(crate) fn check_types(root: &str, storage: &Storage, rows: &Schema, format: FileFormat) -> Result<()> {
    let reader: Box<dyn Format> = match format {
        FileFormat::Parquet => Box::new(Parquet::default()),
        FileFormat::Ipc => Box::new(Ipc),
        // Text has no types, and reads as text where its values differ in kind.
        _ => return Ok(()),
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
    let files = discover::files_below(root, &options, &run)?;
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
    map_files(root, &files, check).map(drop)
}
