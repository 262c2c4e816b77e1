//! Looks at a sandbox's processes from outside, through its own `/proc`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::descriptors::descriptor_path;
use super::passing;
use crate::base::lock;
use crate::sys::confine::receipt::SandboxProcesses;

/// The state of a listening socket in `/proc/net/tcp`.
const LISTENING: &str = "0A";

/// Each process's folder, but for the first one's. There are none before the command has started.
fn command_processes(sandbox: &SandboxProcesses) -> Vec<PathBuf> {
    let mut proc = lock(&sandbox.proc);
    if proc.is_none() {
        let channel =
            sandbox.channel.try_clone().map(|file| std::os::fd::OwnedFd::from(file).into());
        *proc = channel
            .ok()
            .and_then(|channel| passing::receive(&channel, false).pop())
            .map(Into::into);
    }
    let entries =
        proc.iter().flat_map(|proc| fs::read_dir(descriptor_path(proc))).flatten().flatten();
    let is_command = |entry: &fs::DirEntry| {
        entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse::<u32>().ok())
            .is_some_and(|pid| pid > 1)
    };
    entries.filter(is_command).map(|entry| entry.path()).collect()
}

pub(crate) fn has_processes(sandbox: &SandboxProcesses) -> bool {
    !command_processes(sandbox).is_empty()
}

/// The TCP ports that the command's own processes listen on.
pub(crate) fn listening_ports(sandbox: &SandboxProcesses) -> BTreeSet<u16> {
    let processes = command_processes(sandbox);
    let open =
        processes.iter().flat_map(|process| fs::read_dir(process.join("fd"))).flatten().flatten();
    let inodes: BTreeSet<String> = open
        .filter_map(|entry| {
            let target = fs::read_link(entry.path()).ok()?;
            Some(target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned())
        })
        .collect();
    let Some(process) = processes.first().filter(|_| !inodes.is_empty()) else {
        return BTreeSet::new();
    };
    listeners(process)
        .into_iter()
        .filter(|(inode, _)| inodes.contains(inode))
        .map(|(_, port)| port)
        .collect()
}

/// The TCP ports that anything outside the sandbox listens on.
pub(crate) fn outside_ports() -> BTreeSet<u16> {
    listeners("/proc/self".as_ref()).into_values().collect()
}

/// The port of each listening socket in a process's network namespace, by the socket's inode.
fn listeners(process: &Path) -> BTreeMap<String, u16> {
    let tables = ["net/tcp", "net/tcp6"]
        .map(|name| fs::read_to_string(process.join(name)).unwrap_or_default());
    let listener = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, _, _, _, _, _, inode, ..] => {
            Some((inode.to_owned(), u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok()?))
        }
        _ => None,
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(listener).collect()
}
