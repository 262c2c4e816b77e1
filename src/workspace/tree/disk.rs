//! Reads listings, ignore rules and git indexes, each through its cache.

use std::borrow::Cow;
use std::io;
use std::sync::{Arc, LazyLock};

use cap_std::fs::Dir;

use super::listing::{CachedFolder, Listing, MemoryBudget};
use crate::base::limits::MIB;
use crate::base::lock;
use crate::workspace::ignore::IgnoreRules;
use crate::workspace::names::without_slash;
use crate::workspace::repository::{TrackedCache, TrackedPaths};
use crate::workspace::root::Root;

/// How many threads one walk, scan or other pass over the tree uses at most.
pub(crate) static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(12)));

pub(in crate::workspace) struct TreeReader {
    pub root: Root,
    top: CachedFolder,
    listing_budget: MemoryBudget,
    pub(super) tracked: TrackedCache,
}

impl TreeReader {
    pub(in crate::workspace) fn new(root: Root) -> Self {
        let listing_budget = MemoryBudget::new(24 * MIB);
        Self {
            root,
            top: CachedFolder::default(),
            listing_budget,
            tracked: TrackedCache::default(),
        }
    }

    /// The present entries of `folder`, and its handle if it had to be opened.
    pub(super) fn list(
        &self,
        cached: &CachedFolder,
        folder: &[u8],
        may_keep: bool,
    ) -> io::Result<(Arc<Listing>, Option<Dir>)> {
        self.list_at_most(cached, folder, may_keep, usize::MAX)
    }

    /// Fails with `FileTooLarge` as soon as there prove to be more than `most_entries`.
    pub(in crate::workspace) fn list_at_most(
        &self,
        cached: &CachedFolder,
        folder: &[u8],
        may_keep: bool,
        most_entries: usize,
    ) -> io::Result<(Arc<Listing>, Option<Dir>)> {
        let budget = Some(&self.listing_budget).filter(|_| may_keep);
        cached.list(&self.root.dir, without_slash(folder), budget, most_entries)
    }

    pub(in crate::workspace) fn top(&self) -> &CachedFolder {
        &self.top
    }

    pub(in crate::workspace) fn list_root(&self) -> io::Result<Arc<Listing>> {
        Ok(self.list(&self.top, b"", true)?.0)
    }

    /// The present rules in `folder`. While they stay the same, so does the pointer.
    pub(in crate::workspace) fn rules(
        &self,
        cached: &CachedFolder,
        folder: &[u8],
        listing: &Listing,
        parent: Option<&Arc<IgnoreRules>>,
        earlier: Option<&Arc<IgnoreRules>>,
    ) -> Arc<IgnoreRules> {
        let mut known = lock(&cached.rules);
        let earlier = known.as_ref().or(earlier);
        let rules = IgnoreRules::load(&self.root, folder, listing.sources, parent, earlier);
        known.insert(rules).clone()
    }

    /// The index that would hold `path`, and git's name for it there. It is empty outside a
    /// repository.
    pub(super) fn index_for<'a>(
        &self,
        rules: &IgnoreRules,
        path: &'a [u8],
    ) -> (Arc<TrackedPaths>, Cow<'a, [u8]>) {
        let found = rules.repository_of(path);
        found.map(|(repository, name)| (self.tracked.get(repository), name)).unwrap_or_default()
    }
}

/// Whether an entry was removed or replaced after it was listed.
pub(in crate::workspace) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
