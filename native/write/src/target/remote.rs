//! An object store, which has no rename. Each file is made on the local disk and sent as a
//! multipart upload, which stays invisible until publishing completes it.

use std::collections::VecDeque;
use std::io::Read;

use ex_arrow_scan::discover::signs::{format_of_name, is_marker};
use ex_arrow_scan::node::memory::WRITERS;
use ex_arrow_scan::node::pool::{self, REMOTE_CONCURRENCY, block_on};
use ex_arrow_scan::node::settings::settings;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::storage::remote::{Location, explain};
use ex_arrow_scan::{Result, bail, invalid};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinHandle;

use super::claim::{DELTA_LOG, file_exists, in_delta_table};
use super::staging::{Staging, sweep};
use super::{Claim, Target};
use crate::encode::Output;
use crate::options::Mode;
use crate::task::{Task, Window};

const PART_BYTES: u64 = 8 << 20;
/// S3 takes no more parts for one object.
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;
const UPLOADING_BYTES: usize = 64 << 20;

enum Kind {
    Prefix(Option<Claim>),
    Object(Mode),
}

pub(super) struct Remote {
    location: Location,
    kind: Kind,
    uploading: Window<Upload>,
    uploaded: Vec<Upload>,
    staging: Staging,
}

/// Aborted on drop, unless it was completed.
struct Upload {
    key: Path,
    parts: Option<Box<dyn MultipartUpload>>,
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut parts) = self.parts.take() {
            pool::io_runtime().spawn(async move { parts.abort().await });
        }
    }
}

impl Remote {
    pub fn prefix(url: &str, storage: &Storage, claim: Option<Claim>) -> Result<Self> {
        let location = Location::parse(url, storage)?;
        // A reader would take that object for the whole dataset. Credentials for the prefix may not ask about it.
        if claim.is_some() && location.head().is_ok_and(|object| object.is_some_and(|object| object.size > 0)) {
            bail!(
                "an object already exists with this name; a dataset is a prefix, and ExArrow.write/3 writes one object"
            );
        }
        Self::new(location, Kind::Prefix(claim))
    }

    pub fn object(url: &str, storage: &Storage, mode: Mode) -> Result<Self> {
        let location = Location::parse(url, storage)?;
        if location.key.as_ref().is_empty() || url.ends_with('/') {
            bail!("this is a prefix; name an object, or write a dataset with Dataset.write/3");
        }
        Self::new(location, Kind::Object(mode))
    }

    fn new(location: Location, kind: Kind) -> Result<Self> {
        let spill_dir = &settings().spill_dir;
        let staging = Staging::create(spill_dir).map_err(|error| error.in_file(&spill_dir.to_string_lossy()))?;
        let remote = Self { location, kind, uploading: Window::new(UPLOADING_BYTES), uploaded: Vec::new(), staging };
        remote.check()?;
        if !matches!(remote.kind, Kind::Prefix(None)) {
            refuse_delta_table(&remote.location)?;
            sweep(spill_dir);
        }
        Ok(remote)
    }

    fn below(&self, path: &str) -> Result<Location> {
        at(&self.location, &format!("{}/{path}", self.location.key))
    }

    /// Gives the objects that the write replaces.
    fn check(&self) -> Result<Vec<Path>> {
        match &self.kind {
            Kind::Object(Mode::Error) if self.location.head()?.is_some() => Err(file_exists()),
            Kind::Prefix(Some(claim)) => {
                let objects = self.location.list(if claim.mode == Mode::Overwrite { usize::MAX } else { 1000 })?;
                let start = self.location.key.as_ref().len();
                // Consoles mark a folder with an empty object, which a listing shows as an empty file. Those stay.
                let is_replaced =
                    |key: &str| claim.mode == Mode::Overwrite && (is_marker(key) || format_of_name(key).is_some());
                let paths = objects.iter().filter(|object| object.size > 0 || is_replaced(object.location.as_ref()));
                let mut paths = paths
                    .map(|object| object.location.as_ref()[start..].trim_start_matches('/'))
                    .filter(|path| !path.is_empty())
                    .map(|path| Ok(path.to_owned()));
                let key = |path: &String| {
                    let object = self.below(path)?;
                    // A listing has this character in place of what a request cannot name.
                    if path.contains('\u{fffd}') && object.head()?.is_none() {
                        bail!(
                            "mode: :overwrite cannot delete {path}, whose key has a control character or an empty part; remove it first"
                        );
                    }
                    Ok(object.key)
                };
                claim.check(&mut paths)?.iter().map(key).collect()
            }
            _ => Ok(Vec::new()),
        }
    }

