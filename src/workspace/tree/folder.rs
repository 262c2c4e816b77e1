//! One folder of a snapshot.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use super::context::FolderContext;
use super::listing::Listing;
use crate::base::lock;
use crate::sys::tree::{Kind, Status};
use crate::sys::watch::WatchKey;

pub(in crate::workspace) struct Folder {
    /// Empty for the root; otherwise it ends with a slash.
    pub path: Arc<[u8]>,
    /// `None` if it could not be listed.
    pub status: Option<Status>,
    pub listing: Arc<Listing>,
    pub context: FolderContext,
    /// One for each entry of the listing, or none unless the context records files. A folder has
    /// `None`, and so has a file that `stat` failed on.
    pub files: Arc<[Option<FileState>]>,
    /// No `.git` is among them.
    pub subfolders: Box<[Subfolder]>,
    /// Set if every change to its entries and its ignore files is notified.
    pub(super) entries_watch_key: Option<WatchKey>,
    /// Whether it is watched, but some of its recorded files are not.
    pub(super) has_unwatched_files: bool,
    /// Whether that is so of it or of a folder beneath it.
    pub(super) holds_unwatched_files: bool,
    /// Whether the entries or the context of it, or of a folder beneath it, can change without a
    /// notification.
    pub(super) needs_visit: bool,
    /// The number of entries at any depth.
    pub size: usize,
    pub(super) memos: Mutex<Vec<(u64, Arc<dyn Any + Send + Sync>)>>,
}

/// A folder with its position in its parent's listing.
pub(in crate::workspace) type Subfolder = (usize, Arc<Folder>);

/// A file, link or special file, as a scan found it.
#[derive(Clone)]
pub(in crate::workspace) struct FileState {
    pub status: Status,
    /// Two states have the same version only if the file cannot have changed between them.
    pub(super) version: u64,
    pub(super) is_stamp_trusted: bool,
    pub(super) watch_key: Option<WatchKey>,
    /// When a notification last named it. A write through a memory map may leave the stamp as it is.
    pub notified_at: Option<SystemTime>,
    /// Whether it is secret by its content, once that has been asked.
    pub(super) is_key_file: OnceLock<bool>,
}

impl Folder {
    /// The subfolder whose entry has this position in the listing.
    pub(in crate::workspace) fn subfolder_at(&self, position: usize) -> Option<&Arc<Self>> {
        let at = self.subfolders.binary_search_by_key(&position, |(position, _)| *position).ok()?;
        Some(&self.subfolders[at].1)
    }

    pub(super) fn subfolder(&self, name: &[u8]) -> Option<&Arc<Self>> {
        self.subfolder_at(self.listing.position(&[name, b"/"].concat())?)
    }

    /// The folder at `path` beneath this one.
    pub(in crate::workspace) fn descend(self: &Arc<Self>, path: &[u8]) -> Option<&Arc<Self>> {
        let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty());
        names.try_fold(self, |folder, name| folder.subfolder(name))
    }

    pub(in crate::workspace) fn file_at(&self, position: usize) -> Option<&FileState> {
        self.files.get(position)?.as_ref()
    }

    /// The same, but only a state that holds after any scan, even one of names alone.
    pub(in crate::workspace) fn current_file_at(&self, position: usize) -> Option<&FileState> {
        self.file_at(position).filter(|file| !self.has_unwatched_files || file.watch_key.is_some())
    }

    pub(in crate::workspace) fn path_at(&self, position: usize) -> Vec<u8> {
        [&self.path, self.listing.name(&self.listing.entries[position])].concat()
    }

    /// The positions of the entries that the ignore files leave to a search.
    pub(in crate::workspace) fn searched_positions(&self) -> impl Iterator<Item = usize> + use<> {
        let ignored = self.listing.ignored(&self.path, &self.context.rules);
        (0..ignored.len()).filter(move |&position| !ignored[position])
    }

    /// Whether anything but folders is beneath it, or may be.
    pub(super) fn holds_files(&self) -> bool {
        self.status.is_none()
            || self.listing.entries.iter().any(|entry| entry.kind != Kind::Directory)
            || self.subfolders.iter().any(|(_, folder)| folder.holds_files())
    }

    /// A value that depends only on this subtree and on `basis`. The folder keeps the latest of
    /// each type, so a later snapshot that shares the folder gets it for nothing.
    pub(in crate::workspace) fn memoized<T: Any + Send + Sync, E>(
        &self,
        basis: u64,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let known = lock(&self.memos).iter().find(|(_, value)| value.is::<T>()).cloned();
        if let Some((known_basis, value)) = known
            && known_basis == basis
            && let Ok(value) = value.downcast()
        {
            return Ok(value);
        }
        let value = Arc::new(compute()?);
        let mut memos = lock(&self.memos);
        memos.retain(|(_, value)| !value.is::<T>());
        memos.push((basis, value.clone()));
        Ok(value)
    }
}
