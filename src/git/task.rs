//! A sequence of git processes as a value that the loop advances. Nothing here blocks, and output
//! goes to a [`Sink`] as it arrives.

use std::time::{Duration, Instant};

use crate::base::{Code, Result, ToolError};
use crate::sys::{Exit, Flow, Launch, Process, WaitSet};

/// Just under the minute after which clients give up.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(50);
/// How much of a flood is taken before the loop gets its turn again.
const READS_PER_TURN: usize = 4;
const STDERR_BYTES: usize = 4096;

/// Takes a process's standard output.
pub(super) trait Sink: 'static {
    fn push(&mut self, bytes: &[u8]);

    /// Whether the rest is of no interest, so that git can be stopped.
    fn is_full(&self) -> bool {
        false
    }
}

pub(super) enum Task<T> {
    Done(T),
    Waiting(Box<dyn Stage<T>>),
}

/// A running process and what is to follow it.
pub(super) trait Stage<T> {
    fn child(&self) -> &Child;
    /// Takes the output that is ready, and says whether the process is finished with.
    fn pump(&mut self) -> bool;
    fn finish(self: Box<Self>) -> Result<Task<T>>;
}

/// How one process went.
pub(super) struct Ran<S> {
    pub output: S,
    /// What git had to say, if it failed.
    pub complaint: Option<String>,
}

impl<T: 'static> Task<T> {
    pub(super) fn then<U: 'static>(
        self,
        next: impl FnOnce(T) -> Result<Task<U>> + 'static,
    ) -> Result<Task<U>> {
        match self {
            Self::Done(value) => next(value),
            Self::Waiting(stage) => {
                Ok(Task::Waiting(Box::new(Then { stage, next: Box::new(next) })))
            }
        }
    }

    pub(super) fn map<U: 'static>(
        self,
        finish: impl FnOnce(T) -> Result<U> + 'static,
    ) -> Result<Task<U>> {
        self.then(|value| finish(value).map(Task::Done))
    }

    pub(super) fn advance(self) -> Result<Self> {
        match self {
            Self::Waiting(mut stage) => match stage.pump() {
                true => stage.finish(),
                false => Ok(Self::Waiting(stage)),
            },
            done => Ok(done),
        }
    }

    /// Advances on this thread to the end, for a caller outside the loop's table.
    pub(super) fn wait(mut self) -> Result<T> {
        let deadline = Instant::now() + TIME_LIMIT;
        while Instant::now() < deadline {
            self = match self.advance()? {
                Self::Done(value) => return Ok(value),
                waiting => waiting,
            };
            let mut waits = WaitSet::new();
            waits.until(deadline);
            self.watch(&mut waits);
            waits.wait();
        }
        Err(overdue())
    }

    pub(super) fn watch(&self, waits: &mut WaitSet) {
        match self {
            Self::Waiting(stage) => stage.child().watch(waits),
            Self::Done(_) => waits.until(Instant::now()),
        }
    }
}

/// Starts a process whose output goes to `sink`.
pub(super) fn start<S: Sink>(launch: Launch, sink: S) -> Result<Task<Ran<S>>> {
    let process = Process::spawn(launch)
        .map_err(|error| Code::SpawnFailed.error(format!("Cannot start git: {error}.")))?;
    let child = Child { process, open: [true; 2], stderr: Vec::new(), exit: None };
    Ok(Task::Waiting(Box::new(Reading { child, sink })))
}

impl<S> Ran<S> {
    pub(super) fn succeeded(self) -> Result<S> {
        self.complaint.map_or(Ok(self.output), |complaint| Err(failure(&complaint)))
    }
}

pub(super) fn overdue() -> ToolError {
    Code::LimitExceeded.error(format!(
        "git was stopped after {} seconds. Narrow the call with `path` or `revision`.",
        TIME_LIMIT.as_secs()
    ))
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

pub(super) struct Child {
    process: Process,
    /// Whether stdout and stderr may still bring something.
    open: [bool; 2],
    stderr: Vec<u8>,
    exit: Option<Exit>,
}

impl Child {
    fn watch(&self, waits: &mut WaitSet) {
        let pipes = [Some(&self.process.stdout), self.process.stderr.as_ref()];
        for (pipe, open) in pipes.into_iter().zip(self.open) {
            if let (Some(pipe), true) = (pipe, open) {
                waits.pipe(pipe);
            }
        }
        waits.process(&self.process);
    }
}

struct Reading<S> {
    child: Child,
    sink: S,
}

impl<S: Sink> Stage<Ran<S>> for Reading<S> {
    fn child(&self) -> &Child {
        &self.child
    }

    fn pump(&mut self) -> bool {
        let Child { process, open, stderr, exit } = &mut self.child;
        // The exit is read first: only then does an empty pipe mean that all has been read.
        *exit = exit.or_else(|| process.try_wait());
        let mut buffer = [0; 1 << 16];
        for _ in 0..READS_PER_TURN {
            let mut idle = true;
            let pipes = [Some(&mut process.stdout), process.stderr.as_mut()];
            for (stream, pipe) in pipes.into_iter().enumerate() {
                match pipe.filter(|_| open[stream]).map(|pipe| pipe.read(&mut buffer)) {
                    Some(Flow::Data(length)) if stream == 0 => self.sink.push(&buffer[..length]),
                    Some(Flow::Data(length)) => {
                        stderr.extend_from_slice(&buffer[..length]);
                        stderr.drain(..stderr.len().saturating_sub(STDERR_BYTES));
                    }
                    flow => {
                        open[stream] = flow == Some(Flow::Empty);
                        continue;
                    }
                }
                idle = false;
            }
            if self.sink.is_full() {
                return true;
            }
            if idle {
                return exit.is_some() && !open[0];
            }
        }
        false
    }

    fn finish(self: Box<Self>) -> Result<Task<Ran<S>>> {
        let failed = !self.sink.is_full() && self.child.exit != Some(Exit::Code(0));
        let complaint = failed.then(|| String::from_utf8_lossy(&self.child.stderr).into_owned());
        Ok(Task::Done(Ran { output: self.sink, complaint }))
    }
}

struct Then<T, U> {
    stage: Box<dyn Stage<T>>,
    next: Box<dyn FnOnce(T) -> Result<Task<U>>>,
}

impl<T: 'static, U: 'static> Stage<U> for Then<T, U> {
    fn child(&self) -> &Child {
        self.stage.child()
    }

    fn pump(&mut self) -> bool {
        self.stage.pump()
    }

    fn finish(self: Box<Self>) -> Result<Task<U>> {
        match self.stage.finish()? {
            Task::Done(value) => (self.next)(value),
            Task::Waiting(stage) => Ok(Task::Waiting(Box::new(Then { stage, next: self.next }))),
        }
    }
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
