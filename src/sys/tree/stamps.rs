//! What one `stat` says about a file, and when that proves that the file is unchanged.
//!
//! File times come from a coarse clock, so a file that was written a moment ago can be written
//! again and keep its stamp. Git calls such a file racily clean.

use std::fs::{self, Metadata};
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::base::lock;

/// A file's identity, size and times. If a trusted stamp is unchanged, so is the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileStamp {
    pub size: u64,
    pub identity: (u64, u64),
    /// In nanoseconds since the epoch, which keeps a stamp small: a tree has one for each file.
    modified: u64,
    /// On Unix the status-change time, which no program can set back.
    changed: u64,
}

impl FileStamp {
    /// The stamp of the file at `path`, following links, or `None` if it cannot be reached.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    pub(crate) fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map(since_epoch).unwrap_or_default();
        #[cfg(unix)]
        let (identity, changed) = (
            (metadata.dev(), metadata.ino()),
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
        );
        #[cfg(not(unix))]
        let (identity, changed) = ((0, 0), modified);
        Self::new(metadata.len(), identity, modified, changed)
    }

    /// The times count from the epoch.
    pub(super) fn new(
        size: u64,
        identity: (u64, u64),
        modified: Duration,
        changed: Duration,
    ) -> Self {
        let [modified, changed] = [modified, changed].map(|time| time.as_nanos() as u64);
        Self { size, identity, modified, changed }
    }

    /// The mtime, since the epoch.
    pub(crate) fn modified(&self) -> Duration {
        Duration::from_nanos(self.modified)
    }

    /// The ctime, since the epoch.
    pub(crate) fn changed(&self) -> Duration {
        Duration::from_nanos(self.changed)
    }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// The moment before some files are looked at.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StampCheck(SystemTime);

impl StampCheck {
    /// Call this before the `stat`, and before reading what the stamp is to stand for.
    pub(crate) fn begin() -> Self {
        Self(SystemTime::now())
    }

    /// Also distrusts whatever was changed within `quiet`. A write sets the file's times as it
    /// begins, so a long one may still be under way.
    pub(crate) fn begin_after(quiet: Duration) -> Self {
        Self(SystemTime::now() - quiet)
    }

    /// The stamp, if any later change to the file must give it another.
    pub(crate) fn trusted(self, stamp: FileStamp) -> Option<FileStamp> {
        // Clocks behind file times tick every 16 ms at worst, or every two seconds on file systems
        // that keep no fractions.
        let tick = if stamp.changed().subsec_nanos() == 0 { 2100 } else { 25 };
        Some(stamp)
            .filter(|stamp| stamp.changed() + Duration::from_millis(tick) < since_epoch(self.0))
    }
}

/// One value that is worked out from some files, and again only when one of them has changed.
pub(crate) struct FileCache<T>(Mutex<Option<(Stamps, T)>>);

type Stamps = Vec<(PathBuf, Option<FileStamp>)>;

impl<T: Clone> FileCache<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The value for `paths` as they are now. A missing file counts as unchanged while it is missing.
    pub(crate) fn get(&self, paths: &[impl AsRef<Path>], load: impl FnOnce() -> T) -> T {
        let check = StampCheck::begin();
        let stamp = |path: &Path| (path.to_owned(), FileStamp::at(path));
        let stamps: Stamps = paths.iter().map(|path| stamp(path.as_ref())).collect();
        let mut cached = lock(&self.0);
        if let Some((known, value)) = &*cached
            && *known == stamps
        {
            return value.clone();
        }
        let value = load();
        let is_trusted = |stamp| check.trusted(stamp).is_some();
        *cached = None;
        if stamps.iter().all(|(_, stamp)| stamp.is_none_or(is_trusted)) {
            *cached = Some((stamps, value.clone()));
        }
        value
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_value_is_loaded_again_exactly_when_its_file_may_have_changed() {
        let folder = tempfile::tempdir().unwrap();
        let (path, cache, loads) = (folder.path().join("a"), FileCache::new(), Cell::new(0));
        let get = || {
            cache.get(&[&path], || {
                loads.set(loads.get() + 1);
                std::fs::read_to_string(&path).ok()
            })
        };
        assert_eq!((get(), get(), loads.get()), (None, None, 1));
        for text in ["one", "two", "six"] {
            std::fs::write(&path, text).unwrap();
            assert_eq!(get().unwrap(), text);
        }
    }
}
