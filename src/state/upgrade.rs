//! Brings a state root that an earlier version wrote up to date, once, when it is opened.
//!
//! The journal and the stored requests of 0.1.0 are read as they are. What changes is the version of
//! two files, which keeps 0.1.0 out: it reads the binding when it starts, and `approvals.json` before
//! it changes or runs anything, and refuses either if it is newer. The journal moves to a folder where
//! a 0.1.0 server that is still running does not look.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{decode, version_of};
use super::{
    APPROVALS_FILE, APPROVALS_LOCK, APPROVALS_VERSION, JOURNAL_FOLDER, JOURNAL_LOCK, StateRoot,
};
use crate::base::{Result, new_id};

const OLD_JOURNAL_FOLDER: &str = "changes";

#[derive(Default, Serialize, Deserialize)]
struct UnparsedRequests {
    requests: Vec<Value>,
}

/// It may be cut short and run again.
pub(super) fn upgrade(state: &StateRoot) -> Result<()> {
    upgrade_approvals(state)?;
    // A change that an old server began before that is over once the lock is free.
    let _lock = state.lock(JOURNAL_LOCK)?;
    if state.stamp(OLD_JOURNAL_FOLDER).is_some() && state.stamp(JOURNAL_FOLDER).is_none() {
        state.rename(OLD_JOURNAL_FOLDER, JOURNAL_FOLDER)?;
    }
    Ok(())
}

/// A file that is damaged or newer is left for its reader to
/// report, as 0.1.0 would too.
fn upgrade_approvals(state: &StateRoot) -> Result<()> {
    let _lock = state.lock(APPROVALS_LOCK)?;
    let mut requests = UnparsedRequests::default();
    if let Some(bytes) = state.read(APPROVALS_FILE)? {
        match (version_of(APPROVALS_FILE, &bytes), decode(APPROVALS_FILE, 3, &bytes)) {
            (_, Ok(found)) => requests = found,
            // The Python ToolHub's, none of whose requests count.
            (Ok(1 | 2), _) => {
                state.rename(APPROVALS_FILE, &format!("{APPROVALS_FILE}.{}", new_id("python")))?;
            }
            _ => return Ok(()),
        }
    }
    state.store(APPROVALS_FILE, APPROVALS_VERSION, &requests).map(drop)
}
