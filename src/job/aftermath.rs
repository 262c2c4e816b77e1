//! The slow work after a command has ended.

use super::changes::CommandChanges;
use super::preparation::Safeguards;
use crate::base::{Cancel, Result};
use crate::masking::Secrets;
use crate::sandbox::{CommandEnding, Finished};
use crate::secrets;
use crate::workspace::View;

pub(crate) struct Aftermath {
    /// With those that the command made.
    pub(super) secrets: Option<Secrets>,
    /// An error means that the command never ran.
    pub(super) sandbox: Result<Finished>,
    /// What a direct command changed.
    pub(super) recorded: Option<CommandChanges>,
}

impl Safeguards {
    /// What is set aside goes first, so that the checkpoint records it under its new name.
    pub(super) fn finish(
        self,
        ending: &CommandEnding<'_>,
        tool: &str,
        view: &View,
        cancel: &Cancel,
    ) -> Aftermath {
        let sandbox = self.sandbox.map(|run| run.finish(ending, cancel));
        let recorded =
            self.checkpoint.map(|checkpoint| match checkpoint.finish(view, tool, cancel) {
                Ok(recorded) => CommandChanges::recorded(&recorded.change, recorded.change_id),
                Err(error) => CommandChanges::not_covered(format!(
                    "What it changed has not been recorded for undo yet. {error}"
                )),
            });
        Aftermath {
            sandbox: sandbox.unwrap_or_else(|| Ok(Finished::default())),
            recorded,
            secrets: secrets::known_values(view, cancel).ok(),
        }
    }
}
