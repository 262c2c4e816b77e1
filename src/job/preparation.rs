//! The slow work before a command starts.

use crate::base::{Cancel, Result};
use crate::command::Run;
use crate::masking::Secrets;
use crate::sandbox::SandboxedRun;
use crate::sys::Launch;
use crate::workspace::View;
use crate::{secrets, spawn};

pub(crate) struct Preparation {
    pub(super) secrets: Secrets,
    pub(super) start: Start,
}

/// How the command is to be started.
pub(super) enum Start {
    /// The server answers it by itself, with this output.
    BuiltIn(String),
    Remote,
    Unconfined(Launch),
    Sandboxed(Launch, Box<SandboxedRun>),
}

pub(super) fn prepare(
    run: &Run,
    execution_id: &str,
    sandboxed: bool,
    view: &View,
    cancel: &Cancel,
) -> Result<Preparation> {
    let secrets = secrets::known_values(view, cancel)?;
    let start = if let Some(output) = run.builtin_output() {
        Start::BuiltIn(output)
    } else if sandboxed {
        let (launch, sandbox) = SandboxedRun::prepare(run, execution_id, view, cancel)?;
        Start::Sandboxed(launch, sandbox.into())
    } else if run.target.is_remote() {
        Start::Remote
    } else {
        Start::Unconfined(spawn::launch(run, view)?)
    };
    Ok(Preparation { secrets, start })
}
