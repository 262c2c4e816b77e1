//! A value that is either at hand or too slow to compute on the loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Code, Result};

pub(crate) type BackgroundWork<T> = Box<dyn FnOnce(&Cancel) -> Result<T> + Send>;

pub(crate) enum Deferred<T> {
    Ready(T),
    /// CPU-bound scanning or hashing, for a worker thread.
    Background(BackgroundWork<T>),
}

impl<T: 'static> Deferred<T> {
    pub(crate) fn background(work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static) -> Self {
        Self::Background(Box::new(work))
    }

    /// Does `work` now, or leaves it to a worker if it is `large`.
    pub(crate) fn background_if(
        large: bool,
        work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        if large { Ok(Self::background(work)) } else { work(&Cancel::default()).map(Self::Ready) }
    }

    pub(crate) fn map<U: 'static>(self, next: impl FnOnce(T) -> U + Send + 'static) -> Deferred<U> {
        match self {
            Self::Ready(value) => Deferred::Ready(next(value)),
            Self::Background(work) => Deferred::background(move |cancel| work(cancel).map(next)),
        }
    }

    /// Computes the value on this thread, for callers that have no loop to keep free.
    pub(crate) fn wait(self) -> Result<T> {
        self.run(&Cancel::default())
    }

    /// Computes the value on this thread, which is a task's.
    pub(crate) fn run(self, cancel: &Cancel) -> Result<T> {
        match self {
            Self::Ready(value) => Ok(value),
            Self::Background(work) => work(cancel),
        }
    }
}

/// Tells a worker that nobody wants its result any more.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_set() { Err(Code::Cancelled.error("The call was cancelled.")) } else { Ok(()) }
    }
}
