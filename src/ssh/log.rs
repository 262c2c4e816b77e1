//! The file that takes `ssh`'s own messages, which keeps them out of the command's output.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::Result;
use crate::state::StateRoot;

/// The folder in the state root that `ssh` runs in. Sockets are named relative to it, because a
/// socket's path may be only about a hundred bytes long.
pub(super) const FOLDER: &str = "ssh";

pub(super) struct SshLog {
    state: StateRoot,
    /// Within [`FOLDER`].
    pub name: String,
    logged_in: AtomicBool,
}

impl SshLog {
    pub(super) fn create(state: &StateRoot, id: &str) -> Result<Self> {
        let log = Self { state: state.clone(), name: format!("{id}.log"), logged_in: false.into() };
        state.create(&log.in_state()).map(|_| log)
    }

    pub(super) fn is_logging_in(&self) -> bool {
        !self.logged_in.load(Ordering::Relaxed)
    }

    pub(super) fn set_logged_in(&self, logged_in: bool) {
        self.logged_in.store(logged_in, Ordering::Relaxed);
    }

    pub(super) fn text(&self) -> String {
        let bytes = self.state.read(&self.in_state()).ok().flatten();
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    fn in_state(&self) -> String {
        format!("{FOLDER}/{}", self.name)
    }
}

impl Drop for SshLog {
    fn drop(&mut self) {
        let _ = self.state.remove(&self.in_state());
    }
}
