//! Finds the repository that holds a path: the nearest folder with a `.git`, reached through no link.
//!
//! git's own search is not used, since it would also accept a bare repository, which is nothing but
//! ordinary files that an agent could have written.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::names::Placement;
use crate::base::{Code, Result};
use crate::workspace::{RelPath, parent_folders};

pub(super) struct QueryPlace {
    /// What was asked about.
    pub path: RelPath,
    /// The top of the working tree.
    pub top: PathBuf,
    pub placement: Placement,
    /// `path` from `top`, or `None` if they are the same.
    pub pathspec: Option<String>,
}

impl QueryPlace {
    pub(super) fn of(workspace: &Path, path: RelPath) -> Result<Self> {
        let within = if path.is_root() { String::new() } else { format!("{path}/") };
        let nested =
            real_folders(workspace, &within).filter(|f| has_git(&workspace.join(f))).last();
        let (top, placement, pathspec) = if let Some(folder) = nested {
            let placement = Placement::Within(format!("{folder}/"));
            (workspace.join(folder), placement, within[folder.len() + 1..].to_owned())
        } else {
            let top = workspace.ancestors().find(|folder| has_git(folder)).ok_or_else(|| {
                Code::NotARepository.error(
                    "The workspace is not a git repository, nor inside one. If a folder in it is, \
                     pass that as `path`.",
                )
            })?;
            let steps = workspace.iter().skip(top.iter().count());
            let folder: String = steps.map(|step| step.to_string_lossy() + "/").collect();
            (top.to_owned(), Placement::Around(folder.clone()), folder + &within)
        };
        let pathspec = pathspec.strip_suffix('/').map(str::to_owned);
        Ok(Self { path, top, placement, pathspec })
    }

    /// Whether it is all of the repository that lies in the workspace.
    pub(super) fn is_whole(&self) -> bool {
        self.path.is_root() || self.pathspec.is_none()
    }

    /// What is at the path now, unless it lies behind a link, where git would not see it.
    pub(super) fn found(&self, workspace: &Path) -> Option<Metadata> {
        let path = self.path.as_str();
        let is_direct = real_folders(workspace, path).count() == path.matches('/').count();
        workspace.join(path).symlink_metadata().ok().filter(|_| is_direct)
    }
}

/// Each leading part of `path` that ends before a slash, for as long as those are real folders.
pub(super) fn real_folders<'a>(root: &'a Path, path: &'a str) -> impl Iterator<Item = &'a str> {
    let parts = parent_folders(path);
    parts.take_while(|part| root.join(part).symlink_metadata().is_ok_and(|found| found.is_dir()))
}

pub(super) fn has_git(folder: &Path) -> bool {
    folder.join(".git").symlink_metadata().is_ok()
}
