//! Makes a direct command undoable: a checkpoint before it, another after it, and their difference
//! as a change in the journal.
//!
//! A checkpoint is a manifest of every path outside the disposable folders. The latest one is kept
//! in the state root for all servers, so the next costs only what has changed.

mod difference;
mod ended;
mod limits;
mod manifest;
mod others;
mod runs;
mod storage;
mod update;

use std::sync::Mutex;
use std::thread;

use crate::base::{Cancel, Code, Result, Timestamp, lock, warn};
use crate::change::{Change, CommandChange, CommandOrigin};
use crate::git::GitBaseline;
use crate::state::{Lock, StateRoot};
use crate::store::{Hold, Store};
use crate::sys;
use crate::workspace::View;
use ended::EndedRun;
pub(crate) use ended::Recorded;
use manifest::Manifest;
use runs::CheckpointedRun;
use storage::Storage;
pub(crate) use storage::prune;
use update::{Checkpoint, Purpose, WorkspaceState};

/// The workspace as this process last saw it. Threads also take turns by this lock.
static LATEST: Mutex<Option<Checkpoint>> = Mutex::new(None);

/// The workspace before one command. If it is dropped unfinished, [`recover`] records the change.
pub(crate) struct CommandCheckpoint {
    record: CheckpointedRun,
    /// Or else why the command is not covered.
    before: Result<Checkpoint, String>,
    hold: Hold,
    state: StateRoot,
}

impl CommandCheckpoint {
    /// A workspace past the limits is no error: the change then says that it is not covered.
    pub(crate) fn take(
        view: &View,
        run: CommandOrigin,
        is_sandboxed: bool,
        cancel: &Cancel,
    ) -> Result<Self> {
        let state = view.workspace.state().clone();
        let hold = Store::new(&state).hold()?;
        let (started_at, manifest) = (Timestamp::now(), String::new());
        let mut record =
            CheckpointedRun { run, started_at, manifest, is_sandboxed, ended_by: None };
        let before = with_latest(view, &hold, cancel, |checkpoint| {
            record.manifest.clone_from(&checkpoint.manifest.id);
            record.write(view, &hold).map(|()| checkpoint.clone())
        });
        let before = before.inspect_err(|_| drop(hold.remove()))?;
        Ok(Self { record, before, hold, state })
    }

    /// To be called every second or more often while the command runs. If the server dies, what is
    /// saved after the last call is not taken for the command's.
    pub(crate) fn note_alive(&self) {
        runs::touch(&self.state, self.hold.id());
    }

    /// Journals what has changed since, as made by `tool`. It waits for no lock before it looks, so
    /// that what is written later is not taken for the command's. If the journal's lock is not to be
    /// had it fails, and a thread goes on waiting.
    pub(crate) fn finish(self, view: &View, tool: &str, cancel: &Cancel) -> Result<Recorded> {
        let Self { record, before, hold, .. } = self;
        let before = match before {
            Ok(before) => before,
            Err(why) => {
                let _ = hold.remove();
                let made =
                    CommandChange { not_covered: vec![why], ..difference::nothing(record.run) };
                return Ok(Recorded { change: Change::of_command(view, made)?, change_id: None });
            }
        };
        let ended = EndedRun::capture(record, before, view, hold, cancel)?;
        match ended.lock_journal() {
            Err(error) if error.code == Code::Busy => {
                let tool = tool.to_owned();
                let _ = thread::Builder::new().spawn(move || finish_when_free(ended, &tool));
                Err(error)
            }
            lock => record_and_publish(ended, lock?, tool, cancel),
        }
    }
}

/// If the server ends first, [`recover`] records the change.
fn finish_when_free(ended: EndedRun, tool: &str) -> Result<Recorded> {
    loop {
        match ended.lock_journal() {
            Err(error) if error.code == Code::Busy && !sys::termination_requested() => {}
            lock => return record_and_publish(ended, lock?, tool, &Cancel::default()),
        }
    }
}

