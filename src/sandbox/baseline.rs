//! Finds the control paths and repositories that a command made in the real workspace, which no
//! mount can prevent, by comparing the workspace before and after its run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use cap_std::fs::Dir;

use super::{access, worktree};
use crate::base::{Deferred, Result};
use crate::gate::notice::{LinkTarget, RunNotice, TrustedPaths};
use crate::sys::confine::folders;
use crate::sys::files::FileStamp;
use crate::workspace::{Guarded, View};

/// How often folders are opened up and the workspace is listed again.
const OPENING_ROUNDS: usize = 4;

/// The control paths, repositories and unlistable folders as they were before a run.
#[derive(Default)]
pub(crate) struct Baseline {
    trusted: TrustedPaths,
    /// Those that are younger than another sandboxed run. That run may have made one, and its
    /// removal frees the name in this run, so each counts only while it stays exactly as it is.
    doubted: BTreeMap<PathBuf, GuardedPath>,
}

#[derive(PartialEq)]
struct GuardedPath {
    /// A link cannot be mounted over, so what it says and where it leads are compared instead.
    link: Option<LinkTarget>,
    stamp: Option<FileStamp>,
}

impl Baseline {
    pub(super) fn take(found: &Guarded, view: &View, others: &[RunNotice]) -> Self {
        let mut baseline = Self::default();
        for (path, seen) in survey(found, view) {
            let name = path.to_string_lossy().into_owned();
            let mut others = others.iter().filter_map(|other| other.trusted.as_ref());
            if others.all(|trusted| trusted.get(&name) == Some(&seen.link)) {
                baseline.trusted.insert(name, seen.link);
            } else {
                baseline.doubted.insert(path, seen);
            }
        }
        baseline
    }

    /// Tells the runs that start later, and the next server if this one dies.
    pub(super) fn announce(&self, notice: &mut RunNotice) {
        notice.trusted = Some(self.trusted.clone());
        notice.started = Some(SystemTime::now());
    }

    /// The baseline of a run whose server has died, unless that run was staged.
    pub(super) fn of_notice(notice: RunNotice) -> Option<Self> {
        Some(Self { trusted: notice.trusted?, doubted: BTreeMap::new() })
    }

    pub(crate) fn intruders(self, view: &View) -> Result<Deferred<Vec<PathBuf>>> {
        let view = view.clone();
        Ok(Deferred::background(move |_| self.new_paths(&view)))
    }

    /// The outermost workspace-relative paths that have appeared or been redirected since. Folders
    /// that the command closed to their owner are opened again, to see and rename what they hold.
    pub(super) fn new_paths(&self, view: &View) -> Result<Vec<PathBuf>> {
        let root = view.workspace.dir();
        access::open_root(root);
        let mut rounds = 0;
        let (found, mut new) = loop {
            let found = view.guarded()?.wait()?;
            let mut new = survey(&found, view);
            new.retain(|path, seen| !self.had(path, seen));
            let is_closed = |path: &&PathBuf| {
                found.unreadable.contains(path) || is_denied(&folders::metadata(root, path))
            };
            let closed: Vec<_> = new.keys().filter(is_closed).collect();
            if closed.is_empty() || rounds == OPENING_ROUNDS {
                break (found, new);
            }
            closed.into_iter().for_each(|path| access::open_up(root, path));
            rounds += 1;
        };
        let is_trusted = |path: &Path| self.trusted.contains_key(&*path.to_string_lossy());
        let worktrees = worktree::added_by_person(&found.git, view.workspace.root(), is_trusted);
        new.retain(|path, _| !worktrees.iter().any(|worktree| worktree.accounts_for(path)));
        let mut new: Vec<PathBuf> = new.into_keys().collect();
        new.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(new)
    }

    fn had(&self, path: &Path, now: &GuardedPath) -> bool {
        self.trusted.get(&*path.to_string_lossy()) == Some(&now.link)
            || now.stamp.is_some() && self.doubted.get(path) == Some(now)
    }
}

fn is_denied<T>(result: &io::Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// The paths that were found, less those that have gone since.
fn survey(found: &Guarded, view: &View) -> BTreeMap<PathBuf, GuardedPath> {
    let paths = found.control.iter().chain(&found.git).chain(&found.unreadable);
    let (dir, root) = (view.workspace.dir(), view.workspace.root());
    paths
        .filter(|path| !path.as_os_str().is_empty())
        .filter_map(|path| Some((path.clone(), look_at(dir, root, path)?)))
        .collect()
}

fn look_at(dir: &Dir, root: &Path, path: &Path) -> Option<GuardedPath> {
    if folders::metadata(dir, path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        return None;
    }
    let (place, text) = (root.join(path), |path: PathBuf| path.to_string_lossy().into_owned());
    let link = fs::read_link(&place).ok().map(|written| LinkTarget {
        written: text(written),
        canonical: fs::canonicalize(&place).ok().map(text),
    });
    Some(GuardedPath { link, stamp: fs::symlink_metadata(&place).ok().as_ref().map(FileStamp::of) })
}
