//! Turns two checkpoints into the parts of a change.

use std::collections::HashSet;

use super::manifest::{SavedAccess, SavedContent, SavedPath};
use super::storage::linked_objects;
use super::update::{Checkpoint, Update, workspace_owner};
use crate::base::{Cancel, Result};
use crate::change::{CommandChange, CommandOrigin, Node, PathChange};
use crate::store::{Content, Hold};
use crate::sys::replace::Access;
use crate::workspace::{RelPath, View};

pub(super) fn nothing(run: CommandOrigin) -> CommandChange {
    CommandChange {
        run,
        entries: Vec::new(),
        disposable: Vec::new(),
        staging: None,
        not_covered: Vec::new(),
        git: None,
    }
}

pub(super) fn between(
    run: CommandOrigin,
    before: &Checkpoint,
    update: &Update,
    view: &View,
    hold: &Hold,
    cancel: &Cancel,
) -> Result<CommandChange> {
    let (old, new, linked) = (&before.manifest, &update.checkpoint.manifest, linked_objects(view));
    let (mut git, not_covered) = linked.change_between(&old.git, &new.git, view, hold, cancel)?;
    for repository in git.repositories.values_mut() {
        repository.reflog_message = format!("{:.200}", run.command);
    }
    let mut made =
        CommandChange { git: Some(git).filter(|git| !git.is_empty()), not_covered, ..nothing(run) };
    let unreadable = update.unreadable.iter().map(|path| String::from_utf8_lossy(path));
    made.not_covered.extend(unreadable.map(|path| format!("{path}/: it could not be listed")));

    let mut pairs: Vec<_> =
        update.paths.iter().map(|path| (path, old.get(path), new.get(path))).collect();
    pairs.retain(|(_, old, new)| old != new);
    let blob_of = |saved: &Option<SavedPath>| match saved {
        Some(SavedPath::File(SavedContent::Blob(id), ..)) => Some(id.clone()),
        _ => None,
    };
    let in_git = pairs.iter().enumerate().filter_map(|(at, (_, old, _))| Some((at, blob_of(old)?)));
    let (positions, blobs): (Vec<usize>, Vec<String>) = in_git.unzip();
    linked.read(&blobs, view, cancel, |at, blob| {
        if let Some(SavedPath::File(content, ..)) = &mut pairs[positions[at]].1 {
            *content = SavedContent::Copied(hold.add(blob, cancel)?.digest());
        }
        Ok(())
    })?;

    let size_of = |saved: &Option<SavedPath>| match saved {
        Some(SavedPath::File(_, size, ..)) => Some(*size),
        _ => None,
    };
    let lost = pairs.iter().filter(|(name, old, new)| {
        new.is_none()
            && (recordable(name).is_none() || old.as_ref().is_some_and(SavedPath::is_unkept))
    });
    let lost_sizes: HashSet<u64> = lost.filter_map(|(_, old, _)| size_of(old)).collect();
    let owner = workspace_owner(view);
    for (name, old, new) in pairs {
        let path = recordable(name);
        let may_be_moved =
            old.is_none() && size_of(&new).is_some_and(|it| lost_sizes.contains(&it));
        let was_kept = old.as_ref().is_none_or(|old| !old.is_unkept());
        let why =
            match (path, node(old, owner, hold)?.filter(|_| was_kept), node(new, owner, hold)?) {
                (_, Some(before), Some(after)) if before == after => continue,
                _ if may_be_moved => "it may be the only copy of a file that is not covered",
                (Some(path), Some(before), Some(after)) => {
                    let is_file = before.content().is_some();
                    let secret = is_file && view.guards().is_secret(path.as_str());
                    made.entries
                        .push(PathChange { secret, ..PathChange::new(path, before, after) });
                    continue;
                }
                (None, ..) => "its name cannot be recorded",
                _ => "too large for a checkpoint, or unreadable",
            };
        made.not_covered.push(format!("{}: {why}", String::from_utf8_lossy(name)));
    }
    Ok(made)
}

fn recordable(name: &[u8]) -> Option<RelPath> {
    let path = RelPath::parse(str::from_utf8(name).ok()?).ok()?;
    Some(path).filter(|path| path.as_str().as_bytes() == name)
}

/// `None` if nothing is known of the content.
fn node(
    saved: Option<SavedPath>,
    workspace_owner: Option<(u32, u32)>,
    hold: &Hold,
) -> Result<Option<Node>> {
    let access = |SavedAccess(mode, owner)| Access { mode, owner: owner.or(workspace_owner) };
    Ok(match saved {
        None => Some(Node::Absent),
        Some(SavedPath::Folder(saved)) => Some(Node::Folder(access(saved))),
        Some(SavedPath::Link(target)) => Some(Node::Link(target.into())),
        Some(SavedPath::File(content, size, _, saved)) => {
            let content = match content {
                SavedContent::Copied(digest) | SavedContent::CopiedIgnored(digest) => {
                    hold.claim(digest, size)?
                }
                SavedContent::Unkept(digest) => digest.map(Content::not_kept),
                SavedContent::Blob(_) => None,
            };
            content.map(|content| Node::File(content, access(saved)))
        }
    })
}
