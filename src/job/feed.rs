//! Live output for notifications: at most one bounded piece in each interval, so that a flood costs
//! a listening client no more than a trickle. What is skipped is counted, and is still in the log.

use std::time::{Duration, Instant};

use super::capture::Tail;
use super::text;

const INTERVAL: Duration = Duration::from_millis(50);
const PIECE: usize = 16 << 10;

pub(super) struct Feed {
    waiting: Tail,
    /// Bytes that have arrived since the last piece.
    arrived: u64,
    next: Instant,
}

impl Feed {
    pub(super) fn new() -> Self {
        Self { waiting: Tail::new(PIECE), arrived: 0, next: Instant::now() }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.waiting.push(bytes);
        self.arrived += bytes.len() as u64;
    }

    /// When there will be a piece to take, if nothing more arrives.
    pub(super) fn due(&self) -> Option<Instant> {
        (self.arrived > 0).then_some(self.next)
    }

    /// The latest text and how many bytes before it were skipped, if it is time or this is the end.
    pub(super) fn take(&mut self, last: bool) -> Option<(String, u64)> {
        let now = Instant::now();
        if !last && self.due()? > now {
            return None;
        }
        let bytes = self.waiting.to_vec();
        let skipped = self.arrived.saturating_sub(bytes.len() as u64);
        let bytes = if skipped > 0 { text::from_character_start(&bytes) } else { &bytes };
        let (piece, unfinished) =
            bytes.split_at(if last { bytes.len() } else { text::whole_characters(bytes) });
        self.waiting.clear();
        self.waiting.push(unfinished);
        (self.arrived, self.next) = (0, now + INTERVAL);
        (!piece.is_empty()).then(|| (text::clean(piece).into_owned(), skipped))
    }
}
