//! Scans and hashes on other threads. A worker sees no frame and no state: it hands back one value
//! and wakes the loop. A thread lives only as long as its scan.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use crate::base::{BackgroundWork, Cancel, Code, Result, ToolError};
use crate::sys;

/// Further scans wait their turn, so that a flood of them cannot take all memory.
const MAX_THREADS: usize = 8;

/// Only the loop's thread adds to this.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// One scan. Dropping it cancels the scan.
pub(crate) struct Worker<T> {
    queued: Option<(BackgroundWork<T>, Sender<Result<T>>)>,
    result: Receiver<Result<T>>,
    cancel: Cancel,
}

impl<T: Send + 'static> Worker<T> {
    /// Either the scan starts now or another is running, so a wake-up always follows.
    pub(crate) fn start(scan: BackgroundWork<T>) -> Self {
        let (sender, result) = mpsc::channel();
        let mut worker = Self { queued: Some((scan, sender)), result, cancel: Cancel::default() };
        worker.take_turn();
        worker
    }

    /// The result, once.
    pub(crate) fn poll(&mut self) -> Option<Result<T>> {
        self.take_turn();
        self.result.try_recv().ok()
    }

    fn take_turn(&mut self) {
        let has_room = THREADS.load(Ordering::SeqCst) < MAX_THREADS;
        let Some((scan, sender)) = self.queued.take_if(|_| has_room) else {
            return;
        };
        THREADS.fetch_add(1, Ordering::SeqCst);
        let finish = move |result| {
            // Nobody is listening if the call was cancelled.
            let _ = sender.send(result);
            THREADS.fetch_sub(1, Ordering::SeqCst);
            sys::wake();
        };
        let (cancel, fail) = (self.cancel.clone(), finish.clone());
        let work = move || finish(surviving_panic(|| scan(&cancel)));
        if let Err(error) = thread::Builder::new().spawn(work) {
            fail(Err(ToolError::io("Cannot start a thread", &error)));
        }
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.cancel.set();
    }
}

/// Runs code that only reads, so that a fault in it fails one call. The panic itself goes to stderr.
pub(crate) fn surviving_panic<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| {
        Err(Code::Internal.error(
            "ToolHub met a fault of its own. Tell the user; the server's log has the details.",
        ))
    })
}
