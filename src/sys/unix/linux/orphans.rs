//! Finds the processes that left their command's process group.
//!
//! Every leader is a subreaper, so its orphans stay its descendants for as long as it lives. The
//! server is one too, and inherits them when the leader exits. A child of the server that is no
//! leader therefore belongs to a finished command, whatever it did to hide.

use crate::base::lock;
use crate::sys::unix::{REAP_TIMEOUT, await_exit};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

struct Family {
    /// Whether this process inherits orphans. If not, it has none to end.
    adopting: bool,
    /// Live leaders, and any children that this process had before it became the server.
    known: Vec<Pid>,
    spared_folder: Option<PathBuf>,
}

static FAMILY: Mutex<Family> =
    Mutex::new(Family { adopting: false, known: Vec::new(), spared_folder: None });

fn family() -> MutexGuard<'static, Family> {
    lock(&FAMILY)
}

pub(in crate::sys::unix) fn adopt_orphans() {
    let mut family = family();
    family.adopting = rustix::process::set_child_subreaper(Some(rustix::process::getpid())).is_ok();
    family.known.extend(own_children());
}

/// Lets a daemon whose working directory is `folder` outlive the command that started it, until
/// this is called with `None`.
pub(crate) fn spare_daemons_in(folder: Option<&Path>) {
    family().spared_folder = folder.and_then(|folder| folder.canonicalize().ok());
}

/// Records the leader that `start` makes, before another thread could take it for an orphan.
pub(super) fn register(start: impl FnOnce() -> io::Result<Pid>) -> io::Result<Pid> {
    let mut family = family();
    start().inspect(|&pid| family.known.push(pid))
}

/// Forgets `leader`, and kills and reaps what finished commands have left. Returns how many
/// processes that ended.
pub(in crate::sys::unix) fn release(leader: Pid) -> usize {
    let mut killed = 0;
    let mut family = family();
    family.known.retain(|&pid| pid != leader);
    let deadline = Instant::now() + REAP_TIMEOUT;
    // Each round's dead hand their own children to the next.
    while family.adopting && Instant::now() < deadline {
        let mut orphans = own_children();
        orphans.retain(|&pid| {
            family.is_orphan(pid) && rustix::process::kill_process(pid, Signal::KILL).is_ok()
        });
        if orphans.is_empty() {
            break;
        }
        for pid in orphans {
            await_exit(pid, deadline);
            if let Ok(Some((_, status))) = rustix::process::waitpid(Some(pid), WaitOptions::NOHANG)
            {
                killed += usize::from(status.terminating_signal() == Some(libc::SIGKILL));
            }
        }
    }
    killed
}

/// The descendants of `leader` that a signal to its group would miss.
pub(in crate::sys::unix) fn descendants_outside_group(leader: Pid) -> Vec<Pid> {
    let family = family();
    let (mut outside, mut unvisited) = (Vec::new(), children(leader));
    while let Some(pid) = unvisited.pop() {
        unvisited.extend(children(pid));
        // SAFETY: the call takes no pointer.
        let group = unsafe { libc::getpgid(pid.as_raw_pid()) };
        if group != leader.as_raw_pid() && !family.is_spared(pid) {
            outside.push(pid);
        }
    }
    outside
}

impl Family {
    fn is_orphan(&self, child: Pid) -> bool {
        // No command's process can join the server's session, so one that is in it is not ours.
        // SAFETY: the calls take no pointer. In a container either may rightly return 0.
        let shares_session = || unsafe { libc::getsid(child.as_raw_pid()) == libc::getsid(0) };
        !self.known.contains(&child) && !shares_session() && !self.is_spared(child)
    }

    fn is_spared(&self, pid: Pid) -> bool {
        self.spared_folder.is_some()
            && std::fs::read_link(format!("/proc/{pid}/cwd")).ok() == self.spared_folder
    }
}

fn own_children() -> Vec<Pid> {
    // One system call answers the usual case.
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    match rustix::process::waitid(WaitId::All, options) {
        Err(Errno::CHILD) => Vec::new(),
        _ => children(rustix::process::getpid()),
    }
}

fn children(parent: Pid) -> Vec<Pid> {
    let mut found = Vec::new();
    for thread in std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten()
    {
        let list = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        found.extend(list.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)));
    }
    found
}
