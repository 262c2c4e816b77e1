//! Where a working tree's git directories are, as git itself says.

use std::path::{Path, PathBuf};

use super::process::failure;
use super::program::Program;
use crate::base::{Cancel, Code, Result};

#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct GitLocation {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The real git directory of this working tree.
    pub git_dir: PathBuf,
    /// The one that it shares with other worktrees, or `git_dir` again.
    pub common_dir: PathBuf,
    pub is_sha256: bool,
    /// The commit, unless there is none yet.
    pub head: Option<String>,
}

impl GitLocation {
    pub(super) fn of(program: &Program, top: &Path, cancel: &Cancel) -> Result<Self> {
        let questions = "rev-parse --is-inside-work-tree --show-cdup --show-object-format \
                         --git-dir --git-common-dir --quiet --verify HEAD";
        let (text, failure_output) = program.git(top, questions.split(' ')).attempt_text(cancel)?;
        match (text.lines().collect::<Vec<_>>().as_slice(), failure_output) {
            // With no commit yet, only the last question fails.
            (["true", "", format, git_dir, common_dir, head @ ..], _) => Ok(Self {
                git_dir: top.join(git_dir),
                common_dir: top.join(common_dir),
                is_sha256: *format == "sha256",
                head: head.first().map(|&id| id.to_owned()),
                top: top.to_owned(),
            }),
            ([], Some(said)) if said.contains("safe.directory") => Err(Code::GitFailed.error(
                "git does not trust this repository, because another user owns it. A person \
                     can add it to `safe.directory` in their global git configuration.",
            )),
            ([], Some(said)) if !said.contains("not a git repository") => Err(failure(&said)),
            _ => Err(Code::NotARepository.error(
                "This is not a git repository: its .git is damaged, or belongs to a working \
                     tree elsewhere (core.worktree, core.bare).",
            )),
        }
    }
}
