//! A repository's index, as the git tools use it. git never gets the real file: for a diff of a few
//! paths it gets a part, and otherwise a private copy, which `git status` may refresh and keep its list of
//! untracked files in.
//!
//! The copy may only skip work. It is made anew when the real index changes, and a refreshed one is
//! kept only if every time recorded in it is too old to be given to a later change.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;

use super::index_entries::{IndexEntries, damaged, read_index_file};
use super::location::GitLocation;
use super::partial_index::PartialIndex;
use super::private_dir::{COPY_MTIME_SECONDS, PrivateGitDir};
use super::process::GitInvocation;
use super::status_record::StatusRecord;
use super::temporary::{self, TemporaryPath};
use crate::base::{Cancel, Result, ToolError, lock};
use crate::sys::tree::{FileStamp, StampCheck};

pub(super) struct IndexCache {
    /// Then only git can tell which entries a path has.
    folds_names: bool,
    latest: Mutex<Option<CachedIndex>>,
}

#[derive(Clone)]
struct CachedIndex {
    content: Arc<IndexContent>,
    stamp: Option<FileStamp>,
    is_stamp_trusted: bool,
}

/// What one version of the real index holds.
struct IndexContent {
    bytes: Arc<Vec<u8>>,
    /// `None` if only git can read them.
    entries: Option<Arc<IndexEntries>>,
    gitlinks: Vec<Vec<u8>>,
    /// Written when it is first needed. It is never changed in place, so that any number of
    /// processes can share it.
    copy: Mutex<Option<Arc<TemporaryPath>>>,
}

/// The index as one call sees it.
pub(super) struct Index<'a> {
    content: Arc<IndexContent>,
    modified: SystemTime,
    private: &'a PrivateGitDir,
}

/// The paths that git is to look at, with an index that serves for them. A command that it is
/// attached to must have ended before it is dropped.
pub(super) enum IndexPart<'a> {
    /// No path at all, so git need not run.
    Nothing,
    Few(PartialIndex),
    Whole(Arc<TemporaryPath>, Option<&'a str>),
}

impl IndexCache {
    pub(super) fn new(folds_names: bool) -> Self {
        Self { folds_names, latest: Mutex::default() }
    }

    pub(super) fn current<'a>(
        &self,
        location: &GitLocation,
        private: &'a PrivateGitDir,
        cancel: &Cancel,
    ) -> Result<Index<'a>> {
        let (real, check) = (location.git_dir.join("index"), StampCheck::begin());
        let stamp = FileStamp::at(&real);
        let modified = UNIX_EPOCH + stamp.map(|stamp| stamp.modified()).unwrap_or_default();
        let cached = lock(&self.latest).clone().filter(|cached| {
            cached.is_stamp_trusted && cached.stamp == stamp
                || stamp.is_some_and(|stamp| stamp.size == cached.content.bytes.len() as u64)
                    && starts_with(&real, &cached.content.bytes).unwrap_or(false)
        });
        let content = match cached {
            Some(cached) => cached.content,
            None => self.read(location, modified, private, cancel)?.into(),
        };
        let is_stamp_trusted = stamp.is_none_or(|stamp| check.trusted(stamp).is_some());
        *lock(&self.latest) =
            Some(CachedIndex { content: content.clone(), stamp, is_stamp_trusted });
        Ok(Index { content, modified, private })
    }

    fn read(
        &self,
        location: &GitLocation,
        modified: SystemTime,
        private: &PrivateGitDir,
        cancel: &Cancel,
    ) -> Result<IndexContent> {
        let real = location.git_dir.join("index");
        let bytes = read_index_file(&real)
            .map_err(|error| ToolError::io("Cannot read git's index", &error))?;
        if bytes.is_empty() && real.metadata().is_ok_and(|found| found.len() == 0) {
            return Err(damaged());
        }
        let entries = IndexEntries::parse(&bytes, location.is_sha256).ok().flatten();
        let mut content =
            IndexContent { bytes, entries: None, gitlinks: Vec::new(), copy: Mutex::default() };
        if let Some(entries) = entries {
            content.gitlinks.clone_from(&entries.gitlinks);
            content.entries = Some(entries.into()).filter(|_| !self.folds_names);
            return Ok(content);
        }
        temporary::copy_shared_indexes(&location.git_dir, private.folder.path())
            .map_err(temporary::unwritable)?;
        let copy = content.copy(modified, private)?;
        let list = private.git(["ls-files", "--stage", "-z"]).env("GIT_INDEX_FILE", copy.path());
        list.records(cancel, |record| {
            content.gitlinks.extend(gitlink_path(record));
            true
        })?;
        Ok(content)
    }
}

