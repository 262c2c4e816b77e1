//! Descriptions of what a tool wants done. Nothing here does any of it.

pub(crate) mod follow;
pub(crate) mod git;
mod host;

pub(crate) use host::{HostAccess, HostAndPort};

use crate::base::{Code, Result, Risk};
use crate::change::Change;
use crate::command::Run;
use crate::state::StateRoot;

/// Something that needs the gate's permission, worked out in full.
pub(crate) enum Action {
    Change(Change),
    Run(Box<Run>),
    Host(HostAccess),
}

impl Action {
    pub(crate) fn summary(&self) -> String {
        match self {
            Self::Change(change) => change.summary(),
            Self::Run(run) => run.summary(),
            Self::Host(access) => access.summary(),
        }
    }

    pub(crate) fn risk(&self) -> Risk {
        match self {
            Self::Change(_) | Self::Host(_) => Risk::Medium,
            Self::Run(run) => run.risk,
        }
    }

    /// The stored form, whose last byte gives the kind. Equal actions have equal bytes.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let (mut bytes, kind) = match self {
            Self::Change(change) => (change.encode(), b'C'),
            Self::Run(run) => (serde_json::to_vec(run).expect("a run holds only UTF-8"), b'R'),
            Self::Host(access) => (serde_json::to_vec(access).expect("a host is text"), b'H'),
        };
        bytes.push(kind);
        bytes
    }

    pub(crate) fn decode(bytes: &[u8], state: &StateRoot) -> Result<Self> {
        let damaged = |error: serde_json::Error| Code::StateDamaged.error(error.to_string());
        match bytes.split_last() {
            Some((b'C', change)) => Change::decode(change, state).map(Self::Change),
            Some((b'R', run)) => serde_json::from_slice(run).map(Self::Run).map_err(damaged),
            Some((b'H', access)) => serde_json::from_slice(access).map(Self::Host).map_err(damaged),
            _ => Err(Code::StateDamaged.error("it holds an unknown kind of action")),
        }
    }
}
