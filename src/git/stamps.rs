//! The stamps of the files that something was worked out from.

use std::path::{Path, PathBuf};

use crate::sys::tree::{FileStamp, StampCheck};

/// A file that does not exist has no stamp.
#[derive(PartialEq)]
pub(super) struct FileStamps(Vec<(PathBuf, Option<FileStamp>)>);

impl FileStamps {
    pub(super) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamped = paths.into_iter().map(|path| (FileStamp::at(&path), path));
        Self(stamped.map(|(stamp, path)| (path, stamp)).collect())
    }

    pub(super) fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, stamp)| FileStamp::at(path) == *stamp)
    }

    /// Those of the files that do not exist now.
    pub(super) fn absent_now(&self) -> Vec<&Path> {
        self.0.iter().map(|(path, _)| &**path).filter(|path| !path.exists()).collect()
    }

    /// Whether each file has been as its stamp says since before `check`.
    pub(super) fn are_reliable(&self, check: StampCheck) -> bool {
        self.are_reliable_apart_from(&[], check)
    }

    /// The same, given files that were found absent just before `check`.
    pub(super) fn are_reliable_apart_from(&self, absent: &[&Path], check: StampCheck) -> bool {
        self.0.iter().filter(|(path, stamp)| stamp.is_some() || !absent.contains(&&**path)).all(
            |(path, stamp)| {
                // That a file is absent is as old as the last change to the folder that lacks it.
                let nearest = stamp.or_else(|| path.ancestors().find_map(FileStamp::at));
                nearest.is_none_or(|nearest| check.trusted(nearest).is_some())
            },
        )
    }
}
