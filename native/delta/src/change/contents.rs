//! The files that are in a table's directory, whatever the log says.

use std::io::ErrorKind;

use ex_arrow_scan::storage::remote::{Location, is_remote};
use ex_arrow_scan::{Result, invalid};
use walkdir::WalkDir;

use crate::log::listing::milliseconds;
use crate::log::store::Store;

/// How many objects are looked at to find one that is not hidden.
const SAMPLE: usize = 1000;

pub struct Entry {
    /// Below the root.
    pub name: String,
    pub size: u64,
    /// In milliseconds.
    pub modified: i64,
}

impl Entry {
    /// A partition's directory is not hidden by a key that starts with `_`.
    pub fn is_hidden(&self) -> bool {
        self.name.split('/').any(|part| part.starts_with(['.', '_']) && !part.contains('='))
    }
}

/// Up to `most` files. Links are not followed, so all of them are really below the root.
pub fn list(store: &Store, most: usize) -> Result<Vec<Entry>> {
    let prefix = format!("{}/", store.root);
    if is_remote(&store.root) {
        let location = Location::parse(&store.root, &store.storage)?;
        let entry = |object: object_store::ObjectMeta| {
            let name = location.url(&object.location).strip_prefix(&prefix)?.to_owned();
            Some(Entry { name, size: object.size, modified: object.last_modified.timestamp_millis() })
        };
        return Ok(location.list(most)?.into_iter().filter_map(entry).collect());
    }
    let mut entries = Vec::new();
    for found in WalkDir::new(&prefix).min_depth(1) {
        match found.and_then(|found| Ok((found.metadata()?, found))) {
            Ok((metadata, found)) => {
                if let Some(name) =
                    found.path().to_str().and_then(|path| path.strip_prefix(&prefix)).filter(|_| !metadata.is_dir())
                {
                    entries.push(Entry {
                        name: name.to_owned(),
                        size: metadata.len(),
                        modified: milliseconds(metadata.modified()?),
                    });
                }
            }
            Err(error) if error.io_error().is_some_and(|error| error.kind() == ErrorKind::NotFound) => {}
            Err(error) => return Err(invalid!("{error}")),
        }
        if entries.len() == most {
            break;
        }
    }
    Ok(entries)
}

/// The name of some file that is not hidden. An empty one, such as the marker of a folder, does not count.
pub fn first(store: &Store) -> Result<Option<String>> {
    Ok(list(store, SAMPLE)?.into_iter().find(|entry| entry.size > 0 && !entry.is_hidden()).map(|entry| entry.name))
}
