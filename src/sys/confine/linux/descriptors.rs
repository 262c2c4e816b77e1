//! Small tools for the descriptors that the sandbox's processes open and inherit.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, Mode, OFlags, ResolveFlags};

/// A file that exists only in memory, and the number under which a child would inherit it.
pub(crate) fn memory_file(bytes: &[u8]) -> io::Result<(File, String)> {
    let mut file = File::from(rustix::fs::memfd_create("toolhub", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    let number = file.as_raw_fd().to_string();
    Ok((file, number))
}

pub(super) fn inherited(number: RawFd) -> Option<File> {
    // SAFETY: the call takes no pointer.
    if number <= 2 || unsafe { libc::fcntl(number, libc::F_GETFD) } < 0 {
        return None;
    }
    // SAFETY: the descriptor is open, and this early nothing else in the process owns it.
    Some(unsafe { File::from_raw_fd(number) })
}

pub(super) fn descriptor_path(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Opens a path of any length for look-ups only, and fails at any link in it.
pub(super) fn open_without_links(base: impl AsFd, path: impl AsRef<Path>) -> io::Result<File> {
    /// So many of the longest names fit in one system call.
    const NAMES_AT_ONCE: usize = 15;
    fn open(base: impl AsFd, path: PathBuf) -> rustix::io::Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        rustix::fs::openat2(base, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
    }
    let names: Vec<_> = path.as_ref().iter().collect();
    let mut parts = names.chunks(NAMES_AT_ONCE).map(PathBuf::from_iter);
    let first = open(base, parts.next().unwrap_or_else(|| ".".into()))?;
    Ok(parts.try_fold(first, open)?.into())
}

pub(super) fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|about| (about.dev(), about.ino()))
}

pub(super) fn ctime(file: &File) -> io::Result<(i64, i64)> {
    file.metadata().map(|about| (about.ctime(), about.ctime_nsec()))
}

pub(super) fn cannot(doing: &str) -> impl Fn(io::Error) -> String {
    move |error| format!("it could not {doing}: {error}")
}

/// The result of a system call that sets `errno`.
pub(super) fn checked(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
