//! An action on its way through the gate.

use crate::action::Action;
use crate::approvals::Request;
use crate::policy::Capabilities;

pub(crate) struct Proposal {
    pub(super) action: Action,
    /// The request that a person approved, which has just been spent.
    pub(super) approval: Option<Request>,
    /// What the sandbox can do here, once that has been checked.
    pub sandbox: Option<Capabilities>,
}

impl Proposal {
    /// An action that has just been worked out, and that nobody has approved.
    pub(crate) fn new(action: Action) -> Self {
        Self { action, approval: None, sandbox: None }
    }

    pub(crate) fn is_approved_change(&self) -> bool {
        self.approval.is_some() && matches!(self.action, Action::Change(_))
    }

    /// Until it has been checked, the sandbox can do nothing.
    pub(super) fn capabilities(&self) -> Capabilities {
        let unchecked = || Err("it has not been checked".to_owned());
        self.sandbox
            .clone()
            .unwrap_or_else(|| Capabilities { sandbox: unchecked(), overlay: unchecked() })
    }
}
