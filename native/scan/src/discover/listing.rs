//! The files that a directory, a glob or a list stands for.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use hashbrown::HashMap;
use object_store::ObjectMeta;
use walkdir::WalkDir;

use super::{OpenOptions, Source};
use crate::counters::Run;
use crate::dataset::{Fragment, map_files};
use crate::storage::Storage;
use crate::storage::remote::{Location, is_remote};
use crate::{Error, Result, bail, invalid};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Directory,
    Glob,
    File,
    List,
}

pub(super) struct Listing {
    pub origin: Origin,
    /// The directory that holds all the files.
    pub base: String,
    pub files: Vec<Fragment>,
    /// The user named each file.
    pub is_explicit: bool,
    pub delta_log: Option<String>,
}

const DELTA_LOG: &str = "_delta_log";

enum Entry {
    File(u64),
    Directory,
    Missing,
}

pub(super) fn list(source: &Source, options: &OpenOptions, run: &Run) -> Result<Listing> {
    let storage = &options.storage;
    let mut walk = Walk { options, run, glob: None, delta_log: None, listed: None };
    let (origin, base, mut files) = match source {
        Source::Memory => (
            Origin::File,
            String::new(),
            vec![fragment("binary".to_owned(), storage.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64))],
        ),
        Source::Files(paths) => {
            let Some(first) = paths.first() else { bail!("the list of files is empty") };
            let file = |path: &String| match look_up(path, storage)? {
                Entry::File(size) => Ok(fragment(path.clone(), size)),
                Entry::Directory => bail!("{path} is a directory; a list may only name files"),
                Entry::Missing => bail!("{path} does not exist"),
            };
            (Origin::List, common_directory(paths).to_owned(), map_files(first, paths, file)?)
        }
        Source::Path(path) => {
            let path = if path == "/" { path } else { path.trim_end_matches('/') };
            match (walk.look_up(path)?, path.contains(GLOB_CHARACTERS)) {
                (Entry::File(size), _) => {
                    (Origin::File, parent(path).to_owned(), vec![fragment(path.to_owned(), size)])
                }
                (Entry::Directory, _) => (Origin::Directory, path.to_owned(), walk.below(path)?),
                (Entry::Missing, false) => bail!("{path} does not exist"),
                (Entry::Missing, true) => {
                    let base = glob_base(path, storage)?;
                    let pattern = GlobBuilder::new(&path[base.len() + 1..]).literal_separator(true).build();
                    walk.glob = Some(
                        pattern
                            .map_err(|error| {
                                invalid!("{path} does not exist, and is not a valid glob: {}", error.kind())
                            })?
                            .compile_matcher(),
                    );
                    (Origin::Glob, base.to_owned(), walk.below(base)?)
                }
            }
        }
    };
    let is_explicit = matches!(origin, Origin::File | Origin::List);
    files.sort_by(|left, right| left.path.cmp(&right.path));
    if !is_explicit && !is_remote(&base) && walk.delta_log.is_none() {
        let above = Path::new(&base)
            .ancestors()
            .take_while(|directory| directory.file_name().is_some_and(|name| name.to_string_lossy().contains('=')));
        walk.delta_log = above
            .filter_map(|directory| Some(directory.parent()?.join(DELTA_LOG)))
            .find(|log| log.is_dir())
            .map(|log| log.display().to_string());
    }
    Ok(Listing { origin, base, files, is_explicit, delta_log: walk.delta_log })
}

pub(super) fn list_directory(directory: &str, options: &OpenOptions, run: &Run) -> Result<Vec<Fragment>> {
    if !is_remote(directory) && !Path::new(directory).is_dir() {
        return Ok(Vec::new());
    }
    let mut files =
        Walk { options, run, glob: None, delta_log: None, listed: None }.below(directory.trim_end_matches('/'))?;
    files.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(files)
}

const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

/// The longest leading directories of a glob that exist as written.
fn glob_base<'a>(glob: &'a str, storage: &Storage) -> Result<&'a str> {
    let mut base = parent(glob);
    while base.contains(GLOB_CHARACTERS) && !matches!(look_up(base, storage)?, Entry::Directory) {
        base = parent(base);
    }
    if !base.is_empty() && matches!(look_up(base, storage)?, Entry::Missing) {
        bail!("{base} does not exist");
    }
    Ok(base)
}

fn fragment(path: String, size: u64) -> Fragment {
    Fragment { path, size, ..Fragment::default() }
}

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn common_directory(paths: &[String]) -> &str {
    paths.iter().fold(parent(&paths[0]), |mut common, path| {
        while !common.is_empty() && !path.strip_prefix(common).is_some_and(|rest| rest.starts_with('/')) {
            common = parent(common);
        }
        common
    })
}

fn look_up(path: &str, storage: &Storage) -> Result<Entry> {
    let look = || {
        if is_remote(path) {
            let location = Location::parse(path, storage)?;
            return remote_entry(location.head(), || Ok(!location.list(1)?.is_empty()));
        }
        match std::fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => Ok(Entry::Directory),
            Ok(metadata) if metadata.is_file() => Ok(Entry::File(metadata.len())),
            Ok(_) => bail!("this is neither a regular file nor a directory"),
            // A glob may be longer than a name can be.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
                ) =>
            {
                Ok(Entry::Missing)
            }
            Err(error) => Err(Error::from(error)),
        }
    };
    look().map_err(|error| error.in_file(path))
}

/// Credentials for `sales/*` may not ask about `sales`, so a prefix with objects outweighs a refusal.
fn remote_entry(object: Result<Option<ObjectMeta>>, has_objects: impl FnOnce() -> Result<bool>) -> Result<Entry> {
    match object {
        Ok(Some(object)) if object.size > 0 => Ok(Entry::File(object.size)),
        _ if has_objects()? => Ok(Entry::Directory),
        Ok(Some(_)) => Ok(Entry::File(0)),
        other => other.map(|_| Entry::Missing),
    }
}

