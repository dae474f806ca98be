//! Whether a write may go ahead, given what is at its target.

use std::path::Path;
use std::sync::Arc;

use ex_arrow_scan::discover::signs::{format_of_name, formats_of_bytes, is_marker};
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::{Error, Result, bail, invalid};
use percent_encoding::percent_decode_str;

use crate::options::{Mode, Options};

pub(super) const DELTA_LOG: &str = "_delta_log";

pub(super) fn in_delta_table(table: &str) -> Error {
    invalid!(
        "{table} is a Delta table, and files that are not in its log would be ignored or removed; use ExArrow.Delta.write/3"
    )
}

pub(super) fn file_exists() -> Error {
    invalid!("the file already exists; use mode: :overwrite to replace it")
}

#[derive(Clone)]
pub(crate) struct Claim {
    pub(super) mode: Mode,
    format: &'static str,
    keys: Vec<String>,
    root: String,
    storage: Storage,
}

impl Claim {
    pub fn new(root: &str, storage: &Storage, mode: Mode, options: &Options) -> Self {
        let (root, keys) = (root.trim_end_matches('/').to_owned(), options.partition_by.clone());
        Self { mode, format: options.format.name(), keys, root, storage: storage.clone() }
    }

    /// `existing` are the files at the target, relative to it. Gives those that the write replaces.
    pub(super) fn check(&self, existing: &mut dyn Iterator<Item = Result<String>>) -> Result<Vec<String>> {
        let mut replaced = Vec::new();
        for path in existing {
            let path = path?;
            let (directories, name) = path.rsplit_once('/').unwrap_or(("", &path));
            let directories = || directories.split('/');
            if directories().any(|directory| directory == DELTA_LOG) {
                return Err(in_delta_table(path.split(DELTA_LOG).next().unwrap_or_default()));
            }
            let is_hidden = name.starts_with(['.', '_'])
                || directories().any(|directory| {
                    directory.starts_with('.') || (directory.starts_with('_') && !directory.contains('='))
                });
            let format = format_of_name(name);
            match self.mode {
                Mode::Error if !is_hidden => bail!(
                    "the directory already exists and holds data, such as {path}; use mode: :append or mode: :overwrite"
                ),
                Mode::Append if !is_hidden && let Some(format) = format => {
                    let keys: Vec<_> = directories()
                        .filter_map(|directory| directory.split_once('='))
                        .map(|(key, _)| percent_decode_str(key).decode_utf8_lossy())
                        .collect();
                    if format != self.format {
                        bail!(
                            "cannot append {} files to {format} files, such as {path}; use format: :{format}",
                            self.format
                        );
                    } else if keys != self.keys {
                        bail!(
                            "cannot append with other partition keys than those of {path}; use partition_by: {keys:?}"
                        );
                    }
                    break;
                }
                Mode::Overwrite => {
                    // A hidden directory is some program's own, as `.git` is, unless an engine stages its files there.
                    if directories().any(|directory| directory.starts_with('.') && !directory.contains("staging")) {
                        return Err(would_delete(&path));
                    }
                    replaced.push(path.clone());
                }
                _ => {}
            }
        }
        self.check_all_are_data(&replaced)?;
        Ok(replaced)
    }

    /// Hive names its files without an extension, so those are known by their first bytes.
    fn check_all_are_data(&self, paths: &[String]) -> Result<()> {
        let is_data = |format: Option<&str>| matches!(format, Some("parquet" | "ipc" | "csv" | "ndjson"));
        // Of a partition that is a link to a directory, only the link goes.
        let is_linked_partition = |path: &str| {
            path.rsplit('/').next().is_some_and(|name| name.contains('=')) && Path::new(&self.root).join(path).is_dir()
        };
        let unnamed: Vec<&String> = paths
            .iter()
            .filter(|path| !is_data(format_of_name(path)) && !is_marker(path) && !is_linked_partition(path))
            .collect();
        // A few at a time, so that a directory of other things is refused at once.
        for paths in unnamed.chunks(64) {
            let whole = paths.iter().map(|path| format!("{}/{path}", self.root)).collect();
            let formats = formats_of_bytes(whole, &self.storage, &Arc::default())
                .map_err(|error| invalid!("mode: :overwrite cannot tell whether it may delete {error}"))?;
            if let Some(other) = formats.into_iter().position(|format| !is_data(format)) {
                return Err(would_delete(paths[other]));
            }
        }
        Ok(())
    }
}

fn would_delete(path: &str) -> Error {
    invalid!(
        "mode: :overwrite would delete {path}, which is not a dataset's file; move it away, or write to another directory"
    )
}
