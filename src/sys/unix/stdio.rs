//! The protocol streams. Nothing here blocks, and no flag is changed on a description that
//! another program may share, so a terminal or pipe is left as it was found even after a crash.

use super::is_ready;
use super::{flow, kernel};
use crate::sys::Flow;
use rustix::event::PollFlags;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};
use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

/// The most that every system takes without blocking once it has reported room.
const SAFE_WRITE: usize = 512;
/// The size to which the output pipe grows when a reply first overflows it.
const GROWN_PIPE: usize = 1 << 20;

/// The process's original stdin and stdout, out of reach of children and stray prints.
pub(crate) struct Stdio {
    input: Option<Stream>,
    output: Option<Stream>,
    queue: VecDeque<u8>,
    /// The last read emptied the input and there has been no wait since.
    drained: Cell<bool>,
    grown: bool,
    /// Set by a wait, which sees it even when nothing is being written.
    pub(super) reader_left: Rc<Cell<bool>>,
}

impl Stdio {
    /// Moves both streams to private descriptors, and points 0 and 1 at the null device.
    pub(crate) fn take() -> io::Result<Self> {
        let input = Stream::new(io::stdin().as_fd(), OFlags::RDONLY)?;
        let output = Stream::new(io::stdout().as_fd(), OFlags::WRONLY)?;
        let null = rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        Ok(Self::over(input, output))
    }

    fn over(input: Stream, output: Stream) -> Self {
        Self {
            input: Some(input),
            output: Some(output),
            queue: VecDeque::new(),
            drained: Cell::new(false),
            grown: false,
            reader_left: Rc::default(),
        }
    }

    /// Reads what has arrived. Reading until [`Flow::Empty`] costs no extra system call.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> Flow {
        let Some(input) = &self.input else {
            return Flow::Closed;
        };
        if self.drained.take() || buffer.is_empty() {
            return Flow::Empty;
        }
        let read = flow(input.read(buffer));
        match read {
            Flow::Data(count) => self.drained.set(count < buffer.len()),
            Flow::Empty => {}
            Flow::Closed => self.input = None,
        }
        read
    }

    /// Writes what the client will take now, and queues the rest.
    pub(crate) fn send(&mut self, mut bytes: &[u8]) {
        if self.queue.is_empty() {
            bytes = &bytes[write_some(&mut self.output, bytes)..];
        }
        let Some(output) = self.output.as_ref().filter(|_| !bytes.is_empty()) else {
            return;
        };
        if !std::mem::replace(&mut self.grown, true) {
            kernel::grow_pipe(output.fd.as_fd(), GROWN_PIPE);
        }
        self.queue.extend(bytes);
    }

    /// Writes as much of the queue as the client will take now.
    pub(crate) fn flush(&mut self) {
        while !self.queue.is_empty() {
            let front = self.queue.as_slices().0;
            let written = write_some(&mut self.output, front);
            let stalled = written < front.len();
            self.queue.drain(..written);
            if self.queue.is_empty() || self.output.is_none() {
                self.queue = VecDeque::new();
            } else if stalled {
                break;
            }
        }
    }

    /// Bytes sent that will still be written.
    pub(crate) fn queued(&self) -> usize {
        if self.output_closed() { 0 } else { self.queue.len() }
    }

    /// Whether the client has stopped reading for good. Later output is discarded.
    pub(crate) fn output_closed(&self) -> bool {
        self.output.is_none() || self.reader_left.get()
    }

    pub(super) fn awaited_input(&self) -> Option<BorrowedFd<'_>> {
        self.drained.set(false);
        self.input.as_ref().map(|input| input.fd.as_fd())
    }

    pub(super) fn open_output(&self) -> Option<BorrowedFd<'_>> {
        let output = self.output.as_ref().filter(|_| !self.reader_left.get())?;
        Some(output.fd.as_fd())
    }
}

/// Writes until the stream is full and returns the count. A failure closes the stream.
fn write_some(output: &mut Option<Stream>, bytes: &[u8]) -> usize {
    let mut written = 0;
    while let Some(stream) = output.as_ref().filter(|_| written < bytes.len()) {
        match stream.write(&bytes[written..]) {
            Ok(0) | Err(Errno::AGAIN) => break,
            Ok(count) => written += count,
            Err(Errno::INTR) => {}
            Err(_) => *output = None,
        }
    }
    written
}

struct Stream {
    fd: OwnedFd,
    access: StreamAccess,
}

/// How a stream is used without blocking.
enum StreamAccess {
    /// A regular file never waits for a peer.
    File,
    /// Each call says not to wait.
    Socket,
    /// The same pipe or terminal, opened again as a non-blocking description of our own.
    Reopened(OwnedFd),
    /// Ask first whether the call would block.
    Polled,
}

impl Stream {
    fn new(original: BorrowedFd<'_>, direction: OFlags) -> io::Result<Self> {
        let fd = original.try_clone_to_owned()?;
        let access = match FileType::from_raw_mode(rustix::fs::fstat(&fd)?.st_mode) {
            FileType::RegularFile => StreamAccess::File,
            FileType::Socket => StreamAccess::Socket,
            _ => kernel::reopen(fd.as_fd(), direction)
                .map_or(StreamAccess::Polled, StreamAccess::Reopened),
        };
        Ok(Self { fd, access })
    }

    fn read(&self, buffer: &mut [u8]) -> rustix::io::Result<usize> {
        match &self.access {
            StreamAccess::Socket => Ok(rustix::net::recv(&self.fd, buffer, RecvFlags::DONTWAIT)?.0),
            StreamAccess::Reopened(own) => rustix::io::read(own, buffer),
            StreamAccess::Polled if !self.is_ready(PollFlags::IN) => Err(Errno::AGAIN),
            StreamAccess::Polled | StreamAccess::File => rustix::io::read(&self.fd, buffer),
        }
    }

