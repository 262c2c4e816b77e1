//! Settles a change that stopped short. One that got all the way is kept; of any other, what
//! happened is taken back. Every step here may itself be cut short and done again.

use std::collections::BTreeSet;

use cap_fs_ext::DirExt;

use super::{commit, renames, stage};
use crate::base::{Code, Result, ToolError};
use crate::change::{Disk, Rename, UndoData, parents, split};
use crate::journal::{Journal, JournalRecord};
use crate::workspace::View;

/// Settles the change that a crash interrupted, if there is one. The caller holds the journal's lock.
pub(crate) fn recover(view: &View, journal: &mut Journal) -> Result<()> {
    let Some((record, mut pending)) = journal.interrupted()? else {
        return Ok(());
    };
    let reversal = record.reversal()?;
    let settled = reversal.is_complete(view).and_then(|is_complete| {
        if !is_complete || pending.is_abandoned() {
            return take_back(&record, view).and_then(|()| pending.discard());
        }
        // What was being set aside must not be left where it is.
        renames::rename_remaining(reversal.renames(), view)?;
        tidy(&record, &reversal, view)?;
        pending.keep().and_then(|()| pending.flush())
    });
    settled.map_err(|error| ToolError {
        message: format!(
            "An interrupted change ({}) must be settled first, and cannot be. {error}",
            record.listed.summary
        ),
        ..error
    })
}

/// Restores every path that holds what the change put there.
pub(super) fn take_back(record: &JournalRecord, view: &View) -> Result<()> {
    let reversal = record.reversal()?;
    tidy(record, &reversal, view)?;
    let back: Vec<Rename> = reversal.renames().iter().rev().map(Rename::reversed).collect();
    renames::rename_remaining(&back, view)?;
    commit::commit(&reversal.roll_back(view)?, &record.listed.change_id, view)
}

/// Removes the change's temporary files, and flushes what it did.
fn tidy(record: &JournalRecord, reversal: &UndoData, view: &View) -> Result<()> {
    let paths = || reversal.paths().map(|path| path.as_str());
    let above = paths().flat_map(parents);
    let prefix = stage::prefix(&record.listed.change_id);
    let mut disk = Disk::new(view);
    let mut removed = Vec::new();
    for path in above.chain([""]).collect::<BTreeSet<_>>() {
        let Some(folder) = disk.real_folder(path)? else {
            continue;
        };
        let children = match disk.children(path) {
            // A change starts only in folders that can be listed; this one is above them.
            Err(error) if error.code == Code::PermissionDenied => continue,
            listed => listed?,
        };
        for child in children.into_iter().filter(|child| split(child).1.starts_with(&prefix)) {
            folder
                .remove_file_or_symlink(split(&child).1)
                .map_err(|error| ToolError::io(format_args!("Cannot remove {child}"), &error))?;
            removed.push(child);
        }
    }
    commit::sync_parents(paths().chain(removed.iter().map(String::as_str)), &mut disk)
}
