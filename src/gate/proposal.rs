//! An action on its way through the gate.

use crate::action::Action;
use crate::approvals::Request;

pub(crate) struct Proposal {
    pub(super) action: Action,
    /// The request that a person approved, which has just been spent.
    pub(super) approval: Option<Request>,
    /// Whether there is a sandbox, once that has been checked.
    pub sandbox: Option<Result<(), String>>,
}

impl Proposal {
    /// An action that has just been worked out, and that nobody has approved.
    pub(crate) fn new(action: Action) -> Self {
        Self { action, approval: None, sandbox: None }
    }
}
