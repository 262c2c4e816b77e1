//! Folders that a sandboxed command has written: an overlay's upper folder, or the workspace itself.
//! They may hold any mode, any depth and links to anywhere. No call here follows a link.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_std::fs::{Dir, File, FileTypeExt, Metadata, MetadataExt};
use rustix::fs::{AtFlags, Mode, OFlags, XattrFlags};

use super::descriptors::{descriptor_path, open_without_links};

const OPAQUE: &str = "user.overlay.opaque";
const ORIGIN: &str = "user.overlay.origin";
const IMPURE: &str = "user.overlay.impure";

pub(super) fn is_on_overlay(file: impl AsFd) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type == libc::OVERLAYFS_SUPER_MAGIC)
}

/// Whether this entry of an upper folder records a deletion.
pub(crate) fn is_whiteout(entry: &Metadata) -> bool {
    entry.file_type().is_char_device() && entry.rdev() == 0
}

/// Whether this folder in an upper folder replaces the lower one, rather than adding to it.
pub(crate) fn is_opaque(folder: &Dir) -> bool {
    let mut value = [0];
    rustix::fs::fgetxattr(folder, OPAQUE, &mut value) == Ok(1) && value == *b"y"
}

/// Whether this folder in an upper folder began as a copy of a lower one.
pub(crate) fn is_copied_up(folder: &Dir) -> bool {
    rustix::fs::fgetxattr(folder, ORIGIN, &mut [0_u8; 0]).is_ok()
}

/// Without extended attributes an overlay still mounts, but cannot replace a folder.
pub(crate) fn can_be_upper(folder: &Path) -> bool {
    std::fs::File::open(folder).is_ok_and(|folder| {
        !is_on_overlay(&folder)
            && rustix::fs::fsetxattr(&folder, IMPURE, b"y", XattrFlags::empty()).is_ok()
    })
}

pub(crate) fn strip_overlay_attributes(parent: &Dir, name: &OsStr) {
    let path = Path::new(&descriptor_path(parent)).join(name);
    for attribute in [OPAQUE, ORIGIN, IMPURE] {
        let _ = rustix::fs::lremovexattr(&path, attribute);
    }
}

pub(crate) fn ctime(entry: &Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(entry.ctime().max(0) as u64, entry.ctime_nsec() as u32)
}

/// How much of a file's length takes no room on the disk.
pub(crate) fn hole_bytes(file: &Metadata) -> u64 {
    file.len().saturating_sub(file.blocks() * 512)
}

/// What is at a relative path of any length.
pub(crate) fn metadata(base: &Dir, path: &Path) -> io::Result<Metadata> {
    let parent = open_without_links(base, path.parent().unwrap_or(path))?;
    Dir::from_std_file(parent).symlink_metadata(path.file_name().unwrap_or(".".as_ref()))
}

/// As [`metadata`], but `None` if nothing is there, or a link or a file is on the way.
pub(crate) fn find(base: &Dir, path: &Path) -> io::Result<Option<Metadata>> {
    match metadata(base, path) {
        Err(error)
            if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)) =>
        {
            Ok(None)
        }
        found => found.map(Some),
    }
}

pub(crate) fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub(crate) fn has_other_names(file: &Metadata) -> bool {
    file.nlink() > 1
}

/// A mount point below `folder`, relative to it.
pub(crate) fn mount_inside(folder: &Path) -> Option<PathBuf> {
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    let table = std::fs::read("/proc/self/mountinfo").ok()?;
    String::from_utf8_lossy(&table).lines().find_map(|line| {
        let escaped = line.split(' ').nth(4)?.to_owned();
        let point = escapes.iter().fold(escaped, |text, (code, plain)| text.replace(code, plain));
        let inner = Path::new(&point).strip_prefix(folder).ok()?;
        Some(inner.to_owned()).filter(|inner| !inner.as_os_str().is_empty())
    })
}

/// Gives a file or folder a mode, which takes no right to read it.
pub(crate) fn set_mode(base: &Dir, path: &Path, mode: u32) -> io::Result<()> {
    let change = |place: String| Ok(rustix::fs::chmod(place, Mode::from_raw_mode(mode))?);
    // Even `.` cannot be looked up in a folder that may not be searched.
    if path.as_os_str().is_empty() {
        return change(descriptor_path(base));
    }
    change(descriptor_path(&open_without_links(base, path)?))
}

/// Opens a folder to list it and to change what it holds, giving its owner the rights for that.
pub(crate) fn open_by_force(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    let mode = parent.symlink_metadata(name)?.mode() & 0o7777;
    if mode & 0o700 != 0o700 {
        set_mode(parent, name.as_ref(), mode | 0o700)?;
    }
    open_folder(parent, name.as_ref())
}

/// Opens a regular file to read it. Its mode stays as it is, since its other names share that.
pub(crate) fn read_by_force(parent: &Dir, name: &OsStr) -> io::Result<File> {
    let mode = parent.symlink_metadata(name)?.mode() & 0o7777;
    if mode & 0o400 != 0 {
        return parent.open(name);
    }
    set_mode(parent, name.as_ref(), mode | 0o400)?;
    let file = parent.open(name);
    set_mode(parent, name.as_ref(), mode).and(file)
}

pub(crate) fn open_folder(base: &Dir, path: &Path) -> io::Result<Dir> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(open_without_links(base, path)?, ".", flags, Mode::empty())?.into())
}

/// The names in a folder, in order, each with whether it is a folder.
pub(crate) fn list(folder: &Dir) -> io::Result<Vec<(OsString, bool)>> {
    let entries = folder.entries()?.map(|entry| {
        let entry = entry?;
        let kind = entry.file_type()?;
        let is_known = kind.is_dir() || kind.is_file() || kind.is_symlink();
        Ok((entry.file_name(), if is_known { kind.is_dir() } else { entry.metadata()?.is_dir() }))
    });
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort_unstable();
    Ok(entries)
}

/// Whether this user may write the entry, though no overlay could: it cannot copy up what belongs
/// to another user or group.
pub(crate) fn is_foreign(parent: &Dir, name: &Path, entry: &Metadata) -> bool {
    let user = rustix::process::geteuid().as_raw();
    let is_writable = || {
        rustix::fs::accessat(parent, name, rustix::fs::Access::WRITE_OK, AtFlags::empty()).is_ok()
    };
    if entry.uid() == user {
        entry.gid() != rustix::process::getegid().as_raw()
    } else {
        !entry.is_symlink() && is_writable()
    }
}
