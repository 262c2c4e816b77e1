//! The one exit for frames. A request is answered at most once, because answering spends its handle.

use std::collections::BTreeMap;

use crate::base::Answer;
use crate::mcp::Notification;
use crate::rpc::{Id, RpcError, encode};

/// A buffer that one large result grew beyond this is given back.
const RESTING_CAPACITY: usize = 4 << 20;

/// The right to answer one request.
#[must_use]
pub(super) struct ReplyHandle {
    id: Id,
    batch: Option<u64>,
}

impl ReplyHandle {
    pub(super) fn id(&self) -> &Id {
        &self.id
    }
}

#[derive(Default)]
pub(super) struct Outbox {
    /// Whole frames, each with its newline.
    ready: Vec<u8>,
    batches: BTreeMap<u64, ReplyBatch>,
    batches_opened: u64,
    /// Whether the client is behind with its reading.
    pub congested: bool,
}

/// A batch's answers so far, each after a `[` or a comma.
struct ReplyBatch {
    answers: Vec<u8>,
    holders: usize,
}

impl Outbox {
    pub(super) fn reply_handle(&mut self, id: Id, batch: Option<u64>) -> ReplyHandle {
        if let Some(batch) = batch.and_then(|batch| self.batches.get_mut(&batch)) {
            batch.holders += 1;
        }
        ReplyHandle { id, batch }
    }

    pub(super) fn reply(&mut self, reply_handle: ReplyHandle, result: &Answer) {
        self.write(reply_handle.batch, |out| encode::result(out, &reply_handle.id, result));
        self.forfeit(reply_handle);
    }

    pub(super) fn fail(&mut self, reply_handle: ReplyHandle, error: &RpcError) {
        self.refuse(Some(reply_handle.id.as_json()), reply_handle.batch, error);
        self.forfeit(reply_handle);
    }

    /// Answers a message that never became a request.
    pub(super) fn refuse(&mut self, id: Option<&str>, batch: Option<u64>, error: &RpcError) {
        self.write(batch, |out| encode::error(out, id, error));
    }

    pub(super) fn forfeit(&mut self, reply_handle: ReplyHandle) {
        if let Some(batch) = reply_handle.batch {
            self.release(batch);
        }
    }

    /// Starts a batch, which is sent once the caller and every handle in it have let go.
    pub(super) fn open_batch(&mut self) -> u64 {
        self.batches_opened += 1;
        self.batches.insert(self.batches_opened, ReplyBatch { answers: Vec::new(), holders: 1 });
        self.batches_opened
    }

    pub(super) fn release(&mut self, key: u64) {
        let Some(mut batch) = self.batches.remove(&key) else {
            return;
        };
        batch.holders -= 1;
        if batch.holders > 0 {
            self.batches.insert(key, batch);
        } else if !batch.answers.is_empty() {
            self.ready.extend(batch.answers);
            self.ready.extend(b"]\n");
        }
    }

    /// Sends a notification that must arrive.
    pub(super) fn announce(&mut self, notification: Notification) {
        self.write(None, |out| out.extend(notification.0));
    }

    /// Sends progress or a log message, which a client that is behind does without.
    pub(super) fn hint(&mut self, notification: Option<Notification>) {
        if let Some(notification) = notification.filter(|_| !self.congested) {
            self.announce(notification);
        }
    }

    /// Hands over the frames that are ready, if there are any.
    pub(super) fn drain(&mut self, send: impl FnOnce(&[u8])) {
        if !self.ready.is_empty() {
            send(&self.ready);
            self.ready.clear();
            self.ready.shrink_to(RESTING_CAPACITY);
        }
    }

    fn write(&mut self, batch: Option<u64>, message: impl FnOnce(&mut Vec<u8>)) {
        match batch.and_then(|batch| self.batches.get_mut(&batch)) {
            Some(ReplyBatch { answers, .. }) => {
                answers.push(if answers.is_empty() { b'[' } else { b',' });
                message(answers);
            }
            None => {
                message(&mut self.ready);
                self.ready.push(b'\n');
            }
        }
    }
}
