//! Chooses the changes that `undo`, `redo`, `rewind` and `diff` mean.

use std::collections::HashSet;

use super::Journal;
use super::history::ListedChange;
use super::record::ChangeSummary;
use crate::base::{Code, Result, Timestamp, ToolError};
use crate::change::{Change, CombinedChange, FindGitDifference, ReversalKind, UndoPlan};
use crate::workspace::View;

/// The `tool` of a change that set aside what a sandboxed command had no right to make.
pub(crate) const SET_ASIDE_TOOL: &str = "sandbox";

#[derive(Clone, Debug)]
pub(crate) enum Reversal {
    /// The change whose id starts so, or else the latest that stands and is no undo.
    Undo(Option<String>),
    /// The latest undo or rewind that stands, unless a new change has come since.
    Redo,
    Rewind(Since),
}

/// The start of a stretch of history that runs to the present.
#[derive(Clone, Debug)]
pub(crate) enum Since {
    /// The change whose id starts so is its first.
    Change(String),
    Time(Timestamp),
}

#[derive(Clone)]
pub(crate) struct PlannedReversal {
    pub kind: ReversalKind,
    pub change: Change,
    /// What it takes back, newest first.
    pub undone: Vec<ChangeSummary>,
}

impl Journal {
    /// The caller holds the lock, and has recovered.
    pub(crate) fn plan(
        &self,
        reversal: &Reversal,
        view: &View,
        find_git_difference: FindGitDifference,
    ) -> Result<PlannedReversal> {
        let (kind, listed) = match reversal {
            Reversal::Undo(prefix) => {
                let listed = self.change_to_undo(prefix.as_deref())?;
                let kind =
                    if listed.summary.is_undo() { ReversalKind::Redo } else { ReversalKind::Undo };
                (kind, vec![listed])
            }
            Reversal::Redo => (ReversalKind::Redo, vec![self.undo_to_redo()?]),
            Reversal::Rewind(since) => {
                let mut listed = self.back_to(since)?;
                // Rewinding must not bring into force what was set aside.
                listed.retain(|listed| listed.summary.tool != SET_ASIDE_TOOL);
                if listed.is_empty() {
                    return Err(Code::NotFound.error("There is no change since then to rewind."));
                }
                (ReversalKind::Rewind, listed)
            }
        };
        let mut plan = UndoPlan::new(view);
        for one in without_cancelling_pairs(&listed).into_iter().rev() {
            if one.summary.undoes.is_none() {
                plan.note_not_covered(&one.summary.not_covered);
            }
            let may_overlap = one.summary.checkpoint && kind == ReversalKind::Rewind;
            let added = plan.add(&self.read(one)?.undo_data()?, may_overlap, find_git_difference);
            added.map_err(|error| match kind {
                ReversalKind::Undo if error.code == Code::Conflict => {
                    self.name_later_change(error, &one.summary)
                }
                _ => error,
            })?;
        }
        let undone: Vec<ChangeSummary> = listed.into_iter().map(|listed| listed.summary).collect();
        let change =
            plan.finish(kind, undone.iter().rev().map(|one| one.change_id.clone()).collect())?;
        Ok(PlannedReversal { kind, change, undone })
    }

    /// The change that [`Reversal::Undo`] means, if there is one. [`Self::plan`] says why not.
    pub(crate) fn next_to_undo(&self, prefix: Option<&str>) -> Option<ChangeSummary> {
        self.change_to_undo(prefix).ok().map(|listed| listed.summary)
    }

    /// The change whose id starts with `prefix`, or else the latest, to be shown.
    pub(crate) fn recorded_change(&self, prefix: Option<&str>, view: &View) -> Result<Change> {
        let mut listed = match prefix {
            Some(prefix) => self.back_to_change(prefix)?,
            None => self.newest_until(|_| true)?,
        };
        let listed =
            listed.pop().ok_or_else(|| Code::NotFound.error("No file has been changed."))?;
        self.combine(&[&listed], view)
    }

