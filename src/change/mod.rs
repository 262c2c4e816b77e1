//! A change to the workspace, worked out to its final bytes. The file tools, commands and undo all
//! produce one, and it says the same thing whatever produced it: for each path, what is there now
//! and what will be.

mod align;
mod aside;
mod command;
mod decoded_file;
mod diff;
mod disk;
mod draft;
mod edit;
mod entry;
mod items;
mod nearest;
mod node;
mod notebook;
pub(crate) mod patch;
mod quoting;
mod replace;
mod report;
mod request;
mod sections;
mod splice;
#[cfg(test)]
mod tests;
mod undo;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

pub(crate) use aside::Rename;
pub(crate) use command::{CommandChange, CommandOrigin, DisposableMove, Staging};
pub(crate) use diff::FileDiff;
pub(crate) use disk::{Disk, conflict, expect_in};
pub(crate) use edit::{Edit, Operation, Write};
pub(crate) use entry::PathChange;
pub(crate) use node::Node;
pub(crate) use quoting::unquote;
pub(crate) use replace::Replacement;
pub(crate) use report::FileList;
pub(crate) use undo::{
    CombinedChange, FindGitDifference, GitDirVersions, UndoData, UndoPlan, merge_files,
};

use crate::base::Result;
use crate::git_change::GitChange;
use crate::workspace::{RelPath, View, parent_folders, split_last};

/// Its clones share everything.
#[derive(Clone, Debug)]
pub(crate) struct Change(Arc<ChangeParts>);

