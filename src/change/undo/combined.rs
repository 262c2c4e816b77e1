//! Recorded changes as one, to be shown.

use std::collections::BTreeMap;

use super::data::UndoData;
use super::merge::merge_files;
use crate::base::{Cancel, Result};
use crate::change::{Change, ChangeOrigin, ChangeParts, Disk, Node, PathChange};
use crate::store::Content;
use crate::workspace::{RelPath, View};

pub(crate) struct CombinedChange<'a> {
    disk: Disk<'a>,
    entries: BTreeMap<RelPath, PathChange>,
    parts: ChangeParts,
}

impl<'a> CombinedChange<'a> {
    pub(crate) fn new(view: &'a View) -> Self {
        let parts = ChangeParts::new(ChangeOrigin::History, Vec::new());
        Self { disk: Disk::new(view), entries: BTreeMap::new(), parts }
    }

    /// Adds a change that came after those so far.
    pub(crate) fn add(&mut self, data: &UndoData) -> Result<()> {
        for recorded in data.entries() {
            let after = self.found_in_workspace(&recorded.path, data.after(recorded)?);
            let before = data.before_if_known(recorded, &after);
            let mut entry = recorded.with_nodes(before, after);
            if let Some(earlier) = self.entries.remove(&entry.path) {
                // What somebody else changed in between belongs on both sides.
                let merged = merge_files(&earlier.after, &earlier.before, &entry.before);
                entry.before = merged.unwrap_or(earlier.before);
                entry.from = entry.from.or(earlier.from);
            }
            self.entries.insert(entry.path.clone(), entry);
        }
        self.parts.renames.extend_from_slice(data.renames());
        self.parts.git = match (self.parts.git.take(), data.git()) {
            (Some(earlier), Some(later)) => {
                // If the person moved the same ref in between, only the later move can be told.
                Some(earlier.followed_by(later).unwrap_or_else(|_| later.clone()))
            }
            (earlier, later) => earlier.or(later.cloned()),
        };
        Ok(())
    }

    /// Content that was not kept can still be read while the file holds it.
    fn found_in_workspace(&mut self, path: &RelPath, node: Node) -> Node {
        if node.content().is_none_or(Content::is_kept) {
            return node;
        }
        match self.disk.snapshot(path, &Cancel::default()) {
            Ok(found) if found.content() == node.content() => found,
            _ => node,
        }
    }

    pub(crate) fn finish(self) -> Change {
        let is_unchanged = |entry: &PathChange| match (&entry.before, &entry.after) {
            (Node::File(old, was), Node::File(new, is)) => old == new && is.admits(*was),
            (before, after) => before == after,
        };
        let entries = self.entries.into_values().filter(|entry| !is_unchanged(entry)).collect();
        let git = self.parts.git.filter(|git| !git.is_empty());
        ChangeParts { entries, git, ..self.parts }.into()
    }
}
