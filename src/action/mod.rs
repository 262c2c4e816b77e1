//! Descriptions of what a tool wants done. Nothing here does any of it.

pub(crate) mod follow;
pub(crate) mod git;

use crate::base::{Code, Result, Risk};
use crate::change::Change;
use crate::command::Run;
use crate::state::StateRoot;

/// Something that needs the gate's permission, worked out in full.
pub(crate) enum Action {
    Change(Change),
    Run(Box<Run>),
}

impl Action {
    pub(crate) fn summary(&self) -> String {
        match self {
            Self::Change(change) => change.summary(),
            Self::Run(run) => run.summary(),
        }
    }

    pub(crate) fn risk(&self) -> Risk {
        match self {
            Self::Change(_) => Risk::Medium,
            Self::Run(run) => run.risk,
        }
    }

    /// The stored form, whose last byte gives the kind. Equal actions have equal bytes.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let (mut bytes, kind) = match self {
            Self::Change(change) => (change.encode(), b'C'),
            Self::Run(run) => (serde_json::to_vec(run).expect("a run holds only UTF-8"), b'R'),
        };
        bytes.push(kind);
        bytes
    }

    pub(crate) fn decode(bytes: &[u8], state: &StateRoot) -> Result<Self> {
        match bytes.split_last() {
            Some((b'C', change)) => Change::decode(change, state).map(Self::Change),
            Some((b'R', run)) => serde_json::from_slice(run)
                .map(Self::Run)
                .map_err(|error| Code::StateDamaged.error(error.to_string())),
            _ => Err(Code::StateDamaged.error("it holds an unknown kind of action")),
        }
    }
}
