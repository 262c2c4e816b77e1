//! Proof that an action may happen. A permit owns its action, so code cannot have one thing
//! approved and do another.

use crate::base::{CHILD_MARKER, Failure, new_id};
use crate::policy::ChangesPlan;

/// Proof that `A` may happen, once. Only the gate can build one.
#[must_use]
pub(crate) struct Permit<A> {
    action: Box<A>,
    authorization: Authorization,
}

/// On whose authority an action happens, and how.
#[derive(Clone, Debug)]
pub(crate) struct Authorization {
    pub trace_id: String,
    /// The tool or admin command that asked.
    pub tool: String,
    pub request_id: Option<String>,
    /// Whether a command must run in the sandbox.
    pub sandboxed: bool,
    /// How a local command gets at the workspace.
    pub changes: Option<ChangesPlan>,
}

impl<A> Permit<A> {
    pub(super) fn new(action: A, authorization: Authorization) -> Self {
        Self { action: action.into(), authorization }
    }

    /// Permits what the person at the admin program asks for, such as an undo.
    pub(crate) fn by_operator(action: A, _: &Operator, command: &str) -> Self {
        let (trace_id, tool) = (new_id("trc"), command.to_owned());
        Self::new(
            action,
            Authorization { trace_id, tool, request_id: None, sandboxed: false, changes: None },
        )
    }

    pub(crate) fn action(&self) -> &A {
        &self.action
    }

    pub(crate) fn into_parts(self) -> (A, Authorization) {
        (*self.action, self.authorization)
    }
}

/// Proof that this process was not started by a server's command.
///
/// This stops a confused agent, not a hostile one: only the sandbox separates a command from the
/// person, by hiding the state root.
pub(crate) struct Operator(());

impl Operator {
    pub(crate) fn verify() -> Result<Self, Failure> {
        if std::env::var_os(CHILD_MARKER).is_some() || crate::sys::has_server_ancestor() {
            return Err(Failure::Refused(
                "Refused: this was started by a command that ToolHub ran for an agent. A person \
                 must run it from a terminal of their own."
                    .into(),
            ));
        }
        Ok(Self(()))
    }
}
