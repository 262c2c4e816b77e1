//! Gives the owner back the right to list and search the folders that a command closed.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

use crate::sys::confine::folders;
use crate::sys::replace::Access;

const LIST_AND_SEARCH: u32 = 0o500;

pub(super) fn open_root(root: &Dir) {
    if let Ok(about) = root.dir_metadata() {
        let _ = grant(root, Path::new(""), Access::of(&about).mode);
    }
}

/// Whether modes keep its owner from reaching `path`, or from listing it if it is a folder.
pub(super) fn is_closed(root: &Dir, path: &Path) -> bool {
    match folders::metadata(root, path) {
        Ok(about) => about.is_dir() && lacks_access(Access::of(&about).mode),
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    }
}

fn lacks_access(mode: u32) -> bool {
    mode & LIST_AND_SEARCH != LIST_AND_SEARCH
}

/// Opens the folders on the way to `path`, and all those in it. What cannot be opened stays closed.
pub(super) fn open_up(root: &Dir, path: &Path) {
    let mut above = PathBuf::new();
    for name in path.parent().unwrap_or(path) {
        above.push(name);
        let _ = open_one(root, &above);
    }
    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.pop() {
        let listed = open_one(root, &folder).and_then(|opened| folders::list(&opened));
        let inner = listed.into_iter().flatten().filter(|(_, is_folder)| *is_folder);
        pending.extend(inner.map(|(name, _)| folder.join(name)));
    }
}

fn open_one(root: &Dir, path: &Path) -> io::Result<Dir> {
    let about = folders::metadata(root, path)?;
    if about.is_dir() {
        grant(root, path, Access::of(&about).mode)?;
    }
    folders::open_folder(root, path)
}

fn grant(root: &Dir, path: &Path, mode: u32) -> io::Result<()> {
    if !lacks_access(mode) {
        return Ok(());
    }
    folders::set_mode(root, path, mode | LIST_AND_SEARCH)
}
