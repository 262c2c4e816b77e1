//! The status of a repository in a watched tree, at the cost of what has changed.
//!
//! A path that the last status did not list is clean for as long as nothing about it changes: its
//! file, its index entry, its entry in HEAD, or a rule that applies to it. So git is asked about
//! the listed paths and the changed ones, and what it prints is the whole status. On any doubt it
//! is asked about everything.

use std::sync::{Arc, MutexGuard};

use super::index::Index;
use super::index_entries::IndexEntries;
use super::known_status::{KnownStatus, StatusInputs};
use super::names::{RULE_FILES, folders_above, is_within, split_last};
use super::partial_index::are_few;
use super::scope::QueryScope;
use super::stamps::FileStamps;
use crate::base::{Result, lock};
use crate::sys::tree::StampCheck;
use crate::workspace::Snapshot;

/// A longer status is not held in memory.
const MOST_RECORDS: usize = 100_000;

/// How much of the last status still holds.
enum Finding {
    Unchanged(Arc<KnownStatus>),
    Changed(Box<Changes>),
}

struct Changes {
    inputs: StatusInputs,
    /// From before any of the inputs was looked at.
    check: StampCheck,
    /// `None` for everything.
    paths_in_doubt: Option<Vec<Vec<u8>>>,
}

/// The status now. `None` if the query is about only a part, or the tree is not watched.
pub(super) fn status(scope: &QueryScope, index: &Index) -> Result<Option<Arc<KnownStatus>>> {
    examine(scope, index)?.map_or(Ok(None), |finding| bring_up_to_date(finding, scope, index))
}

/// The paths outside which HEAD, the index and the working tree agree. `None` as for [`status`].
pub(super) fn paths_that_may_differ(
    scope: &QueryScope,
    index: &Index,
) -> Result<Option<Vec<Vec<u8>>>> {
    let Some(mut finding) = examine(scope, index)? else { return Ok(None) };
    if let Finding::Changed(changes) = &mut finding
        && let Some(paths) = changes.paths_in_doubt.take_if(|paths| are_few(paths, paths.len()))
    {
        return Ok(Some(paths));
    }
    let status = bring_up_to_date(finding, scope, index)?;
    Ok(status.map(|status| status.paths().map(<[u8]>::to_vec).collect()))
}

fn cache<'a>(scope: &'a QueryScope) -> MutexGuard<'a, Option<Arc<KnownStatus>>> {
    lock(&scope.repository.status)
}

fn examine(scope: &QueryScope, index: &Index) -> Result<Option<Finding>> {
    let QueryScope { repository, view, cancel, .. } = scope;
    let (Some(entries), Some(rule_files), true) =
        (index.entries(), &repository.rule_files, scope.place.is_whole())
    else {
        return Ok(None);
    };
    let Some(notification_count) = view.notification_count(cancel)? else {
        view.note_walk(entries.count());
        return Ok(None);
    };
    let (check, outside_rules) = (StampCheck::begin(), FileStamps::of(rule_files.clone()));
    let (private_rules, head) = (repository.private.rules, repository.location.head.clone());
    let earlier = cache(scope).clone().filter(|known| {
        known.inputs.private_rules == private_rules && known.inputs.outside_rules == outside_rules
    });
    let snapshot = match earlier.as_deref() {
        Some(KnownStatus { inputs, .. }) if inputs.notification_count == notification_count => {
            if Arc::ptr_eq(&inputs.entries, entries)
                && inputs.head == head
                && inputs.unwatched.is_empty()
            {
                return Ok(earlier.map(Finding::Unchanged));
            }
            inputs.snapshot.clone()
        }
        _ => match view.snapshot(cancel) {
            Ok(snapshot) => snapshot,
            Err(_) => return cancel.check().map(|()| None),
        },
    };
    let inputs = StatusInputs {
        unwatched: unwatched_paths(scope, &snapshot, entries),
        entries: entries.clone(),
        private_rules,
        outside_rules,
        head,
        notification_count,
        snapshot,
    };
    let paths_in_doubt = earlier.and_then(|earlier| paths_in_doubt(&earlier, &inputs, scope));
    Ok(Some(Finding::Changed(Changes { inputs, check, paths_in_doubt }.into())))
}

