//! What a command did to `HEAD`, refs, the stash and the index, in git's terms and not as files.
//!
//! So it holds however git stores them, and stays true when the person's git packs refs or
//! refreshes the index. This is only the data: `git` works one out and lands it.

mod describe;
mod repository;
mod values;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{Code, Digest, Result};
pub(crate) use repository::{RepositoryChange, is_incidental};
pub(crate) use values::{
    ByteString, Commit, GitDirFile, GitDirFileKind, Head, IndexEntry, Move, StashEntry,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GitChange {
    /// By the workspace folder in which git finds each; empty for the workspace itself.
    pub repositories: BTreeMap<String, RepositoryChange>,
}

impl GitChange {
    /// Whether there is nothing to judge or undo. It may still add objects, or set `ORIG_HEAD`.
    pub(crate) fn is_empty(&self) -> bool {
        self.repositories.values().all(RepositoryChange::is_empty)
    }

    /// Why this is a control change, if it is: it would steer the person's git, or hide something from it.
    pub(crate) fn control_reason(&self) -> Option<String> {
        self.repositories.values().find_map(RepositoryChange::control_reason)
    }

    /// The objects in the content store that landing it needs, in either direction.
    pub(crate) fn content(&self) -> Vec<Digest> {
        let stored =
            self.repositories.values().flat_map(|one| one.packs.iter().chain(&one.lfs_objects));
        stored.map(|(digest, _)| *digest).collect()
    }

    #[must_use]
    pub(crate) fn reversed(&self) -> Self {
        let all = self.repositories.iter();
        Self { repositories: all.map(|(folder, one)| (folder.clone(), one.reversed())).collect() }
    }

    /// Both as one change. It is a conflict if something else moved the same thing in between,
    /// since the sum would take that back too.
    pub(crate) fn followed_by(&self, later: &Self) -> Result<Self> {
        let mut sum = self.clone();
        for (folder, later) in &later.repositories {
            sum.repositories.entry(folder.clone()).or_default().append(later).map_err(|what| {
                Code::Conflict.error(format!(
                    "Something else changed {what} in git between these changes, so they cannot \
                     be taken as one. Nothing was changed."
                ))
            })?;
        }
        Ok(sum)
    }

    /// The line of [`Self::describe`] that says most: a commit's, if one comes or goes.
    pub(crate) fn headline(&self) -> Option<String> {
        let lines = self.describe();
        let mut commits = lines.iter().filter(|line| describe::is_about_a_commit(line));
        match (commits.next(), commits.next()) {
            (Some(first), Some(_)) => Some(format!("{first} (and other commits come or go)")),
            (Some(only), None) => Some(only.clone()),
            // The lines of another repository are indented under a heading.
            (None, _) => match lines.get(1).and_then(|line| line.strip_prefix("  ")) {
                Some(first) if !self.changes_own_repository() => {
                    Some(format!("{} {first}", lines[0]))
                }
                _ => lines.first().cloned(),
            },
        }
    }

    fn changes_own_repository(&self) -> bool {
        self.repositories.get("").is_some_and(|own| !own.is_empty())
    }

    /// Lines for a person. They hold text from the command, which the caller must escape.
    pub(crate) fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (folder, repository) in self.repositories.iter().filter(|(_, one)| !one.is_empty()) {
            if folder.is_empty() {
                lines.extend(describe::lines(repository));
            } else {
                lines.push(format!("In the repository {folder}:"));
                lines.extend(describe::lines(repository).iter().map(|line| format!("  {line}")));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moving_main(before: &str, after: &str) -> GitChange {
        let main = Move { before: Some(before.to_owned()), after: Some(after.to_owned()) };
        let refs = [("refs/heads/main".to_owned(), main)].into();
        let repository = RepositoryChange { refs, ..RepositoryChange::default() };
        GitChange { repositories: [(String::new(), repository)].into() }
    }

    #[test]
    fn the_headline_of_another_repository_says_what_changed_there() {
        let repository = moving_main("a", "b").repositories.remove("").unwrap();
        let change = GitChange { repositories: [("lib".to_owned(), repository)].into() };
        assert_eq!(
            change.headline().unwrap(),
            "In the repository lib: Move branch main from a to b"
        );
    }

    #[test]
    fn changes_add_up_only_if_nothing_came_between() {
        let first = moving_main("a", "b");
        let sum = first.followed_by(&moving_main("b", "c")).unwrap();
        assert_eq!(sum.describe(), ["Move branch main from a to c"]);
        assert!(sum.followed_by(&sum.reversed()).unwrap().is_empty());
        assert_eq!(first.followed_by(&moving_main("x", "c")).unwrap_err().code, Code::Conflict);
    }
}
