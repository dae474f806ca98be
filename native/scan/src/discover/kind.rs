//! Which listed files hold data, and in which format.
//!
//! A file that may be data is read, or is an error that names it. Passed over are only side files,
//! files that do not start as the dataset's binary format does, and, when the user has named a
//! format, the files of another.

use std::sync::Arc;

use super::OpenOptions;
use super::signs::{extension, format_of_name, formats_of_bytes, is_side_file};
use crate::counters::Run;
use crate::dataset::Fragment;
use crate::storage::remote::is_remote;
use crate::{Error, Result, bail, invalid};

/// Where no name tells the format, so many files are looked into for it.
const SNIFFED_FILES: usize = 16;

fn is_text(format: &str) -> bool {
    matches!(format, "csv" | "ndjson")
}

/// Extensions that tell the format of text, but are notes or manifests beside binary files.
fn likely_format(path: &str) -> Option<&'static str> {
    match extension(path)?.as_str() {
        "txt" | "dat" | "tbl" => Some("csv"),
        "json" | "log" => Some("ndjson"),
        _ => None,
    }
}

fn several_formats(first: &Fragment, other: &Fragment) -> Error {
    invalid!(
        "the files are of several formats, such as {} and {}; choose one with the :format option",
        first.path,
        other.path
    )
}

fn guess_format(files: &[Fragment], is_explicit: bool, options: &OpenOptions, run: &Arc<Run>) -> Result<&'static str> {
    let mut named = files.iter().filter_map(|file| Some((file, format_of_name(&file.path)?)));
    if let Some((first, format)) = named.next() {
        return named
            .find(|(_, other)| *other != format)
            .map_or(Ok(format), |(other, _)| Err(several_formats(first, other)));
    }
    let paths = files.iter().take(SNIFFED_FILES).map(|file| file.path.clone()).collect();
    let by_bytes = formats_of_bytes(paths, &options.storage, run)?.into_iter().flatten().next();
    let by_name =
        files.iter().find_map(|file| likely_format(&file.path)).filter(|format| is_explicit || *format == "ndjson");
    Ok(by_bytes.or(by_name).unwrap_or("parquet"))
}

/// `listed` is sorted. `is_explicit` says that the user named each file, so that none is passed over.
pub(super) fn choose(
    listed: Vec<Fragment>,
    is_explicit: bool,
    options: &OpenOptions,
    run: &Arc<Run>,
) -> Result<(String, Vec<Fragment>)> {
    let is_listed = |path: &str| listed.binary_search_by(|file| file.path.as_str().cmp(path)).is_ok();
    let may_be_data = |file: &&Fragment| is_explicit || (file.size > 0 && !is_side_file(&file.path, is_listed));
    let mut files: Vec<Fragment> = listed.iter().filter(may_be_data).cloned().collect();
    let format = options.format.as_deref().map_or_else(|| guess_format(&files, is_explicit, options, run), Ok)?;
    // Text without bytes has no rows, but any other file without bytes was cut short.
    if let Some(empty) = files.iter().find(|file| file.size == 0).filter(|_| !is_text(format) || files.len() == 1) {
        bail!("{}: the file is empty", empty.path);
    }
    files.retain(|file| file.size > 0);

    // In a store each look costs a request, so there only what may be passed over is looked at.
    let has_named = files.iter().any(|file| format_of_name(&file.path).is_some());
    let is_doubtful = |path: &str| match format_of_name(path) {
        Some(named) => is_explicit && named == "sqlite" && format != named,
        None => !is_remote(path) || (!is_explicit && (has_named || extension(path).is_some())),
    };
    let doubtful = files.iter().map(|file| file.path.clone()).filter(|path| is_doubtful(path)).collect();
    let mut by_bytes = formats_of_bytes(doubtful, &options.storage, run)?.into_iter();

    let mut chosen: Vec<Fragment> = Vec::with_capacity(files.len());
    for file in &files {
        let looked = is_doubtful(&file.path).then(|| by_bytes.next().flatten());
        let is_json = is_text(format) && extension(&file.path).is_some_and(|extension| extension == "json");
        let known = looked.flatten().or(format_of_name(&file.path)).or(is_json.then_some("ndjson"));
        match known {
            Some("sqlite") if is_explicit && format != "sqlite" && looked.flatten().is_some() => {
                bail!("{}: this is a SQLite database, not {format}", file.path)
            }
            _ if is_explicit => {}
            Some(other) if other != format && is_text(format) && options.format.is_none() => {
                let first = files.iter().find(|file| format_of_name(&file.path) == Some(format));
                return Err(several_formats(first.unwrap_or(&files[0]), file));
            }
            Some(other) if other != format => continue,
            None if looked.is_some() && !is_text(format) => continue,
            _ => {}
        }
        chosen.push(file.clone());
    }
    Ok((format.to_owned(), chosen))
}
