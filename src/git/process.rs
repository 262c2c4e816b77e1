//! Runs one git process to its end, on the caller's thread. Output goes to a [`Sink`] as it arrives.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::sink::{Records, Sink, Whole};
use crate::base::{Cancel, Code, Result, ToolError};
use crate::sys::{Exit, Flow, Input, Launch, Process, WaitSet};

/// Just under the minute after which clients give up.
const TIME_LIMIT: Duration = Duration::from_secs(50);
/// How long a silent process may outlive its cancellation.
const CANCEL_INTERVAL: Duration = Duration::from_millis(20);
const STDERR_BYTES: usize = 4096;

/// One git command line, not yet started.
#[derive(Clone)]
pub(super) struct GitCommand {
    program: PathBuf,
    args: Vec<OsString>,
    cwd: PathBuf,
    env: Vec<(OsString, OsString)>,
    input: Option<Vec<u8>>,
}

/// What git wrote to stderr, if it failed.
pub(super) type Complaint = Option<String>;

impl GitCommand {
    pub(super) fn new(program: &Path, cwd: &Path, env: Vec<(OsString, OsString)>) -> Self {
        Self { program: program.into(), args: Vec::new(), cwd: cwd.into(), env, input: None }
    }

    pub(super) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(super) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    pub(super) fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    /// Runs it, and leaves a failure for the caller to judge. A full sink stops it, as a success.
    pub(super) fn attempt(self, sink: &mut impl Sink, cancel: &Cancel) -> Result<Complaint> {
        let Self { program, args, cwd, env, input } = self;
        let input = input.map_or(Input::Null, Input::Bytes);
        let mut process =
            Process::spawn(Launch { program, args, cwd, env, input, ..Launch::default() })
                .map_err(|error| Code::SpawnFailed.error(format!("Cannot start git: {error}.")))?;
        let deadline = Instant::now() + TIME_LIMIT;
        let (mut buffer, mut stderr) = (vec![0; 1 << 16], Vec::new());
        while Instant::now() < deadline {
            cancel.check()?;
            // The exit is read first: only then does an empty pipe mean that all has been read.
            let exit = process.try_wait();
            let output = process.stdout.read(&mut buffer);
            if let Flow::Data(length) = output {
                sink.push(&buffer[..length]);
                if sink.is_full() {
                    return Ok(None);
                }
            }
            if let Some(Flow::Data(length)) = process.stderr.as_mut().map(|e| e.read(&mut buffer)) {
                stderr.extend_from_slice(&buffer[..length]);
                stderr.drain(..stderr.len().saturating_sub(STDERR_BYTES));
                continue;
            }
            match (output, exit) {
                (Flow::Data(_), _) => {}
                (Flow::Closed, Some(Exit::Code(0))) => return Ok(None),
                (Flow::Closed, Some(_)) => {
                    return Ok(Some(String::from_utf8_lossy(&stderr).into()));
                }
                _ => wait_briefly(&process),
            }
        }
        Err(Code::LimitExceeded.error(format!(
            "git was stopped after {} seconds. Narrow the call with `path` or `revision`.",
            TIME_LIMIT.as_secs()
        )))
    }

    pub(super) fn run(self, sink: &mut impl Sink, cancel: &Cancel) -> Result<()> {
        require_success(self.attempt(sink, cancel)?)
    }

    /// Gives `each` the NUL-terminated records of the output, for as long as it returns true.
    pub(super) fn records(self, cancel: &Cancel, each: impl FnMut(&[u8]) -> bool) -> Result<()> {
        self.run(&mut Records::new(0, each), cancel)
    }

    /// Runs a command whose output is short, and gives that even if it fails.
    pub(super) fn attempt_text(self, cancel: &Cancel) -> Result<(String, Complaint)> {
        let mut output = Whole::default();
        let complaint = self.attempt(&mut output, cancel)?;
        Ok((String::from_utf8_lossy(&output.into_bytes()?).into_owned(), complaint))
    }

    pub(super) fn text(self, cancel: &Cancel) -> Result<String> {
        let (text, complaint) = self.attempt_text(cancel)?;
        require_success(complaint).map(|()| text)
    }
}

fn wait_briefly(process: &Process) {
    let mut waits = WaitSet::new();
    waits.pipe(&process.stdout);
    if let Some(stderr) = &process.stderr {
        waits.pipe(stderr);
    }
    waits.process(process);
    waits.until(Instant::now() + CANCEL_INTERVAL);
    waits.wait();
}

pub(super) fn require_success(complaint: Complaint) -> Result<()> {
    complaint.map_or(Ok(()), |complaint| Err(failure(&complaint)))
}

/// The error for git's own words, cut before any absolute path.
pub(super) fn failure(complaint: &str) -> ToolError {
    let lines = || complaint.lines().rev().filter(|line| !line.trim().is_empty());
    let line = lines().find_map(|line| line.strip_prefix("fatal: ")).or_else(|| lines().next());
    let line = line.unwrap_or("no reason given").trim_end_matches('.');
    let starts_path = |(at, _): &(usize, &str)| {
        let before = line[..*at].trim_end_matches(':');
        let word = before.rsplit([' ', '\'', '"', '=', '(']).next().unwrap_or_default();
        word.is_empty() || word.ends_with("..") || (word.len() == 1 && before.len() < *at)
    };
    let said = match line.match_indices(['/', '\\']).find(starts_path) {
        Some((at, _)) => {
            let cause = line[at..].rsplit_once(": ").filter(|(_, end)| !end.contains(['/', '\\']));
            format!("{}… {}", &line[..at], cause.map_or("", |(_, end)| end))
        }
        None => line.to_owned(),
    };
    Code::GitFailed.error(format!("git failed: {}.", said.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_quotes_git_but_no_absolute_path() {
        for (stderr, message) in [
            (
                "warning: x\nfatal: bad line 3 in file .git/config\n",
                "bad line 3 in file .git/config",
            ),
            (
                "fatal: cannot open '/home/a b/c': Permission denied\n",
                "cannot open '… Permission denied",
            ),
            ("fatal: not a git repository: /srv/x/.git\n", "not a git repository: …"),
            ("error: no C:/Users/me\n", "error: no C:…"),
            ("", "no reason given"),
        ] {
            assert_eq!(failure(stderr).message, format!("git failed: {message}."));
        }
    }
}
