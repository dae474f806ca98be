//! Makes and stores the deletion vectors of a delete.

use std::collections::HashMap;

use bytes::Bytes;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::actions::deletion_vector_writer::{DeletionVector, StreamingDeletionVectorWriter};
use delta_kernel::transaction::BoundWriteContext;
use delta_kernel::{Engine, KernelResult};
use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::{Dataset, map_files};
use roaring::RoaringTreemap;

use super::selection::Marks;
use crate::error::explain;
use crate::log::commit::Staged;
use crate::log::files::{Files, LiveFile};
use crate::log::store::Store;
use crate::read::details::read_vector;

/// Readers fetch a whole file to get one vector, so vectors share a file only up to this size.
const SHARED_BYTES: usize = 256 << 10;

/// A file's next deletion vector.
pub struct Change<'a> {
    pub file: &'a LiveFile,
    deleted: RoaringTreemap,
    /// How many of those rows were not deleted before.
    pub added: u64,
}

/// Adds the marks to the vectors that the files have now. None if one of the files is gone.
pub fn merge<'a>(
    store: &Store,
    dataset: &Dataset,
    marks: &Marks,
    files: &'a Files,
    run: &Run,
) -> Result<Option<Vec<Change<'a>>>> {
    let live: HashMap<&str, &LiveFile> = files.live.iter().map(|file| (file.path.as_str(), file)).collect();
    let found =
        marks.iter().map(|(fragment, marked)| Some((*live.get(dataset.fragments[*fragment].path.as_str())?, marked)));
    let Some(found) = found.collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let mut changes = map_files(&store.root, &found, |&(file, marked)| {
        run.check()?;
        let old = file.vector.as_ref().map(|vector| read_vector(store, vector)).transpose()?.unwrap_or_default();
        let mut deleted = &old | marked;
        deleted.optimize();
        Ok(Change { file, added: deleted.len() - old.len(), deleted })
    })?;
    changes.retain(|change| change.added > 0);
    Ok(Some(changes))
}

/// The kernel's own bitmap would spell out every row of a long run.
struct Bitmap(RoaringTreemap);

impl DeletionVector for Bitmap {
    type IndexIterator = roaring::treemap::IntoIter;

    fn into_iter(self) -> Self::IndexIterator {
        self.0.into_iter()
    }

    fn cardinality(&self) -> u64 {
        self.0.len()
    }

    fn serialize(self) -> KernelResult<Bytes> {
        let mut bytes = Vec::new();
        self.0.serialize_into(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// Gives each vector's descriptor, by the log's name for its data file.
pub fn write_vectors(
    store: &Store,
    context: &BoundWriteContext,
    changes: Vec<Change>,
    staged: &mut Staged,
) -> Result<HashMap<String, DeletionVectorDescriptor>> {
    let (mut changes, mut descriptors) = (changes.into_iter().peekable(), HashMap::new());
    while changes.peek().is_some() {
        let (path, mut bytes, mut size) = (context.new_deletion_vector_path(String::new()), Vec::new(), 0);
        let mut writer = StreamingDeletionVectorWriter::new(&mut bytes);
        while let Some(change) = changes.next_if(|_| size < SHARED_BYTES) {
            size += change.deleted.serialized_size();
            let written = writer.write_deletion_vector(Bitmap(change.deleted)).map_err(explain)?;
            descriptors.insert(change.file.reference.clone(), written.to_descriptor(&path));
        }
        writer.finalize().map_err(explain)?;
        let url = path.absolute_path().map_err(explain)?;
        staged.files.push(url.clone());
        store.storage_handler().put(&url, bytes.into(), true).map_err(explain)?;
    }
    Ok(descriptors)
}
