//! The last status of a repository, and what it was worked out from.

use std::sync::Arc;

use super::index_entries::IndexEntries;
use super::stamps::FileStamps;
use super::status_record::StatusRecord;
use crate::base::Digest;
use crate::workspace::Snapshot;

/// The status of all of a repository that is in the workspace.
pub(super) struct KnownStatus {
    pub records: Vec<StatusRecord>,
    pub inputs: StatusInputs,
}

pub(super) struct StatusInputs {
    pub private_rules: Digest,
    pub outside_rules: FileStamps,
    pub head: Option<String>,
    pub entries: Arc<IndexEntries>,
    pub notification_count: u64,
    pub snapshot: Snapshot,
    /// Where the status can change without any of the above changing.
    pub unwatched: Vec<Vec<u8>>,
}

impl KnownStatus {
    /// The paths that are not clean.
    pub(super) fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.records.iter().flat_map(StatusRecord::paths)
    }
}
