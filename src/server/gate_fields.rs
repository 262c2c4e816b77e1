//! What a reply says beside the tool's own fields: the outcome, the request, and how to go on.

use serde::Serialize;

use super::call::Call;
use super::call_result::CallResult;
use super::state::Server;
use crate::approvals::{Request, Status};
use crate::base::{Answer, Outcome, Timestamp};
use crate::job::RunResult;
use crate::masking::Secrets;
use crate::state::default_state_parent;

/// The fields of a command's result that the agent gave itself, or that are masked already.
const COMMAND_AND_OUTPUT: &[&str] = &["program", "args", "stdout", "stderr", "output"];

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

impl Server {
    pub(super) fn whole_answer(
        &self,
        call: &Call,
        result: CallResult<'_>,
        secrets: &Secrets,
    ) -> Answer {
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
        secrets.mask_answer(&mut answer, if run.is_some() { COMMAND_AND_OUTPUT } else { &[] });
        answer
    }

    fn resume_tool(&self, call: &Call, request: &Request) -> String {
        let usual = self.catalog.find(&self.catalog.resume_tool(&request.kind));
        self.catalog.spell(usual.unwrap_or(call.tool).name)
    }

    pub(super) fn how_to_get_a_decision(&self, call: &Call, request: &Request) -> String {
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
}
