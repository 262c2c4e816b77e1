//! What must hold before any of a change is made, beside each thing being at its old value.

use std::fs::File;
use std::path::Path;

use super::context::{GitContext, failed};
use super::objects;
use super::paths::relative_name;
use super::scratch::ScratchGitDir;
use super::state::RefState;
use crate::base::{Code, Result};
use crate::change::Change;
use crate::git::location::GitLocation;
use crate::git_change::RepositoryChange;
use crate::store::Store;

/// Whether the change's files make, delete or replace the `.git` in `folder`.
pub(super) fn is_replaced_by(change: &Change, folder: &str) -> bool {
    let git = Path::new(folder).join(".git");
    change.changed_entries().any(|entry| {
        let inside = entry.path.as_path().strip_prefix(&git);
        inside.is_ok_and(|name| !name.starts_with("worktrees") && !name.starts_with("modules"))
    })
}

/// A branch that `remaining` would move or delete under a worktree that has no part in `change`.
pub(super) fn branch_checked_out_elsewhere(
    context: &GitContext,
    location: &GitLocation,
    now: &RefState,
    remaining: &RepositoryChange,
    change: &Change,
) -> Result<Option<String>> {
    let is_moved = |name: &str| {
        name.starts_with("refs/heads/")
            && now.head.branch.as_deref() != Some(name)
            && remaining.refs.get(name).is_some_and(|value| value.before.is_some())
    };
    if !location.common_dir.join("worktrees").is_dir()
        || !remaining.refs.keys().any(|name| is_moved(name))
    {
        return Ok(None);
    }
    let has_part = |folder: String| {
        let own = change.git().and_then(|git| git.repositories.get(&folder));
        own.is_some_and(|own| own.head.is_some()) || is_replaced_by(change, &folder)
    };
    let is_bystander = |top: &Path| {
        top.exists() && !relative_name(context.view.workspace.root(), top).is_some_and(has_part)
    };
    let list = ["for-each-ref", "--format=%(refname) %(worktreepath)", "refs/heads"];
    let listed = context.real_git(location)?.args(list).text(context.cancel)?;
    let mut branches = listed.lines().filter_map(|line| line.split_once(' '));
    let found = branches.find(|(name, top)| is_moved(name) && is_bystander(Path::new(top)));
    Ok(found.map(|(name, _)| name["refs/heads/".len()..].to_owned()))
}

/// Whether the repository and the change's own packs together have what `remaining` points to. The
/// packs leave out what a ref reached, and `git gc` removes that once the ref has gone.
pub(super) fn has_needed_objects(
    context: &GitContext,
    location: &GitLocation,
    now: &RefState,
    remaining: &RepositoryChange,
) -> Result<bool> {
    if objects::wanted(remaining).is_empty() {
        return Ok(true);
    }
    let scratch = ScratchGitDir::over(context, location, None)?;
    if let Some(shallow) = remaining.git_dir_files.get("shallow") {
        scratch.write("shallow", shallow.after.as_ref().map_or(&[][..], |file| &file.bytes.0))?;
    }
    let store = Store::new(context.view.workspace.state());
    for (number, &(digest, size)) in remaining.packs.iter().enumerate() {
        let path = scratch.path().join(format!("objects/pack/pack-{number}.pack"));
        let mut file = File::create(&path).map_err(failed("copy"))?;
        store.content(digest, size).copy_to(&mut file, failed("copy"))?;
        scratch.git(["index-pack"]).arg(path).text(context.cancel)?;
    }
    match objects::check_needed(context, &scratch, remaining, now) {
        Err(error) if error.code == Code::GitFailed => Ok(false),
        checked => checked.map(|()| true),
    }
}
