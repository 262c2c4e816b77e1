//! Calls that wait for a person. The decision comes from another process, so they look at the state
//! root every few milliseconds, all in one look; with none waiting there is no timer.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::json;

use super::call::{Call, Next, Stage, Wait};
use super::hub::{Hub, Lifetime};
use crate::action::follow::Resume;
use crate::approvals::Status;
use crate::base::{Code, Result};
use crate::mcp::Level;
use crate::tools::Kind;

const LOOK_INTERVAL: Duration = Duration::from_millis(4);

/// What one look at the state root found.
pub(super) struct Look {
    /// The awaited requests that are no longer pending.
    settled: Result<Vec<String>>,
    has_console: bool,
}

impl Hub {
    /// Looks, if it is time to.
    pub(super) fn look(&mut self) -> Option<Look> {
        let now = Instant::now();
        if now < self.next_look {
            return None;
        }
        self.next_look = now + LOOK_INTERVAL;
        let awaited: HashSet<&str> = self.calls.iter().filter_map(Call::awaited).collect();
        if awaited.is_empty() {
            return Some(Look { settled: Ok(Vec::new()), has_console: false });
        }
        let settled = self.gate.approvals().settled(|id| awaited.contains(id));
        Some(Look { settled, has_console: self.gate.has_console() })
    }

    pub(super) fn resume(&mut self, call: &mut Call, resume: &Resume) -> Result<Next> {
        let request = self.gate.approvals().get(&resume.request_id)?;
        let asker = request.kind.clone();
        call.record.note_request(request);
        if resume.only.is_some_and(|only| only != asker) {
            let right = self.catalog.spell(&self.catalog.resume_tool(&asker));
            let advice = self.catalog.find(&right).map(|_| format!(" Resume it with {right}."));
            return Err(Code::WrongResumeTool.error(format!(
                "This request was made by {}, so nothing was done or spent.{}",
                self.catalog.spell(&asker),
                advice.unwrap_or_default()
            )));
        }
        let until = call.arrived + resume.wait.unwrap_or(self.view.settings.tools.wait);
        call.deadline = call.deadline.map(|deadline| deadline.max(until));
        self.carry_on(call, Wait { until, needs_console: resume.wait.is_none() })
    }

    /// Parks a call whose request is pending, if there is any point in waiting.
    pub(super) fn start_waiting(&mut self, call: &mut Call, wait: Wait) -> Next {
        if let Some(request) = &call.record.request {
            if call.record.made_request {
                self.notifier.announce(&self.view, &request.summary);
            }
            self.outbox.hint(call.audience.log(Level::Info, || {
                json!({"type": "approval_pending", "request_id": request.request_id, "summary": request.summary})
            }));
        }
        if self.is_over(wait, || self.gate.has_console()) {
            return Next::Undecided;
        }
        call.next_progress = Instant::now();
        Next::Enter(Stage::Deciding(wait))
    }

    pub(super) fn keep_waiting(
        &mut self,
        call: &mut Call,
        wait: Wait,
        look: &Look,
    ) -> Result<Next> {
        let settled = look.settled.as_ref().map_err(Clone::clone)?;
        if settled.iter().any(|id| Some(id.as_str()) == call.awaited()) {
            self.refresh_config();
            return self.carry_on(call, wait);
        }
        if !self.is_over(wait, || look.has_console) {
            return Ok(Next::Stay);
        }
        if call.record.made_request {
            self.gate.reject_if_headless(&mut call.record, &self.view)?;
        }
        Ok(Next::Undecided)
    }

    /// Takes the ticket's request to the gate, which spends it if it is approved.
    fn carry_on(&mut self, call: &mut Call, wait: Wait) -> Result<Next> {
        let request = self.gate.approvals().get(call.record.request_id().unwrap_or_default())?;
        let (id, status) = (request.request_id.clone(), request.status);
        let asker = self.catalog.find(&request.kind);
        call.record.note_request(request);
        if status == Status::Pending {
            return Ok(self.start_waiting(call, wait));
        }
        self.outbox.hint(call.audience.log(Level::Info, || {
            json!({"type": "approval_resolved", "request_id": id, "status": status, "approved": status == Status::Approved})
        }));
        // What only delays an approved request must not spend it.
        let _turn = match asker {
            _ if status != Status::Approved => None,
            Ok(tool) if tool.kind() == Kind::Changes => Some(self.take_turn()?),
            Ok(_) => self.jobs.has_room().map(|()| None)?,
            Err(cause) => return Err(Code::PolicyDenied.error(cause)),
        };
        let passage = self.gate.resume(&id, &mut call.record, &self.view, &mut self.audit)?;
        self.pass(call, passage, wait)
    }

    fn is_over(&self, wait: Wait, has_console: impl FnOnce() -> bool) -> bool {
        self.lifetime == Lifetime::Draining
            || Instant::now() >= wait.until
            || wait.needs_console && !has_console()
    }
}
