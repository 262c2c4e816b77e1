//! One remote command as seen from here. Its exit code comes only from the far side's own report,
//! never from `ssh`'s, so no failure of the connection can pass for one.
//!
//! A report travels inside stdout: byte 0xFF, the session's id, a letter, and a number in 11 columns.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::connection::{FOLDER, Seat};
use super::failure;
use crate::base::{Code, Result, ToolError};
use crate::command::Run;
use crate::config::Ssh;
use crate::state::StateRoot;
use crate::sys::Exit;

/// The letter and the number.
const BODY: usize = 12;

pub(crate) struct RemoteCommand {
    reports: Reports,
    log: Arc<Log>,
    target: String,
    ssh: Ssh,
    _seat: Seat,
}

impl RemoteCommand {
    pub(super) fn new(run: &Run, ssh: &Ssh, id: &str, log: Arc<Log>, seat: Seat) -> Self {
        let (target, ssh) = (run.target.name.clone(), ssh.clone());
        Self { reports: Reports::new(id), log, target, ssh, _seat: seat }
    }

    /// The command's own part of the next `chunk` of stdout.
    pub(crate) fn filter(&mut self, chunk: &[u8]) -> Vec<u8> {
        let output = self.reports.filter(chunk);
        self.log.logged_in.store(self.reports.stage != Stage::Connecting, Ordering::Relaxed);
        output
    }

    /// Why a command that ran out of time never began, if it did not.
    pub(crate) fn never_began(&self) -> Option<ToolError> {
        (self.reports.stage == Stage::Connecting).then(|| failure::silent(&self.target, &self.ssh))
    }

    /// How the command ended, once `ssh` has and its stdout is drained.
    pub(crate) fn finish(&self) -> Result<Exit> {
        let target = &self.target;
        Err(match self.reports.stage {
            Stage::Exited(code) => return Ok(Exit::Code(code)),
            Stage::Connecting => failure::explain(target, &self.ssh, &self.log.text()),
            Stage::Running => Code::ConnectionLost.error(format!(
                "The connection to target {target} was lost while the command was running. Though \
                 `executed` is false, it may have run in part or in full; check what it did before \
                 running it again."
            )),
            Stage::NoDirectory => Code::SpawnFailed.error(format!(
                "The working directory does not exist on target {target}, or cannot be entered. A \
                 relative one starts at the login directory there."
            )),
            Stage::NoProgram => Code::SpawnFailed.error(format!(
                "The program was not found on target {target}. A command over SSH gets a shorter \
                 PATH than a terminal does; give the program's full path."
            )),
            Stage::UnfitForBatch => Code::SpawnFailed.error(format!(
                "The program is a batch file on target {target}, and cmd.exe would act on a quote, \
                 % or line break in its arguments. Remove it, or run the program behind the file."
            )),
        })
    }
}

/// The file that takes `ssh`'s own messages, which keeps them out of the command's output.
pub(super) struct Log {
    state: StateRoot,
    /// Within [`FOLDER`].
    pub name: String,
    logged_in: AtomicBool,
}

impl Log {
    pub(super) fn create(state: &StateRoot, id: &str) -> Result<Self> {
        let log = Self { state: state.clone(), name: format!("{id}.log"), logged_in: false.into() };
        state.create(&log.in_state()).map(|_| log)
    }

    pub(super) fn is_logging_in(&self) -> bool {
        !self.logged_in.load(Ordering::Relaxed)
    }

    fn text(&self) -> String {
        let bytes = self.state.read(&self.in_state()).ok().flatten();
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    fn in_state(&self) -> String {
        format!("{FOLDER}/{}", self.name)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let _ = self.state.remove(&self.in_state());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Connecting,
    NoDirectory,
    NoProgram,
    UnfitForBatch,
    Running,
    Exited(i32),
}

/// Takes the reports out of a stream, wherever its chunks are cut.
struct Reports {
    head: Vec<u8>,
    /// The end of the last chunk, which may be the start of a report.
    held: Vec<u8>,
    stage: Stage,
}

impl Reports {
    fn new(id: &str) -> Self {
        Self { head: [b"\xFF", id.as_bytes()].concat(), held: Vec::new(), stage: Stage::Connecting }
    }

    fn filter(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(chunk);
        let length = self.head.len() + BODY;
        while let Some(at) = memchr::memmem::find(&bytes, &self.head)
            && at + length <= bytes.len()
        {
            self.note(&bytes[at + self.head.len()..at + length]);
            bytes.drain(at..at + length);
        }
        if matches!(self.stage, Stage::Exited(_)) {
            return bytes;
        }
        let may_begin_report =
            |&at: &usize| bytes[at..].iter().zip(&self.head).all(|(a, b)| a == b);
        let cut = (bytes.len().saturating_sub(length)..bytes.len()).find(may_begin_report);
        self.held = bytes.split_off(cut.unwrap_or(bytes.len()));
        bytes
    }

    /// The command can read the id, but all that it could gain by it is another exit code.
    fn note(&mut self, body: &[u8]) {
        let number = String::from_utf8_lossy(&body[1..]).trim().parse();
        self.stage = match (self.stage, body[0], number) {
            (Stage::Connecting, b'D', _) => Stage::NoDirectory,
            (Stage::Connecting, b'P', _) => Stage::NoProgram,
            (Stage::Connecting, b'B', _) => Stage::UnfitForBatch,
            (Stage::Connecting, b'S', _) => Stage::Running,
            (_, b'X', Ok(code)) => Stage::Exited(code),
            (stage, ..) => stage,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(letter: char, number: i32) -> Vec<u8> {
        [b"\xFF", format!("id7{letter}{number:11}").as_bytes()].concat()
    }

    #[test]
    fn reports_are_removed_wherever_the_stream_is_cut() {
        let output = b"\xFF\xFFid6 text\xFFi\xFF";
        let stream = [&b"hi"[..], &report('S', 0), output, &report('X', i32::MIN)].concat();
        for size in 1..=stream.len() {
            let mut reports = Reports::new("id7");
            let kept: Vec<_> = stream.chunks(size).flat_map(|part| reports.filter(part)).collect();
            assert_eq!(kept, [&b"hi"[..], output].concat(), "{size}");
            assert_eq!(reports.stage, Stage::Exited(i32::MIN), "{size}");
        }
    }

    #[test]
    fn a_running_command_cannot_claim_that_it_never_started() {
        let mut reports = Reports::new("id7");
        reports.filter(&[report('S', 0), report('P', 0)].concat());
        assert_eq!(reports.stage, Stage::Running);
    }
}
