//! Where a repository keeps its files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use crate::base::limits::MIB;
use crate::base::lock;
use crate::sys::tree::{self, FileStamp, StampCheck};

/// Git passes over a larger ignore file too.
const MAX_FILE_BYTES: u64 = 100 * MIB as u64;
const MAX_KEPT_BYTES: u64 = 16 << 10;
const MAX_KEPT_FILES: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::workspace) struct RepositoryLayout {
    /// The top of its working tree.
    pub top: PathBuf,
    pub git_dir: PathBuf,
    /// What its worktrees share.
    pub common_dir: PathBuf,
}

impl RepositoryLayout {
    /// The repository whose top is `folder`.
    pub(in crate::workspace) fn at(folder: &Path) -> Option<Self> {
        let named_in = |file: &Path, label: &str| {
            let text = String::from_utf8(read_git_file(file)?).ok()?;
            Some(file.parent()?.join(text.strip_prefix(label)?.trim()))
        };
        let dot_git = folder.join(".git");
        let git_dir = if dot_git.is_dir() { dot_git } else { named_in(&dot_git, "gitdir:")? };
        let common_dir =
            named_in(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.clone());
        Some(Self { top: folder.to_owned(), git_dir, common_dir })
    }
}

/// Reads one of git's own files, which the workspace's handle does not reach. It never opens a pipe.
/// Every scan asks for the same few, so one that is small and unchanged costs only a `stat`.
pub(in crate::workspace) fn read_git_file(path: &Path) -> Option<Vec<u8>> {
    static KEPT: LazyLock<Mutex<HashMap<FileStamp, Vec<u8>>>> = LazyLock::new(Mutex::default);
    let stamp = FileStamp::of(&fs::metadata(path).ok().filter(fs::Metadata::is_file)?);
    if let Some(bytes) = lock(&KEPT).get(&stamp) {
        return Some(bytes.clone());
    }
    let (check, file) = (StampCheck::begin(), File::open(path).ok()?);
    let stamp = check.trusted(tree::status_of(&file).ok()?.stamp);
    let stamp = stamp.filter(|stamp| stamp.size <= MAX_KEPT_BYTES && tree::has_change_times(&file));
    let bytes = read_whole(file)?;
    if let Some(stamp) = stamp {
        let mut kept = lock(&KEPT);
        if kept.len() == MAX_KEPT_FILES {
            kept.clear();
        }
        kept.insert(stamp, bytes.clone());
    }
    Some(bytes)
}

/// The bytes of a regular file that is not too large.
pub(in crate::workspace) fn read_whole(file: File) -> Option<Vec<u8>> {
    let status = tree::status_of(&file).ok()?;
    let size = status.stamp.size;
    if status.kind != tree::Kind::File || size > MAX_FILE_BYTES {
        return None;
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
