//! The slow work before a command starts.

use std::sync::Arc;

use crate::base::{Cancel, Result};
use crate::change::CommandRun;
use crate::checkpoint::Checkpoint;
use crate::command::{ChangesMode, Run};
use crate::gate::Authorization;
use crate::masking::Secrets;
use crate::sandbox::SandboxedRun;
use crate::sys::Launch;
use crate::workspace::View;
use crate::{secrets, spawn};

/// A permitted command, with all that a task needs to prepare it.
#[derive(Clone)]
pub(super) struct PermittedRun {
    pub run: Arc<Run>,
    pub execution_id: String,
    pub authorization: Authorization,
}

pub(crate) struct Preparation {
    pub(super) secrets: Secrets,
    pub(super) start: Start,
    pub(super) safeguards: Safeguards,
}

/// How the command is to be started.
pub(super) enum Start {
    /// The server answers it by itself, with this output.
    BuiltIn(String),
    Remote,
    Local(Launch),
}

/// What is set up around a local command, and must be finished after it.
#[derive(Default)]
pub(super) struct Safeguards {
    pub sandbox: Option<SandboxedRun>,
    pub checkpoint: Option<Checkpoint>,
}

impl PermittedRun {
    pub(super) fn prepare(&self, view: &View, cancel: &Cancel) -> Result<Preparation> {
        let secrets = secrets::known_values(view, cancel)?;
        let mut safeguards = Safeguards::default();
        let start = match (self.run.builtin_output(), &self.authorization.changes) {
            (Some(output), _) => Start::BuiltIn(output),
            (None, None) => Start::Remote,
            (None, Some(plan)) => {
                let command = CommandRun {
                    execution_id: self.execution_id.clone(),
                    command: self.run.summary(),
                    settles_confirm: plan.settles_confirm,
                };
                if plan.mode == ChangesMode::Direct {
                    safeguards.checkpoint = Some(Checkpoint::take(view, command.clone(), cancel)?);
                }
                Start::Local(if self.authorization.sandboxed {
                    let (launch, sandbox) =
                        SandboxedRun::prepare(&self.run, plan, command.clone(), view, cancel)?;
                    safeguards.sandbox = Some(sandbox);
                    Launch { dies_with_parent: true, ..launch }
                } else {
                    spawn::launch(&self.run, view)?
                })
            }
        };
        Ok(Preparation { secrets, start, safeguards })
    }
}
