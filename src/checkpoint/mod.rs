//! Makes a direct command undoable: a checkpoint before it, another after it, and their difference
//! as a change in the journal.
//!
//! A checkpoint is a manifest of every path outside the disposable folders. The latest one is kept
//! in the state root for all servers, so the next costs only what has changed.

mod difference;
mod limits;
mod manifest;
mod runs;
mod storage;
mod update;

use std::sync::{Mutex, PoisonError};

use crate::apply;
use crate::base::{Cancel, Code, Result, Timestamp, warn};
use crate::change::{Change, CommandChange, CommandRun};
use crate::git::GitBaseline;
use crate::journal::Journal;
use crate::store::{Hold, Store};
use crate::workspace::View;
use manifest::Manifest;
use runs::CheckpointedRun;
use storage::Storage;
pub(crate) use storage::prune;
use update::{CheckpointBaseline, Purpose};

/// The workspace as this process last saw it. Threads also take turns by this lock.
static LATEST: Mutex<Option<CheckpointBaseline>> = Mutex::new(None);

/// The workspace before one command. If it is dropped unfinished, [`recover`] records the change.
pub(crate) struct Checkpoint {
    run: CommandRun,
    started_at: Timestamp,
    /// Or else why the command is not covered.
    before: Result<CheckpointBaseline, String>,
    hold: Hold,
}

pub(crate) struct Recorded {
    pub change: Change,
    /// `None` if nothing changed.
    pub change_id: Option<String>,
}

impl Checkpoint {
    /// A workspace past the limits is no error: the change then says that it is not covered.
    pub(crate) fn take(view: &View, run: CommandRun, cancel: &Cancel) -> Result<Self> {
        let hold = Store::new(view.workspace.state()).hold()?;
        let started_at = Timestamp::now();
        let before = with_latest(view, &hold, cancel, |baseline| {
            let record = CheckpointedRun {
                run: run.clone(),
                started_at,
                manifest: baseline.manifest.id.clone(),
            };
            record.write(view, &hold).map(|()| baseline.clone())
        });
        let before = before.inspect_err(|_| drop(hold.remove()))?;
        Ok(Self { run, started_at, before, hold })
    }

    /// Journals what has changed since, as made by `tool`. It takes the journal's lock itself.
    pub(crate) fn finish(
        self,
        view: &View,
        journal: &mut Journal,
        tool: &str,
        cancel: &Cancel,
    ) -> Result<Recorded> {
        let Self { run, started_at, before, hold } = self;
        let recorded = match before {
            Err(why) => {
                let made = CommandChange { not_covered: vec![why], ..difference::nothing(run) };
                Recorded { change: Change::of_command(view, made)?, change_id: None }
            }
            Ok(before) => {
                let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
                let storage = Storage::lock(view)?;
                let record =
                    CheckpointedRun { run, started_at, manifest: before.manifest.id.clone() };
                let (recorded, mut after) =
                    record_change(&record, &before, tool, view, journal, &hold, cancel)?;
                runs::remove(view, hold.id())?;
                // The change is safe, and the next checkpoint can do without this one.
                *latest = storage.publish(&mut after.manifest).ok().map(|()| after);
                recorded
            }
        };
        let _ = hold.remove();
        Ok(recorded)
    }
}

/// Journals the changes of the commands whose server ended before they did.
pub(crate) fn recover(view: &View, journal: &mut Journal, cancel: &Cancel) -> Result<()> {
    if runs::abandoned(view)?.is_empty() {
        return Ok(());
    }
    let _latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let storage = Storage::lock(view)?;
    let hold = Store::new(view.workspace.state()).hold()?;
    let mut records = Vec::new();
    for name in runs::abandoned(view)? {
        records.push((runs::read(view, &name)?, name));
    }
    records.sort_by_key(|(record, _)| record.as_ref().map(|record| record.started_at));
    for (record, name) in records {
        let recorded = record.map_or(Ok(()), |record| {
            let before = CheckpointBaseline::of(storage.load(&record.manifest)?);
            record_change(&record, &before, "interrupted command", view, journal, &hold, cancel)
                .map(drop)
        });
        match recorded {
            Err(error) if error.code != Code::StateDamaged => return Err(error),
            Err(error) => warn(&format!("An interrupted command cannot be undone. {error}")),
            Ok(()) => {}
        }
        runs::remove(view, &name)?;
    }
    hold.remove()
}

