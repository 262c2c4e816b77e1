//! Keeps the git tools away from a `.git` that a sandboxed command has just made.
//!
//! Such a `.git` is set aside when the command ends. Until then it could point at a repository
//! that the sandbox hides, and the git tools would read that on the command's behalf.

use std::path::Path;

use crate::base::{Code, Result};
use crate::gate::SandboxNotice;
use crate::state::StateRoot;

/// Refuses the repository at `top` if it is younger than a sandboxed command that is still running.
pub(super) fn refuse_new_repository(state: &StateRoot, workspace: &Path, top: &Path) -> Result<()> {
    let Ok(git) = top.strip_prefix(workspace).map(|folder| folder.join(".git")) else {
        return Ok(());
    };
    let git = git.to_string_lossy();
    if SandboxNotice::posted(state)?
        .iter()
        .all(|(trusted, reach)| trusted.contains_key(&*git) || !reach.includes(&git))
    {
        return Ok(());
    }
    Err(Code::Busy.error(format!(
        "{git} appeared while a sandboxed command was running, so it is not read. Wait for that \
         command to end, or stop it."
    )))
}
