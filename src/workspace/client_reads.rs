//! What this server's client has read, so that it cannot overwrite a change that it has not seen.

use std::collections::HashMap;
use std::sync::Mutex;

use super::path::RelPath;
use crate::base::{Digest, lock};

/// The digest of each whole file as it was when the client last read any part of it, or
/// created it.
#[derive(Default)]
pub(crate) struct ClientReads(Mutex<HashMap<RelPath, Digest>>);

impl ClientReads {
    pub(crate) fn digest_of(&self, path: &RelPath) -> Option<Digest> {
        lock(&self.0).get(path).copied()
    }

    pub(crate) fn note_read(&self, path: &RelPath, digest: Digest) {
        lock(&self.0).insert(path.clone(), digest);
    }

    /// The client has changed the file itself. If it edited a version that it had not read, it
    /// still does not know what the file holds.
    pub(crate) fn note_change(
        &self,
        path: &RelPath,
        before: Option<Digest>,
        after: Option<Digest>,
    ) {
        let mut reads = lock(&self.0);
        match (reads.get_mut(path), after) {
            (Some(read), Some(after)) if before.is_none_or(|before| before == *read) => {
                *read = after
            }
            (_, None) => drop(reads.remove(path)),
            _ => {}
        }
    }
}
