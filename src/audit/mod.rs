//! The audit log: one JSON line for each tool call and each decision, chained by hashes.
//!
//! Lines are only ever appended, under a lock that all processes share. Whatever an event holds is
//! redacted here, so that no caller can write a secret or a file's content by mistake.

mod chain;
mod event;
mod reader;
mod redact;
mod verify;
mod writer;

use serde_json::Value;

pub(crate) use event::{AuditAction, Audited, Event, ExecutableNote};
pub(crate) use reader::{AuditReader, LogLine, Position};
pub(crate) use verify::verify;
pub(crate) use writer::{Audit, QueuedEvent};

use crate::base::Result;
use crate::state::StateRoot;

/// The last `limit` events, oldest first. The cost does not depend on the log's length.
pub(crate) fn recent(state: &StateRoot, limit: usize) -> Result<Vec<Value>> {
    let log = AuditReader::new(state.clone());
    let events = log.before(log.end()?);
    let events = events.filter_map(|line| line.map(|line| line.event()).transpose());
    let mut events = events.take(limit).collect::<Result<Vec<_>>>()?;
    events.reverse();
    Ok(events)
}

#[cfg(test)]
mod tests;
