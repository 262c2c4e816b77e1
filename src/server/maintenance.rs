//! Work that no call asked for: finishing what a dead server left, and removing what is no longer
//! needed.

use std::mem;
use std::time::Instant;

use super::notifier::Notifier;
use crate::apply::{self, SetAside};
use crate::base::{Cancel, Result, warn};
use crate::journal::Journal;
use crate::sys::WaitSet;
use crate::task::{Queue, Task};
use crate::workspace::{View, prune_index};
use crate::{checkpoint, job, sandbox};

pub(super) struct Maintenance {
    recovery: Option<Task<Recovered>>,
    /// The execution ids of runs that have ended, and that retention has not been told of.
    finished_runs: Vec<String>,
    needs_cleanup: bool,
    cleanup: Option<Task<()>>,
}

/// What dead servers had left.
struct Recovered {
    interrupted_runs: Vec<String>,
    set_aside: Vec<SetAside>,
}

impl Maintenance {
    /// Starts recovery.
    pub(super) fn start(view: &View) -> Self {
        let view = view.clone();
        let recovery = Task::start(Queue::Acting, move |cancel| recover(&view, cancel));
        Self {
            recovery: Some(recovery),
            finished_runs: Vec::new(),
            needs_cleanup: false,
            cleanup: None,
        }
    }

    /// Whether the workspace may still hold half of a change.
    pub(super) fn is_recovering(&self) -> bool {
        self.recovery.is_some()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.recovery.is_none() && self.cleanup.is_none() && !self.needs_cleanup
    }

    pub(super) fn note_finished_run(&mut self, execution_id: &str) {
        self.finished_runs.push(execution_id.to_owned());
        self.schedule_cleanup();
    }

    pub(super) fn schedule_cleanup(&mut self) {
        self.needs_cleanup = true;
    }

    pub(super) fn advance(&mut self, view: &View, notifier: &mut Notifier) {
        if let Some(recovered) = self.recovery.as_mut().and_then(Task::poll) {
            self.recovery = None;
            self.schedule_cleanup();
            match recovered {
                Ok(Recovered { interrupted_runs, set_aside }) => {
                    self.finished_runs.extend(interrupted_runs);
                    for SetAside { change_id, .. } in set_aside {
                        notifier.announce_set_aside(view, &change_id);
                    }
                }
                // Reads are still of use, and each change tries again first.
                Err(error) => warn(&error.message),
            }
        }
        // Old files that stay a little longer are no reason to fail anything; `prune` reports the cause.
        self.cleanup.take_if(|task| task.poll().is_some());
        if self.cleanup.is_none() && mem::take(&mut self.needs_cleanup) {
            let (finished, view) = (mem::take(&mut self.finished_runs), view.clone());
            self.cleanup = Some(Task::start(Queue::Acting, move |_| clean_up(&view, &finished)));
        }
    }

    pub(super) fn watch(&self, set: &mut WaitSet) {
        if self.cleanup.is_none() && self.needs_cleanup {
            set.until(Instant::now());
        }
    }
}

fn recover(view: &View, cancel: &Cancel) -> Result<Recovered> {
    let interrupted_runs = job::release_dead_claims(view);
    let mut journal = Journal::of(view);
    // Whoever holds the lock is alive, and recovers before changing anything.
    if let Some(_lock) = journal.try_lock()? {
        apply::recover(view, &mut journal)?;
    }
    let set_aside = sandbox::recover(view)?;
    checkpoint::recover(view, cancel)?;
    Ok(Recovered { interrupted_runs, set_aside })
}

fn clean_up(view: &View, finished_runs: &[String]) -> Result<()> {
    let state = view.workspace.state();
    let mut journal = Journal::of(view);
    let cleaned = match journal.try_lock()? {
        Some(_lock) => apply::clean_up(view, &mut journal),
        None => Ok(()),
    };
    if !finished_runs.is_empty() {
        job::account(state, finished_runs, &view.settings.retention)?;
    }
    cleaned.and(prune_index(state, &view.settings.retention))
}
