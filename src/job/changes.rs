//! What a command did to the workspace, as its result says it.

use serde::{Deserialize, Serialize};

use crate::change::{Change, FileList};
use crate::command::ChangesMode;

pub(super) const PRIVATE_VIEW: &str = "It runs on a private view: its changes land when it ends, \
    and it sees no edit that is made meanwhile. Start a server or a watcher with `background: true`.";
const REMOTE: &str = "It ran on another machine, where nothing is recorded for undo.";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CommandChanges {
    pub(super) mode: ChangesMode,
    pub(super) state: ChangesState,
    #[serde(flatten)]
    files: FileList,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) change_id: Option<String>,
    /// Where undo falls short, in sentences.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    not_covered: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChangesState {
    None,
    Applied,
    /// They are staged, and have yet to pass the gate.
    Pending,
    Dropped,
}

impl CommandChanges {
    pub(super) fn none(mode: ChangesMode) -> Self {
        let (state, files) = (ChangesState::None, FileList::default());
        Self { mode, state, files, change_id: None, not_covered: Vec::new() }
    }

    pub(super) fn remote() -> Self {
        Self::not_covered(REMOTE.to_owned())
    }

    /// Those of a direct command that no checkpoint has recorded.
    pub(super) fn not_covered(why: String) -> Self {
        Self { not_covered: vec![why], ..Self::none(ChangesMode::Direct) }
    }

    pub(super) fn staged(change: &Change) -> Self {
        let state =
            if change.has_nothing_to_land() { ChangesState::None } else { ChangesState::Pending };
        Self { state, ..Self::of(ChangesMode::Staged, change) }
    }

    /// Those of a direct command, which are journaled as `change_id` if there are any.
    pub(super) fn recorded(change: &Change, change_id: Option<String>) -> Self {
        let mut changes = Self::of(ChangesMode::Direct, change);
        changes.mark_applied(change_id);
        changes
    }

    pub(super) fn dropped() -> Self {
        Self { state: ChangesState::Dropped, ..Self::none(ChangesMode::Staged) }
    }

    /// With no `change_id`, at most times and disposable folders have changed.
    pub(super) fn mark_applied(&mut self, change_id: Option<String>) {
        self.state = if change_id.is_some() { ChangesState::Applied } else { ChangesState::None };
        self.change_id = change_id;
    }

    pub(super) fn is_news(&self) -> bool {
        self.state != ChangesState::None || !self.not_covered.is_empty()
    }

    fn of(mode: ChangesMode, change: &Change) -> Self {
        Self {
            files: change.file_list(),
            not_covered: change.not_covered().to_vec(),
            ..Self::none(mode)
        }
    }
}
