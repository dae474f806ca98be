//! S3 and compatible object stores.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ClientOptions, GetOptions, GetRange, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use once_cell::sync::Lazy;
use quick_cache::sync::Cache;

use super::Storage;
use super::http::{Connector, SILENCE};
use crate::node::pool;
use crate::{Error, Result, bail, invalid};

const SCHEME: &str = "s3://";
/// Most footers fit in this, so that opening a file is one request.
const TAIL_BYTES: u64 = 16 << 10;
/// Longer ranges are fetched as several requests at once.
const REQUEST_BYTES: u64 = 8 << 20;

/// A request is not tried again this long after its start, so a silent store gets two tries.
const RETRY_WITHIN: Duration = Duration::from_secs(60);

type StoreKey = (String, Vec<(String, String)>);

/// A store keeps its connections and its credentials, so it is worth reusing.
static STORES: Lazy<Cache<StoreKey, Arc<dyn ObjectStore>>> = Lazy::new(|| Cache::new(64));

pub fn is_remote(path: &str) -> bool {
    path.starts_with(SCHEME)
}

/// An object, or a prefix, in a store.
#[derive(Clone)]
pub struct Location {
    pub store: Arc<dyn ObjectStore>,
    pub bucket: String,
    pub key: Path,
}

impl Location {
    /// The key in `url` is taken literally: a `%` in it is a `%` in the object's name.
    pub fn parse(url: &str, storage: &Storage) -> Result<Self> {
        let rest = url.strip_prefix(SCHEME).unwrap_or(url);
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            bail!("the bucket name is not valid; write s3://bucket/prefix, and give credentials in :storage");
        }
        let key = Path::parse(key).map_err(|error| invalid!("{error}"))?;
        Ok(Self { store: store(bucket, &storage.options)?, bucket: bucket.to_owned(), key })
    }

    pub fn url(&self, key: &Path) -> String {
        format!("{SCHEME}{}/{key}", self.bucket)
    }

    /// The object with exactly this key, if there is one.
    pub fn head(&self) -> Result<Option<ObjectMeta>> {
        let Self { store, key, .. } = self.clone();
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        pool::block_on(async move {
            match store.head(&key).await {
                Ok(meta) => Ok(Some(meta)),
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                // Amazon tells that a key is missing only to those who may list the whole bucket.
                Err(object_store::Error::PermissionDenied { .. }) if is_surely_missing(&store, &key).await => Ok(None),
                Err(error) => Err(explain(error)),
            }
        })
    }

    /// The first `most` objects below this prefix.
    pub fn list(&self, most: usize) -> Result<Vec<ObjectMeta>> {
        let Self { store, key, .. } = self.clone();
        pool::block_on(async move { store.list(Some(&key)).take(most).try_collect().await.map_err(explain) })
    }

    pub(super) fn tail(&self) -> Result<(ObjectMeta, Bytes)> {
        let Self { store, key, .. } = self.clone();
        pool::block_on(async move {
            let options = GetOptions { range: Some(GetRange::Suffix(TAIL_BYTES)), ..GetOptions::default() };
            let answer = store.get_opts(&key, options).await.map_err(explain)?;
            Ok((answer.meta.clone(), answer.bytes().await.map_err(explain)?))
        })
    }

    pub(super) fn read(&self, e_tag: &Option<String>, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let request = |range: Range<u64>| {
            let (Self { store, key, .. }, if_match) = (self.clone(), e_tag.clone());
            async move {
                let options = GetOptions { range: Some(range.into()), if_match, ..GetOptions::default() };
                store.get_opts(&key, options).await?.bytes().await
            }
        };
        let fetch = |range: &Range<u64>| {
            let starts = range.clone().step_by(REQUEST_BYTES as usize);
            let parts: Vec<_> = starts.map(|start| request(start..range.end.min(start + REQUEST_BYTES))).collect();
            async move {
                let mut parts: Vec<Bytes> =
                    futures::stream::iter(parts).buffered(8).try_collect().await.map_err(explain)?;
                Ok(if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() })
            }
        };
        let fetches: Vec<_> = ranges.iter().map(fetch).collect();
        pool::block_on(futures::stream::iter(fetches).buffered(pool::REMOTE_CONCURRENCY).try_collect())
    }
}

