//! The messages that have been read and not yet dispatched.
//!
//! While the table of calls is full, further calls wait here and reading goes on, up to a limit.
//! So a ping or a cancellation that was sent after them is still served at once.

use std::collections::VecDeque;

use crate::base::limits::FRAME_BYTES;
use crate::mcp::cancelled_request;
use crate::rpc::{Incoming, Message};

/// How many messages, of [`FRAME_BYTES`] in all, may wait before reading pauses.
const MOST_WAITING: usize = 4096;

#[derive(Default)]
pub(super) struct Inbox {
    /// Oldest first, each with the size of its frame.
    messages: VecDeque<(Incoming, usize)>,
    bytes: usize,
}

impl Inbox {
    /// Queues a message. A call that is cancelled while still in the queue is never started.
    pub(super) fn push(&mut self, incoming: Incoming, frame_bytes: usize) {
        self.bytes += frame_bytes;
        let cancelled = match &incoming {
            Incoming::Single(Message::Notification { method, params }) => {
                cancelled_request(method, params)
            }
            _ => None,
        };
        let Some(cancelled) = cancelled else {
            return self.messages.push_back((incoming, frame_bytes));
        };
        let is_cancelled = |message: &Message| {
            matches!(message, Message::Request { id, method, .. }
                if *id == cancelled && matches!(&**method, "tools/call" | "subscriptions/listen"))
        };
        self.messages.retain_mut(|(queued, size)| match queued {
            Incoming::Single(message) if is_cancelled(message) => {
                self.bytes -= *size;
                false
            }
            Incoming::Single(_) => true,
            Incoming::Batch(messages) => {
                messages.retain(|message| !is_cancelled(message));
                true
            }
        });
        self.messages.push_front((incoming, frame_bytes));
    }

    /// Takes the oldest message that can be served now.
    pub(super) fn pop(&mut self, capacity: Capacity) -> Option<Incoming> {
        let (incoming, size) = self.messages.remove(self.next_servable(capacity)?)?;
        self.bytes -= size;
        Some(incoming)
    }

    pub(super) fn has_servable(&self, capacity: Capacity) -> bool {
        self.next_servable(capacity).is_some()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// Whether to read on, in search of a message that can be served.
    pub(super) fn wants_more(&self, capacity: Capacity) -> bool {
        let has_room = self.messages.len() < MOST_WAITING && self.bytes < FRAME_BYTES;
        self.is_empty() || capacity == Capacity::NoCalls && has_room && !self.has_servable(capacity)
    }

    fn next_servable(&self, capacity: Capacity) -> Option<usize> {
        let mut messages = self.messages.iter().map(|(incoming, _)| incoming);
        match capacity {
            Capacity::Anything => messages.position(|_| true),
            Capacity::NoCalls => messages.position(|incoming| !holds_a_call(incoming)),
            Capacity::NoReplies => messages.take(1).position(|incoming| {
                matches!(incoming, Incoming::Single(Message::Notification { .. }))
            }),
        }
    }
}

/// What the server can take on at the moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Capacity {
    Anything,
    /// The table of calls is full.
    NoCalls,
    /// The client has left too many replies unread.
    NoReplies,
}

fn holds_a_call(incoming: &Incoming) -> bool {
    let is_call = |message: &Message| matches!(message, Message::Request { method, .. } if method == "tools/call");
    match incoming {
        Incoming::Single(message) => is_call(message),
        Incoming::Batch(messages) => messages.iter().any(is_call),
    }
}
