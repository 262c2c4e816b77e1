//! Makes a permitted change, all of it or none, even across a crash.
//!
//! The order is: record it in the journal; write every new file under a temporary name; put each in
//! place; flush the folders; mark the record. Whatever stops that short is taken back from the record.

mod commit;
mod recovery;
mod renames;
mod stage;

use std::path::PathBuf;

pub(crate) use recovery::recover;

use crate::base::{Answer, Code, Result, ToolError};
use crate::change::Change;
use crate::gate::Permit;
use crate::journal::{ChangeSummary, Journal, JournalRecord};
use crate::workspace::View;

/// Makes a tool's change and returns the tool's own fields. The caller holds the journal's lock.
pub(crate) fn apply(permit: Permit<Change>, view: &View, journal: &mut Journal) -> Result<Answer> {
    let (change, basis) = permit.into_parts();
    let change = change.without_folders_made_since(view);
    let made =
        (!change.is_empty()).then(|| make(&change, &basis.tool, view, journal)).transpose()?;
    let change_id = made.as_ref().map(|made| made.change_id.as_str());
    Ok(change.answer(change_id, view.settings.tools.max_result_bytes))
}

/// Makes an undo and returns its place in the journal. The caller holds the journal's lock.
pub(crate) fn undo(
    permit: Permit<Change>,
    view: &View,
    journal: &mut Journal,
) -> Result<ChangeSummary> {
    let (change, basis) = permit.into_parts();
    make(&change, &basis.tool, view, journal)
}

fn make(change: &Change, tool: &str, view: &View, journal: &mut Journal) -> Result<ChangeSummary> {
    let record = JournalRecord::of(change, tool);
    let id = &record.listed.change_id;
    let mut pending = journal.begin(&record, &view.settings.retention)?;
    let made = commit::commit(change, id, view)
        .and_then(|()| renames::rename_all(change.renames(), view))
        .and_then(|()| pending.keep());
    if let Err(error) = made {
        // The mark only matters if taking the change back fails too, and that is reported.
        let _ = pending.abandon();
        let outcome = match recovery::take_back(&record, view).and_then(|()| pending.discard()) {
            Ok(()) if error.code == Code::Conflict => return Err(error),
            Ok(()) => "Nothing was changed.".to_owned(),
            Err(also) => format!(
                "Some of it may be in place, and will be taken back before the next change. {also}"
            ),
        };
        return Err(ToolError { message: format!("{error} {outcome}"), ..error });
    }
    // Were the mark lost in a power cut, and one of several files saved again since, recovery would
    // take back the others. One file has no others. The change itself is durable either way.
    if change.steps().count() + change.renames().len() > 1 {
        let _ = pending.flush();
    }
    Ok(record.listed)
}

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
    let record = JournalRecord::of(&change, "sandbox");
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
