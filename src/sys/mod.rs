//! The operating system: the only unsafe code and platform switches.
//!
//! `unix` and `windows` offer the same names, which the rest of the crate takes from here.

mod allocator;
mod ancestry;
mod blocking;
pub(crate) mod confine;
mod descriptors;
pub(crate) mod files;
pub(crate) mod flush;
mod launch;
#[cfg(any(windows, test))]
mod pump;
pub(crate) mod replace;
#[cfg(all(test, unix))]
mod tests;
pub(crate) mod tree;
#[cfg(unix)]
mod unix;
pub(crate) mod watch;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use unix as native;
#[cfg(windows)]
use windows as native;

pub(crate) use allocator::{keep_freed_memory, release_freed_memory};
pub(crate) use ancestry::has_server_ancestor;
pub(crate) use descriptors::{has_few_descriptors, raise_descriptor_limit};
pub(crate) use launch::{Exit, Flow, Input, Launch};
pub(crate) use native::{
    Process, Stdio, WaitSet, catch_signals, is_wsl, spare_daemons_in, termination_requested, wake,
};

use crate::base::Platform;

pub(crate) const PLATFORM: Platform = if cfg!(windows) {
    Platform::Windows
} else if cfg!(target_os = "macos") {
    Platform::Macos
} else {
    Platform::Linux
};
