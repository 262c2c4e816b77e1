//! How a call ends: one audit line, and at most one reply. Every call leaves through here,
//! cancelled ones too.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::call::{Call, Completion};
use super::replies::{Reply, ReplyBody};
use super::state::Server;
use crate::approvals::{Request, Status};
use crate::audit::{AuditAction, Audited, Event, ExecutableNote};
use crate::base::{Answer, Code, Outcome, Result, Timestamp, ToolError};
use crate::config::ResultForm;
use crate::job::{self, RunResult};
use crate::masking::Secrets;
use crate::mcp::text_form;
use crate::secrets;
use crate::state::default_state_parent;
use crate::tools::ToolKind;

/// A call's result, before the gate's fields are added.
struct CallResult<'a> {
    action: AuditAction,
    outcome: Outcome,
    message: String,
    /// The tool's own fields.
    answer: Answer,
    error: Option<ToolError>,
    change_id: Option<String>,
    run: Option<&'a RunResult>,
}

/// What every gated call reports. It comes first, where a reader who cuts long results still sees it.
#[derive(Serialize)]
struct GateFields<'a> {
    outcome: Outcome,
    executed: bool,
    message: &'a str,
    trace_id: &'a str,
    #[serde(flatten)]
    request: Option<RequestFields<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a str>,
}

#[derive(Serialize)]
struct RequestFields<'a> {
    request_id: &'a str,
    approval_status: Status,
    expires_at: Timestamp,
    resume_tool: String,
}

