//! The state of every repository in the workspace at one moment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::context::GitContext;
use super::git_dir_files;
use super::paths::{add_files_beneath, relative_name};
use super::scratch::ScratchGitDir;
use super::state::{ROOT_REFS, RefState};
use crate::base::{Cancel, Digest, Result, lock};
use crate::git::index_entries::IndexEntries;
use crate::git::location::GitLocation;
use crate::git_change::GitDirFile;
use crate::state::damaged;
use crate::store::{Content, Hold};
use crate::sys::tree::{FileStamp, StampCheck};
use crate::workspace::View;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GitBaseline {
    /// By the workspace folder in which git finds each.
    pub(super) repositories: BTreeMap<String, RepositoryBaseline>,
    /// Those that git cannot read, each with a digest of its stamps.
    pub(super) unreadable: BTreeMap<String, Digest>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct RepositoryBaseline {
    pub location: GitLocation,
    /// A [`SavedState`] in the content store.
    state: (Digest, u64),
    /// An index file that lists every entry, in the content store.
    pub index: (Digest, u64),
    /// A time no later than when that index was written.
    pub index_time: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedState {
    pub refs: RefState,
    #[serde(rename = "records")]
    pub git_dir_files: BTreeMap<String, GitDirFile>,
    /// Those of them that are too large, each with a digest of its stamp.
    pub unkept: BTreeMap<String, Digest>,
}

/// What was last read of each repository, by its top, with the stamps that it stands for.
static CACHE: Mutex<BTreeMap<PathBuf, CachedBaseline>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct CachedBaseline {
    baseline: RepositoryBaseline,
    /// `None` if a file had changed too recently for its stamp to be trusted.
    state_stamps: Option<Stamps>,
    index_stamps: Option<Stamps>,
}

type Stamps = Vec<(PathBuf, FileStamp)>;

impl GitBaseline {
    /// Reads the workspace's repository and those at the workspace-relative `.git` paths in
    /// `nested`. It starts no process for one whose files are as they were the last time.
    pub(crate) fn capture(
        view: &View,
        nested: &[PathBuf],
        hold: &Hold,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (context, mut all) = (GitContext::new(view, cancel), Self::default());
        let folders = nested.iter().filter_map(|git| relative_name(Path::new(""), git.parent()?));
        for folder in folders.filter(|folder| !folder.is_empty()).chain([String::new()]) {
            let Some(top) = context.top_of(&folder) else { continue };
            match RepositoryBaseline::capture(&context, &folder, &top, hold)? {
                Some(baseline) => drop(all.repositories.insert(folder, baseline)),
                None => {
                    let paths = ["", "index", "logs/HEAD", "refs/heads"];
                    let stamps = paths.map(|name| FileStamp::at(&top.join(".git").join(name)));
                    all.unreadable.insert(folder, Digest::of(format!("{stamps:?}")));
                }
            }
        }
        Ok(all)
    }

    /// What it refers to in the content store.
    pub(crate) fn content(&self) -> impl Iterator<Item = Digest> {
        self.repositories.values().flat_map(|one| [one.state.0, one.index.0])
    }

    /// Each repository's own git directory and the one that its worktrees share, by canonical path.
    pub(crate) fn git_dirs(&self) -> impl Iterator<Item = &Path> {
        let locations = self.repositories.values().map(|one| &one.location);
        locations.flat_map(|location| [&*location.git_dir, &*location.common_dir])
    }
}

impl RepositoryBaseline {
    /// `None` if git cannot read it. Failing to keep what was read is an error.
    fn capture(
        context: &GitContext,
        folder: &str,
        top: &Path,
        hold: &Hold,
    ) -> Result<Option<Self>> {
        let unreadable = || context.cancel.check().map(|()| None);
        let cache = || lock(&CACHE);
        let is_kept = |(digest, size)| hold.claim(digest, size).is_ok_and(|found| found.is_some());
        let cached = cache().get(top).cloned();
        let check = StampCheck::begin();
        let trusted = |stamps: Stamps| {
            Some(stamps).filter(|all| all.iter().all(|(_, s)| check.trusted(*s).is_some()))
        };

        let (location, state, state_stamps) = match &cached {
            Some(CachedBaseline { baseline, state_stamps: Some(stamps), .. })
                if *stamps == state_stamps(&baseline.location) && is_kept(baseline.state) =>
            {
                (baseline.location.clone(), baseline.state, Some(stamps.clone()))
            }
            _ => {
                let Ok(location) = context.locate(folder) else { return unreadable() };
                let stamps = trusted(state_stamps(&location));
                let Ok(state) = SavedState::read(context, &location) else { return unreadable() };
                let state = serde_json::to_vec(&state);
                let state = keep(&state.expect("a state is JSON"), hold, context.cancel)?;
                (location, state, stamps)
            }
        };
        let path = location.git_dir.join("index");
        let stamps = stamps_of([path.clone()]);
        let index_time = stamps.first().map(|(_, stamp)| stamp.modified()).unwrap_or_default();
        let index_stamps = trusted(stamps);
        let index = match cached {
            Some(old)
                if index_stamps.is_some()
                    && old.index_stamps == index_stamps
                    && is_kept(old.baseline.index) =>
            {
                old.baseline.index
            }
            _ => {
                let scratch = || ScratchGitDir::over(context, &location, None);
                let Ok((_, bytes)) =
                    IndexEntries::read(context, &path, location.is_sha256, scratch)
                else {
                    return unreadable();
                };
                keep(&bytes, hold, context.cancel)?
            }
        };
        let baseline = Self { location, state, index, index_time };
        cache().insert(
            top.to_owned(),
            CachedBaseline { baseline: baseline.clone(), state_stamps, index_stamps },
        );
        Ok(Some(baseline))
    }

    pub(super) fn state(&self, hold: &Hold) -> Result<SavedState> {
        serde_json::from_slice(&claim(self.state, hold)?.read()?)
            .map_err(|error| damaged("A record of git's refs", error))
    }

    pub(super) fn entries(&self, hold: &Hold) -> Result<IndexEntries> {
        let bytes = claim(self.index, hold)?.read()?.into_owned();
        IndexEntries::of_whole(&bytes.into(), self.location.is_sha256)
    }
}

impl SavedState {
    fn read(context: &GitContext, location: &GitLocation) -> Result<Self> {
        let refs = RefState::read(&context.real_git(location)?, context.cancel)?;
        let mut state = Self { refs, git_dir_files: BTreeMap::new(), unkept: BTreeMap::new() };
        for path in git_dir_files::kept_paths(location) {
            let Some(name) = relative_name(&location.common_dir, &path) else { continue };
            match git_dir_files::read(&path) {
                Ok(file) => state.git_dir_files.extend(file.map(|file| (name, file))),
                Err(_) => {
                    let stamp = path.symlink_metadata().ok().map(|found| FileStamp::of(&found));
                    state.unkept.insert(name, Digest::of(format!("{stamp:?}")));
                }
            }
        }
        Ok(state)
    }
}

fn keep(bytes: &[u8], hold: &Hold, cancel: &Cancel) -> Result<(Digest, u64)> {
    hold.add(bytes, cancel).map(|content| (content.digest(), content.size()))
}

fn claim((digest, size): (Digest, u64), hold: &Hold) -> Result<Content> {
    hold.claim(digest, size)?.ok_or_else(|| damaged("A record of git's state", "it is missing"))
}

/// The stamps of every file that a [`SavedState`] comes from. git replaces a ref by renaming, which
/// shows in its folder, so tags and remote branches, of which there can be thousands, need no more.
fn state_stamps(location: &GitLocation) -> Stamps {
    let GitLocation { top, git_dir, common_dir, .. } = location;
    let mut paths = git_dir_files::kept_paths(location);
    let own = ROOT_REFS.into_iter().chain(["HEAD", "commondir", "reftable/tables.list"]);
    paths.extend(own.map(|name| git_dir.join(name)));
    paths.extend(
        ["packed-refs", "reftable/tables.list", "logs/refs/stash"]
            .map(|name| common_dir.join(name)),
    );
    paths.extend(Some(top.join(".git")).filter(|pointer| !pointer.is_dir()));
    add_files_beneath(common_dir.join("refs/heads"), &mut paths);
    let mut folders = vec![common_dir.join("refs")];
    if git_dir != common_dir {
        folders.push(git_dir.join("refs"));
    }
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        folders.extend(
            entries.filter(|e| e.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()),
        );
        paths.push(folder);
    }
    stamps_of(paths)
}

fn stamps_of(paths: impl IntoIterator<Item = PathBuf>) -> Stamps {
    paths.into_iter().filter_map(|path| FileStamp::at(&path).map(|stamp| (path, stamp))).collect()
}
