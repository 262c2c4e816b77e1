//! Live output for notifications: at most one bounded piece in each interval, so that a flood costs
//! a listening client no more than a trickle. What is skipped is counted, and is still in the log.

use std::time::{Duration, Instant};

use super::capture::Tail;
use super::text;
use crate::masking::{CONTEXT_BYTES, Secrets};

const INTERVAL: Duration = Duration::from_millis(50);
const PIECE: usize = 16 << 10;

pub(super) struct Feed {
    /// The next piece, after what a secret in it may have begun in.
    latest: Tail,
    /// Bytes that have arrived since the last piece.
    arrived: u64,
    /// Bytes before those, of a character that the last piece had to leave out.
    unfinished: usize,
    next: Instant,
    secrets: Secrets,
}

impl Feed {
    pub(super) fn new() -> Self {
        Self {
            latest: Tail::new(CONTEXT_BYTES + PIECE),
            arrived: 0,
            unfinished: 0,
            next: Instant::now(),
            secrets: Secrets::default(),
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.latest.push(bytes);
        self.arrived += bytes.len() as u64;
    }

    /// When there will be a piece to take, if nothing more arrives.
    pub(super) fn due(&self) -> Option<Instant> {
        (self.arrived > 0).then_some(self.next)
    }

    pub(super) fn use_secrets(&mut self, secrets: &Secrets) {
        self.secrets = secrets.clone();
    }

    /// The latest text and how many bytes before it were skipped, if it is time or this is the end.
    pub(super) fn take(&mut self, last: bool) -> Option<(String, u64)> {
        if !last && self.due()? > Instant::now() {
            return None;
        }
        self.take_now(last)
    }

    pub(super) fn take_now(&mut self, last: bool) -> Option<(String, u64)> {
        let bytes = self.latest.to_vec();
        let skipped = self.arrived.saturating_sub(PIECE as u64);
        let start = match skipped {
            0 => bytes.len() - self.arrived as usize - self.unfinished,
            _ => text::next_character(&bytes, bytes.len() - PIECE),
        };
        let end = if last { bytes.len() } else { text::whole_characters(&bytes).max(start) };
        (self.arrived, self.unfinished, self.next) =
            (0, bytes.len() - end, Instant::now() + INTERVAL);
        if start == end {
            return None;
        }
        Some((text::masked(&bytes, &self.secrets.find(&bytes), start..end), skipped))
    }
}
