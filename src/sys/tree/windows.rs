//! The Windows side of `sys::tree`. It reports no change times, so nothing is ever cached.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use cap_fs_ext::{DirExt, FollowSymlinks, MetadataExt, OpenOptionsFollowExt};
use cap_std::fs::{Dir, FileType, Metadata, OpenOptions};

use super::stamps::FileStamp;
use super::status::{Kind, Status};

pub(super) fn open_entry(parent: &Dir, name: &[u8]) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No);
    Ok(parent.open_with(to_path(name), &options)?.into_std())
}

pub(super) fn open_folder(parent: &Dir, name: &[u8]) -> io::Result<Dir> {
    parent.open_dir_nofollow(to_path(name))
}

/// The platform's form of a path that [`read_entries`] spelt in bytes.
pub(crate) fn to_path(bytes: &[u8]) -> Cow<'_, Path> {
    Cow::Owned(String::from_utf8_lossy(bytes).into_owned().into())
}

/// The status of `path` itself, be it a link.
pub(crate) fn status_at(base: &Dir, path: &[u8]) -> io::Result<Status> {
    let metadata =
        if path.is_empty() { base.dir_metadata() } else { base.symlink_metadata(to_path(path)) };
    Ok(status(&metadata?))
}

pub(crate) fn status_of(file: &File) -> io::Result<Status> {
    Ok(status(&Metadata::from_file(file)?))
}

fn status(metadata: &Metadata) -> Status {
    let modified = metadata.modified().ok().map(|time| time.into_std());
    let since_epoch = modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let modified = since_epoch.unwrap_or_default();
    Status {
        kind: kind(metadata.file_type()),
        stamp: FileStamp::new(metadata.len(), (metadata.dev(), metadata.ino()), modified, modified),
        hard_linked: metadata.nlink() > 1,
        mode: if metadata.permissions().readonly() { 0o444 } else { 0o644 },
    }
}

fn kind(file_type: FileType) -> Kind {
    if file_type.is_symlink() {
        Kind::Symlink
    } else if file_type.is_dir() {
        Kind::Directory
    } else if file_type.is_file() {
        Kind::File
    } else {
        Kind::Other
    }
}

/// Gives each entry of a directory to `each`, in no order, until it returns false.
pub(crate) fn read_entries(dir: &Dir, mut each: impl FnMut(&[u8], Kind) -> bool) -> io::Result<()> {
    for entry in dir.entries()? {
        let entry = entry?;
        if !each(entry.file_name().to_string_lossy().as_bytes(), kind(entry.file_type()?)) {
            break;
        }
    }
    Ok(())
}

pub(crate) fn has_change_times<File>(_: File) -> bool {
    false
}

pub(crate) fn lower_thread_priority() {}
