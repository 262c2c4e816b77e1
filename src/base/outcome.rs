//! How a gated call ended.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Outcome {
    ApprovalRequired,
    ApprovalPending,
    Succeeded,
    Running,
    CommandFailed,
    TimedOut,
    Cancelled,
    /// The command ran, and its changes wait for a person.
    ChangesPending,
    /// The command ran, and its changes were dropped.
    ChangesRefused,
    ApprovalRejected,
    ApprovalExpired,
    ApprovalConsumed,
    Conflict,
    Refused,
    Failed,
}

impl Outcome {
    /// Whether a call that ends this way has acted.
    pub(crate) fn executed(self) -> bool {
        use Outcome::*;
        matches!(
            self,
            Succeeded
                | Running
                | CommandFailed
                | TimedOut
                | Cancelled
                | ChangesPending
                | ChangesRefused
        )
    }
}
