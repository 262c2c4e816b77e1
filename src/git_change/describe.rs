//! Says what a change to one repository does, in git's own words.

use super::repository::{RepositoryChange, is_incidental, is_link, is_routine};
use super::values::{Commit, GitDirFile, GitDirFileKind, Head, IndexEntry, Move};

/// The most lines of one kind. The rest are counted.
const MOST_LISTED: usize = 100;
const ADD_COMMIT: &str = "Add commit";
const DROP_COMMIT: &str = "Drop commit";

pub(super) fn is_about_a_commit(line: &str) -> bool {
    line.starts_with(ADD_COMMIT) || line.starts_with(DROP_COMMIT)
}

pub(super) fn lines(change: &RepositoryChange) -> Vec<String> {
    let mut lines = Vec::new();
    let refs = change.refs.iter().filter(|(name, _)| name.starts_with("refs/"));
    lines.extend(bounded(refs.map(|(name, value)| reference(name, value)).collect()));
    if let Some(Move { before, after }) = &change.head
        && (before.branch != after.branch || after.branch.is_none() && before != after)
    {
        lines.push(format!("Switch from {} to {}", place(before), place(after)));
    }
    lines.extend(change.commits.after.iter().flat_map(|one| commit(ADD_COMMIT, one)));
    lines.extend(change.commits.before.iter().flat_map(|one| commit(DROP_COMMIT, one)));
    if let Some(Move { before, after }) = &change.stash {
        for (verb, side, other) in [("Drop stash", before, after), ("Add stash", after, before)] {
            let own = side.iter().filter(|entry| !other.contains(entry));
            lines.extend(own.map(|entry| format!("{verb} {:.7} {}", entry.id, entry.message)));
        }
    }
    lines.extend(index(change));
    for (name, value) in change.refs.iter().filter(|(name, _)| !name.starts_with("refs/")) {
        if !is_incidental(name) {
            lines.push(format!("{} {name}", if value.after.is_some() { "Set" } else { "Remove" }));
        }
    }
    for (name, file) in change
        .git_dir_files
        .iter()
        .filter(|(name, file)| !is_incidental(name) || is_link(&file.after))
    {
        lines.extend(git_dir_file(name, file));
    }
    lines
}

fn reference(name: &str, Move { before, after }: &Move<Option<String>>) -> String {
    let kinds =
        [("refs/heads/", "branch"), ("refs/tags/", "tag"), ("refs/remotes/", "remote branch")];
    let known = kinds.iter().find_map(|(prefix, kind)| Some((*kind, name.strip_prefix(prefix)?)));
    let (kind, name) = known.unwrap_or(("ref", name));
    let short = |value: &String| match value.strip_prefix("ref: ") {
        Some(target) => target.to_owned(),
        None => format!("{value:.7}"),
    };
    match (before.as_ref().map(short), after.as_ref().map(short)) {
        (Some(before), Some(after)) => format!("Move {kind} {name} from {before} to {after}"),
        (None, after) => format!("Create {kind} {name} at {}", after.unwrap_or_default()),
        (Some(before), None) => format!("Delete {kind} {name}, which was at {before}"),
    }
}

fn place(head: &Head) -> String {
    match head.branch {
        Some(_) => format!("branch {}", head.name()),
        None => format!("detached HEAD {:.7}", head.name()),
    }
}

/// A file that can steer git is shown with every line that changes.
fn git_dir_file(name: &str, Move { before, after }: &Move<Option<GitDirFile>>) -> Vec<String> {
    let mut lines = vec![match after {
        None => format!("Remove .git/{name}"),
        Some(GitDirFile { kind: GitDirFileKind::Executable, .. }) => {
            format!("Write .git/{name}, as an executable")
        }
        Some(GitDirFile { kind: GitDirFileKind::Link, bytes }) => {
            format!("Make .git/{name} a link to {bytes}")
        }
        Some(_) => format!("Write .git/{name}"),
    }];
    if !is_routine(name) && !is_link(after) {
        let text = |side: &Option<GitDirFile>| {
            side.as_ref().map(|file| file.bytes.to_string()).unwrap_or_default()
        };
        let (old, new) = (text(before), text(after));
        let patch =
            diffy::DiffOptions::new().set_context_len(1).create_patch(&old, &new).to_string();
        lines.extend(patch.lines().skip(2).map(|line| format!("    {line}")));
    }
    lines
}

fn commit(verb: &str, commit: &Commit) -> Vec<String> {
    let mut lines = vec![format!("{verb} {}", commit.title)];
    lines.extend(commit.files.iter().map(|file| format!("    {file}")));
    lines
}

fn index(change: &RepositoryChange) -> Vec<String> {
    let head_moves = change.head.as_ref().is_some_and(|h| h.before.commit != h.after.commit);
    let (mut lines, mut following_head) = (Vec::new(), 0);
    for (path, Move { before, after }) in &change.index {
        let is_staged = change.staged.after.contains(path);
        let verb = match after.as_slice() {
            [IndexEntry { skip_worktree: true, .. }] => "Mark as skip-worktree",
            [IndexEntry { assume_unchanged: true, .. }] => "Mark as assume-unchanged",
            [IndexEntry { intent_to_add: true, .. }] => "Mark as to be added",
            [IndexEntry { stage: 1.., .. }, ..] => "Mark as in conflict",
            _ if !is_staged && head_moves => {
                following_head += 1;
                continue;
            }
            _ if !is_staged && change.staged.before.contains(path) => "Unstage",
            [] => "Stage the deletion of",
            _ if before.is_empty() => "Stage the new file",
            _ => "Stage",
        };
        lines.push(format!("{verb} {path}"));
    }
    let mut lines = bounded(lines);
    match following_head {
        0 => {}
        1 => lines.push("Update 1 index entry to match HEAD".into()),
        many => lines.push(format!("Update {many} index entries to match HEAD")),
    }
    lines
}

fn bounded(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_LISTED {
        let rest = lines.split_off(MOST_LISTED).len();
        lines.push(format!("and {rest} more"));
    }
    lines
}
