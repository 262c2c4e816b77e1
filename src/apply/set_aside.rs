//! Sets aside what a sandboxed command had no right to make.

use std::path::PathBuf;

use super::recovery::recover;
use super::renames;
use crate::base::{Result, ToolError, new_id};
use crate::change::Change;
use crate::journal::{Journal, SET_ASIDE_TOOL};
use crate::workspace::View;

pub(crate) struct SetAside {
    pub change_id: String,
    /// Each path as it was, and as it is now.
    pub moved: Vec<(String, String)>,
}

/// Renames what the sandboxed run `execution_id` had no right to make, as one change that can be
/// undone. It takes the journal's lock itself, and renames even if the journal cannot be written.
pub(crate) fn set_aside(
    paths: &[PathBuf],
    execution_id: &str,
    view: &View,
    journal: &mut Journal,
) -> Result<SetAside> {
    let change = Change::set_aside(paths, execution_id);
    let record = journal.prepare(&change, &new_id("chg"), SET_ASIDE_TOOL)?;
    let begun = journal.lock().and_then(|lock| {
        recover(view, journal)?;
        Ok((journal.begin(&record, &view.settings.retention)?, lock))
    });
    let renamed = renames::rename_remaining(change.renames(), view);
    let recorded = begun.and_then(|(mut pending, _lock)| pending.keep());
    renamed?;
    recorded.map_err(|error| ToolError {
        message: format!("Done, but undo will not know of it ({}). {error}", record.listed.summary),
        ..error
    })?;
    let moved =
        change.renames().iter().map(|rename| (rename.from.to_string(), rename.to.to_string()));
    Ok(SetAside { change_id: record.listed.change_id, moved: moved.collect() })
}
