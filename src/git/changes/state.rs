//! `HEAD`, the refs and the stash of one repository at one moment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::context::lines;
use crate::base::{Cancel, Result};
use crate::git::process::GitInvocation;
use crate::git_change::{Head, StashEntry};

pub(super) const STASH: &str = "refs/stash";

/// The refs outside `refs/` that git's commands set, `HEAD` aside.
pub(super) const ROOT_REFS: [&str; 8] = [
    "AUTO_MERGE",
    "BISECT_EXPECTED_REV",
    "BISECT_HEAD",
    "CHERRY_PICK_HEAD",
    "MERGE_AUTOSTASH",
    "ORIG_HEAD",
    "REBASE_HEAD",
    "REVERT_HEAD",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RefState {
    pub head: Head,
    /// A value is an object id, or `ref: NAME`.
    pub refs: BTreeMap<String, String>,
    /// Oldest first.
    pub stash: Vec<StashEntry>,
}

impl RefState {
    /// `git` has no arguments yet.
    pub(super) fn read(git: &GitInvocation, cancel: &Cancel) -> Result<Self> {
        let mut state = Self::default();
        let list = git
            .clone()
            .args(["for-each-ref", "--format=%(refname) %(objectname) %(symref) %(HEAD)"]);
        for line in list.text(cancel)?.lines() {
            if let [name, id, target, mark, ..] = line.split(' ').collect::<Vec<_>>()[..] {
                let value =
                    if target.is_empty() { id.to_owned() } else { format!("ref: {target}") };
                state.refs.insert(name.to_owned(), value);
                if mark == "*" {
                    state.head.branch = Some(name.to_owned());
                }
            }
        }
        // Each line comes back as `ID NAME`, or as `NAME missing`.
        let names = ROOT_REFS.into_iter().chain(["HEAD"]).map(|name| format!("{name} {name}"));
        let lookup = git.clone().args(["cat-file", "--batch-check=%(objectname) %(rest)"]);
        for line in lookup.input(lines(names)).text(cancel)?.lines() {
            match line.split_once(' ') {
                Some((id, "HEAD")) => state.head.commit = Some(id.to_owned()),
                Some((id, name)) if ROOT_REFS.contains(&name) => {
                    state.refs.insert(name.to_owned(), id.to_owned());
                }
                _ => {}
            }
        }
        if state.head.commit.is_none() {
            let branch = git.clone().args(["symbolic-ref", "HEAD"]).text(cancel)?;
            state.head.branch = Some(branch.trim_end().to_owned());
        }
        if let Some(newest) = state.refs.remove(STASH) {
            state.stash = reflog(git, STASH, None, cancel)?;
            state.stash.reverse();
            if state.stash.last().is_none_or(|entry| entry.id != newest) {
                state.stash.push(StashEntry { id: newest, message: String::new() });
            }
        }
        Ok(state)
    }

    /// The objects that keep history alive, the stash aside.
    pub(super) fn tips(&self) -> impl Iterator<Item = &str> {
        let refs = self.refs.iter().filter(|(name, _)| name.starts_with("refs/"));
        let values = refs.map(|(_, value)| value).chain(&self.head.commit);
        values.map(String::as_str).filter(|value| is_object_id(value))
    }
}

pub(super) fn is_object_id(value: &str) -> bool {
    matches!(value.len(), 40 | 64) && value.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Newest first.
pub(super) fn reflog(
    git: &GitInvocation,
    name: &str,
    most: Option<usize>,
    cancel: &Cancel,
) -> Result<Vec<StashEntry>> {
    let log =
        git.clone().args(["log", "-g", "--no-show-signature", "--no-patch", "--format=%H %gs"]);
    let log = log.args(most.map(|most| format!("--max-count={most}"))).args([name, "--"]);
    let entry = |(id, message): (&str, &str)| StashEntry { id: id.into(), message: message.into() };
    Ok(log.text(cancel)?.lines().filter_map(|line| line.split_once(' ')).map(entry).collect())
}
