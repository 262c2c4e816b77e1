//! What the server keeps of a sandbox that it launches.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]

use std::fs::File;
use std::io::{Read, Seek};
use std::sync::Mutex;

use crate::sys::launch::Launch;

pub(crate) struct HandOver {
    pub launch: Launch,
    pub receipt: Receipt,
    pub processes: SandboxProcesses,
    /// Where the listeners arrive, if any were asked for.
    pub listener_channel: Option<File>,
}

/// The sandbox's own `/proc`, and the socket over which it arrives.
pub(crate) struct SandboxProcesses {
    pub(super) channel: File,
    pub(super) proc: Mutex<Option<File>>,
}

/// Opens a cause, and cannot open the orders, which are JSON.
pub(super) const REFUSAL: &str = "!";
/// Opens the number of processes that the command left running.
pub(super) const LEFTOVERS: &str = "+";

/// Tells a sandbox that failed from a command that did.
///
/// It is the file in which the launcher and the inner stage find their orders. The inner stage empties it
/// as it becomes the command, and either writes the cause in it if it cannot go on.
pub(crate) struct Receipt(pub(super) File);

pub(crate) enum StartStatus {
    Started,
    /// Bubblewrap never got as far as the inner stage; its output says why.
    BubblewrapFailed,
    Refused(String),
}

impl Receipt {
    pub(crate) fn read(&self) -> StartStatus {
        let Some(text) = self.text() else { return StartStatus::BubblewrapFailed };
        match text.strip_prefix(REFUSAL) {
            Some(cause) => StartStatus::Refused(cause.to_owned()),
            None if text.is_empty() || text.starts_with(LEFTOVERS) => StartStatus::Started,
            None => StartStatus::BubblewrapFailed,
        }
    }

    /// How many processes were still running when the command exited, and were ended.
    pub(crate) fn leftovers_killed(&self) -> usize {
        self.text().and_then(|text| text.strip_prefix(LEFTOVERS)?.parse().ok()).unwrap_or(0)
    }

    fn text(&self) -> Option<String> {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        file.rewind().and_then(|()| file.take(1024).read_to_end(&mut bytes)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}
