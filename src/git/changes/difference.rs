//! What has changed in the workspace's repositories between two baselines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::baseline::{GitBaseline, RepositoryBaseline};
use super::context::{GitContext, label};
use super::scratch::ScratchGitDir;
use super::{compare, objects};
use crate::base::{Code, Result};
use crate::git_change::{GitChange, Move, RepositoryChange};
use crate::store::Hold;

/// Refs that say where another repository stands, which no undo here changes.
pub(super) const REMOTE_REFS: [&str; 2] = ["refs/remotes/", "refs/prefetch/"];

impl GitBaseline {
    /// The change from this to `after`, and what that leaves out. `more_objects` gives a folder of
    /// objects that a repository may have lost since, by whether they are SHA-256 ones.
    pub(super) fn change_to(
        &self,
        after: &Self,
        context: &GitContext,
        more_objects: impl Fn(bool) -> PathBuf,
        hold: &Hold,
    ) -> Result<(GitChange, Vec<String>)> {
        let (mut change, mut not_covered) = (GitChange::default(), Vec::new());
        let every = [self, after]
            .into_iter()
            .flat_map(|all| all.repositories.keys().chain(all.unreadable.keys()));
        for folder in every.collect::<BTreeSet<_>>() {
            let name = label(folder);
            let was_unreadable = self.unreadable.get(folder);
            match (self.repositories.get(folder), after.repositories.get(folder)) {
                (Some(old), Some(new)) if old == new => {}
                (Some(old), Some(new)) => {
                    let more = more_objects(old.location.is_sha256);
                    match old.change_to(new, context, more, hold, &mut not_covered) {
                        Ok(one) if one.is_empty() => {}
                        Ok(one) => drop(change.repositories.insert(folder.clone(), one)),
                        Err(error) if error.code == Code::Cancelled => return Err(error),
                        Err(error) => not_covered.push(format!("{name}: {}", error.message)),
                    }
                }
                (Some(_), None) => {
                    not_covered.push(format!("{name}: the repository was deleted or damaged"))
                }
                _ if was_unreadable == after.unreadable.get(folder) && was_unreadable.is_some() => {
                }
                _ if was_unreadable.is_some() => {
                    not_covered.push(format!("{name}: git could not read it"))
                }
                _ => not_covered.push(format!("{name}: a new repository, which undo leaves")),
            }
        }
        self.assign_shared(&mut change);
        Ok((change, not_covered))
    }

    /// Worktrees of one repository each see what happens to the refs and files that they share. This
    /// leaves each such move to one of them: a branch to the one that has it checked out.
    pub(super) fn assign_shared(&self, change: &mut GitChange) {
        let common_dir =
            |folder: &String| self.repositories.get(folder).map(|one| &one.location.common_dir);
        let mut assigned: BTreeMap<String, RepositoryChange> = BTreeMap::new();
        for (folder, mut later) in std::mem::take(&mut change.repositories) {
            for (_, earlier) in
                assigned.iter_mut().filter(|(other, _)| common_dir(other) == common_dir(&folder))
            {
                let own =
                    later.head.iter().flat_map(|head| [&head.before.branch, &head.after.branch]);
                for name in own.flatten().filter(|name| later.refs.contains_key(*name)) {
                    earlier.refs.remove(name);
                }
                later.refs.retain(|name, value| {
                    !name.starts_with("refs/") || earlier.refs.get(name) != Some(value)
                });
                later.git_dir_files.retain(|name, _| !earlier.git_dir_files.contains_key(name));
                later.stash.take_if(|_| earlier.stash.is_some());
                later.commits.after.retain(|commit| !earlier.commits.after.contains(commit));
                later.commits.before.retain(|commit| !earlier.commits.before.contains(commit));
            }
            assigned.insert(folder, later);
        }
        change.repositories = assigned;
    }
}

impl RepositoryBaseline {
    fn change_to(
        &self,
        after: &Self,
        context: &GitContext,
        more_objects: PathBuf,
        hold: &Hold,
        not_covered: &mut Vec<String>,
    ) -> Result<RepositoryChange> {
        let (old, new) = (self.state(hold)?, after.state(hold)?);
        let unkept = compare::moves(&old.unkept, &new.unkept);
        not_covered.extend(unkept.keys().map(|name| format!(".git/{name}: too large")));
        let mut index = BTreeMap::new();
        if self.index != after.index {
            index = self.entries(hold)?.moves_to(&after.entries(hold)?);
        }
        let states = Move { before: &old.refs, after: &new.refs };
        let mut change = compare::between(&states, index);
        change.refs.retain(|name, _| !REMOTE_REFS.iter().any(|prefix| name.starts_with(prefix)));
        change.git_dir_files = compare::moves(&old.git_dir_files, &new.git_dir_files);
        change.git_dir_files.retain(|name, _| !unkept.contains_key(name));
        if !change.is_empty() {
            let scratch = ScratchGitDir::over(context, &after.location, Some(more_objects))?;
            compare::describe(context, &scratch, &states, &mut change)?;
            let back =
                objects::keep_needed(context, &scratch, &change.reversed(), &new.refs, hold)?;
            let forth = objects::keep_needed(context, &scratch, &change, &old.refs, hold)?;
            change.packs.extend(back.into_iter().chain(forth));
        }
        Ok(change)
    }
}
