//! Waiting, streams and processes on Unix. What Linux and macOS do differently is in `kernel`.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod kernel;
mod process;
mod stdio;
mod wait;

#[cfg(target_os = "linux")]
pub(super) use kernel::exec;
pub(super) use kernel::parent_and_name;
pub(crate) use kernel::{is_wsl, spare_daemons_in};
pub(crate) use process::{Pipe, Process};
pub(crate) use stdio::Stdio;
pub(crate) use wait::{WaitSet, catch_signals, termination_requested, wake};

use super::Flow;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// Classifies a non-blocking read. An error that will not pass counts as the end.
fn flow(read: rustix::io::Result<usize>) -> Flow {
    match read {
        Err(Errno::AGAIN | Errno::INTR) => Flow::Empty,
        Ok(0) | Err(_) => Flow::Closed,
        Ok(count) => Flow::Data(count),
    }
}

/// Whether `fd` is ready, or has hung up, within `patience`.
fn is_ready(fd: impl AsFd, flags: PollFlags, patience: Duration) -> bool {
    let timeout = Timespec::try_from(patience).ok();
    let mut watched = [PollFd::new(&fd, flags)];
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, timeout.as_ref()))
        .is_ok_and(|ready| ready > 0)
}

/// How long a killed process may take to go. One stuck in the kernel must not hold up the loop.
const REAP_TIMEOUT: Duration = Duration::from_millis(200);

/// Whether the child `pid` has exited. It is left unreaped.
fn has_exited(pid: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(rustix::process::waitid(WaitId::Pid(pid), options), Ok(None))
}

/// Blocks until the child `pid` has exited or `deadline` has passed.
fn await_exit(pid: Pid, deadline: Instant) {
    while !has_exited(pid) && Instant::now() < deadline {
        if let Some(watch) = kernel::exit_watch(pid) {
            is_ready(watch, PollFlags::IN, deadline.saturating_duration_since(Instant::now()));
        } else {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