    fn delete(&self, keys: Vec<Path>) -> Result<()> {
        let deletions = self.location.store.delete_stream(futures::stream::iter(keys).map(Ok).boxed());
        block_on(async move { deletions.try_collect::<Vec<_>>().await.map(drop).map_err(explain) })
    }
}

/// Another key in the same bucket.
fn at(location: &Location, key: &str) -> Result<Location> {
    Ok(Location { key: Path::parse(key).map_err(|error| invalid!("{error}"))?, ..location.clone() })
}

/// Credentials are often good for one prefix only, so a refusal to list above it is no error.
fn refuse_delta_table(location: &Location) -> Result<()> {
    let key = format!("{}/", location.key);
    let tables: Vec<&str> = std::iter::once("").chain(key.match_indices('/').map(|(slash, _)| &key[..slash])).collect();
    let check = |table: &&str| match at(location, &format!("{table}/{DELTA_LOG}")).and_then(|log| log.list(1)) {
        Ok(objects) if !objects.is_empty() => Err(in_delta_table(&location.url(&at(location, table)?.key))),
        _ => Ok(()),
    };
    pool::map(&tables, 8, 1, check).map(drop)
}

fn upload(Location { store, key, .. }: Location, output: &Output) -> Result<Upload> {
    let mut upload =
        block_on(async move { Ok(Upload { parts: Some(store.put_multipart(&key).await.map_err(explain)?), key }) })?;
    let parts = upload.parts.as_mut().expect("it has just begun");
    let (file, part_bytes) = (std::fs::File::open(output.path())?, PART_BYTES.max(output.size().div_ceil(MOST_PARTS)));
    let wait = |part: JoinHandle<Result<()>>| block_on(async move { part.await.map_err(|error| invalid!("{error}"))? });
    let mut sending = VecDeque::new();
    for start in (0..output.size()).step_by(part_bytes as usize) {
        let mut bytes = Vec::with_capacity(part_bytes.min(output.size() - start) as usize);
        (&file).take(part_bytes).read_to_end(&mut bytes)?;
        let (charge, part) = (WRITERS.charge(bytes.len()), parts.put_part(bytes.into()));
        sending.push_back(pool::io_runtime().spawn(async move {
            let _charge = charge;
            part.await.map_err(explain)
        }));
        if sending.len() == PARTS_AT_ONCE {
            sending.pop_front().map(wait).transpose()?;
        }
    }
    sending.into_iter().try_for_each(wait)?;
    std::fs::remove_file(output.path())?;
    Ok(upload)
}

async fn complete(mut upload: Upload) -> Result<()> {
    if let Some(parts) = &mut upload.parts {
        parts.complete().await.map_err(explain)?;
    }
    upload.parts = None;
    Ok(())
}

impl Target for Remote {
    fn output(&mut self) -> Result<Output> {
        self.staging.output(false)
    }

    fn seal(&mut self, path: &str, output: Output) -> Result<()> {
        let location = self.below(path)?;
        let cost =
            (output.size() as usize).clamp(UPLOADING_BYTES / REMOTE_CONCURRENCY, PARTS_AT_ONCE * PART_BYTES as usize);
        self.uploading.push(cost, Task::transfer(move || upload(location, &output)));
        while let Some(upload) = self.uploading.next_due()? {
            self.uploaded.push(upload);
        }
        Ok(())
    }

    fn publish(mut self: Box<Self>) -> Result<Option<Vec<u8>>> {
        while let Some(upload) = self.uploading.oldest()? {
            self.uploaded.push(upload);
        }
        let replaced = self.check()?;
        let keys: Vec<Path> = self.uploaded.iter().map(|upload| upload.key.clone()).collect();
        // Every request is waited for, so that none can land after the objects are taken back.
        let completions: Vec<_> = self.uploaded.drain(..).map(complete).collect();
        let completions = futures::stream::iter(completions).buffer_unordered(REMOTE_CONCURRENCY);
        let completed =
            block_on(async move { completions.collect::<Vec<_>>().await.into_iter().collect::<Result<()>>() });
        if completed.is_err() && matches!(self.kind, Kind::Prefix(_)) {
            let _ = self.delete(keys);
        }
        completed?;
        self.delete(replaced).map_err(|error| {
            invalid!("the new objects are in place, but not all old ones could be removed: {error}")
        })?;
        Ok(None)
    }
}
