//! Opening a dataset: listing its files, reading keys from their paths, and finding its schema.

mod hive;
mod kind;
mod listing;
pub mod signs;

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
pub use hive::{DEFAULT_PARTITION, KEY_TYPES, Partitioning, encode_key_types};

use crate::counters::Run;
use crate::dataset::{Dataset, Fragment, map_files};
use crate::error::guarded;
use crate::format::Format;
use crate::storage::{File, Storage};
use crate::types::{canonical_schema, check_unique, respelled, union_schema};
use crate::{Result, bail};

pub enum Source {
    /// A directory, a file or a glob.
    Path(String),
    Files(Vec<String>),
    /// The bytes in the storage.
    Memory,
}

pub enum SchemaChoice {
    FirstFile,
    Union,
    Given(SchemaRef),
}

pub struct OpenOptions {
    pub format: Option<String>,
    pub partitioning: Partitioning,
    pub schema: SchemaChoice,
    pub ignore_hidden: bool,
    pub root: Option<String>,
    pub storage: Storage,
}

/// Files and the name of their format. They are sorted, and there is at least one.
pub struct Discovered {
    pub root: String,
    pub format: String,
    pub fragments: Vec<Fragment>,
    /// A `_delta_log` directory among or above the files, which makes them a Delta table's.
    pub delta_log: Option<String>,
}

pub fn discover(source: &Source, options: &OpenOptions, run: &Arc<Run>) -> Result<Discovered> {
    let listing = listing::list(source, options, run)?;
    let root = match &options.root {
        Some(root) => root.trim_end_matches('/').to_owned(),
        None => hive::infer_root(&listing, &options.partitioning),
    };
    let (format, fragments) = kind::choose(listing.files, listing.is_explicit, options, run)?;
    if fragments.is_empty() {
        bail!("no {format} files with data in {}", listing.base);
    }
    if options.root.is_some()
        && let Some(outside) = fragments
            .iter()
            .find(|fragment| !fragment.path.strip_prefix(&root).is_some_and(|rest| rest.starts_with('/')))
    {
        bail!("{} is not below :root {root}", outside.path);
    }
    Ok(Discovered { root, format, fragments, delta_log: listing.delta_log })
}

/// The data files below a directory, which may have none, or may not exist.
pub fn files_below(directory: &str, options: &OpenOptions, run: &Arc<Run>) -> Result<Vec<Fragment>> {
    Ok(kind::choose(listing::list_directory(directory, options, run)?, false, options, run)?.1)
}

/// Finds the schema of discovered files.
pub fn open(found: Discovered, format: Arc<dyn Format>, options: OpenOptions, run: &Arc<Run>) -> Result<Dataset> {
    let Discovered { root, fragments, .. } = found;
    let open = |fragment: &Fragment| options.storage.open(&fragment.path, run);
    let stored = match &options.schema {
        SchemaChoice::Given(schema) => schema.clone(),
        choice => format.dataset_schema(&root, &fragments, &open, matches!(choice, SchemaChoice::Union))?,
    };
    let is_given = matches!(options.schema, SchemaChoice::Given(_));
    let partitions = hive::partitions(&root, &fragments, &options.partitioning, &stored, is_given)?;
    // Only a single file can promise that a column has no nil.
    let loosen = fragments.len() > 1 && !is_given;
    let columns =
        stored.fields().iter().map(|field| field.as_ref().clone().with_nullable(loosen || field.is_nullable()));
    let keys = partitions.schema_ref().fields().iter().filter(|key| stored.fields().find(key.name()).is_none());
    let fields: Vec<Field> = columns.chain(keys.map(|key| key.as_ref().clone())).collect();
    let names = partitions.schema_ref().fields().iter().map(|key| key.name().clone());
    let stored_keys = names.filter(|name| !is_given && stored.fields().find(name).is_some()).collect();
    let inferred = matches!(options.schema, SchemaChoice::FirstFile);
    Ok(Dataset {
        root,
        format,
        fragments,
        schema: Arc::new(Schema::new(fields)),
        partitions,
        stored_keys,
        inferred,
        storage: options.storage,
    })
}

/// The canonical schema of the first of `fragments` or, with `union`, one that holds the columns of all.
pub(crate) fn schema_of_files(
    format: &(impl Format + ?Sized),
    root: &str,
    fragments: &[Fragment],
    open: &(dyn Fn(&Fragment) -> Result<File> + Sync),
    union: bool,
) -> Result<SchemaRef> {
    let fragments = if union { fragments } else { &fragments[..1] };
    let read = |fragment: &Fragment| {
        let schema = canonical_schema(&*format.schema(&open(fragment)?)?)?;
        check_unique(schema.fields())?;
        Ok(schema)
    };
    let mut union: Option<Schema> = None;
    for chunk in fragments.chunks(1024) {
        let schemas = map_files(root, chunk, |fragment| {
            guarded(|| read(fragment)).map_err(|error| error.in_file(&fragment.path))
        })?;
        for (schema, fragment) in schemas.into_iter().zip(chunk) {
            union = Some(match union {
                Some(union) if union.fields() == schema.fields() => union,
                Some(union) => {
                    union_schema(&union, &respelled(&schema, &union)).map_err(|error| error.in_file(&fragment.path))?
                }
                None => schema,
            });
        }
    }
    Ok(Arc::new(union.unwrap_or_else(Schema::empty)))
}
