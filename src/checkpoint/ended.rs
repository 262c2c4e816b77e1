//! What a direct command has changed, from the capture after it to its record in the journal.

use std::collections::BTreeMap;

use super::runs::CheckpointedRun;
use super::update::{Checkpoint, Purpose, WorkspaceState};
use super::{difference, others};
use crate::apply;
use crate::base::{Cancel, Result};
use crate::change::{Change, CommandChange};
use crate::journal::{Journal, LeftByChanges};
use crate::state::Lock;
use crate::store::Hold;
use crate::workspace::{View, is_temporary};

pub(crate) struct Recorded {
    pub change: Change,
    /// `None` if nothing changed.
    pub change_id: Option<String>,
}

pub(super) struct EndedRun {
    pub view: View,
    pub hold: Hold,
    record: CheckpointedRun,
    before: Checkpoint,
    after: Checkpoint,
    made: CommandChange,
}

impl EndedRun {
    /// Compares the workspace as it is now with `before`.
    pub(super) fn capture(
        record: CheckpointedRun,
        before: Checkpoint,
        view: &View,
        hold: Hold,
        cancel: &Cancel,
    ) -> Result<Self> {
        let current = WorkspaceState::capture(view, &hold, cancel)?;
        let update = before.clone().update(current, Purpose::AfterCommand, view, &hold, cancel)?;
        let mut made =
            difference::between(record.run.clone(), &before, &update, view, &hold, cancel)?;
        // Another change may have been half made when the command started.
        made.entries.retain(|entry| {
            !(entry.after.is_absent() && is_temporary(entry.path.as_str().as_bytes()))
        });
        Ok(Self { view: view.clone(), hold, record, before, after: update.checkpoint, made })
    }

    /// Waits for the journal's lock, unless there is nothing to record.
    pub(super) fn lock_journal(&self) -> Result<Option<Lock>> {
        if self.made.entries.is_empty() && self.made.git.is_none() {
            return Ok(None);
        }
        Journal::of(&self.view).lock().map(Some)
    }

    /// Journals the change under what [`Self::lock_journal`] gave, and gives the workspace as it
    /// was last seen.
    pub(super) fn record(
        mut self,
        journal_lock: Option<Lock>,
        tool: &str,
        cancel: &Cancel,
    ) -> Result<(Recorded, Checkpoint)> {
        let mut journal = Journal::of(&self.view);
        if journal_lock.is_some() {
            apply::recover(&self.view, &mut journal)?;
            let journaled = journal.left_since(self.record.started_at)?;
            if !journaled.files.is_empty() || !journaled.git.is_empty() {
                self = self.without(&journaled, cancel)?;
            }
            if self.record.is_sandboxed {
                let (made, git) = (&mut self.made, &self.after.manifest.git);
                others::remove_persons_git_work(made, git, &self.view, &self.hold, cancel)?;
            }
            if let Some(end) = self.record.ended_by {
                others::remove_written_after(&mut self.made, end, &self.view);
            }
        }
        let change = Change::of_command(&self.view, self.made)?;
        let change_id = apply::record(&change, tool, &self.view, &mut journal)?;
        Ok((Recorded { change, change_id }, self.after))
    }

    /// Takes out what was journaled meanwhile. One of those changes may have been half made at the
    /// first capture, so a second capture counts for what they touched, and the first for the rest.
    fn without(self, journaled: &LeftByChanges, cancel: &Cancel) -> Result<Self> {
        let Self { view, hold, record, before, made: first, .. } = self;
        let mut second = Self::capture(record, before, &view, hold, cancel)?;
        let made = &mut second.made;
        let mut seen_first: BTreeMap<_, _> =
            first.entries.into_iter().map(|entry| (entry.path.clone(), entry)).collect();
        let mut entries = Vec::new();
        for entry in made.entries.drain(..) {
            let earlier = seen_first.remove(&entry.path);
            entries.extend(if journaled.files.contains_key(&entry.path) {
                Some(entry)
            } else {
                earlier
            });
        }
        made.entries = entries;
        if journaled.git.is_empty() {
            made.git = first.git;
        }
        others::remove_journaled(made, journaled);
        Ok(second)
    }
}
