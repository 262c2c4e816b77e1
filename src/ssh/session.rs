//! One remote command as seen from here. Its exit code comes only from the far side's own report,
//! never from `ssh`'s, so no failure of the connection can pass for one.
//!
//! A report travels inside stdout: byte 0xFF, the session's id, a letter, and a number in 11 columns.

use std::sync::Arc;

use super::connection::ConnectionLease;
use super::failure;
use super::log::SshLog;
use crate::base::{Code, Result, ToolError};
use crate::command::Run;
use crate::config::Ssh;
use crate::sys::Exit;

/// The letter and the number.
const BODY: usize = 12;

pub(crate) struct RemoteCommand {
    reports: ReportFilter,
    log: Arc<SshLog>,
    target: String,
    ssh: Ssh,
    _lease: ConnectionLease,
}

impl RemoteCommand {
    pub(super) fn new(
        run: &Run,
        ssh: &Ssh,
        id: &str,
        log: Arc<SshLog>,
        lease: ConnectionLease,
    ) -> Self {
        let (target, ssh) = (run.target.name.clone(), ssh.clone());
        Self { reports: ReportFilter::new(id), log, target, ssh, _lease: lease }
    }

    /// The command's own part of the next `chunk` of stdout.
    pub(crate) fn filter(&mut self, chunk: &[u8]) -> Vec<u8> {
        let output = self.reports.filter(chunk);
        self.log.set_logged_in(self.reports.state != RemoteState::Connecting);
        output
    }

    /// Why a command that ran out of time never began, if it did not.
    pub(crate) fn never_began(&self) -> Option<ToolError> {
        match self.reports.state {
            RemoteState::Connecting => Some(failure::silent(&self.target, &self.ssh)),
            _ => None,
        }
    }

    /// How many processes the command left running on a Linux target. The far side kills them.
    pub(crate) fn leftovers_killed(&self) -> usize {
        self.reports.leftovers
    }

    /// How the command ended, once `ssh` has and its stdout is drained.
    pub(crate) fn finish(&self) -> Result<Exit> {
        let target = &self.target;
        Err(match self.reports.state {
            RemoteState::Exited(code) => return Ok(Exit::Code(code)),
            RemoteState::Connecting => failure::explain(target, &self.ssh, &self.log.text()),
            RemoteState::Running => Code::ConnectionLost.error(format!(
                "The connection to target {target} was lost while the command was running. It \
                 may have run in part or in full; check what it did before \
                 running it again."
            )),
            RemoteState::NoDirectory => Code::SpawnFailed.error(format!(
                "The working directory does not exist on target {target}, or cannot be entered. A \
                 relative one starts at the login directory there."
            )),
            RemoteState::NoProgram => Code::SpawnFailed.error(format!(
                "The program was not found on target {target}. A command over SSH gets a shorter \
                 PATH than a terminal does; give the program's full path."
            )),
            RemoteState::NoBash => Code::SpawnFailed.error(format!(
                "Target {target} has no bash, and sh would misread the command, so it was not run. \
                 Write it in POSIX sh: no &>, {{a,b}}, [[ ]], source, arrays or <(…)."
            )),
            RemoteState::UnfitForBatch => Code::SpawnFailed.error(format!(
                "The program is a batch file on target {target}, and cmd.exe would act on a quote, \
                 % or line break in its arguments. Remove it, or run the program behind the file."
            )),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RemoteState {
    Connecting,
    NoDirectory,
    NoProgram,
    NoBash,
    UnfitForBatch,
    Running,
    Exited(i32),
}

/// Takes the reports out of a stream, wherever its chunks are cut.
struct ReportFilter {
    head: Vec<u8>,
    /// The end of the last chunk, which may be the start of a report.
    held: Vec<u8>,
    state: RemoteState,
    leftovers: usize,
}

impl ReportFilter {
    fn new(id: &str) -> Self {
        Self {
            head: [b"\xFF", id.as_bytes()].concat(),
            held: Vec::new(),
            state: RemoteState::Connecting,
            leftovers: 0,
        }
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
        if matches!(self.state, RemoteState::Exited(_)) {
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
        let number = String::from_utf8_lossy(&body[1..]).trim().parse::<i32>();
        if let (b'L', Ok(count)) = (body[0], &number) {
            self.leftovers = usize::try_from(*count).unwrap_or_default();
        }
        self.state = match (self.state, body[0], number) {
            (RemoteState::Connecting, b'D', _) => RemoteState::NoDirectory,
            (RemoteState::Connecting, b'P', _) => RemoteState::NoProgram,
            (RemoteState::Connecting, b'H', _) => RemoteState::NoBash,
            (RemoteState::Connecting, b'B', _) => RemoteState::UnfitForBatch,
            (RemoteState::Connecting, b'S', _) => RemoteState::Running,
            (_, b'X', Ok(code)) => RemoteState::Exited(code),
            (state, ..) => state,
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
            let mut reports = ReportFilter::new("id7");
            let kept: Vec<_> = stream.chunks(size).flat_map(|part| reports.filter(part)).collect();
            assert_eq!(kept, [&b"hi"[..], output].concat(), "{size}");
            assert_eq!(reports.state, RemoteState::Exited(i32::MIN), "{size}");
        }
    }

    #[test]
    fn a_running_command_cannot_claim_that_it_never_started() {
        let mut reports = ReportFilter::new("id7");
        reports.filter(&[report('S', 0), report('P', 0)].concat());
        assert_eq!(reports.state, RemoteState::Running);
    }
}
