//! The slow work after a command has ended.

use crate::base::{Cancel, Result};
use crate::masking::Secrets;
use crate::sandbox::{CommandEnding, Finished, SandboxedRun};
use crate::secrets;
use crate::workspace::View;

pub(crate) struct Aftermath {
    /// With those that the command made.
    pub(super) secrets: Option<Secrets>,
    /// An error means that the command never ran.
    pub(super) sandbox: Result<Finished>,
}

pub(super) fn collect(
    sandbox: Option<SandboxedRun>,
    ending: &CommandEnding<'_>,
    view: &View,
    cancel: &Cancel,
) -> Aftermath {
    Aftermath {
        sandbox: sandbox.map_or_else(|| Ok(Finished::default()), |run| run.finish(ending, view)),
        secrets: secrets::known_values(view, cancel).ok(),
    }
}
