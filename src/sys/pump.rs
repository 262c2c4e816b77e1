//! Non-blocking streams and a wait, made of threads, for Windows, whose pipes cannot be polled.
//!
//! The threads only move bytes and ring a bell; they never look at a frame. This is plain `std`,
//! so that its tests run everywhere.

use super::Flow;
use crate::base::lock;
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

const CHUNK: usize = 64 << 10;
/// How many chunks a reading thread may be ahead. After that the writer is held up, as by a pipe.
const READ_AHEAD: usize = 4;

/// The threads that have heard the bell since it last rang.
static HEARD: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());
static BELL: Condvar = Condvar::new();

/// Ends the current wait, or the next one. Callable from any thread.
pub(crate) fn wake() {
    lock(&HEARD).clear();
    BELL.notify_all();
}

/// Blocks until `deadline`, or until there has been a [`wake`] since this thread last waited.
pub(super) fn wait(deadline: Option<Instant>) {
    let me = thread::current().id();
    let left = deadline.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
    let heard = lock(&HEARD);
    let waited = BELL.wait_timeout_while(heard, left, |heard| heard.contains(&me));
    let (mut heard, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
    if !outcome.timed_out() {
        heard.push(me);
    }
}

/// Bytes that a thread reads from a blocking stream.
#[derive(Debug)]
pub(super) struct Inflow {
    /// Gone once the end has been reported.
    chunks: Option<Receiver<Vec<u8>>>,
    /// Chunks in the channel or about to be, and one more for the end.
    announced: Arc<AtomicUsize>,
    current: VecDeque<u8>,
}

impl Inflow {
    pub(super) fn start(mut source: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(READ_AHEAD);
        let announced = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&announced);
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; CHUNK];
            loop {
                let count = match source.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.unwrap_or(0),
                };
                counter.fetch_add(1, Ordering::SeqCst);
                if count == 0 || sender.send(buffer[..count].to_vec()).is_err() {
                    break;
                }
                wake();
            }
            drop(sender);
            wake();
        })?;
        Ok(Self { chunks: Some(chunks), announced, current: VecDeque::new() })
    }

    /// Reads what has arrived, or what arrives within `patience`.
    pub(super) fn read(&mut self, buffer: &mut [u8], patience: Duration) -> Flow {
        if self.current.is_empty() {
            match self.chunks.as_ref().map(|chunks| chunks.recv_timeout(patience)) {
                Some(Ok(chunk)) => {
                    self.announced.fetch_sub(1, Ordering::SeqCst);
                    self.current = chunk.into();
                }
                Some(Err(RecvTimeoutError::Timeout)) => return Flow::Empty,
                Some(Err(RecvTimeoutError::Disconnected)) | None => {
                    self.chunks = None;
                    return Flow::Closed;
                }
            }
        }
        match self.current.read(buffer) {
            Ok(0) | Err(_) => Flow::Empty,
            Ok(count) => Flow::Data(count),
        }
    }

    /// Whether there is data, or an end that has not been reported.
    pub(super) fn is_ready(&self) -> bool {
        let announced = self.chunks.is_some() && self.announced.load(Ordering::SeqCst) > 0;
        announced || !self.current.is_empty()
    }
}

/// Bytes that a thread writes to a blocking stream. Dropping this closes the stream after them.
#[derive(Debug)]
pub(super) struct Outflow {
    chunks: Sender<Vec<u8>>,
    progress: Arc<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    unwritten: AtomicUsize,
    failed: AtomicBool,
}

impl Outflow {
    pub(super) fn start(mut sink: impl Write + Send + 'static) -> io::Result<Self> {
        let (chunks, receiver) = mpsc::channel::<Vec<u8>>();
        let progress = Arc::new(Progress::default());
        let shared = Arc::clone(&progress);
        thread::Builder::new().spawn(move || {
            for chunk in receiver {
                if sink.write_all(&chunk).is_err() {
                    shared.failed.store(true, Ordering::SeqCst);
                    return wake();
                }
                shared.unwritten.fetch_sub(chunk.len(), Ordering::SeqCst);
                wake();
            }
        })?;
        Ok(Self { chunks, progress })
    }

    pub(super) fn send(&self, bytes: &[u8]) {
        self.progress.unwritten.fetch_add(bytes.len(), Ordering::SeqCst);
        for chunk in bytes.chunks(CHUNK) {
            // The thread has gone only if `failed` says so.
            let _ = self.chunks.send(chunk.to_vec());
        }
    }

    /// Bytes sent that will still be written.
    pub(super) fn queued(&self) -> usize {
        if self.is_closed() { 0 } else { self.progress.unwritten.load(Ordering::SeqCst) }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.progress.failed.load(Ordering::SeqCst)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn connected() -> (Outflow, Inflow) {
        let (reader, writer) = io::pipe().unwrap();
        (Outflow::start(writer).unwrap(), Inflow::start(reader).unwrap())
    }

    #[test]
    fn bytes_arrive_in_order_through_buffers_of_any_size() {
        let sent: Vec<u8> = (0..2_000_000u32).map(|n| (n % 251) as u8).collect();
        for size in [37, 4096, CHUNK, 3 * CHUNK + 1] {
            let (outflow, mut inflow) = connected();
            sent.chunks(300_007).for_each(|part| outflow.send(part));
            assert!(outflow.queued() > 0, "nobody is reading, so memory must stay bounded");
            drop(outflow);
            let (mut received, mut buffer) = (Vec::new(), vec![0; size]);
            loop {
                if !inflow.is_ready() {
                    wait(None);
                }
                match inflow.read(&mut buffer, Duration::ZERO) {
                    Flow::Data(count) => received.extend_from_slice(&buffer[..count]),
                    Flow::Empty => {}
                    Flow::Closed => break,
                }
            }
            assert!(received == sent, "{size}");
            assert!(!inflow.is_ready(), "an end is reported once");
        }
    }

    #[test]
    fn a_silent_stream_does_not_block_a_read() {
        let (outflow, mut inflow) = connected();
        assert_eq!(inflow.read(&mut [0; 4], Duration::ZERO), Flow::Empty);
        outflow.send(b"abcdef");
        assert_eq!(inflow.read(&mut [0; 4], Duration::MAX), Flow::Data(4));
        assert!(inflow.is_ready(), "two bytes are left");
    }

    #[test]
    fn a_reader_that_leaves_closes_the_outflow_and_ends_the_wait() {
        let outflow = Outflow::start(io::pipe().unwrap().1).unwrap();
        outflow.send(&[0; 8 * CHUNK]);
        while !outflow.is_closed() {
            wait(None);
        }
        assert_eq!(outflow.queued(), 0);
    }
}