    fn write(&self, bytes: &[u8]) -> rustix::io::Result<usize> {
        match &self.access {
            StreamAccess::File => rustix::io::write(&self.fd, bytes),
            StreamAccess::Socket if kernel::SEND_HONOURS_DONTWAIT => {
                rustix::net::send(&self.fd, bytes, SendFlags::DONTWAIT)
            }
            StreamAccess::Reopened(own) => rustix::io::write(own, bytes),
            StreamAccess::Polled | StreamAccess::Socket if self.is_ready(PollFlags::OUT) => {
                rustix::io::write(&self.fd, &bytes[..bytes.len().min(SAFE_WRITE)])
            }
            StreamAccess::Polled | StreamAccess::Socket => Err(Errno::AGAIN),
        }
    }

    fn is_ready(&self, flags: PollFlags) -> bool {
        is_ready(&self.fd, flags, Duration::ZERO)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::File;
    use std::io::{Read, Seek, Write};
    use std::os::unix::net::UnixStream;

    /// A `Stdio`, the client's ends of it, and the descriptions that it was given.
    fn connected(kind: &str) -> (Stdio, File, File, [OwnedFd; 2]) {
        let pair = || -> (OwnedFd, OwnedFd) {
            if kind == "socket" {
                let (reader, writer) = UnixStream::pair().unwrap();
                return (reader.into(), writer.into());
            }
            let (reader, writer) = io::pipe().unwrap();
            (reader.into(), writer.into())
        };
        let stream = |fd: &OwnedFd, direction| {
            let mut stream = Stream::new(fd.as_fd(), direction).unwrap();
            if kind == "polled" {
                stream.access = StreamAccess::Polled;
            }
            stream
        };
        let ((input, to_server), (from_server, output)) = (pair(), pair());
        let stdio = Stdio::over(stream(&input, OFlags::RDONLY), stream(&output, OFlags::WRONLY));
        (stdio, to_server.into(), from_server.into(), [input, output])
    }

    #[test]
    fn a_client_that_stops_reading_blocks_nothing_and_loses_nothing() {
        for kind in ["pipe", "socket", "polled"] {
            let (mut stdio, mut to_server, mut from_server, shared) = connected(kind);
            let reply: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
            reply.chunks(700_001).for_each(|part| stdio.send(part));
            assert!(stdio.queued() > 0, "{kind}");

            let mut buffer = [0; 8];
            assert_eq!(stdio.read(&mut buffer), Flow::Empty, "{kind}");
            to_server.write_all(b"ping").unwrap();
            assert_eq!(stdio.read(&mut buffer), Flow::Data(4), "{kind}");

            let (mut received, mut part) = (Vec::new(), vec![0; 50_000]);
            while received.len() < reply.len() {
                let count = from_server.read(&mut part).unwrap();
                received.extend_from_slice(&part[..count]);
                stdio.flush();
            }
            assert!(received == reply && stdio.queued() == 0, "{kind}");
            for fd in shared {
                assert!(!rustix::fs::fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK), "{kind}");
            }
        }
    }

    #[test]
    fn a_terminal_is_read_without_blocking_and_left_blocking() {
        use std::os::fd::FromRawFd;
        let (mut keyboard, mut terminal) = (0, 0);
        // SAFETY: the call fills in two new descriptors, and the other pointers may be null.
        let (mut keyboard, terminal) = unsafe {
            use std::ptr::null_mut;
            assert_eq!(
                libc::openpty(&mut keyboard, &mut terminal, null_mut(), null_mut(), null_mut()),
                0
            );
            (File::from_raw_fd(keyboard), File::from_raw_fd(terminal))
        };
        let stream = |direction| Stream::new(terminal.as_fd(), direction).unwrap();
        let mut stdio = Stdio::over(stream(OFlags::RDONLY), stream(OFlags::WRONLY));
        assert_eq!(stdio.read(&mut [0; 8]), Flow::Empty);
        keyboard.write_all(b"ping\n").unwrap();
        assert!(is_ready(&terminal, PollFlags::IN, Duration::MAX));
        assert_eq!(stdio.read(&mut [0; 8]), Flow::Data(5));
        assert!(!rustix::fs::fcntl_getfl(&terminal).unwrap().contains(OFlags::NONBLOCK));
    }

    #[test]
    fn files_are_used_from_where_the_shell_left_them() {
        let [mut input, mut output] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        input.write_all(b"read:ping").unwrap();
        input.seek(io::SeekFrom::Start(5)).unwrap();
        output.write_all(b"kept:").unwrap();
        let stream = |file: &File, direction| Stream::new(file.as_fd(), direction).unwrap();
        let mut stdio =
            Stdio::over(stream(&input, OFlags::RDONLY), stream(&output, OFlags::WRONLY));
        assert_eq!([(); 2].map(|()| stdio.read(&mut [0; 4])), [Flow::Data(4), Flow::Closed]);
        stdio.send(b"pong");
        output.rewind().unwrap();
        assert_eq!(io::read_to_string(output).unwrap(), "kept:pong");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_client_that_leaves_closes_both_streams() {
        for kind in ["pipe", "socket", "polled"] {
            let (mut stdio, to_server, from_server, _) = connected(kind);
            drop((to_server, from_server));
            while !stdio.output_closed() || stdio.read(&mut [0; 8]) != Flow::Closed {
                let mut set = crate::sys::WaitSet::new();
                set.stdio(&stdio, true);
                set.wait();
                stdio.read(&mut [0; 8]);
            }
            stdio.send(b"reply");
            assert_eq!(stdio.queued(), 0, "{kind}");
        }
    }
}
