//! Works out the change that takes recorded changes back.

use std::collections::HashMap;

use super::data::{RecordedEntry, UndoData};
use super::git_dirs::{FindGitDifference, GitDirReset};
use super::merge::merge_files;
use crate::base::{Code, Result, ToolError};
use crate::change::disk::is_obstacle;
use crate::change::draft::Draft;
use crate::change::entry::{drop_largest_old_contents, most_kept_bytes, position};
use crate::change::{Change, ChangeOrigin, ChangeParts, Disk, Node, Rename, ReversalKind};
use crate::git_change::GitChange;
use crate::store::Content;
use crate::workspace::{RelPath, View};

/// An undo keeps this much of what it replaces, however little `retention` allows.
const KEPT_FOR_REDO_BYTES: u64 = 1 << 30;

pub(crate) struct UndoPlan<'a> {
    view: &'a View,
    draft: Draft<'a>,
    /// Set while rolling back a change that stopped short: the files that it displaced, and of
    /// which no other copy is kept.
    displaced: Option<Vec<Content>>,
    renames: Vec<Rename>,
    /// Newest first. They are made after the files, as one.
    git_steps: Vec<GitChange>,
    not_restored: Vec<String>,
    postponed: Vec<PostponedPath>,
}

/// A path that a direct command wrote, and that has changed since. The command is journaled when it
/// ends, so the change that followed its write may come before it in the journal.
struct PostponedPath {
    path: RelPath,
    before: Node,
    after: Node,
    /// Stands unless undoing the other changes brings `after` back.
    conflict: ToolError,
}

/// What becomes of one recorded path.
enum PathUndo {
    Restore(Node),
    Leave,
    /// It has changed since, in a way that cannot be kept.
    Conflict,
}

impl<'a> UndoPlan<'a> {
    pub(crate) fn new(view: &'a View) -> Self {
        let (renames, not_restored, postponed) = Default::default();
        Self {
            view,
            draft: Draft::unlimited(view),
            displaced: None,
            renames,
            git_steps: Vec::new(),
            not_restored,
            postponed,
        }
    }

    /// The change that takes back as much of the files' change as happened. A path that holds
    /// anything else was either not reached or has been saved since, and is left alone.
    pub(crate) fn roll_back(
        view: &'a View,
        data: &UndoData,
        displaced: Vec<Content>,
        find_difference: FindGitDifference,
    ) -> Result<Change> {
        let mut plan = Self { displaced: Some(displaced), ..Self::new(view) };
        if data.git().is_some() {
            // Landing that and taking it back may have rewritten a git directory that the files made.
            plan.reset_git_dirs(data, find_difference)?;
        }
        plan.take_back_files(data, false)?;
        let change_ids = vec![data.change_id.to_owned()];
        Ok(plan
            .draft
            .into_parts(ChangeOrigin::Reversal { kind: ReversalKind::Undo, change_ids })
            .into())
    }

