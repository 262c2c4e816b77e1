//! Ties a state root to one workspace for good, so that an approval given for one tree can never
//! be spent on another.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::document::{decode, version_of};
use super::upgrade::upgrade;
use super::{APPROVALS_FILE, StateRoot};
use crate::base::{Failure, Platform, Result};
use crate::sys::PLATFORM;

const FILE: &str = "workspace-binding.json";
/// It stands for the layout of the whole root. 0.1.0 and the Python ToolHub wrote version 1.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Binding {
    canonical_workspace: PathBuf,
}

impl StateRoot {
    /// The workspace that this root is bound to, if it has been used.
    pub(crate) fn bound_workspace(&self) -> Result<Option<PathBuf>> {
        Ok(self.read_binding()?.map(|(workspace, _)| workspace))
    }

    /// The bound workspace, and the version of the root.
    fn read_binding(&self) -> Result<Option<(PathBuf, u32)>> {
        let Some(bytes) = self.read(FILE)? else {
            return Ok(None);
        };
        let version = version_of(FILE, &bytes)?.clamp(1, VERSION);
        Ok(Some((decode::<Binding>(FILE, version, &bytes)?.canonical_workspace, version)))
    }

    /// Binds an unused root to `workspace`, upgrades an old one, and refuses a root bound to another.
    pub(super) fn bind(&self, workspace: &Path) -> Result<(), Failure> {
        let bound = match self.read_binding()? {
            Some((bound, version))
                if version == VERSION || identity(&bound) != identity(workspace) =>
            {
                bound
            }
            _ => self.bind_or_upgrade(workspace).map_err(|error| Failure::Usage(error.message))?,
        };
        if identity(&bound) == identity(workspace) {
            return Ok(());
        }
        Err(Failure::Usage(format!(
            "The state root {} is bound to a different workspace, {}. Give each workspace its own \
             with --state, or leave --state and TOOLHUB_STATE_ROOT unset.",
            self.path().display(),
            bound.display()
        )))
    }

    fn bind_or_upgrade(&self, workspace: &Path) -> Result<PathBuf> {
        let _lock = self.lock("workspace-binding.lock")?;
        let bound = match self.read_binding()? {
            Some((bound, VERSION)) => return Ok(bound),
            found => found.map(|(bound, _)| bound),
        };
        if bound.is_some() || self.stamp(APPROVALS_FILE).is_some() {
            upgrade(self)?;
        }
        let binding =
            Binding { canonical_workspace: bound.unwrap_or_else(|| workspace.to_owned()) };
        self.store(FILE, VERSION, &binding)?;
        Ok(binding.canonical_workspace)
    }
}

/// The spelling under which two canonical paths are the same workspace.
pub(super) fn identity(workspace: &Path) -> String {
    let text = workspace.to_string_lossy();
    if PLATFORM != Platform::Windows {
        return text.into_owned();
    }
    text.replacen(r"\\?\UNC\", r"\\", 1).trim_start_matches(r"\\?\").to_lowercase()
}
