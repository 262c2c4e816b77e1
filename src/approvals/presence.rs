//! Whether a person is at a console. Each console locks a file of its own, and the system drops
//! that lock when the process dies, so a killed one never counts.

use crate::base::{Result, new_id};
use crate::state::{Lock, StateRoot};

const FOLDER: &str = "consoles";
/// Keeps two consoles from choosing the same file.
const FOLDER_LOCK: &str = "consoles.lock";

/// Counts this process as an attached console until the lock is dropped. A file that nobody holds
/// is used again, so they never pile up.
pub(crate) fn attach(state: &StateRoot) -> Result<Lock> {
    let _folder = state.lock(FOLDER_LOCK)?;
    let unheld = files(state)?.find(|name| !state.is_locked(name));
    let name = unheld.unwrap_or_else(|| format!("{FOLDER}/{}", new_id("held")));
    state.create(&name)?;
    state.lock(&name)
}

pub(crate) fn is_attached(state: &StateRoot) -> bool {
    files(state).is_ok_and(|mut names| names.any(|name| state.is_locked(&name)))
}

fn files(state: &StateRoot) -> Result<impl Iterator<Item = String>> {
    Ok(state.list(FOLDER)?.into_iter().map(|name| format!("{FOLDER}/{name}")))
}
