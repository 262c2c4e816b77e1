//! The repositories that a server has read under one configuration. Each is used again only while
//! the files that it came from are unchanged.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::new_repository::refuse_new_repository;
use super::program::Program;
use super::repository::Repository;
use super::temporary::CacheFolder;
use crate::base::{Cancel, Result, lock};
use crate::state::StateRoot;
use crate::workspace::View;

/// How many repositories, submodules included, are cached.
const MOST_CACHED: usize = 512;

pub(super) struct Repositories {
    pub view: View,
    pub program: Program,
    state: StateRoot,
    is_version_checked: AtomicBool,
    by_top: Mutex<HashMap<PathBuf, Arc<Repository>>>,
    folder: CacheFolder,
}

impl Repositories {
    pub(super) fn new(state: &StateRoot, view: &View) -> Result<Self> {
        Ok(Self {
            program: Program::find(view)?,
            folder: CacheFolder::claim(state, "server")?,
            state: state.clone(),
            view: view.clone(),
            is_version_checked: AtomicBool::default(),
            by_top: Mutex::default(),
        })
    }

    /// The repository whose working tree starts at `top`, as it is now.
    pub(super) fn at(&self, top: &Path, cancel: &Cancel) -> Result<Arc<Repository>> {
        let workspace = self.view.workspace.root();
        refuse_new_repository(&self.state, workspace, top)?;
        let by_top = || lock(&self.by_top);
        let cached = by_top().get(top).cloned();
        if let Some(cached) = cached.as_ref().filter(|cached| cached.is_current()) {
            return Ok(cached.clone());
        }
        if !self.is_version_checked.load(Ordering::Relaxed) {
            self.program.version(top, cancel)?;
            self.is_version_checked.store(true, Ordering::Relaxed);
        }
        let private = self.folder.reserve("repository");
        let repository = Arc::new(Repository::read(
            &self.program,
            top,
            &self.view,
            private,
            cached.as_deref(),
            cancel,
        )?);
        let mut by_top = by_top();
        if by_top.len() < MOST_CACHED || by_top.contains_key(top) {
            by_top.insert(top.to_owned(), repository.clone());
        }
        Ok(repository)
    }
}
