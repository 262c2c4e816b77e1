//! What git says about one repository, and the private git directory built from it.
//!
//! Asking takes several processes, so the result records the stamp of every file that it came from.

use std::path::{Path, PathBuf};

use super::config::SafeGitConfig;
use super::index::{Index, IndexCache};
use super::key_files::KeyFileCache;
use super::location::GitLocation;
use super::private_dir::{self, PrivateGitDir};
use super::process::GitInvocation;
use super::program::Program;
use super::temporary::{self, TemporaryPath};
use crate::base::{Cancel, Result};
use crate::sys::files::FileStamp;
use crate::sys::tree::StampCheck;
use crate::workspace::View;

pub(super) struct Repository {
    pub location: GitLocation,
    /// `None` when HEAD is detached.
    pub branch: Option<String>,
    pub upstream: Option<UpstreamBranch>,
    pub skipped_filters: Vec<String>,
    pub is_partial_clone: bool,
    pub private: PrivateGitDir,
    pub key_files: KeyFileCache,
    index: IndexCache,
    /// `None` if one of the files changed too recently for its stamp to be relied on.
    stamps: Option<Vec<(PathBuf, Option<FileStamp>)>>,
}

pub(super) struct UpstreamBranch {
    pub name: String,
    /// Commits ahead and behind, or `None` if the upstream branch is gone.
    pub distance: Option<(u64, u64)>,
    reference: String,
}

impl Repository {
    /// Reads the repository whose working tree starts at `top`.
    pub(super) fn read(
        program: &Program,
        top: &Path,
        view: &View,
        private: TemporaryPath,
        cancel: &Cancel,
    ) -> Result<Self> {
        let check = StampCheck::begin();
        let location = GitLocation::of(program, top, cancel)?;
        let list = program.git(top, ["config", "--list", "-z", "--show-scope", "--show-origin"]);
        let config = SafeGitConfig::from_listing(&list.text(cancel)?, top, view);
        // It fails when HEAD is detached.
        let (head, _) = program.git(top, ["symbolic-ref", "-q", "HEAD"]).attempt_text(cancel)?;
        let head = head.trim_end();
        let branch = head.strip_prefix("refs/heads/").map(str::to_owned);
        let upstream = match &branch {
            Some(name) if config.tracking.contains(name) => {
                UpstreamBranch::of(program, top, head, cancel)?
            }
            _ => None,
        };
        let private = PrivateGitDir::create(private, program, &location, &config.text)
            .map_err(temporary::unwritable)?;

        let mut sources = config.sources;
        sources.extend(fixed_sources(program, &location));
        sources.extend(branch.iter().map(|_| location.common_dir.join(head)));
        sources.extend(upstream.iter().map(|up| location.common_dir.join(&up.reference)));
        Ok(Self {
            stamps: sources.into_iter().map(|path| reliable_stamp(path, check)).collect(),
            skipped_filters: config.skipped_filters,
            is_partial_clone: config.is_partial_clone,
            key_files: KeyFileCache::default(),
            index: IndexCache::default(),
            location,
            branch,
            upstream,
            private,
        })
    }

    /// Whether reading it again would certainly give the same.
    pub(super) fn is_current(&self) -> bool {
        let Some(stamps) = &self.stamps else { return false };
        self.private.folder.path().exists()
            && stamps.iter().all(|(path, stamp)| FileStamp::at(path) == *stamp)
    }

    /// git in the private directory, with the real objects and working tree and with no index.
    pub(super) fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> GitInvocation {
        self.private.git(args)
    }

    /// A private copy of the index as it is now.
    pub(super) fn index(&self, cancel: &Cancel) -> Result<Index<'_>> {
        self.index.current(&self.location.git_dir, &self.private, cancel)
    }
}

impl UpstreamBranch {
    fn of(program: &Program, top: &Path, branch: &str, cancel: &Cancel) -> Result<Option<Self>> {
        let format = "--format=%(upstream) %(upstream:short) %(upstream:track,nobracket)";
        let line = program.git(top, ["for-each-ref", "--count=1", format, branch]).text(cancel)?;
        let words: Vec<&str> = line.split([' ', ',', '\n']).filter(|w| !w.is_empty()).collect();
        let [reference, name, track @ ..] = words.as_slice() else {
            return Ok(None);
        };
        let count = |way| {
            let pair = track.windows(2).find(|pair| pair[0] == way);
            pair.and_then(|pair| pair[1].parse().ok()).unwrap_or(0)
        };
        let distance =
            if track == ["gone"] { None } else { Some((count("ahead"), count("behind"))) };
        Ok(Some(Self { name: (*name).into(), distance, reference: (*reference).into() }))
    }
}

fn reliable_stamp(path: PathBuf, check: StampCheck) -> Option<(PathBuf, Option<FileStamp>)> {
    let stamp = FileStamp::at(&path);
    // That a file is absent is as old as the last change to the folder that lacks it.
    match stamp.or_else(|| path.ancestors().find_map(FileStamp::at)) {
        Some(nearest) if check.trusted(nearest).is_none() => None,
        _ => Some((path, stamp)),
    }
}

/// The files that could change any repository's findings, whether or not they exist.
fn fixed_sources(program: &Program, location: &GitLocation) -> Vec<PathBuf> {
    let own = ["HEAD", "commondir", "config.worktree", "reftable/tables.list"];
    let shared = ["config", "packed-refs", "reftable/tables.list"];
    let variable = |name| program.variable(name);
    let home = variable("HOME").or_else(dirs::home_dir).unwrap_or_default();
    let elsewhere = [
        Some(location.top.join(".git")).filter(|pointer| !pointer.is_dir()),
        Some(variable("GIT_CONFIG_GLOBAL").unwrap_or_else(|| home.join(".gitconfig"))),
        Some(
            variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git/config"),
        ),
        Some(variable("GIT_CONFIG_SYSTEM").unwrap_or_else(|| "/etc/gitconfig".into())),
    ];
    (own.map(|name| location.git_dir.join(name)).into_iter())
        .chain(shared.map(|name| location.common_dir.join(name)))
        .chain(private_dir::copied_files(location).map(|(folder, name)| folder.join(name)))
        .chain(elsewhere.into_iter().flatten())
        .collect()
}
