//! The server's own files for git, under `git/` in the state root. They are only a cache: each goes
//! when its last user does, and what a killed server left is swept by the next.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::{Result, ToolError, new_id};
use crate::state::{self, Lock, StateRoot};
use crate::sys::files;

const FOLDER: &str = "git";

/// A path that belongs to this process for as long as it holds the lock beside it.
pub(super) struct CacheFolder {
    folder: TemporaryPath,
    _lock: Lock,
    _lock_file: TemporaryPath,
}

/// A path that is removed, with all that it holds, when dropped. It need not exist.
pub(super) struct TemporaryPath(PathBuf);

impl CacheFolder {
    /// Claims a new name, at which there is nothing yet.
    pub(super) fn claim(state: &StateRoot, kind: &str) -> Result<Self> {
        for left in names(state)?.filter(|name| !state.is_locked(&lock_of(name))) {
            drop([&left, &lock_of(&left)].map(|name| TemporaryPath(state.join(name))));
        }
        let name = format!("{FOLDER}/{}", new_id(kind));
        Ok(Self {
            _lock: state.lock(&lock_of(&name))?,
            _lock_file: TemporaryPath(state.join(&lock_of(&name))),
            folder: TemporaryPath(state.join(&name)),
        })
    }

    pub(super) fn reserve(&self, kind: &str) -> TemporaryPath {
        self.folder.reserve(kind)
    }
}

fn names(state: &StateRoot) -> Result<impl Iterator<Item = String>> {
    let names = state.list(FOLDER)?.into_iter();
    let names = names.filter(|name| !name.ends_with(".lock"));
    Ok(names.map(|name| format!("{FOLDER}/{name}")))
}

fn lock_of(name: &str) -> String {
    format!("{name}.lock")
}

impl TemporaryPath {
    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// An unused name in this folder.
    pub(super) fn reserve(&self, kind: &str) -> Self {
        Self(self.0.join(new_id(kind)))
    }
}

impl Drop for TemporaryPath {
    fn drop(&mut self) {
        // Whatever stays is swept later.
        let _ = fs::remove_file(&self.0).or_else(|_| fs::remove_dir_all(&self.0));
    }
}

pub(super) fn create(path: &Path) -> io::Result<File> {
    files::private_file().write(true).create(true).truncate(true).open(path)
}

/// By an index's time of modification, git knows which of its entries are too recent to trust.
pub(super) fn write(path: &Path, bytes: &[u8], modified: SystemTime) -> io::Result<()> {
    let mut file = create(path)?;
    file.write_all(bytes)?;
    file.set_modified(modified)
}

/// Copies `from`, if there is such a regular file, giving the copy its time or else `modified`.
pub(super) fn copy(from: &Path, to: &Path, modified: Option<SystemTime>) -> io::Result<()> {
    if !from.is_file() {
        return Ok(());
    }
    let (mut source, mut copy) = (File::open(from)?, create(to)?);
    let modified = modified.map_or_else(|| source.metadata()?.modified(), Ok)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(modified)
}

/// A split index keeps most entries in files that git looks for in its own directory.
pub(super) fn copy_shared_indexes(git_dir: &Path, private: &Path) -> io::Result<()> {
    for entry in fs::read_dir(git_dir)? {
        let entry = entry?;
        let to = private.join(entry.file_name());
        if entry.file_name().as_encoded_bytes().starts_with(b"sharedindex.") && !to.exists() {
            copy(&entry.path(), &to, None)?;
        }
    }
    Ok(())
}

pub(super) fn unwritable(error: io::Error) -> ToolError {
    state::failed("write to", FOLDER)(error)
}