/// What undo would not cover of a command that ran now, if anything. It brings the checkpoint up
/// to date, which the command then need not.
pub(crate) fn not_covered(view: &View, cancel: &Cancel) -> Result<Option<String>> {
    let hold = Store::new(view.workspace.state()).hold()?;
    let found = with_latest(view, &hold, cancel, |baseline| {
        Ok(limits::describe_unkept(&baseline.manifest))
    });
    let _ = hold.remove();
    Ok(found?.unwrap_or_else(Some))
}

/// Gives `then` a checkpoint of the workspace as it is now, or says why there can be none.
fn with_latest<T>(
    view: &View,
    hold: &Hold,
    cancel: &Cancel,
    then: impl FnOnce(&CheckpointBaseline) -> Result<T>,
) -> Result<Result<T, String>> {
    if let Some(why) = limits::refuse_root(view.workspace.root()) {
        return Ok(Err(why));
    }
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let storage = Storage::lock(view)?;
    let known = latest.take().filter(|known| storage.has(&known.manifest));
    let known = known.unwrap_or_else(|| {
        CheckpointBaseline::of(storage.current().unwrap_or_else(Manifest::empty))
    });
    let look = update::look(view, hold, cancel)?;
    let known = keep_objects(known, &look.git, &storage, view, cancel)?;
    let mut baseline = match known.update(look, Purpose::BeforeCommand, view, hold, cancel) {
        Err(error) if error.code == Code::LimitExceeded => return Ok(Err(error.message)),
        updated => updated?.baseline,
    };
    storage.publish(&mut baseline.manifest)?;
    then(latest.insert(baseline)).map(Ok)
}

/// Pins git's new objects. Once `git gc` has replaced pinned ones, they are let go, and with them
/// every reference to a blob, unless a command is running that may need them.
fn keep_objects(
    known: CheckpointBaseline,
    git: &GitBaseline,
    storage: &Storage,
    view: &View,
    cancel: &Cancel,
) -> Result<CheckpointBaseline> {
    let pinned = storage::pinned_objects(view);
    if known.manifest.git_when_pinned.as_ref() == Some(git) {
        return Ok(known);
    }
    let mut known = known;
    if pinned.update(git, cancel)? && runs::all(view)?.is_empty() {
        storage.clear()?;
        pinned.update(git, cancel)?;
        known = CheckpointBaseline::of(Manifest::empty());
    }
    known.manifest.set_git_when_pinned(git);
    Ok(known)
}

/// Journals how the workspace differs from `before`, and gives it as it is now.
fn record_change(
    record: &CheckpointedRun,
    before: &CheckpointBaseline,
    tool: &str,
    view: &View,
    journal: &mut Journal,
    hold: &Hold,
    cancel: &Cancel,
) -> Result<(Recorded, CheckpointBaseline)> {
    let compare = || {
        let look = update::look(view, hold, cancel)?;
        before.clone().update(look, Purpose::AfterCommand, view, hold, cancel)
    };
    let mut update = compare()?;
    let mut made = difference::between(record.run.clone(), before, &update, view, hold, cancel)?;
    if made.entries.is_empty() && made.git.is_none() {
        let change = Change::of_command(view, made)?;
        return Ok((Recorded { change, change_id: None }, update.baseline));
    }
    let _lock = journal.lock()?;
    apply::recover(view, journal)?;
    let others = journal.left_since(record.started_at)?;
    if !others.files.is_empty() || !others.git.is_empty() {
        // One of them may have been half made when the workspace was looked at.
        update = compare()?;
        made = difference::between(record.run.clone(), before, &update, view, hold, cancel)?;
        difference::subtract(&mut made, &others.files, &others.git);
    }
    let change = Change::of_command(view, made)?;
    let change_id = apply::record(&change, tool, view, journal)?;
    Ok((Recorded { change, change_id }, update.baseline))
}
