//! Reads the journal from the newest change back, opening only the files that it needs.

use std::collections::{BTreeMap, HashMap};

use super::Journal;
use super::record::{ChangeSummary, JournalRecord};
use super::segment::Segment;
use crate::base::{Code, Result, Timestamp, by_prefix};
use crate::change::Node;
use crate::git_change::GitChange;
use crate::workspace::RelPath;

/// A change, and where its record is.
pub(super) struct ListedChange {
    pub summary: ChangeSummary,
    segment: String,
    offset: u64,
}

/// What the changes of some period left behind.
#[derive(Default)]
pub(crate) struct LeftByChanges {
    /// Oldest first, as are the git changes.
    pub files: BTreeMap<RelPath, Vec<PathSides>>,
    pub git: Vec<GitChange>,
}

/// What one change found at a path, and what it left.
pub(crate) struct PathSides {
    pub before: Node,
    pub after: Node,
}

impl Journal {
    /// The newest `limit` changes, newest first.
    pub(crate) fn changes(&self, limit: usize) -> Result<Vec<ChangeSummary>> {
        let mut count = 0;
        let listed = self.newest_until(|_| {
            count += 1;
            count >= limit
        })?;
        Ok(listed.into_iter().take(limit).map(|listed| listed.summary).collect())
    }

    pub(crate) fn is_latest(&self, change_id: &str) -> Result<bool> {
        Ok(self.changes(1)?.first().is_some_and(|latest| latest.change_id == change_id))
    }

    pub(crate) fn left_since(&self, time: Timestamp) -> Result<LeftByChanges> {
        let mut left = LeftByChanges::default();
        for listed in self.back_to_time(time)?.iter().rev() {
            let record = self.read(listed)?;
            let data = record.undo_data()?;
            for sides in data.sides() {
                let (path, before, after) = sides?;
                left.files.entry(path).or_default().push(PathSides { before, after });
            }
            left.git.extend(data.git().cloned());
        }
        Ok(left)
    }

    /// The changes from the newest back to the one whose id starts with `prefix`.
    pub(super) fn back_to_change(&self, prefix: &str) -> Result<Vec<ListedChange>> {
        let mut all = self.newest_until(|summary| summary.change_id == prefix)?;
        let ids: Vec<_> =
            all.iter().map(|listed| listed.summary.change_id.clone()).enumerate().collect();
        let (index, _) = by_prefix(ids, |(_, id): &(usize, String)| id, prefix, "change")
            .map_err(|message| Code::NotFound.error(message))?;
        all.truncate(index + 1);
        Ok(all)
    }

    /// The changes from the newest back to the first at or after `time`.
    pub(super) fn back_to_time(&self, time: Timestamp) -> Result<Vec<ListedChange>> {
        let mut all = self.newest_until(|summary| summary.created_at < time)?;
        all.pop_if(|listed| listed.summary.created_at < time);
        Ok(all)
    }

    /// The changes from the newest back to the first that `is_last`, or else all of them.
    pub(super) fn newest_until(
        &self,
        mut is_last: impl FnMut(&ChangeSummary) -> bool,
    ) -> Result<Vec<ListedChange>> {
        let (mut all, mut undone_by) = (Vec::new(), HashMap::<String, String>::new());
        for name in self.segment_names()?.iter().rev() {
            let Some(segment) = Segment::open(&self.state, name)? else {
                continue;
            };
            for (listing, offset) in segment.list()?.into_iter().rev() {
                let mut summary = listing.summary;
                summary.undone_by = undone_by.remove(&summary.change_id);
                if summary.undone_by.is_none() {
                    for id in summary.undone_ids() {
                        undone_by.entry(id.clone()).or_insert_with(|| summary.change_id.clone());
                    }
                }
                let is_last = is_last(&summary);
                all.push(ListedChange { summary, segment: name.clone(), offset });
                if is_last {
                    return Ok(all);
                }
            }
        }
        Ok(all)
    }

    pub(super) fn read(&self, listed: &ListedChange) -> Result<JournalRecord> {
        let moved = || Code::Busy.error("That change has just been pruned or moved. Try again.");
        let record = Segment::open(&self.state, &listed.segment)?
            .ok_or_else(moved)?
            .record(listed.offset)?;
        if record.listed.change_id == listed.summary.change_id { Ok(record) } else { Err(moved()) }
    }
}
