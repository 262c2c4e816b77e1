//! Work that no call asked for: finishing what a crashed server left, and removing old logs.

use std::mem;
use std::time::Instant;

use super::notifier::Notifier;
use crate::apply::{self, SetAside};
use crate::base::{Result, warn};
use crate::journal::Journal;
use crate::sys::WaitSet;
use crate::task::{Queue, Task};
use crate::workspace::View;
use crate::{job, sandbox};

pub(super) struct Maintenance {
    recovery: Option<Task<Recovered>>,
    /// The execution ids of runs that have ended, and that retention has not been told of.
    finished_runs: Vec<String>,
    pruning: Option<Task<()>>,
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
        let recovery = Task::start(Queue::Acting, move |_| recover(&view));
        Self { recovery: Some(recovery), finished_runs: Vec::new(), pruning: None }
    }

    /// Whether the workspace may still hold half of a change.
    pub(super) fn is_recovering(&self) -> bool {
        self.recovery.is_some()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.recovery.is_none() && self.pruning.is_none() && self.finished_runs.is_empty()
    }

    pub(super) fn note_finished_run(&mut self, execution_id: &str) {
        self.finished_runs.push(execution_id.to_owned());
    }

    pub(super) fn advance(&mut self, view: &View, notifier: &mut Notifier) {
        if let Some(recovered) = self.recovery.as_mut().and_then(Task::poll) {
            self.recovery = None;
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
        // Old logs that stay a little longer are no reason to fail anything; `prune` reports the cause.
        self.pruning.take_if(|task| task.poll().is_some());
        if self.pruning.is_none() && !self.finished_runs.is_empty() {
            let (finished, view) = (mem::take(&mut self.finished_runs), view.clone());
            self.pruning = Some(Task::start(Queue::Acting, move |_| {
                job::account(view.workspace.state(), &finished, &view.settings.retention)
            }));
        }
    }

    pub(super) fn watch(&self, set: &mut WaitSet) {
        if self.pruning.is_none() && !self.finished_runs.is_empty() {
            set.until(Instant::now());
        }
    }
}

fn recover(view: &View) -> Result<Recovered> {
    let state = view.workspace.state();
    let interrupted_runs = job::record::release_dead_claims(state);
    let mut journal = Journal::new(state.clone());
    // Whoever holds the lock is alive, and has recovered before changing anything.
    if journal.is_interrupted()
        && let Some(_lock) = journal.try_lock()?
    {
        apply::recover(view, &mut journal)?;
    }
    Ok(Recovered { interrupted_runs, set_aside: sandbox::recover(view)? })
}
