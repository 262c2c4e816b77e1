//! Calls that wait for a person. The decision comes from another process, so the server polls the
//! state root every few milliseconds, once for all of them. With none waiting there is no timer.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::call::{Abandon, Call, Completion, DecisionWait, Interruption, ParkedCall, Step, Wait};
use super::log_message::LogMessage;
use super::state::{Lifetime, Server};
use crate::action::follow::Resume;
use crate::apply;
use crate::approvals::{Request, Status};
use crate::base::{Code, Result, ToolError};
use crate::gate::{self, Question, SpentRequest, Withdrawal};
use crate::journal::Journal;
use crate::task::Queue;
use crate::tools::ToolKind;

const POLL_INTERVAL: Duration = Duration::from_millis(4);

/// What one poll of the state root found.
pub(super) struct ApprovalPoll {
    /// The awaited requests that are no longer pending.
    decided: Result<Vec<String>>,
    has_console: bool,
}

impl Server {
    /// Polls, if it is time to.
    pub(super) fn poll_approvals(&mut self) -> Option<ApprovalPoll> {
        let now = Instant::now();
        if now < self.next_approval_poll {
            return None;
        }
        self.next_approval_poll = now + POLL_INTERVAL;
        let awaited: HashSet<&str> =
            self.calls.iter().filter_map(ParkedCall::awaited_request).collect();
        if awaited.is_empty() {
            return Some(ApprovalPoll { decided: Ok(Vec::new()), has_console: false });
        }
        let decided = self.gate.approvals().decided(|id| awaited.contains(id));
        Some(ApprovalPoll { decided, has_console: self.gate.has_console() })
    }

    pub(super) fn resume(&mut self, call: &mut Call, resume: &Resume) -> Result<Step> {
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
        call.answer_running_at = call.answer_running_at.map(|at| at.max(until));
        call.decision_wait = DecisionWait { until, needs_console: resume.wait.is_none() };
        Ok(Step::CheckRequest)
    }

    pub(super) fn ask(&self, call: &Call, question: Box<Question>) -> Step {
        let (view, lock) = (self.view.clone(), call.changes_lock.clone());
        Step::task(Queue::Requests, Abandon::WhileQueued, move |_| {
            let _lock = lock;
            let (request, is_new) = gate::ask(&question, &view)?;
            Ok(Step::Asked { request: request.into(), is_new })
        })
    }

    pub(super) fn on_asked(
        &mut self,
        call: &mut Call,
        request: Request,
        is_new: bool,
    ) -> Result<Step> {
        call.changes_lock = None;
        if is_new && call.interruption != Some(Interruption::Cancelled) {
            self.notifier.announce(&self.view, &request.summary);
        }
        self.leave_changes_waiting(call, &request);
        call.record.note_request(request);
        call.record.made_request = is_new;
        self.note_host_request(call);
        self.start_waiting(call)
    }

    pub(super) fn check_request(&mut self, call: &mut Call) -> Result<Step> {
        let request = self.gate.approvals().get(call.record.request_id().unwrap_or_default())?;
        call.record.note_request(request.clone());
        self.recall_run(call, &request)?;
        if request.status == Status::Pending {
            self.note_host_request(call);
            return self.start_waiting(call);
        }
        // What only delays an approved request must not spend it.
        if request.status == Status::Approved && request.host.is_some() {
            if call.host.is_none() {
                return Ok(Step::End(Completion::HostApproved));
            }
        } else if request.status == Status::Approved {
            // A command's changes can be resumed from a server that lists another command tool.
            let is_command = request.execution_id.is_none()
                && self
                    .catalog
                    .find(&request.kind)
                    .map_err(|why| Code::PolicyDenied.error(why))?
                    .kind()
                    != ToolKind::Changes;
            if is_command {
                self.require_room_for_a_command()?;
            } else if call.changes_lock.is_none() {
                return self.with_changes_lock(call, Step::CheckRequest);
            }
        }
        self.log(call, &LogMessage::approval_resolved(&request));
        gate::require_audit(&self.view, &mut self.audit)?;
        gate::require_live(&request)?;
        let (view, lock) = (self.view.clone(), call.changes_lock.clone());
        Ok(Step::task(Queue::Requests, Abandon::WhileQueued, move |_| {
            if lock.is_some() {
                apply::recover(&view, &mut Journal::of(&view))?;
            }
            gate::spend(&request, &view).map(Box::new).map(Step::Spent)
        }))
    }