#[derive(Clone, Debug)]
struct ChangeParts {
    origin: ChangeOrigin,
    /// In path order, so a folder comes before what it holds.
    entries: Vec<PathChange>,
    /// Only for setting aside and its undo, which have no entries.
    renames: Vec<Rename>,
    git: Option<GitChange>,
    staging: Option<Staging>,
    /// What undo cannot restore, in words or by path.
    not_covered: Vec<String>,
    /// The entries that alter something. Finding them compares whole files.
    changed_indexes: OnceLock<Vec<usize>>,
    /// For each item, the index of its entry and of the one that it was moved from.
    item_indexes: OnceLock<Vec<(usize, Option<usize>)>>,
    encoded: OnceLock<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChangeOrigin {
    Write,
    Edit,
    Patch,
    Command(CommandOrigin),
    SetAside {
        execution_id: String,
    },
    /// It takes back these changes, of which the oldest comes first.
    Reversal {
        kind: ReversalKind,
        change_ids: Vec<String>,
    },
    /// Read back from the journal, only to be shown.
    History,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReversalKind {
    Undo,
    Redo,
    Rewind,
}

crate::base::display_as_serialised!(ReversalKind);

impl ChangeParts {
    fn new(origin: ChangeOrigin, entries: Vec<PathChange>) -> Self {
        Self {
            origin,
            entries,
            renames: Vec::new(),
            git: None,
            staging: None,
            not_covered: Vec::new(),
            changed_indexes: OnceLock::new(),
            item_indexes: OnceLock::new(),
            encoded: OnceLock::new(),
        }
    }
}

impl From<ChangeParts> for Change {
    fn from(parts: ChangeParts) -> Self {
        Self(Arc::new(parts))
    }
}

impl Change {
    fn of_renames(origin: ChangeOrigin, renames: Vec<Rename>) -> Self {
        ChangeParts { renames, ..ChangeParts::new(origin, Vec::new()) }.into()
    }

    pub(crate) fn origin(&self) -> &ChangeOrigin {
        &self.0.origin
    }

    /// The entries that alter something.
    pub(crate) fn changed_entries(&self) -> impl DoubleEndedIterator<Item = &PathChange> {
        let entries = &self.0.entries;
        let find = || (0..entries.len()).filter(|&index| entries[index].is_change()).collect();
        self.0.changed_indexes.get_or_init(find).iter().map(|&index| &entries[index])
    }

    pub(crate) fn renames(&self) -> &[Rename] {
        &self.0.renames
    }

    pub(crate) fn git(&self) -> Option<&GitChange> {
        self.0.git.as_ref()
    }

    pub(crate) fn not_covered(&self) -> &[String] {
        &self.0.not_covered
    }

    pub(crate) fn entry(&self, path: &str) -> Option<&PathChange> {
        entry::position(&self.0.entries, path).map(|index| &self.0.entries[index])
    }

    /// Whether there is nothing to judge or to undo. A command's may still have disposable folders,
    /// mtimes and git objects to land.
    pub(crate) fn is_empty(&self) -> bool {
        self.changed_entries().next().is_none()
            && self.renames().is_empty()
            && self.git().is_none_or(GitChange::is_empty)
    }

    /// What policy judges: both ends of a move and all that a folder holds. A folder that is made
    /// only to hold a new file goes with that file, so that `**/*.rs` covers `new/a.rs`.
    pub(crate) fn paths(&self) -> Vec<&RelPath> {
        self.judged_entries().map(|entry| &entry.path).collect()
    }

    /// The entries of [`Self::paths`].
    pub(crate) fn judged_entries(&self) -> impl Iterator<Item = &PathChange> {
        self.judged_indexes().map(|index| &self.0.entries[index])
    }

    fn judged_indexes(&self) -> impl Iterator<Item = usize> {
        let entries = &self.0.entries;
        let parents: HashSet<&str> =
            entries.iter().map(|entry| split_last(entry.path.as_str()).0).collect();
        (0..entries.len()).filter(move |&index| {
            let entry = &entries[index];
            let made = entry.before.is_absent() && entry.from.is_none();
            !(made && parents.contains(entry.path.as_str()))
        })
    }

    /// Checks that the guards still let this through, and that every path is as it was.
    pub(crate) fn revalidate(&self, view: &View) -> Result<()> {
        let mut disk = Disk::new(view);
        let disposed: HashSet<&str> =
            self.staging().iter().flat_map(|s| s.deleted_paths()).collect();
        for entry in &self.0.entries {
            let path = entry.path.as_str();
            if entry.before.content().is_some() && !entry.secret && view.guards().is_secret(path) {
                return Err(draft::withheld(&entry.path));
            }
            let mut above = parent_folders(path).filter_map(|parent| self.entry(parent));
            let under_link = above.any(|parent| matches!(parent.before, Node::Link(_)));
            let respelt =
                entry.from.as_ref().is_some_and(|from| disk.is_alias(path, from.as_str()));
            if !(under_link
                || respelt
                || disposed.contains(path)
                || was_made_since(entry, &mut disk))
            {
                disk.expect(path, &entry.before)?;
            }
            if entry.before.is_folder() && entry.needs_removal() {
                let is_new = |child: &&String| {
                    self.entry(child).is_none() && !disposed.contains(child.as_str())
                };
                if let Some(new) = disk.children(path)?.iter().find(is_new) {
                    return Err(conflict(new));
                }
            }
        }
        Ok(())
    }

    /// Leaves out the folders that it was to make and that are there by now, as when two requests
    /// each add a file to the same new folder.
    #[must_use]
    pub(crate) fn without_folders_made_since(mut self, view: &View) -> Self {
        let mut disk = Disk::new(view);
        for index in 0..self.0.entries.len() {
            if was_made_since(&self.0.entries[index], &mut disk) {
                let parts = Arc::make_mut(&mut self.0);
                parts.entries[index].before = parts.entries[index].after.clone();
                (parts.changed_indexes, parts.item_indexes, parts.encoded) = Default::default();
            }
        }
        self
    }
}

fn was_made_since(entry: &PathChange, disk: &mut Disk) -> bool {
    let makes_folder = entry.before.is_absent() && entry.after.is_folder() && entry.from.is_none();
    makes_folder && matches!(disk.folder(entry.path.as_str()), Ok(Some(_)))
}
