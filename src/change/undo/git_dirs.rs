//! Undoes a change that made or replaced a whole git directory.
//!
//! Such a change is recorded as files, and what later commands do there in git's terms. Taking the
//! latter back gives the same repository in other bytes: objects and reflogs stay, and the index is
//! written anew. So git is asked whether it is the same. If it is, the draft gets the files that the
//! change left, which also stands for the later changes, and from there they are undone like any.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::data::{RecordedEntry, UndoData};
use crate::base::Result;
use crate::change::Node;
use crate::change::draft::Draft;
use crate::git_change::{GitChange, RepositoryChange};
use crate::store::Content;
use crate::workspace::{RelPath, View, parent_folders};

/// A git directory at two moments. Files are named from that directory.
pub(crate) struct GitDirVersions<'a> {
    /// The directory that its worktrees share, relative to the workspace.
    pub common_dir: &'a str,
    /// `worktrees/NAME/` if it is a linked worktree's, or else empty.
    pub own_prefix: &'a str,
    pub now: &'a BTreeMap<String, Node>,
    /// What is to be taken back in it first.
    pub back: &'a RepositoryChange,
    pub left: &'a BTreeMap<String, Node>,
}

/// Names something that, with `back` made, would not be as it was `left`.
pub(crate) type FindGitDifference = fn(&GitDirVersions, &View) -> Result<Option<String>>;

pub(super) struct GitDirReset<'p, 'a> {
    pub view: &'a View,
    pub draft: &'p mut Draft<'a>,
    pub data: &'p UndoData<'p>,
    /// What the plan takes back in git's terms, in the order in which it would be made.
    pub git_steps: &'p mut Vec<GitChange>,
    pub find_difference: FindGitDifference,
}

impl GitDirReset<'_, '_> {
    /// Makes each git directory as the change left it, where that loses nothing. Of one that the
    /// change made and that has moved on since, it names what differs.
    pub(super) fn reset_all(&mut self) -> Result<Option<String>> {
        let in_git = self.data.paths().filter(|path| path.is_in_git());
        let folders: BTreeSet<&str> = in_git.flat_map(|p| parent_folders(p.as_str())).collect();
        let mut in_the_way = None;
        // A worktree's or a submodule's comes before the one that holds it.
        for folder in folders.into_iter().rev() {
            if self.is_git_dir(folder) {
                let difference = self.reset(folder)?;
                in_the_way = in_the_way.or(difference.map(|what| format!("In {folder}, {what}")));
            }
        }
        Ok(in_the_way)
    }

    fn is_git_dir(&mut self, folder: &str) -> bool {
        let mut has = |name| !self.look(&format!("{folder}/{name}")).is_absent();
        RelPath::parse_allowing_git(folder).is_ok_and(|path| path.is_in_git())
            && has("HEAD")
            && (has("objects") || has("commondir"))
    }

    fn look(&mut self, path: &str) -> Node {
        let found = RelPath::parse_allowing_git(path).and_then(|path| self.draft.get(&path));
        found.unwrap_or(Node::Absent)
    }

