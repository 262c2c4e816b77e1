//! How a call ends: the gate's fields, one audit line, and at most one reply. Every call leaves
//! through here, cancelled ones too.

use super::call::{Call, Next, Stage};
use super::hub::{Hub, warn};
use crate::approvals::Request;
use crate::audit::{Event, ExecutableNote};
use crate::base::{Answer, Code, Outcome, Result, ToolError};
use crate::config::ResultForm;
use crate::job::{self, RunResult};
use crate::mcp::result;
use crate::rpc::Id;
use crate::state::default_state_parent;
use crate::tools::Kind;

/// These two would fill the log with the act of looking at it.
const UNAUDITED: [&str; 2] = ["toolhub_ping", "toolhub_audit_recent"];

/// A call's result, before the gate's fields are added.
struct Ending {
    /// The audit line's `action`.
    action: &'static str,
    outcome: Outcome,
    message: String,
    answer: Answer,
    error: Option<ToolError>,
    /// The fields of the audit line that only a command has.
    command: Event,
}

impl Hub {
    /// Parks the call, or ends it.
    pub(super) fn settle(&mut self, mut call: Call, next: Result<Next>) {
        let ending = match next {
            Ok(Next::Stay) => return self.calls.push(call),
            Ok(Next::Enter(stage)) => return self.calls.push(Call { stage, ..call }),
            Ok(Next::Answered(answer)) if call.tool.kind() == Kind::Stops => {
                Ending::success("stop", answer)
            }
            Ok(Next::Answered(answer)) => Ending::success("read", answer),
            Ok(Next::Changed(answer)) => Ending::changed(answer),
            Ok(Next::Undecided) => self.undecided(&call),
            Ok(Next::Ran(report)) => Ending::ran(&call, *report),
            Err(error) => Ending::failed(&call, error),
        };
        let goes_on = ending.outcome == Outcome::Running;
        self.conclude(&mut call, ending);
        if goes_on {
            call.audience = call.audience.after_reply();
            self.calls.push(call);
        }
    }

    /// Takes away the right to reply from the call with this id, and ends what it was doing.
    pub(super) fn cancel(&mut self, id: &Id) {
        let is_it = |call: &Call| {
            call.reply_handle.as_ref().is_some_and(|reply_handle| reply_handle.id() == id)
        };
        let Some(index) = self.calls.iter().position(is_it) else {
            return;
        };
        let mut call = self.calls.remove(index);
        call.reply_handle
            .take()
            .into_iter()
            .for_each(|reply_handle| self.outbox.forfeit(reply_handle));
        (call.audience, call.deadline) = (call.audience.after_cancel(), None);
        if let Stage::Running(execution_id) = &call.stage {
            self.stop(execution_id);
            return self.calls.push(call);
        }
        if call.awaited().is_some()
            && call.record.made_request
            && self.calls.iter().all(|other| other.awaited() != call.awaited())
            && let Err(error) = self.gate.withdraw(&mut call.record)
        {
            warn(&error.message);
        }
        self.settle(call, Err(Code::Cancelled.error("The client cancelled the call.")));
    }

    /// Appends to the audit log. If that fails, returns what the result must say.
    pub(super) fn record(&mut self, event: Event) -> Option<String> {
        let spent_approval = event.request_id.is_some() && event.executed == Some(true);
        let was_failing = self.audit.is_failing();
        let appended = self.audit.append(event);
        let error = appended
            .and_then(|()| if spent_approval { self.audit.sync() } else { Ok(()) })
            .err()?;
        // Said once, since a client that does not read stderr would stall the loop in the end.
        if !was_failing {
            warn(&error.message);
        }
        Some(format!("This call is missing from the audit log; tell the user. {error}"))
    }

    fn conclude(&mut self, call: &mut Call, mut ending: Ending) {
        let is_audited = !UNAUDITED.contains(&call.tool.name);
        let warning = is_audited.then(|| self.record(audit_event(call, &mut ending))).flatten();
        let Some(reply_handle) = call.reply_handle.take() else { return };
        let mut answer = ending.answer;
        if call.is_gated() {
            answer = self.with_gate_fields(call, ending.outcome, ending.message, answer);
        }
        if let Some(error) = &ending.error {
            answer = answer.with_error(error);
        }
        if let Some(warning) = warning {
            answer = answer.with("audit_warning", warning);
        }
        let revision = call.audience.revision;
        let text_form = self.view.settings.tools.results == ResultForm::Text;
        self.outbox.reply(reply_handle, &result::of_tool(revision, answer, text_form));
    }

    /// Puts the gate's fields first, where a reader who cuts long results still sees them.
    fn with_gate_fields(
        &self,
        call: &Call,
        outcome: Outcome,
        message: String,
        own: Answer,
    ) -> Answer {
        let mut answer = Answer::default()
            .with("outcome", outcome.to_string())
            .with("executed", outcome.executed())
            .with("message", message)
            .with("trace_id", &*call.record.trace_id);
        if let Some(request) = &call.record.request {
            answer = answer
                .with("request_id", &*request.request_id)
                .with("approval_status", request.status.to_string())
                .with("expires_at", request.expires_at.to_string())
                .with("resume_tool", self.resume_tool(call, request));
        }
        if let Some(rule) = &call.record.rule {
            answer = answer.with("rule", &**rule);
        }
        for (name, value) in own.fields {
            answer.fields.entry(name).or_insert(value);
        }
        answer.encoded = own.encoded;
        answer
    }