    /// Whether every path holds what the change was to leave.
    pub(crate) fn is_complete(view: &'a View, data: &UndoData) -> Result<bool> {
        let mut plan = Self::new(view);
        for entry in data.entries() {
            let is_as_left = match (data.after(entry)?, plan.look(entry)?) {
                // A folder gets such a mode last of all.
                (Node::Folder(given), Some(Node::Folder(has)))
                    if entry.keeps_folder() || given.is_closed_to_owner() =>
                {
                    given.admits(has)
                }
                (after, found) => found.is_some_and(|found| after.is_still(&found, Content::eq)),
            };
            if !is_as_left {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes back a change that came before those so far. It `may_overlap` those that follow if it
    /// is a direct command's.
    pub(crate) fn add(
        &mut self,
        data: &UndoData,
        may_overlap: bool,
        find_difference: FindGitDifference,
    ) -> Result<()> {
        self.git_steps.extend(data.git().map(GitChange::reversed));
        if let Some(difference) = self.reset_git_dirs(data, find_difference)? {
            return Err(Code::Conflict.error(format!(
                "{difference} has changed since {:.12} made that folder, and would be lost with \
                 it, so nothing was changed. Undo the later changes to it first or, if they are \
                 your own, delete the folder yourself.",
                data.change_id
            )));
        }
        self.take_back_files(data, may_overlap)?;
        self.take_back_postponed()?;
        self.renames.extend(data.renames().iter().rev().map(Rename::reversed));
        Ok(())
    }

    fn reset_git_dirs(
        &mut self,
        data: &UndoData,
        find_difference: FindGitDifference,
    ) -> Result<Option<String>> {
        let Self { view, draft, git_steps, .. } = self;
        GitDirReset { view, draft, data, git_steps, find_difference }.reset_all()
    }

    /// Names what the next change was known not to have kept.
    pub(crate) fn note_not_covered(&mut self, not_covered: &[String]) {
        self.not_restored.extend_from_slice(not_covered);
    }

    pub(crate) fn finish(mut self, kind: ReversalKind, change_ids: Vec<String>) -> Result<Change> {
        if let Some(postponed) = self.postponed.pop() {
            return Err(postponed.conflict);
        }
        let mut parts = self.draft.into_parts(ChangeOrigin::Reversal { kind, change_ids });
        let most = most_kept_bytes(&self.view.settings.retention).max(KEPT_FOR_REDO_BYTES);
        drop_largest_old_contents(&mut parts.entries, most);
        self.not_restored.sort_unstable();
        self.not_restored.dedup();
        let sum = self
            .git_steps
            .iter()
            .try_fold(GitChange::default(), |sum, step| sum.followed_by(step))?;
        let git = Some(sum).filter(|git| !git.is_empty());
        let change =
            ChangeParts { renames: self.renames, git, not_covered: self.not_restored, ..parts }
                .into();
        Disk::new(self.view).check_parents_changeable(&change)?;
        Ok(change)
    }

    fn take_back_postponed(&mut self) -> Result<()> {
        for one in std::mem::take(&mut self.postponed) {
            let found = self.draft.get(&one.path);
            if !found.is_ok_and(|found| one.after.is_still(&found, Content::eq)) {
                self.postponed.push(one);
            } else if let PathUndo::Restore(node) = self.restore_if_kept(&one.path, one.before) {
                self.draft.set(&one.path, Node::Absent, None)?;
                if !node.is_absent() {
                    let node = self.draft.within_memory_limit(&one.path, node)?;
                    self.draft.put(&one.path, node, None)?;
                }
            }
        }
        Ok(())
    }

    fn postpone(&mut self, data: &UndoData, entry: &RecordedEntry) -> Result<()> {
        let Err(conflict) = self.refuse(data, &entry.path) else { return Ok(()) };
        let after = data.after(entry)?;
        match data.before(entry, after.content()) {
            Ok(before) if !before.is_folder() && !after.is_folder() => {
                self.postponed.push(PostponedPath {
                    path: entry.path.clone(),
                    before,
                    after,
                    conflict,
                });
                Ok(())
            }
            _ => Err(conflict),
        }
    }

    fn take_back_files(&mut self, data: &UndoData, may_overlap: bool) -> Result<()> {
        let entries = data.entries();
        let (mut restored, mut edited_after_move) = (Vec::new(), HashMap::new());
        let not_kept = data.not_kept();
        // A file that was moved, and is too large to be put back, stays under its new name.
        let is_only_copy = |entry: &RecordedEntry, found: &Node| {
            entry.before.is_absent() && found.digest().is_some_and(|it| not_kept.contains(&it))
        };
        // Children go before their folders, and come back after them.
        for entry in entries.iter().rev() {
            let undo = match self.look(entry)? {
                Some(found) if self.displaced.is_none() && is_only_copy(entry, &found) => {
                    PathUndo::Leave
                }
                Some(found) => self.decide(data, entry, &found, &mut edited_after_move)?,
                None => PathUndo::Conflict,
            };
            match undo {
                PathUndo::Restore(node) if entry.keeps_folder() => {
                    self.draft.set(&entry.path, node, None)?
                }
                PathUndo::Restore(node) => {
                    self.draft.set(&entry.path, Node::Absent, None)?;
                    restored
                        .push((&entry.path, self.draft.within_memory_limit(&entry.path, node)?));
                }
                PathUndo::Leave => {}
                PathUndo::Conflict if may_overlap => self.postpone(data, entry)?,
                PathUndo::Conflict => self.refuse(data, &entry.path)?,
            }
        }
        let moved_to: HashMap<_, _> =
            entries.iter().filter_map(|entry| Some((entry.from.as_ref()?, &entry.path))).collect();
        for (path, node) in restored.into_iter().rev().filter(|(_, node)| !node.is_absent()) {
            let node = edited_after_move.remove(path).unwrap_or(node);
            match self.draft.ensure_parent(path, true) {
                Ok(()) => self.draft.put(path, node, moved_to.get(path).copied().cloned())?,
                Err(error) if is_obstacle(&error) => self.refuse(data, path)?,
                Err(error) => return Err(error),
            }
        }
        // Its old place is taken, so the later edit would have nowhere to go.
        edited_after_move.keys().try_for_each(|path| self.refuse(data, path))
    }

    fn decide(
        &mut self,
        data: &UndoData,
        entry: &RecordedEntry,
        found: &Node,
        edited_after_move: &mut HashMap<RelPath, Node>,
    ) -> Result<PathUndo> {
        let after = data.after(entry)?;
        if let (Node::Folder(old), Node::Folder(new)) = (&entry.before, &after) {
            return Ok(match found {
                Node::Folder(has) if [new.mode, old.opened().mode].contains(&has.mode) => {
                    PathUndo::Restore(Node::Folder(*old))
                }
                _ => PathUndo::Leave,
            });
        }
        let is_half_replaced = entry.needs_removal() && found.is_absent();
        if after.is_still(found, Content::eq) || is_half_replaced {
            if after.is_folder() && !self.draft.children(&entry.path)?.is_empty() {
                // A new folder that is in use is in nobody's way.
                return Ok(if entry.before.is_absent() {
                    PathUndo::Leave
                } else {
                    PathUndo::Conflict
                });
            }
            return Ok(self.restore_if_kept(&entry.path, data.before(entry, found.content())?));
        }
        let Ok(before) = data.before(entry, after.content()) else {
            return Ok(PathUndo::Conflict);
        };
        if before.is_still(found, Content::eq) {
            return Ok(PathUndo::Leave);
        }
        if self.displaced.is_some() {
            return Ok(PathUndo::Conflict);
        }
        if let Some(source) = vacated_source(data, entry) {
            let Some(merged) = merge_files(&after, &data.before(source, None)?, found) else {
                return Ok(PathUndo::Conflict);
            };
            edited_after_move.insert(source.path.clone(), merged);
            return Ok(PathUndo::Restore(Node::Absent));
        }
        let merged = merge_files(&after, &before, found);
        Ok(merged.map_or(PathUndo::Conflict, |merged| self.restore_if_kept(&entry.path, merged)))
    }

    fn restore_if_kept(&mut self, path: &RelPath, node: Node) -> PathUndo {
        let Node::File(content, access) = &node else {
            return PathUndo::Restore(node);
        };
        if content.is_kept() {
            return PathUndo::Restore(node);
        }
        if let Some(copy) = self.displaced.iter().flatten().find(|copy| *copy == content) {
            return PathUndo::Restore(Node::File(copy.clone(), *access));
        }
        self.not_restored.push(path.to_string());
        PathUndo::Leave
    }

    /// What the entry's path holds, or `None` if that is nothing that a change could have left.
    fn look(&mut self, entry: &RecordedEntry) -> Result<Option<Node>> {
        match self.draft.get(&entry.path) {
            // A link that took the place of a folder hides what the folder held.
            Err(error) if error.code == Code::SymbolicLink && entry.after.is_absent() => {
                self.draft.assume_absent(&entry.path);
                Ok(Some(Node::Absent))
            }
            Err(error) if is_obstacle(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    /// An undo is refused whole; a roll-back leaves the path alone.
    fn refuse(&self, data: &UndoData, path: &RelPath) -> Result<(), ToolError> {
        if self.displaced.is_some() {
            return Ok(());
        }
        Err(Code::Conflict.error(format!(
            "{path} has changed since {:.12}, and the two changes cannot be merged, so nothing was \
             changed. Undo the later changes to it first, or put it back as that change left it.",
            data.change_id
        )))
    }
}

/// The entry that this one's file was moved from, if the move filled one path and emptied the other.
fn vacated_source<'d>(data: &'d UndoData, entry: &RecordedEntry) -> Option<&'d RecordedEntry> {
    let source = &data.entries()[position(data.entries(), entry.from.as_ref()?.as_str())?];
    Some(source).filter(|source| entry.before.is_absent() && source.after.is_absent())
}
