//! What a line of the log says.

use serde::Serialize;
use serde_json::Value;

use crate::base::{Digest, Outcome, display_as_serialised};

/// What happened. A field that does not apply is left out of the line.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Event {
    pub trace_id: String,
    pub tool: String,
    pub action: AuditAction,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returncode: Option<i32>,
    /// As they were given: content is dropped, and the rest bounded and masked, on writing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// Which of the arguments are kept as text.
    #[serde(skip)]
    pub audited: &'static [Audited],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<ExecutableNote>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_chars: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_chars: Option<u64>,
    /// `CODE: message`. Only the code is kept where the message could quote a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// An executable, without the path that would say where it is installed.
#[derive(Debug, Serialize)]
pub(crate) struct ExecutableNote {
    pub name: String,
    pub size: u64,
    pub sha256: Digest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AuditAction {
    // A tool's.
    #[default]
    Read,
    Request,
    Wait,
    Change,
    Run,
    Exit,
    Stop,
    Refuse,
    Fail,
    Cancel,
    // A person's.
    Approve,
    Reject,
    Grant,
    Revoke,
    Undo,
    Redo,
    Rewind,
    /// A sandboxed command reached a host, or was refused one.
    Host,
    // The server's own.
    Reload,
    Interrupted,
    Resumed,
}

display_as_serialised!(AuditAction);

/// An argument whose text the log keeps, masked, by its name at any depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audited {
    /// A path or a revision.
    Subject(&'static str),
    /// An id or an option.
    Text(&'static str),
    /// Text that the agent looks for, which may be a secret.
    Pattern(&'static str),
    Program(&'static str),
    /// The arguments of the `Program` beside it.
    Words(&'static str),
    /// A command line.
    Line(&'static str),
    /// A map of variables.
    Environment(&'static str),
    /// Last in a list, for arguments that no agent chose.
    AnyOtherText,
}

impl Audited {
    /// The argument that describes a request, in the events of those who resume or decide it.
    pub(crate) const SUMMARY: &str = "summary";

    /// The arguments of an [`AuditAction::Host`] event, whichever tool ran the command.
    pub(crate) const OF_A_HOST: &[Self] = &[Self::Subject("host")];

    /// The name of the one argument that this is about.
    pub(crate) fn name(self) -> Option<&'static str> {
        match self {
            Self::Subject(name)
            | Self::Text(name)
            | Self::Pattern(name)
            | Self::Program(name)
            | Self::Words(name)
            | Self::Line(name)
            | Self::Environment(name) => Some(name),
            Self::AnyOtherText => None,
        }
    }

    /// Whether it describes the call in `mcp-toolhub-admin audit`.
    pub(crate) fn is_shown(self) -> bool {
        !matches!(self, Self::Text(_) | Self::Environment(_) | Self::AnyOtherText)
    }
}
