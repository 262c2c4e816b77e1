//! The workspace as the tools may see it. This layer looks and never changes.
//!
//! Everything is reached through one directory handle, by a checked [`RelPath`], and no link is
//! followed without its target being checked in turn.

mod cache;
mod digests;
mod find;
mod glob;
mod guard;
mod guarded;
mod ignore;
mod list;
mod lookalike;
mod open;
pub(crate) mod page;
mod path;
mod range;
mod read;
mod search;
pub(crate) mod text;
mod walk;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;

pub(crate) use find::Find;
pub(crate) use guard::{CONTROL, Guards};
pub(crate) use guarded::{Guarded, LinkedSecrets};
pub(crate) use lookalike::Lookalikes;
pub(crate) use path::{PathError, RelPath};
pub(crate) use range::{Excerpt, Next, Range, Start};
pub(crate) use read::Body;
pub(crate) use search::{Output, Search};

use crate::base::{Code, Platform, Result};
use crate::config::Settings;
use crate::state::{Roots, StateRoot};
use crate::sys::PLATFORM;
use crate::sys::files::FileStamp;

/// The one directory that a server works in.
pub(crate) struct Workspace {
    root: PathBuf,
    state: StateRoot,
    dir: Dir,
    identity: (u64, u64),
    cache: cache::Cache,
}

impl Workspace {
    pub(crate) fn open(roots: &Roots) -> io::Result<Self> {
        let canonical = &roots.workspace;
        Ok(Self {
            state: roots.state.clone(),
            root: canonical.to_owned(),
            dir: Dir::open_ambient_dir(canonical, cap_std::ambient_authority())?,
            identity: FileStamp::of(&canonical.metadata()?).identity,
            cache: cache::Cache::default(),
        })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// The state root that is bound to this workspace.
    pub(crate) fn state(&self) -> &StateRoot {
        &self.state
    }

    /// A workspace at `root`, with a state root beside it that is made on first use.
    #[cfg(test)]
    pub(crate) fn for_test(root: &Path) -> Self {
        let state = StateRoot::at(&root.with_added_extension("state"));
        Self::open(&Roots { workspace: root.to_owned(), state }).unwrap()
    }

    pub(crate) fn dir(&self) -> &Dir {
        &self.dir
    }

    /// The handle follows its folder, so once another has the name, as after a fresh clone, it would
    /// read and change files that the person no longer means.
    pub(crate) fn require_in_place(&self) -> Result<()> {
        if FileStamp::at(&self.root).is_some_and(|now| now.identity == self.identity) {
            return Ok(());
        }
        Err(Code::Conflict.error(
            "The workspace folder has been moved, deleted or replaced since this server started. \
             Ask the user to restart the server.",
        ))
    }

    /// Checks a path that is relative to the root, or absolute and inside it.
    fn place(&self, given: &str) -> Result<RelPath, PathError> {
        let parse = |given: &str| RelPath::parse_in(given, &self.root.to_string_lossy(), PLATFORM);
        match parse(given) {
            Err(PathError::Outside) => parse(&self.respell(given).ok_or(PathError::Outside)?),
            placed => placed,
        }
    }

    /// A client may know the root by another name: through a link, such as `/tmp` on macOS, or in
    /// another case. Gives the rest of an absolute path that starts with such a name.
    fn respell(&self, given: &str) -> Option<String> {
        let path = Path::new(given);
        // Merely looking at a share would send the person's Windows login to its server.
        let remote = PLATFORM == Platform::Windows && given.starts_with(['/', '\\']);
        if remote || !path.is_absolute() {
            return None;
        }
        let mut start = PathBuf::new();
        let mut rest = path.components();
        while let Some(part) = rest.next() {
            start.push(part);
            if start.is_absolute()
                && dunce::canonicalize(&start).ok()? == dunce::simplified(&self.root)
            {
                return Some(rest.as_path().to_str()?.to_owned());
            }
        }
        None
    }
}

/// The workspace under the settings in force for one call.
#[derive(Clone)]
pub(crate) struct View {
    pub workspace: Arc<Workspace>,
    pub settings: Arc<Settings>,
    guards: Arc<Guards>,
}

impl View {
    pub(crate) fn new(workspace: Arc<Workspace>, settings: Arc<Settings>) -> Self {
        let secrets = &settings.filesystem.secrets;
        let guards = Arc::new(Guards::new(&secrets.add, &secrets.except));
        Self { workspace, settings, guards }
    }

    /// The place that an agent means by `given`, after path mappings. Links are not looked at.
    pub(crate) fn resolve(&self, given: &str) -> Result<RelPath> {
        self.workspace.require_in_place()?;
        Ok(self.workspace.place(&self.settings.map_local_path(given))?)
    }

    pub(crate) fn guards(&self) -> &Guards {
        &self.guards
    }
}
