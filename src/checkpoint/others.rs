//! Takes out of the difference between two checkpoints what is known not to be the command's work.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use super::storage::linked_objects;
use crate::base::{Cancel, Result};
use crate::change::{CommandChange, Node, PathChange, merge_files};
use crate::git::{GitBaseline, IndexedFiles};
use crate::git_change::{ByteString, GitChange};
use crate::journal::{LeftByChanges, PathSides};
use crate::store::{Content, Hold};
use crate::sys::tree;
use crate::workspace::{View, parent_folders};

/// Takes out what the changes that were journaled while the command ran have done.
pub(super) fn remove_journaled(made: &mut CommandChange, journaled: &LeftByChanges) {
    for entry in &mut made.entries {
        if let Some(steps) = journaled.files.get(&entry.path)
            && !remove_steps(entry, steps)
        {
            let path = &entry.path;
            made.not_covered.push(format!("{path}: it changed between two other changes to it"));
        }
    }
    let Some(whole) = made.git.take() else { return };
    let mut theirs = journaled.git.iter().rev().map(GitChange::reversed).chain([whole.clone()]);
    let own = theirs.try_fold(GitChange::default(), |sum, next| sum.followed_by(&next));
    made.git = Some(own.unwrap_or(whole)).filter(|own| !own.is_empty());
}

/// False if something that the command may have written is then in no change.
fn remove_steps(entry: &mut PathChange, steps: &[PathSides]) -> bool {
    // One that was journaled late may have been made before the command started.
    let earlier = steps.iter().rposition(|step| is_same(&step.after, &entry.before));
    let own_steps = &steps[earlier.map_or(0, |last| last + 1)..];
    let replay = |so_far: Node, step: &PathSides| {
        if is_same(&step.before, &so_far) {
            return Some(step.after.clone());
        }
        merge_files(&step.before, &so_far, &step.after)
    };
    let is_kept = |node: &Node| node.content().is_none_or(Content::is_kept);
    if let Some(without_command) = own_steps.iter().try_fold(entry.before.clone(), replay) {
        if is_same(&without_command, &entry.after) {
            entry.before = entry.after.clone();
        } else if is_kept(&without_command) {
            entry.before = without_command;
        }
        return true;
    }
    // Their edits overlap the command's, so only what it wrote before or after them can be told.
    let (Some(first), Some(last)) = (own_steps.first(), own_steps.last()) else { return true };
    match (is_same(&first.before, &entry.before), is_same(&last.after, &entry.after)) {
        (true, true) => entry.before = entry.after.clone(),
        (true, false) if is_kept(&last.after) => entry.before = last.after.clone(),
        (false, true) => entry.after = first.before.clone(),
        _ => return true,
    }
    own_steps.windows(2).all(|pair| is_same(&pair[0].after, &pair[1].before))
}

/// A new file's mode is known only once the umask has narrowed it.
fn is_same(journaled: &Node, seen: &Node) -> bool {
    match (journaled, seen) {
        (Node::File(a, given), Node::File(b, found)) => a == b && given.admits(*found),
        (Node::Folder(given), Node::Folder(found)) => given.admits(*found),
        _ => journaled == seen,
    }
}

/// For a command that could not write `.git`: what happened there is the person's work, and so
/// are the files that they checked out, staged or committed.
pub(super) fn remove_persons_git_work(
    made: &mut CommandChange,
    git_now: &GitBaseline,
    view: &View,
    hold: &Hold,
    cancel: &Cancel,
) -> Result<()> {
    let own_repository = made.git.take().and_then(|mut git| git.repositories.remove(""));
    let moved = own_repository.map(|repository| repository.index).filter(|it| !it.is_empty());
    let Some((moved, indexed)) = moved.and_then(|moved| Some((moved, IndexedFiles::read(view)?)))
    else {
        return Ok(());
    };
    let index_move =
        |entry: &PathChange| moved.get(&ByteString(indexed.name_of(entry.path.as_path())?));
    remove_where(made, |entry| {
        index_move(entry).is_some_and(|index_move| match entry.after {
            Node::Absent => index_move.after.is_empty(),
            _ => indexed.cover(entry.path.as_path()),
        })
    });
    // A file that has changed again since is taken back only as far as their git had it.
    let changed_again = made
        .entries
        .iter_mut()
        .filter(|entry| !entry.before.is_folder() && index_move(entry).is_some());
    let (blobs, mut entries): (Vec<_>, Vec<_>) = changed_again
        .filter_map(|entry| {
            let (blob, size) = indexed.last_seen_at(entry.path.as_path())?;
            Some((blob, (entry, size)))
        })
        .unzip();
    if blobs.is_empty() {
        return Ok(());
    }
    let linked = linked_objects(view);
    linked.update(git_now, cancel)?;
    linked.read(&blobs, view, cancel, |at, blob| {
        let ((entry, size), content) = (&mut entries[at], hold.add(blob, cancel)?);
        // With another size, git has converted it, and the blob is not what the file held.
        if content.size() == *size
            && let (Node::File(_, access), _) | (_, Node::File(_, access)) =
                (&entry.before, &entry.after)
        {
            entry.before = Node::File(content, *access);
            entry.secret = view.guards().is_secret(entry.path.as_str());
        }
        Ok(())
    })?;
    remove_what_is_no_longer_new(made);
    Ok(())
}

/// Removes the entries that change nothing, and the folders above a file that counts as old.
fn remove_what_is_no_longer_new(made: &mut CommandChange) {
    let files = made.entries.iter().filter(|entry| entry.before.content().is_some());
    let needed: HashSet<String> =
        files.flat_map(|entry| parent_folders(entry.path.as_str())).map(str::to_owned).collect();
    made.entries.retain(|entry| {
        entry.before != entry.after
            && (entry.before.is_folder() || !needed.contains(entry.path.as_str()))
    });
}

/// For a command that had surely ended by this time.
pub(super) fn remove_written_after(made: &mut CommandChange, end: SystemTime, view: &View) {
    let count = made.entries.len();
    remove_where(made, |entry| {
        let now = tree::status_at(view.workspace.dir(), entry.path.as_bytes());
        !entry.after.is_folder() && now.is_ok_and(|now| UNIX_EPOCH + now.stamp.changed() > end)
    });
    if made.entries.len() < count {
        made.not_covered.push("files that were saved after its server had died".into());
    }
}

/// Also removes the folders that came or went only for the sake of what is removed.
fn remove_where(made: &mut CommandChange, is_removed: impl Fn(&PathChange) -> bool) {
    let (removed, mut kept): (Vec<_>, Vec<_>) = made.entries.drain(..).partition(is_removed);
    let is_folder = |entry: &PathChange| entry.before.is_folder() || entry.after.is_folder();
    let folders_above = |entries: &[PathChange]| -> HashSet<String> {
        let files = entries.iter().filter(|entry| !is_folder(entry));
        files.flat_map(|entry| parent_folders(entry.path.as_str())).map(str::to_owned).collect()
    };
    let needless = &folders_above(&removed) - &folders_above(&kept);
    kept.retain(|entry| !(is_folder(entry) && needless.contains(entry.path.as_str())));
    made.entries = kept;
}