    fn reset(&mut self, git_dir: &str) -> Result<Option<String>> {
        let (data, prefix) = (self.data, format!("{git_dir}/"));
        let recorded: BTreeMap<&str, &RecordedEntry> = (data.entries().iter())
            .filter_map(|entry| Some((entry.path.as_str().strip_prefix(&prefix)?, entry)))
            .collect();
        let is_new = (data.entries().iter())
            .any(|entry| entry.path.as_str() == git_dir && !entry.before.is_folder());
        let is_inner =
            |name: &&str| matches!(name.split('/').next(), Some("worktrees" | "modules"));
        if !is_new && recorded.keys().all(is_inner) {
            return Ok(None);
        }
        let mut now = BTreeMap::new();
        self.list(git_dir, "", is_new, &mut now)?;
        // A replacement has no entry for what it left the same. A ref is hardly ever among that.
        let mut left = now.clone();
        left.retain(|name, node| {
            !is_new && name != "packed-refs" && (node.is_folder() || !name.starts_with("refs/"))
        });
        for (name, entry) in &recorded {
            let (after, found) = (data.after(entry)?, self.draft.get(&entry.path)?);
            let is_same = after.is_still(&found, Content::eq);
            let stays = is_same || after.is_absent() && found.is_folder();
            left.insert((*name).to_owned(), if stays { found.clone() } else { after });
            now.insert((*name).to_owned(), found);
        }
        let (common_dir, own_prefix) = match git_dir.rsplit_once("/worktrees/") {
            Some((common, _)) if now.contains_key("commondir") => {
                (common, &prefix[common.len() + 1..])
            }
            _ => (git_dir, ""),
        };
        let (other_steps, back) = self.split_steps(git_dir, common_dir, own_prefix)?;
        if now == left && back.is_empty() && other_steps.is_none() {
            return Ok(None);
        }
        let versions =
            GitDirVersions { common_dir, own_prefix, now: &now, back: &back, left: &left };
        match (self.find_difference)(&versions, self.view) {
            Ok(None) => {}
            // Its files are then undone one by one, if they can be.
            _ if !is_new => return Ok(None),
            Ok(difference) => return Ok(difference),
            Err(error) => return Ok(Some(format!("something that cannot be read ({error})"))),
        }
        for name in now.keys().filter(|name| now.get(*name) != left.get(*name)) {
            let path = RelPath::parse_allowing_git(&format!("{prefix}{name}"))?;
            self.draft.put(&path, left.get(name).cloned().unwrap_or(Node::Absent), None)?;
        }
        if let Some(steps) = other_steps {
            *self.git_steps = steps;
        }
        Ok(None)
    }

    /// Adds all that the draft has in the folder `under`, which is empty or ends with a slash.
    fn list(
        &mut self,
        git_dir: &str,
        under: &str,
        with_objects: bool,
        all: &mut BTreeMap<String, Node>,
    ) -> Result<()> {
        let folder = RelPath::parse_allowing_git(&format!("{git_dir}/{under}"))?;
        for child in self.draft.children(&folder)? {
            let node = self.draft.get(&RelPath::parse_allowing_git(&child)?)?;
            let name = &child[git_dir.len() + 1..];
            if node.is_folder() && (with_objects || name != "objects") {
                self.list(git_dir, &format!("{name}/"), with_objects, all)?;
            }
            all.insert(name.to_owned(), node);
        }
        Ok(())
    }

    /// The steps without what they do in `git_dir`, unless that is nothing, and the sum of that. What
    /// a linked worktree's steps do to its repository is left to the main worktree.
    fn split_steps(
        &mut self,
        git_dir: &str,
        common_dir: &str,
        own_prefix: &str,
    ) -> Result<(Option<Vec<GitChange>>, RepositoryChange)> {
        let mut folders: BTreeSet<String> =
            self.git_steps.iter().flat_map(|step| step.repositories.keys().cloned()).collect();
        folders.retain(|folder| self.git_dir_of(folder).is_some_and(|found| found == git_dir));
        let Some(folder) = folders.pop_first() else {
            return Ok((None, RepositoryChange::default()));
        };
        let only = |folder: &str, one| GitChange { repositories: [(folder.into(), one)].into() };
        let main_folder = common_dir.strip_suffix(".git").unwrap_or(common_dir);
        let (mut steps, mut sum) = (self.git_steps.clone(), GitChange::default());
        for step in &mut steps {
            let Some(mut own) = step.repositories.remove(&folder) else { continue };
            if !own_prefix.is_empty() {
                let shared = own.take_shared(own_prefix);
                *step = step.followed_by(&only(main_folder.trim_end_matches('/'), shared))?;
            }
            sum = sum.followed_by(&only(&folder, own))?;
        }
        Ok((Some(steps), sum.repositories.remove(&folder).unwrap_or_default()))
    }

    /// Where the draft has the git directory of the working tree in `folder`.
    fn git_dir_of(&mut self, folder: &str) -> Option<String> {
        let folder = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let Node::File(pointer, _) = self.look(&format!("{folder}.git")) else {
            return Some(format!("{folder}.git"));
        };
        let pointer = String::from_utf8(pointer.read().ok()?.into_owned()).ok()?;
        let target = pointer.strip_prefix("gitdir: ")?.trim_end();
        let path = match Path::new(target).strip_prefix(self.view.workspace.root()) {
            Ok(inside) => inside.to_str()?.to_owned(),
            Err(_) => format!("{folder}{target}"),
        };
        RelPath::parse_allowing_git(&path).ok().map(|path| path.to_string())
    }
}
