//! Questions for the sandbox and for `doctor`.

use std::collections::BTreeMap;
use std::path::Path;

use super::new_repository::refuse_new_repository;
use super::place::QueryPlace;
use super::program::Program;
use crate::base::{Cancel, Result};
use crate::state::StateRoot;
use crate::workspace::{RelPath, View};

/// The version of git, provided that it is new enough.
pub(crate) fn version(view: &View) -> Result<String> {
    Program::find(view)?.version(view.workspace.root(), &Cancel::default())
}

/// Those of `paths` that are in the index of the repository that holds each. A repository that a
/// sandboxed command may have just made is an error: it could claim any file.
pub(crate) fn tracked_among(
    state: &StateRoot,
    view: &View,
    paths: &[String],
) -> Result<Vec<String>> {
    let mut by_repository: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for path in paths {
        let place =
            RelPath::parse(path).and_then(|path| QueryPlace::of(view.workspace.root(), path));
        if let Ok(QueryPlace { top, pathspec: Some(name), .. }) = place {
            by_repository.entry(top).or_default().insert(name.into_bytes(), path.clone());
        }
    }
    let mut found = Vec::new();
    for (top, mut sought) in by_repository {
        refuse_new_repository(state, view.workspace.root(), &top)?;
        found.extend(tracked(view, &top, None, move |name| sought.remove(name))?);
    }
    Ok(found)
}

/// The secret files in the index of the workspace's repository, and of each repository inside it.
pub(crate) fn tracked_secrets(view: &View) -> Result<Vec<String>> {
    let secrets_in = |folder| {
        let QueryPlace { top, pathspec, placement, .. } =
            QueryPlace::of(view.workspace.root(), folder)?;
        tracked(view, &top, pathspec, move |name| {
            Some(placement.shown(name)).filter(|path| view.guards().is_secret(path))
        })
    };
    let mut found = secrets_in(RelPath::root())?;
    let every_git = view.snapshot(&Cancel::default())?.guarded(&Cancel::default())?.git;
    let folders = every_git.iter().filter_map(|git| RelPath::parse(git.parent()?.to_str()?).ok());
    // Where git cannot read a `.git`, no command gets a secret out of it with git either.
    found.extend(folders.filter(|folder| !folder.is_root()).flat_map(secrets_in).flatten());
    Ok(found)
}

fn tracked(
    view: &View,
    top: &Path,
    pathspec: Option<String>,
    mut pick: impl FnMut(&[u8]) -> Option<String>,
) -> Result<Vec<String>> {
    let list = Program::find(view)?.git(top, ["ls-files", "--deduplicate", "-z", "--"]);
    let mut found = Vec::new();
    list.args(pathspec).records(&Cancel::default(), |name| {
        found.extend(pick(name));
        true
    })?;
    Ok(found)
}
