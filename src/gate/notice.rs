//! Tells every server of this workspace that a sandboxed command is running, and which guarded
//! paths are older than it. Any other may be that command's work, and is trusted by nothing.
//!
//! A notice is a file under an flock. One that is there unlocked belongs to a server that died
//! before it had checked what its command left, and it counts until another has done so.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::base::{Result, new_id};
use crate::state::{Lock, StateRoot, decode, failed, version_of};

const FOLDER: &str = "sandboxed";
/// Held while a notice is posted or taken over, so that none is seen half made.
const FOLDER_LOCK: &str = "sandboxed.lock";
const VERSION: u32 = 2;

/// Stands until it is dropped.
pub(crate) struct SandboxNotice {
    state: StateRoot,
    /// Absent once it has been abandoned.
    name: Option<String>,
    _lock: Lock,
}

/// The workspace-relative `.git`, control and unlistable paths that no sandboxed command can have
/// made, each with where it leads if it is a link.
pub(crate) type TrustedPaths = BTreeMap<String, Option<LinkTarget>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LinkTarget {
    pub written: String,
    pub canonical: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunNotice {
    pub execution_id: String,
    /// Absent for a staged run, which cannot write the real workspace.
    pub trusted: Option<TrustedPaths>,
    pub restricted: Option<RestrictedPaths>,
    #[serde(default)]
    pub reach: WorkspaceReach,
    pub disposable: Option<DisposableFolders>,
    /// The real folders that it can write.
    pub writable: Vec<String>,
    /// The device and inode of what it cannot replace in them, since a mount is on it.
    pub mount_points: BTreeSet<(u64, u64)>,
}

/// Where in the real workspace a run that is not staged can write.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum WorkspaceReach {
    #[default]
    Anywhere,
    /// In these workspace-relative folders.
    Only(Vec<String>),
}

impl WorkspaceReach {
    pub(crate) fn includes(&self, path: &str) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Only(folders) => folders.iter().any(|folder| Path::new(path).starts_with(folder)),
        }
    }
}

/// The outermost ones, before a run that can write the real workspace.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DisposableFolders {
    pub existing: BTreeSet<String>,
    pub listed_at: SystemTime,
}

/// What the file rules keep a direct run from changing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RestrictedPaths {
    /// If not, the paths that need a person count as well as the denied ones.
    #[serde(rename = "settles_confirm")]
    pub changes_are_approved: bool,
    pub existing: BTreeSet<String>,
    pub listed_at: SystemTime,
}

#[derive(Serialize)]
struct Stored<'a> {
    schema_version: u32,
    #[serde(flatten)]
    run: &'a RunNotice,
}

impl SandboxNotice {
    /// Posts what `describe` makes of the other notices. None is posted in between.
    pub(crate) fn post(
        state: &StateRoot,
        describe: impl FnOnce(&[RunNotice]) -> Result<RunNotice>,
    ) -> Result<Self> {
        let _folder = state.lock(FOLDER_LOCK)?;
        let run = describe(&all(state)?)?;
        let name = format!("{FOLDER}/{}", new_id("run"));
        let notice =
            Self { _lock: state.lock(&name)?, state: state.clone(), name: Some(name.clone()) };
        let mut file = state.update(&name)?;
        serde_json::to_vec(&Stored { schema_version: VERSION, run: &run })
            .map_err(Into::into)
            .and_then(|bytes| file.write_all(&bytes))
            .map_err(failed("write", &name))?;
        Ok(notice)
    }

    /// What is trusted by each sandboxed command that may have written the real workspace, and
    /// where it may have.
    pub(crate) fn posted(state: &StateRoot) -> Result<Vec<(TrustedPaths, WorkspaceReach)>> {
        // A notice that is being written reads as damaged, but not once its writer is through.
        let notices =
            all(state).or_else(|_| state.lock(FOLDER_LOCK).and_then(|_lock| all(state)))?;
        Ok(notices.into_iter().filter_map(|notice| Some((notice.trusted?, notice.reach))).collect())
    }

    /// Takes over the notices that nobody holds.
    pub(crate) fn take_abandoned(state: &StateRoot) -> Result<Vec<(Self, RunNotice)>> {
        let mut abandoned = Vec::new();
        if names(state)?.iter().all(|name| state.is_locked(name)) {
            return Ok(abandoned);
        }
        let _folder = state.lock(FOLDER_LOCK)?;
        let mut found = Vec::new();
        for name in names(state)?.into_iter().filter(|name| !state.is_locked(name)) {
            found.push((read(state, &name)?, name));
        }
        for (run, name) in found {
            if let Some(_lock) = state.try_lock(&name)? {
                let notice = Self { state: state.clone(), name: Some(name), _lock };
                abandoned.extend(run.map(|run| (notice, run)));
            }
        }
        Ok(abandoned)
    }

    /// Does `work` if no sandboxed command runs. None starts meanwhile.
    pub(crate) fn if_none_is_posted(
        state: &StateRoot,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let _folder = state.lock(FOLDER_LOCK)?;
        if all(state)?.is_empty() { work() } else { Ok(()) }
    }

    /// Leaves the notice for a later check to take over.
    pub(crate) fn abandon(&mut self) {
        self.name = None;
    }
}

impl Drop for SandboxNotice {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = self.state.remove(name);
        }
    }
}

fn names(state: &StateRoot) -> Result<Vec<String>> {
    Ok(state.list(FOLDER)?.iter().map(|name| format!("{FOLDER}/{name}")).collect())
}

fn all(state: &StateRoot) -> Result<Vec<RunNotice>> {
    names(state)?.iter().filter_map(|name| read(state, name).transpose()).collect()
}

/// `None` if the file stands for no run: it is gone, or its command has not started.
fn read(state: &StateRoot, name: &str) -> Result<Option<RunNotice>> {
    #[derive(Deserialize)]
    struct FirstVersion {
        trusted: BTreeMap<String, IgnoredAny>,
    }
    let Some(bytes) = state.read(name)?.filter(|bytes| !bytes.is_empty()) else {
        return Ok(None);
    };
    if version_of(name, &bytes)? != 1 {
        return decode(name, VERSION, &bytes).map(Some);
    }
    // Version 1 left its files behind to use them again, so only a locked one stands for a run.
    let trusted = decode::<FirstVersion>(name, 1, &bytes)?.trusted.into_keys();
    let trusted = Some(trusted.map(|path| (path, None)).collect());
    Ok(Some(RunNotice { trusted, ..RunNotice::default() }).filter(|_| state.is_locked(name)))
}
