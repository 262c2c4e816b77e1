//! The change to one repository.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::values::{
    ByteString, Commit, GitDirFile, GitDirFileKind, Head, IndexEntry, Move, StashEntry,
};
use crate::base::{Digest, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RepositoryChange {
    /// Present whenever the change depends on `HEAD`, even if both sides are the same.
    pub head: Option<Move<Head>>,
    /// By full name. A value is an object id, or `ref: NAME`.
    pub refs: BTreeMap<String, Move<Option<String>>>,
    /// Oldest first.
    pub stash: Option<Move<Vec<StashEntry>>>,
    /// By path from the top of the repository. A path in conflict has several entries.
    pub index: BTreeMap<ByteString, Move<Vec<IndexEntry>>>,
    /// Other files, such as `MERGE_MSG` and `config`, named from the shared git directory.
    #[serde(rename = "records")]
    pub git_dir_files: BTreeMap<String, Move<Option<GitDirFile>>>,
    /// Packs in the content store, with the objects that either side needs, and their sizes.
    pub packs: Vec<(Digest, u64)>,
    /// New objects of Git LFS, in the content store.
    pub lfs_objects: Vec<(Digest, u64)>,
    pub reflog_message: String,
    /// For the description: the newest commits that only that side has.
    pub commits: Move<Vec<Commit>>,
    /// For the description: the paths of `index` that differ from `HEAD` on that side.
    pub staged: Move<BTreeSet<ByteString>>,
}

/// Whether a ref or file is one that any later git command overwrites, so that its value
/// neither makes a conflict nor is a change by itself.
pub(crate) fn is_incidental(name: &str) -> bool {
    matches!(in_worktree(name), "ORIG_HEAD" | "AUTO_MERGE" | "COMMIT_EDITMSG" | "FETCH_HEAD")
}

/// Whether a file is one that git's commands keep about themselves. Any other can steer git.
pub(super) fn is_routine(name: &str) -> bool {
    let of_a_merge = ["MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_RR", "SQUASH_MSG"];
    is_incidental(name) || of_a_merge.contains(&in_worktree(name))
}

pub(super) fn is_link(file: &Option<GitDirFile>) -> bool {
    file.as_ref().is_some_and(|file| file.kind == GitDirFileKind::Link)
}

/// A file's name without the folder of the linked worktree that it belongs to.
fn in_worktree(name: &str) -> &str {
    let linked = name.strip_prefix("worktrees/").and_then(|rest| rest.split_once('/'));
    linked.map_or(name, |(_, own)| own)
}

impl RepositoryChange {
    pub(crate) fn is_empty(&self) -> bool {
        self.head.as_ref().is_none_or(|head| !head.is_change())
            && self.stash.is_none()
            && self.index.is_empty()
            && self.refs.keys().all(|name| is_incidental(name))
            && self
                .git_dir_files
                .iter()
                .all(|(name, file)| is_incidental(name) && !is_link(&file.after))
    }

    pub(super) fn control_reason(&self) -> Option<String> {
        if let Some(name) = self.refs.keys().find(|name| name.starts_with("refs/replace/")) {
            return Some(format!("{name} makes git show one object in place of another."));
        }
        if let Some(name) = self
            .git_dir_files
            .iter()
            .find(|(name, file)| !is_routine(name) || is_link(&file.after))
            .map(|(name, _)| name)
        {
            return Some(format!(".git/{name} controls what git does."));
        }
        let is_gitlink = |entries: &[IndexEntry]| entries.iter().any(IndexEntry::is_gitlink);
        let hides = |Move { before, after }: &Move<Vec<IndexEntry>>| {
            after.iter().any(|entry| entry.skip_worktree || entry.assume_unchanged)
                || is_gitlink(after) && !is_gitlink(before)
        };
        let (path, _) = self.index.iter().find(|(_, entries)| hides(entries))?;
        Some(format!("The index entry of {path} hides its changes from git."))
    }

    pub(crate) fn reversed(&self) -> Self {
        fn each<K: Clone + Ord, T: Clone>(all: &BTreeMap<K, Move<T>>) -> BTreeMap<K, Move<T>> {
            all.iter().map(|(key, one)| (key.clone(), one.reversed())).collect()
        }
        Self {
            head: self.head.as_ref().map(Move::reversed),
            refs: each(&self.refs),
            stash: self.stash.as_ref().map(Move::reversed),
            index: each(&self.index),
            git_dir_files: each(&self.git_dir_files),
            packs: self.packs.clone(),
            lfs_objects: self.lfs_objects.clone(),
            reflog_message: match self.reflog_message.strip_prefix("undo: ") {
                Some(original) => original.to_owned(),
                None => format!("undo: {}", self.reflog_message),
            },
            commits: self.commits.reversed(),
            staged: self.staged.reversed(),
        }
    }

    /// Takes out of a linked worktree's change what it does to the repository as a whole. That
    /// worktree's own files are those under `own_prefix`.
    pub(crate) fn take_shared(&mut self, own_prefix: &str) -> Self {
        let is_shared_ref = |name: &str| {
            let own = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];
            name.starts_with("refs/") && !own.iter().any(|prefix| name.starts_with(prefix))
        };
        let files = self.git_dir_files.extract_if(.., |name, _| !name.starts_with(own_prefix));
        Self {
            refs: self.refs.extract_if(.., |name, _| is_shared_ref(name)).collect(),
            stash: self.stash.take(),
            git_dir_files: files.collect(),
            packs: take(&mut self.packs),
            lfs_objects: take(&mut self.lfs_objects),
            reflog_message: take(&mut self.reflog_message),
            commits: take(&mut self.commits),
            ..Self::default()
        }
    }

    /// Fails with the name of what does not join up.
    pub(super) fn append(&mut self, later: &Self) -> Result<(), String> {
        for path in later.index.keys() {
            if !self.index.contains_key(path) && later.staged.before.contains(path) {
                self.staged.before.insert(path.clone());
            }
            self.staged.after.remove(path);
        }
        self.staged.after.extend(later.staged.after.iter().cloned());
        append_one(&mut self.head, &later.head, "HEAD")?;
        append_one(&mut self.stash, &later.stash, "the stash")?;
        self.stash.take_if(|stash| !stash.is_change());
        append_all(&mut self.refs, &later.refs, |name| is_incidental(name))?;
        append_all(&mut self.git_dir_files, &later.git_dir_files, |name| is_incidental(name))?;
        append_all(&mut self.index, &later.index, |_| false)?;
        self.packs.extend(&later.packs);
        self.lfs_objects.extend(&later.lfs_objects);
        self.reflog_message.clone_from(&later.reflog_message);
        let Move { before, after } = &mut self.commits;
        before.extend(later.commits.before.iter().cloned());
        after.splice(..0, later.commits.after.iter().cloned());
        let on_both: Vec<Commit> = after.iter().filter(|c| before.contains(c)).cloned().collect();
        before.retain(|commit| !on_both.contains(commit));
        after.retain(|commit| !on_both.contains(commit));
        Ok(())
    }
}

fn append_one<T: Clone + PartialEq>(
    sum: &mut Option<Move<T>>,
    later: &Option<Move<T>>,
    name: &str,
) -> Result<(), String> {
    match (sum.as_mut(), later) {
        (_, None) => {}
        (None, _) => sum.clone_from(later),
        (Some(sum), Some(later)) if sum.after == later.before => sum.after = later.after.clone(),
        _ => return Err(name.to_owned()),
    }
    Ok(())
}

fn append_all<K: Clone + Ord + ToString, T: Clone + PartialEq>(
    sum: &mut BTreeMap<K, Move<T>>,
    later: &BTreeMap<K, Move<T>>,
    may_differ: impl Fn(&K) -> bool,
) -> Result<(), String> {
    for (key, later) in later {
        match sum.get_mut(key) {
            None => drop(sum.insert(key.clone(), later.clone())),
            Some(sum) if sum.after == later.before || may_differ(key) => {
                sum.after = later.after.clone();
            }
            Some(_) => return Err(key.to_string()),
        }
    }
    sum.retain(|_, one| one.is_change());
    Ok(())
}
