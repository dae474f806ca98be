//! What a file's name and its first bytes tell of its contents.

use std::sync::Arc;

use crate::Result;
use crate::counters::Run;
use crate::dataset::map_files;
use crate::storage::remote::is_remote;
use crate::storage::{Storage, apart};

/// The extensions of a file that is compressed as a whole.
pub const CODECS: [&str; 6] = [".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz"];

const IPC_STREAM: &[u8] = b"\xff\xff\xff\xff";

const MARKS: [(&[u8], &str); 10] = [
    (b"PAR1", "parquet"),
    (b"PARE", "parquet"),
    (b"ARROW1", "ipc"),
    (b"FEA1", "ipc"),
    (IPC_STREAM, "ipc"),
    (apart::SQLITE_MARK, "sqlite"),
    (b"II*\0", "tiff"),
    (b"MM\0*", "tiff"),
    (b"II+\0", "tiff"),
    (b"MM\0+", "tiff"),
];

fn lowercase_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase()
}

/// The extension before a codec's, and before the number or date that log rotation adds.
pub fn extension(path: &str) -> Option<String> {
    let name = lowercase_name(path);
    let mut name = name.as_str();
    loop {
        let uncompressed = CODECS.iter().find_map(|codec| name.strip_suffix(codec));
        let numbered =
            name.rsplit_once(['.', '-', '_']).filter(|(_, number)| number.bytes().all(|byte| byte.is_ascii_digit()));
        match uncompressed.or(numbered.map(|(rest, _)| rest)) {
            Some(rest) => name = rest,
            None => return name.rsplit_once('.').map(|(_, extension)| extension.to_owned()),
        }
    }
}

/// The format that a file's extension stands for, in any letter case.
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

/// What writers and file managers leave among a dataset's files. It is of no use without them.
pub fn is_marker(path: &str) -> bool {
    let name = lowercase_name(path);
    ["_success", "_metadata", "_common_metadata", ".ds_store", "thumbs.db", ".keep", ".gitkeep"]
        .contains(&name.as_str())
        || ["_started_", "_committed_"]
            .contains(&name.trim_end_matches(|last: char| last.is_ascii_digit()).trim_end_matches("vacuum"))
        || name.starts_with("._")
        || [".crc", "_$folder$"].iter().any(|suffix| name.ends_with(suffix))
}

/// Markers, notes, checksums, and the companions of an export, a raster or a database.
pub(super) fn is_side_file(path: &str, is_listed: impl Fn(&str) -> bool) -> bool {
    const NOTES: [&str; 3] = ["readme", "license", "licence"];
    // In another letter case, some of these could name a table.
    const NAMES: [&str; 6] = ["NOTICE", "CHANGELOG", "Makefile", "manifest", ".gitignore", "desktop.ini"];
    const ENDINGS: [&str; 8] = [".md", ".rst", ".md5", ".sha256", ".csvt", ".csv.metadata", ".ovr", ".msk"];
    let name = lowercase_name(path);
    is_marker(path)
        || NOTES.contains(&name.strip_suffix(".txt").unwrap_or(&name))
        || path.rsplit('/').next().is_some_and(|name| NAMES.contains(&name))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || ["-wal", "-shm", "-journal"].iter().filter_map(|ending| path.strip_suffix(ending)).any(is_listed)
}

/// The binary format, if any, with whose mark each file starts.
pub fn formats_of_bytes(paths: Vec<String>, storage: &Storage, run: &Arc<Run>) -> Result<Vec<Option<&'static str>>> {
    let start = |path: &String| {
        let file = storage.open(path, run)?;
        file.read(0..file.size().min(apart::START_BYTES)).map(Vec::from).map_err(|error| error.in_file(path))
    };
    let starts = match paths.first() {
        None => Vec::new(),
        Some(first) if is_remote(first) || storage.bytes.is_some() => map_files(first, &paths, start)?,
        // Any of them may be a database that the VM has open.
        Some(_) => apart::read_starts(paths)?,
    };
    let format = |start: Vec<u8>| {
        let (mark, format) = MARKS.iter().find(|(mark, _)| start.starts_with(mark))?;
        if *mark == IPC_STREAM {
            // The length of the schema follows. It is padded to 8 bytes, and far below 256 MiB.
            let length = u32::from_le_bytes(*start[mark.len()..].first_chunk()?);
            return (length.is_multiple_of(8) && (1..1 << 28).contains(&length)).then_some(*format);
        }
        // A header may start with `PARENT` or `PAR1,`. In a binary file, bytes that are no text follow.
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        (start.len() == mark.len() || !start.iter().all(is_text)).then_some(*format)
    };
    Ok(starts.into_iter().map(format).collect())
}
