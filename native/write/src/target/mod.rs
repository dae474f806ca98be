//! Where files end up. Nothing shows at a target until it is published, and dropping one that
//! was not published removes what was staged.

mod claim;
mod directory;
mod file;
mod remote;
mod staging;
mod tree;

pub(crate) use claim::Claim;
use ex_arrow_scan::Result;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::storage::remote::is_remote;
pub(crate) use file::LocalFile;

use crate::encode::Output;
use crate::options::Mode;

pub(crate) trait Target: Send {
    /// A place for the bytes of a new file.
    fn output(&mut self) -> Result<Output>;

    /// Takes a whole file, to be published at `path` below the target.
    fn seal(&mut self, path: &str, output: Output) -> Result<()>;

    /// Gives the bytes, if the target is memory.
    fn publish(self: Box<Self>) -> Result<Option<Vec<u8>>>;
}

/// Without a claim, files are added whatever is there.
pub(crate) fn directory(root: &str, storage: &Storage, claim: Option<Claim>) -> Result<Box<dyn Target>> {
    Ok(if is_remote(root) {
        Box::new(remote::Remote::prefix(root, storage, claim)?)
    } else {
        Box::new(directory::LocalDirectory::new(root, claim)?)
    })
}

pub(crate) fn file(path: &str, storage: &Storage, mode: Mode) -> Result<Box<dyn Target>> {
    Ok(if is_remote(path) {
        Box::new(remote::Remote::object(path, storage, mode)?)
    } else {
        Box::new(LocalFile::new(path, mode)?)
    })
}

pub(crate) fn memory() -> Box<dyn Target> {
    Box::new(Memory(Vec::new()))
}

struct Memory(Vec<u8>);

impl Target for Memory {
    fn output(&mut self) -> Result<Output> {
        Ok(Output::default())
    }

    fn seal(&mut self, _path: &str, output: Output) -> Result<()> {
        self.0 = output.into_memory();
        Ok(())
    }

    fn publish(self: Box<Self>) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.0))
    }
}
