//! One command, from its permit to its report. It ends when its process does, not when its pipes
//! close, and a sandboxed one only once the workspace has been checked for what it left.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::feed::Feed;
use super::log::{self, Log};
use super::output::Output;
use super::record::{self, Claim, RunEnding, RunRecord};
use super::report::{self, Facts, RunResult};
use crate::base::{Deferred, Outcome, Result, ToolError};
use crate::command::Run;
use crate::config::Profile;
use crate::gate::{Permit, SandboxNotice};
use crate::journal::Journal;
use crate::sandbox::{self, Baseline, Prepared};
use crate::ssh::Connections;
use crate::state::StateRoot;
use crate::sys::confine::Receipt;
use crate::sys::{Exit, Process, WaitSet};
use crate::task::Worker;
use crate::workspace::View;
use crate::{apply, spawn};

/// How long a command has between being asked to end and being killed.
pub(super) const GRACE: Duration = Duration::from_millis(500);
/// How often to look for another process's request to stop.
const STOP_POLL: Duration = Duration::from_millis(100);
/// How long to read on after the exit, should something outside the tree keep writing.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);

/// Why a command was ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Timeout,
    /// By the agent or its client.
    Asked,
    /// By the admin program, or by another server.
    Outside,
    Shutdown,
}

enum Phase {
    Preparing(Worker<Prepared>),
    Running(Process),
    /// The process has exited, and its pipes may hold more. The instant is when to give up on them.
    Draining(Process, Instant),
    Checking(Worker<Vec<PathBuf>>),
    Done,
}

pub(super) struct Job {
    phase: Phase,
    facts: Facts,
    claim: Claim,
    record: RunRecord,
    sandbox: Option<(Receipt, Baseline)>,
    _notice: Option<SandboxNotice>,
    started: Instant,
    deadline: Option<Instant>,
    kill_at: Option<Instant>,
    next_stop_poll: Instant,
}

impl Job {
    pub(super) fn start(
        permit: Permit<Run>,
        view: &View,
        state: &StateRoot,
        connections: &mut Connections,
    ) -> Result<Self> {
        let (run, basis) = permit.into_parts();
        let record = RunRecord::new(run.summary(), &basis);
        let id = record.execution_id.clone();
        Self::begin(run, record, view, state, connections).inspect_err(|_| {
            let _ = state.remove(&log::log_name(&id)).and(state.remove(&record::name(&id)));
        })
    }

    fn begin(
        run: Run,
        record: RunRecord,
        view: &View,
        state: &StateRoot,
        connections: &mut Connections,
    ) -> Result<Self> {
        let shape = report::shape(&run, view.settings.tools.max_result_bytes);
        // The log is there before the record, so that a run that is listed can be followed.
        let log = Log::create(state, &record.execution_id)?;
        let claim = Claim::take(state, &record)?;
        let facts = Facts {
            run,
            id: record.execution_id.clone(),
            sandboxed: record.sandboxed,
            can_page: view.settings.tools.profile != Profile::Toolhub,
            shape,
            output: Output::new(log, shape.max_bytes),
            exit: None,
            stopped: None,
            error: None,
            set_aside: None,
            notes: Vec::new(),
        };
        let started = Instant::now();
        let mut job = Self {
            phase: Phase::Done,
            deadline: started.checked_add(facts.run.timeout),
            next_stop_poll: started + STOP_POLL,
            kill_at: None,
            sandbox: None,
            _notice: None,
            facts,
            claim,
            record,
            started,
        };
        job.phase = job.launch(view, state, connections)?;
        Ok(job)
    }

    fn launch(
        &mut self,
        view: &View,
        state: &StateRoot,
        connections: &mut Connections,
    ) -> Result<Phase> {
        let Facts { run, output, .. } = &mut self.facts;
        Ok(if let Some(text) = run.builtin_output() {
            output.push(text.as_bytes(), false);
            self.facts.exit = Some(Exit::Code(0));
            Phase::Done
        } else if self.record.sandboxed {
            match sandbox::prepare(run, view, state) {
                Ok(Deferred::Background(scan)) => Phase::Preparing(Worker::start(scan)),
                at_hand => self.enter_sandbox(at_hand.and_then(Deferred::wait)),
            }
        } else if let Some(ssh) = &run.target.ssh {
            let (launch, session) =
                connections.launch(run, ssh, view, spawn::merges_output(run))?;
            output.session = Some(session);
            Phase::Running(spawn::start(launch)?)
        } else {
            Phase::Running(spawn::start(spawn::launch(run, view)?)?)
        })
    }

    pub(super) fn id(&self) -> &str {
        &self.record.execution_id
    }

    pub(super) fn follow(&mut self) {
        self.facts.output.feed.get_or_insert_with(Feed::new);
    }

    pub(super) fn live_output(&mut self, last: bool) -> Option<(String, u64)> {
        self.facts.output.feed.as_mut()?.take(last)
    }

    pub(super) fn report_so_far(&self) -> RunResult {
        self.facts.report(Outcome::Running)
    }

    pub(super) fn watch(&self, set: &mut WaitSet) {
        match &self.phase {
            Phase::Running(process) => {
                set.process(process);
                std::iter::once(&process.stdout)
                    .chain(&process.stderr)
                    .for_each(|pipe| set.pipe(pipe));
            }
            Phase::Draining(..) | Phase::Done => set.until(Instant::now()),
            // A worker wakes the loop by itself.
            Phase::Preparing(_) | Phase::Checking(_) => {}
        }
        let feed = self.facts.output.feed.as_ref().and_then(Feed::due);
        [self.deadline, self.kill_at, feed, Some(self.next_stop_poll)]
            .into_iter()
            .flatten()
            .for_each(|at| set.until(at));
    }

