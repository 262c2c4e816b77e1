//! Puts a change in place. Each path is compared with what the change expects right before it is
//! touched, and a new name never overwrites, so a save that came in between is not lost.

use std::collections::BTreeSet;
use std::io;

use cap_fs_ext::DirExt;

use super::stage::{self, Staged, failed};
use crate::base::{Result, ToolError};
use crate::change::{Change, Disk, Node, PathChange, conflict, split};
use crate::sys::{files, replace};
use crate::workspace::View;

/// On an error it stops where it is, and the caller takes the change back.
pub(super) fn commit(change: &Change, change_id: &str, view: &View) -> Result<()> {
    let mut disk = Disk::new(view);
    let staged = stage::stage(change, change_id, &mut disk)?;
    for entry in change.steps().rev().filter(|entry| entry.needs_removal()) {
        remove(entry, &mut disk)?;
    }
    for (entry, staged) in change.steps().zip(&staged) {
        put(entry, staged.as_ref(), &mut disk)?;
    }
    sync_parents(change.steps().map(|entry| entry.path.as_str()), &mut disk)
}

fn remove(entry: &PathChange, disk: &mut Disk) -> Result<()> {
    let (parent, name) = split(entry.path.as_str());
    disk.expect(entry.path.as_str(), &entry.before)?;
    let folder = disk.existing_folder(parent)?;
    let removed = if entry.before.is_folder() {
        folder.remove_dir(name)
    } else {
        folder.remove_file_or_symlink(name)
    };
    removed.map_err(raced_or_failed(entry))
}

fn put(entry: &PathChange, staged: Option<&Staged>, disk: &mut Disk) -> Result<()> {
    let (parent, name) = split(entry.path.as_str());
    let done = match (&entry.after, staged) {
        (Node::Folder(access), _) => {
            replace::create_folder(&*disk.existing_folder(parent)?, name, *access)
        }
        (_, None) => Ok(()),
        (_, Some(staged)) => {
            let (from, to) = (disk.existing_folder(staged.folder)?, disk.existing_folder(parent)?);
            if entry.before.is_absent() || entry.needs_removal() {
                replace::rename_new(&from, staged.name.as_ref(), &to, name.as_ref())
            } else {
                disk.expect(entry.path.as_str(), &entry.before)?;
                files::outlasting_readers(|| from.rename(&staged.name, &to, name))
            }
        }
    };
    done.map_err(raced_or_failed(entry))
}

fn raced_or_failed(entry: &PathChange) -> impl Fn(io::Error) -> ToolError {
    |error| match error.kind() {
        io::ErrorKind::AlreadyExists
        | io::ErrorKind::DirectoryNotEmpty
        | io::ErrorKind::NotFound => conflict(entry.path.as_str()),
        _ => failed(entry)(error),
    }
}

/// Flushes, once each, the folders that hold these paths.
pub(super) fn sync_parents<'a>(
    paths: impl Iterator<Item = &'a str>,
    disk: &mut Disk,
) -> Result<()> {
    for parent in paths.map(|path| split(path).0).collect::<BTreeSet<_>>() {
        if let Some(folder) = disk.real_folder(parent)? {
            replace::sync_folder(&folder)
                .map_err(|error| ToolError::io(format_args!("Cannot flush ./{parent}"), &error))?;
        }
    }
    Ok(())
}
