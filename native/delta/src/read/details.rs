//! What the log says about one file, packed into its fragment: a line of JSON with the row count
//! and the deletion vector, and then the log's statistics as they are.

use bytes::Bytes;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::{Engine, KernelError};
use ex_arrow_scan::dataset::Fragment;
use ex_arrow_scan::{Error, Result, bail, invalid};
use roaring::RoaringTreemap;
use serde_json::json;

use super::format::VACUUMED;
use crate::error::{explain, without_trace};
use crate::log::files::LiveFile;
use crate::log::store::Store;

pub struct Details {
    /// Deleted rows included.
    pub stored_rows: Option<u64>,
    pub vector: Option<DeletionVectorDescriptor>,
}

pub fn encode(file: &LiveFile) -> Bytes {
    let vector = file.vector.as_ref().map(|vector| {
        json!({
            "storageType": vector.storage_type.to_string(),
            "pathOrInlineDv": vector.path_or_inline_dv,
            "offset": vector.offset,
            "sizeInBytes": vector.size_in_bytes,
            "cardinality": vector.cardinality,
        })
    });
    let (rows, statistics) = file.statistics.as_ref().map_or((None, "{}"), |(rows, json)| (Some(rows), json.as_str()));
    format!("{}\n{statistics}", json!([rows, vector])).into()
}

fn split(fragment: &Fragment) -> Option<(&[u8], &[u8])> {
    let details = fragment.details.as_deref()?;
    Some(details.split_at(details.iter().position(|byte| *byte == b'\n')?))
}

pub fn decode(fragment: &Fragment) -> Result<Details> {
    let decoded = split(fragment).and_then(|(line, _)| serde_json::from_slice(line).ok());
    let (stored_rows, vector) = decoded.ok_or_else(|| invalid!("this fragment is not from a Delta table's log"))?;
    Ok(Details { stored_rows, vector })
}

/// One JSON object.
pub fn statistics(fragment: &Fragment) -> Option<&[u8]> {
    Some(split(fragment)?.1)
}

/// The path of the file that holds a deletion vector, unless the log itself does.
pub fn vector_path(store: &Store, vector: &DeletionVectorDescriptor) -> Result<Option<String>> {
    vector.absolute_path(&store.url).map_err(explain)?.map(|url| store.resolve(url.as_str())).transpose()
}

/// The positions of a file's deleted rows.
pub fn read_vector(store: &Store, vector: &DeletionVectorDescriptor) -> Result<RoaringTreemap> {
    // The vector of a cloned table may be in another bucket.
    let path = vector_path(store, vector)?;
    let handler = match &path {
        Some(path) => Store::at(path, &store.storage)?.storage_handler(),
        None => store.storage_handler(),
    };
    let deleted = vector.read(handler, &store.url).map_err(|error| match (without_trace(error), path) {
        (KernelError::FileNotFound(_), Some(path)) => Error::Missing(VACUUMED).in_file(&path),
        (error, _) => explain(error),
    })?;
    if deleted.len() != vector.cardinality as u64 {
        bail!("the deletion vector has {} rows, but the log says {}", deleted.len(), vector.cardinality);
    }
    Ok(deleted)
}
