//! What a folder passes on to everything in it: ignore rules, and being ignored or disposable.

use std::sync::Arc;

use super::disk::TreeReader;
use super::listing::{CachedFolder, Listing};
use crate::workspace::guards::Guards;
use crate::workspace::ignore::{IgnoreRules, RuleSet};

#[derive(Clone)]
pub(in crate::workspace) struct FolderContext {
    pub rules: Arc<IgnoreRules>,
    /// By git's rules.
    pub is_ignored: bool,
    /// Whether a search from the root leaves it out.
    pub is_unsearched: bool,
    pub is_disposable: bool,
}

impl FolderContext {
    /// Adds the ignore files of `folder` to what it `inherited`, which for the root is nothing.
    pub(super) fn with_own_rules(
        inherited: Option<Self>,
        reader: &TreeReader,
        cached: &CachedFolder,
        folder: &[u8],
        listing: &Listing,
        earlier: Option<&Arc<IgnoreRules>>,
    ) -> Self {
        let load = |parent| reader.rules(cached, folder, listing, parent, earlier);
        match &inherited {
            Some(inherited) if !inherited.needs_own_rules() => inherited.clone(),
            Some(inherited) => Self { rules: load(Some(&inherited.rules)), ..*inherited },
            None => {
                let rules = load(None);
                Self { rules, is_ignored: false, is_unsearched: false, is_disposable: false }
            }
        }
    }

    /// The context of the subfolder at `path`, which holds `names`, before its own ignore files
    /// are read.
    pub(super) fn enter<'a>(
        &self,
        reader: &TreeReader,
        guards: &Guards,
        path: &[u8],
        names: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> Self {
        let is_ignored = self.ignores(path, true);
        let is_disposable = self.is_disposable
            || guards.may_be_disposable(&String::from_utf8_lossy(path), names.clone(), is_ignored)
                && !self.is_tracked(reader, path);
        // The rules around a repository say nothing of its own files.
        let is_repository = !is_disposable && names.into_iter().any(|name| name == b".git");
        Self {
            rules: self.rules.clone(),
            is_ignored: is_ignored && !is_repository,
            is_unsearched: self.is_unsearched || self.rules.ignores(path, true, RuleSet::Search),
            is_disposable,
        }
    }

    /// Whether git's patterns match this folder's entry at `path`, be it tracked or not.
    pub(super) fn ignores(&self, path: &[u8], is_folder: bool) -> bool {
        self.is_ignored || self.rules.ignores(path, is_folder, RuleSet::Git)
    }

    pub(super) fn is_tracked(&self, reader: &TreeReader, path: &[u8]) -> bool {
        let (index, name) = reader.index_for(&self.rules, path);
        index.covers(&name)
    }

    /// Whether the folder's own ignore files can make a difference.
    fn needs_own_rules(&self) -> bool {
        !(self.is_unsearched && (self.is_ignored || self.is_disposable))
    }

    /// Nothing asks what has changed among the files of a folder that is both disposable and
    /// unsearched, so they get no `stat` and no watch.
    pub(super) fn records_files(&self) -> bool {
        !(self.is_disposable && self.is_unsearched)
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let flags = |it: &Self| (it.is_ignored, it.is_unsearched, it.is_disposable);
        Arc::ptr_eq(&self.rules, &other.rules) && flags(self) == flags(other)
    }
}
