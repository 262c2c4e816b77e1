//! A private copy of a repository's index, which `git status` may refresh and keep its list of
//! untracked files in. That is what makes a repeated status faster than git's own.
//!
//! The copy may only skip work. It is made anew when the real index changes, and a refreshed one is
//! kept only if every time recorded in it is too old to be given to a later change.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;

use super::private_dir::{COPY_MTIME_SECONDS, PrivateGitDir};
use super::process::GitInvocation;
use super::temporary::{self, TemporaryPath};
use crate::base::{Cancel, Result};
use crate::sys::files::FileStamp;
use crate::sys::tree::StampCheck;

#[derive(Default)]
pub(super) struct IndexCache(Mutex<Option<IndexCopy>>);

#[derive(Clone)]
struct IndexCopy {
    /// Never changed in place, so that any number of processes can share it.
    file: Arc<TemporaryPath>,
    gitlinks: Arc<[Vec<u8>]>,
    /// The stamp of the real index.
    source: Option<FileStamp>,
}

/// The copy that one call uses.
pub(super) struct Index<'a> {
    copy: IndexCopy,
    /// Where a refreshed copy goes, unless the real index is too new for its stamp to be relied on.
    cache: Option<&'a IndexCache>,
    private: &'a PrivateGitDir,
}

impl IndexCache {
    pub(super) fn current<'a>(
        &'a self,
        git_dir: &Path,
        private: &'a PrivateGitDir,
        cancel: &Cancel,
    ) -> Result<Index<'a>> {
        let (real, check) = (git_dir.join("index"), StampCheck::begin());
        let source = FileStamp::at(&real);
        let cached = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(copy) = cached.filter(|copy| copy.source == source) {
            return Ok(Index { copy, cache: Some(self), private });
        }
        let file = private.folder.reserve("index");
        // The copy keeps the mtime, by which git knows which entries are too recent to trust.
        temporary::copy(&real, file.path(), None)
            .and_then(|()| temporary::copy_shared_indexes(git_dir, private.folder.path()))
            .map_err(temporary::unwritable)?;
        let mut gitlinks = Vec::new();
        let list = private.git(["ls-files", "--stage", "-z"]).env("GIT_INDEX_FILE", file.path());
        list.records(cancel, |record| {
            gitlinks.extend(gitlink_path(record));
            true
        })?;
        let copy = IndexCopy { file: file.into(), gitlinks: gitlinks.into(), source };
        let cache =
            Some(self).filter(|_| source.is_none_or(|stamp| check.trusted(stamp).is_some()));
        let index = Index { copy, cache, private };
        index.keep(index.copy.clone());
        Ok(index)
    }
}

impl Index<'_> {
    /// The paths of the submodules, in order.
    pub(super) fn gitlinks(&self) -> &[Vec<u8>] {
        &self.copy.gitlinks
    }

    /// Lets a command read this index. It must have ended before the index is dropped.
    pub(super) fn attach(&self, command: GitInvocation) -> GitInvocation {
        command.env("GIT_INDEX_FILE", self.copy.file.path())
    }

    /// Gives `each` the records of `git status --porcelain`, for as long as it returns true. git may
    /// refresh the index meanwhile, which it does by replacing the file.
    pub(super) fn status(
        &self,
        pathspec: Option<&str>,
        cancel: &Cancel,
        each: impl FnMut(&[u8]) -> bool,
    ) -> Result<()> {
        let (current, next) = (self.copy.file.path(), self.private.folder.reserve("index"));
        fs::hard_link(current, next.path())
            .or_else(|_| temporary::copy(current, next.path(), None))
            .map_err(temporary::unwritable)?;
        let mtime = || fs::metadata(next.path()).and_then(|found| found.modified()).ok();
        let (began, before) = (SystemTime::now(), mtime());
        (self.private.git(["status", "--porcelain=v1", "-z", "--ignore-submodules=dirty", "--"]))
            .args(pathspec)
            .env("GIT_INDEX_FILE", next.path())
            .env("GIT_OPTIONAL_LOCKS", "1")
            .records(cancel, each)?;
        if mtime() != before && has_recent_time(next.path(), began).is_ok_and(|has| !has) {
            self.keep(IndexCopy { file: next.into(), ..self.copy.clone() });
        }
        Ok(())
    }

    fn keep(&self, copy: IndexCopy) {
        if let Some(IndexCache(cache)) = self.cache {
            *cache.lock().unwrap_or_else(PoisonError::into_inner) = Some(copy);
        }
    }
}

/// Whether the index may hold a time from a second that had not ended when git `began`.
///
/// git compares whole seconds, and guards only the modification time against a second change within
/// one. A file or folder changed again with that time put back would look the same for ever. Every
/// index format stores a time as four big-endian bytes, so it is enough to search for those; a
/// chance match costs only a repeat of the work.
fn has_recent_time(index: &Path, began: SystemTime) -> io::Result<bool> {
    /// From a status-change time to the end of the seconds of the modification time after it.
    const RECORD: usize = 12;
    let seconds =
        |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |t| t.as_secs() as u32);
    let recent = seconds(began - Duration::from_millis(50))..=seconds(SystemTime::now());
    let (mut file, mut window) = (File::open(index)?, Vec::new());
    loop {
        let is_last = file.by_ref().take(1 << 18).read_to_end(&mut window)? == 0;
        let whole = if is_last { window.len() } else { window.len().saturating_sub(RECORD) };
        let is_live = |at: usize| {
            at < whole && window.get(at + 8..at + RECORD) != Some(&COPY_MTIME_SECONDS.to_be_bytes())
        };
        let found =
            recent.clone().any(|s| memmem::find_iter(&window, &s.to_be_bytes()).any(is_live));
        if found || is_last {
            return Ok(found);
        }
        window.drain(..whole);
    }
}

/// Reads `MODE ID STAGE<tab>PATH`.
fn gitlink_path(record: &[u8]) -> Option<Vec<u8>> {
    let record = record.strip_prefix(b"160000 ")?;
    let (details, path) = record.split_at(memchr::memchr(b'\t', record)? + 1);
    Some(path.to_vec()).filter(|_| details.ends_with(b" 0\t"))
}
