//! The files that hold the workspace's secret values, and a check that they still stand as they
//! did, which is quick enough to come before every read.

use std::path::PathBuf;
use std::sync::Arc;

use super::folder::Folder;
use super::model::Tree;
use super::scan::ScanExtent;
use super::snapshot::Snapshot;
use crate::base::{Cancel, Result};
use crate::sys::tree::{self, FileStamp};
use crate::workspace::guards::Guards;

/// The most `stat` calls that the check may make, since it runs on the loop.
const MOST_STAMPS: usize = 64;

pub(crate) struct SecretFiles {
    /// Absolute.
    pub paths: Vec<PathBuf>,
    tree: Arc<Tree>,
    notification_count: Option<u64>,
    /// Of those files, which may be links, and of the folders that could gain one with no
    /// notification. `None` if they are too many, or if one has only just changed.
    stamps: Option<Vec<(PathBuf, Option<FileStamp>)>>,
}

impl SecretFiles {
    pub(in crate::workspace) fn find(
        tree: &Arc<Tree>,
        guards: &Arc<Guards>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let scanned = tree.scan_to(ScanExtent::Names, guards, cancel)?;
        Snapshot { tree: tree.clone(), scanned, targets: Arc::default() }.secret_files(cancel)
    }

    /// Whether none has been added or changed since, as far as that is quick to prove.
    pub(crate) fn are_surely_unchanged(&self) -> bool {
        self.stamps.as_ref().is_some_and(|stamps| {
            self.tree.is_quiet_since(self.notification_count)
                && stamps.iter().all(|(path, stamp)| FileStamp::at(path) == *stamp)
        })
    }
}

impl Snapshot {
    pub(crate) fn secret_files(&self, cancel: &Cancel) -> Result<SecretFiles> {
        let root = &self.reader().root.path;
        let paths: Vec<_> = self.own_secrets(cancel)?.iter().map(|path| root.join(path)).collect();
        let folders = unwatched_folders(self.root()).take(MOST_STAMPS + 1);
        let folders = folders.map(|folder| root.join(tree::to_path(&folder.path)));
        let checked: Vec<_> = folders.chain(paths.iter().cloned()).take(MOST_STAMPS + 1).collect();
        let with_stamp = |path: PathBuf| match FileStamp::at(&path) {
            Some(stamp) => Some((path, Some(self.scanned.stamps.trusted(stamp)?))),
            None => Some((path, None)),
        };
        let stamps = Some(checked).filter(|checked| checked.len() <= MOST_STAMPS);
        Ok(SecretFiles {
            paths,
            tree: self.tree.clone(),
            notification_count: self.scanned.notification_count,
            stamps: stamps.and_then(|checked| checked.into_iter().map(with_stamp).collect()),
        })
    }
}

/// Those outside the disposable folders whose entries can change with no notification.
fn unwatched_folders(root: &Folder) -> impl Iterator<Item = &Folder> {
    let mut open = vec![root];
    let next = move || {
        let folder = open.pop()?;
        let subfolders = folder.subfolders.iter().map(|(_, subfolder)| &**subfolder);
        open.extend(subfolders.filter(|it| it.needs_visit && !it.context.is_disposable));
        Some(folder)
    };
    std::iter::from_fn(next).filter(|folder| folder.entries_watch_key.is_none())
}
