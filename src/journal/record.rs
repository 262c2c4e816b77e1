//! One change as the journal keeps it.

use serde::{Deserialize, Serialize};

use crate::base::{Digest, Result, Timestamp};
use crate::change::{Change, ChangeOrigin, ReversalKind, UndoData};
use crate::state::StateRoot;
use crate::store::{Content, Store};

/// A change as a listing shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChangeSummary {
    pub change_id: String,
    pub created_at: Timestamp,
    /// The tool or admin command that made it.
    pub tool: String,
    pub summary: String,
    pub paths: Vec<String>,
    /// The change that it took back; of a rewind, the oldest.
    pub undoes: Option<String>,
    /// The other changes that a rewind took back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_undoes: Vec<String>,
    /// The later change that undid it, unless that was undone in turn.
    pub undone_by: Option<String>,
    /// The command that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<String>,
    /// Whether it is the difference of two checkpoints, which may hold the person's work too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checkpoint: bool,
    /// What undo cannot restore; of an undo, what it did not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_covered: Vec<String>,
}

/// The objects of the store that a record refers to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct StoredObjects {
    pub digests: Vec<Digest>,
    pub bytes: u64,
}

/// The part of a record that is read without its undo data.
#[derive(Serialize, Deserialize)]
pub(super) struct RecordListing {
    #[serde(flatten)]
    pub summary: ChangeSummary,
    #[serde(default)]
    pub stored: StoredObjects,
}

pub(crate) struct JournalRecord {
    pub listed: ChangeSummary,
    pub(super) stored: StoredObjects,
    pub(super) undo_data: Vec<u8>,
    unsaved: Vec<Content>,
    state: StateRoot,
}

impl JournalRecord {
    pub(super) fn new(listing: RecordListing, undo_data: Vec<u8>, state: &StateRoot) -> Self {
        Self {
            listed: listing.summary,
            stored: listing.stored,
            undo_data,
            unsaved: Vec::new(),
            state: state.clone(),
        }
    }

    pub(super) fn of(
        change: &Change,
        change_id: &str,
        tool: &str,
        state: &StateRoot,
    ) -> Result<Self> {
        let saved = change.save_undo_data(&Store::new(state))?;
        let renamed = change.renames().iter().map(|rename| rename.from.to_string());
        let undone = match change.origin() {
            ChangeOrigin::Reversal { change_ids, .. } => &change_ids[..],
            _ => &[],
        };
        let summary = ChangeSummary {
            change_id: change_id.to_owned(),
            created_at: Timestamp::now(),
            tool: tool.to_owned(),
            summary: change.summary(),
            paths: change.paths().iter().map(ToString::to_string).chain(renamed).collect(),
            undoes: undone.first().cloned(),
            also_undoes: undone.iter().skip(1).cloned().collect(),
            undone_by: None,
            command: change.command().map(|run| run.command.clone()),
            execution_id: change.command().map(|run| run.execution_id.clone()),
            checkpoint: change.command().is_some() && change.staging().is_none(),
            not_covered: change.not_covered().to_vec(),
        };
        // An empty object counts for a byte, so that no bytes always means no objects.
        let bytes = saved.object_sizes.values().map(|&size| size.max(1)).sum();
        let stored = StoredObjects { digests: saved.object_sizes.into_keys().collect(), bytes };
        Ok(Self {
            unsaved: saved.unsaved,
            ..Self::new(RecordListing { summary, stored }, saved.bytes, state)
        })
    }

    /// Does `work`, and meanwhile puts the change's new contents in the store. That hides the time
    /// for it behind the flushes. Only merges and diffs need them, so a failure is no error.
    pub(crate) fn while_saving_new_contents<T>(&self, work: impl FnOnce() -> T) -> T {
        let store = Store::new(&self.state);
        let save = || self.unsaved.iter().for_each(|content| drop(store.save(content)));
        std::thread::scope(|scope| {
            if !self.unsaved.is_empty()
                && std::thread::Builder::new().spawn_scoped(scope, save).is_err()
            {
                save();
            }
            work()
        })
    }

    pub(super) fn listing(&self) -> RecordListing {
        RecordListing { summary: self.listed.clone(), stored: self.stored.clone() }
    }

    pub(crate) fn undo_data(&self) -> Result<UndoData<'_>> {
        UndoData::decode(&self.listed.change_id, &self.undo_data, &self.state)
    }
}

impl ChangeSummary {
    /// Whether it is an undo or a rewind, which a redo can take back.
    pub(crate) fn is_undo(&self) -> bool {
        self.undoes.is_some() && self.tool != ReversalKind::Redo.to_string()
    }

    /// The changes that it took back, oldest first.
    pub(crate) fn undone_ids(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.undoes.iter().chain(&self.also_undoes)
    }
}
