//! Sets aside what a command made in the real workspace and had no right to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::baseline::Baseline;
use super::restricted::{restricted_name, restricted_paths};
use crate::apply::{self, SetAside};
use crate::base::{Result, Timestamp};
use crate::gate::notice::{
    DisposableFolders, RestrictedPaths, RunNotice, SandboxNotice, WorkspaceReach,
};
use crate::git::IndexedFiles;
use crate::journal::{Journal, SET_ASIDE_TOOL};
use crate::sys::confine::folders;
use crate::workspace::{Snapshot, View};

/// Moving one path can bring others to light: a marker hides all that its folder holds.
const MOST_ROUNDS: usize = 8;
/// How many of the latest changes are searched for the paths that went through the gate.
const CHANGES_SEARCHED: usize = 1000;

/// What is known of the workspace before a run that can write it.
pub(super) struct NewGuardedPathCheck {
    pub execution_id: String,
    pub baseline: Baseline,
    pub restricted: Option<RestrictedPaths>,
    pub reach: WorkspaceReach,
    pub before: FoldersBefore,
}

pub(super) enum FoldersBefore {
    Seen(Snapshot),
    /// All that is left of them once the run's own server has died.
    Noted(Option<DisposableFolders>),
}

impl FoldersBefore {
    /// The markers that have made an older folder disposable.
    fn markers_added(&self, now: &Snapshot, view: &View) -> Vec<PathBuf> {
        match self {
            Self::Seen(before) => now.markers_added_since(before),
            Self::Noted(None) => Vec::new(),
            Self::Noted(Some(before)) => now.markers_where(&|folder, _| {
                let about = folders::metadata(view.workspace.dir(), folder.as_ref());
                let created = about.and_then(|about| about.created());
                !before.existing.contains(folder)
                    && !created.is_ok_and(|created| created.into_std() > before.listed_at)
            }),
        }
    }
}

impl NewGuardedPathCheck {
    pub(super) fn set_aside(&self, view: &View) -> Result<Option<SetAside>> {
        let mut journal = Journal::of(view);
        let mut all: Option<SetAside> = None;
        for _ in 0..MOST_ROUNDS {
            let (now, mut paths) = self.baseline.new_paths(view)?;
            if let Some(restricted) = &self.restricted {
                paths.extend(newly_restricted(restricted, &now, view, &journal));
            }
            paths.extend(self.before.markers_added(&now, view));
            // What is out of its reach is the person's, though it could have redirected a link.
            paths.retain(|path| {
                self.reach.includes(&path.to_string_lossy()) || self.baseline.had_link_at(path)
            });
            // So is what their git has checked out or committed meanwhile.
            if !paths.is_empty()
                && let Some(indexed) = IndexedFiles::read(view)
            {
                paths.retain(|path| !indexed.cover(path));
            }
            // A rule may match the new name as well.
            let moved = || all.iter().flat_map(|earlier| &earlier.moved);
            paths.retain(|path| !moved().any(|(_, new_name)| path.starts_with(new_name)));
            let mut paths = Vec::from_iter(paths);
            paths.dedup_by(|inner, outer| inner.starts_with(outer));
            if paths.is_empty() {
                break;
            }
            let mut latest = apply::set_aside(&paths, &self.execution_id, view, &mut journal)?;
            latest.moved.extend(all.into_iter().flat_map(|earlier| earlier.moved));
            all = Some(latest);
        }
        Ok(all)
    }
}

/// Leaves out what is older than the run, and what a judged change has made during it.
fn newly_restricted(
    before: &RestrictedPaths,
    now: &Snapshot,
    view: &View,
    journal: &Journal,
) -> Vec<PathBuf> {
    let mut paths = restricted_paths(now, view, before.changes_are_approved);
    paths.retain(|path| {
        let about = folders::metadata(view.workspace.dir(), path);
        !path
            .ancestors()
            .any(|path| before.existing.contains(&restricted_name(path, view.workspace.root())))
            && about.is_ok_and(|about| folders::ctime(&about) > before.listed_at)
    });
    if !paths.is_empty() {
        let age = before.listed_at.elapsed().unwrap_or_default();
        let changes = journal.changes(CHANGES_SEARCHED).unwrap_or_default().into_iter();
        let recent = changes.filter(|change| Timestamp::now().since(change.created_at) <= age);
        let judged: BTreeSet<String> = recent
            .filter(|change| change.tool != SET_ASIDE_TOOL && !change.checkpoint)
            .flat_map(|change| change.paths)
            .collect();
        paths.retain(|path| !judged.iter().any(|made| Path::new(made).starts_with(path)));
    }
    paths
}

/// Sets aside what was left by the commands of servers that died.
pub(crate) fn finish_abandoned(view: &View) -> Result<Vec<SetAside>> {
    let (mut moved, mut failure) = (Vec::new(), None);
    for (mut notice, run) in SandboxNotice::take_abandoned(view.workspace.state())? {
        let RunNotice {
            execution_id, trusted: Some(trusted), restricted, reach, disposable, ..
        } = run
        else {
            continue;
        };
        let baseline = Baseline::trusting(trusted);
        let check = NewGuardedPathCheck {
            execution_id,
            baseline,
            restricted,
            reach,
            before: FoldersBefore::Noted(disposable),
        };
        match check.set_aside(view) {
            Ok(one) => moved.extend(one),
            Err(error) => {
                notice.abandon();
                failure = Some(error);
            }
        }
    }
    failure.map_or(Ok(moved), Err)
}
