//! The audit log: one JSON line for each tool call and each decision, chained by hashes.
//!
//! Lines are only ever appended, under a lock that all processes share. Whatever an event holds is
//! redacted here, so that no caller can write a secret or a file's content by mistake.

mod chain;
mod mask;
mod reader;
mod redact;
mod verify;
mod writer;

use serde::Serialize;
use serde_json::Value;

pub(crate) use reader::{Log, LogLine, Position};
pub(crate) use verify::verify;
pub(crate) use writer::Audit;

use crate::base::{Digest, Outcome, Result};
use crate::state::StateRoot;

/// The file being written. Full ones are renamed by [`rotated_name`].
const LIVE: &str = "audit.jsonl";

/// What happened. A field that does not apply is left out of the line.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Event {
    pub trace_id: String,
    pub tool: String,
    pub action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returncode: Option<i32>,
    /// As they were given: content is dropped, and the rest bounded and masked, on writing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<ExecutableNote>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_chars: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_chars: Option<u64>,
    /// `CODE: message`. Only the code is kept where the message could quote a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// An executable, without the path that would say where it is installed.
#[derive(Debug, Serialize)]
pub(crate) struct ExecutableNote {
    pub name: String,
    pub size: u64,
    pub sha256: Digest,
}

/// The last `limit` events, oldest first. The cost does not depend on the log's length.
pub(crate) fn recent(state: &StateRoot, limit: usize) -> Result<Vec<Value>> {
    let log = Log::new(state.clone());
    let events = log.before(log.end()?);
    let events = events.filter_map(|line| line.map(|line| line.event()).transpose());
    let mut events = events.take(limit).collect::<Result<Vec<_>>>()?;
    events.reverse();
    Ok(events)
}

fn rotated_name(number: u32) -> String {
    format!("audit-{number:06}.jsonl")
}

#[cfg(test)]
mod tests;
