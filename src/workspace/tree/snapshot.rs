//! The workspace at one moment. One from before a command answers by the ignore rules and the
//! disposable folders of that time, for paths that did not exist then too.

use std::convert::Infallible;
use std::sync::Arc;

use super::context::FolderContext;
use super::controls::{self, Surroundings};
use super::disk::TreeReader;
use super::folder::Folder;
use super::listing::Listing;
use super::model::{ScannedTree, Tree};
use super::targets::ControlTargets;
use crate::base::{Cancel, Result};
use crate::sys::tree::{self, Kind};
use crate::workspace::guards::Guards;
use crate::workspace::names::{prefixes, split_last, without_slash};
use crate::workspace::repository::RepositoryLayout;

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(super) tree: Arc<Tree>,
    pub(super) scanned: ScannedTree,
    pub(super) targets: Arc<ControlTargets>,
}

/// The paths of a subtree that stand out. A folder's has no last slash.
#[derive(Default)]
struct NotablePaths {
    /// The outermost only.
    disposable: Vec<Vec<u8>>,
    unreadable: Vec<Vec<u8>>,
    repositories: Vec<Vec<u8>>,
    /// Symbolic links that are control paths, or stand for a parent of some.
    control_links: Vec<String>,
}

impl NotablePaths {
    fn of(folder: &Folder, tree: &ScannedTree) -> Arc<Self> {
        let Ok(notable) = folder.memoized(tree.basis, || {
            let (mut notable, path) = (Self::default(), without_slash(&folder.path));
            if folder.context.is_disposable {
                notable.disposable.push(path.to_vec());
            } else if folder.listing.sources.has_git() && !path.is_empty() {
                notable.repositories.push(path.to_vec());
            }
            for (position, entry) in folder.listing.entries.iter().enumerate() {
                if entry.kind == Kind::Symlink && !folder.context.is_disposable {
                    let link = String::from_utf8_lossy(&folder.path_at(position)).into_owned();
                    if tree.guards.is_control(&link) || tree.guards.is_control_parent(&link) {
                        notable.control_links.push(link);
                    }
                }
            }
            if folder.status.is_none() {
                notable.unreadable.push(path.to_vec());
            }
            for (_, subfolder) in &folder.subfolders {
                let inner = Self::of(subfolder, tree);
                notable.unreadable.extend_from_slice(&inner.unreadable);
                if !folder.context.is_disposable {
                    notable.disposable.extend_from_slice(&inner.disposable);
                    notable.repositories.extend_from_slice(&inner.repositories);
                    notable.control_links.extend_from_slice(&inner.control_links);
                }
            }
            Ok::<_, Infallible>(notable)
        });
        notable
    }
}

impl Snapshot {
    pub(in crate::workspace) fn take(
        tree: &Arc<Tree>,
        guards: &Arc<Guards>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let scanned = tree.scan(guards, cancel)?;
        let (root, notable) = (&tree.reader.root.path, NotablePaths::of(&scanned.root, &scanned));
        let mut targets = ControlTargets::of_own_repository(root);
        for link in &notable.control_links {
            targets.add_link(root, guards, link);
        }
        for top in &notable.repositories {
            if let Some(repository) = RepositoryLayout::at(&root.join(tree::to_path(top))) {
                targets.add_repository(root, &repository);
            }
        }
        Ok(Self { tree: tree.clone(), scanned, targets: targets.into() })
    }

    pub(super) fn reader(&self) -> &TreeReader {
        &self.tree.reader
    }

    pub(super) fn root(&self) -> &Arc<Folder> {
        &self.scanned.root
    }

    fn notable(&self) -> Arc<NotablePaths> {
        NotablePaths::of(self.root(), &self.scanned)
    }

    /// The outermost disposable folders.
    pub(crate) fn disposable_folders(&self) -> Vec<Vec<u8>> {
        self.notable().disposable.clone()
    }

    /// The folders that could not be listed. The root is the empty path.
    pub(crate) fn unreadable(&self) -> Vec<Vec<u8>> {
        self.notable().unreadable.clone()
    }

    /// The context in the folder at `path`, and the folder if it existed.
    fn context_of(&self, path: &str) -> (FolderContext, Option<&Arc<Folder>>) {
        let root = self.root();
        prefixes(path).fold((root.context.clone(), Some(root)), |(context, folder), path| {
            match folder.and_then(|folder| folder.subfolder(split_last(path).1.as_bytes())) {
                Some(folder) => (folder.context.clone(), Some(folder)),
                None => (self.enter(&context, path, &[]), None),
            }
        })
    }

    fn enter(&self, parent: &FolderContext, path: &str, names: &[&[u8]]) -> FolderContext {
        parent.enter(self.reader(), &self.scanned.guards, path.as_bytes(), names.iter().copied())
    }

    /// Whether git would leave `path` out: its rules match, and it is not tracked.
    pub(crate) fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let (context, _) = self.context_of(split_last(path).0);
        context.ignores(path.as_bytes(), is_folder)
            && !context.is_tracked(self.reader(), path.as_bytes())
    }

    /// Whether changing `path` is a control change.
    pub(crate) fn is_control(&self, path: &str) -> bool {
        controls::is_control(&self.scanned.guards, &self.targets, path, || {
            let (folder, name) = split_last(path);
            let (context, folder) = self.context_of(folder);
            let lacks_name = |listing: &Listing| listing.find(name.as_bytes()).is_none();
            Surroundings {
                is_disposable: context.is_disposable,
                joins_files: folder.is_some_and(|it| it.holds_files() && lacks_name(&it.listing)),
            }
        })
    }

    /// Whether all that a command does at `folder` goes unjudged, if it leaves `names` in it. A
    /// marker among them counts only for a folder that held no file. If the answer is no, it may
    /// still be yes for a subfolder.
    pub(crate) fn is_disposable(&self, folder: &str, names: &[&[u8]]) -> bool {
        !self.targets.cover(folder)
            && !self.targets.reach_into(folder)
            && self.was_or_may_become_disposable(folder, names)
    }

    /// Whether a folder that is disposable owes that to a marker alone, which any command can make.
    /// Deny rules still hold in it.
    pub(crate) fn is_only_marked(&self, folder: &str) -> bool {
        let guards = &self.scanned.guards;
        let has_disposable_name = |path| guards.may_be_disposable(path, std::iter::empty(), false);
        !self.is_ignored(folder, true) && !prefixes(folder).any(has_disposable_name)
    }

    pub(super) fn was_or_may_become_disposable(&self, folder: &str, names: &[&[u8]]) -> bool {
        let (above, name) = split_last(folder);
        let (context, parent) = self.context_of(above);
        match parent.and_then(|parent| parent.subfolder(name.as_bytes())) {
            Some(found) if found.context.is_disposable => true,
            Some(found) if found.holds_files() => false,
            _ => !folder.is_empty() && self.enter(&context, folder, names).is_disposable,
        }
    }
}
