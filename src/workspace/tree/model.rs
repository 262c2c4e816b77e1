//! Keeps the latest folders of one workspace, and starts watching a tree that is worth it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::disk::TreeReader;
use super::folder::Folder;
use super::scan::Scan;
use super::watch::TreeWatch;
use crate::base::{Cancel, Result};
use crate::sys::tree;
use crate::sys::watch::Watcher;
use crate::workspace::guards::Guards;
use crate::workspace::locking::{lock, lock_unless_cancelled};

/// A smaller tree is checked with `stat` in about a millisecond.
const WORTH_WATCHING: usize = 2000;
/// Each command scans the tree several times, so a much smaller one repays the marks.
const WORTH_WATCHING_FOR_SCANS: usize = 200;

static NEXT_BASIS: AtomicU64 = AtomicU64::new(0);

pub(in crate::workspace) struct Tree {
    pub reader: TreeReader,
    model: Mutex<TreeModel>,
    has_tried_watching: AtomicBool,
    is_watched: AtomicBool,
}

#[derive(Default)]
struct TreeModel {
    latest: Option<ScannedTree>,
    watch: Option<TreeWatch>,
}

/// The tree at one moment, and what else its folders' contexts were worked out from.
#[derive(Clone)]
pub(in crate::workspace) struct ScannedTree {
    pub root: Arc<Folder>,
    pub guards: Arc<Guards>,
    tracked_generation: u64,
    /// Differs whenever the guards or the tracked paths may.
    pub basis: u64,
}

impl Tree {
    pub(in crate::workspace) fn new(reader: TreeReader) -> Arc<Self> {
        let (model, has_tried_watching, is_watched) = Default::default();
        Arc::new(Self { reader, model, has_tried_watching, is_watched })
    }

    /// Whether [`Self::scan`] costs only what has changed.
    pub(in crate::workspace) fn is_watched(&self) -> bool {
        self.is_watched.load(Ordering::Acquire)
    }

    /// The tree as it is now.
    pub(in crate::workspace) fn scan(
        self: &Arc<Self>,
        guards: &Arc<Guards>,
        cancel: &Cancel,
    ) -> Result<ScannedTree> {
        let mut model = lock_unless_cancelled(&self.model, cancel)?;
        let is_repeat = model.latest.is_some();
        let scanned = model.update(&self.reader, guards, cancel)?;
        if is_repeat && scanned.root.size >= WORTH_WATCHING_FOR_SCANS {
            self.start_watching(guards);
        }
        Ok(scanned)
    }

    /// Starts watching in the background, if a look that is likely to be repeated met this many
    /// `entries`. It is tried once.
    pub(in crate::workspace) fn watch_if_large(
        self: &Arc<Self>,
        guards: &Arc<Guards>,
        entries: usize,
    ) {
        if entries >= WORTH_WATCHING {
            self.start_watching(guards);
        }
    }

    fn start_watching(self: &Arc<Self>, guards: &Arc<Guards>) {
        if self.has_tried_watching.swap(true, Ordering::Relaxed) {
            return;
        }
        let (tree, guards) = (self.clone(), guards.clone());
        // Without the thread, every scan goes on using `stat`.
        let _ = std::thread::Builder::new().name("mark".into()).spawn(move || {
            tree::lower_thread_priority();
            tree.watch(&guards);
        });
    }

    /// Marks every file, which is slow, so scans go on beside it with `stat` until it is done.
    pub(in crate::workspace) fn watch(&self, guards: &Arc<Guards>) {
        let Some(watcher) = Watcher::start(&self.reader.root.dir) else {
            return;
        };
        let latest = lock(&self.model).latest.clone();
        let mut watched = TreeModel { latest, watch: Some(TreeWatch::new(watcher)) };
        if watched.update(&self.reader, guards, &Cancel::default()).is_ok() {
            let _unwatched = std::mem::replace(&mut *lock(&self.model), watched);
            self.is_watched.store(true, Ordering::Release);
        }
    }
}

impl TreeModel {
    fn update(
        &mut self,
        reader: &TreeReader,
        guards: &Arc<Guards>,
        cancel: &Cancel,
    ) -> Result<ScannedTree> {
        let tracked_generation = reader.tracked.refresh();
        let basis = self.latest.as_ref().and_then(|old| {
            let holds =
                Arc::ptr_eq(&old.guards, guards) && old.tracked_generation == tracked_generation;
            Some(old.basis).filter(|_| holds)
        });
        if let Some(watch) = &mut self.watch {
            watch.begin_scan();
        }
        let scan = Scan::new(reader, guards, self.watch.as_ref(), basis.is_none(), cancel);
        let root = scan.run(self.latest.as_ref().map(|old| &old.root))?;
        if let Some(watch) = &mut self.watch {
            watch.finish_scan(&root);
        }
        let basis = basis.unwrap_or_else(|| NEXT_BASIS.fetch_add(1, Ordering::Relaxed));
        let scanned = ScannedTree { root, guards: guards.clone(), tracked_generation, basis };
        Ok(self.latest.insert(scanned).clone())
    }
}
