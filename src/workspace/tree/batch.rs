//! What a walk hands to its visitors.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use cap_std::fs::Dir;

use super::disk::TreeReader;
use super::folder::Folder;
use super::listing::{ListedEntry, Listing};
use crate::sys::tree::{self, Status};
use crate::workspace::ignore::IgnoreRules;
use crate::workspace::names::{is_temporary, without_slash};

/// A directory as one walk saw it.
pub(in crate::workspace) struct WalkedFolder {
    /// Empty for the root; otherwise it ends with a slash.
    pub path: Arc<[u8]>,
    pub listing: Arc<Listing>,
    /// Unless the walk includes what is ignored.
    pub(super) rules: Option<Arc<IgnoreRules>>,
    /// The positions of the entries to visit.
    pub(super) selected: Vec<usize>,
    pub(super) scanned: Option<Arc<Folder>>,
    pub(super) handle: OnceLock<io::Result<Dir>>,
}

impl WalkedFolder {
    pub(in crate::workspace) fn path_at(&self, position: usize) -> Vec<u8> {
        [&self.path, self.listing.name(&self.listing.entries[position])].concat()
    }

    pub(in crate::workspace) fn notified_at(&self, position: usize) -> Option<SystemTime> {
        self.scanned.as_ref()?.file_at(position)?.notified_at
    }

    /// What `stat` would say of a file, if that is known.
    pub(in crate::workspace) fn current_status_at(&self, position: usize) -> Option<Status> {
        Some(self.scanned.as_ref()?.current_file_at(position)?.status)
    }

    pub(in crate::workspace) fn handle(&self, reader: &TreeReader) -> io::Result<&Dir> {
        let open = || tree::open_directory(&reader.root.dir, without_slash(&self.path));
        self.handle.get_or_init(open).as_ref().map_err(|error| error.kind().into())
    }
}

/// Neighbouring entries of one directory, with no other path between them.
pub(in crate::workspace) struct Batch<'a> {
    pub folder: &'a WalkedFolder,
    pub(super) positions: &'a [usize],
    /// Whether the result is no longer wanted.
    pub abandoned: &'a dyn Fn() -> bool,
}

impl Batch<'_> {
    /// Each entry with its position in the listing, but for the temporary files of a change.
    pub(in crate::workspace) fn entries(&self) -> impl Iterator<Item = (usize, &ListedEntry)> {
        let listing = &self.folder.listing;
        let all = self.positions.iter().map(|&position| (position, &listing.entries[position]));
        all.filter(|(_, entry)| !is_temporary(listing.name(entry)))
    }
}
