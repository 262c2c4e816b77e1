//! The commands that this server is running. Nothing here waits: each turn of the loop does a
//! bounded amount of work for each, and every job that starts ends with exactly one report.

mod capture;
mod environment;
mod feed;
mod lifecycle;
mod log;
mod output;
mod pages;
pub(crate) mod record;
mod report;
mod retention;
mod text;

use std::time::{Duration, Instant};

pub(crate) use environment::environment;
pub(crate) use log::{log_name, tail};
pub(crate) use pages::{output, status};
pub(crate) use report::{RunResult, describe};
pub(crate) use retention::prune;
pub(crate) use text::clean;

use crate::base::limits::RUNNING_COMMANDS;
use crate::base::{Code, Result};
use crate::command::Run;
use crate::gate::Permit;
use crate::journal::Journal;
use crate::ssh::Connections;
use crate::state::StateRoot;
use crate::sys::WaitSet;
use crate::workspace::View;
use lifecycle::{Job, Stop};

/// How much output one turn of the loop takes in, shared between the jobs, and in what pieces.
const TURN_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 64 << 10;
/// At shutdown: how long commands get to end by themselves, and how long the rest may take. The
/// check after a sandboxed run is worth waiting for, in a tree so large that it takes that long.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(100);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(5);

pub(crate) enum JobEvent {
    /// Live output, after `skipped` bytes that came too fast. Only after [`Jobs::follow`].
    Output {
        id: String,
        text: String,
        skipped: u64,
    },
    Ended {
        id: String,
        report: RunResult,
    },
}

pub(crate) struct Jobs {
    state: StateRoot,
    jobs: Vec<Job>,
    connections: Connections,
    buffer: Vec<u8>,
    /// Runs that have ended and that retention has not been told of.
    finished: Vec<String>,
    /// Whether retention has work left. It is done a turn later, so that no reply waits for it.
    trimming: bool,
}

impl Jobs {
    pub(crate) fn new(state: StateRoot) -> Self {
        let finished = record::release_dead_claims(&state);
        Self {
            connections: Connections::new(state.clone()),
            state,
            jobs: Vec::new(),
            buffer: Vec::new(),
            trimming: !finished.is_empty(),
            finished,
        }
    }

    pub(crate) fn has_room(&self) -> Result<()> {
        if self.jobs.len() < RUNNING_COMMANDS {
            return Ok(());
        }
        Err(Code::Busy.error(format!(
            "{RUNNING_COMMANDS} commands are running, which is the limit. Wait for one with \
             shell_output, or end one with shell_stop."
        )))
    }

    /// Starts the command and returns its execution id. A sandbox that fails does so in its report.
    pub(crate) fn start(&mut self, permit: Permit<Run>, view: &View) -> Result<String> {
        self.has_room()?;
        self.buffer.resize(READ_BYTES, 0);
        let job = Job::start(permit, view, &self.state, &mut self.connections)?;
        let id = job.id().to_owned();
        self.jobs.push(job);
        Ok(id)
    }

    pub(crate) fn watch(&self, set: &mut WaitSet) {
        self.jobs.iter().for_each(|job| job.watch(set));
        if self.trimming {
            set.until(Instant::now());
        }
    }

    pub(crate) fn advance(&mut self, view: &View, journal: &mut Journal) -> Vec<JobEvent> {
        self.trim(view);
        let mut events = Vec::new();
        let share = TURN_BYTES / self.jobs.len().max(1);
        self.jobs.retain_mut(|job| {
            let report = job.advance(&mut self.buffer, share, view, journal);
            if let Some((text, skipped)) = job.live_output(report.is_some()) {
                events.push(JobEvent::Output { id: job.id().to_owned(), text, skipped });
            }
            let Some(report) = report else { return true };
            self.finished.push(job.id().to_owned());
            self.trimming = true;
            events.push(JobEvent::Ended { id: job.id().to_owned(), report });
            false
        });
        events
    }

    /// Starts [`JobEvent::Output`] for a job.
    pub(crate) fn follow(&mut self, id: &str) {
        self.jobs.iter_mut().filter(|job| job.id() == id).for_each(Job::follow);
    }

    /// Begins to end a run, of this server or of another. One that has ended is left as it is.
    pub(crate) fn stop(&mut self, id: &str) -> Result<()> {
        match self.jobs.iter_mut().find(|job| job.id() == id) {
            Some(job) => job.stop(Stop::Asked, lifecycle::GRACE),
            None => record::request_stop(&self.state, id)?,
        }
        Ok(())
    }

    /// The report so far of a job of this server that has not ended.
    pub(crate) fn report(&self, id: &str) -> Option<RunResult> {
        self.jobs.iter().find(|job| job.id() == id).map(Job::report_so_far)
    }

    pub(crate) fn is_running(&self, id: &str) -> bool {
        self.jobs.iter().any(|job| job.id() == id) || record::is_alive(&self.state, id)
    }

    /// Ends every job, and returns their last events.
    pub(crate) fn shut_down(&mut self, view: &View, journal: &mut Journal) -> Vec<JobEvent> {
        self.jobs.iter_mut().for_each(|job| job.stop(Stop::Shutdown, SHUTDOWN_GRACE));
        let (limit, mut events) = (Instant::now() + SHUTDOWN_LIMIT, Vec::new());
        loop {
            events.extend(self.advance(view, journal));
            if self.jobs.is_empty() || Instant::now() >= limit {
                break;
            }
            let mut set = WaitSet::for_loop();
            self.watch(&mut set);
            set.until(limit);
            set.wait();
        }
        self.trim(view);
        events
    }

    fn trim(&mut self, view: &View) {
        if self.trimming {
            let finished = std::mem::take(&mut self.finished);
            // Old logs that stay a little longer are no reason to fail anything; `prune` reports the cause.
            self.trimming = retention::account(&self.state, &finished, &view.settings.retention)
                .unwrap_or(false);
        }
    }
}
