//! The first process of the sandbox's PID namespace. It waits for the command and counts what that
//! left running, all of which the kernel ends when this process exits.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use rustix::io::Errno;
use rustix::process::{DumpableBehavior, WaitOptions, set_dumpable_behavior, wait};

use crate::sys::confine::receipt::LEFTOVERS;

/// Forks, and returns only in the child, which is to become the command.
pub(super) fn stay_behind(receipt: &File) -> io::Result<()> {
    // The command must not reach this process's memory, descriptors or executable.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // SAFETY: this process has one thread, so the child may do all that the parent could.
    let command = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => return Ok(set_dumpable_behavior(DumpableBehavior::Dumpable)?),
        command => command,
    };
    let status = loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid.as_raw_pid() == command => break status,
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    if has_living_children() {
        let _ = receipt.write_all_at(format!("{LEFTOVERS}{}", other_processes()).as_bytes(), 0);
    }
    // As a shell reports it.
    let of_signal = || 128 + status.terminating_signal().unwrap_or_default();
    std::process::exit(status.exit_status().unwrap_or_else(of_signal))
}

fn has_living_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            found => return found.is_ok(),
        }
    }
}

fn other_processes() -> usize {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    ids.filter(|&id| id > 1).count()
}
