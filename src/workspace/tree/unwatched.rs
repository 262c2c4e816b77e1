//! The places of a snapshot where something can change without a notification.

use std::convert::Infallible;
use std::sync::Arc;

use super::folder::Folder;
use super::snapshot::Snapshot;
use crate::workspace::names::{is_git, without_slash};

struct UnwatchedPaths(Vec<Vec<u8>>);

impl Snapshot {
    /// The outermost folders that are not wholly watched, and each `.git` in any spelling. The
    /// root is the empty path. Disposable folders are left out.
    pub(crate) fn unwatched(&self) -> Vec<Vec<u8>> {
        unwatched_in(self.root(), self.scanned.basis).0.clone()
    }
}

fn unwatched_in(folder: &Folder, basis: u64) -> Arc<UnwatchedPaths> {
    let Ok(unwatched) = folder.memoized(basis, || {
        let mut paths = Vec::new();
        if folder.entries_watch_key.is_none() || folder.has_unwatched_files {
            paths.push(without_slash(&folder.path).to_vec());
        } else {
            let gits = folder.listing.names().filter(|name| is_git(name));
            paths.extend(gits.map(|name| [&folder.path, name].concat()));
            for (_, subfolder) in folder.subfolders.iter().filter(|it| !it.1.context.is_disposable)
            {
                paths.extend_from_slice(&unwatched_in(subfolder, basis).0);
            }
        }
        Ok::<_, Infallible>(UnwatchedPaths(paths))
    });
    unwatched
}
