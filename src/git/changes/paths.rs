//! Lists and names the files of a git directory.

use std::fs;
use std::path::{Path, PathBuf};

/// Adds `path`, or everything but folders beneath it. No link is followed.
pub(super) fn add_files_beneath(path: PathBuf, files: &mut Vec<PathBuf>) {
    let mut folders = Vec::new();
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => folders.push(path),
        Ok(_) => files.push(path),
        Err(_) => {}
    }
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder { &mut folders } else { &mut *files }.push(entry.path());
        }
    }
}

/// `path` from `folder`, with slashes.
pub(super) fn relative_name(folder: &Path, path: &Path) -> Option<String> {
    let steps = path.strip_prefix(folder).ok()?.iter().map(|step| step.to_str());
    Some(steps.collect::<Option<Vec<_>>>()?.join("/"))
}
