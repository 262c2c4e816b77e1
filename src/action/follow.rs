//! Follow-ups: what a call wants done with a request or a command that already exists, and the
//! questions that only the server can answer.

use std::time::Duration;

/// Carry out a request once a person has approved it.
pub(crate) struct Resume {
    pub request_id: String,
    /// The one tool whose requests may be resumed this way, if there is such a limit.
    pub only: Option<&'static str>,
    /// How long to wait for the decision; `None` waits only while a console is attached.
    pub wait: Option<Duration>,
}

/// Read a command's output, after waiting up to `wait` for it to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct OutputQuery {
    pub execution_id: String,
    pub wait: Duration,
    pub start_line: Option<i64>,
    pub max_lines: Option<u64>,
    pub pattern: Option<String>,
}

/// End a command.
pub(crate) struct Stop {
    pub execution_id: String,
}

pub(crate) enum ServerQuery {
    RecentAudit { limit: usize },
    ExecutionEnvironment,
}
