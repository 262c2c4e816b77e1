//! The macOS answers to what `linux` does. There is no subreaper, so a command's tree is its
//! process group, and no way to execute a descriptor, so a program is started by its path.

use crate::sys::Launch;
use rustix::event::kqueue::{self, Event, EventFilter, EventFlags, ProcessEvents};
use rustix::fs::OFlags;
use rustix::io::FdFlags;
use rustix::process::Pid;
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// A send to a full socket blocks here, whatever its flags say.
pub(super) const SEND_HONOURS_DONTWAIT: bool = false;

/// Starts `launch` in a session of its own, with `streams` as descriptors 0, 1 and 2.
pub(super) fn spawn(launch: &Launch, streams: [BorrowedFd<'_>; 3]) -> io::Result<Pid> {
    let [stdin, stdout, stderr] = streams.map(|fd| fd.try_clone_to_owned());
    let mut command = Command::new(&launch.program);
    command.args(&launch.args).current_dir(&launch.cwd);
    command.env_clear().envs(launch.env.iter().cloned());
    command.stdin(stdin?).stdout(stdout?).stderr(stderr?);
    let inherit: Vec<_> = launch.inherit.iter().map(File::as_raw_fd).collect();
    // SAFETY: the closure only makes system calls, on descriptors that `launch` keeps open.
    unsafe {
        command.pre_exec(move || {
            rustix::process::setsid()?;
            for &fd in &inherit {
                rustix::io::fcntl_setfd(BorrowedFd::borrow_raw(fd), FdFlags::empty())?;
            }
            Ok(())
        })
    };
    Ok(Pid::from_child(&command.spawn()?))
}

/// A descriptor that turns readable when `pid` exits. There is none if it already has.
pub(super) fn exit_watch(pid: Pid) -> Option<OwnedFd> {
    let queue = kqueue::kqueue().ok()?;
    let filter = EventFilter::Proc { pid, flags: ProcessEvents::EXIT };
    let change = Event::new(filter, EventFlags::ADD, std::ptr::null_mut());
    let mut none: [Event; 0] = [];
    // SAFETY: the change names no descriptor.
    unsafe { kqueue::kevent(&queue, &[change], &mut none, None) }.ok()?;
    Some(queue)
}

/// Opening `/dev/fd/N` only duplicates it, so there is no private description to be had.
pub(super) fn reopen(_: BorrowedFd<'_>, _: OFlags) -> Option<OwnedFd> {
    None
}

/// Pipes grow by themselves.
pub(super) fn grow_pipe(_: BorrowedFd<'_>, _: usize) {}

/// Nothing here makes a process group die with another process.
#[derive(Debug)]
pub(super) struct KillOnParentExit;

impl KillOnParentExit {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub(super) fn arm(&self, _: Pid) {}
}

pub(super) fn adopt_orphans() {}

pub(super) fn release(_: Pid) -> usize {
    0
}

pub(super) fn descendants_outside_group(_: Pid) -> Vec<Pid> {
    Vec::new()
}

/// A daemon leaves its process group, and so is spared in any case.
pub(crate) fn spare_daemons_in(_: Option<&Path>) {}

pub(crate) fn is_wsl() -> bool {
    false
}

/// The parent and program name of process `pid`.
pub(in crate::sys) fn parent_and_name(pid: u32) -> Option<(u32, String)> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
    let pid = pid.try_into().ok()?;
    // SAFETY: the buffer has the size given, and all zeroes is a valid value of its type.
    let info = unsafe {
        let filled =
            libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size);
        (filled == size).then(|| info.assume_init())?
    };
    let name = info.pbi_comm.map(i8::cast_unsigned);
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
    Some((info.pbi_ppid, name.to_string_lossy().into_owned()))
}
