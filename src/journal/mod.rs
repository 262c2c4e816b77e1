//! The record of file changes: the intent that makes one survive a crash, and the data that undoes
//! it, in a single write. Large contents are in the store.
//!
//! A change is appended to `journal/current.log` and flushed before the workspace is touched. The
//! file's header says how much of it is committed; a record past that point was interrupted. A full
//! file is renamed and never written again, so no step costs more as history grows.

mod history;
mod record;
mod retention;
mod reversal;
mod segment;

pub(crate) use history::{LeftByChanges, PathSides};
pub(crate) use record::{ChangeSummary, JournalRecord};
pub(crate) use reversal::{PlannedReversal, Reversal, SET_ASIDE_TOOL, Since};

use crate::base::{Code, Result};
use crate::change::Change;
use crate::config::Retention;
use crate::state::{JOURNAL_FOLDER as FOLDER, JOURNAL_LOCK as LOCK, Lock, StateRoot};
use crate::workspace::View;
use segment::Segment;

const CURRENT: &str = "journal/current.log";

pub(crate) struct Journal {
    state: StateRoot,
    /// The size of the objects that retention has stopped referring to, since the last collection.
    released_bytes: u64,
}

/// A record that is on disk, for a change that may have happened in part. Dropping it leaves the
/// change interrupted.
#[must_use]
pub(crate) struct PendingChange {
    segment: Segment,
    end: u64,
    stored_bytes: u64,
}

impl PendingChange {
    /// The change has happened in full.
    pub(crate) fn keep(&mut self) -> Result<()> {
        self.segment.commit(self.end, self.stored_bytes)
    }

    /// Makes [`Self::keep`] survive a power cut.
    pub(crate) fn flush(&self) -> Result<()> {
        self.segment.flush()
    }

    /// The change has failed, so recovery must take it back even if it finds all of it in place.
    pub(crate) fn abandon(&mut self) -> Result<()> {
        self.segment.abandon()
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.segment.is_abandoned()
    }

    /// Nothing of the change is left in the workspace.
    pub(crate) fn discard(self) -> Result<()> {
        self.segment.drop_uncommitted()
    }
}

impl Journal {
    pub(crate) fn new(state: &StateRoot) -> Self {
        Self { state: state.clone(), released_bytes: 0 }
    }

    pub(crate) fn of(view: &View) -> Self {
        Self::new(view.workspace.state())
    }

    /// Held from working a change out until it is made, so that processes take turns.
    pub(crate) fn lock(&mut self) -> Result<Lock> {
        self.state.lock(LOCK)
    }

    /// As [`Self::lock`], but it never waits.
    pub(crate) fn try_lock(&mut self) -> Result<Option<Lock>> {
        self.state.try_lock(LOCK)
    }

    /// Whether a change is under way or was cut short. It needs no lock, and creates nothing.
    pub(crate) fn is_interrupted(&self) -> bool {
        Segment::open(&self.state, CURRENT)
            .is_ok_and(|found| found.is_some_and(|segment| !segment.is_committed()))
    }

    /// Makes a change's record, and puts in the store what that refers to. The caller holds the lock.
    pub(crate) fn prepare(
        &self,
        change: &Change,
        change_id: &str,
        tool: &str,
    ) -> Result<JournalRecord> {
        JournalRecord::of(change, change_id, tool, &self.state)
    }

    /// Records a change durably, before it is made. The caller holds the lock and has recovered.
    pub(crate) fn begin(
        &mut self,
        record: &JournalRecord,
        retention: &Retention,
    ) -> Result<PendingChange> {
        let mut segment = match Segment::open_to_write(&self.state, CURRENT)? {
            Some(segment) if !segment.is_committed() => {
                return Err(
                    Code::Busy.error("An interrupted change has yet to be recovered. Try again.")
                );
            }
            Some(segment) if !segment.is_full(retention) => segment,
            full => self.start_segment(full, retention)?,
        };
        match segment.append(record) {
            Ok(end) => Ok(PendingChange { segment, end, stored_bytes: record.stored.bytes }),
            Err(error) => {
                // Should this fail too, recovery finds a change of which nothing happened.
                let _ = segment.drop_uncommitted();
                Err(error)
            }
        }
    }

    /// The change that was cut short, if there is one. The caller holds the lock.
    pub(crate) fn interrupted(&mut self) -> Result<Option<(JournalRecord, PendingChange)>> {
        let Some(mut segment) = Segment::open_to_write(&self.state, CURRENT)? else {
            return Ok(None);
        };
        while !segment.is_committed() {
            match segment.first_uncommitted()? {
                // Another change came after it, so a power cut took only the mark.
                Some((record, end)) if end < segment.length() => {
                    segment.commit(end, record.stored.bytes)?
                }
                Some((record, end)) => {
                    let stored_bytes = record.stored.bytes;
                    return Ok(Some((record, PendingChange { segment, end, stored_bytes })));
                }
                // It was never flushed, so nothing was done.
                None => return segment.drop_uncommitted().map(|()| None),
            }
        }
        Ok(None)
    }
}