/// Whether a listing of the key's directory, from just before the key, passes its place without it.
async fn is_surely_missing(store: &Arc<dyn ObjectStore>, key: &Path) -> bool {
    let (directory, name) = key.as_ref().rsplit_once('/').unwrap_or(("", key.as_ref()));
    let mut before = key.to_string();
    before.pop();
    let directory = Path::parse(directory).unwrap_or_default();
    let offset = Path::parse(before).ok().filter(|_| name.len() > 1).unwrap_or_else(|| directory.clone());
    let mut listed = store.list_with_offset(Some(&directory), &offset);
    loop {
        match listed.next().await {
            Some(Ok(object)) if object.location.as_ref() < key.as_ref() => {}
            Some(Ok(object)) => return object.location != *key,
            Some(Err(_)) => return false,
            None => return true,
        }
    }
}

/// Words a store's error. The body of a refusal can quote the access key, so it is left out.
pub fn explain(error: object_store::Error) -> Error {
    use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};
    match error {
        NotFound { path, .. } if path.contains(char::REPLACEMENT_CHARACTER) => {
            invalid!("the object's key has a control character or an empty part, which cannot be requested; rename it")
        }
        NotFound { .. } => Error::Missing("the object does not exist"),
        Precondition { .. } => invalid!("the object was changed or replaced during the scan"),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            invalid!("access was denied; check the credentials in :storage or the environment")
        }
        other => {
            let text = other.to_string();
            let (summary, body) = text.split_once('<').unwrap_or((&text, ""));
            match body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')) {
                Some(("NoSuchBucket", _)) => invalid!("the bucket does not exist"),
                Some((code, _)) => invalid!("{summary}{code}"),
                None => invalid!("{summary}"),
            }
        }
    }
}

fn store(bucket: &str, options: &[(String, String)]) -> Result<Arc<dyn ObjectStore>> {
    let mut settings = Vec::new();
    // Credentials are taken whole from one place, so a token of the environment never joins given keys.
    let has_own_keys = options.iter().any(|(name, _)| name == "access_key_id");
    let has_own_endpoint = options.iter().any(|(name, _)| name == "endpoint");
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
            && name.starts_with("AWS_")
            && !value.trim().is_empty()
            && !(has_own_keys && name.ends_with("TOKEN"))
            && !(has_own_endpoint && name.contains("ENDPOINT"))
        {
            settings.push((name.to_ascii_lowercase(), value.to_owned()));
        }
    }
    settings.extend_from_slice(options);
    STORES.get_or_insert_with(&(bucket.to_owned(), settings.clone()), || {
        let retry = RetryConfig { max_retries: 5, retry_timeout: RETRY_WITHIN, ..RetryConfig::default() };
        let client = ClientOptions::new().with_timeout_disabled().with_read_timeout(SILENCE);
        let mut builder =
            AmazonS3Builder::new().with_retry(retry).with_client_options(client).with_http_connector(Connector);
        for (name, value) in &settings {
            let name = if name == "anonymous" { "skip_signature" } else { name };
            if let Ok(key) = name.parse::<AmazonS3ConfigKey>() {
                builder = builder.with_config(key, value);
            }
            if name.contains("endpoint") && value.contains('@') {
                bail!("the endpoint has credentials in its URL, where errors would show them; give them as keys");
            }
            if name.contains("endpoint") && value.starts_with("http://") {
                builder = builder.with_allow_http(true);
            }
        }
        let _runtime = pool::io_runtime().enter();
        Ok(Arc::new(builder.with_bucket_name(bucket).build().map_err(explain)?) as Arc<dyn ObjectStore>)
    })
}
