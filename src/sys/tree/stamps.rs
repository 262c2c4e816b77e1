//! Decides when an unchanged `stat` proves that a file is unchanged.
//!
//! File times come from a coarse clock, so a file that was written a moment ago can be written
//! again and keep its stamp. Git calls such a file racily clean.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use crate::base::lock;
use crate::sys::files::FileStamp;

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
        Some(stamp).filter(|stamp| stamp.is_reliable(self.0))
    }
}

impl FileStamp {
    /// The mtime, since the epoch.
    pub(crate) fn modified(&self) -> Duration {
        Duration::from_nanos(self.modified)
    }

    /// The ctime, since the epoch.
    pub(crate) fn changed(&self) -> Duration {
        Duration::from_nanos(self.changed)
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
