//! Looking at, moving and syncing trees of local files.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ex_arrow_scan::node::pool;
use ex_arrow_scan::{Result, invalid};
use walkdir::WalkDir;

use super::claim::{DELTA_LOG, in_delta_table};
use super::staging::is_staging;

/// Follows links, so that a write replaces what a link leads to and not the link.
pub(super) fn resolve(path: &str) -> Result<PathBuf> {
    let mut path = PathBuf::from(path);
    match fs::canonicalize(&path) {
        Ok(real) => path = real,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            while let Ok(target) = fs::read_link(&path) {
                path = parent(&path).join(target);
            }
        }
        Err(error) => return Err(error.into()),
    }
    Ok(path)
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn refuse_delta_table(path: &Path) -> Result<()> {
    match path.ancestors().find(|directory| directory.join(DELTA_LOG).is_dir()) {
        Some(table) => Err(in_delta_table(&table.to_string_lossy())),
        None => Ok(()),
    }
}

/// The files and links below `root`, relative to it, but for those of writes under way.
pub(super) fn files_below(root: &Path) -> impl Iterator<Item = Result<String>> {
    let entries = WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| !is_staging(entry.file_name()));
    entries.filter_map(move |entry| match entry {
        Ok(entry) if entry.file_type().is_dir() => None,
        Ok(entry) => Some(Ok(entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().into_owned())),
        Err(error) if error.io_error().is_some_and(|error| error.kind() == ErrorKind::NotFound) => None,
        Err(error) => Some(Err(invalid!("{error}"))),
    })
}

/// The directories that lead to relative `paths`, each after its parent.
pub(super) fn directories_of<'a>(paths: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    paths.flat_map(|path| path.match_indices('/').map(move |(slash, _)| &path[..slash])).collect()
}

/// Some file systems cannot sync a directory, and say so with `EINVAL`.
pub(super) fn sync(path: &Path) -> Result<()> {
    match File::open(path).and_then(|file| file.sync_all()) {
        Err(error)
            if path.is_dir()
                && matches!(
                    error.kind(),
                    ErrorKind::InvalidInput | ErrorKind::Unsupported | ErrorKind::PermissionDenied
                ) =>
        {
            Ok(())
        }
        synced => Ok(synced?),
    }
}

pub(super) fn sync_directories(root: &Path, below: &BTreeSet<&str>) -> Result<()> {
    let directories: Vec<PathBuf> =
        below.iter().map(|directory| root.join(directory)).chain([root.to_owned()]).collect();
    pool::map(&directories, 16, 4, |directory| sync(directory)).map(drop)
}

/// Swaps two directories in one step, where the system and the file system can.
pub(super) fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    let (first, second) = (CString::new(first.as_os_str().as_bytes())?, CString::new(second.as_os_str().as_bytes())?);
    // SAFETY: both paths are C strings that outlive the call.
    #[cfg(target_os = "linux")]
    let status = unsafe {
        libc::syscall(
            libc::SYS_renameat2,
            libc::AT_FDCWD,
            first.as_ptr(),
            libc::AT_FDCWD,
            second.as_ptr(),
            libc::RENAME_EXCHANGE,
        )
    };
    // SAFETY: as above.
    #[cfg(target_os = "macos")]
    let status = unsafe { libc::renamex_np(first.as_ptr(), second.as_ptr(), libc::RENAME_SWAP) };
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let status = -1;
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
