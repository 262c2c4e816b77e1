//! Has the kernel kill a command's process group when this process dies, even by SIGKILL.
//!
//! Closing one end of a pipe signals the owner of the other, and the signal can be chosen. Both
//! ends are armed, since a dying process closes them in no set order. Nothing is ever written.

use rustix::process::Pid;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

/// The same on every architecture that Rust supports, but missing from the `libc` crate.
const F_SETSIG: libc::c_int = 10;

/// Dropping it kills the group. The kernel holds the group itself, so a reused id is not mistaken for it.
#[derive(Debug)]
pub(in crate::sys::unix) struct KillOnParentExit([OwnedFd; 2]);

impl KillOnParentExit {
    pub(in crate::sys::unix) fn new() -> io::Result<Self> {
        io::pipe().map(|(reader, writer)| Self([reader.into(), writer.into()]))
    }

    pub(in crate::sys::unix) fn arm(&self, group: Pid) {
        let settings = [
            (libc::F_SETOWN, -group.as_raw_pid()),
            (F_SETSIG, libc::SIGKILL),
            (libc::F_SETFL, libc::O_ASYNC),
        ];
        for end in &self.0 {
            for (command, value) in settings {
                // SAFETY: the descriptor is open, and none of these commands takes a pointer.
                unsafe { libc::fcntl(end.as_raw_fd(), command, value) };
            }
        }
    }
}
