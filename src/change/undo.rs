//! What is kept of a change so that it can be taken back, by undo or after a crash.
//!
//! A path is only ever restored while it holds exactly what the change left. So the old bytes are
//! kept as their difference from the new, and a one-line edit of a large file keeps one line.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::disk::is_obstacle;
use super::draft::Draft;
use super::stored::{Blob, Splice, parse};
use super::{Change, ChangeOrigin, Node, PathChange, Rename};
use crate::base::{Code, Digest, Result, ToolError};
use crate::state::damaged;
use crate::workspace::{RelPath, View};

type Kept = PathChange<Splice, Digest>;

#[derive(Serialize, Deserialize)]
struct Manifest {
    entries: Vec<Kept>,
    renames: Vec<Rename>,
}

pub(crate) struct UndoData<'a> {
    change_id: &'a str,
    manifest: Manifest,
    blob: &'a [u8],
}

impl Change {
    /// The stored form of this change's [`UndoData`].
    pub(crate) fn encode_reversal(&self) -> Vec<u8> {
        let mut blob = Blob::default();
        let entries = self.steps().map(|entry| {
            let before = entry.before.map(|old| blob.add(old.bytes(), entry.after.bytes()));
            entry.with(before, entry.after.map(super::Content::digest))
        });
        let manifest = Manifest { entries: entries.collect(), renames: self.renames.clone() };
        blob.after(&manifest)
    }
}

impl<'a> UndoData<'a> {
    pub(crate) fn decode(change_id: &'a str, bytes: &'a [u8]) -> Result<Self> {
        let (manifest, blob) = parse(bytes).ok_or_else(|| unusable(change_id))?;
        Ok(Self { change_id, manifest, blob })
    }

    /// The paths that the change altered.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &RelPath> {
        self.manifest.entries.iter().map(|entry| &entry.path)
    }

    pub(crate) fn renames(&self) -> &[Rename] {
        &self.manifest.renames
    }

    /// Whether every path holds what the change was to leave.
    pub(crate) fn is_complete(&self, view: &View) -> Result<bool> {
        let mut draft = Draft::new(view);
        for entry in &self.manifest.entries {
            if !is_as_left(entry, look(&mut draft, entry)?.as_ref()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The change that undoes this one. It is refused if any file has changed since.
    pub(crate) fn undo(&self, view: &View) -> Result<Change> {
        let mut change = self.plan(view, |path| {
            Err(Code::Conflict.error(format!(
                "{path} has changed since {}, so nothing was undone. Undo the later changes to it \
                 first, or put it back as that change left it.",
                self.change_id
            )))
        })?;
        change.renames = self.renames().iter().rev().map(Rename::reversed).collect();
        if change.is_empty() {
            return Err(Code::Conflict.error(format!(
                "Nothing of {} is left to undo: its folders are back as they were, or hold other files now.",
                self.change_id
            )));
        }
        Ok(change)
    }

    /// The change that takes back as much of this one as happened. A path that holds anything else
    /// was either not reached or has been saved since, and is left alone.
    pub(crate) fn roll_back(&self, view: &View) -> Result<Change> {
        self.plan(view, |_| Ok(()))
    }

    fn plan(&self, view: &View, changed: impl Fn(&RelPath) -> Result<()>) -> Result<Change> {
        let entries = &self.manifest.entries;
        let mut draft = Draft::new(view);
        let mut restored = Vec::new();
        // Children go before their folders, and come back after them.
        for entry in entries.iter().rev() {
            let found = look(&mut draft, entry)?;
            let half_replaced =
                entry.needs_removal() && found.as_ref().is_some_and(Node::is_absent);
            let ours = is_as_left(entry, found.as_ref()) || half_replaced;
            let in_use =
                ours && entry.after.is_folder() && !draft.children(&entry.path)?.is_empty();
            match found {
                Some(found) if ours && !in_use => {
                    let before = entry.before.try_map(|old| old.apply(found.bytes(), self.blob));
                    restored.push((entry, before.ok_or_else(|| unusable(self.change_id))?));
                    draft.set(&entry.path, Node::Absent, None)?;
                }
                // A folder that is in use, or has been put back already, is in nobody's way.
                _ if in_use && entry.before.is_absent() => {}
                Some(found)
                    if found.content().is_none() && entry.before.is_still(&found, |_, _| false) => {
                }
                _ => changed(&entry.path)?,
            }
        }
        let moved_to: HashMap<_, _> =
            entries.iter().filter_map(|entry| Some((entry.from.as_ref()?, &entry.path))).collect();
        for (entry, before) in restored.into_iter().rev().filter(|(_, before)| !before.is_absent())
        {
            match draft.ensure_parent(&entry.path, true) {
                Ok(()) => {
                    draft.set(&entry.path, before, moved_to.get(&entry.path).copied().cloned())?
                }
                Err(error) if is_obstacle(&error) => changed(&entry.path)?,
                Err(error) => return Err(error),
            }
        }
        draft.finish(ChangeOrigin::Undo { change_id: self.change_id.to_owned() })
    }
}

/// What the entry's path holds, or `None` if that is nothing that a change could have left.
fn look(draft: &mut Draft, entry: &Kept) -> Result<Option<Node>> {
    match draft.get(&entry.path) {
        // A link that took the place of a folder hides what the folder held.
        Err(error) if error.code == Code::SymbolicLink && entry.after.is_absent() => {
            draft.assume_absent(&entry.path);
            Ok(Some(Node::Absent))
        }
        Err(error) if is_obstacle(&error) => Ok(None),
        found => found.map(Some),
    }
}

fn is_as_left(entry: &Kept, found: Option<&Node>) -> bool {
    found.is_some_and(|found| entry.after.is_still(found, |left, has| *left == has.digest()))
}

fn unusable(change_id: &str) -> ToolError {
    damaged(&format!("The undo data of {change_id}"), "it cannot be read")
}
