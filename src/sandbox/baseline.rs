//! Finds the control paths, repositories and denied paths that a command made in the real
//! workspace, which no mount can prevent, by comparing the workspace before and after its run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{access, worktree};
use crate::base::{Cancel, Result};
use crate::gate::notice::{LinkTarget, RunNotice, TrustedPaths};
use crate::sys::confine::folders;
use crate::sys::tree::FileStamp;
use crate::workspace::{Guarded, Snapshot, View};

/// How often folders are opened up and the workspace is listed again.
const OPENING_ROUNDS: usize = 4;

/// The control paths, repositories and unlistable folders as they were before a run.
#[derive(Default)]
pub(super) struct Baseline {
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

    pub(super) fn trusted(&self) -> &TrustedPaths {
        &self.trusted
    }

    /// The baseline of a run whose server has died.
    pub(super) fn trusting(trusted: TrustedPaths) -> Self {
        Self { trusted, doubted: BTreeMap::new() }
    }

    /// The workspace as it is now, and the guarded paths that have appeared or been redirected
    /// since. Folders that the command closed to their owner are opened again, to see and rename
    /// what they hold.
    pub(super) fn new_paths(&self, view: &View) -> Result<(Snapshot, BTreeSet<PathBuf>)> {
        // The check is owed even to a call that has been cancelled.
        let (root, cancel) = (view.workspace.dir(), Cancel::default());
        access::open_root(root);
        let mut rounds = 0;
        let (tree, found, mut new) = loop {
            let tree = view.snapshot(&cancel)?;
            let found = tree.guarded(&cancel)?;
            let mut new = survey(&found, view);
            new.retain(|path, seen| !self.had(path, seen));
            let closed: Vec<_> = new.keys().filter(|path| access::is_closed(root, path)).collect();
            if closed.is_empty() || rounds == OPENING_ROUNDS {
                break (tree, found, new);
            }
            closed.into_iter().for_each(|path| access::open_up(root, path));
            rounds += 1;
        };
        let is_trusted = |path: &Path| self.trusted.contains_key(&*path.to_string_lossy());
        let worktrees = worktree::added_by_person(&found.git, view.workspace.root(), is_trusted);
        new.retain(|path, _| !worktrees.iter().any(|worktree| worktree.accounts_for(path)));
        Ok((tree, new.into_keys().collect()))
    }

    pub(super) fn had_link_at(&self, path: &Path) -> bool {
        self.trusted.get(&*path.to_string_lossy()).is_some_and(Option::is_some)
            || self.doubted.get(path).is_some_and(|seen| seen.link.is_some())
    }

    fn had(&self, path: &Path, now: &GuardedPath) -> bool {
        self.trusted.get(&*path.to_string_lossy()) == Some(&now.link)
            || now.stamp.is_some() && self.doubted.get(path) == Some(now)
    }
}

/// The paths that were found, less those that have gone since.
fn survey(found: &Guarded, view: &View) -> BTreeMap<PathBuf, GuardedPath> {
    let unlisted = found.unreadable.iter().flat_map(|folder| guarded_in_unlisted(folder, view));
    let paths = found.control.iter().chain(&found.git).cloned().chain(unlisted);
    paths
        .filter(|path| !path.as_os_str().is_empty())
        .filter_map(|path| look_at(&path, view).map(|seen| (path, seen)))
        .collect()
}

/// A snapshot leaves out folders that are closed, and those that lie too deep. These are the closed
/// ones at or in `top`, and whatever has a control name in the others.
fn guarded_in_unlisted(top: &Path, view: &View) -> Vec<PathBuf> {
    let (mut guarded, mut pending) = (Vec::new(), vec![top.to_owned()]);
    while let Some(folder) = pending.pop() {
        let listed = folders::open_folder(view.workspace.dir(), &folder);
        let Ok(entries) = listed.and_then(|opened| folders::list(&opened)) else {
            guarded.push(folder);
            continue;
        };
        for (name, is_folder) in entries {
            let path = folder.join(&name);
            if name.eq_ignore_ascii_case(".git")
                || view.guards().is_control(&path.to_string_lossy())
            {
                guarded.push(path);
            } else if is_folder {
                pending.push(path);
            }
        }
    }
    guarded
}

fn look_at(path: &Path, view: &View) -> Option<GuardedPath> {
    let about = folders::metadata(view.workspace.dir(), path);
    if about.is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        return None;
    }
    let place = view.workspace.root().join(path);
    let text = |path: PathBuf| path.to_string_lossy().into_owned();
    let link = fs::read_link(&place).ok().map(|written| LinkTarget {
        written: text(written),
        canonical: fs::canonicalize(&place).ok().map(text),
    });
    Some(GuardedPath { link, stamp: fs::symlink_metadata(&place).ok().as_ref().map(FileStamp::of) })
}
