//! Finds out, before a command starts, whether an overlay would fail it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::base::lock;
use crate::sandbox::{overlays, probe};
use crate::sys::confine::folders;
use crate::sys::tree;
use crate::workspace::View;

/// What is known of the files in the workspace that an overlay could not copy up.
#[derive(Clone)]
enum ForeignOwners {
    Unknown,
    NoneFound,
    At(PathBuf),
}

/// Looking takes a `stat` of every file, so all but the top folder is looked at only once.
static FOREIGN_OWNERS: Mutex<ForeignOwners> = Mutex::new(ForeignOwners::Unknown);

/// Why commands cannot be staged in this workspace, if they cannot.
pub(in crate::sandbox) fn obstacle(view: &View) -> Result<(), String> {
    let installed = probe::installed(view)?;
    if !tree::has_change_times(view.workspace.dir()) {
        return Err("the workspace's file system does not show when a file was changed".into());
    }
    overlays::check(installed, view.workspace.root(), view.workspace.state())?;
    if let Some(path) = foreign_owner(view) {
        return Err(format!(
            "./{} belongs to another user or group, which an overlay could not write; `chown` or \
             `chgrp` mends that",
            path.display()
        ));
    }
    Ok(())
}

/// A command has met such a file after all.
pub(in crate::sandbox) fn look_again_for_foreign_owners() {
    *known_owners() = ForeignOwners::Unknown;
}

fn known_owners() -> MutexGuard<'static, ForeignOwners> {
    lock(&FOREIGN_OWNERS)
}

fn foreign_owner(view: &View) -> Option<PathBuf> {
    let (mut known, root) = (known_owners(), view.workspace.dir());
    let is_foreign = |path: &Path| {
        folders::metadata(root, path).is_ok_and(|about| folders::is_foreign(root, path, &about))
    };
    let goes_deep = match &*known {
        ForeignOwners::At(path) if is_foreign(path) => return Some(path.clone()),
        ForeignOwners::NoneFound => false,
        ForeignOwners::At(_) | ForeignOwners::Unknown => true,
    };
    let found = if is_foreign(".".as_ref()) { Some(".".into()) } else { search(view, goes_deep) };
    *known = found.clone().map_or(ForeignOwners::NoneFound, ForeignOwners::At);
    found
}

fn search(view: &View, goes_deep: bool) -> Option<PathBuf> {
    let mut pending = vec![PathBuf::new()];
    while let Some(path) = pending.pop() {
        let Ok(folder) = folders::open_folder(view.workspace.dir(), &path) else {
            continue;
        };
        for (name, is_folder) in folders::list(&folder).unwrap_or_default() {
            let about = folder.symlink_metadata(&name);
            if about.is_ok_and(|about| folders::is_foreign(&folder, name.as_ref(), &about)) {
                return Some(path.join(name));
            }
            if is_folder && goes_deep {
                pending.push(path.join(name));
            }
        }
    }
    None
}
