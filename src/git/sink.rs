//! The ways of taking git's output as it arrives. Each is bounded.

use memchr::memchr;

use crate::base::limits::{FILE_BYTES, MIB};
use crate::base::{Code, Result};

/// Takes a process's standard output.
pub(super) trait Sink {
    fn push(&mut self, bytes: &[u8]);

    /// Whether the rest is of no interest, so that git can be stopped.
    fn is_full(&self) -> bool {
        false
    }
}

/// All of an output that is a list of names or settings.
#[derive(Default)]
pub(super) struct Whole(Vec<u8>);

impl Sink for Whole {
    fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn is_full(&self) -> bool {
        self.0.len() > FILE_BYTES
    }
}

impl Whole {
    pub(super) fn into_bytes(self) -> Result<Vec<u8>> {
        if self.is_full() {
            return Err(Code::LimitExceeded.error(format!(
                "git listed more than {} MiB of names. Narrow the call with `path`.",
                FILE_BYTES / MIB
            )));
        }
        Ok(self.0)
    }
}

/// Splits an output into records for `each`, which returns whether more are wanted. A record that
/// no answer could hold loses its end.
pub(super) struct Records<F> {
    terminator: u8,
    each: F,
    partial: Vec<u8>,
    wanted: bool,
}

impl<F: FnMut(&[u8]) -> bool> Records<F> {
    pub(super) fn new(terminator: u8, each: F) -> Self {
        Self { terminator, each, partial: Vec::new(), wanted: true }
    }
}

impl<F: FnMut(&[u8]) -> bool> Sink for Records<F> {
    fn push(&mut self, mut bytes: &[u8]) {
        while self.wanted {
            let end = memchr(self.terminator, bytes);
            let room = 2 * MIB - self.partial.len();
            self.partial.extend_from_slice(&bytes[..end.unwrap_or(bytes.len()).min(room)]);
            let Some(end) = end else { return };
            self.wanted = (self.each)(&self.partial);
            self.partial.clear();
            bytes = &bytes[end + 1..];
        }
    }

    fn is_full(&self) -> bool {
        !self.wanted
    }
}
