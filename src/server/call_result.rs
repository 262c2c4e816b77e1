//! What a call has come to, from which both its reply and its audit line are made.

use serde::Serialize;

use super::call::Call;
use crate::audit::AuditAction;
use crate::base::{Answer, Code, Outcome, ToolError};
use crate::job::{self, RunResult};

/// A call's result, before the gate's fields are added.
pub(super) struct CallResult<'a> {
    pub action: AuditAction,
    pub outcome: Outcome,
    pub message: String,
    /// The tool's own fields.
    pub answer: Answer,
    pub error: Option<ToolError>,
    pub change_id: Option<String>,
    pub run: Option<&'a RunResult>,
}

/// What is known of a change that has not happened.
#[derive(Serialize)]
struct UnmadeChange<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a str>,
}

impl<'a> CallResult<'a> {
    pub(super) fn success(action: AuditAction, answer: Answer) -> Self {
        let (outcome, message) = (Outcome::Succeeded, String::new());
        Self { action, outcome, message, answer, error: None, change_id: None, run: None }
    }

    /// A remote command whose connection was lost had started, although its call failed.
    pub(super) fn executed(&self) -> bool {
        self.outcome.executed()
            || self.error.as_ref().is_some_and(|error| error.code == Code::ConnectionLost)
    }

    pub(super) fn failed(call: &Call, error: ToolError) -> Self {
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
pub(super) fn unstarted(call: &Call, outcome: Outcome, sandboxed: bool) -> Answer {
    match (&call.record.run, &call.record.only_path) {
        (Some(run), _) => job::describe_unstarted(run, outcome, sandboxed),
        (None, path) => Answer::of(UnmadeChange { path: path.as_ref().map(|path| path.as_str()) }),
    }
}