struct Walk<'a> {
    options: &'a OpenOptions,
    run: &'a Run,
    /// Matches paths relative to the base. A directory that matches stands for all its files.
    glob: Option<GlobMatcher>,
    delta_log: Option<String>,
    /// The objects below the base, if finding it has listed them.
    listed: Option<Vec<ObjectMeta>>,
}

impl Walk<'_> {
    /// Asks a store for the object and for those below it at once, which saves two round trips.
    fn look_up(&mut self, path: &str) -> Result<Entry> {
        if !is_remote(path) {
            return look_up(path, &self.options.storage);
        }
        let mut look = || {
            let location = Location::parse(path, &self.options.storage)?;
            let (object, listed) = std::thread::scope(|scope| {
                let object = scope.spawn(|| location.head());
                let listed = location.list(usize::MAX);
                (object.join().expect("requests run on another thread"), listed)
            });
            remote_entry(object, || {
                self.listed = Some(listed?).filter(|listed| !listed.is_empty());
                Ok(self.listed.is_some())
            })
        };
        look().map_err(|error: Error| error.in_file(path))
    }
    fn below(&mut self, base: &str) -> Result<Vec<Fragment>> {
        let mut files = if is_remote(base) {
            self.objects(base)
        } else {
            self.local_files(if base.is_empty() { "/" } else { base })
        }
        .map_err(|error| error.in_file(base))?;
        if let Some(glob) = &self.glob {
            files.retain(|file| {
                Path::new(file.path[base.len()..].trim_start_matches('/'))
                    .ancestors()
                    .any(|path| !path.as_os_str().is_empty() && glob.is_match(path))
            });
        }
        Ok(files)
    }

    /// A directory such as `_id=7` is a partition, as it is for Spark.
    fn hides(&self, name: &str, is_directory: bool) -> bool {
        self.options.ignore_hidden
            && (name.starts_with('.') || (name.starts_with('_') && !(is_directory && name.contains('='))))
    }

    fn objects(&mut self, base: &str) -> Result<Vec<Fragment>> {
        let location = Location::parse(base, &self.options.storage)?;
        let mut files = Vec::new();
        for object in self.listed.take().map_or_else(|| location.list(usize::MAX), Ok)? {
            let path = location.url(&object.location);
            if let Some((table, _)) = path.split_once(&format!("/{DELTA_LOG}/")) {
                self.delta_log = Some(format!("{table}/{DELTA_LOG}"));
            }
            if !path[base.len()..].rsplit('/').enumerate().any(|(level, name)| self.hides(name, level > 0)) {
                files.push(fragment(path, object.size));
            }
        }
        Ok(files)
    }

    fn local_files(&mut self, base: &str) -> Result<Vec<Fragment>> {
        let real_base = std::fs::canonicalize(base)?;
        let (mut paths, mut has_links) = (Vec::new(), false);
        let mut entries = WalkDir::new(base).min_depth(1).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            self.run.check()?;
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error)
                    if error
                        .path()
                        .and_then(Path::file_name)
                        .is_some_and(|name| self.hides(&name.to_string_lossy(), false)) =>
                {
                    continue;
                }
                Err(error) => bail!("{error}"),
            };
            let (name, is_directory) = (entry.file_name().to_string_lossy(), entry.file_type().is_dir());
            if is_directory && name == DELTA_LOG {
                self.delta_log = Some(entry.path().display().to_string());
            }
            let leads_up =
                is_directory && entry.path_is_symlink() && real_base.starts_with(std::fs::canonicalize(entry.path())?);
            if leads_up || self.hides(&name, is_directory) {
                if is_directory {
                    entries.skip_current_dir();
                }
                continue;
            }
            has_links |= entry.path_is_symlink();
            if entry.file_type().is_file() {
                paths.push(
                    entry
                        .into_path()
                        .into_os_string()
                        .into_string()
                        .map_err(|path| invalid!("the path {path:?} is not UTF-8"))?,
                );
            }
        }
        if has_links {
            paths = without_aliases(paths, base, &real_base)?;
        }
        let sizes = map_files(base, &paths, |path| {
            Ok(std::fs::metadata(path).map_err(|error| Error::from(error).in_file(path))?.len())
        })?;
        Ok(paths.into_iter().zip(sizes).map(|(path, size)| fragment(path, size)).collect())
    }
}

/// Drops a path that leads through links to a file that is already listed, unless it gives that
/// file partition keys of its own.
fn without_aliases(paths: Vec<String>, base: &str, real_base: &Path) -> Result<Vec<String>> {
    let keys = |path: &str| {
        parent(&path[base.len()..]).split('/').filter(|name| name.contains('=')).map(str::to_owned).collect::<Vec<_>>()
    };
    let mut resolved = Vec::with_capacity(paths.len());
    for path in paths {
        let real = std::fs::canonicalize(&path)?;
        resolved.push((
            real != real_base.join(path[base.len()..].trim_start_matches('/')),
            std::cmp::Reverse(keys(&path).len()),
            path,
            real,
        ));
    }
    resolved.sort_unstable();
    let mut seen: HashMap<PathBuf, Vec<Vec<String>>> = HashMap::new();
    resolved.retain(|(_, _, path, real)| {
        let (own, others) = (keys(path), seen.entry(real.clone()).or_default());
        let is_alias = others.iter().any(|other| {
            own.iter().all(|key| other.contains(key))
                || (!other.is_empty() && other.iter().all(|key| own.contains(key)))
        });
        others.push(own);
        !is_alias
    });
    Ok(resolved.into_iter().map(|(_, _, path, _)| path).collect())
}
