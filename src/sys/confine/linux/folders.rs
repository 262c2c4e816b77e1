//! Folders that a sandboxed command has written: an overlay's upper folder, or the workspace itself.
//! They may hold any mode, any depth and links to anywhere. No call here follows a link.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_std::fs::{Dir, FileTypeExt, Metadata, MetadataExt};
use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::orders::{descriptor_path, open_without_links};

const OVERLAY_ATTRIBUTES: [&str; 3] =
    ["user.overlay.opaque", "user.overlay.origin", "user.overlay.impure"];
/// How many folders a removal holds open at once.
const REMOVAL_DEPTH: usize = 16;

pub(crate) fn is_on_overlay(file: impl AsFd) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type == libc::OVERLAYFS_SUPER_MAGIC)
}

/// Whether this entry of an upper folder records a deletion.
pub(crate) fn is_whiteout(entry: &Metadata) -> bool {
    entry.file_type().is_char_device() && entry.rdev() == 0
}

/// Whether this folder in an upper folder replaces the lower one, rather than adding to it.
pub(crate) fn is_opaque(folder: &Dir) -> bool {
    let mut value = [0];
    rustix::fs::fgetxattr(folder, OVERLAY_ATTRIBUTES[0], &mut value) == Ok(1) && value == *b"y"
}

pub(crate) fn strip_overlay_attributes(parent: &Dir, name: &OsStr) {
    let path = Path::new(&descriptor_path(parent)).join(name);
    for attribute in OVERLAY_ATTRIBUTES {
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

/// Gives a file or folder a mode, which takes no right to read it.
pub(crate) fn set_mode(base: &Dir, path: &Path, mode: u32) -> io::Result<()> {
    let change = |place: String| Ok(rustix::fs::chmod(place, Mode::from_raw_mode(mode))?);
    // Even `.` cannot be looked up in a folder that may not be searched.
    if path.as_os_str().is_empty() {
        return change(descriptor_path(base));
    }
    change(descriptor_path(&open_without_links(base, path)?))
}

pub(crate) fn set_mtime(base: &Dir, path: &Path, time: SystemTime) -> io::Result<()> {
    let parent = open_without_links(base, path.parent().unwrap_or(path))?;
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
        last_modification: Timespec {
            tv_sec: since.as_secs() as _,
            tv_nsec: since.subsec_nanos() as _,
        },
    };
    let name = path.file_name().unwrap_or_default();
    Ok(rustix::fs::utimensat(parent, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Opens a folder to list it and to change what it holds, giving its owner the rights for that.
pub(crate) fn open_by_force(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    let mode = parent.symlink_metadata(name)?.mode() & 0o7777;
    if mode & 0o700 != 0o700 {
        set_mode(parent, name.as_ref(), mode | 0o700)?;
    }
    open_folder(parent, name.as_ref())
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

/// Swaps two entries of any kinds in one step.
pub(crate) fn exchange(one: &Dir, other: &Dir, name: &OsStr) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(one, name, other, name, RenameFlags::EXCHANGE)?)
}

/// Removes whatever is there, with all that it holds.
pub(crate) fn remove_all(parent: &Dir, name: &OsStr) -> io::Result<()> {
    match rustix::fs::unlinkat(parent, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => return Ok(()),
        Err(Errno::ISDIR) => {}
        Err(error) => return Err(error.into()),
    }
    let top = open_by_force(parent, name)?;
    while !remove_contents(&top, &top, REMOVAL_DEPTH)? {}
    parent.remove_dir(name)
}

/// Moves the folders that lie too deep up into `top`, and returns whether there were none.
fn remove_contents(top: &Dir, folder: &Dir, depth: usize) -> io::Result<bool> {
    let mut is_done = true;
    for (name, is_folder) in list(folder)? {
        if !is_folder {
            rustix::fs::unlinkat(folder, &name, AtFlags::empty())?;
            continue;
        }
        let inner = open_by_force(folder, &name)?;
        if depth == 0 {
            folder.rename(&name, top, uuid::Uuid::new_v4().to_string())?;
            is_done = false;
        } else {
            is_done &= remove_contents(top, &inner, depth - 1)?;
            rustix::fs::unlinkat(folder, &name, AtFlags::REMOVEDIR)?;
        }
    }
    Ok(is_done)
}

/// Whether this user may write the entry, though no overlay could: it cannot copy up what belongs
/// to another user or group.
pub(crate) fn is_foreign(parent: &Dir, name: &OsStr, entry: &Metadata) -> bool {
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
