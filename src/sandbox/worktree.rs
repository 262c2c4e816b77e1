//! Tells a linked worktree that the person added during a run from a `.git` that the command made.
//! The command cannot write a repository that is older than it, so it cannot register one there.

use std::fs;
use std::path::{Path, PathBuf};

/// How deep two control folders are compared.
const COMPARED_DEPTH: usize = 16;

pub(super) struct AddedWorktree {
    /// Relative to the workspace.
    top: PathBuf,
    root: PathBuf,
    /// The checkout whose control paths no command can have changed.
    trusted_checkout: PathBuf,
}

impl AddedWorktree {
    /// Whether the workspace-relative `path` is this worktree's `.git`, or a control path in it that
    /// is a true copy of the one in the trusted checkout. The command can write there too.
    pub(super) fn accounts_for(&self, path: &Path) -> bool {
        path.strip_prefix(&self.top).is_ok_and(|inner| {
            let (copy, original) = (self.root.join(path), self.trusted_checkout.join(inner));
            inner == ".git" || is_copy(&copy, &original, COMPARED_DEPTH)
        })
    }
}

/// Those of the workspace's `.git` files that a trusted repository lists as its worktrees.
pub(super) fn added_by_person(
    dot_gits: &[PathBuf],
    root: &Path,
    is_trusted: impl Fn(&Path) -> bool,
) -> Vec<AddedWorktree> {
    let repositories: Vec<(PathBuf, PathBuf)> = dot_gits
        .iter()
        .filter(|path| is_trusted(path))
        .filter_map(|path| Some((common_folder(&root.join(path))?, root.join(path.parent()?))))
        .collect();
    let added = |path: &PathBuf| {
        let dot_git = root.join(path);
        let own = named_in(&dot_git, "gitdir:")?;
        let (_, checkout) = repositories
            .iter()
            .find(|(common, _)| own.parent() == Some(&common.join("worktrees")))?;
        named_in(&own.join("gitdir"), "").filter(|listed| *listed == dot_git)?;
        let top = path.parent()?.to_owned();
        Some(AddedWorktree { top, root: root.to_owned(), trusted_checkout: checkout.clone() })
    };
    dot_gits.iter().filter(|path| !is_trusted(path)).filter_map(added).collect()
}

/// The folder that holds the objects and the list of worktrees.
fn common_folder(dot_git: &Path) -> Option<PathBuf> {
    let own = named_in(dot_git, "gitdir:").or_else(|| fs::canonicalize(dot_git).ok())?;
    Some(named_in(&own.join("commondir"), "").unwrap_or(own))
}

/// The canonical path that a small regular file names after `prefix`.
fn named_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    fs::symlink_metadata(file).ok().filter(|about| about.is_file() && about.len() < 8192)?;
    let text = fs::read_to_string(file).ok()?;
    fs::canonicalize(file.parent()?.join(text.strip_prefix(prefix)?.trim())).ok()
}

/// A folder may lack entries that the original has, such as untracked ones.
fn is_copy(copy: &Path, original: &Path, depth: usize) -> bool {
    let (Ok(ours), Ok(theirs)) = (fs::symlink_metadata(copy), fs::symlink_metadata(original))
    else {
        return false;
    };
    if ours.file_type() != theirs.file_type() {
        false
    } else if ours.is_dir() {
        let is_copied = |entry: fs::DirEntry| {
            depth > 0 && is_copy(&entry.path(), &original.join(entry.file_name()), depth - 1)
        };
        fs::read_dir(copy).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_copied)))
    } else if ours.is_symlink() {
        // It must lead to a true copy as well.
        let ends = fs::canonicalize(copy).ok().zip(fs::canonicalize(original).ok());
        depth > 0 && ends.is_some_and(|(copy, original)| is_copy(&copy, &original, depth - 1))
    } else {
        ours.is_file()
            && ours.len() == theirs.len()
            && fs::read(copy).is_ok_and(|bytes| fs::read(original).is_ok_and(|same| same == bytes))
    }
}
