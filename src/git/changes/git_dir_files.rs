//! The small files of a git directory that are neither refs, objects nor the index. Each is named
//! from the directory that all worktrees share.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata};

use super::paths::add_files_beneath;
use crate::base::limits::MIB;
use crate::git::location::GitLocation;
use crate::git_change::{ByteString, GitDirFile, GitDirFileKind};
use crate::sys::flush::flush;
use crate::sys::replace::{self, Access};
use crate::sys::tree;

pub(super) const MOST_BYTES: usize = MIB;

/// What a checkpoint keeps. A folder stands for all that it holds.
const KEPT: [&str; 19] = [
    "config",
    "config.worktree",
    "hooks",
    "info",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
    "COMMIT_EDITMSG",
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "MERGE_RR",
    "SQUASH_MSG",
    "BISECT_ANCESTORS_OK",
    "BISECT_FIRST_PARENT",
    "BISECT_LOG",
    "BISECT_NAMES",
    "BISECT_START",
    "BISECT_TERMS",
];

/// The paths of the files that a checkpoint keeps, as they are now.
pub(super) fn kept_paths(location: &GitLocation) -> Vec<PathBuf> {
    let shared = ["config", "hooks", "info"].map(|name| location.common_dir.join(name));
    let mut paths: Vec<PathBuf> = KEPT.iter().map(|name| location.git_dir.join(name)).collect();
    if location.git_dir != location.common_dir {
        paths.extend(shared);
    }
    let mut files = Vec::new();
    for path in paths {
        add_files_beneath(path, &mut files);
    }
    files.retain(|path| {
        !path.ends_with("info/refs") && path.extension().is_none_or(|e| e != "sample")
    });
    files
}

/// `None` if nothing is there. A file that is too large is an error.
pub(super) fn read(path: &Path) -> io::Result<Option<GitDirFile>> {
    let found = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    if found.is_symlink() {
        let target = fs::read_link(path)?.into_os_string().into_encoded_bytes();
        return Ok(Some(GitDirFile { bytes: ByteString(target), kind: GitDirFileKind::Link }));
    }
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let executable = Access::of(&Metadata::from_file(&file)?).is_executable();
    if file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)? > MOST_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let kind = if executable { GitDirFileKind::Executable } else { GitDirFileKind::File };
    Ok(Some(GitDirFile { bytes: ByteString(bytes), kind }))
}

/// Replaces or removes the file `name`, durably. A folder that this empties goes too, since git
/// takes `rebase-merge` for a rebase that is under way.
pub(super) fn write(common_dir: &Path, name: &str, wanted: Option<&GitDirFile>) -> io::Result<()> {
    let top = Dir::open_ambient_dir(common_dir, cap_std::ambient_authority())?;
    let folders = Path::new(name).ancestors().skip(1).filter(|folder| *folder != Path::new(""));
    let Some(wanted) = wanted else {
        top.remove_file(name)?;
        folders.take_while(|folder| top.remove_dir(folder).is_ok()).count();
        return Ok(());
    };
    if let Some(folder) = folders.clone().next() {
        top.create_dir_all(folder)?;
    }
    let temporary = format!("{name}.toolhub");
    let _ = top.remove_file(&temporary);
    if wanted.kind == GitDirFileKind::Link {
        replace::create_link(&top, &temporary, tree::to_path(&wanted.bytes.0).as_os_str())?;
        return top.rename(&temporary, &top, name);
    }
    let old = top.symlink_metadata(name).ok().filter(Metadata::is_file);
    let access = old.map_or(Access::NEW_FILE, |old| Access::of(&old));
    let access = access.executable(wanted.kind == GitDirFileKind::Executable);
    let mut file = replace::create_file(&top, &temporary, access)?;
    file.write_all(&wanted.bytes.0)?;
    replace::set_mode(&file, access)?;
    flush(&file)?;
    drop(file);
    top.rename(&temporary, &top, name)
}
