//! A child and everything that it starts. The tree never outlives its leader or this value, and no
//! signal is sent to a process id after it has been reaped.

use super::{REAP_TIMEOUT, await_exit, flow, has_exited, kernel};
use crate::sys::{Exit, Flow, Input, Launch};
use rustix::process::{Pid, Signal, WaitOptions};
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

/// A pipe's usual size, and the size that it is given once a child has filled it.
const PIPE_SIZES: (usize, usize) = (64 << 10, 256 << 10);

/// A running child, leader of a session of its own.
#[derive(Debug)]
pub(crate) struct Process {
    pub(crate) stdout: Pipe,
    /// Absent when merged into `stdout`.
    pub(crate) stderr: Option<Pipe>,
    pub(super) pid: Pid,
    input: Option<PipeWriter>,
    pub(super) exit: Option<Exit>,
    leftovers_killed: usize,
    _kill_on_parent_exit: Option<kernel::KillOnParentExit>,
}

impl Process {
    pub(crate) fn spawn(mut launch: Launch) -> io::Result<Self> {
        let (stdin, input) = match std::mem::take(&mut launch.input) {
            Input::Null => (File::open("/dev/null")?.into(), None),
            Input::Bytes(bytes) => (fed_pipe(bytes)?.0, None),
            Input::Held(bytes) => fed_pipe(bytes).map(|(reader, writer)| (reader, Some(writer)))?,
        };
        let (stdout, out) = Pipe::new()?;
        let (stderr, err) = (!launch.merge_output).then(Pipe::new).transpose()?.unzip();
        let streams = [&stdin, &out, err.as_ref().unwrap_or(&out)].map(AsFd::as_fd);
        let guard =
            if launch.dies_with_parent { None } else { Some(kernel::KillOnParentExit::new()?) };
        let pid = kernel::spawn(&launch, streams)?;
        if let Some(guard) = &guard {
            guard.arm(pid);
        }
        Ok(Self {
            stdout,
            stderr,
            pid,
            input,
            exit: None,
            leftovers_killed: 0,
            _kill_on_parent_exit: guard,
        })
    }

    /// How many processes were still running when the child exited, and were killed. Only Linux counts.
    pub(crate) fn leftovers_killed(&self) -> usize {
        self.leftovers_killed
    }

    /// How the child ended, if it has. Whatever it left running is gone by then; what they all
    /// wrote can still be read.
    pub(crate) fn try_wait(&mut self) -> Option<Exit> {
        if self.exit.is_none() && has_exited(self.pid) {
            // The unreaped leader keeps its group's id from being used again.
            self.kill();
            let status = rustix::process::waitpid(Some(self.pid), WaitOptions::NOHANG);
            let status = status.ok().flatten().map(|(_, status)| status);
            self.exit = Some(match status.and_then(|status| status.terminating_signal()) {
                Some(signal) => Exit::Signal(signal),
                None => Exit::Code(status.and_then(|status| status.exit_status()).unwrap_or(-1)),
            });
            self.leftovers_killed = kernel::release(self.pid);
        }
        self.exit
    }

    /// Asks the whole tree to end.
    pub(crate) fn terminate(&mut self) {
        self.input = None;
        if self.exit.is_none() {
            let outside = kernel::descendants_outside_group(self.pid);
            // A stopped process sees the request only once it runs again.
            for signal in [Signal::TERM, Signal::CONT] {
                let _ = rustix::process::kill_process_group(self.pid, signal);
                for &pid in &outside {
                    let _ = rustix::process::kill_process(pid, signal);
                }
            }
        }
    }

    /// Ends the leader and its group now; the rest follow when the exit is collected.
    pub(crate) fn kill(&mut self) {
        self.input = None;
        if self.exit.is_none() {
            let _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.exit.is_none() {
            self.kill();
            await_exit(self.pid, Instant::now() + REAP_TIMEOUT);
            if self.try_wait().is_none() {
                kernel::release(self.pid);
            }
        }
    }
}

/// A pipe that yields `bytes`. Only what does not fit at once needs a thread.
fn fed_pipe(bytes: Vec<u8>) -> io::Result<(OwnedFd, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    let written = rustix::io::write(&writer, &bytes).unwrap_or(0);
    if written < bytes.len() {
        rustix::io::ioctl_fionbio(&writer, false)?;
        let mut writer = writer.try_clone()?;
        std::thread::Builder::new().spawn(move || writer.write_all(&bytes[written..]))?;
    }
    Ok((reader.into(), writer))
}

/// The reading end of a child's output.
#[derive(Debug)]
pub(crate) struct Pipe {
    /// Gone once the end has been reported.
    pub(super) fd: Option<OwnedFd>,
    grown: bool,
}

impl Pipe {
    fn new() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        Ok((Self { fd: Some(reader.into()), grown: false }, writer.into()))
    }

    /// Reads what the child has written. Never blocks.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> Flow {
        let Some(fd) = &self.fd else {
            return Flow::Closed;
        };
        if buffer.is_empty() {
            return Flow::Empty;
        }
        let read = flow(rustix::io::read(fd, &mut *buffer));
        match read {
            Flow::Closed => self.fd = None,
            Flow::Data(count) if !self.grown && count >= buffer.len().min(PIPE_SIZES.0) => {
                kernel::grow_pipe(fd.as_fd(), PIPE_SIZES.1);
                self.grown = true;
            }
            Flow::Data(_) | Flow::Empty => {}
        }
        read
    }
}
