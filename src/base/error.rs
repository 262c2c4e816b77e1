//! The two kinds of error: what an agent is told, and what ends a program.

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use super::{Outcome, escape};

pub(crate) type Result<T, E = ToolError> = std::result::Result<T, E>;

/// Why a call failed. The message gives the cause and the next step, and names no path outside
/// the workspace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ToolError {
    pub code: Code,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Code {
    InvalidArguments,
    LimitExceeded,
    /// A limit on work in progress; it lifts when some of that work ends.
    Busy,
    InvalidPath,
    OutsideWorkspace,
    /// Under a `.git`.
    ProtectedPath,
    SecretFile,
    SymbolicLink,
    NotFound,
    AlreadyExists,
    NotAFile,
    NotADirectory,
    BinaryFile,
    Encoding,
    NoMatch,
    AmbiguousMatch,
    AlreadyApplied,
    InvalidPatch,
    /// What an action was worked out against has changed since.
    Conflict,
    PolicyDenied,
    ProgramNotFound,
    UnknownTarget,
    SpawnFailed,
    ConnectionFailed,
    /// A remote command had started, so it may have done its work.
    ConnectionLost,
    NotARepository,
    InvalidRevision,
    GitFailed,
    RequestNotFound,
    WrongResumeTool,
    ExecutionNotFound,
    ApprovalRejected,
    ApprovalExpired,
    ApprovalConsumed,
    AuditUnavailable,
    StateDamaged,
    PermissionDenied,
    IoError,
    Cancelled,
    Internal,
}

impl Code {
    pub(crate) fn error(self, message: impl Into<String>) -> ToolError {
        ToolError { code: self, message: message.into() }
    }

    /// Whether the very same call may succeed later.
    pub(crate) fn retryable(self) -> bool {
        use Code::*;
        matches!(
            self,
            Busy | Conflict | ConnectionFailed | ApprovalExpired | AuditUnavailable | IoError
        )
    }

    /// What a gated call that fails with this code reports.
    pub(crate) fn outcome(self) -> Outcome {
        use Code::*;
        match self {
            Conflict => Outcome::Conflict,
            ApprovalRejected => Outcome::ApprovalRejected,
            ApprovalExpired => Outcome::ApprovalExpired,
            ApprovalConsumed => Outcome::ApprovalConsumed,
            SpawnFailed | ConnectionFailed | ConnectionLost | GitFailed | StateDamaged
            | PermissionDenied | IoError | Cancelled | Internal => Outcome::Failed,
            _ => Outcome::Refused,
        }
    }
}

impl ToolError {
    /// An I/O error as "`doing`: cause", where `doing` reads like "Cannot read src/a.rs".
    pub(crate) fn io(doing: impl std::fmt::Display, error: &io::Error) -> Self {
        if let Some(busy) = Self::out_of_descriptors(&doing, error) {
            return busy;
        }
        let code = match error.kind() {
            io::ErrorKind::NotFound => Code::NotFound,
            io::ErrorKind::AlreadyExists => Code::AlreadyExists,
            io::ErrorKind::NotADirectory => Code::NotADirectory,
            io::ErrorKind::IsADirectory => Code::NotAFile,
            io::ErrorKind::PermissionDenied => Code::PermissionDenied,
            _ => Code::IoError,
        };
        code.error(format!("{doing}: {error}."))
    }

    /// The error to give if this process has as many files open as it may.
    pub(crate) fn out_of_descriptors(
        doing: impl std::fmt::Display,
        error: &io::Error,
    ) -> Option<Self> {
        const EMFILE: i32 = 24;
        (std::env::consts::FAMILY == "unix" && error.raw_os_error() == Some(EMFILE)).then(|| {
            Code::Busy.error(format!(
                "{doing}: ToolHub is at its limit of open files (`ulimit -n`). Try again when fewer commands are running."
            ))
        })
    }
}

/// Why a program stops: a line or two for stderr, and an exit code.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// A refusal or a cancellation: exit 1.
    #[error("{0}")]
    Refused(String),
    /// A usage or configuration error: exit 2.
    #[error("{0}")]
    Usage(String),
    /// Whoever was reading stdout has seen enough, as `head` does.
    #[error("stdout was closed")]
    ReaderLeft,
}

impl Failure {
    pub(crate) fn report(&self, program: &str) -> ExitCode {
        let code = match self {
            Self::ReaderLeft => return ExitCode::SUCCESS,
            Self::Refused(_) => 1,
            Self::Usage(_) => 2,
        };
        // With stderr closed too, the exit code is all that can be said.
        let _ = writeln!(io::stderr(), "{program}: {}", escape::text(&self.to_string()));
        ExitCode::from(code)
    }
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        match error.code {
            Code::StateDamaged | Code::InvalidArguments => Self::Usage(error.message),
            _ => Self::Refused(error.message),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ReaderLeft,
            _ => Self::Refused(error.to_string()),
        }
    }
}

/// Tells the person, through the client's log. A closed stderr is no reason to stop serving.
pub(crate) fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "{}: {message}", super::NAME);
}
