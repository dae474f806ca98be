//! A local directory. The new tree is built out of sight and put in place in one step, unless
//! it has to join files that stay.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ex_arrow_scan::{Result, bail, invalid};

use super::staging::{Staging, sweep};
use super::tree::{self, directories_of, parent, sync, sync_directories};
use super::{Claim, Target};
use crate::encode::Output;
use crate::options::Mode;
use crate::task::{Task, Window};

const CONCURRENT_SYNCS: usize = 16;

pub(super) struct LocalDirectory {
    root: PathBuf,
    claim: Option<Claim>,
    /// The staging directory is beside the root, so the root itself can be replaced.
    is_beside: bool,
    /// Each file's place in the staging directory, and its path below the root.
    files: Vec<(PathBuf, String)>,
    syncing: Window<()>,
    staging: Staging,
}

impl LocalDirectory {
    pub fn new(root: &str, claim: Option<Claim>) -> Result<Self> {
        let root = tree::resolve(root)?;
        if root.exists() && !root.is_dir() {
            bail!(
                "the path already exists and is not a directory; a dataset is a directory, and ExArrow.write/3 writes one file"
            );
        }
        if let Some(claim) = &claim {
            check(&root, claim)?;
            sweep(parent(&root));
            sweep(&root);
        }
        let is_new = claim.is_some() && !root.exists();
        let mut staging = Staging::create(if is_new { parent(&root) } else { &root })?;
        // Replacing the VM's working directory would leave it in one that is gone.
        let is_in_use = || std::env::current_dir().is_ok_and(|current| current.starts_with(&root));
        let may_replace = claim.as_ref().is_some_and(|claim| claim.mode != Mode::Append) && !is_in_use();
        let is_beside = is_new || (may_replace && staging.move_into(parent(&root)));
        Ok(Self { root, claim, is_beside, files: Vec::new(), syncing: Window::new(CONCURRENT_SYNCS), staging })
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(_, path)| path.as_str())
    }

    /// Gives the staged files their names, in a tree of their own.
    fn build(&self, new: &Path) -> Result<()> {
        fs::create_dir(new)?;
        for directory in directories_of(self.paths()) {
            fs::create_dir(new.join(directory)).map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => invalid!("this file system cannot tell the partition {directory} from another that differs only in case or accents"),
                _ => error.into(),
            })?;
        }
        self.files.iter().try_for_each(|(staged, path)| fs::rename(staged, new.join(path)))?;
        Ok(())
    }

    /// False if the root has files that must stay, or cannot be replaced in one step.
    fn replace_root(&self, new: &Path, mode: Mode) -> Result<bool> {
        if let Ok(old) = fs::metadata(&self.root) {
            use std::os::unix::fs::MetadataExt;
            // Only a privileged user may give a directory away.
            let _ = std::os::unix::fs::chown(new, Some(old.uid()), Some(old.gid()));
            fs::set_permissions(new, old.permissions())?;
        }
        sync_directories(new, &directories_of(self.paths()))?;
        // A rename replaces only an empty directory, so of two racing writers one fails here.
        let is_replaced =
            fs::rename(new, &self.root).is_ok() || (mode == Mode::Overwrite && tree::exchange(new, &self.root).is_ok());
        if is_replaced {
            sync(parent(&self.root))?;
        }
        Ok(is_replaced)
    }

    /// Moves the files in one by one, and takes them out again if one fails.
    fn join_root(&self, new: &Path) -> Result<()> {
        let directories = directories_of(self.paths());
        let join = || -> Result<()> {
            directories.iter().try_for_each(|directory| fs::create_dir_all(self.root.join(directory)))?;
            self.paths().try_for_each(|path| fs::rename(new.join(path), self.root.join(path)))?;
            sync_directories(&self.root, &directories)
        };
        join().inspect_err(|_| drop(self.remove(self.paths().collect())))
    }

    /// Removes files, and the directories that this leaves empty.
    fn remove(&self, paths: Vec<&str>) -> Result<()> {
        let failures = paths
            .iter()
            .filter_map(|path| fs::remove_file(self.root.join(path)).err())
            .filter(|error| error.kind() != ErrorKind::NotFound);
        let failures: Vec<_> = failures.collect();
        for directory in directories_of(paths.into_iter()).into_iter().rev() {
            let _ = fs::remove_dir(self.root.join(directory));
        }
        failures.into_iter().next().map_or(Ok(()), |error| Err(error.into()))
    }
}

fn check(root: &Path, claim: &Claim) -> Result<Vec<String>> {
    tree::refuse_delta_table(root)?;
    claim.check(&mut tree::files_below(root))
}

impl Target for LocalDirectory {
    fn output(&mut self) -> Result<Output> {
        self.staging.output(true)
    }

    fn seal(&mut self, path: &str, output: Output) -> Result<()> {
        self.files.push((output.path().to_owned(), path.to_owned()));
        self.syncing.push(1, Task::transfer(move || sync(output.path())));
        while self.syncing.next_due()?.is_some() {}
        Ok(())
    }

    fn publish(mut self: Box<Self>) -> Result<Option<Vec<u8>>> {
        while self.syncing.oldest()?.is_some() {}
        let new = self.staging.path().join("new");
        self.build(&new)?;
        let Some(claim) = &self.claim else {
            return self.join_root(&new).map(|()| None);
        };
        // The directory may have changed during the write.
        check(&self.root, claim)?;
        if self.is_beside && self.replace_root(&new, claim.mode)? {
            return Ok(None);
        }
        let replaced = check(&self.root, claim)?;
        if let Some(link) = replaced.iter().find(|path| self.root.join(path).is_dir()) {
            bail!("cannot overwrite in place, because {link} is a link to a directory; remove the link first");
        }
        self.join_root(&new)?;
        self.remove(replaced.iter().map(String::as_str).collect())
            .map_err(|error| invalid!("the new files are in place, but not all old ones could be removed: {error}"))?;
        Ok(None)
    }
}
