//! Makes a permitted change, all of it or none, even across a crash.
//!
//! The order is: record it in the journal; write every new file under a temporary name; put each in
//! place; move git's refs and index; flush the folders; mark the record. Whatever stops that short is
//! taken back from the record. The caller of each function here holds the journal's lock, and has
//! called [`recover`].

mod commit;
mod disposable;
mod recovery;
mod renames;
mod set_aside;
mod temporary;
mod times;

use disposable::DisposableLanding;
pub(crate) use recovery::recover;
pub(crate) use set_aside::{SetAside, set_aside};

use crate::base::{Answer, Code, Result, ToolError, new_id};
use crate::change::Change;
use crate::gate::Permit;
use crate::git;
use crate::journal::{ChangeSummary, Journal, JournalRecord};
use crate::workspace::View;

const MADE: &str = "The change was made.";

/// What a change came to.
pub(crate) struct Applied {
    /// The tool's own fields.
    pub answer: Answer,
    pub change_id: Option<String>,
    pub message: String,
}

/// Makes a file tool's change.
pub(crate) fn apply_edit(
    permit: Permit<Change>,
    view: &View,
    journal: &mut Journal,
) -> Result<Applied> {
    let (change, authorization) = permit.into_parts();
    let change = change.without_folders_made_since(view);
    let change_id = if change.is_empty() { None } else { Some(new_id("chg")) };
    let answer = change.answer(change_id.as_deref(), view.settings.tools.max_result_bytes);
    let message = match &change_id {
        Some(id) => {
            make(&change, id, &authorization.tool, None, view, journal)?;
            MADE.to_owned()
        }
        None => "Nothing changed: the result is what was there already. Line endings are kept; to \
                 convert them, use filesystem_write_file with `exact`."
            .to_owned(),
    };
    note_as_read(&change, view);
    Ok(Applied { answer, change_id, message })
}

/// A client knows a file that it created, and what its own edit left if it knew the file before.
fn note_as_read(change: &Change, view: &View) {
    let reads = view.workspace.reads();
    for entry in change.changed_entries() {
        let is_new = entry.before.is_absent() && entry.from.is_none();
        if is_new && let Some(written) = entry.after.digest() {
            reads.note_read(&entry.path, written);
        } else if reads.digest_of(&entry.path).is_some() {
            reads.note_change(&entry.path, entry.before.digest(), entry.after.digest());
        }
    }
}

/// Lands a staged command's change, and removes its staging folder whatever comes of that. It has
/// no id if it had only disposable folders and mtimes.
pub(crate) fn land(permit: Permit<Change>, view: &View, journal: &mut Journal) -> Result<Applied> {
    let (change, authorization) = permit.into_parts();
    let change = change.without_folders_made_since(view);
    let staging =
        change.staging().ok_or_else(|| Code::Internal.error("That change was not staged."))?;
    let change_id = if change.is_empty() { None } else { Some(new_id("chg")) };
    let landing = DisposableLanding::begin(staging, change_id.as_deref(), view)
        .inspect_err(|_| drop(change.discard()))?;
    let landed = match &change_id {
        Some(id) => make(&change, id, &authorization.tool, Some(&landing), view, journal).map(drop),
        None => git::land_change(&change, view)
            .and_then(|()| landing.delete())
            .and_then(|()| landing.replace()),
    };
    let is_decided = match &landed {
        Ok(()) => true,
        Err(_) => !journal.is_interrupted() && landing.take_back().is_ok(),
    };
    if landed.is_ok() {
        times::set_times(&change, staging, view);
    }
    if is_decided {
        // If this fails, the next recovery finds nothing left to do and tries again.
        let _ = landing.end();
    }
    landed.map(|()| Applied { answer: Answer::default(), change_id, message: MADE.to_owned() })
}

/// Journals what a direct command has done already. Returns its id, unless that was nothing.
pub(crate) fn record(
    change: &Change,
    tool: &str,
    view: &View,
    journal: &mut Journal,
) -> Result<Option<String>> {
    if change.is_empty() {
        return Ok(None);
    }
    let record = journal.prepare(change, &new_id("chg"), tool)?;
    record
        .while_saving_new_contents(|| journal.begin(&record, &view.settings.retention)?.keep())?;
    journal.collect_garbage_if_due();
    Ok(Some(record.listed.change_id))
}

/// Makes an undo, a redo or a rewind, and returns its place in the journal.
pub(crate) fn reverse(
    permit: Permit<Change>,
    view: &View,
    journal: &mut Journal,
) -> Result<ChangeSummary> {
    let (change, authorization) = permit.into_parts();
    make(&change, &new_id("chg"), &authorization.tool, None, view, journal)
}

/// Removes the staging folders and the content that nothing refers to any more.
pub(crate) fn clean_up(view: &View, journal: &mut Journal) -> Result<()> {
    recover(view, journal)?;
    journal.clean_up()
}

fn make(
    change: &Change,
    change_id: &str,
    tool: &str,
    landing: Option<&DisposableLanding>,
    view: &View,
    journal: &mut Journal,
) -> Result<ChangeSummary> {
    git::check_change(change, view)?;
    let record = journal.prepare(change, change_id, tool)?;
    record.while_saving_new_contents(|| make_recorded(change, &record, landing, view, journal))?;
    journal.collect_garbage_if_due();
    Ok(record.listed)
}

fn make_recorded(
    change: &Change,
    record: &JournalRecord,
    landing: Option<&DisposableLanding>,
    view: &View,
    journal: &mut Journal,
) -> Result<()> {
    let change_id = &record.listed.change_id;
    let mut pending = journal.begin(record, &view.settings.retention)?;
    let rest = || {
        landing.map_or(Ok(()), DisposableLanding::replace)?;
        renames::rename_all(change.renames(), view)?;
        git::land_change(change, view)
    };
    let made = landing
        .map_or(Ok(()), DisposableLanding::delete)
        .and_then(|()| commit::commit(change, &temporary::prefix(change_id), view, rest))
        .and_then(|()| match pending.keep() {
            // With no mark of either kind, recovery finds all of it in place and keeps it.
            Err(error) if pending.abandon().is_ok() => Err(error),
            _ => Ok(()),
        });
    if let Err(error) = made {
        // The mark only matters if taking the change back fails too, and that is reported.
        let _ = pending.abandon();
        let taken_back = recovery::take_back(record, landing, view);
        let outcome = match taken_back
            .and_then(|git_failure| pending.discard().map(|()| git_failure))
        {
            Ok(None) if error.code == Code::Conflict => return Err(error),
            Ok(None) => "Nothing was changed.".to_owned(),
            Ok(Some(also)) => {
                format!("No file was changed, but git's part may be in place. {also}")
            }
            Err(also) => format!(
                "Some of it may be in place, and will be taken back before the next change. {also}"
            ),
        };
        return Err(ToolError { message: format!("{error} {outcome}"), ..error });
    }
    // Were the mark lost in a power cut, and one of several files saved again since, recovery would
    // take back the others. One file has no others. The change itself is durable either way.
    if change.changed_entries().count()
        + change.renames().len()
        + usize::from(change.git().is_some())
        > 1
    {
        let _ = pending.flush();
    }
    Ok(())
}
