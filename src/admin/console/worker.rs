//! Work that may wait for a lock or read much, on a thread of its own, so that the screen and the
//! keys stay alive.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::base::Cancel;

/// How long the console waits for fresh work before it draws without the result.
pub(super) const BRIEF_WAIT: Duration = Duration::from_millis(60);

/// Dropping it cancels the work.
pub(super) struct ConsoleWorker<T> {
    results: Receiver<T>,
    cancel: Cancel,
    pub is_finished: bool,
}

impl<T: Send + 'static> ConsoleWorker<T> {
    /// `work` passes each result to the function that it is given.
    pub(super) fn start(work: impl FnOnce(&dyn Fn(T), &Cancel) + Send + 'static) -> Self {
        let (sender, results) = mpsc::channel();
        let cancel = Cancel::default();
        let watched = cancel.clone();
        // Nobody is listening once the worker has been dropped.
        thread::spawn(move || work(&|result| drop(sender.send(result)), &watched));
        Self { results, cancel, is_finished: false }
    }

    /// The next result, if it comes within `wait`.
    pub(super) fn next(&mut self, wait: Duration) -> Option<T> {
        let received = self.results.recv_timeout(wait);
        self.is_finished = matches!(received, Err(RecvTimeoutError::Disconnected));
        received.ok()
    }
}

impl<T> Drop for ConsoleWorker<T> {
    fn drop(&mut self) {
        self.cancel.set();
    }
}
