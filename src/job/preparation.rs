//! The slow work before a command starts.

use std::sync::Arc;

use crate::apply::SetAside;
use crate::base::{Cancel, Result};
use crate::change::CommandOrigin;
use crate::checkpoint::CommandCheckpoint;
use crate::command::{ChangesMode, Run};
use crate::gate::Authorization;
use crate::masking::Secrets;
use crate::sandbox::{self, SandboxedRun};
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
    /// Even if it cannot start, what has been set up for it must be finished.
    pub(super) start: Result<StartMethod>,
    pub(super) safeguards: Safeguards,
}

/// How the command is to be started.
pub(super) enum StartMethod {
    /// The server answers it by itself, with this output.
    BuiltIn(String),
    Remote,
    Local(Launch),
}

/// What is set up around a local command, and must be finished after it.
#[derive(Default)]
pub(super) struct Safeguards {
    pub sandbox: Option<SandboxedRun>,
    pub checkpoint: Option<CommandCheckpoint>,
    /// What the commands of dead servers had left, and was set aside first.
    pub recovered: Vec<SetAside>,
}

impl Preparation {
    pub(crate) fn recovered(&self) -> &[SetAside] {
        &self.safeguards.recovered
    }
}

impl PermittedRun {
    pub(super) fn prepare(&self, view: &View, cancel: &Cancel) -> Preparation {
        let mut safeguards = Safeguards::default();
        match secrets::known_values_for_command(view, cancel) {
            Ok(secrets) => Preparation {
                secrets,
                start: self.set_up(&mut safeguards, view, cancel),
                safeguards,
            },
            Err(error) => {
                Preparation { secrets: Secrets::default(), start: Err(error), safeguards }
            }
        }
    }

    fn set_up(
        &self,
        safeguards: &mut Safeguards,
        view: &View,
        cancel: &Cancel,
    ) -> Result<StartMethod> {
        if let Some(output) = self.run.builtin_output() {
            return Ok(StartMethod::BuiltIn(output));
        }
        let Some(plan) = &self.authorization.changes else { return Ok(StartMethod::Remote) };
        let command = CommandOrigin {
            execution_id: self.execution_id.clone(),
            command: self.run.as_written(),
            changes_are_approved: plan.changes_are_approved,
            description: self.run.description.clone(),
            failure: None,
        };
        if self.authorization.sandboxed {
            safeguards.recovered = sandbox::finish_abandoned(view)?;
        }
        if plan.mode == ChangesMode::Direct {
            let is_sandboxed = self.authorization.sandboxed;
            safeguards.checkpoint =
                Some(CommandCheckpoint::take(view, command.clone(), is_sandboxed, cancel)?);
        }
        if !self.authorization.sandboxed {
            return spawn::launch(&self.run, view).map(StartMethod::Local);
        }
        let (launch, sandbox) = SandboxedRun::prepare(&self.run, plan, command, view, cancel)?;
        safeguards.sandbox = Some(sandbox);
        Ok(StartMethod::Local(Launch { dies_with_parent: true, ..launch }))
    }
}