    /// Asks the command to end, and has it killed after `grace`. The first reason given stands.
    pub(super) fn stop(&mut self, why: Stop, grace: Duration) {
        self.deadline = None;
        match &mut self.phase {
            Phase::Preparing(_) => self.phase = Phase::Done,
            Phase::Running(process) => {
                if process.try_wait().is_some() {
                    // It ended by itself. No wait would notice any more, so it must move on now.
                    self.kill_at = Some(Instant::now());
                    return;
                }
                if self.facts.stopped.is_none() {
                    process.terminate();
                }
                self.kill_at = self.kill_at.into_iter().chain([Instant::now() + grace]).min();
            }
            _ => return,
        }
        self.facts.stopped.get_or_insert(why);
    }

    /// Does what can be done now, taking in about `share` bytes. Returns the report at the end.
    pub(super) fn advance(
        &mut self,
        buffer: &mut [u8],
        share: usize,
        view: &View,
        journal: &mut Journal,
    ) -> Option<RunResult> {
        let now = Instant::now();
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            self.stop(Stop::Timeout, GRACE);
        }
        if now >= self.next_stop_poll {
            self.next_stop_poll = now + STOP_POLL;
            if self.claim.stop_requested() {
                self.stop(Stop::Outside, GRACE);
            }
        }
        let kill = self.kill_at.take_if(|at| now >= *at).is_some();
        loop {
            let (phase, moved) = match std::mem::replace(&mut self.phase, Phase::Done) {
                Phase::Preparing(mut worker) => match worker.poll() {
                    Some(prepared) => (self.enter_sandbox(prepared), true),
                    None => (Phase::Preparing(worker), false),
                },
                Phase::Running(mut process) => {
                    if kill {
                        process.kill();
                    }
                    self.facts.exit = process.try_wait();
                    if self.facts.exit.is_some() {
                        (Phase::Draining(process, now + DRAIN_LIMIT), true)
                    } else {
                        self.facts.output.pump(&mut process, buffer, share);
                        (Phase::Running(process), false)
                    }
                }
                Phase::Draining(mut process, limit) => {
                    if self.facts.output.pump(&mut process, buffer, share) || now >= limit {
                        (
                            self.after_exit(view, journal).unwrap_or_else(|error| self.fail(error)),
                            true,
                        )
                    } else {
                        (Phase::Draining(process, limit), false)
                    }
                }
                Phase::Checking(mut worker) => match worker.poll() {
                    Some(intruders) => (self.contain(intruders, view, journal), true),
                    None => (Phase::Checking(worker), false),
                },
                Phase::Done => return Some(self.finish()),
            };
            self.phase = phase;
            if !moved {
                return None;
            }
        }
    }

    fn enter_sandbox(&mut self, prepared: Result<Prepared>) -> Phase {
        let started = prepared.and_then(|prepared| {
            self.sandbox = Some((prepared.receipt, prepared.baseline));
            self._notice = Some(prepared.notice);
            spawn::start(prepared.launch)
        });
        started.map_or_else(|error| self.fail(error), Phase::Running)
    }

    /// Tells a failure of `ssh` or of the sandbox from one of the command.
    fn after_exit(&mut self, view: &View, journal: &mut Journal) -> Result<Phase> {
        let stopped = self.facts.stopped;
        match (self.facts.output.session.take(), stopped) {
            (Some(session), None) => self.facts.exit = Some(session.finish()?),
            (Some(session), Some(Stop::Timeout)) => session.never_began().map_or(Ok(()), Err)?,
            _ => {}
        }
        let Some((receipt, baseline)) = self.sandbox.take() else {
            return Ok(Phase::Done);
        };
        if stopped.is_none() {
            sandbox::entered(&receipt)?;
        }
        Ok(match baseline.intruders(view) {
            Ok(Deferred::Background(scan)) => Phase::Checking(Worker::start(scan)),
            at_hand => self.contain(at_hand.and_then(Deferred::wait), view, journal),
        })
    }

    /// Moves aside the control files and repositories that the command made.
    fn contain(
        &mut self,
        intruders: Result<Vec<PathBuf>>,
        view: &View,
        journal: &mut Journal,
    ) -> Phase {
        let moved = intruders.and_then(|paths| {
            (!paths.is_empty())
                .then(|| apply::set_aside(&paths, self.id(), view, journal))
                .transpose()
        });
        match moved {
            Ok(moved) => self.facts.set_aside = moved,
            Err(error) => self.facts.notes.push(format!(
                "A person should look for control files or a .git that it made, as the check for them failed: {error}"
            )),
        }
        Phase::Done
    }

    fn fail(&mut self, error: ToolError) -> Phase {
        (self.facts.error, self.facts.exit) = (Some(error), None);
        Phase::Done
    }

    fn finish(&mut self) -> RunResult {
        self.facts.notes.extend(self.facts.output.log.finish());
        let outcome = self.facts.outcome();
        let mut report = self.facts.report(outcome);
        self.record.ending = Some(RunEnding {
            outcome,
            returncode: report.returncode,
            duration_ms: self.started.elapsed().as_millis() as u64,
            output_bytes: self.facts.output.bytes(),
            message: self.facts.ending(),
        });
        if let Err(error) = self.claim.write(&self.record) {
            report.message = format!("{} {error}", report.message);
        }
        report
    }
}
