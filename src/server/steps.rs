//! The path of a call: handler, gate, effect. No step blocks; each says where it leaves the call.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::call::{Call, Next, PROGRESS_INTERVAL, Stage, Wait};
use super::hub::Hub;
use super::waiting::Look;
use crate::action::Action;
use crate::action::follow::{OutputQuery, ServerQuery};
use crate::audit;
use crate::base::{Answer, Deferred, Result};
use crate::command::Run;
use crate::gate::GateOutcome;
use crate::task::{Worker, surviving_panic};
use crate::tools::{Kind, Work};
use crate::{apply, job};

/// How long `shell_stop` waits to see a command gone, which covers the grace before it is killed.
const STOP_WAIT: Duration = Duration::from_secs(10);

impl Hub {
    pub(super) fn begin(&mut self, call: &mut Call, arguments: &Value) -> Result<Next> {
        // Held from reading the old bytes to writing the new, so that no allowed edit is lost.
        let _turn = (call.tool.kind() == Kind::Changes).then(|| self.take_turn()).transpose()?;
        match surviving_panic(|| call.tool.handler.call(&self.view, arguments))? {
            Work::Answer(answer) => Ok(self.answer(answer)),
            Work::Inquire(inquiry) => self.inquire(&inquiry).map(Next::Answered),
            Work::Git(query) => {
                Ok(Next::Enter(Stage::Git(self.git.start(query, &self.view)?.into())))
            }
            Work::Change(change) => self.submit(call, Action::Change(change)),
            Work::Run(run) => match *run {
                Deferred::Ready(run) => self.submit_run(call, run),
                Deferred::Background(scan) => Ok(Next::Enter(Stage::Planning(Worker::start(scan)))),
            },
            Work::Resume(resume) => self.resume(call, &resume),
            Work::Output(query) => self.follow(call, query),
            Work::Stop(stop) => {
                self.jobs.stop(&stop.execution_id)?;
                let query = OutputQuery {
                    execution_id: stop.execution_id,
                    wait: STOP_WAIT,
                    ..OutputQuery::default()
                };
                self.follow(call, query)
            }
        }
    }

    /// Moves a parked call on, if what it waits for has come.
    pub(super) fn step(&mut self, call: &mut Call, look: Option<&Look>) -> Result<Next> {
        self.report_progress(call);
        let next = match &mut call.stage {
            Stage::Arriving => None,
            Stage::Scanning(worker) => worker.poll().map(|answer| answer.map(Next::Answered)),
            Stage::Git(job) => job.advance().map(|answer| answer.map(Next::Answered)),
            Stage::Planning(worker) => worker.poll().map(|run| self.submit_run(call, run?)),
            Stage::Revalidating(worker) => worker.poll().map(|permit| self.start(call, permit?)),
            &mut Stage::Deciding(wait) => look.map(|look| self.keep_waiting(call, wait, look)),
            Stage::Running(_) => Some(Ok(self.keep_running(call))),
            Stage::Following(query) => {
                let query = look.map(|_| query.clone());
                query.map(|query| self.follow(call, query))
            }
        };
        next.unwrap_or(Ok(Next::Stay))
    }

    /// Acts on what the gate has said. For a change, the caller holds this server's turn.
    pub(super) fn pass(
        &mut self,
        call: &mut Call,
        passage: GateOutcome,
        wait: Wait,
    ) -> Result<Next> {
        match passage {
            GateOutcome::Change(permit) => {
                apply::apply(permit, &self.view, &mut self.journal).map(Next::Changed)
            }
            GateOutcome::Run(permit) => match *permit {
                Deferred::Ready(permit) => self.start(call, permit),
                Deferred::Background(scan) => {
                    Ok(Next::Enter(Stage::Revalidating(Worker::start(scan))))
                }
            },
            GateOutcome::Pending => Ok(self.start_waiting(call, wait)),
        }
    }

    pub(super) fn answer(&self, answer: Deferred<Answer>) -> Next {
        match answer {
            Deferred::Ready(answer) => Next::Answered(answer),
            Deferred::Background(scan) => Next::Enter(Stage::Scanning(Worker::start(scan))),
        }
    }

    fn submit_run(&mut self, call: &mut Call, run: Run) -> Result<Next> {
        self.jobs.has_room()?;
        self.submit(call, Action::Run(run.into()))
    }

    fn submit(&mut self, call: &mut Call, action: Action) -> Result<Next> {
        let passage = self.gate.submit(action, &mut call.record, &self.view, &mut self.audit)?;
        let until = call.arrived + self.view.settings.tools.wait;
        self.pass(call, passage, Wait { until, needs_console: true })
    }

    fn inquire(&self, inquiry: &ServerQuery) -> Result<Answer> {
        match *inquiry {
            ServerQuery::ExecutionEnvironment => {
                Ok(job::environment(&self.view, &self.gate.grants().live()?))
            }
            ServerQuery::RecentAudit { limit } => {
                let mut events = audit::recent(&self.state, limit)?;
                let mut room = self.view.settings.tools.max_result_bytes;
                let fits = |event: &&Value| {
                    room.checked_sub(event.to_string().len()).map(|left| room = left).is_some()
                };
                let count = events.iter().rev().take_while(fits).count();
                let cut = events.drain(..events.len() - count).len() > 0;
                Ok(Answer::of(json!({"count": count, "truncated": cut})).with("events", events))
            }
        }
    }

    fn report_progress(&mut self, call: &mut Call) {
        let now = Instant::now();
        if call.audience.wants_progress() && now >= call.next_progress {
            call.next_progress = now + PROGRESS_INTERVAL;
            let doing = match call.stage {
                Stage::Deciding(_) => "Waiting for approval",
                Stage::Running(_) | Stage::Following(_) => "Running",
                _ => "Working",
            };
            let message = format!("{doing} ({} s)", call.arrived.elapsed().as_secs());
            self.outbox.hint(call.audience.progress(&message));
        }
    }
}