    /// All the changes since then as one, to be shown.
    pub(crate) fn combined_change(&self, since: &Since, view: &View) -> Result<Change> {
        self.combine(&without_cancelling_pairs(&self.back_to(since)?), view)
    }

    fn combine(&self, oldest_first: &[&ListedChange], view: &View) -> Result<Change> {
        let mut combined = CombinedChange::new(view);
        for listed in oldest_first {
            combined.add(&self.read(listed)?.undo_data()?)?;
        }
        Ok(combined.finish())
    }

    fn back_to(&self, since: &Since) -> Result<Vec<ListedChange>> {
        match since {
            Since::Change(prefix) => self.back_to_change(prefix),
            Since::Time(time) => self.back_to_time(*time),
        }
    }

    fn change_to_undo(&self, prefix: Option<&str>) -> Result<ListedChange> {
        // What was set aside comes into force only if it is asked for by its id.
        let is_next = |summary: &ChangeSummary| {
            summary.undoes.is_none()
                && summary.undone_by.is_none()
                && summary.tool != SET_ASIDE_TOOL
        };
        let found = match prefix {
            Some(prefix) => self.back_to_change(prefix)?.pop(),
            None => self.newest_until(is_next)?.pop().filter(|listed| is_next(&listed.summary)),
        };
        let found = found.ok_or_else(|| Code::NotFound.error("There is no change to undo."))?;
        match &found.summary.undone_by {
            Some(undo) => Err(Code::Conflict.error(format!(
                "{} has been undone already. To bring it back, undo {undo}.",
                found.summary.change_id
            ))),
            None => Ok(found),
        }
    }

    fn undo_to_redo(&self) -> Result<ListedChange> {
        let is_next = |summary: &ChangeSummary| summary.is_undo() && summary.undone_by.is_none();
        let mut listed = self.newest_until(is_next)?;
        let found = listed.pop().filter(|listed| is_next(&listed.summary));
        let found = found.ok_or_else(|| Code::NotFound.error("There is no undo to redo."))?;
        match listed.iter().find(|later| later.summary.undoes.is_none()) {
            Some(later) => Err(Code::Conflict.error(format!(
                "There is nothing to redo, since {:.12} came after the last undo. To take that undo \
                 back all the same, run `undo {:.12}`.",
                later.summary.change_id, found.summary.change_id
            ))),
            None => Ok(found),
        }
    }

    /// Adds the later change that stands in the way of undoing `wanted`, if there is one.
    fn name_later_change(&self, conflict: ToolError, wanted: &ChangeSummary) -> ToolError {
        let paths: HashSet<_> = wanted.paths.iter().collect();
        let mut later = self.back_to_change(&wanted.change_id).unwrap_or_default();
        later.pop();
        let in_the_way = later.iter().map(|listed| &listed.summary).find(|later| {
            later.undoes.is_none()
                && later.undone_by.is_none()
                && later.paths.iter().any(|path| paths.contains(path))
        });
        match in_the_way {
            Some(later) => Code::Conflict.error(format!(
                "{conflict} The latest change to these files is {:.12}: {}.",
                later.change_id, later.summary
            )),
            None => conflict,
        }
    }
}

/// Oldest first, leaving out each undo with the changes right before it that it took back. They
/// come to nothing, and the person may have changed their files in any way since.
fn without_cancelling_pairs(newest_first: &[ListedChange]) -> Vec<&ListedChange> {
    let mut standing: Vec<&ListedChange> = Vec::new();
    let mut cancelled = HashSet::new();
    for listed in newest_first.iter().rev() {
        let undone: Vec<&String> =
            listed.summary.undone_ids().filter(|id| !cancelled.contains(id)).collect();
        let start = standing.len().saturating_sub(undone.len());
        let latest = standing[start..].iter().map(|earlier| &earlier.summary.change_id);
        if undone.is_empty() || !latest.eq(undone.iter().copied()) {
            standing.push(listed);
            continue;
        }
        standing.truncate(start);
        cancelled.extend(undone.into_iter().chain([&listed.summary.change_id]));
    }
    standing
}
