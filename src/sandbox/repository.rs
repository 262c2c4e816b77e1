//! What git needs in the sandbox, and what it must not give away there.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::credentials;
use super::layout::{Layer, Layout};
use crate::git;
use crate::state::StateRoot;
use crate::sys::files::FileStamp;
use crate::workspace::View;

/// How deep to look for the repositories of submodules, whose names may hold slashes.
const MODULE_DEPTH: usize = 8;

/// If the workspace is a linked worktree or a submodule, shows the repository that it belongs to.
/// A `.git` file can name any folder, so that folder has to name the workspace in return. One that
/// lies in the workspace is guarded as a `.git` is.
pub(super) fn reveal_shared(layout: &mut Layout, root: &Path) {
    let named = |folder: &Path, file: &str, prefix: &str| {
        let file = Some(folder.join(file)).filter(|file| file.is_file())?;
        let text = fs::read_to_string(file).ok()?;
        let path = text.lines().find_map(|line| line.trim().strip_prefix(prefix))?;
        Some(folder.join(path.trim()))
    };
    let is = |path: Option<PathBuf>, wanted: &Path| {
        path.and_then(|path| fs::canonicalize(path).ok()).is_some_and(|real| real == wanted)
    };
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
    if is(named(&own, "gitdir", ""), &root.join(".git"))
        || is(named(&own, "config", "worktree ="), root)
    {
        for folder in named(&own, "commondir", "").iter().chain([&own]) {
            layout.reveal(folder);
            if let Ok(real) = fs::canonicalize(folder) {
                hide_credentials(layout, &real);
            }
        }
    }
}

/// If the workspace is a subfolder of a repository that can be seen, treats that one's `.git` as
/// the workspace's own would be. A hidden one stays so, since it holds far more than the workspace.
pub(super) fn guard_enclosing(layout: &mut Layout, root: &Path) {
    let top = root.ancestors().find(|folder| folder.join(".git").exists());
    if let Some(top) = top.filter(|&top| top != root && layout.shows(top))
        && let Ok(real) = fs::canonicalize(top.join(".git"))
    {
        layout.protect(&real);
        reveal_shared(layout, top);
        hide_credentials(layout, &real);
    }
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
    type Question = (Vec<String>, Vec<FileStamp>);
    static LAST: Mutex<Option<(Question, Vec<String>)>> = Mutex::new(None);

    let (root, now) = (view.workspace.root(), SystemTime::now());
    // The index of a repository above the workspace, or behind a `.git` file, is not watched.
    let indexes = repositories.iter().map(PathBuf::as_path).chain([Path::new(".git")]);
    let stamps = indexes.map(|path| {
        FileStamp::at(&root.join(path).join("index")).filter(|stamp| stamp.is_reliable(now))
    });
    let question = stamps.collect::<Option<Vec<FileStamp>>>().map(|stamps| (names.clone(), stamps));
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, answer)) = last.as_ref().filter(|(asked, _)| Some(asked) == question.as_ref()) {
        return answer.clone();
    }
    let answer = git::tracked_among(state, view, &names).ok();
    *last = question.zip(answer.clone());
    answer.unwrap_or_default()
}
