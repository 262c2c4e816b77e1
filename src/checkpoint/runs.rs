//! The record of each command that is between its two checkpoints. It is named after the command's
//! hold in the store, whose flock shows whether the server still lives. Its mtime is when the server
//! last did.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::base::{Result, Timestamp};
use crate::change::CommandOrigin;
use crate::state::{StateRoot, failed};
use crate::store::{Hold, Store};
use crate::workspace::View;

const RUNS: &str = "checkpoints/runs";
/// How long a command may still write after its server's last sign of life.
const MOST_SILENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(super) struct CheckpointedRun {
    pub run: CommandOrigin,
    pub started_at: Timestamp,
    /// The id of the manifest from before it.
    pub manifest: String,
    /// Then it cannot write `.git`.
    #[serde(default)]
    pub is_sandboxed: bool,
    /// Known only for a run whose server has died.
    #[serde(skip)]
    pub ended_by: Option<SystemTime>,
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
    let (state, name) = (view.workspace.state(), format!("{RUNS}/{name}"));
    let last_alive = state.join(&name).metadata().and_then(|about| about.modified());
    let ended_by = last_alive.ok().map(|time| time + MOST_SILENCE);
    let record = state.read(&name)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    Ok(record.map(|record| CheckpointedRun { ended_by, ..record }))
}

/// Notes that the server of this run still lives.
pub(super) fn touch(state: &StateRoot, name: &str) {
    let record = File::options().write(true).open(state.join(&format!("{RUNS}/{name}")));
    // If this fails, what the command writes from now on is named as not covered after a crash.
    let _ = record.and_then(|file| file.set_modified(SystemTime::now()));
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
