//! Writes a change's new files under temporary names and flushes them. Nearly all that can fail
//! for want of space fails here, before anything that was there has been touched.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};

use cap_std::fs::Dir;

use crate::base::{Code, Result, ToolError};
use crate::change::{Change, Disk, Node, PathChange, split};
use crate::sys::replace::{self, Access};

/// Where an entry's new file or link waits.
pub(super) struct Staged<'a> {
    pub folder: &'a str,
    pub name: String,
}

/// How the temporary names of a change start.
pub(super) fn prefix(change_id: &str) -> String {
    format!(".toolhub-{change_id:.16}-")
}

/// One result for each of the change's steps.
pub(super) fn stage<'a>(
    change: &'a Change,
    change_id: &str,
    disk: &mut Disk,
) -> Result<Vec<Option<Staged<'a>>>> {
    let (mut all, mut linked) = (Vec::new(), HashSet::new());
    let mut unflushed = replace::FlushBatch::new(change.steps().count());
    for (index, entry) in change.steps().enumerate() {
        if entry.after.is_absent() || entry.after.is_folder() {
            all.push(None);
            continue;
        }
        let staged = Staged {
            folder: lasting_folder(change, entry),
            name: format!("{}{index}.tmp", prefix(change_id)),
        };
        let folder = disk.existing_folder(staged.folder)?;
        let source = unchanged_source(change, entry).filter(|source| linked.insert(*source));
        match &entry.after {
            Node::Link(target) => replace::create_link(&folder, &staged.name, target.as_os_str())
                .map_err(failed(entry))?,
            _ if source.is_some_and(|source| link(disk, source, &folder, &staged.name)) => {}
            Node::File(content, access) => {
                let file =
                    replace::create_file(&folder, &staged.name, *access).map_err(failed(entry))?;
                fill(&file, content.bytes(), *access, entry, disk)?;
                unflushed.add(file).map_err(failed(entry))?;
            }
            Node::Absent | Node::Folder(_) => {}
        }
        all.push(Some(staged));
    }
    unflushed.finish().map_err(|error| ToolError::io("Cannot write the new files", &error))?;
    Ok(all)
}

/// The nearest folder above the entry that is there before the change and after it.
fn lasting_folder<'a>(change: &Change, entry: &'a PathChange) -> &'a str {
    let mut folder = split(entry.path.as_str()).0;
    while change.entry(folder).is_some_and(PathChange::is_change) {
        folder = split(folder).0;
    }
    folder
}

/// The path that a file moves from, if it moves as it is and leaves no name behind.
fn unchanged_source<'a>(change: &'a Change, entry: &PathChange) -> Option<&'a str> {
    let source = change.entry(entry.from.as_ref()?.as_str())?;
    (source.is_change() && source.before == entry.after).then(|| source.path.as_str())
}

/// Gives a file that is moving its temporary name too, so that it keeps its identity and times.
/// Not every file system can, and then it is copied.
fn link(disk: &mut Disk, source: &str, folder: &Dir, name: &str) -> bool {
    let (parent, source) = split(source);
    disk.existing_folder(parent).is_ok_and(|parent| parent.hard_link(source, folder, name).is_ok())
}

fn fill(
    mut file: &File,
    bytes: &[u8],
    access: Access,
    entry: &PathChange,
    disk: &mut Disk,
) -> Result<()> {
    file.write_all(bytes).map_err(failed(entry))?;
    let replaces = entry.before.content().is_some();
    // A deleted file that comes back as ours is better than one that does not come back.
    if let Some(error) = replace::set_owner(file, access).err().filter(|_| replaces) {
        return Err(Code::PermissionDenied.error(format!(
            "{} belongs to another user or group, and this user cannot replace it and keep that: {error}.",
            entry.path
        )));
    }
    if replaces && let Ok(Node::File((old, _), _)) = disk.open(entry.path.as_str()) {
        replace::copy_attributes(&old, file);
    }
    replace::set_mode(file, access).map_err(failed(entry))
}

pub(super) fn failed(entry: &PathChange) -> impl Fn(io::Error) -> ToolError {
    |error| ToolError::io(format_args!("Cannot write {}", entry.path), &error)
}
