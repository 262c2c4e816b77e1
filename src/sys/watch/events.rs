//! What a watcher reports.

use std::collections::HashSet;
use std::num::NonZeroU64;

/// Stands for one watched file or folder, under any of its names. It is a hash of the file's
/// handle, so two files may share one, which only makes both be looked at.
pub(crate) type WatchKey = NonZeroU64;

#[derive(Default)]
pub(crate) struct WatchEvents {
    /// Files that were written, and folders whose entries changed.
    pub changed: HashSet<WatchKey>,
    /// Whether anything else may have changed too: the queue overflowed, or the mounts changed.
    pub is_incomplete: bool,
}

impl WatchEvents {
    pub(crate) fn is_empty(&self) -> bool {
        !self.is_incomplete && self.changed.is_empty()
    }
}
