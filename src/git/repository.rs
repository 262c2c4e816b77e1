//! What git says about one repository, and the private git directory built from it.
//!
//! Asking takes several processes, so the result records the stamp of every file that it came from.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::config::SafeGitConfig;
use super::index::{Index, IndexCache};
use super::key_files::KeyFileCache;
use super::known_status::KnownStatus;
use super::location::GitLocation;
use super::names::RULE_FILES;
use super::private_dir::{self, PrivateGitDir};
use super::process::GitInvocation;
use super::program::Program;
use super::stamps::FileStamps;
use super::temporary::{self, TemporaryPath};
use crate::base::{Cancel, Result};
use crate::sys::tree::{self, StampCheck};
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
    /// The ignore and attribute files that are neither watched nor copied into `private`, whether
    /// or not they exist. `None` if only git can tell which they are.
    pub rule_files: Option<Vec<PathBuf>>,
    /// It passes from one reading of the repository to the next.
    pub status: Arc<Mutex<Option<Arc<KnownStatus>>>>,
    index: IndexCache,
    stamps: FileStamps,
    are_stamps_reliable: bool,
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
        earlier: Option<&Self>,
        cancel: &Cancel,
    ) -> Result<Self> {
        // Every use of git changes its directory, so an editor's would keep that ever too recent
        // to vouch for the files that it lacks.
        let absent = earlier.map(|earlier| earlier.stamps.absent_now()).unwrap_or_default();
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
        let stamps = FileStamps::of(sources);
        Ok(Self {
            are_stamps_reliable: stamps.are_reliable_apart_from(&absent, check),
            stamps,
            rule_files: rule_files(program, top, view, &config.rule_files),
            status: earlier.map(|earlier| earlier.status.clone()).unwrap_or_default(),
            skipped_filters: config.skipped_filters,
            is_partial_clone: config.is_partial_clone,
            key_files: KeyFileCache::default(),
            index: IndexCache::new(config.folds_names),
            location,
            branch,
            upstream,
            private,
        })
    }

    /// Whether reading it again would certainly give the same.
    pub(super) fn is_current(&self) -> bool {
        self.are_stamps_reliable
            && self.private.folder.path().exists()
            && self.stamps.are_unchanged()
    }

    /// git in the private directory, with the real objects and working tree and with no index.
    pub(super) fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> GitInvocation {
        self.private.git(args)
    }

    /// The index as it is now.
    pub(super) fn index(&self, cancel: &Cancel) -> Result<Index<'_>> {
        self.index.current(&self.location, &self.private, cancel)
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

fn rule_files(
    program: &Program,
    top: &Path,
    view: &View,
    named: &[String],
) -> Option<Vec<PathBuf>> {
    let mut files = ["ignore", "attributes"].map(|name| program.user_folder().join(name)).to_vec();
    files.extend(program.system_attributes());
    for name in named {
        files.push(match name.strip_prefix("~/") {
            Some(rest) => program.home().join(rest),
            None if name.starts_with(['~', '%']) => return None,
            None => top.join(name),
        });
    }
    let above = view.workspace.root().ancestors().skip(1);
    for folder in above.take_while(|folder| folder.starts_with(top)) {
        files.extend(RULE_FILES.map(|name| folder.join(tree::to_path(name))));
    }
    Some(files)
}

/// The files that could change any repository's findings, whether or not they exist.
fn fixed_sources(program: &Program, location: &GitLocation) -> Vec<PathBuf> {
    let own = ["HEAD", "commondir", "config.worktree", "reftable/tables.list"];
    let shared = ["config", "packed-refs", "reftable/tables.list"];
    let variable = |name| program.variable(name);
    let elsewhere = [
        Some(location.top.join(".git")).filter(|pointer| !pointer.is_dir()),
        Some(variable("GIT_CONFIG_GLOBAL").unwrap_or_else(|| program.home().join(".gitconfig"))),
        Some(program.user_folder().join("config")),
        Some(variable("GIT_CONFIG_SYSTEM").unwrap_or_else(|| "/etc/gitconfig".into())),
    ];
    (own.map(|name| location.git_dir.join(name)).into_iter())
        .chain(shared.map(|name| location.common_dir.join(name)))
        .chain(private_dir::copied_files(location).map(|(folder, name)| folder.join(name)))
        .chain(elsewhere.into_iter().flatten())
        .collect()
}
