//! Calls and their commands. A call whose command outlasts its reply stays in the table, so that
//! the exit is audited too.

use std::time::Instant;

use serde_json::json;

use super::call::{Call, Next, Stage};
use super::hub::{Hub, Lifetime, warn};
use crate::action::follow::OutputQuery;
use crate::base::Result;
use crate::command::Run;
use crate::gate::Permit;
use crate::job::{self, JobEvent};
use crate::mcp::Level;
use crate::tools::Kind;

impl Hub {
    pub(super) fn start(&mut self, call: &mut Call, permit: Permit<Run>) -> Result<Next> {
        let id = self.jobs.start(permit, &self.view)?;
        if call.audience.wants(Level::Info) {
            self.jobs.follow(&id);
        }
        let started = || json!({"type": "status", "executionId": id, "status": "running"});
        self.outbox.hint(call.audience.log(Level::Info, started));
        if call.record.run.as_ref().is_some_and(|run| run.background) {
            call.deadline = call.deadline.map(|_| call.arrived);
        }
        Ok(Next::Enter(Stage::Running(id)))
    }

    /// Answers with a handle once the deadline has come.
    pub(super) fn keep_running(&mut self, call: &mut Call) -> Next {
        let Stage::Running(id) = &call.stage else {
            return Next::Stay;
        };
        let Some(deadline) = call.deadline.take_if(|deadline| Instant::now() >= *deadline) else {
            return Next::Stay;
        };
        // Nobody is left to use a handle, so the answer should be the output so far.
        if self.lifetime == Lifetime::Draining && deadline > call.arrived {
            self.stop(id);
            return Next::Stay;
        }
        self.jobs.report(id).map_or(Next::Stay, |report| Next::Ran(report.into()))
    }

    /// Reads a command's output, once it has ended or the query has waited long enough.
    pub(super) fn follow(&mut self, call: &Call, query: OutputQuery) -> Result<Next> {
        if call.arrived.elapsed() < query.wait && self.jobs.is_running(&query.execution_id) {
            return Ok(Next::Enter(Stage::Following(query)));
        }
        if call.tool.kind() == Kind::Stops {
            return job::status(&self.state, &query.execution_id).map(Next::Answered);
        }
        Ok(self.answer(job::output(&self.state, &self.view, &query)?))
    }

    pub(super) fn stop(&mut self, id: &str) {
        if let Err(error) = self.jobs.stop(id) {
            warn(&error.message);
        }
    }

    pub(super) fn on_job_event(&mut self, event: JobEvent) {
        let (JobEvent::Output { id, .. } | JobEvent::Ended { id, .. }) = &event;
        let Some(index) = self.calls.iter().position(|call| call.runs(id)) else {
            return;
        };
        let audience = &self.calls[index].audience;
        match event {
            JobEvent::Output { id, text, skipped } => {
                if skipped > 0 {
                    let lagged =
                        || json!({"type": "lagged", "executionId": id, "skipped": skipped});
                    self.outbox.hint(audience.log(Level::Warning, lagged));
                }
                let output = || json!({"type": "output", "executionId": id, "text": text});
                self.outbox.hint(audience.log(Level::Info, output));
            }
            JobEvent::Ended { id, report } => {
                self.outbox.hint(match &report.error {
                    Some(error) => audience.log(Level::Error, || {
                        json!({"type": "error", "executionId": id, "message": error.message})
                    }),
                    None => audience.log(Level::Info, || {
                        json!({"type": "exit", "executionId": id, "code": report.returncode, "outcome": report.outcome})
                    }),
                });
                // Those who follow this command need not wait for the next look.
                self.next_look = Instant::now();
                let call = self.calls.remove(index);
                self.settle(call, Ok(Next::Ran(report.into())));
            }
        }
    }
}
