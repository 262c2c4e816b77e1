//! Writes a change's new files under temporary names and flushes them. Nearly all that can fail
//! for want of space fails here, before anything that was there has been touched.

use std::collections::HashSet;
use std::fs::File;
use std::io;

use cap_std::fs::Dir;

use super::times::LandingTimes;
use crate::base::{Code, Result, ToolError};
use crate::change::{Change, Disk, Node, PathChange};
use crate::store::Content;
use crate::sys::flush::FlushBatch;
use crate::sys::replace::{self, Access};
use crate::sys::tree;
use crate::workspace::{TEMPORARY_NAME_START, split_last};

/// A name in the workspace that exists only while a change is being made.
pub(super) struct TemporaryName<'a> {
    pub folder: &'a str,
    pub name: String,
}

/// How the temporary names of a change start.
pub(super) fn prefix(change_id: &str) -> String {
    format!("{TEMPORARY_NAME_START}{change_id:.16}-")
}

impl<'a> TemporaryName<'a> {
    /// In the nearest folder above the entry that is there before the change and after it.
    pub(super) fn near(change: &Change, entry: &'a PathChange, name: String) -> Self {
        let mut folder = split_last(entry.path.as_str()).0;
        while change.entry(folder).is_some_and(|above| !above.keeps_folder()) {
            folder = split_last(folder).0;
        }
        Self { folder, name }
    }
}

/// One result for each of the change's steps.
pub(super) fn write_new_files<'a>(
    change: &'a Change,
    prefix: &str,
    disk: &mut Disk,
) -> Result<Vec<Option<TemporaryName<'a>>>> {
    let (mut all, mut linked) = (Vec::new(), HashSet::new());
    let (mut unflushed, times) =
        (FlushBatch::new(change.changed_entries().count()), LandingTimes::of(change));
    for (index, entry) in change.changed_entries().enumerate() {
        if entry.after.is_absent() || entry.after.is_folder() {
            all.push(None);
            continue;
        }
        let temporary = TemporaryName::near(change, entry, format!("{prefix}{index}.tmp"));
        let (folder, name) = (disk.existing_folder(temporary.folder)?, &temporary.name);
        let source = unchanged_source(change, entry).filter(|source| linked.insert(*source));
        match &entry.after {
            Node::Link(target) => {
                replace::create_link(&folder, name, target.as_os_str()).map_err(failed(entry))?;
            }
            _ if source.is_some_and(|source| link(disk, source, &folder, name)) => {}
            Node::File(content, access) => {
                let file = write_file(content, *access, &folder, name, entry)?;
                set_attributes(&file, *access, entry, disk)?;
                if let Some(time) = entry.modified {
                    file.set_modified(times.adjust(time)).map_err(failed(entry))?;
                }
                unflushed.add(file).map_err(failed(entry))?;
            }
            Node::Absent | Node::Folder(_) => {}
        }
        all.push(Some(temporary));
    }
    unflushed.finish().map_err(|error| ToolError::io("Cannot write the new files", &error))?;
    Ok(all)
}

/// The path that a file moves from, if it moves as it is and leaves no name behind.
fn unchanged_source<'a>(change: &'a Change, entry: &PathChange) -> Option<&'a str> {
    let source = change.entry(entry.from.as_ref()?.as_str())?;
    (source.is_change() && source.before == entry.after).then(|| source.path.as_str())
}

/// Gives a file that is moving its temporary name too, so that it keeps its identity and times.
/// Not every file system can, and then it is copied.
fn link(disk: &mut Disk, source: &str, folder: &Dir, name: &str) -> bool {
    let (parent, source) = split_last(source);
    disk.existing_folder(parent).is_ok_and(|parent| parent.hard_link(source, folder, name).is_ok())
}

/// A staged file is linked where the file systems allow it, which leaves the original for a retry.
fn write_file(
    content: &Content,
    access: Access,
    folder: &Dir,
    name: &str,
    entry: &PathChange,
) -> Result<File> {
    if content.staged_path().is_some_and(|path| replace::link_into(path, folder, name).is_ok()) {
        return tree::open_file(folder, name.as_bytes()).map_err(failed(entry));
    }
    let mut file = replace::create_file(folder, name, access).map_err(failed(entry))?;
    content.copy_to(&mut file, failed(entry))?;
    Ok(file)
}

fn set_attributes(file: &File, access: Access, entry: &PathChange, disk: &mut Disk) -> Result<()> {
    let replaces = entry.before.content().is_some();
    // A deleted file that comes back as ours is better than one that does not come back.
    if let Some(error) = replace::set_owner(file, access).err().filter(|_| replaces) {
        return Err(Code::PermissionDenied.error(format!(
            "{} belongs to another user or group, and this user cannot replace it and keep that: {error}.",
            entry.path
        )));
    }
    // A command's file has the extended attributes that the command left it with.
    let is_staged = entry.after.content().is_some_and(|new| new.staged_path().is_some());
    if replaces
        && !is_staged
        && let Ok(Node::File(old, _)) = disk.open(entry.path.as_str())
    {
        replace::copy_attributes(&old.file, file);
    }
    replace::set_mode(file, access).map_err(failed(entry))
}

pub(super) fn failed(entry: &PathChange) -> impl Fn(io::Error) -> ToolError {
    |error| ToolError::io(format_args!("Cannot write {}", entry.path), &error)
}
