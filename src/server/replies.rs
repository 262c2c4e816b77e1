//! A call's reply follows its audit line. Nearly always the line is written at once; a reply is
//! held here while another process has the log's lock, or while the line is being flushed.

use std::mem;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::outbox::{Outbox, ReplyHandle};
use crate::audit::{Audit, QueuedEvent};
use crate::base::{Answer, Result, warn};
use crate::mcp::{Revision, result};
use crate::rpc::{INVALID_PARAMS, RpcError};
use crate::sys::WaitSet;
use crate::task::{Queue, Task};

/// How long replies wait for the log's lock before they go out with a warning.
const AUDIT_LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const DELAYED: &str = "Another ToolHub process holds the audit log's lock, and may be suspended. \
    This call's line will be written once it lets go.";

pub(super) struct Reply {
    pub handle: ReplyHandle,
    pub body: ReplyBody,
}

pub(super) enum ReplyBody {
    ToolResult { answer: Answer, revision: Revision, as_text: bool },
    UnknownTool(String),
}

#[derive(Default)]
pub(super) struct Replies {
    /// Oldest first.
    lines: Vec<PendingLine>,
    /// Since when no line could be written.
    blocked_since: Option<Instant>,
    is_failing: bool,
}

struct PendingLine {
    event: QueuedEvent,
    /// Whether the line must survive a power cut, as that of a spent approval must.
    needs_flush: bool,
    flush: Option<Task<()>>,
    reply: Option<Reply>,
}

#[derive(Serialize)]
struct AuditWarning {
    audit_warning: String,
}

impl Replies {
    pub(super) fn push(&mut self, event: QueuedEvent, needs_flush: bool, reply: Option<Reply>) {
        self.lines.push(PendingLine { event, needs_flush, flush: None, reply });
    }

    pub(super) fn held(&self) -> usize {
        self.lines.iter().filter(|line| line.reply.is_some()).count()
    }

    /// Sends each reply whose audit line has been written, has failed or is overdue.
    pub(super) fn advance(&mut self, audit: &mut Audit, outbox: &mut Outbox) {
        audit.write_queued();
        self.blocked_since =
            audit.retry_at().map(|_| self.blocked_since.unwrap_or_else(Instant::now));
        let is_overdue =
            self.blocked_since.is_some_and(|since| since.elapsed() >= AUDIT_LOCK_TIMEOUT);
        for mut line in mem::take(&mut self.lines) {
            match line.poll(audit) {
                Some(written) => {
                    let warning = self.warning_for(written);
                    line.send(warning, outbox);
                }
                None => {
                    if is_overdue && line.flush.is_none() {
                        line.send(Some(DELAYED.to_owned()), outbox);
                    }
                    self.lines.push(line);
                }
            }
        }
    }

    pub(super) fn watch(&self, audit: &Audit, set: &mut WaitSet) {
        if let Some(at) = audit.retry_at() {
            set.until(at);
        }
    }

    /// Sends every reply, since the server is about to exit.
    pub(super) fn send_all(&mut self, audit: &mut Audit, outbox: &mut Outbox) {
        self.advance(audit, outbox);
        for mut line in mem::take(&mut self.lines) {
            let lost = "This call is missing from the audit log, whose lock another process held.";
            line.send(if line.flush.is_some() { None } else { Some(lost.to_owned()) }, outbox);
        }
    }

    fn warning_for(&mut self, written: Result<()>) -> Option<String> {
        let was_failing = mem::replace(&mut self.is_failing, written.is_err());
        let error = written.err()?;
        // Said once, since a client that does not read stderr would stall the loop in the end.
        if !was_failing {
            warn(&error.message);
        }
        Some(format!("This call is missing from the audit log; tell the user. {error}"))
    }
}

impl PendingLine {
    fn poll(&mut self, audit: &mut Audit) -> Option<Result<()>> {
        if self.flush.is_none() {
            let written = self.event.result()?;
            if written.is_err() || !self.needs_flush {
                return Some(written);
            }
            self.flush = Some(Task::start(Queue::Acting, audit.sync_later()));
        }
        self.flush.as_mut()?.poll()
    }

    fn send(&mut self, warning: Option<String>, outbox: &mut Outbox) {
        if let Some(reply) = self.reply.take() {
            reply.send(warning, outbox);
        }
    }
}

impl Reply {
    pub(super) fn send(self, audit_warning: Option<String>, outbox: &mut Outbox) {
        match self.body {
            ReplyBody::ToolResult { mut answer, revision, as_text } => {
                if let Some(audit_warning) = audit_warning {
                    answer = answer.followed_by(Answer::of(AuditWarning { audit_warning }));
                }
                outbox.reply(self.handle, &result::of_tool(revision, answer, as_text));
            }
            ReplyBody::UnknownTool(message) => {
                let warning =
                    audit_warning.map(|warning| format!(" {warning}")).unwrap_or_default();
                outbox.fail(self.handle, &RpcError::new(INVALID_PARAMS, message + &warning));
            }
        }
    }
}