impl IndexContent {
    fn copy(&self, modified: SystemTime, private: &PrivateGitDir) -> Result<Arc<TemporaryPath>> {
        let mut copy = lock(&self.copy);
        if let Some(copy) = &*copy {
            return Ok(copy.clone());
        }
        let file = private.folder.reserve("index");
        if !self.bytes.is_empty() {
            temporary::write(file.path(), &self.bytes, modified).map_err(temporary::unwritable)?;
        }
        Ok(copy.insert(file.into()).clone())
    }
}

impl Index<'_> {
    /// The paths of the submodules, in order.
    pub(super) fn gitlinks(&self) -> &[Vec<u8>] {
        &self.content.gitlinks
    }

    /// The pointer stays the same for as long as the bytes of the index do.
    pub(super) fn entries(&self) -> Option<&Arc<IndexEntries>> {
        self.content.entries.as_ref()
    }

    /// The private copy of all of it.
    pub(super) fn copy(&self) -> Result<Arc<TemporaryPath>> {
        self.content.copy(self.modified, self.private)
    }

    /// The part for a question about `pathspec`, or else about everything. If it is known that only
    /// some `paths` in there can matter, git may be spared the rest.
    pub(super) fn part<'a>(
        &self,
        paths: Option<Vec<Vec<u8>>>,
        pathspec: Option<&'a str>,
    ) -> Result<IndexPart<'a>> {
        let paths = paths.or_else(|| Some(vec![pathspec?.into()]));
        if let Some((entries, paths)) = self.entries().zip(paths) {
            if paths.is_empty() {
                return Ok(IndexPart::Nothing);
            }
            if let Some(partial) = PartialIndex::write(entries, self.modified, paths, self.private)?
            {
                return Ok(IndexPart::Few(partial));
            }
        }
        Ok(IndexPart::Whole(self.copy()?, pathspec))
    }

    /// Gives `each` the records of `git status --porcelain`, for as long as it returns true. git may
    /// refresh the copy meanwhile, which it does by replacing the file.
    pub(super) fn status(
        &self,
        pathspec: Option<&str>,
        cancel: &Cancel,
        each: impl FnMut(StatusRecord) -> bool,
    ) -> Result<()> {
        let (current, next) = (self.copy()?, self.private.folder.reserve("index"));
        fs::hard_link(current.path(), next.path())
            .or_else(|_| temporary::copy(current.path(), next.path(), None))
            .map_err(temporary::unwritable)?;
        let mtime = || fs::metadata(next.path()).and_then(|found| found.modified()).ok();
        let (began, before) = (SystemTime::now(), mtime());
        let command = (StatusRecord::command(self.private).arg("--").args(pathspec))
            .env("GIT_INDEX_FILE", next.path())
            .env("GIT_OPTIONAL_LOCKS", "1");
        StatusRecord::read_all(command, cancel, each)?;
        if mtime() != before && has_recent_time(next.path(), began).is_ok_and(|has| !has) {
            *lock(&self.content.copy) = Some(next.into());
        }
        Ok(())
    }

    /// The same for one or more `paths`, too few to be worth writing a refreshed index for. A part
    /// of the index would not do: without the trees cached in the whole, git reads all of HEAD's.
    pub(super) fn status_of_few(
        &self,
        paths: &[Vec<u8>],
        cancel: &Cancel,
        each: impl FnMut(StatusRecord) -> bool,
    ) -> Result<()> {
        let copy = self.copy()?;
        let command = StatusRecord::command(self.private).env("GIT_INDEX_FILE", copy.path());
        StatusRecord::read_all(command.paths(paths), cancel, each)
    }
}

impl IndexPart<'_> {
    /// Ends a command with the paths, and lets it read the index. `None` if it need not run.
    pub(super) fn attach(&self, command: GitInvocation) -> Option<GitInvocation> {
        match self {
            Self::Nothing => None,
            Self::Few(partial) => Some(partial.attach(command)),
            Self::Whole(copy, pathspec) => {
                Some(command.env("GIT_INDEX_FILE", copy.path()).arg("--").args(pathspec))
            }
        }
    }
}

/// Reading in small pieces takes a fraction of the time that filling new memory would.
fn starts_with(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    const PIECE_BYTES: usize = 1 << 16;
    if !path.is_file() {
        return Ok(false);
    }
    let (mut file, mut buffer) = (File::open(path)?, vec![0; PIECE_BYTES]);
    // From the end, where the checksum shows most changes at once.
    for (number, expected) in bytes.chunks(PIECE_BYTES).enumerate().rev() {
        let found = &mut buffer[..expected.len()];
        file.seek(SeekFrom::Start((number * PIECE_BYTES) as u64))?;
        file.read_exact(found)?;
        if found != expected {
            return Ok(false);
        }
    }
    Ok(true)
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
