//! The places where a command can run. A target names where its secret is kept and never holds it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::mapping::Mappings;
use crate::base::Platform;

/// The name of the local target that always exists.
pub(crate) const HOST: &str = "host";

/// A target with the settings that shape commands for it.
#[derive(Debug)]
pub(crate) struct ConfiguredTarget {
    pub target: Target,
    pub sandboxed: Option<bool>,
    pub mappings: Mappings,
}

impl ConfiguredTarget {
    /// The variable that holds this target's password.
    pub(crate) fn password_variable(&self) -> Option<&str> {
        match &self.target.ssh.as_ref()?.auth {
            Auth::PasswordEnv(name) => Some(name),
            _ => None,
        }
    }

    /// The file that holds this target's key or password.
    pub(super) fn secret_file(&self) -> Option<&PathBuf> {
        match &self.target.ssh.as_ref()?.auth {
            Auth::IdentityFile(file) | Auth::PasswordFile(file) => Some(file),
            Auth::Agent | Auth::PasswordEnv(_) => None,
        }
    }

    pub(super) fn host(platform: Platform, mappings: Mappings) -> Self {
        let target = Target { name: HOST.to_owned(), platform, ssh: None };
        Self { target, sandboxed: None, mappings }
    }
}

/// All that decides where a command runs and as whom. An approval binds to the whole of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub name: String,
    pub platform: Platform,
    /// Absent for this machine.
    pub ssh: Option<Ssh>,
}

impl Target {
    pub(crate) fn is_remote(&self) -> bool {
        self.ssh.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ssh {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub auth: Auth,
    pub known_hosts_file: PathBuf,
    pub idle_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", content = "ref", rename_all = "kebab-case")]
pub(crate) enum Auth {
    Agent,
    IdentityFile(PathBuf),
    /// The name of the variable.
    PasswordEnv(String),
    PasswordFile(PathBuf),
}
