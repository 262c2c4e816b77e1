//! Runs one git process to its end, on the caller's thread. Output goes to a [`Sink`] as it arrives.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sink::{Records, Sink, Whole};
use super::temporary::TemporaryPath;
use crate::base::{Cancel, Code, Result, ToolError};
use crate::sys::{Exit, Flow, Input, Launch, Process, WaitSet, tree};

/// How long git may work without printing: just under the minute after which clients give up.
const SILENCE_LIMIT: Duration = Duration::from_secs(50);
/// How long a silent process may outlive its cancellation.
const CANCEL_INTERVAL: Duration = Duration::from_millis(20);
const STDERR_BYTES: usize = 4096;

/// One git command line, not yet started.
#[derive(Clone)]
pub(super) struct GitInvocation {
    program: PathBuf,
    args: Vec<OsString>,
    cwd: PathBuf,
    env: Vec<(OsString, OsString)>,
    input: Option<Vec<u8>>,
    temporary: Option<Arc<TemporaryPath>>,
}

/// What git wrote to stderr, if it failed.
pub(super) type FailureOutput = Option<String>;

impl GitInvocation {
    pub(super) fn new(program: &Path, cwd: &Path, env: Vec<(OsString, OsString)>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: cwd.into(),
            env,
            input: None,
            temporary: None,
        }
    }

    pub(super) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(super) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Ends the arguments with these paths, as git spells them.
    pub(super) fn paths(self, paths: &[Vec<u8>]) -> Self {
        self.arg("--").args(paths.iter().map(|path| tree::to_path(path).into_owned()))
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    pub(super) fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    /// Keeps `path` until the process has ended.
    pub(super) fn holding(self, path: TemporaryPath) -> Self {
        Self { temporary: Some(path.into()), ..self }
    }

    pub(super) fn start(self, cancel: &Cancel) -> Result<GitProcess<'_>> {
        let Self { program, args, cwd, env, input, temporary } = self;
        let input = input.map_or(Input::Null, Input::Bytes);
        let process =
            Process::spawn(Launch { program, args, cwd, env, input, ..Launch::default() })
                .map_err(|error| {
                    ToolError::out_of_descriptors("Cannot start git", &error).unwrap_or_else(|| {
                        Code::SpawnFailed.error(format!("Cannot start git: {error}."))
                    })
                })?;
        Ok(GitProcess { process, cancel, stderr: Vec::new(), _temporary: temporary })
    }

    /// Runs it, and leaves a failure for the caller to judge. A full sink stops it, as a success.
    pub(super) fn attempt(self, sink: &mut impl Sink, cancel: &Cancel) -> Result<FailureOutput> {
        let (mut process, mut buffer) = (self.start(cancel)?, vec![0; 1 << 16]);
        while !sink.is_full() {
            match process.next_output(&mut buffer)? {
                0 => return Ok(process.failure_output()),
                length => sink.push(&buffer[..length]),
            }
        }
        Ok(None)
    }

    pub(super) fn run(self, sink: &mut impl Sink, cancel: &Cancel) -> Result<()> {
        require_success(self.attempt(sink, cancel)?)
    }

    /// Gives `each` the NUL-terminated records of the output, for as long as it returns true.
    pub(super) fn records(self, cancel: &Cancel, each: impl FnMut(&[u8]) -> bool) -> Result<()> {
        self.run(&mut Records::new(0, each), cancel)
    }

    /// Runs a command whose output is short, and gives that even if it fails.
    pub(super) fn attempt_text(self, cancel: &Cancel) -> Result<(String, FailureOutput)> {
        let mut output = Whole::default();
        let failure_output = self.attempt(&mut output, cancel)?;
        Ok((String::from_utf8_lossy(&output.into_bytes()?).into_owned(), failure_output))
    }

    pub(super) fn text(self, cancel: &Cancel) -> Result<String> {
        let (text, failure_output) = self.attempt_text(cancel)?;
        require_success(failure_output).map(|()| text)
    }
}

/// A running git, whose output can be read. Dropping it kills the process.
pub(super) struct GitProcess<'a> {
    process: Process,
    cancel: &'a Cancel,
    stderr: Vec<u8>,
    _temporary: Option<Arc<TemporaryPath>>,
}

impl GitProcess<'_> {
    /// Waits for output. It gives 0 once the process has ended and all has been read.
    fn next_output(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let deadline = Instant::now() + SILENCE_LIMIT;
        while Instant::now() < deadline {
            self.cancel.check()?;
            // The exit is read first: only then does an empty pipe mean that all has been read.
            let has_ended = self.process.try_wait().is_some();
            let output = self.process.stdout.read(buffer);
            if let Flow::Data(length) = output {
                return Ok(length);
            }
            if let Some(Flow::Data(length)) = self.process.stderr.as_mut().map(|e| e.read(buffer)) {
                self.stderr.extend_from_slice(&buffer[..length]);
                self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_BYTES));
            } else if has_ended && output == Flow::Closed {
                return Ok(0);
            } else {
                self.wait_briefly();
            }
        }
        Err(Code::LimitExceeded.error(format!(
            "git was stopped after {} seconds. Narrow the call with `path` or `revision`.",
            SILENCE_LIMIT.as_secs()
        )))
    }

    fn wait_briefly(&self) {
        let mut waits = WaitSet::new();
        waits.pipe(&self.process.stdout);
        if let Some(stderr) = &self.process.stderr {
            waits.pipe(stderr);
        }
        waits.process(&self.process);
        waits.until(Instant::now() + CANCEL_INTERVAL);
        waits.wait();
    }

    /// For when the output has ended.
    fn failure_output(&mut self) -> FailureOutput {
        if self.process.try_wait() == Some(Exit::Code(0)) {
            return None;
        }
        Some(String::from_utf8_lossy(&self.stderr).into())
    }
}

/// The output ends without an error only if git has succeeded.
impl Read for GitProcess<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let length = self.next_output(buffer).map_err(io::Error::other)?;
        if length == 0 {
            require_success(self.failure_output()).map_err(io::Error::other)?;
        }
        Ok(length)
    }
}

/// The error behind a failed read from a [`GitProcess`].
pub(super) fn read_failed(error: io::Error) -> ToolError {
    error.downcast().unwrap_or_else(|error| ToolError::io("Cannot read git's output", &error))
}

pub(super) fn require_success(failure_output: FailureOutput) -> Result<()> {
    failure_output.map_or(Ok(()), |failure_output| Err(failure(&failure_output)))
}

/// The error for git's own words, cut before any absolute path.
pub(super) fn failure(failure_output: &str) -> ToolError {
    let lines = || failure_output.lines().rev().filter(|line| !line.trim().is_empty());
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
