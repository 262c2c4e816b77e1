//! What a listing and a `stat` say of an entry.

use super::stamps::FileStamp;

/// What a directory entry is, without following it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    File,
    Directory,
    Symlink,
    Other,
}

/// What one `stat` says. The stamp shows every change only where `has_change_times` holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Status {
    pub kind: Kind,
    pub stamp: FileStamp,
    /// Whether the file has more than one name.
    pub hard_linked: bool,
    /// The permission bits. On Windows they only tell read-only from writable.
    pub mode: u32,
}
