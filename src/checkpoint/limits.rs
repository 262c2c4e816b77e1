//! What a checkpoint will not hold, and how that is put to a person.

use std::path::Path;

use super::manifest::{Manifest, Totals};
use crate::base::limits::MIB;
use crate::state::holds_home;
use crate::workspace::View;

pub(super) const MOST_PATHS: usize = 1_000_000;
const IGNORED_FILE_BYTES: u64 = 64 * MIB as u64;
const IGNORED_BYTES: u64 = 256 * MIB as u64;
/// With `retention.max-mib` off.
const COPIED_BYTES: u64 = 8192 * MIB as u64;
/// A new file that is too large to copy can still be removed by undo, if it has been hashed.
pub(super) const HASHED_FILE_BYTES: u64 = 4096 * MIB as u64;

/// Whether one more file may be copied. Half of `retention` is left for the journal.
pub(super) fn has_room(totals: &Totals, size: u64, is_ignored: bool, view: &View) -> bool {
    let most = view.settings.retention.max_bytes.map_or(COPIED_BYTES, |bytes| bytes / 2);
    let fits_ignored = size <= IGNORED_FILE_BYTES && totals.ignored_bytes + size <= IGNORED_BYTES;
    totals.copied_bytes + size <= most && (!is_ignored || fits_ignored)
}

/// A checkpoint of these would copy the person's keys and mail, and never end.
pub(super) fn refuse_root(root: &Path) -> Option<String> {
    if holds_home(dunce::simplified(root)) {
        return Some("everything: no checkpoint is taken of a whole home folder or disk".into());
    }
    None
}

pub(super) fn describe_unkept(manifest: &Manifest) -> Option<String> {
    let count = manifest.totals.unkept_files;
    if count == 0 {
        return None;
    }
    let first: Vec<_> = manifest.unkept_paths().take(3).map(String::from_utf8_lossy).collect();
    let more = if count > first.len() {
        format!(" and {} more", count - first.len())
    } else {
        String::new()
    };
    Some(format!("{}{more}: too large for a checkpoint, or unreadable", first.join(", ")))
}
