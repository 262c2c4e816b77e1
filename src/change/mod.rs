//! A change to the workspace, worked out to its final bytes. The three file tools and undo all
//! produce one, and it says the same thing whatever produced it: for each path, what is there now
//! and what will be.

mod align;
mod aside;
mod diff;
mod disk;
mod document;
mod draft;
mod edit;
mod nearest;
mod node;
pub(crate) mod patch;
mod quoting;
mod replace;
mod report;
mod sections;
mod stored;
#[cfg(test)]
mod tests;
mod undo;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

pub(crate) use aside::Rename;
pub(crate) use diff::FileDiff;
pub(crate) use disk::{Disk, conflict, parents, split};
pub(crate) use edit::{Edit, Operation, Write};
pub(crate) use node::{Content, Node};
pub(crate) use quoting::unquote;
pub(crate) use replace::Replacement;
pub(crate) use undo::UndoData;

use crate::base::Result;
use crate::workspace::{RelPath, View};

#[derive(Clone, Debug)]
pub(crate) struct Change {
    origin: ChangeOrigin,
    /// In path order, so a folder comes before what it holds.
    entries: Vec<PathChange>,
    /// Only for setting aside and its undo, which have no entries.
    renames: Vec<Rename>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChangeOrigin {
    Write,
    Edit,
    Patch,
    SetAside { execution_id: String },
    Undo { change_id: String },
}

/// One path's part in a change. The stored forms put something smaller in place of the bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PathChange<Before = Content, After = Content> {
    pub path: RelPath,
    pub before: Node<Before>,
    pub after: Node<After>,
    /// Where `after` was moved from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<RelPath>,
    /// Whether `before` is a secret file, of which the agent must learn nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

impl PathChange {
    /// A secret file is written even with the bytes that it has, or that would confirm a guess.
    pub(crate) fn is_change(&self) -> bool {
        self.secret || self.before != self.after
    }

    fn was_made_since(&self, disk: &mut Disk) -> bool {
        let makes_folder = self.before.is_absent() && self.after.is_folder() && self.from.is_none();
        makes_folder && matches!(disk.folder(self.path.as_str()), Ok(Some(_)))
    }
}

impl<Before, After> PathChange<Before, After> {
    /// Whether what is there must go in a step of its own, since no rename can replace it.
    pub(crate) fn needs_removal(&self) -> bool {
        let other_kind = self.before.is_folder() != self.after.is_folder();
        !self.before.is_absent() && (self.after.is_absent() || other_kind)
    }
}

impl Change {
    fn of_renames(origin: ChangeOrigin, renames: Vec<Rename>) -> Self {
        Self { origin, entries: Vec::new(), renames }
    }

    pub(crate) fn origin(&self) -> &ChangeOrigin {
        &self.origin
    }

    /// The entries that alter something.
    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &PathChange> {
        self.entries.iter().filter(|entry| entry.is_change())
    }

    pub(crate) fn renames(&self) -> &[Rename] {
        &self.renames
    }

    pub(crate) fn entry(&self, path: &str) -> Option<&PathChange> {
        find(&self.entries, path)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.steps().next().is_none() && self.renames.is_empty()
    }

    /// What policy judges: both ends of a move and all that a folder holds. A folder that is made
    /// only to hold a new file goes with that file, so that `**/*.rs` covers `new/a.rs`.
    pub(crate) fn paths(&self) -> Vec<&RelPath> {
        self.named().map(|entry| &entry.path).collect()
    }

    fn named(&self) -> impl Iterator<Item = &PathChange> {
        let parents: HashSet<&str> =
            self.entries.iter().map(|entry| split(entry.path.as_str()).0).collect();
        self.entries.iter().filter(move |entry| {
            let made = entry.before.is_absent() && entry.from.is_none();
            !(made && parents.contains(entry.path.as_str()))
        })
    }

    /// Checks that the guards still let this through, and that every path is as it was.
    pub(crate) fn revalidate(&self, view: &View) -> Result<()> {
        let mut disk = Disk::new(view);
        for entry in &self.entries {
            let path = entry.path.as_str();
            if entry.before.bytes().is_some() && !entry.secret && view.guards().is_secret(path) {
                return Err(draft::withheld(&entry.path));
            }
            let mut above = parents(path).filter_map(|parent| self.entry(parent));
            let under_link = above.any(|parent| matches!(parent.before, Node::Link(_)));
            let respelt =
                entry.from.as_ref().is_some_and(|from| disk.is_alias(path, from.as_str()));
            if !(under_link || respelt || entry.was_made_since(&mut disk)) {
                disk.expect(path, &entry.before)?;
            }
            if entry.before.is_folder() && entry.needs_removal() {
                let children = disk.children(path)?;
                if let Some(new) = children.iter().find(|child| self.entry(child).is_none()) {
                    return Err(disk::conflict(new));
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
        for entry in self.entries.iter_mut().filter(|entry| entry.was_made_since(&mut disk)) {
            entry.before = entry.after.clone();
        }
        self
    }
}

fn find<'a, B, A>(entries: &'a [PathChange<B, A>], path: &str) -> Option<&'a PathChange<B, A>> {
    let index = entries.binary_search_by(|entry| entry.path.as_str().cmp(path));
    index.ok().map(|index| &entries[index])
}
