//! The record of file changes: the intent that makes one survive a crash, and the data that undoes
//! it, in a single write.
//!
//! A change is appended to `changes/current.log` and flushed before the workspace is touched. The
//! file's header says how much of it is settled; a record past that point was interrupted. A full
//! file is renamed and never written again, so no step costs more as history grows.

mod history;
mod retention;
mod segment;

use serde::{Deserialize, Serialize};

use crate::base::{Code, Result, Timestamp, new_id};
use crate::change::{Change, ChangeOrigin, UndoData};
use crate::config::Retention;
use crate::state::{Lock, StateRoot};
use segment::Segment;

const LOCK: &str = "changes.lock";
const FOLDER: &str = "changes";
const CURRENT: &str = "changes/current.log";

pub(crate) struct Journal {
    state: StateRoot,
}

/// A change as a listing shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChangeSummary {
    pub change_id: String,
    pub created_at: Timestamp,
    /// The tool or admin command that made it.
    pub tool: String,
    pub summary: String,
    pub paths: Vec<String>,
    pub undoes: Option<String>,
    /// The later change that undid it, unless that was undone in turn.
    pub undone_by: Option<String>,
}

/// A change as it is kept.
pub(crate) struct JournalRecord {
    pub listed: ChangeSummary,
    reversal: Vec<u8>,
}

impl JournalRecord {
    pub(crate) fn of(change: &Change, tool: &str) -> Self {
        let renamed = change.renames().iter().map(|rename| rename.from.to_string());
        let listed = ChangeSummary {
            change_id: new_id("chg"),
            created_at: Timestamp::now(),
            tool: tool.to_owned(),
            summary: change.summary(),
            paths: change.paths().iter().map(ToString::to_string).chain(renamed).collect(),
            undoes: match change.origin() {
                ChangeOrigin::Undo { change_id } => Some(change_id.clone()),
                _ => None,
            },
            undone_by: None,
        };
        Self { listed, reversal: change.encode_reversal() }
    }

    pub(crate) fn reversal(&self) -> Result<UndoData<'_>> {
        UndoData::decode(&self.listed.change_id, &self.reversal)
    }
}

/// A record that is on disk, for a change that may have happened in part. Dropping it leaves the
/// change interrupted.
#[must_use]
pub(crate) struct PendingChange {
    segment: Segment,
    end: u64,
}

impl PendingChange {
    /// The change has happened in full.
    pub(crate) fn keep(&mut self) -> Result<()> {
        self.segment.settle(self.end)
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
        self.segment.drop_unsettled()
    }
}

impl Journal {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self { state }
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
            .is_ok_and(|found| found.is_some_and(|segment| !segment.is_settled()))
    }

    /// Records a change durably, before it is made. The caller holds the lock and has recovered.
    pub(crate) fn begin(
        &mut self,
        record: &JournalRecord,
        retention: &Retention,
    ) -> Result<PendingChange> {
        let mut segment = match Segment::open_to_write(&self.state, CURRENT)? {
            Some(segment) if !segment.is_settled() => {
                return Err(
                    Code::Busy.error("An interrupted change has yet to be settled. Try again.")
                );
            }
            Some(segment) if !segment.is_full() => segment,
            full => self.start_segment(full, retention)?,
        };
        match segment.append(record) {
            Ok(end) => Ok(PendingChange { segment, end }),
            Err(error) => {
                // Should this fail too, recovery finds a change of which nothing happened.
                let _ = segment.drop_unsettled();
                Err(error)
            }
        }
    }

    /// The change that was cut short, if there is one. The caller holds the lock.
    pub(crate) fn interrupted(&mut self) -> Result<Option<(JournalRecord, PendingChange)>> {
        let Some(mut segment) = Segment::open_to_write(&self.state, CURRENT)? else {
            return Ok(None);
        };
        while !segment.is_settled() {
            match segment.first_unsettled()? {
                // Another change came after it, so a power cut took only the mark.
                Some((_, end)) if end < segment.length() => segment.settle(end)?,
                Some((record, end)) => return Ok(Some((record, PendingChange { segment, end }))),
                // It was never flushed, so nothing was done.
                None => return segment.drop_unsettled().map(|()| None),
            }
        }
        Ok(None)
    }
}
