//! What git needs in the sandbox, and what it must not give away there.

use std::fs;
use std::path::{Path, PathBuf};

use super::credentials;
use super::layout::{Layer, Layout};
use crate::base::Cancel;
use crate::git;
use crate::state::{StateRoot, holds_home};
use crate::sys::tree::FileCache;
use crate::workspace::View;

/// How deep to look for the repositories of submodules, whose names may hold slashes.
const MODULE_DEPTH: usize = 8;

/// If the workspace is a linked worktree or a submodule, shows the repository that it belongs to.
/// A `.git` file can name any folder, so that folder has to name the workspace in return. One that
/// lies in the workspace is guarded as a `.git` is.
pub(super) fn reveal_shared(layout: &mut Layout, root: &Path) {
    let Some(own) = named(root, ".git", "gitdir:") else {
        return;
    };
    let Some(real) = layout.follow_fixed(&own) else {
        return;
    };
    if real.starts_with(root) {
        layout.protect(&real);
        return hide_credentials(layout, &real);
    }
    // A command could have written it, even if it is read-only now.
    if layout.above(&real).any(|(_, layer)| *layer == Layer::Writable) {
        return;
    }
    if is_named_in_return(&own, root) {
        for folder in named(&own, "commondir", "").iter().chain([&own]) {
            layout.reveal(folder);
            if let Ok(real) = fs::canonicalize(folder) {
                hide_credentials(layout, &real);
            }
        }
    }
}

/// The path that a line of one of git's small files gives.
fn named(folder: &Path, file: &str, prefix: &str) -> Option<PathBuf> {
    let file = Some(folder.join(file)).filter(|file| file.is_file())?;
    let text = fs::read_to_string(file).ok()?;
    let path = text.lines().find_map(|line| line.trim().strip_prefix(prefix))?;
    Some(folder.join(path.trim()))
}

fn git_dir_of(top: &Path) -> PathBuf {
    named(top, ".git", "gitdir:").unwrap_or_else(|| top.join(".git"))
}

fn is_named_in_return(git_dir: &Path, top: &Path) -> bool {
    let is = |path: Option<PathBuf>, wanted: &Path| {
        path.and_then(|path| fs::canonicalize(path).ok()).is_some_and(|real| real == wanted)
    };
    is(named(git_dir, "gitdir", ""), &top.join(".git"))
        || is(named(git_dir, "config", "worktree ="), top)
}

/// The top of the repository that holds the workspace.
pub(super) fn top_of(root: &Path) -> Option<&Path> {
    root.ancestors().find(|folder| folder.join(".git").exists())
}

/// The git directory that the worktrees of the repository at `top` share, if it is truly that one's.
pub(super) fn common_dir_of(top: &Path) -> Option<PathBuf> {
    if top.join(".git").symlink_metadata().ok()?.is_dir() {
        return Some(top.join(".git"));
    }
    let own = named(top, ".git", "gitdir:").filter(|own| is_named_in_return(own, top))?;
    fs::canonicalize(named(&own, "commondir", "").unwrap_or(own)).ok()
}

/// If the workspace is a subfolder of a repository, treats that one's `.git` as the workspace's own
/// would be. Where the rest of the working tree is hidden it stays so, and git is told not to miss it.
pub(super) fn guard_enclosing(layout: &mut Layout, view: &View) {
    let root = view.workspace.root();
    let Some(top) = top_of(root).filter(|&top| top != root) else { return };
    let mut index = None;
    if !layout.shows(top) {
        // A repository of dotfiles holds what hiding HOME is for.
        let is_home_unknown = dirs::home_dir().is_none_or(|home| !home.exists());
        if is_home_unknown || holds_home(top) || common_dir_of(top).is_none() {
            return;
        }
        index = index_of_workspace_alone(top, view);
        if index.is_none() {
            return;
        }
        layout.reveal(&top.join(".git"));
    }
    if let Ok(real) = fs::canonicalize(top.join(".git")) {
        layout.protect(&real);
        reveal_shared(layout, top);
        hide_credentials(layout, &real);
    }
    if let Some((path, bytes)) = index.filter(|(path, _)| layout.shows(path) && path.is_file()) {
        layout.set(path, Layer::Text(bytes));
    }
}

/// The path of the index, and what is to stand in for it. `None` if git will not use the repository.
fn index_of_workspace_alone(top: &Path, view: &View) -> Option<(PathBuf, Vec<u8>)> {
    static LAST: FileCache<Option<Vec<u8>>> = FileCache::new();
    let index = fs::canonicalize(git_dir_of(top)).ok()?.join("index");
    let bytes =
        LAST.get(&[&index], || git::index_of_workspace_alone(view, &Cancel::default()).ok())?;
    Some((index, bytes))
}

/// Takes the credentials out of the settings of a repository and its submodules.
pub(super) fn hide_credentials(layout: &mut Layout, git_dir: &Path) {
    fn visit(layout: &mut Layout, folder: &Path, depth: usize) {
        let inner = if folder.join("HEAD").exists() {
            ["config", "config.worktree"]
                .iter()
                .for_each(|name| credentials::show_without(layout, &folder.join(name)));
            folder.join("modules")
        } else {
            folder.to_owned()
        };
        let Some(depth) = depth.checked_sub(1).filter(|_| !inner.is_symlink()) else {
            return;
        };
        for entry in fs::read_dir(inner).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                visit(layout, &entry.path(), depth);
            }
        }
    }
    // A `.git` that is a link may lead to a hidden folder, which must stay so.
    if layout.shows(git_dir) && git_dir.join("HEAD").exists() {
        visit(layout, git_dir, MODULE_DEPTH);
    }
}

/// Those of the canonical `paths` that git does not track; all of them if git cannot say. Masking
/// a tracked file would hide nothing, as git can print it, and would make it look changed.
pub(super) fn untracked(
    mut paths: Vec<PathBuf>,
    repositories: &[PathBuf],
    view: &View,
    state: &StateRoot,
) -> Vec<PathBuf> {
    let relative =
        |path: &Path| Some(path.strip_prefix(view.workspace.root()).ok()?.to_str()?.to_owned());
    let names: Vec<String> = paths.iter().filter_map(|path| relative(path)).collect();
    if !names.is_empty() {
        let tracked = tracked(names, repositories, view, state);
        paths.retain(|path| relative(path).is_none_or(|name| !tracked.contains(&name)));
    }
    paths
}

/// Asks git, unless the question and every index are what they were the last time.
fn tracked(
    names: Vec<String>,
    repositories: &[PathBuf],
    view: &View,
    state: &StateRoot,
) -> Vec<String> {
    static LAST: FileCache<Option<Vec<String>>> = FileCache::new();
    let root = view.workspace.root();
    let tops = repositories.iter().filter_map(|git| Some(root.join(git.parent()?)));
    let mut paths: Vec<PathBuf> = tops
        .chain(top_of(root).map(Path::to_owned))
        .map(|top| git_dir_of(&top).join("index"))
        .collect();
    // The names are part of the key. Their stamps only make git be asked again.
    paths.extend(names.iter().map(|name| root.join(name)));
    LAST.get(&paths, || git::tracked_among(state, view, &names).ok()).unwrap_or_default()
}
