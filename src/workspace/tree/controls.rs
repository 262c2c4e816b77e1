//! The one decision on whether changing a path is a control change.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::context::FolderContext;
use super::disk::TreeReader;
use super::listing::{CachedFolder, Listing};
use super::targets::ControlTargets;
use crate::workspace::guards::{Guards, is_marker};
use crate::workspace::names::{is_git, prefixes, split_last};
use crate::workspace::repository::RepositoryLayout;

/// What the decision needs to know of the folder that a path is in.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    pub is_disposable: bool,
    /// Whether the folder holds files, and the path is not yet among them.
    pub joins_files: bool,
}

/// `surroundings` is called only for the few paths that need it.
pub(super) fn is_control(
    guards: &Guards,
    targets: &ControlTargets,
    path: &str,
    surroundings: impl FnOnce() -> Surroundings,
) -> bool {
    if targets.cover(path) && !guards.is_excepted_control(path) {
        return true;
    }
    let is_named = guards.is_control(path);
    if !is_named && !is_marker(split_last(path).1.as_bytes()) {
        return false;
    }
    let Surroundings { is_disposable, joins_files } = surroundings();
    !is_disposable && (is_named || joins_files)
}

/// Tells control paths by the workspace as it is now, reading only the folders above each. It is
/// good for one call.
pub(crate) struct ControlPaths<'a> {
    reader: &'a TreeReader,
    guards: &'a Guards,
    targets: RefCell<ControlTargets>,
    /// The folders that have been checked for a repository of their own.
    checked: RefCell<HashSet<String>>,
    folders: RefCell<HashMap<String, OpenedFolder>>,
}

#[derive(Clone)]
struct OpenedFolder {
    context: FolderContext,
    listing: Arc<Listing>,
}

impl<'a> ControlPaths<'a> {
    pub(in crate::workspace) fn new(reader: &'a TreeReader, guards: &'a Arc<Guards>) -> Self {
        reader.tracked.refresh();
        let targets = ControlTargets::of_root(reader, guards).into();
        Self { reader, guards, targets, checked: RefCell::default(), folders: RefCell::default() }
    }

    pub(crate) fn include(&self, path: &str) -> bool {
        let (folder, name) = split_last(path);
        let root = &self.reader.root.path;
        for above in prefixes(folder).take_while(|above| !is_git(split_last(above).1.as_bytes())) {
            if self.checked.borrow_mut().insert(above.to_owned())
                && let Some(repository) = RepositoryLayout::at(&root.join(above))
            {
                self.targets.borrow_mut().add_repository(root, &repository);
            }
        }
        is_control(self.guards, &self.targets.borrow(), path, || {
            let root = self.open("", None);
            let OpenedFolder { context, listing } =
                prefixes(folder).fold(root, |parent, path| self.open(path, Some(&parent)));
            Surroundings {
                is_disposable: context.is_disposable,
                joins_files: !listing.entries.is_empty() && listing.find(name.as_bytes()).is_none(),
            }
        })
    }

    /// A folder that cannot be listed counts as empty.
    fn open(&self, path: &str, parent: Option<&OpenedFolder>) -> OpenedFolder {
        let mut folders = self.folders.borrow_mut();
        let opened = folders.entry(path.to_owned()).or_insert_with(|| {
            let (reader, cached) = (self.reader, CachedFolder::default());
            let slashed = if path.is_empty() { String::new() } else { format!("{path}/") };
            let listed = reader.list(&cached, slashed.as_bytes(), false);
            let listing = listed.map(|(listing, _)| listing).unwrap_or_default();
            let inherited = parent.map(|parent| {
                parent.context.enter(reader, self.guards, path.as_bytes(), listing.names())
            });
            let context = FolderContext::with_own_rules(
                inherited,
                reader,
                &cached,
                slashed.as_bytes(),
                &listing,
                None,
            );
            OpenedFolder { context, listing }
        });
        opened.clone()
    }
}