    pub(super) fn on_spent(&mut self, call: &mut Call, spent: SpentRequest) -> Result<Step> {
        call.record.note_request(spent.request);
        spent.proposal.map(Box::new).map(Step::Judge)
    }

    pub(super) fn poll_decision(
        &mut self,
        call: &mut Call,
        approvals: Option<&ApprovalPoll>,
    ) -> Result<Step> {
        if let Some(interruption) = call.interruption {
            return self.stop_waiting(call, interruption);
        }
        let Some(approvals) = approvals else { return Ok(Step::Wait(Wait::Decision)) };
        let decided = approvals.decided.as_ref().map_err(Clone::clone)?;
        if decided.iter().any(|id| Some(id.as_str()) == call.record.request_id()) {
            self.refresh_config();
            return Ok(Step::CheckRequest);
        }
        if !self.wait_is_over(call, || approvals.has_console) {
            return Ok(Step::Wait(Wait::Decision));
        }
        self.end_undecided(call)
    }

    /// Leaves the request pending, unless the configuration queues none without a console.
    fn end_undecided(&self, call: &Call) -> Result<Step> {
        if call.record.made_request && !self.gate.may_queue(&self.view) {
            return self.withdraw(call, Withdrawal::NoConsole, Withdrawal::NoConsole.error());
        }
        Ok(Step::End(Completion::Undecided))
    }

    /// Parks a call whose request is pending, if there is any point in waiting.
    fn start_waiting(&mut self, call: &mut Call) -> Result<Step> {
        call.changes_lock = None;
        if let Some(interruption) = call.interruption {
            return self.stop_waiting(call, interruption);
        }
        if let Some(request) = &call.record.request {
            self.log(call, &LogMessage::approval_pending(request));
        }
        if self.wait_is_over(call, || self.gate.has_console()) {
            return self.end_undecided(call);
        }
        call.next_progress = Instant::now();
        Ok(Step::Wait(Wait::Decision))
    }

    /// A cancelled call takes back the request that it made, unless another call waits on it too.
    fn stop_waiting(&mut self, call: &Call, interruption: Interruption) -> Result<Step> {
        let is_shared = self.other_calls().any(|other| {
            other.call.interruption.is_none()
                && other.call.record.request_id() == call.record.request_id()
        });
        match interruption {
            Interruption::Shutdown => Ok(Step::End(Completion::Undecided)),
            Interruption::Cancelled if call.record.made_request && !is_shared => {
                self.withdraw(call, Withdrawal::Cancelled, interruption.error())
            }
            Interruption::Cancelled => Err(interruption.error()),
        }
    }

    fn withdraw(&self, call: &Call, why: Withdrawal, error: ToolError) -> Result<Step> {
        let Some(request) = call.record.request.clone() else { return Err(error) };
        let view = self.view.clone();
        Ok(Step::task(Queue::Requests, Abandon::Never, move |_| {
            Ok(Step::Withdrawn(gate::withdraw(&request, why, &view)?.into(), error))
        }))
    }

    fn wait_is_over(&self, call: &Call, has_console: impl FnOnce() -> bool) -> bool {
        let DecisionWait { until, needs_console } = call.decision_wait;
        self.lifetime == Lifetime::Draining
            || call.reply_handle.is_none() && call.host.is_none()
            || Instant::now() >= until
            || needs_console && !has_console()
    }
}