/// `None` if there are too many records.
fn bring_up_to_date(
    finding: Finding,
    scope: &QueryScope,
    index: &Index,
) -> Result<Option<Arc<KnownStatus>>> {
    let Changes { inputs, check, paths_in_doubt } = match finding {
        Finding::Unchanged(status) => return Ok(Some(status)),
        Finding::Changed(changes) => *changes,
    };
    let mut records = Vec::new();
    let keep = |record| {
        records.push(record);
        records.len() <= MOST_RECORDS
    };
    match paths_in_doubt.filter(|paths| are_few(paths, inputs.entries.count())) {
        Some(paths) if paths.is_empty() => {}
        Some(paths) => index.status_of_few(&paths, scope.cancel, keep)?,
        None => index.status(scope.place.pathspec.as_deref(), scope.cancel, keep)?,
    }
    if records.len() > MOST_RECORDS {
        return Ok(None);
    }
    let status = Arc::new(KnownStatus { records, inputs });
    // A file that came and went while git ran is in neither this snapshot nor the next.
    if status.inputs.outside_rules.are_reliable(check)
        && scope.view.notification_count(scope.cancel)? == Some(status.inputs.notification_count)
    {
        *cache(scope) = Some(status.clone());
    }
    Ok(Some(status))
}

/// The paths outside which all is still clean under the inputs `now`. `None` for everything.
fn paths_in_doubt(
    earlier: &KnownStatus,
    now: &StatusInputs,
    scope: &QueryScope,
) -> Option<Vec<Vec<u8>>> {
    let (then, placement) = (&earlier.inputs, &scope.place.placement);
    let written = now.snapshot.changes_since(Some(&then.snapshot)).into_iter();
    let written: Vec<_> = written.filter_map(|one| placement.in_repository(&one.path)).collect();
    let committed = paths_between_commits(scope, then.head.as_deref(), now.head.as_deref())?;
    let mut changed: Vec<&[u8]> = written.iter().map(Vec::as_slice).collect();
    if !Arc::ptr_eq(&then.entries, &now.entries) {
        changed.extend(then.entries.paths_differing_in(&now.entries));
    }
    let affected = changed.into_iter().map(|path| match split_last(path) {
        (folder, name) if RULE_FILES.contains(&name) => folder,
        _ => path,
    });
    let others = [&committed, &then.unwatched, &now.unwatched].into_iter().flatten();
    let whole = scope.place.pathspec.as_deref().unwrap_or_default().as_bytes();
    let mut paths = Vec::new();
    for path in affected.chain(others.map(Vec::as_slice)).chain(earlier.paths()) {
        // git lists a folder with nothing tracked in it as one entry, if asked about all of it.
        let is_untracked = |folder: &&[u8]| now.entries.positions_beneath(folder).is_empty();
        let path = folders_above(path).find(is_untracked).unwrap_or(path);
        if is_within(whole, path) {
            return None;
        }
        paths.extend(is_within(path, whole).then(|| path.to_vec()));
    }
    paths.sort_unstable();
    paths.dedup();
    Some(paths)
}

/// Submodules, nested repositories, folders that are not watched, and the disposable folders that
/// git does not leave out.
fn unwatched_paths(
    scope: &QueryScope,
    snapshot: &Snapshot,
    entries: &IndexEntries,
) -> Vec<Vec<u8>> {
    let placement = &scope.place.placement;
    let mut paths = entries.gitlinks.clone();
    for path in snapshot.unwatched().iter().filter_map(|path| placement.in_repository(path)) {
        match split_last(&path) {
            (b"", b".git") => {}
            (folder, b".git") => paths.push(folder.to_vec()),
            _ => paths.push(path),
        }
    }
    for folder in snapshot.disposable_folders() {
        let is_left_out = |path: &Vec<u8>| {
            !path.is_empty()
                && entries.positions_beneath(path).is_empty()
                && str::from_utf8(&folder).is_ok_and(|folder| snapshot.is_ignored(folder, true))
        };
        paths.extend(placement.in_repository(&folder).filter(|path| !is_left_out(path)));
    }
    paths
}

/// `None` if git cannot say, as when the old commit is gone.
fn paths_between_commits(
    scope: &QueryScope,
    old: Option<&str>,
    new: Option<&str>,
) -> Option<Vec<Vec<u8>>> {
    let mut paths = Vec::new();
    if old != new {
        let options = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none"];
        let listed =
            scope.repository.git(options).args([old?, new?]).records(scope.cancel, |path| {
                paths.push(path.to_vec());
                true
            });
        listed.ok()?;
    }
    Some(paths)
}
