//! Whether a write may go ahead, given what is at its target.

use ex_arrow_scan::discover::format_of_name;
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
}

impl Claim {
    pub fn new(mode: Mode, options: &Options) -> Self {
        Self { mode, format: options.format.name(), keys: options.partition_by.clone() }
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
                    // Hive names its files without an extension.
                    let is_data = matches!(format, Some("parquet" | "ipc" | "csv" | "ndjson")) || !name.contains('.');
                    if !(is_data || is_hidden)
                        || directories().any(|directory| directory.starts_with('.') && !directory.contains("staging"))
                    {
                        bail!(
                            "mode: :overwrite would delete {path}, which is not a dataset's file; move it away, or write to another directory"
                        );
                    }
                    replaced.push(path.clone());
                }
                _ => {}
            }
        }
        Ok(replaced)
    }
}
