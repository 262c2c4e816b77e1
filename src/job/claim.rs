//! A server's claim on a run: the lock that shows the run to be alive, and the file beside it by
//! which another process asks for the run to be stopped.

use std::fs;

use super::log;
use super::record::{LIVE, RunRecord, append, get, is_alive, load, lock_name};
use crate::audit::{Audit, AuditAction, Event};
use crate::base::{Cancel, Result};
use crate::secrets;
use crate::state::{Lock, StateRoot};
use crate::workspace::View;

/// A claim's file between two runs. Deleting one for each run would slow all file creation on some
/// file systems, which step over every recently freed inode.
const SPARE: &str = "runs/spare";
const RELEASE_LOCK: &str = "runs/release.lock";

pub(super) struct Claim {
    state: StateRoot,
    id: String,
    _lock: Lock,
}

impl Claim {
    pub(super) fn take(state: &StateRoot, record: &RunRecord) -> Result<Self> {
        let id = &record.execution_id;
        let _ = fs::rename(state.join(SPARE), state.join(&lock_name(id)));
        // Nobody else knows the id, and one who asks whether a run is alive lets go at once.
        let claim =
            Self { state: state.clone(), id: id.clone(), _lock: state.lock(&lock_name(id))? };
        claim.write(record).map(|()| claim)
    }

    pub(super) fn write(&self, record: &RunRecord) -> Result<()> {
        append(&self.state, record)
    }

    pub(super) fn stop_requested(&self) -> bool {
        self.state.stamp(&stop_name(&self.id)).is_some()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::rename(self.state.join(&lock_name(&self.id)), self.state.join(SPARE));
        forget_claim(&self.state, &self.id);
    }
}

/// Asks the server that owns the run to end it.
pub(crate) fn request_stop(state: &StateRoot, id: &str) -> Result<()> {
    if get(state, id)?.is_running() {
        state.create(&stop_name(id))?;
    }
    Ok(())
}

/// Removes the claims that killed servers left, and returns the ids of their runs. Each run gets
/// the audit line that its server could not write, or else its claim stays for another try.
pub(crate) fn release_dead_claims(view: &View) -> Vec<String> {
    let state = view.workspace.state();
    let release = |id: &str| -> Result<bool> {
        // A claim with no record may be a moment old.
        let Some(record) = load(state, id)?.filter(|record| !record.alive) else {
            return Ok(false);
        };
        let _lock = state.lock(RELEASE_LOCK)?;
        // Its server may have been only starting it, or another may have released it since.
        if is_alive(state, id) || state.stamp(&lock_name(id)).is_none() {
            return Ok(false);
        }
        if record.ending.is_none() {
            let known = secrets::known_values(view, &Cancel::default())?;
            let mut audit = Audit::new(state.clone());
            audit.use_secrets(log::with_secrets_of_run(known, state, id)?);
            audit.append(interruption_of(record))?;
        }
        forget_claim(state, id);
        Ok(true)
    };
    let mut ids = state.list(LIVE).unwrap_or_default();
    ids.retain(|id| release(id).unwrap_or(false));
    ids
}

fn interruption_of(record: RunRecord) -> Event {
    Event {
        trace_id: record.trace_id,
        tool: "audit".into(),
        action: AuditAction::Interrupted,
        request_id: record.request_id,
        execution_id: Some(record.execution_id),
        executed: Some(true),
        success: Some(false),
        arguments: Some(serde_json::json!({"summary": record.summary})),
        error: Some("INTERRUPTED: The server died while this command ran.".into()),
        ..Event::default()
    }
}

fn forget_claim(state: &StateRoot, id: &str) {
    let _ = state.remove(&lock_name(id));
    let _ = state.remove(&stop_name(id));
}

fn stop_name(id: &str) -> String {
    format!("{LIVE}/{id}.stop")
}
