//! The record of each command that is between its two checkpoints. It is named after the command's
//! hold in the store, whose flock shows whether the server still lives.

use std::io::Write;

use serde::{Deserialize, Serialize};

use crate::base::{Result, Timestamp};
use crate::change::CommandOrigin;
use crate::state::failed;
use crate::store::{Hold, Store};
use crate::workspace::View;

const RUNS: &str = "checkpoints/runs";

#[derive(Serialize, Deserialize)]
pub(super) struct CheckpointedRun {
    pub run: CommandOrigin,
    pub started_at: Timestamp,
    /// The id of the manifest from before it.
    pub manifest: String,
}

impl CheckpointedRun {
    pub(super) fn write(&self, view: &View, hold: &Hold) -> Result<()> {
        let bytes = serde_json::to_vec(self).expect("a record is JSON");
        let mut file = view.workspace.state().create(&format!("{RUNS}/{}", hold.id()))?;
        file.write_all(&bytes).map_err(failed("write", RUNS))
    }
}

pub(super) fn all(view: &View) -> Result<Vec<String>> {
    view.workspace.state().list(RUNS)
}

pub(super) fn abandoned(view: &View) -> Result<Vec<String>> {
    let (mut names, store) = (all(view)?, Store::new(view.workspace.state()));
    names.retain(|name| !store.existing_hold(name).is_in_use());
    Ok(names)
}

/// `None` for a record that is not whole, whose command never started.
pub(super) fn read(view: &View, name: &str) -> Result<Option<CheckpointedRun>> {
    let bytes = view.workspace.state().read(&format!("{RUNS}/{name}"))?;
    Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

pub(super) fn remove(view: &View, name: &str) -> Result<()> {
    view.workspace.state().remove(&format!("{RUNS}/{name}"))
}

pub(super) fn manifests_in_use(view: &View) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for name in all(view)? {
        ids.extend(read(view, &name)?.map(|record| record.manifest));
    }
    Ok(ids)
}
