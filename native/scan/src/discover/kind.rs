//! Which listed files hold data, and in which format.

use std::sync::Arc;

use super::OpenOptions;
use crate::counters::Run;
use crate::dataset::Fragment;
use crate::{Result, bail};

fn extension(path: &str) -> Option<String> {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let name = [".gz", ".gzip", ".zst", ".zstd"].iter().find_map(|codec| name.strip_suffix(codec)).unwrap_or(&name);
    name.rsplit_once('.').map(|(_, extension)| extension.to_owned())
}

/// The format that a file's extension stands for, in any letter case and before `.gz` or `.zst`.
pub fn format_of_name(path: &str) -> Option<&'static str> {
    Some(match extension(path)?.as_str() {
        "parquet" | "parq" | "pq" | "pqt" => "parquet",
        "arrow" | "arrows" | "ipc" | "feather" => "ipc",
        "csv" | "tsv" | "psv" | "tab" => "csv",
        "ndjson" | "jsonl" => "ndjson",
        "sqlite" | "sqlite3" | "db" => "sqlite",
        "tif" | "tiff" | "geotiff" => "tiff",
        _ => return None,
    })
}

/// Names that are data in a dataset of text files, but notes or manifests in any other.
fn text_format_of_name(path: &str) -> Option<&'static str> {
    match extension(path)?.as_str() {
        "txt" | "dat" | "tbl" => Some("csv"),
        "json" | "log" => Some("ndjson"),
        _ => None,
    }
}

/// Notes, markers and the side files of SQLite, which must not even be opened: closing one
/// would drop the locks of a running scan.
fn is_documentation(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let stem = name.split('.').next().unwrap_or(&name);
    ["readme", "license", "licence", "notice", "changelog", "manifest", "makefile"].contains(&stem)
        || stem.starts_with('_')
        || ["-wal", "-shm", "-journal"].iter().any(|suffix| name.ends_with(suffix))
}

fn format_of_bytes(file: &Fragment, options: &OpenOptions, run: &Arc<Run>) -> Result<Option<&'static str>> {
    let opened = options.storage.open(&file.path, run)?;
    let start = opened.read(0..opened.size().min(16)).map_err(|error| error.in_file(&file.path))?;
    let marks: [(&[u8], &str); 9] = [
        (b"PAR1", "parquet"),
        (b"PARE", "parquet"),
        (b"ARROW1", "ipc"),
        (b"\xff\xff\xff\xff", "ipc"),
        (b"SQLite format 3\0", "sqlite"),
        (b"II*\0", "tiff"),
        (b"MM\0*", "tiff"),
        (b"II+\0", "tiff"),
        (b"MM\0+", "tiff"),
    ];
    Ok(marks.iter().find(|(mark, _)| start.starts_with(mark)).map(|(_, format)| *format))
}

pub(super) fn choose(
    files: Vec<Fragment>,
    is_explicit: bool,
    options: &OpenOptions,
    run: &Arc<Run>,
) -> Result<(String, Vec<Fragment>)> {
    let named: Vec<_> = files.iter().map(|file| format_of_name(&file.path)).collect();
    let format = match (&options.format, named.iter().position(Option::is_some)) {
        (Some(format), _) => format.as_str(),
        (None, Some(first)) => {
            if let Some(other) = named.iter().position(|format| format.is_some() && *format != named[first]) {
                bail!(
                    "the files are of several formats, such as {} and {}; choose one with the :format option",
                    files[first].path,
                    files[other].path
                );
            }
            named[first].unwrap_or_default()
        }
        (None, None) => {
            let mut candidates = files.iter().filter(|file| is_explicit || !is_documentation(&file.path));
            let by_bytes = candidates
                .clone()
                .take(16)
                .find_map(|file| format_of_bytes(file, options, run).transpose())
                .transpose()?;
            let by_name = candidates
                .find_map(|file| text_format_of_name(&file.path))
                .filter(|format| is_explicit || *format == "ndjson");
            by_bytes.or(by_name).unwrap_or("parquet")
        }
    };
    let is_text = matches!(format, "csv" | "ndjson");
    let has_named = named.contains(&Some(format));
    let mut chosen = Vec::with_capacity(files.len());
    for (file, named) in files.into_iter().zip(named) {
        let is_data = match named {
            _ if is_explicit => true,
            Some(named) => named == format,
            None if is_documentation(&file.path) => false,
            None if extension(&file.path).is_none() => true,
            None if is_text => text_format_of_name(&file.path) == Some(format) && (!has_named || format == "ndjson"),
            // An overview or a mask is a TIFF too, but not another raster.
            None => format != "tiff" && format_of_bytes(&file, options, run)? == Some(format),
        };
        if is_data {
            chosen.push(file);
        }
    }
    Ok((format.to_owned(), chosen))
}
