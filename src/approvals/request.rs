//! A request as it is stored and listed. Its action is stored beside it, and bound by `digest`.

use serde::{Deserialize, Serialize};

use crate::base::{Digest, Risk, Timestamp, display_as_serialised};
use crate::command::ChangesMode;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Request {
    pub request_id: String,
    pub status: Status,
    /// The tool that asked.
    pub kind: String,
    pub summary: String,
    pub risk: Risk,
    /// The rule that called for a person.
    pub rule: String,
    /// What that rule had to say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    pub sandboxed: bool,
    /// For a local command, how it would get at the workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<PlannedChanges>,
    /// For a command, why undo would not cover it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_covered: Option<String>,
    /// If it is for the changes of a command that has run, that command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<String>,
    /// If it is for a host that a sandboxed command reached for, that host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub trace_id: String,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Timestamp>,
    pub digest: Digest,
    /// Why it was rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PlannedChanges {
    pub mode: ChangesMode,
    /// Why that mode applies, in a sentence.
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Status {
    Pending,
    Approved,
    Rejected,
    Expired,
    Consumed,
}

display_as_serialised!(Status);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    Approve { sandboxed: bool },
    Reject { reason: Option<String> },
}

impl Request {
    pub(crate) fn is_live(&self) -> bool {
        matches!(self.status, Status::Pending | Status::Approved)
    }

    pub(super) fn close(&mut self, status: Status) {
        self.status = status;
        self.closed_at = Some(Timestamp::now());
    }

    pub(super) fn expire_if_due(&mut self, now: Timestamp) {
        if self.is_live() && now >= self.expires_at {
            self.status = Status::Expired;
            self.closed_at = Some(self.expires_at);
        }
    }
}
