//! A sandboxed command's wish to reach one host.

use serde::{Deserialize, Serialize};

use crate::base::Digest;
use crate::command::Run;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HostAccess {
    pub host: String,
    pub port: u16,
    /// The command in one line, unescaped.
    pub command: String,
    /// An approval serves the next run of the same command in the same directory.
    command_digest: Digest,
}

impl HostAccess {
    pub(crate) fn new(host: &str, port: u16, run: &Run) -> Self {
        let command = serde_json::json!([run.program, run.args, run.cwd, run.env]);
        let command_digest = Digest::of(command.to_string());
        Self { host: host.to_owned(), port, command: run.summary(), command_digest }
    }

    /// The host as `sandbox.network` and `grant --host` take it.
    pub(crate) fn address(&self) -> String {
        match self.port {
            80 | 443 => self.host.clone(),
            port => format!("{}:{port}", self.host),
        }
    }

    pub(crate) fn summary(&self) -> String {
        format!("reach {} from {}", self.address(), self.command)
    }
}
