//! Takes the state of a file, and tells whether it is the version that an earlier scan saw.

use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use cap_std::fs::Dir;

use super::folder::FileState;
use super::watch::TreeWatch;
use crate::sys::tree::{self, Kind, StampCheck, Status};
use crate::sys::watch::WatchKey;

static NEXT_VERSION: AtomicU64 = AtomicU64::new(0);

/// Reads the states of one folder's files.
pub(super) struct FileReader<'a> {
    pub stamps: StampCheck,
    pub dir: Dir,
    pub path: &'a Arc<[u8]>,
    pub watch: Option<&'a TreeWatch>,
    pub device: u64,
    pub has_change_times: bool,
    pub trusts_watch: bool,
}

impl FileReader<'_> {
    pub(super) fn read(&self, name: &[u8], old: Option<&FileState>) -> Option<FileState> {
        let old_key = old.and_then(|old| old.watch_key);
        let events = self.watch.map(|watch| &watch.events.changed);
        let was_notified = old_key.zip(events).is_some_and(|(key, events)| events.contains(&key));
        if old_key.is_some() && self.trusts_watch && !was_notified {
            return old.cloned();
        }
        let unchanged = |status: &Status| {
            old.filter(|old| {
                old.status.stamp == status.stamp && !was_notified && old.is_stamp_trusted
            })
        };
        let mut status = tree::status_at(&self.dir, name).ok()?;
        let mut watch_key = unchanged(&status).and(old_key);
        if watch_key.is_none()
            && status.kind == Kind::File
            && let Some((key, file)) = self.watch(name)
        {
            status = tree::status_of(&file).ok()?;
            watch_key = Some(key).filter(|_| status.stamp.identity.0 == self.device);
        }
        if let Some(old) = unchanged(&status) {
            return Some(FileState { watch_key, ..old.clone() });
        }
        let same_stamp = old.filter(|old| old.status.stamp == status.stamp);
        Some(FileState {
            status,
            version: NEXT_VERSION.fetch_add(1, Ordering::Relaxed),
            is_stamp_trusted: self.has_change_times && self.stamps.trusted(status.stamp).is_some(),
            watch_key,
            notified_at: if was_notified {
                Some(SystemTime::now())
            } else {
                same_stamp.and_then(|old| old.notified_at)
            },
            is_key_file: OnceLock::new(),
        })
    }

    fn watch(&self, name: &[u8]) -> Option<(WatchKey, File)> {
        let watch = self.watch.filter(|watch| watch.watcher.has_room())?;
        let one_fewer = |left: usize| left.checked_sub(1);
        watch.file_marks_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_fewer).ok()?;
        let file = tree::open_file(&self.dir, name).ok()?;
        let key = watch.watcher.watch_file(&file)?;
        watch.note(key, self.path);
        Some((key, file))
    }
}
