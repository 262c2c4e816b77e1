//! What only Linux offers: `/proc`, process descriptors, subreapers and executing a descriptor.

pub(in crate::sys) mod exec;
mod orphans;
mod parent_exit;

pub(crate) use orphans::spare_daemons_in;
pub(super) use orphans::{adopt_orphans, descendants_outside_group, release};
pub(super) use parent_exit::KillOnParentExit;

use crate::sys::Launch;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, PidfdFlags};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

pub(super) const SEND_HONOURS_DONTWAIT: bool = true;

/// Starts `launch` in a session of its own, with `streams` as descriptors 0, 1 and 2.
pub(super) fn spawn(launch: &Launch, streams: [BorrowedFd<'_>; 3]) -> io::Result<Pid> {
    orphans::register(|| exec::start(launch, streams))
}

/// A descriptor that turns readable when `pid` exits.
pub(super) fn exit_watch(pid: Pid) -> Option<OwnedFd> {
    rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok()
}

/// A new, non-blocking description of the pipe or terminal behind `fd`.
pub(super) fn reopen(fd: BorrowedFd<'_>, direction: OFlags) -> Option<OwnedFd> {
    let flags = direction | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    rustix::fs::open(format!("/proc/self/fd/{}", fd.as_raw_fd()), flags, Mode::empty()).ok()
}

/// Enlarges `fd` if it is a pipe and the user's quota allows, so bulk data takes fewer wake-ups.
pub(super) fn grow_pipe(fd: BorrowedFd<'_>, size: usize) {
    let _ = rustix::pipe::fcntl_setpipe_size(fd, size);
}

/// Whether this is the Windows Subsystem for Linux, whose kernels carry Microsoft's name.
pub(crate) fn is_wsl() -> bool {
    let kernel = rustix::system::uname();
    kernel.release().to_string_lossy().to_lowercase().contains("microsoft")
}

/// The parent and program name of process `pid`.
pub(in crate::sys) fn parent_and_name(pid: u32) -> Option<(u32, String)> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // `pid (name) state parent …`, where the name may hold anything.
    let stat = String::from_utf8_lossy(&stat);
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    Some((fields.split_whitespace().nth(1)?.parse().ok()?, name.to_owned()))
}
