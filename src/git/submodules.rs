//! Finds the submodules that have edits inside. git would do that by running itself there, under
//! each submodule's own configuration, so here each is inspected as a repository of its own.

use std::path::Path;

use super::index::Index;
use super::place::{has_git, real_folders};
use super::repository::Repository;
use super::scope::QueryScope;
use crate::base::Result;

/// A submodule's path in its parent, and the commit that it has checked out.
#[derive(Clone)]
pub(super) struct Gitlink {
    pub path: Vec<u8>,
    pub id: String,
}

impl Gitlink {
    /// Whether it is listed before the path `next`, where `None` is the end of the list.
    pub(super) fn sorts_before(&self, next: Option<&[u8]>) -> bool {
        next.is_none_or(|next| self.path.as_slice() < next)
    }
}

/// What makes a submodule dirty: `git status` counts untracked files, and `git diff` does not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    Tracked,
    UntrackedToo,
}

/// The dirty submodules at or under the query's path, in path order.
pub(super) fn dirty(scope: &QueryScope, index: &Index, counting: Counting) -> Result<Vec<Gitlink>> {
    let under = scope.place.pathspec.as_ref().map(|path| format!("{path}/")).unwrap_or_default();
    let mut dirty = Vec::new();
    for path in checked_out(&scope.place.top, index) {
        if !format!("{path}/").starts_with(&under) {
            continue;
        }
        let submodule = scope.repositories.at(&scope.place.top.join(path), scope.cancel)?;
        if is_dirty(scope, &submodule, counting)? {
            let id = submodule.location.head.clone().unwrap_or_default();
            dirty.push(Gitlink { path: path.into(), id });
        }
    }
    Ok(dirty)
}

fn checked_out<'a>(top: &'a Path, index: &'a Index) -> impl Iterator<Item = &'a str> {
    let paths = index.gitlinks().iter().filter_map(|path| str::from_utf8(path).ok());
    paths.filter(|path| {
        real_folders(top, &format!("{path}/")).last() == Some(path) && has_git(&top.join(path))
    })
}

fn is_dirty(scope: &QueryScope, repository: &Repository, counting: Counting) -> Result<bool> {
    let (index, top) = (repository.index(scope.cancel)?, &repository.location.top);
    let mut found = false;
    // Untracked entries come last, so the first one decides.
    index.status(None, scope.cancel, |first| {
        found = counting == Counting::UntrackedToo || !first.is_untracked();
        false
    })?;
    for path in checked_out(top, &index) {
        found = found
            || is_dirty(scope, &*scope.repositories.at(&top.join(path), scope.cancel)?, counting)?;
    }
    Ok(found)
}
