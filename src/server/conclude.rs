//! How a call ends: one audit line, and at most one reply. Every call leaves through here,
//! cancelled ones too.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::audit_line::{audit_event, audited_arguments};
use super::call::{Call, Completion};
use super::call_result::{CallResult, unstarted};
use super::replies::{Reply, ReplyBody};
use super::state::Server;
use crate::audit::{AuditAction, Event};
use crate::base::{Answer, Code, Outcome, Result};
use crate::config::ResultForm;
use crate::job::RunResult;
use crate::masking::Secrets;
use crate::mcp::text_form;
use crate::secrets;
use crate::tools::ToolKind;

#[derive(Serialize)]
struct RequestSummary<'a> {
    summary: &'a str,
}

impl Server {
    pub(super) fn conclude(&mut self, mut call: Call, completion: Result<Completion>) {
        if let Some(wanted) = call.host.take() {
            return self.conclude_host(&call, wanted, completion);
        }
        call.changes_lock = None;
        self.note_fate_of_changes(&mut call, &completion);
        self.close_job(&mut call);
        let run = call.run_result.take();
        let result = match (completion, run.as_deref()) {
            (_, Some(run)) => self.ran(&call, run),
            (Ok(Completion::Answered(answer)), _) if call.tool.kind() == ToolKind::Stops => {
                CallResult::success(AuditAction::Stop, answer)
            }
            (Ok(Completion::Answered(answer)), _) => CallResult::success(AuditAction::Read, answer),
            (Ok(Completion::Changed(applied)), _) => CallResult {
                message: applied.message,
                change_id: applied.change_id,
                ..CallResult::success(AuditAction::Change, applied.answer)
            },
            (Ok(Completion::Undecided), _) => self.undecided(&call),
            (Ok(Completion::HostApproved), _) => CallResult {
                message: "The host is approved for the next run of that command. Run it again."
                    .into(),
                ..CallResult::success(AuditAction::Wait, Answer::default())
            },
            (Ok(Completion::Ran | Completion::HostPermitted(_)), None) => {
                CallResult::failed(&call, Code::Internal.error("The command left no result."))
            }
            (Err(error), _) => CallResult::failed(&call, error),
        };
        self.audit_and_reply(&mut call, result);
    }

    /// Answers a call whose command goes on. The call stays, and its end gets a second audit line.
    pub(super) fn answer_running(&mut self, call: &mut Call, so_far: &RunResult) {
        let result = self.ran(call, so_far);
        self.audit_and_reply(call, result);
        call.audience = call.audience.after_reply();
    }

    /// Appends to the audit log, and then sends `reply`.
    pub(super) fn record(&mut self, event: Event, reply: Option<Reply>) {
        self.record_masking(secrets::known_values_without_scan(&self.view), event, reply);
    }

    fn record_masking(&mut self, secrets: Secrets, event: Event, reply: Option<Reply>) {
        let spent_approval = event.request_id.is_some() && event.executed == Some(true);
        self.audit.use_secrets(secrets);
        self.replies.push(self.audit.enqueue(event), spent_approval, reply);
        self.replies.advance(&mut self.audit, &mut self.outbox);
    }

    fn audit_and_reply(&mut self, call: &mut Call, result: CallResult<'_>) {
        let secrets = secrets::known_values_without_scan(&self.view);
        let mut event =
            if call.tool.is_audited() { Some(audit_event(call, &result)) } else { None };
        let arguments = call.arguments.take();
        let reply = call.reply_handle.take().map(|handle| {
            let mut answer = self.whole_answer(call, result, &secrets);
            let as_text = self.view.settings.tools.results == ResultForm::Text;
            if as_text {
                text_form::trim(&mut answer, arguments.as_deref().unwrap_or(&Value::Null));
            }
            Reply {
                handle,
                body: ReplyBody::ToolResult { answer, revision: call.audience.revision, as_text },
            }
        });
        if let Some(event) = &mut event {
            event.arguments =
                arguments.map(|arguments| audited_arguments(call, Arc::unwrap_or_clone(arguments)));
        }
        match (event, reply) {
            (Some(event), reply) => self.record_masking(secrets, event, reply),
            (None, Some(reply)) => reply.send(None, &mut self.outbox),
            (None, None) => {}
        }
    }

    fn ran<'a>(&self, call: &Call, run: &'a RunResult) -> CallResult<'a> {
        let mut result = CallResult {
            action: match (&call.record.run, &call.arguments) {
                (Some(_), Some(_)) => AuditAction::Run,
                (Some(_), None) => AuditAction::Exit,
                // It resumes the changes of a command that another call ran.
                (None, _) if run.refusal.is_some() => AuditAction::Refuse,
                (None, _) if run.has_pending_changes() => AuditAction::Wait,
                (None, _) => AuditAction::Change,
            },
            outcome: run.outcome,
            message: run.message(),
            answer: run.answer(),
            error: run.error.clone(),
            change_id: run.change_id().map(str::to_owned),
            run: Some(run),
        };
        match (&run.refusal, &call.record.request) {
            // The outcome of a command that was cancelled says already that it came to nothing.
            (Some(_), _) if run.outcome == Outcome::Cancelled && call.interruption.is_some() => {}
            (Some(refusal), _) => {
                (result.outcome, result.error) = (Outcome::ChangesRefused, Some(refusal.clone()))
            }
            (None, Some(request)) if run.has_pending_changes() => {
                result.outcome = Outcome::ChangesPending;
                result.message += " Its changes are not in the workspace yet, and later calls do not see them: a person must approve them.";
                result.message += &self.how_to_get_a_decision(call, request);
            }
            (None, _) => {}
        }
        result
    }

    fn undecided(&self, call: &Call) -> CallResult<'static> {
        let (action, outcome) = match call.tool.kind() {
            ToolKind::Resumes => (AuditAction::Wait, Outcome::ApprovalPending),
            _ => (AuditAction::Request, Outcome::ApprovalRequired),
        };
        let mut result = CallResult { outcome, ..CallResult::success(action, Answer::default()) };
        if let Some(request) = &call.record.request {
            let how = self.how_to_get_a_decision(call, request);
            result.message = format!("Nothing has happened yet: a person must approve this.{how}");
            result.answer = unstarted(call, outcome, request.sandboxed)
                .followed_by(Answer::of(RequestSummary { summary: &request.summary }));
        }
        result
    }
}
