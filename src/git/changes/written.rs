//! What a staged command wrote under git directories, sorted by what each file is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::paths::relative_name;
use super::state::ROOT_REFS;
use crate::git::location::GitLocation;

/// What the worktrees of a repository share. Anything else beside these is the main worktree's.
const SHARED: [&str; 16] = [
    "branches",
    "common",
    "config",
    "config.lock",
    "gc.log",
    "gc.pid",
    "hooks",
    "info",
    "lfs",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "rr-cache",
    "shallow",
];

/// Every path is the canonical one that the real file has, or would have.
#[derive(Default)]
pub(crate) struct Written {
    /// Files and folders that were deleted. A folder may have been made again, empty.
    pub removed: Vec<PathBuf>,
    /// Each file, with the regular file or link that takes its place.
    pub files: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum GitFile {
    LooseObject,
    Pack,
    LfsObject,
    /// `HEAD`, refs and their logs, in either format.
    RefStorage,
    Index,
    SharedIndex,
    /// Temporary files, and caches that git can do without. They are dropped.
    Derived,
    Other,
}

impl GitFile {
    /// What the file at `path` is to the repository at `location`, and its name in the git
    /// directory that holds it. `None` if it is another repository's or worktree's.
    pub(super) fn at(location: &GitLocation, path: &Path) -> Option<(Self, String)> {
        let own = relative_name(&location.git_dir, path);
        let is_own = own.is_some();
        let name = own.or_else(|| relative_name(&location.common_dir, path))?;
        let is_hex =
            |text: &str| text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        let kind = match name.split('/').collect::<Vec<_>>()[..] {
            ["" | "modules" | "worktrees", ..] => return None,
            [first, ..] if !is_own && !SHARED.contains(&first) => return None,
            [.., last] if last.ends_with(".lock") => Self::Derived,
            ["objects", "info", "alternates" | "http-alternates"] => Self::Other,
            ["objects", "pack", last] if last.starts_with("pack-") && last.ends_with(".pack") => {
                Self::Pack
            }
            ["objects", start, rest] if start.len() == 2 && is_hex(start) && is_hex(rest) => {
                Self::LooseObject
            }
            ["lfs", "objects", _, _, _] => Self::LfsObject,
            ["objects" | "lfs", ..] | ["info", "refs"] | ["gc.log" | "gc.pid"] => Self::Derived,
            // A recorded resolution would be applied to the person's own merges.
            ["rr-cache", ..] | ["MERGE_RR"] => Self::Derived,
            ["refs" | "reftable" | "logs", ..] | ["packed-refs"] => Self::RefStorage,
            [last] if is_own && (last == "HEAD" || ROOT_REFS.contains(&last)) => Self::RefStorage,
            ["index"] if is_own => Self::Index,
            [last] if last.starts_with("sharedindex.") => Self::SharedIndex,
            _ => Self::Other,
        };
        Some((kind, name))
    }
}

impl Written {
    /// The files of one kind: each one's real path, name, and new content.
    pub(super) fn files_of<'a>(
        &'a self,
        location: &'a GitLocation,
        kind: GitFile,
    ) -> impl Iterator<Item = (&'a Path, String, &'a Path)> {
        self.files.iter().filter_map(move |(real, new)| match GitFile::at(location, real)? {
            (found, name) if found == kind => Some((&**real, name, &**new)),
            _ => None,
        })
    }

    pub(super) fn removed_of<'a>(
        &'a self,
        location: &'a GitLocation,
        kind: GitFile,
    ) -> impl Iterator<Item = &'a Path> {
        let is_of_kind =
            move |real: &&Path| GitFile::at(location, real).is_some_and(|(found, _)| found == kind);
        self.removed.iter().map(PathBuf::as_path).filter(is_of_kind)
    }

    pub(super) fn touches(&self, location: &GitLocation, kind: GitFile) -> bool {
        self.files_of(location, kind).next().is_some()
            || self.removed_of(location, kind).next().is_some()
    }
}
