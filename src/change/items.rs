//! A change as people count it, and its summary in one line.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::aside::Rename;
use super::entry::position;
use super::node::Node;
use super::{Change, ChangeOrigin};
use crate::base::display_as_serialised;
use crate::git_change::GitChange;
use crate::workspace::RelPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FileOperation {
    Create,
    Modify,
    Delete,
    Move,
    Mkdir,
    Keep,
}

display_as_serialised!(FileOperation);

/// A move is one item, and a folder made for a new file is none.
pub(super) struct ChangeItem<'a> {
    pub path: &'a RelPath,
    pub from: Option<&'a RelPath>,
    /// For a move, what was at `from`.
    pub before: &'a Node,
    pub after: &'a Node,
    pub secret: bool,
    /// Whether it is a move into a control path, from a path that is none.
    pub becomes_control: bool,
    pub is_byproduct: bool,
}

impl ChangeItem<'_> {
    pub(super) fn is_folder(&self) -> bool {
        [self.before, self.after].iter().all(|node| node.is_folder() || node.is_absent())
    }

    pub(super) fn operation(&self) -> FileOperation {
        match (self.before, self.after) {
            _ if self.from.is_some() => FileOperation::Move,
            (Node::Absent, Node::Folder(_)) => FileOperation::Mkdir,
            (Node::Absent, _) => FileOperation::Create,
            (_, Node::Absent) => FileOperation::Delete,
            (before, after) if before == after && !self.secret => FileOperation::Keep,
            _ => FileOperation::Modify,
        }
    }

    pub(super) fn heading(&self) -> String {
        let slash = if self.is_folder() { "/" } else { "" };
        match self.from {
            Some(from) => format!("move {from}{slash} -> {}{slash}", self.path),
            None => format!("{} {}{slash}", self.operation(), self.path),
        }
    }

    /// What the agent may know of `before`.
    pub(super) fn disclosed(&self) -> &Node {
        if self.secret { &Node::Absent } else { self.before }
    }
}

impl Change {
    pub(super) fn items(&self) -> impl ExactSizeIterator<Item = ChangeItem<'_>> {
        (0..self.item_indexes().len()).map(|index| self.item(index))
    }

    pub(super) fn item(&self, index: usize) -> ChangeItem<'_> {
        let (entry, source) = self.item_indexes()[index];
        let (entry, source) =
            (&self.0.entries[entry], source.map(|source| &self.0.entries[source]));
        let old = source.unwrap_or(entry);
        ChangeItem {
            path: &entry.path,
            from: source.map(|source| &source.path),
            before: &old.before,
            after: &entry.after,
            secret: old.secret,
            becomes_control: entry.control && !old.control,
            is_byproduct: entry.is_byproduct(),
        }
    }

    fn item_indexes(&self) -> &[(usize, Option<usize>)] {
        self.0.item_indexes.get_or_init(|| {
            let (entries, mut moved) = (&self.0.entries, HashSet::new());
            let items = self.judged_indexes().map(|index| {
                // Unless one path is left empty and the other was, each is shown for what it is.
                let entry = &entries[index];
                let source = entry.from.as_ref().and_then(|from| position(entries, from.as_str()));
                let is_move = |&source: &usize| {
                    entry.before.is_absent()
                        && entries[source].after.is_absent()
                        && moved.insert(source)
                };
                (index, source.filter(is_move))
            });
            let mut items: Vec<_> = items.collect();
            items.retain(|(index, _)| !moved.contains(index));
            if self.command().is_some() || *self.origin() == ChangeOrigin::History {
                // What a build leaves must not bury what a person has to read.
                items.sort_by_key(|&(index, _)| {
                    (!entries[index].is_guarded(), entries[index].is_byproduct())
                });
            }
            items
        })
    }

    /// How many of its files git ignores. They come last in a command's diff.
    pub(crate) fn count_byproducts(&self) -> usize {
        self.items().filter(|item| item.is_byproduct).count()
    }

    /// One line, such as "modify a.rs, move b.rs -> c.rs".
    pub(crate) fn summary(&self) -> String {
        const NAMED: usize = 3;
        let git = self.git().and_then(GitChange::headline);
        let count = git.iter().len() + self.items().len() + self.renames().len();
        let files = self.items().map(|item| item.heading());
        let renames = self.renames().iter().map(Rename::heading);
        let headings: Vec<String> = files.chain(renames).chain(git).take(NAMED).collect();
        let list = match count.checked_sub(NAMED) {
            _ if headings.is_empty() => "change nothing".to_owned(),
            Some(more @ 1..) => format!("{} and {more} more", headings.join(", ")),
            _ => headings.join(", "),
        };
        match self.origin() {
            ChangeOrigin::Reversal { kind, change_ids } => {
                format!("{kind} {:.12}: {list}", change_ids.first().map_or("", String::as_str))
            }
            ChangeOrigin::SetAside { execution_id } => {
                format!("set aside after run {execution_id:.8}: {list}")
            }
            _ => list,
        }
    }
}