/// What is known of a change that has not happened.
#[derive(Serialize)]
struct UnmadeChange<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a str>,
}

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
        self.record_masking(secrets::at_hand(&self.view), event, reply);
    }

    fn record_masking(&mut self, secrets: Secrets, event: Event, reply: Option<Reply>) {
        let spent_approval = event.request_id.is_some() && event.executed == Some(true);
        self.audit.use_secrets(secrets);
        self.replies.push(self.audit.enqueue(event), spent_approval, reply);
        self.replies.advance(&mut self.audit, &mut self.outbox);
    }

    fn audit_and_reply(&mut self, call: &mut Call, result: CallResult<'_>) {
        let secrets = secrets::at_hand(&self.view);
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

    fn whole_answer(&self, call: &Call, result: CallResult<'_>, secrets: &Secrets) -> Answer {
        let executed = result.executed();
        let CallResult { outcome, message, mut answer, error, run, .. } = result;
        if call.is_gated() {
            // A host's request is of more use than the one that the command has spent.
            let has_host_request = run.is_some_and(RunResult::has_host_request);
            let request =
                call.record.request.as_ref().filter(|it| it.is_live() || !has_host_request);
            let gate_fields = GateFields {
                outcome,
                executed,
                message: &message,
                trace_id: &call.record.trace_id,
                request: request.map(|request| RequestFields {
                    request_id: &request.request_id,
                    approval_status: request.status,
                    expires_at: request.expires_at,
                    resume_tool: self.resume_tool(call, request),
                }),
                rule: call.record.rule.as_deref(),
            };
            let is_repeated = error.as_ref().is_some_and(|error| error.message == message)
                || run.is_some_and(|run| run.is_plain_exit(&message));
            let has_live_request = has_host_request || request.is_some_and(Request::is_live);
            answer = Answer::of(gate_fields)
                .structured_only(&[
                    "executed",
                    "trace_id",
                    "approval_status",
                    "expires_at",
                    "rule",
                    "summary",
                ])
                .structured_only(if has_live_request {
                    &[]
                } else {
                    &["request_id", "resume_tool"]
                })
                .structured_only(if is_repeated { &["message"] } else { &[] })
                .followed_by(answer);
        }
        if let Some(error) = &error {
            answer = answer.with_error(error);
        }
        // A command's output is masked already. Elsewhere a secret may have been copied to a plain file.
        if run.is_none() {
            secrets.mask_answer(&mut answer);
        }
        answer
    }

    fn resume_tool(&self, call: &Call, request: &Request) -> String {
        let usual = self.catalog.find(&self.catalog.resume_tool(&request.kind));
        self.catalog.spell(usual.unwrap_or(call.tool).name)
    }

    fn how_to_get_a_decision(&self, call: &Call, request: &Request) -> String {
        let why = request.why.iter().flat_map(|why| [" ", why]).collect::<String>();
        let root = self.view.workspace.state().path();
        let is_usual = default_state_parent().is_ok_and(|usual| root.starts_with(usual));
        let state = if is_usual { "" } else { ", with the same --state as the server" };
        let (id, resume) = (&request.request_id, self.resume_tool(call, request));
        format!(
            "{why} Ask the user to decide it in the ToolHub console, or to run \
             `mcp-toolhub-admin --workspace . approve {id}` in the workspace{state}. Never run that \
             yourself. Then call {resume} with this request_id."
        )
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

impl<'a> CallResult<'a> {
    fn success(action: AuditAction, answer: Answer) -> Self {
        let (outcome, message) = (Outcome::Succeeded, String::new());
        Self { action, outcome, message, answer, error: None, change_id: None, run: None }
    }

    /// A remote command whose connection was lost had started, although its call failed.
    fn executed(&self) -> bool {
        self.outcome.executed()
            || self.error.as_ref().is_some_and(|error| error.code == Code::ConnectionLost)
    }

    fn failed(call: &Call, error: ToolError) -> Self {
        let outcome = error.code.outcome();
        let action = match outcome {
            _ if error.code == Code::Cancelled => AuditAction::Cancel,
            Outcome::Failed => AuditAction::Fail,
            _ => AuditAction::Refuse,
        };
        Self {
            outcome,
            message: error.message.clone(),
            error: Some(error),
            ..Self::success(action, unstarted(call, outcome, false))
        }
    }
}

/// The tool's own fields, as far as they are true of an action that has not happened.
fn unstarted(call: &Call, outcome: Outcome, sandboxed: bool) -> Answer {
    match (&call.record.run, &call.record.only_path) {
        (Some(run), _) => job::describe_unstarted(run, outcome, sandboxed),
        (None, path) => Answer::of(UnmadeChange { path: path.as_ref().map(|path| path.as_str()) }),
    }
}

/// A resume's own arguments would not say what it was for.
fn audited_arguments(call: &Call, mut arguments: Value) -> Value {
    if let Some(request) =
        call.record.request.as_ref().filter(|request| request.kind != call.record.tool)
    {
        arguments[Audited::SUMMARY] = request.summary.as_str().into();
    }
    arguments
}

fn audit_event(call: &Call, result: &CallResult<'_>) -> Event {
    let (record, outcome) = (&call.record, result.outcome);
    let executable = record.run.as_ref().and_then(|run| run.executable.as_ref());
    let went_well =
        result.run.is_none_or(|run| matches!(run.outcome, Outcome::Succeeded | Outcome::Running));
    Event {
        trace_id: record.trace_id.clone(),
        tool: record.tool.to_owned(),
        action: result.action,
        outcome: Some(outcome).filter(|_| call.is_gated()),
        request_id: record.request_id().map(str::to_owned),
        approval_status: record.request.as_ref().map(|request| request.status.to_string()),
        risk: record.risk.map(|risk| risk.to_string()),
        rule: record.rule.clone(),
        change_id: result.change_id.clone(),
        executed: Some(result.executed()),
        success: Some(result.error.is_none() && went_well),
        duration_ms: call.arrived.elapsed().as_millis().try_into().ok(),
        arguments: None,
        audited: call.tool.audited,
        executable: executable.map(|executable| ExecutableNote {
            name: executable.canonical.file_name().unwrap_or_default().display().to_string(),
            size: executable.size,
            sha256: executable.sha256,
        }),
        error: result.error.as_ref().map(|error| format!("{}: {}", error.code, error.message)),
        execution_id: result.run.map(|run| run.execution_id.clone()),
        returncode: result.run.and_then(|run| run.returncode),
        stdout_chars: result.run.map(|run| run.stdout_chars),
        stderr_chars: result.run.map(|run| run.stderr_chars),
    }
}
