//! Answers a [`GitQuery`] with the system's git, which never gets to run anything that the
//! repository configures and never writes to the repository.
//!
//! Only commands that look up names read the real git directory. Everything that touches a file's
//! content runs in a private one, whose configuration is written here.

mod blame;
mod blobs;
mod changes;
mod config;
mod diff;
mod incremental;
mod index;
mod index_entries;
mod indexed_files;
mod key_files;
mod known_status;
mod location;
mod log;
mod names;
mod new_repository;
mod operation;
mod output;
mod partial_index;
mod patch;
mod patch_header;
mod place;
mod private_dir;
mod process;
mod program;
mod repositories;
mod repository;
mod revision;
mod scope;
mod show;
mod sink;
mod stamps;
mod status;
mod status_record;
mod submodules;
mod survey;
mod temporary;

use std::sync::{Arc, Mutex};

use crate::action::git::{GitQuery, GitQuestion};
use crate::base::{Answer, Cancel, Result, lock};
use crate::state::StateRoot;
use crate::workspace::View;
pub(crate) use changes::{
    GitBaseline, LinkedObjects, MaskedFiles, Written, check_change, find_difference,
    index_of_workspace_alone, is_change_landed, land_change, staged_change, take_back_change,
};
pub(crate) use indexed_files::IndexedFiles;
use repositories::Repositories;
use scope::QueryScope;
pub(crate) use survey::{tracked_among, tracked_secrets, version};

/// A server's access to git. Clones share what has been read about repositories so far.
#[derive(Clone)]
pub(crate) struct Git {
    state: StateRoot,
    repositories: Arc<Mutex<Option<Arc<Repositories>>>>,
}

impl Git {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self { state, repositories: Arc::default() }
    }

    /// Blocks until git has answered. Cancelling kills its process.
    pub(crate) fn answer(&self, query: GitQuery, view: &View, cancel: &Cancel) -> Result<Answer> {
        let repositories = self.repositories(view)?;
        let scope = &QueryScope::of(&repositories, query.path, cancel)?;
        let answer = match query.question {
            GitQuestion::Status { skip } => status::answer(scope, skip),
            GitQuestion::Diff(diff) => diff::answer(scope, &diff),
            GitQuestion::Log(log) => log::answer(scope, log),
            GitQuestion::Show { revision, start } => show::answer(scope, &revision, start),
            GitQuestion::Blame(blame) => blame::answer(scope, &blame),
        };
        answer.map_err(|error| scope.explain_failure(error))
    }

    /// The cache for the settings of `view`. Other settings start a new one.
    fn repositories(&self, view: &View) -> Result<Arc<Repositories>> {
        let mut cached = lock(&self.repositories);
        match &*cached {
            Some(known) if Arc::ptr_eq(&known.view.settings, &view.settings) => Ok(known.clone()),
            _ => Ok(cached.insert(Repositories::new(&self.state, view)?.into()).clone()),
        }
    }
}
