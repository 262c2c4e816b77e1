//! What a handler is given.

use std::sync::Arc;

use super::guards::Guards;
use super::handle::Workspace;
use super::path::RelPath;
use super::tree::{ControlPaths, Guarded, Snapshot};
use crate::base::{Cancel, Deferred, Result};
use crate::config::Settings;

/// The workspace under the settings in force for one call.
#[derive(Clone)]
pub(crate) struct View {
    pub workspace: Arc<Workspace>,
    pub settings: Arc<Settings>,
    pub(super) guards: Arc<Guards>,
}

impl View {
    pub(crate) fn new(workspace: Arc<Workspace>, settings: Arc<Settings>) -> Self {
        let guards = Arc::new(Guards::of(settings.clone()));
        Self { workspace, settings, guards }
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

    pub(crate) fn guarded(&self) -> Result<Deferred<Guarded>> {
        let view = self.clone();
        Ok(Deferred::background(move |cancel| view.snapshot(cancel)?.guarded(cancel)))
    }
}
