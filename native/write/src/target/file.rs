//! One local file, which appears or is replaced by a rename.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ex_arrow_scan::{Result, bail};
use tempfile::TempPath;

use super::Target;
use super::claim::file_exists;
use super::staging::Staging;
use super::tree::{self, parent, sync};
use crate::encode::Output;
use crate::options::Mode;

pub(crate) struct LocalFile {
    path: PathBuf,
    mode: Mode,
    staged: PathBuf,
    staging: Staging,
}

impl LocalFile {
    pub fn new(path: &str, mode: Mode) -> Result<Self> {
        let path = tree::resolve(path)?;
        tree::refuse_delta_table(&path)?;
        match fs::metadata(&path) {
            Ok(found) if found.is_dir() => {
                bail!("this is a directory; name a file, or write a dataset with Dataset.write/3")
            }
            Ok(found) if !found.is_file() => bail!("this is not a regular file"),
            Ok(_) if mode == Mode::Error => return Err(file_exists()),
            _ => {}
        }
        Ok(Self { staging: Staging::create(parent(&path))?, path, mode, staged: PathBuf::new() })
    }

    /// Publishes `staged` unless a file is there, and tells whether it did.
    pub fn create_from(&self, staged: &Path) -> Result<bool> {
        if self.path.exists() {
            return Ok(false);
        }
        sync(staged)?;
        let mut staged = TempPath::try_from_path(staged)?;
        staged.disable_cleanup(true);
        match staged.persist_noclobber(&self.path) {
            Ok(()) => sync(parent(&self.path)).map(|()| true),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(failure) => Err(failure.error.into()),
        }
    }
}

impl Target for LocalFile {
    fn output(&mut self) -> Result<Output> {
        self.staging.output(true)
    }

    fn seal(&mut self, _path: &str, output: Output) -> Result<()> {
        self.staged = output.path().to_owned();
        Ok(())
    }

    fn publish(self: Box<Self>) -> Result<Option<Vec<u8>>> {
        if self.mode == Mode::Error {
            return if self.create_from(&self.staged)? { Ok(None) } else { Err(file_exists()) };
        }
        sync(&self.staged)?;
        if let Ok(old) = fs::metadata(&self.path) {
            fs::set_permissions(&self.staged, old.permissions())?;
        }
        fs::rename(&self.staged, &self.path)?;
        sync(parent(&self.path)).map(|()| None)
    }
}
