//! An index with only the entries that git needs for a few paths. Asked about those, git answers
//! as it does with the whole index, which in a large repository it would spend most of its time
//! reading.

use std::time::SystemTime;

use super::index_entries::IndexEntries;
use super::names::{RULE_FILES, folders_above};
use super::private_dir::PrivateGitDir;
use super::process::GitInvocation;
use super::temporary::{self, TemporaryPath};
use crate::base::Result;

/// A command line has room for these on Linux, and only there is git given more than one.
const MOST_PATH_BYTES: usize = 128 << 10;
/// git matches each entry against each path. Past this, looking at the whole tree is as quick.
const MOST_COMPARISONS: usize = 4_000_000;
/// With more, it pays to use the private copy of the whole index, which git keeps refreshed.
const MOST_ENTRIES: usize = 10_000;

pub(super) struct PartialIndex {
    file: TemporaryPath,
    paths: Vec<Vec<u8>>,
}

impl PartialIndex {
    /// `None` if there are too many `paths`, or they hold too much. There must be at least one.
    /// `modified` is the time of the whole index.
    pub(super) fn write(
        entries: &IndexEntries,
        modified: SystemTime,
        paths: Vec<Vec<u8>>,
        private: &PrivateGitDir,
    ) -> Result<Option<Self>> {
        if !are_few(&paths, paths.len()) {
            return Ok(None);
        }
        let positions = needed_positions(entries, &paths);
        if positions.len() > MOST_ENTRIES || !are_few(&paths, positions.len()) {
            return Ok(None);
        }
        let file = private.folder.reserve("index");
        temporary::write(file.path(), &entries.file_of(&positions), modified)
            .map_err(temporary::unwritable)?;
        Ok(Some(Self { file, paths }))
    }

    /// Makes a command read this index, and gives it the paths as its last arguments.
    pub(super) fn attach(&self, command: GitInvocation) -> GitInvocation {
        // To make an index sparse, git would store a tree for each of its folders.
        (command.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", "index.sparse"))
            .env("GIT_CONFIG_VALUE_0", "false")
            .env("GIT_INDEX_FILE", self.file.path())
            .paths(&self.paths)
    }
}

/// Whether git can be given `paths`, and is quicker for it, with an index of this many `entries`.
pub(super) fn are_few(paths: &[Vec<u8>], entries: usize) -> bool {
    paths.iter().map(Vec::len).sum::<usize>() <= MOST_PATH_BYTES
        && entries.saturating_mul(paths.len()) <= MOST_COMPARISONS
}

/// What the paths hold, and for each folder above them: whether it is tracked as a file, whether
/// it is tracked as a folder, and its rules, which git reads from the index if the file is missing.
fn needed_positions(entries: &IndexEntries, paths: &[Vec<u8>]) -> Vec<usize> {
    let mut folders: Vec<&[u8]> = paths.iter().flat_map(|path| folders_above(path)).collect();
    folders.sort_unstable();
    folders.dedup();
    let mut positions = Vec::new();
    for path in paths {
        positions.extend(entries.positions_at(path).chain(entries.positions_beneath(path)));
    }
    for name in RULE_FILES {
        positions.extend(entries.positions_at(name));
    }
    for folder in folders {
        positions.extend(entries.positions_at(folder));
        positions.extend(entries.positions_beneath(folder).next());
        for name in RULE_FILES {
            positions.extend(entries.positions_at(&[folder, b"/", name].concat()));
        }
    }
    positions.sort_unstable();
    positions.dedup();
    positions
}
