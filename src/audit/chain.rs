//! The format of a line, and the hashes that tie it to the one before.
//!
//! `prev` is the SHA-256 of the line before, without its newline. `check` closes the line with the
//! start of the SHA-256 of all that precedes it there, so that an edit is pinned to its own line,
//! the last one included. After a write that a crash cut short, `prev` passes over the fragment
//! and `torn` is the fragment's hash.

use serde::{Deserialize, Serialize};

use super::event::Event;
use crate::base::{Code, Digest, Timestamp, ToolError};

const VERSION: u32 = 1;
const CHECK_KEY: &[u8] = br#","check":""#;
const CHECK_DIGITS: usize = 16;

/// How a line hangs on the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ChainLink {
    pub prev: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torn: Option<Digest>,
}

impl ChainLink {
    pub(super) fn to(line: &[u8]) -> Self {
        Self { prev: Digest::of(line), torn: None }
    }

    /// The link of a log's first line, which follows an empty one.
    pub(super) fn first() -> Self {
        Self::to(b"")
    }
}

/// What a stored line turns out to be.
pub(super) enum LineKind {
    Chained(ChainLink),
    /// It has our form, but not the bytes that were written.
    Altered,
    /// A Python ToolHub's line, a fragment, or anything else.
    Unchained,
    Newer(u32),
}

/// Appends the line for `event`, without a newline.
pub(super) fn encode(out: &mut Vec<u8>, event: &Event, link: ChainLink) -> serde_json::Result<()> {
    #[derive(Serialize)]
    struct WrittenLine<'a> {
        timestamp: Timestamp,
        #[serde(flatten)]
        event: &'a Event,
        v: u32,
        #[serde(flatten)]
        link: ChainLink,
    }
    let start = out.len();
    serde_json::to_writer(
        &mut *out,
        &WrittenLine { timestamp: Timestamp::now(), event, v: VERSION, link },
    )?;
    out.pop();
    let check = check(&out[start..]);
    out.extend_from_slice(CHECK_KEY);
    out.extend_from_slice(check.as_bytes());
    out.extend_from_slice(b"\"}");
    Ok(())
}

pub(super) fn decode(line: &[u8]) -> LineKind {
    #[derive(Deserialize)]
    struct ChainFields {
        v: u32,
        prev: Option<Digest>,
        torn: Option<Digest>,
    }
    match serde_json::from_slice(line) {
        Ok(ChainFields { v, .. }) if v > VERSION => LineKind::Newer(v),
        Ok(ChainFields { prev: Some(prev), torn, .. }) if is_intact(line) => {
            LineKind::Chained(ChainLink { prev, torn })
        }
        Ok(_) => LineKind::Altered,
        Err(_) => LineKind::Unchained,
    }
}

pub(super) fn too_new(file: &str, version: u32) -> ToolError {
    Code::StateDamaged.error(format!(
        "{file} in the state root has lines of version {version}, which is newer than this \
         program reads ({VERSION}). Upgrade mcp-toolhub."
    ))
}

fn is_intact(line: &[u8]) -> bool {
    let parts = line.strip_suffix(b"\"}").and_then(|line| {
        let (start, digits) = line.split_last_chunk::<CHECK_DIGITS>()?;
        Some((start.strip_suffix(CHECK_KEY)?, digits))
    });
    parts.is_some_and(|(body, digits)| check(body).as_bytes() == digits)
}

fn check(body: &[u8]) -> String {
    format!("{:.CHECK_DIGITS$}", Digest::of(body))
}