    fn resume_tool(&self, call: &Call, request: &Request) -> String {
        let usual = self.catalog.find(&self.catalog.resume_tool(&request.kind));
        self.catalog.spell(usual.unwrap_or(call.tool).name)
    }

    fn what_to_tell_the_person(&self, call: &Call, request: &Request) -> String {
        let why = request.why.iter().flat_map(|why| [" ", why]).collect::<String>();
        let is_usual =
            default_state_parent().is_ok_and(|usual| self.state.path().starts_with(usual));
        let state = if is_usual { "" } else { ", with the same --state as the server" };
        let (id, resume) = (&request.request_id, self.resume_tool(call, request));
        format!(
            "Nothing has happened yet: a person must approve this.{why} Ask the user to decide it \
             in the ToolHub console, or to run `mcp-toolhub-admin --workspace . approve {id}` in \
             the workspace{state}. Never run that yourself. Then call {resume} with this request_id."
        )
    }

    fn undecided(&self, call: &Call) -> Ending {
        let (action, outcome) = match call.tool.kind() {
            Kind::Resumes => ("wait", Outcome::ApprovalPending),
            _ => ("request", Outcome::ApprovalRequired),
        };
        let mut answer = unstarted(call, outcome);
        let mut message = String::new();
        if let Some(request) = &call.record.request {
            message = self.what_to_tell_the_person(call, request);
            answer = answer.with("summary", &*request.summary);
            if call.record.run.is_some() {
                answer = answer.with("sandboxed", request.sandboxed);
            }
        }
        Ending { outcome, message, ..Ending::success(action, answer) }
    }
}

impl Ending {
    fn success(action: &'static str, answer: Answer) -> Self {
        let (outcome, message) = (Outcome::Succeeded, String::new());
        Self { action, outcome, message, answer, error: None, command: Event::default() }
    }

    fn changed(answer: Answer) -> Self {
        let message = answer.text("message").unwrap_or("The change was made.").to_owned();
        Self { message, ..Self::success("change", answer) }
    }

    fn failed(call: &Call, error: ToolError) -> Self {
        let outcome = error.code.outcome();
        let action = match outcome {
            _ if error.code == Code::Cancelled => "cancel",
            Outcome::Failed => "fail",
            _ => "refuse",
        };
        let message = error.message.clone();
        Self {
            outcome,
            message,
            error: Some(error),
            ..Self::success(action, unstarted(call, outcome))
        }
    }

    fn ran(call: &Call, report: RunResult) -> Self {
        let command = Event {
            returncode: report.returncode,
            stdout_chars: Some(report.stdout_chars),
            stderr_chars: Some(report.stderr_chars),
            execution_id: if let Stage::Running(id) = &call.stage {
                Some(id.clone())
            } else {
                None
            },
            ..Event::default()
        };
        let action = if call.arguments.is_some() { "run" } else { "exit" };
        let RunResult { answer, outcome, error, message, .. } = report;
        Self { action, outcome, message, answer, error, command }
    }
}

/// The tool's own fields, as far as they are true of an action that has not happened.
fn unstarted(call: &Call, outcome: Outcome) -> Answer {
    match (&call.record.run, &call.record.paths[..]) {
        (Some(run), _) => job::describe(run, outcome),
        (None, [path]) => Answer::default().with("path", path.as_str()),
        (None, _) => Answer::default(),
    }
}

fn audit_event(call: &mut Call, ending: &mut Ending) -> Event {
    let (record, outcome) = (&call.record, ending.outcome);
    let executable = record.run.as_ref().and_then(|run| run.executable.as_ref());
    Event {
        trace_id: record.trace_id.clone(),
        tool: record.tool.to_owned(),
        action: ending.action.to_owned(),
        outcome: call.is_gated().then_some(outcome),
        request_id: record.request_id().map(str::to_owned),
        approval_status: record.request.as_ref().map(|request| request.status.to_string()),
        risk: record.risk.map(|risk| risk.to_string()),
        rule: record.rule.clone(),
        change_id: ending.answer.text("change_id").map(str::to_owned),
        executed: Some(outcome.executed()),
        success: Some(
            ending.error.is_none()
                && (!outcome.executed()
                    || matches!(outcome, Outcome::Succeeded | Outcome::Running)),
        ),
        duration_ms: call.arrived.elapsed().as_millis().try_into().ok(),
        arguments: call.arguments.take().map(|mut arguments| {
            // A resume's own arguments would not say what it was for.
            if let Some(request) =
                record.request.as_ref().filter(|request| request.kind != record.tool)
            {
                arguments["summary"] = request.summary.as_str().into();
            }
            arguments
        }),
        executable: executable.map(|executable| ExecutableNote {
            name: executable
                .canonical
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            size: executable.size,
            sha256: executable.sha256,
        }),
        error: ending.error.as_ref().map(|error| format!("{}: {}", error.code, error.message)),
        ..std::mem::take(&mut ending.command)
    }
}
