//! Recovers from a change that stopped short. One that got all the way is kept; of any other, what
//! happened is taken back. Every step here may itself be cut short and done again.

use std::collections::{BTreeSet, HashSet};

use cap_fs_ext::DirExt;

use super::disposable::DisposableLanding;
use super::{commit, renames, temporary};
use crate::base::{Cancel, Code, Digest, Result, ToolError, warn};
use crate::change::{Disk, Rename, UndoData, UndoPlan};
use crate::git;
use crate::journal::{Journal, JournalRecord, PendingChange};
use crate::store::Content;
use crate::sys::replace;
use crate::workspace::{View, parent_folders, split_last};

const DISPOSABLE_FOLDER: &str = "A disposable folder";

/// Finishes or takes back the change that a crash interrupted, if there is one. The caller holds
/// the journal's lock.
pub(crate) fn recover(view: &View, journal: &mut Journal) -> Result<()> {
    let landings = DisposableLanding::interrupted(view)?;
    if let Some((record, pending)) = journal.interrupted()? {
        let landing = landings.iter().find(|one| one.change_id() == Some(&record.listed.change_id));
        recover_record(&record, pending, landing, view).map_err(|error| ToolError {
            message: format!(
                "An interrupted change ({}) must be finished or taken back first, and cannot be. {error}",
                record.listed.summary
            ),
            ..error
        })?;
    }
    for landing in landings {
        let is_kept = landing.change_id().map_or(Ok(true), |id| journal.is_latest(id))?;
        let moved = if is_kept {
            landing.delete().and_then(|()| landing.replace())
        } else {
            landing.take_back()
        };
        unless_lasting(moved, DISPOSABLE_FOLDER)?;
        landing.end()?;
    }
    Ok(())
}

/// A full disk or a lock is waited out. Any other cause would block all changes for good, so `what`
/// is left as it is, and the cause is returned. A tool can make a disposable folder again, and git
/// is sound between any two steps.
fn unless_lasting(done: Result<()>, what: &str) -> Result<Option<ToolError>> {
    match done {
        Err(error) if is_lasting(&error) => {
            warn(&format!("{what} was left as it is. {error}"));
            Ok(Some(error))
        }
        done => done.map(|()| None),
    }
}

fn is_lasting(error: &ToolError) -> bool {
    let passing = ["No space left on device", "Disk quota exceeded", "File exists"];
    match error.code {
        Code::IoError | Code::Busy => false,
        Code::GitFailed => !passing.iter().any(|words| error.message.contains(words)),
        _ => true,
    }
}

fn recover_record(
    record: &JournalRecord,
    mut pending: PendingChange,
    landing: Option<&DisposableLanding>,
    view: &View,
) -> Result<()> {
    // A direct command's change was made before it was recorded.
    if !record.listed.checkpoint {
        let data = record.undo_data()?;
        // Asking comes first in any case, since it also clears a lock that the crash left.
        let has_git = match data.git().map_or(Ok(true), |git| git::is_change_landed(git, view)) {
            Err(error) if is_lasting(&error) => false,
            known => known?,
        };
        if pending.is_abandoned() || !has_git || !UndoPlan::is_complete(view, &data)? {
            return take_back(record, landing, view).and_then(|_| pending.discard());
        }
        // What was being set aside must not be left where it is.
        renames::rename_remaining(data.renames(), view)?;
        remove_temporary_files(record, &data, &HashSet::new(), view)?;
    }
    pending.keep().and_then(|()| pending.flush())
}

/// Restores every path that holds what the change put there. If git's part cannot be taken back, it
/// returns why.
pub(super) fn take_back(
    record: &JournalRecord,
    landing: Option<&DisposableLanding>,
    view: &View,
) -> Result<Option<ToolError>> {
    // Disposable folders must leave the new folders first. The caller brings back, afterwards, those
    // whose own folders are restored here.
    unless_lasting(landing.map_or(Ok(()), DisposableLanding::take_back), DISPOSABLE_FOLDER)?;
    let data = record.undo_data()?;
    let mut git_failure = None;
    for (folder, one) in data.git().iter().flat_map(|change| &change.repositories) {
        let failure = unless_lasting(git::take_back_change(folder, one, view), "A repository")?;
        git_failure = git_failure.or(failure);
    }
    let displaced = remove_temporary_files(record, &data, &data.not_kept(), view)?;
    let back: Vec<Rename> = data.renames().iter().rev().map(Rename::reversed).collect();
    renames::rename_remaining(&back, view)?;
    let has_displaced = !displaced.is_empty();
    let prefix = format!(
        "{}{:.8}-",
        temporary::prefix(&record.listed.change_id),
        uuid::Uuid::new_v4().simple().to_string()
    );
    let back = UndoPlan::roll_back(view, &data, displaced, git::find_difference)?;
    commit::commit(&back, &prefix, view, || Ok(()))?;
    if has_displaced {
        remove_temporary_files(record, &data, &HashSet::new(), view)?;
    }
    Ok(git_failure)
}

/// Removes the change's temporary files, and flushes what it did. Those whose digests are `wanted`
/// stay, and are returned.
fn remove_temporary_files(
    record: &JournalRecord,
    data: &UndoData,
    wanted: &HashSet<Digest>,
    view: &View,
) -> Result<Vec<Content>> {
    let paths = || data.paths().map(|path| path.as_str());
    let prefix = temporary::prefix(&record.listed.change_id);
    let (mut disk, mut removed, mut kept) = (Disk::new(view), Vec::new(), Vec::new());
    for path in paths().flat_map(parent_folders).chain([""]).collect::<BTreeSet<_>>() {
        let Some(folder) = disk.real_folder(path)? else {
            continue;
        };
        let children = match disk.children(path) {
            // A change starts only in folders that can be listed; this one is above them.
            Err(error) if error.code == Code::PermissionDenied => continue,
            listed => listed?,
        };
        for child in children.into_iter().filter(|child| split_last(child).1.starts_with(&prefix)) {
            if !wanted.is_empty() && disk.open(&child)?.content().is_some() {
                let content =
                    Content::of_file(view.workspace.root().join(&child), &Cancel::default())?;
                if wanted.contains(&content.digest()) {
                    kept.push(content);
                    continue;
                }
            }
            replace::with_write_access(&folder, || {
                folder.remove_file_or_symlink(split_last(&child).1)
            })
            .map_err(|error| ToolError::io(format_args!("Cannot remove {child}"), &error))?;
            removed.push(child);
        }
    }
    commit::sync_parents(paths().chain(removed.iter().map(String::as_str)), &mut disk)?;
    Ok(kept)
}
