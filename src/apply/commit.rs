//! Puts a change's files in place. An old file is renamed away rather than overwritten, and only
//! then compared with what the change expects, so a save that came at any time before is not lost.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::temporary::{self, TemporaryName, failed};
use crate::base::{Result, ToolError};
use crate::change::{Change, Disk, Node, PathChange, conflict, expect_in};
use crate::sys::flush::flush_folder;
use crate::sys::replace::Access;
use crate::sys::{files, replace};
use crate::workspace::{View, split_last};

struct Committing<'a> {
    change: &'a Change,
    disk: Disk<'a>,
    prefix: &'a str,
    /// The old files, which are removed last of all.
    displaced: Vec<TemporaryName<'a>>,
    /// The modes that folders are to end with, where their owner needs more meanwhile.
    folder_modes: BTreeMap<&'a str, Access>,
}

/// `rest` makes the parts of the change that are not its entries, while the old files still exist.
/// On an error it stops where it is, and the caller takes the change back.
pub(super) fn commit(
    change: &Change,
    prefix: &str,
    view: &View,
    rest: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (displaced, folder_modes) = Default::default();
    let mut commit = Committing { change, disk: Disk::new(view), prefix, displaced, folder_modes };
    let done = commit.replace_all().and_then(|()| rest()).and_then(|()| commit.remove_displaced());
    if done.is_ok() {
        for entry in change.changed_entries() {
            match entry.after {
                Node::Folder(access) if entry.keeps_folder() || access.is_closed_to_owner() => {
                    commit.folder_modes.insert(entry.path.as_str(), access);
                }
                _ => drop(commit.folder_modes.remove(entry.path.as_str())),
            }
        }
    }
    done.and(commit.set_folder_modes())?;
    sync_parents(change.changed_entries().map(|entry| entry.path.as_str()), &mut commit.disk)
}

impl<'a> Committing<'a> {
    fn replace_all(&mut self) -> Result<()> {
        let change = self.change;
        self.open_up_parents()?;
        let new_files = temporary::write_new_files(change, self.prefix, &mut self.disk)?;
        for entry in change.changed_entries().rev().filter(|entry| entry.needs_removal()) {
            self.remove(entry)?;
        }
        change
            .changed_entries()
            .zip(new_files)
            .try_for_each(|(entry, new_file)| self.put(entry, new_file))
    }

    /// A command, or its undo, may have to work in a folder that is read-only before and after.
    fn open_up_parents(&mut self) -> Result<()> {
        let parents = self.change.changed_entries().map(|entry| split_last(entry.path.as_str()).0);
        for path in parents.collect::<BTreeSet<_>>() {
            let Some(folder) = self.disk.real_folder(path)? else {
                continue;
            };
            let access = Access::of(&folder.dir_metadata().map_err(unwritable_folder(path))?);
            if access.is_closed_to_owner() && replace::check_writable(&folder).is_err() {
                replace::set_folder_mode(&folder, access.opened())
                    .map_err(unwritable_folder(path))?;
                self.folder_modes.insert(path, access);
            }
        }
        Ok(())
    }

    fn remove(&mut self, entry: &'a PathChange) -> Result<()> {
        let path = entry.path.as_str();
        let (parent, name) = split_last(path);
        let folder = self.disk.existing_folder(parent)?;
        if entry.before.is_folder() {
            return folder.remove_dir(name).map_err(raced_or_failed(entry));
        }
        let old_name = format!("{}{}.old", self.prefix, self.displaced.len());
        let old = TemporaryName::near(self.change, entry, old_name);
        let beside = self.disk.existing_folder(old.folder)?;
        replace::rename_new(&folder, name.as_ref(), &beside, old.name.as_ref())
            .map_err(raced_or_failed(entry))?;
        if let Err(error) = expect_in(&beside, &old.name, path, &entry.before) {
            return match replace::rename_new(&beside, old.name.as_ref(), &folder, name.as_ref()) {
                // It has been saved once more since, and the later save stands.
                Err(also) if also.kind() != io::ErrorKind::AlreadyExists => {
                    Err(failed(entry)(also))
                }
                _ => Err(error),
            };
        }
        self.displaced.push(old);
        Ok(())
    }

