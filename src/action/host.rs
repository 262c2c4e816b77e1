//! A sandboxed command's wish to reach a host.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::Digest;
use crate::command::Run;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct HostAndPort {
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HostAccess {
    #[serde(flatten)]
    pub wanted: HostAndPort,
    /// The hosts that were approved for the run that asks. Those approvals are spent, and the next
    /// run must get past the same hosts to come as far, so this one covers them too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub again: BTreeSet<HostAndPort>,
    /// The command in one line, unescaped.
    pub command: String,
    /// An approval serves the next run of the same command in the same directory.
    command_digest: Digest,
}

impl HostAndPort {
    /// The host as `sandbox.network` and `grant --host` take it.
    pub(crate) fn address(&self) -> String {
        match self.port {
            80 | 443 => self.host.clone(),
            port => format!("{}:{port}", self.host),
        }
    }
}

impl HostAccess {
    pub(crate) fn new(host: &str, port: u16, run: &Run) -> Self {
        let command = serde_json::json!([run.program, run.args, run.cwd, run.env]);
        Self {
            wanted: HostAndPort { host: host.to_owned(), port },
            again: BTreeSet::new(),
            command: run.summary(),
            command_digest: Digest::of(command.to_string()),
        }
    }

    /// The address of the wanted host.
    pub(crate) fn address(&self) -> String {
        self.wanted.address()
    }

    /// All that an approval lets the command reach, the wanted host first.
    pub(crate) fn hosts(&self) -> impl Iterator<Item = &HostAndPort> {
        [&self.wanted].into_iter().chain(&self.again)
    }

    /// Whether an approval of this lets the command of `other` reach `host`.
    pub(crate) fn covers(&self, other: &Self, host: &HostAndPort) -> bool {
        self.command_digest == other.command_digest && self.hosts().any(|own| own == host)
    }

    pub(crate) fn addresses(&self) -> String {
        self.hosts().map(HostAndPort::address).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn summary(&self) -> String {
        format!("reach {} from {}", self.addresses(), self.command)
    }
}
