//! Turns two states of a repository into the change between them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::context::{GitContext, lines};
use super::entries::IndexMoves;
use super::scratch::ScratchGitDir;
use super::state::{RefState, is_object_id};
use crate::base::Result;
use crate::git::sink::Records;
use crate::git_change::{ByteString, Commit, IndexEntry, Move, RepositoryChange};

const MOST_COMMITS: usize = 20;
const MOST_FILES_OF_A_COMMIT: usize = 50;
/// With more paths than this, git lists a whole tree rather than take them as arguments.
const MOST_PATH_ARGUMENTS: usize = 100;

/// The keys whose values differ.
pub(super) fn moves<T: Clone + PartialEq>(
    before: &BTreeMap<String, T>,
    after: &BTreeMap<String, T>,
) -> BTreeMap<String, Move<Option<T>>> {
    let differing =
        before.keys().chain(after.keys()).filter(|key| before.get(*key) != after.get(*key));
    let one = |key| Move { before: before.get(key).cloned(), after: after.get(key).cloned() };
    differing.map(|key| (key.clone(), one(key))).collect()
}

/// The change with no other files, description or objects yet.
pub(super) fn between(states: &Move<&RefState>, index: IndexMoves) -> RepositoryChange {
    let Move { before, after } = states;
    let head = Move { before: before.head.clone(), after: after.head.clone() };
    let stash = Move { before: before.stash.clone(), after: after.stash.clone() };
    RepositoryChange {
        head: Some(head).filter(|head| head.is_change() || !index.is_empty()),
        refs: moves(&before.refs, &after.refs),
        stash: Some(stash).filter(Move::is_change),
        index,
        ..RepositoryChange::default()
    }
}

/// Adds which commits come and go, and what is staged on either side.
pub(super) fn describe(
    context: &GitContext,
    scratch: &ScratchGitDir,
    states: &Move<&RefState>,
    change: &mut RepositoryChange,
) -> Result<()> {
    let back = change.reversed();
    change.commits = Move {
        before: new_commits(context, scratch, &back, states.after)?,
        after: new_commits(context, scratch, change, states.before)?,
    };
    change.staged = Move {
        before: staged_paths(context, scratch, &back)?,
        after: staged_paths(context, scratch, change)?,
    };
    Ok(())
}

/// Where the refs and `HEAD` that move come to point.
pub(super) fn new_tips(change: &RepositoryChange) -> Vec<&str> {
    let refs = change.refs.iter().filter(|(name, _)| name.starts_with("refs/"));
    let head = change.head.iter().filter(|head| head.is_change()).map(|head| &head.after.commit);
    let values = refs.map(|(_, value)| &value.after).chain(head).flatten();
    values.map(String::as_str).filter(|value| is_object_id(value)).collect()
}

/// The input for `--stdin` that selects what `wanted` reaches and `known` does not.
pub(super) fn range<'a>(wanted: &[&str], known: impl Iterator<Item = &'a str>) -> String {
    lines(wanted) + &lines(known.map(|id| format!("^{id}")))
}

fn new_commits(
    context: &GitContext,
    scratch: &ScratchGitDir,
    change: &RepositoryChange,
    before: &RefState,
) -> Result<Vec<Commit>> {
    let mut tips = new_tips(change);
    tips.retain(|tip| before.tips().all(|known| known != *tip));
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    let most = format!("--max-count={}", MOST_COMMITS + 1);
    // A partial clone may lack the trees, and then the subjects must do.
    let files = if scratch.is_partial_clone { "--no-patch" } else { "--name-status" };
    let options =
        ["log", "--format=%x00%h %s", files, "--no-renames", &most, "--ignore-missing", "--stdin"];
    let mut commits: Vec<(Commit, usize)> = Vec::new();
    let add = |line: &[u8]| {
        let line = format!("{:.300}", String::from_utf8_lossy(line));
        if let Some(title) = line.strip_prefix('\0') {
            commits.push((Commit { title: title.into(), files: Vec::new() }, 0));
        } else if let Some((commit, unlisted)) = commits.last_mut().filter(|_| !line.is_empty()) {
            if commit.files.len() < MOST_FILES_OF_A_COMMIT {
                commit.files.push(line.replacen('\t', " ", 1));
            } else {
                *unlisted += 1;
            }
        }
        true
    };
    let log = scratch.git(options).input(range(&tips, before.tips()));
    log.run(&mut Records::new(b'\n', add), context.cancel)?;
    for (commit, unlisted) in commits.iter_mut().filter(|(_, unlisted)| *unlisted > 0) {
        commit.files.push(format!("and {unlisted} more files"));
    }
    if let Some((last, _)) = commits.get_mut(MOST_COMMITS) {
        last.title += ", and any before it";
    }
    Ok(commits.into_iter().map(|(commit, _)| commit).collect())
}

/// The paths of the change whose new index entry is not what the new `HEAD` has.
fn staged_paths(
    context: &GitContext,
    scratch: &ScratchGitDir,
    change: &RepositoryChange,
) -> Result<BTreeSet<ByteString>> {
    let mut committed = HashMap::new();
    let head = change.head.as_ref().and_then(|head| head.after.commit.as_deref());
    if let Some(head) = head.filter(|_| !change.index.is_empty()) {
        let names = change.index.keys().map(|path| str::from_utf8(&path.0).ok());
        let names =
            names.collect::<Option<Vec<_>>>().filter(|all| all.len() <= MOST_PATH_ARGUMENTS);
        let list = scratch.git(["ls-tree", "-r", "-z", "--full-tree", head, "--"]);
        // It prints `MODE TYPE ID<tab>PATH`.
        list.args(names.unwrap_or_default()).records(context.cancel, |record| {
            if let Some(tab) = memchr::memchr(b'\t', record) {
                let path = ByteString(record[tab + 1..].to_vec());
                if change.index.contains_key(&path) {
                    committed.insert(path.0, String::from_utf8_lossy(&record[..tab]).into_owned());
                }
            }
            true
        })?;
    }
    let is_committed =
        |path: &ByteString, entries: &[IndexEntry]| match (entries, committed.get(&path.0)) {
            ([], None) => true,
            ([IndexEntry { mode, id, stage: 0, .. }], Some(listed)) => {
                listed.starts_with(&format!("{mode:o} ")) && listed.ends_with(id)
            }
            _ => false,
        };
    let staged = change.index.iter().filter(|(path, entries)| !is_committed(path, &entries.after));
    Ok(staged.map(|(path, _)| path.clone()).collect())
}
