//! The loop's one blocking call. A wake-up or signal is never lost: each leaves a byte in a pipe
//! that only the loop empties.

use super::{Pipe, Process, Stdio, kernel};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::cell::Cell;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How often to look at something that the kernel would give no descriptor for.
const TICK: Duration = Duration::from_millis(5);

static TERMINATE: AtomicBool = AtomicBool::new(false);

static WAKE_PIPE: LazyLock<io::Result<(PipeReader, PipeWriter)>> = LazyLock::new(|| {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    Ok((reader, writer))
});

/// The things that end one wait. Level-triggered; whatever has already reported its end is left out.
#[derive(Default)]
pub(crate) struct WaitSet {
    watched: Vec<libc::pollfd>,
    /// Keeps open the descriptors in `watched` that turn readable when a process exits.
    exit_watches: Vec<OwnedFd>,
    deadline: Option<Instant>,
    is_for_loop: bool,
    /// Where stdout is in `watched`, and what to set if its reader leaves.
    output: Option<(usize, Rc<Cell<bool>>)>,
}

impl WaitSet {
    /// A set that ignores `wake` and signals, for a thread other than the loop's.
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// A set whose wait also ends on `wake` and on signals. Only one thread may wait on these,
    /// and only after [`catch_signals`].
    pub(crate) fn for_loop() -> Self {
        Self { is_for_loop: true, ..Self::default() }
    }

    /// Ends the wait when `pipe` has data or closes.
    pub(crate) fn pipe(&mut self, pipe: &Pipe) {
        if let Some(fd) = &pipe.fd {
            self.watch(fd.as_fd(), libc::POLLIN);
        }
    }

    /// Ends the wait when `process` exits.
    pub(crate) fn process(&mut self, process: &Process) {
        // SIGCHLD wakes the loop, which saves it a descriptor for each running command.
        if process.exit.is_some() || self.is_for_loop {
            return;
        }
        match kernel::exit_watch(process.pid) {
            Some(exit_watch) => {
                self.watch(exit_watch.as_fd(), libc::POLLIN);
                self.exit_watches.push(exit_watch);
            }
            None => self.until(Instant::now() + TICK),
        }
    }

    /// Ends the wait when queued output can move, when its reader leaves or, with `read`, when
    /// input arrives or closes.
    pub(crate) fn stdio(&mut self, stdio: &Stdio, read: bool) {
        if let Some(fd) = stdio.awaited_input().filter(|_| read) {
            self.watch(fd, libc::POLLIN);
        }
        if let Some(fd) = stdio.open_output() {
            self.output = Some((self.watched.len(), Rc::clone(&stdio.reader_left)));
            self.watch(fd, if stdio.queued() > 0 { libc::POLLOUT } else { 0 });
        }
    }

    /// Ends the wait at `deadline`, or at an earlier one already given.
    pub(crate) fn until(&mut self, deadline: Instant) {
        self.deadline = Some(self.deadline.map_or(deadline, |set| set.min(deadline)));
    }

    /// Blocks until something in the set is ready. It may return early.
    pub(crate) fn wait(mut self) {
        match &*WAKE_PIPE {
            _ if !self.is_for_loop => {}
            Ok((wake_pipe, _)) => self.watch(wake_pipe.as_fd(), libc::POLLIN),
            Err(_) => self.until(Instant::now() + TICK),
        }
        // Rounded up, or the last millisecond would be spent spinning.
        let timeout = self.deadline.map_or(-1, |deadline| {
            let left = deadline.saturating_duration_since(Instant::now());
            i32::try_from(left.as_nanos().div_ceil(1_000_000)).unwrap_or(i32::MAX)
        });
        // SAFETY: the pointer and length describe `watched`. A descriptor closed since it was added
        // only ends the wait early.
        unsafe { libc::poll(self.watched.as_mut_ptr(), self.watched.len() as _, timeout) };
        if let Some((index, reader_left)) = self.output
            && self.watched[index].revents & (libc::POLLERR | libc::POLLHUP) != 0
        {
            reader_left.set(true);
        }
        if let Ok((wake_pipe, _)) = &*WAKE_PIPE
            && self.is_for_loop
            && self.watched.last().is_some_and(|last| last.revents != 0)
        {
            let _ = rustix::io::read(wake_pipe, &mut [0; 256]);
        }
    }

    fn watch(&mut self, fd: BorrowedFd<'_>, events: libc::c_short) {
        let fd = fd.as_raw_fd();
        self.watched.push(libc::pollfd { fd, events, revents: 0 });
    }
}

/// Ends the current wait, or the next one. Callable from any thread.
pub(crate) fn wake() {
    if let Ok((_, wake_pipe)) = &*WAKE_PIPE {
        // A full pipe is as good as another byte.
        let _ = rustix::io::write(wake_pipe, &[0]);
    }
}

/// Turns SIGINT, SIGTERM, SIGHUP and SIGQUIT into [`termination_requested`], and makes this process answer
/// for whatever its children leave running.
pub(crate) fn catch_signals() -> io::Result<()> {
    WAKE_PIPE.as_ref().map_err(|error| io::Error::new(error.kind(), error))?;
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        // SAFETY: with `WAKE_PIPE` made, the action is an atomic store and one write(2).
        unsafe {
            signal_hook::low_level::register(signal, || {
                TERMINATE.store(true, Ordering::SeqCst);
                wake();
            })
        }?;
    }
    // This also undoes an inherited SIG_IGN, under which the kernel would discard every exit status.
    // SAFETY: with the wake pipe made, the action is one write(2).
    unsafe { signal_hook::low_level::register(SIGCHLD, wake) }?;
    kernel::adopt_orphans();
    Ok(())
}

/// Whether a signal has asked this process to end.
pub(crate) fn termination_requested() -> bool {
    TERMINATE.load(Ordering::SeqCst)
}
