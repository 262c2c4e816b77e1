//! Locks between processes. The system drops one when its holder dies, so none goes stale. A
//! holder may be suspended, though, so no wait is without a limit.
//!
//! fs2's method names collide with std's, so they are called by their full path, and only here.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{StateRoot, failed};
use crate::base::{Code, Result, ToolError};

/// How long to wait for a lock that another process holds.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// A held lock; dropping it releases it.
#[must_use]
#[derive(Debug)]
pub(crate) struct Lock(Arc<File>);

/// A file that holds no data, kept open by whoever locks it often.
pub(crate) struct LockFile(Arc<File>);

/// One of fs2's ways to take a lock without waiting.
type TakeLock = fn(&File) -> io::Result<()>;
const EXCLUSIVE: TakeLock = fs2::FileExt::try_lock_exclusive;
const SHARED: TakeLock = fs2::FileExt::try_lock_shared;

impl LockFile {
    /// Takes the exclusive lock, unless another holds it. It never waits.
    pub(crate) fn try_lock(&self) -> io::Result<Option<Lock>> {
        self.try_take(EXCLUSIVE)
    }

    fn try_take(&self, take: TakeLock) -> io::Result<Option<Lock>> {
        match take(&self.0) {
            Ok(()) => Ok(Some(Lock(self.0.clone()))),
            Err(error) if is_contended(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Fails with `TimedOut` after [`LOCK_TIMEOUT`].
    fn wait_for(&self, take: TakeLock) -> io::Result<Lock> {
        let (deadline, mut pause) = (Instant::now() + LOCK_TIMEOUT, FIRST_PAUSE);
        loop {
            if let Some(lock) = self.try_take(take)? {
                return Ok(lock);
            }
            // A server that is told to end must not wait for another process.
            if Instant::now() >= deadline || crate::sys::termination_requested() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

impl StateRoot {
    /// Waits for the exclusive lock on the file `name`, and fails with `Busy` after
    /// [`LOCK_TIMEOUT`]. The server's loop uses [`Self::try_lock`] instead.
    pub(crate) fn lock(&self, name: &str) -> Result<Lock> {
        self.wait_for_lock(name, EXCLUSIVE)
    }

    /// As [`Self::lock`], for a lock that keeps out only an exclusive one.
    pub(crate) fn lock_shared(&self, name: &str) -> Result<Lock> {
        self.wait_for_lock(name, SHARED)
    }

    fn wait_for_lock(&self, name: &str, take: TakeLock) -> Result<Lock> {
        self.lock_file(name)?.wait_for(take).map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => lock_is_busy(name),
            _ => failed("lock", name)(error),
        })
    }

    /// Takes the exclusive lock on the file `name`, unless another holds it. It never waits.
    pub(crate) fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        self.lock_file(name)?.try_lock().map_err(failed("lock", name))
    }

    pub(crate) fn lock_file(&self, name: &str) -> Result<LockFile> {
        Ok(LockFile(self.update(name)?.into()))
    }

    /// Whether a living process holds the exclusive lock. Asking creates nothing, and two that ask
    /// at once do not mistake each other for a holder.
    pub(crate) fn is_locked(&self, name: &str) -> bool {
        let Ok(Some(file)) = self.open(name) else {
            return false;
        };
        SHARED(&file).is_err_and(|error| is_contended(&error))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would leave the lock with a child that is between fork and exec.
        let _ = fs2::FileExt::unlock(&*self.0);
    }
}

/// The error for a lock that another process has held for too long.
pub(crate) fn lock_is_busy(name: &str) -> ToolError {
    Code::Busy.error(format!(
        "Another ToolHub process holds {name} in the state root, so nothing was done. It may be \
         making a large change, or be suspended. Try again; if this lasts, tell the user."
    ))
}

fn is_contended(error: &io::Error) -> bool {
    error.raw_os_error() == fs2::lock_contended_error().raw_os_error()
}
