//! What a handler is given.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::guards::Guards;
use super::handle::Workspace;
use super::path::RelPath;
use super::tree::{ControlPaths, ScannedTree, SecretFiles, Snapshot};
use crate::base::{Cancel, Result, bulk_budget, json_size};
use crate::config::Settings;

/// The most that a reading tool's fields take beside its path and its bulk text.
const OTHER_FIELD_BYTES: usize = 1000;

/// The workspace under the settings in force for one call.
#[derive(Clone)]
pub(crate) struct View {
    pub workspace: Arc<Workspace>,
    pub settings: Arc<Settings>,
    pub(super) guards: Arc<Guards>,
    /// Those of the `filesystem.readable` folders that have been read.
    pub(super) readable_views: Arc<Mutex<Vec<View>>>,
    /// Set for a call that only reads. A scan that began later is as good to it as a new one.
    pub(super) call_began: Option<Instant>,
}

impl View {
    pub(crate) fn new(workspace: Arc<Workspace>, settings: Arc<Settings>) -> Self {
        let guards = Arc::new(Guards::of(settings.clone()));
        Self { workspace, settings, guards, readable_views: Arc::default(), call_began: None }
    }

    /// For a call that only reads, and must see what happened before it `began`.
    pub(crate) fn for_reading_call(self, began: Instant) -> Self {
        Self { call_began: Some(began), ..self }
    }

    /// The place that an agent means by `given`, after path mappings. Links are not looked at.
    pub(crate) fn resolve(&self, given: &str) -> Result<RelPath> {
        self.workspace.require_in_place()?;
        Ok(self.workspace.place(&self.settings.map_local_path(given))?)
    }

    pub(crate) fn guards(&self) -> &Guards {
        &self.guards
    }

    /// For judging the few paths of one change, without looking at the whole tree.
    pub(crate) fn control_paths(&self) -> ControlPaths<'_> {
        ControlPaths::new(&self.workspace.tree.reader, &self.guards)
    }

    /// The whole tree as it is now.
    pub(crate) fn snapshot(&self, cancel: &Cancel) -> Result<Snapshot> {
        Snapshot::take(&self.workspace.tree, &self.guards, cancel)
    }

    /// The same, but only if that costs no more than what has changed.
    pub(super) fn scan_if_cheap(&self, cancel: &Cancel) -> Result<Option<ScannedTree>> {
        self.workspace.tree.scan_if_cheap(&self.guards, self.call_began, cancel)
    }

    /// The files that hold secret values now. It costs less than a snapshot.
    pub(crate) fn secret_files(&self, cancel: &Cancel) -> Result<SecretFiles> {
        SecretFiles::find(&self.workspace.tree, &self.guards, cancel)
    }

    /// Stays the same only while nothing changes but at [`Snapshot::unwatched`] paths and in
    /// disposable folders. `None` if the tree is not watched.
    pub(crate) fn notification_count(&self, cancel: &Cancel) -> Result<Option<u64>> {
        self.workspace.tree.notification_count(cancel)
    }

    /// Notes that git is to look at this many `entries`, which may make the tree worth watching.
    pub(crate) fn note_walk(&self, entries: usize) {
        self.workspace.tree.note_walk(&self.guards, entries);
    }

    /// `path` as results give it: relative in the workspace, and absolute in a readable folder.
    pub(crate) fn shown(&self, path: &RelPath) -> String {
        match self.guards.outside() {
            Some(folder) if path.is_root() => folder.to_owned(),
            _ => self.shown_bytes(path.as_str().as_bytes()).into_owned(),
        }
    }

    pub(super) fn shown_bytes<'a>(&self, path: &'a [u8]) -> Cow<'a, str> {
        let path = String::from_utf8_lossy(path);
        match self.guards.outside() {
            Some(folder) => format!("{folder}/{path}").into(),
            None => path,
        }
    }

    /// The room, as JSON, for the bulk of a result about `path`.
    pub(crate) fn page_bytes(&self, path: &RelPath) -> usize {
        let other_fields = OTHER_FIELD_BYTES + json_size(&self.shown(path));
        bulk_budget(self.settings.tools.max_result_bytes, other_fields)
    }
}
