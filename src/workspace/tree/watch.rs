//! Turns change notifications into the folders that must be read again.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use super::folder::Folder;
use super::keyed_folders::KeyedFolders;
use crate::base::lock;
use crate::sys::watch::{WatchEvents, WatchKey, Watcher};

pub(super) struct TreeWatch {
    pub watcher: Watcher,
    /// How many more times a file may be marked, if the kernel has room.
    pub file_marks_left: AtomicUsize,
    folders: Mutex<KeyedFolders>,
    /// What no finished scan has dealt with yet.
    pub events: WatchEvents,
    changed_folders: BTreeSet<Arc<[u8]>>,
    /// Rises whenever events are taken in.
    pub notification_count: u64,
}

impl TreeWatch {
    pub(super) fn new(watcher: Watcher, most_file_marks: usize) -> Self {
        let (folders, events, changed_folders) = Default::default();
        Self {
            watcher,
            file_marks_left: most_file_marks.into(),
            folders,
            events,
            changed_folders,
            notification_count: 0,
        }
    }

    pub(super) fn note(&self, key: WatchKey, folder: &Arc<[u8]>) {
        lock(&self.folders).insert(key, folder);
    }

    /// Takes in everything that has happened until now.
    pub(super) fn begin_scan(&mut self) {
        let new = self.watcher.take_events();
        self.notification_count += u64::from(!new.is_empty());
        self.events.is_incomplete |= new.is_incomplete;
        self.events.changed.extend(new.changed);
        let folders = lock(&self.folders);
        for &key in &self.events.changed {
            self.changed_folders.extend(folders.named_by(key).cloned());
        }
    }

    pub(super) fn finish_scan(&mut self, root: &Folder) {
        (self.events, self.changed_folders) = Default::default();
        if lock(&self.folders).len() > 2 * root.size + 10_000 {
            *lock(&self.folders) = KeyedFolders::default();
            self.note_all(root);
        }
    }

    fn note_all(&self, folder: &Folder) {
        let files = folder.files.iter().flatten().filter_map(|file| file.watch_key);
        for key in files.chain(folder.entries_watch_key) {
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
