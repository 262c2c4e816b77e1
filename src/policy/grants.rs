//! Grants: allow rules that a person makes for a while or for good. An expired one is never returned.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{Code, Result, Timestamp, by_prefix, new_id};
use crate::command::split;
use crate::config::{CommandRule, Ruling, Target};
use crate::state::StateRoot;
use crate::sys::PLATFORM;

const FILE: &str = "grants.json";
const LOCK: &str = "grants.lock";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub id: String,
    #[serde(flatten)]
    pub scope: Scope,
    pub created_at: Timestamp,
    /// The end of time for a grant that lasts until it is revoked.
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Scope {
    Command {
        program: String,
        args: Vec<String>,
        /// The one local file that is meant. Without it, a name is looked up on PATH.
        path: Option<PathBuf>,
        /// Without one, any target on this machine.
        server: Option<String>,
    },
    Path {
        glob: String,
    },
    /// As an item of `sandbox.network`.
    Host {
        host: String,
    },
}

impl Grant {
    /// With no duration, it lasts until it is revoked.
    pub(crate) fn lasting(scope: Scope, duration: Option<Duration>) -> Self {
        let now = Timestamp::now();
        let expires_at = now.plus(duration.unwrap_or(Duration::MAX));
        Self { id: new_id("g"), scope, created_at: now, expires_at }
    }

    /// Absent if it lasts until it is revoked.
    pub(crate) fn expiry(&self) -> Option<Timestamp> {
        let end_of_time = self.expires_at.plus(Duration::MAX);
        Some(self.expires_at).filter(|&expiry| end_of_time.since(expiry) > Duration::from_secs(1))
    }

    /// How decisions cite this grant.
    pub(crate) fn name(&self) -> String {
        format!("grant {}", self.id)
    }

    /// The allow rule that this grant is on a target.
    pub(super) fn command_rule(&self, target: &Target) -> Option<CommandRule> {
        let Scope::Command { program, args, path, server } = &self.scope else {
            return None;
        };
        if !server.as_ref().map_or(!target.is_remote(), |server| *server == target.name) {
            return None;
        }
        Some(CommandRule {
            command: program.clone(),
            path: path.clone(),
            prefix: args.clone(),
            action: Ruling::Allow,
            ..CommandRule::default()
        })
    }
}

/// What is allowed, as a phrase. Not escaped for a terminal.
impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path { glob } => write!(out, "changes to {glob}"),
            Self::Host { host } => write!(out, "connections to {host}"),
            Self::Command { program, args, path, server } => {
                let program = path
                    .as_ref()
                    .map_or_else(|| program.clone(), |path| path.display().to_string());
                write!(
                    out,
                    "commands that start with: {}",
                    split::join([&program].into_iter().chain(args), PLATFORM)
                )?;
                server.iter().try_for_each(|server| write!(out, " (on {server})"))
            }
        }
    }
}

/// The grants of one workspace, shared by every process through the state root.
pub(crate) struct Grants(StateRoot);

#[derive(Default, Serialize, Deserialize)]
struct StoredGrants {
    grants: Vec<Grant>,
}

impl Grants {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self(state)
    }

    /// Oldest first. The file is read each time, so a revocation holds for the very next call.
    pub(crate) fn live(&self) -> Result<Vec<Grant>> {
        let StoredGrants { mut grants } = self.0.load(FILE, VERSION)?.unwrap_or_default();
        let now = Timestamp::now();
        grants.retain(|grant| now < grant.expires_at);
        Ok(grants)
    }

    pub(crate) fn add(&self, new: &[Grant]) -> Result<()> {
        let _lock = self.0.lock(LOCK)?;
        self.0
            .store(FILE, VERSION, &StoredGrants { grants: [&self.live()?, new].concat() })
            .map(drop)
    }

    /// Removes the one live grant whose id starts with `prefix`.
    pub(crate) fn revoke(&self, prefix: &str) -> Result<Grant> {
        let _lock = self.0.lock(LOCK)?;
        let mut grants = self.live()?;
        let (index, _) =
            by_prefix(grants.iter().enumerate(), |(_, grant)| &grant.id, prefix, "live grant")
                .map_err(|why| Code::NotFound.error(why))?;
        let revoked = grants.remove(index);
        self.0.store(FILE, VERSION, &StoredGrants { grants })?;
        Ok(revoked)
    }
}
