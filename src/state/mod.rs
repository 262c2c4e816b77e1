//! The state root: a private folder outside the workspace, shared by any number of servers and
//! admin commands. A file in it that is damaged or too new is an error, never taken as empty.

mod binding;
mod command_line;
mod document;
mod lock;
mod roots;
mod upgrade;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use command_line::parse_command_line;
pub(crate) use document::{damaged, decode, version_of};
pub(crate) use lock::{LOCK_TIMEOUT, Lock, LockFile, lock_is_busy};
pub(crate) use roots::{RootArgs, Roots, VARIABLES, default_state_parent, holds_home, real_path};

use crate::base::{Code, Result, ToolError};
use crate::sys::files::{self, unless_missing};
use crate::sys::flush::{flush, flush_folder_at};
use crate::sys::tree::FileStamp;

// These are here because opening a state root may have to upgrade them.
pub(crate) const APPROVALS_FILE: &str = "approvals.json";
pub(crate) const APPROVALS_LOCK: &str = "approvals.lock";
pub(crate) const APPROVALS_VERSION: u32 = 4;
pub(crate) const JOURNAL_FOLDER: &str = "journal";
pub(crate) const JOURNAL_LOCK: &str = "changes.lock";

/// Names given to its methods are relative and `/`-separated. Errors show only those names, so
/// that they can be passed to an agent.
#[derive(Clone, Debug)]
pub(crate) struct StateRoot(Arc<Path>);

impl StateRoot {
    /// The root at `path`, which exists and whose binding the caller has dealt with.
    pub(crate) fn at(path: &Path) -> Self {
        Self(path.into())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The file's bytes, or `None` if there is no such file.
    pub(crate) fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        unless_missing(fs::read(self.join(name))).map_err(failed("read", name))
    }

    /// Opens the file for reading, if there is one.
    pub(crate) fn open(&self, name: &str) -> Result<Option<File>> {
        unless_missing(File::open(self.join(name))).map_err(failed("read", name))
    }

    /// Replaces the file atomically and durably. The caller holds the lock that guards it, so one
    /// temporary name is enough and a crash leaves no growing litter.
    pub(crate) fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let temporary = format!("{name}.tmp");
        let mut file = self.create(&temporary)?;
        if let Err(error) = file.write_all(bytes).and_then(|()| flush(&file)) {
            let _ = self.remove(&temporary);
            return Err(failed("write", name)(error));
        }
        drop(file);
        self.rename(&temporary, name)
    }

    /// Creates or empties a private file, for reading and writing, making its folder if need be.
    pub(crate) fn create(&self, name: &str) -> Result<File> {
        self.open_with(name, files::private_file().read(true).write(true).truncate(true))
    }

    /// Opens a private file for reading and appending, making it and its folder if need be.
    pub(crate) fn append_to(&self, name: &str) -> Result<File> {
        self.open_with(name, files::private_file().read(true).append(true))
    }

    /// Opens a private file for reading and writing in place, making it and its folder if need be.
    pub(crate) fn update(&self, name: &str) -> Result<File> {
        self.open_with(name, files::private_file().read(true).write(true))
    }

    fn open_with(&self, name: &str, options: &mut fs::OpenOptions) -> Result<File> {
        let path = self.join(name);
        let opened = match (options.create(true).open(&path), name.rsplit_once('/')) {
            (Err(error), Some((folder, _))) if error.kind() == io::ErrorKind::NotFound => {
                self.make_folder(folder)?;
                options.open(&path)
            }
            (opened, _) => opened,
        };
        opened.map_err(failed("write", name))
    }

    /// Makes a private folder, durably.
    pub(crate) fn make_folder(&self, name: &str) -> Result<()> {
        files::create_private_dir(&self.join(name)).map_err(failed("create", name))?;
        self.sync_entry(name)
    }

    /// Renames within one folder, durably.
    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<()> {
        files::retry_while_in_use(|| fs::rename(self.join(from), self.join(to)))
            .map_err(failed("write", to))?;
        self.sync_entry(to)
    }

    /// Makes the file's entry in its folder survive a power cut.
    pub(crate) fn sync_entry(&self, name: &str) -> Result<()> {
        let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
        flush_folder_at(&self.join(folder)).map_err(failed("write", name))
    }

    /// Removes the file, if there is one.
    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        unless_missing(fs::remove_file(self.join(name))).map(drop).map_err(failed("remove", name))
    }

    /// The names in a folder, in no order; none if there is no such folder.
    pub(crate) fn list(&self, folder: &str) -> Result<Vec<String>> {
        let entries = unless_missing(fs::read_dir(self.join(folder)));
        let entries = entries.map_err(failed("list", folder))?.into_iter().flatten();
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names.collect::<io::Result<_>>().map_err(failed("list", folder))
    }

    /// What one `stat` says of the file, or `None` if it cannot be reached.
    pub(crate) fn stamp(&self, name: &str) -> Option<FileStamp> {
        FileStamp::at(&self.join(name))
    }
}

/// Turns an I/O error on a state file into "Cannot `verb` `name` in the state root: cause".
pub(crate) fn failed<'a>(verb: &'a str, name: &'a str) -> impl Fn(io::Error) -> ToolError + 'a {
    move |error| Code::IoError.error(format!("Cannot {verb} {name} in the state root: {error}."))
}
