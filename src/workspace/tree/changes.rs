//! What differs between two snapshots. A subtree that they share is not looked at.

use std::sync::Arc;

use super::folder::Folder;
use super::snapshot::Snapshot;
use crate::sys::tree::{self, FileStamp, Kind, Status};
use crate::workspace::names::{is_git, without_slash};

/// A path that may have changed. It may turn out the same, but no change goes unreported.
#[derive(Debug)]
pub(crate) struct ChangedPath {
    pub path: Vec<u8>,
    /// `None` if it has gone.
    pub after: Option<PathState>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PathState {
    pub kind: Kind,
    pub stamp: FileStamp,
    pub mode: u32,
    /// Whether a later change is certain to alter the stamp.
    pub is_stamp_trusted: bool,
    /// Whether git's patterns match it, be it tracked or not.
    pub is_ignored: bool,
}

/// An entry of a folder.
#[derive(Clone, Copy)]
struct TreePlace<'a> {
    folder: &'a Folder,
    position: usize,
}

impl Snapshot {
    /// The files, links and folders that may differ from `earlier`, or else all of them, in path
    /// order. A name that was a file and is a folder comes twice. What is disposable by `earlier`
    /// is left out, and so are `.git` and what an unreadable folder holds.
    pub(crate) fn changes_since(&self, earlier: Option<&Self>) -> Vec<ChangedPath> {
        let mut comparison = Comparison { earlier, later: self, found: Vec::new() };
        comparison.compare_entries(earlier.map(Self::root), Some(self.root()));
        comparison.found
    }

    pub(crate) fn state_of(&self, path: &[u8]) -> Option<PathState> {
        let (above, name) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |at| at + 1));
        let folder = self.root().descend(above)?;
        let position = |key: &[u8]| folder.listing.position(key);
        let position = position(name).or_else(|| position(&[name, b"/"].concat()))?;
        self.state_at(TreePlace { folder, position })
    }

    fn state_at(&self, TreePlace { folder, position }: TreePlace) -> Option<PathState> {
        let (path, file) = (folder.path_at(position), folder.file_at(position));
        let recorded =
            file.map(|file| file.status).or_else(|| folder.subfolder_at(position)?.status);
        let Status { kind, stamp, mode, .. } =
            recorded.or_else(|| tree::status_at(&self.reader().root.dir, &path).ok())?;
        Some(PathState {
            kind,
            stamp,
            mode,
            is_stamp_trusted: file.is_some_and(|file| file.is_stamp_trusted),
            is_ignored: folder.context.ignores(&path, kind == Kind::Directory),
        })
    }
}

struct Comparison<'a> {
    earlier: Option<&'a Snapshot>,
    later: &'a Snapshot,
    found: Vec<ChangedPath>,
}

impl Comparison<'_> {
    fn compare_entries(&mut self, before: Option<&Arc<Folder>>, after: Option<&Arc<Folder>>) {
        let is_unreadable = |folder: &Arc<Folder>| folder.status.is_none();
        if before.zip(after).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
            || before.into_iter().chain(after).any(is_unreadable)
        {
            return;
        }
        let (mut before, mut after) = (places(before).peekable(), places(after).peekable());
        while let Some(key) =
            before.peek().into_iter().chain(after.peek()).map(TreePlace::key).min()
        {
            let is_next = |place: &TreePlace| place.key() == key;
            let (old, new) = (before.next_if(is_next), after.next_if(is_next));
            if is_git(without_slash(key)) {
                continue;
            }
            if key.ends_with(b"/") {
                self.compare_folders(old, new);
            } else if old
                .and_then(TreePlace::version)
                .is_none_or(|it| Some(it) != new.and_then(TreePlace::version))
            {
                self.report(old, new);
            }
        }
    }

    fn compare_folders(&mut self, old: Option<TreePlace>, new: Option<TreePlace>) {
        let (before, after) =
            (old.and_then(TreePlace::subfolder), new.and_then(TreePlace::subfolder));
        let is_disposable = |folder: &Arc<Folder>| folder.context.is_disposable;
        let is_left_out = before.is_some_and(is_disposable)
            || after.is_some_and(|after| {
                is_disposable(after)
                    && self.earlier.is_none_or(|earlier| {
                        let path = String::from_utf8_lossy(without_slash(&after.path));
                        let names: Vec<_> = after.listing.names().collect();
                        earlier.was_or_may_become_disposable(&path, &names)
                    })
            });
        if is_left_out {
            return;
        }
        let mode = |folder: Option<&Arc<Folder>>| folder.map(|it| it.status.map(|it| it.mode));
        if mode(before) != mode(after) {
            self.report(old.filter(|_| before.is_some()), new.filter(|_| after.is_some()));
        }
        self.compare_entries(before, after);
    }

    fn report(&mut self, old: Option<TreePlace>, new: Option<TreePlace>) {
        let after = new.and_then(|new| self.later.state_at(new));
        if let Some(TreePlace { folder, position }) = old.or(new)
            && (old.is_some() || after.is_some())
        {
            self.found.push(ChangedPath { path: folder.path_at(position), after });
        }
    }
}

fn places(folder: Option<&Arc<Folder>>) -> impl Iterator<Item = TreePlace<'_>> {
    folder.into_iter().flat_map(|folder| {
        (0..folder.listing.entries.len()).map(move |position| TreePlace { folder, position })
    })
}

impl<'a> TreePlace<'a> {
    fn key(&self) -> &'a [u8] {
        self.folder.listing.key(&self.folder.listing.entries[self.position])
    }

    fn version(self) -> Option<u64> {
        Some(self.folder.file_at(self.position)?.version)
    }

    fn subfolder(self) -> Option<&'a Arc<Folder>> {
        self.folder.subfolder_at(self.position)
    }
}