    fn put(&mut self, entry: &PathChange, new_file: Option<TemporaryName<'a>>) -> Result<()> {
        let (parent, name) = split_last(entry.path.as_str());
        let Some(new) = new_file else {
            if let (Node::Folder(access), false) = (&entry.after, entry.keeps_folder()) {
                let parent = self.disk.existing_folder(parent)?;
                replace::create_folder(&parent, name, *access).map_err(raced_or_failed(entry))?;
            }
            return Ok(());
        };
        let (from, to) =
            (self.disk.existing_folder(new.folder)?, self.disk.existing_folder(parent)?);
        if entry.before.is_absent() || entry.needs_removal() {
            return replace::rename_new(&from, new.name.as_ref(), &to, name.as_ref())
                .map_err(raced_or_failed(entry));
        }
        if replace::exchange(&from, &new.name, &to, name).map_err(raced_or_failed(entry))? {
            check_exchanged(&from, &new.name, &to, entry)?;
            self.displaced.push(new);
            return Ok(());
        }
        self.disk.expect(entry.path.as_str(), &entry.before)?;
        files::retry_while_in_use(|| from.rename(&new.name, &to, name))
            .map_err(raced_or_failed(entry))
    }

    fn remove_displaced(&mut self) -> Result<()> {
        self.displaced.iter().try_for_each(|old| {
            let folder = self.disk.existing_folder(old.folder)?;
            folder.remove_file_or_symlink(&old.name).map_err(unwritable_folder(old.folder))
        })
    }

    /// Inner folders first, while they can still be reached.
    fn set_folder_modes(&mut self) -> Result<()> {
        for (path, access) in self.folder_modes.iter().rev() {
            if let Some(folder) = self.disk.real_folder(path)? {
                replace::set_folder_mode(&folder, *access).map_err(unwritable_folder(path))?;
            }
        }
        Ok(())
    }
}

/// Checks that what an exchange brought out under `temporary` is what the entry expects, and puts it
/// back if not.
fn check_exchanged(from: &Dir, temporary: &str, to: &Dir, entry: &PathChange) -> Result<()> {
    let path = entry.path.as_str();
    let Err(error) = expect_in(from, temporary, path, &entry.before) else {
        return Ok(());
    };
    let exchange =
        || replace::exchange(from, temporary, to, split_last(path).1).map_err(failed(entry));
    exchange()?;
    if expect_in(from, temporary, path, &entry.after).is_err_and(|also| also == conflict(path)) {
        // It was saved once more in between, and the later save stands.
        exchange()?;
    }
    Err(error)
}

fn raced_or_failed(entry: &PathChange) -> impl Fn(io::Error) -> ToolError {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotADirectory, NotFound};
    |error| match error.kind() {
        AlreadyExists | DirectoryNotEmpty | NotADirectory | NotFound => {
            conflict(entry.path.as_str())
        }
        _ => failed(entry)(error),
    }
}

fn unwritable_folder(path: &str) -> impl Fn(io::Error) -> ToolError {
    move |error| ToolError::io(format_args!("Cannot write in ./{path}"), &error)
}

/// Flushes, once each, the folders that hold these paths.
pub(super) fn sync_parents<'a>(
    paths: impl Iterator<Item = &'a str>,
    disk: &mut Disk,
) -> Result<()> {
    for parent in paths.map(|path| split_last(path).0).collect::<BTreeSet<_>>() {
        if let Some(folder) = disk.real_folder(parent)? {
            flush_folder(&folder)
                .map_err(|error| ToolError::io(format_args!("Cannot flush ./{parent}"), &error))?;
        }
    }
    Ok(())
}
