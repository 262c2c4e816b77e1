//! Tells which files are the very ones that git last wrote or read. A direct command in the sandbox
//! cannot write the index, so such a file has been through the person's own git.

use std::path::Path;

use super::index_entries::{IndexEntries, read_index_file};
use super::location::GitLocation;
use super::names::Placement;
use super::new_repository::refuse_new_repository;
use super::place::QueryPlace;
use super::program::Program;
use crate::base::Cancel;
use crate::sys::tree::{self, Kind};
use crate::workspace::{RelPath, View};

/// The index of the workspace's own repository, as it is now.
pub(crate) struct IndexedFiles<'a> {
    view: &'a View,
    placement: Placement,
    entries: IndexEntries,
}

impl<'a> IndexedFiles<'a> {
    /// `None` if there is no index that can be read and trusted.
    pub(crate) fn read(view: &'a View) -> Option<Self> {
        let root = view.workspace.root();
        let QueryPlace { top, placement, .. } = QueryPlace::of(root, RelPath::root()).ok()?;
        refuse_new_repository(view.workspace.state(), root, &top).ok()?;
        let location =
            GitLocation::of(&Program::find(view).ok()?, &top, &Cancel::default()).ok()?;
        let file = read_index_file(&location.git_dir.join("index")).ok()?;
        let entries = IndexEntries::parse(&file, location.is_sha256).ok()??;
        Some(Self { view, placement, entries })
    }

    /// git's name for a workspace path.
    pub(crate) fn name_of(&self, path: &Path) -> Option<Vec<u8>> {
        self.placement.in_repository(path.as_os_str().as_encoded_bytes())
    }

    /// The blob that git last read from `path` or wrote there, and the size that the file then had.
    pub(crate) fn last_seen_at(&self, path: &Path) -> Option<(String, u64)> {
        let row = self.entries.row(self.entries.positions_at(&self.name_of(path)?).next()?);
        Some((row.entry().id, row.size_on_disk()?))
    }

    /// Whether `path` is such a file, or a folder that holds some and nothing else.
    pub(crate) fn cover(&self, path: &Path) -> bool {
        let (root, bytes) = (self.view.workspace.dir(), path.as_os_str().as_encoded_bytes());
        let (Some(name), Ok(status)) = (self.name_of(path), tree::status_at(root, bytes)) else {
            return false;
        };
        if status.kind != Kind::Directory {
            let mut rows = self.entries.positions_at(&name).map(|at| self.entries.row(at));
            return rows.next().is_some_and(|row| row.is_of_file_with(&status.stamp));
        }
        !self.entries.positions_beneath(&name).is_empty()
            && root.read_dir(path).is_ok_and(|mut entries| {
                entries.all(|entry| entry.is_ok_and(|it| self.cover(&path.join(it.file_name()))))
            })
    }
}
