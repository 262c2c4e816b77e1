//! Turns change notifications into the folders that must be read again.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::{Arc, Mutex};

use super::folder::Folder;
use crate::sys::watch::{WatchEvents, WatchKey, Watcher};
use crate::workspace::locking::lock;

pub(super) struct TreeWatch {
    pub watcher: Watcher,
    /// The folders that each key has been seen as or in. One that is out of date costs only a look.
    folders: Mutex<BTreeSet<(WatchKey, Arc<[u8]>)>>,
    /// What no finished scan has dealt with yet.
    pub events: WatchEvents,
    changed_folders: BTreeSet<Arc<[u8]>>,
}

impl TreeWatch {
    pub(super) fn new(watcher: Watcher) -> Self {
        let (folders, events, changed_folders) = Default::default();
        Self { watcher, folders, events, changed_folders }
    }

    pub(super) fn note(&self, key: WatchKey, folder: &Arc<[u8]>) {
        lock(&self.folders).insert((key, folder.clone()));
    }

    /// Takes in everything that has happened until now.
    pub(super) fn begin_scan(&mut self) {
        self.watcher.take_events(&mut self.events);
        let folders = lock(&self.folders);
        for &key in &self.events.changed {
            let named = folders.range((key, Arc::default())..).take_while(|(it, _)| *it == key);
            self.changed_folders.extend(named.map(|(_, folder)| folder.clone()));
        }
    }

    pub(super) fn finish_scan(&mut self, root: &Folder) {
        (self.events, self.changed_folders) = Default::default();
        if lock(&self.folders).len() > 2 * root.size + 10_000 {
            lock(&self.folders).clear();
            self.note_all(root);
        }
    }

    fn note_all(&self, folder: &Folder) {
        let files = folder.files.iter().flatten().filter_map(|file| file.watch_key);
        for key in files.chain(folder.watch_key) {
            self.note(key, &folder.path);
        }
        for (_, subfolder) in &folder.subfolders {
            self.note_all(subfolder);
        }
    }

    pub(super) fn has_changed(&self, folder: &[u8]) -> bool {
        self.changed_folders.contains(folder)
    }

    pub(super) fn has_changes_within(&self, folder: &[u8]) -> bool {
        let mut from =
            self.changed_folders.range::<[u8], _>((Bound::Included(folder), Bound::Unbounded));
        from.next().is_some_and(|changed| changed.starts_with(folder))
    }
}