fn record_and_publish(
    ended: EndedRun,
    journal_lock: Option<Lock>,
    tool: &str,
    cancel: &Cancel,
) -> Result<Recorded> {
    let (view, hold) = (ended.view.clone(), ended.hold.clone());
    let (recorded, mut after) = ended.record(journal_lock, tool, cancel)?;
    // The change is safe, and the next checkpoint can do without this one.
    let latest = LATEST.try_lock().ok();
    let storage = latest.as_ref().and_then(|_| Storage::try_lock(&view));
    runs::remove(&view, hold.id())?;
    if let (Some(mut latest), Some(storage)) = (latest, storage) {
        *latest = storage.publish(&mut after.manifest).ok().map(|()| after);
    }
    let _ = hold.remove();
    Ok(recorded)
}

/// Journals the changes of the commands whose server ended before they did.
pub(crate) fn recover(view: &View, cancel: &Cancel) -> Result<()> {
    if runs::abandoned(view)?.is_empty() {
        return Ok(());
    }
    let _latest = lock(&LATEST);
    let storage = Storage::lock(view)?;
    let hold = Store::new(view.workspace.state()).hold()?;
    let mut records = Vec::new();
    for name in runs::abandoned(view)? {
        records.push((runs::read(view, &name)?, name));
    }
    records.sort_by_key(|(record, _)| record.as_ref().map(|record| record.started_at));
    for (record, name) in records {
        let recorded = record.map_or(Ok(()), |record| {
            let before = Checkpoint::of(storage.load(&record.manifest)?);
            let ended = EndedRun::capture(record, before, view, hold.clone(), cancel)?;
            let lock = ended.lock_journal()?;
            ended.record(lock, "interrupted command", cancel).map(drop)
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
    let found = with_latest(view, &hold, cancel, |checkpoint| {
        Ok(limits::describe_unkept(&checkpoint.manifest))
    });
    let _ = hold.remove();
    Ok(found?.unwrap_or_else(Some))
}

/// Gives `then` a checkpoint of the workspace as it is now, or says why there can be none.
fn with_latest<T>(
    view: &View,
    hold: &Hold,
    cancel: &Cancel,
    then: impl FnOnce(&Checkpoint) -> Result<T>,
) -> Result<Result<T, String>> {
    if let Some(why) = limits::refuse_root(view.workspace.root()) {
        return Ok(Err(why));
    }
    let mut latest = lock(&LATEST);
    let storage = Storage::lock(view)?;
    let known = latest.take().filter(|known| storage.has(&known.manifest));
    let known =
        known.unwrap_or_else(|| Checkpoint::of(storage.current().unwrap_or_else(Manifest::empty)));
    let current = WorkspaceState::capture(view, hold, cancel)?;
    let known = keep_objects(known, &current.git, &storage, view, cancel)?;
    let mut checkpoint = match known.update(current, Purpose::BeforeCommand, view, hold, cancel) {
        Err(error) if error.code == Code::LimitExceeded => return Ok(Err(error.message)),
        updated => updated?.checkpoint,
    };
    storage.publish(&mut checkpoint.manifest)?;
    then(latest.insert(checkpoint)).map(Ok)
}

/// Links git's new objects. Once `git gc` has replaced linked ones, they are let go, and with them
/// every reference to a blob, unless a command is running that may need them.
fn keep_objects(
    known: Checkpoint,
    git: &GitBaseline,
    storage: &Storage,
    view: &View,
    cancel: &Cancel,
) -> Result<Checkpoint> {
    let linked = storage::linked_objects(view);
    if known.manifest.git_when_linked.as_ref() == Some(git) {
        return Ok(known);
    }
    let mut known = known;
    if linked.update(git, cancel)? && runs::all(view)?.is_empty() {
        storage.clear()?;
        linked.update(git, cancel)?;
        known = Checkpoint::of(Manifest::empty());
    }
    known.manifest.set_git_when_linked(git);
    Ok(known)
}
