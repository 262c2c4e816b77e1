//! What a client that has asked for logging is told about its calls.

use serde::Serialize;

use super::call::Call;
use super::state::Server;
use crate::approvals::{Request, Status};
use crate::base::Outcome;
use crate::job::{RunResult, RunStatus};
use crate::mcp::Level;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum LogMessage<'a> {
    ApprovalPending {
        request_id: &'a str,
        summary: &'a str,
    },
    ApprovalResolved {
        request_id: &'a str,
        status: Status,
        approved: bool,
    },
    #[serde(rename_all = "camelCase")]
    Status {
        execution_id: &'a str,
        status: RunStatus,
    },
    #[serde(rename_all = "camelCase")]
    Output {
        execution_id: &'a str,
        text: &'a str,
    },
    /// Output came too fast, and this many bytes of it are left out.
    #[serde(rename_all = "camelCase")]
    Lagged {
        execution_id: &'a str,
        skipped: u64,
    },
    #[serde(rename_all = "camelCase")]
    Exit {
        execution_id: &'a str,
        code: Option<i32>,
        outcome: Outcome,
    },
    #[serde(rename_all = "camelCase")]
    Error {
        execution_id: &'a str,
        message: &'a str,
    },
}

impl<'a> LogMessage<'a> {
    pub(super) fn approval_pending(request: &'a Request) -> Self {
        Self::ApprovalPending { request_id: &request.request_id, summary: &request.summary }
    }

    pub(super) fn approval_resolved(request: &'a Request) -> Self {
        let (request_id, status) = (&request.request_id, request.status);
        Self::ApprovalResolved { request_id, status, approved: status == Status::Approved }
    }

    pub(super) fn end_of(run: &'a RunResult) -> Self {
        let execution_id = &run.execution_id;
        match &run.error {
            Some(error) => Self::Error { execution_id, message: &error.message },
            None => Self::Exit { execution_id, code: run.returncode, outcome: run.outcome },
        }
    }

    fn level(&self) -> Level {
        match self {
            Self::Lagged { .. } => Level::Warning,
            Self::Error { .. } => Level::Error,
            _ => Level::Info,
        }
    }
}

impl Server {
    pub(super) fn log(&mut self, call: &Call, message: &LogMessage<'_>) {
        self.outbox.hint(call.audience.log(message.level(), message));
    }
}
