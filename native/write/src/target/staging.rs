//! A hidden directory for files that are not whole yet. They have no data file's extension, so
//! even a reader that looks into hidden directories leaves them alone.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ex_arrow_scan::Result;

use crate::encode::Output;

const PREFIX: &str = ".ex_arrow-";
const LOCK: &str = "lock";
/// A younger lock file may be one that is about to be locked.
const GRACE: Duration = Duration::from_secs(60);

/// Removed on drop.
pub(super) struct Staging {
    path: PathBuf,
    /// Tells [`sweep`] that the write is alive. The system lets go of it when the VM dies.
    lock: Option<File>,
    files: usize,
}

impl Staging {
    pub fn create(within: &Path) -> Result<Self> {
        fs::create_dir_all(within)?;
        let path = within.join(format!("{PREFIX}{}", uuid::Uuid::new_v4().simple()));
        DirBuilder::new().mode(0o700).create(&path)?;
        let mut staging = Self { path, lock: None, files: 0 };
        // Where files cannot be locked, a sweep cannot lock this one either, and leaves it.
        let _ = staging.lock.insert(File::create_new(staging.path.join(LOCK))?).try_lock();
        Ok(staging)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn output(&mut self, will_be_synced: bool) -> Result<Output> {
        self.files += 1;
        Ok(Output::create(self.path.join(format!("{}.tmp", self.files)), will_be_synced)?)
    }

    /// False if `directory` is on another mount, or may not be written.
    pub fn move_into(&mut self, directory: &Path) -> bool {
        let moved = directory.join(self.path.file_name().unwrap_or_default());
        fs::rename(&self.path, &moved).map(|()| self.path = moved).is_ok()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // Over NFS, a directory with an open file in it cannot be removed.
        self.lock = None;
        let _ = fs::remove_dir_all(&self.path);
    }
}

pub(super) fn is_staging(name: &std::ffi::OsStr) -> bool {
    name.to_str()
        .and_then(|name| name.strip_prefix(PREFIX))
        .is_some_and(|id| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Removes what writes that were killed left in `directory`, as far as it can.
pub(super) fn sweep(directory: &Path) {
    let abandoned = |staging: &Path| {
        let lock = File::options().write(true).open(staging.join(LOCK)).ok()?;
        (lock.metadata().ok()?.modified().ok()?.elapsed().ok()? > GRACE).then_some(())?;
        lock.try_lock().ok()
    };
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if is_staging(&entry.file_name()) && abandoned(&entry.path()).is_some() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
