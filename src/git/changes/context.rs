//! What every step of one piece of work on repositories needs.

use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

use crate::base::{Cancel, Code, Result, ToolError};
use crate::git::location::GitLocation;
use crate::git::new_repository::refuse_new_repository;
use crate::git::place::has_git;
use crate::git::process::GitInvocation;
use crate::git::program::Program;
use crate::git::temporary::{CacheFolder, TemporaryPath};
use crate::workspace::View;

/// git is looked for, and a folder claimed, only when they are first needed.
pub(super) struct GitContext<'a> {
    pub view: &'a View,
    pub cancel: &'a Cancel,
    program: OnceCell<Result<Program>>,
    folder: OnceCell<Result<CacheFolder>>,
}

impl<'a> GitContext<'a> {
    pub(super) fn new(view: &'a View, cancel: &'a Cancel) -> Self {
        Self { view, cancel, program: OnceCell::new(), folder: OnceCell::new() }
    }

    pub(super) fn program(&self) -> Result<&Program> {
        self.program.get_or_init(|| Program::find(self.view)).as_ref().map_err(Clone::clone)
    }

    pub(super) fn reserve(&self, kind: &str) -> Result<TemporaryPath> {
        let claim = || CacheFolder::claim(self.view.workspace.state(), "change");
        Ok(self.folder.get_or_init(claim).as_ref().map_err(Clone::clone)?.reserve(kind))
    }

    /// The top of the repository that git finds in a folder of the workspace.
    pub(super) fn top_of(&self, folder: &str) -> Option<PathBuf> {
        let root = self.view.workspace.root();
        if folder.is_empty() {
            return root.ancestors().find(|above| has_git(above)).map(Path::to_owned);
        }
        Some(root.join(folder)).filter(|top| has_git(top))
    }

    /// That repository's directories, by their canonical paths.
    pub(super) fn locate(&self, folder: &str) -> Result<GitLocation> {
        let gone = || Code::Conflict.error(format!("{} no longer exists.", label(folder)));
        let top = self.top_of(folder).ok_or_else(gone)?;
        refuse_new_repository(self.view.workspace.state(), self.view.workspace.root(), &top)?;
        let found = GitLocation::of(self.program()?, &top, self.cancel)?;
        let real = |path| dunce::canonicalize(path).map_err(failed("find"));
        let (git_dir, common_dir) = (real(&found.git_dir)?, real(&found.common_dir)?);
        if !git_dir.starts_with(&common_dir) {
            return Err(Code::GitFailed.error("This worktree's files are not in its repository."));
        }
        Ok(GitLocation { git_dir, common_dir, ..found })
    }

    /// git in the real repository, with no arguments yet. It is only for commands on refs and
    /// objects, which run nothing that the repository configures.
    pub(super) fn real_git(&self, location: &GitLocation) -> Result<GitInvocation> {
        Ok(self.program()?.git(&location.top, ["-c", "core.fsync=all"]))
    }
}

/// How a message names the repository in `folder`.
pub(super) fn label(folder: &str) -> String {
    if folder.is_empty() { ".git".into() } else { format!("{folder}/.git") }
}

pub(super) fn failed(verb: &str) -> impl Fn(io::Error) -> ToolError {
    move |error| ToolError::io(format_args!("Cannot {verb} git's files"), &error)
}

/// One item on each line, as git's `--stdin` options take them.
pub(super) fn lines(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| format!("{}\n", item.as_ref())).collect()
}
