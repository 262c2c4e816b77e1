//! Keeps the latest folders of one workspace, and starts watching a tree that is worth it.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::batch::Batch;
use super::disk::TreeReader;
use super::folder::Folder;
use super::scan::{Scan, ScanExtent};
use super::walk::Walk;
use super::watch::TreeWatch;
use crate::base::{Cancel, Result, lock, lock_unless_cancelled};
use crate::sys::tree::StampCheck;
use crate::sys::watch::Watcher;
use crate::sys::{self, tree};
use crate::workspace::guards::Guards;
use crate::workspace::names::without_slash;
use crate::workspace::path::RelPath;

/// Fewer entries are checked with `stat` too quickly for marks to repay their cost.
const WORTH_WATCHING: usize = 200;
/// Watching starts once walks have met this many entries: in one of a large tree, or in several.
const ENTRIES_BEFORE_WATCHING: usize = 2000;

static NEXT_BASIS: AtomicU64 = AtomicU64::new(0);

pub(in crate::workspace) struct Tree {
    pub reader: TreeReader,
    model: Mutex<TreeModel>,
    walked_entries: AtomicUsize,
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
    /// When the scan began, if it brought every file up to date.
    complete_as_of: Option<Instant>,
    /// From before the scan looked at anything.
    pub(super) stamps: StampCheck,
    /// `None` if the tree was not watched.
    pub(super) notification_count: Option<u64>,
}

impl Tree {
    pub(in crate::workspace) fn new(reader: TreeReader) -> Arc<Self> {
        let (model, walked_entries, has_tried_watching, is_watched) = Default::default();
        Arc::new(Self { reader, model, walked_entries, has_tried_watching, is_watched })
    }

    /// Whether change notifications have started.
    pub(in crate::workspace) fn is_watched(&self) -> bool {
        self.is_watched.load(Ordering::Acquire)
    }

    /// A number that stays the same only while nothing that is watched changes. There is none
    /// until the tree is watched, nor once the marks have run out.
    pub(in crate::workspace) fn notification_count(&self, cancel: &Cancel) -> Result<Option<u64>> {
        if !self.is_watched() {
            return Ok(None);
        }
        let mut model = lock_unless_cancelled(&self.model, cancel)?;
        Ok(model.watch.as_mut().filter(|watch| watch.watcher.has_room()).map(|watch| {
            watch.begin_scan();
            watch.notification_count
        }))
    }

    /// Whether nothing that is watched has changed since a scan that had this count. It never
    /// waits, so it is also false while another scan is under way.
    pub(super) fn is_quiet_since(&self, notification_count: Option<u64>) -> bool {
        self.model.try_lock().is_ok_and(|model| match &model.watch {
            Some(watch) => {
                Some(watch.notification_count) == notification_count && !watch.watcher.has_events()
            }
            None => true,
        })
    }

    /// The tree as it is now.
    pub(in crate::workspace) fn scan(
        self: &Arc<Self>,
        guards: &Arc<Guards>,
        cancel: &Cancel,
    ) -> Result<ScannedTree> {
        self.scan_to(ScanExtent::Everything, guards, cancel)
    }

    pub(super) fn scan_to(
        self: &Arc<Self>,
        extent: ScanExtent,
        guards: &Arc<Guards>,
        cancel: &Cancel,
    ) -> Result<ScannedTree> {
        let mut model = lock_unless_cancelled(&self.model, cancel)?;
        let is_repeat = model.latest.is_some();
        let scanned = model.update(&self.reader, guards, extent, cancel)?;
        if is_repeat && scanned.root.size >= WORTH_WATCHING {
            self.start_watching(guards);
        }
        Ok(scanned)
    }

    /// The tree as it is now, if that costs no more than what has changed, or as a scan that began
    /// after `call_began` found it. Of its files' states, only those that
    /// [`Folder::current_file_at`] gives are up to date.
    pub(in crate::workspace) fn scan_if_cheap(
        self: &Arc<Self>,
        guards: &Arc<Guards>,
        call_began: Option<Instant>,
        cancel: &Cancel,
    ) -> Result<Option<ScannedTree>> {
        if self.is_watched() {
            return self.scan_to(ScanExtent::Names, guards, cancel).map(Some);
        }
        let latest = self.model.try_lock().ok().and_then(|model| model.latest.clone());
        Ok(latest.filter(|latest| {
            Arc::ptr_eq(&latest.guards, guards)
                && latest.complete_as_of.zip(call_began).is_some_and(|(scan, call)| scan > call)
        }))
    }

    /// Notes that a search, a glob or a listing met this many `entries`, and starts watching in the
    /// background once that is worth it. It is tried once.
    pub(in crate::workspace) fn note_walk(self: &Arc<Self>, guards: &Arc<Guards>, entries: usize) {
        if entries >= WORTH_WATCHING
            && self.walked_entries.fetch_add(entries, Ordering::Relaxed) + entries
                >= ENTRIES_BEFORE_WATCHING
        {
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
            sys::release_freed_memory();
        });
    }

    /// Marks every file, which is slow, so scans go on beside it with `stat` until it is done.
    pub(in crate::workspace) fn watch(&self, guards: &Arc<Guards>) {
        self.watch_at_most(guards, usize::MAX);
    }

    /// The same, with `stat` for all but that many files.
    pub(in crate::workspace) fn watch_at_most(&self, guards: &Arc<Guards>, files: usize) {
        // A second watcher would take the first one's marks for its own.
        self.has_tried_watching.store(true, Ordering::Relaxed);
        let Some(watcher) = Watcher::start(&self.reader.root.dir) else {
            return;
        };
        self.mark_folders(&watcher);
        let latest = lock(&self.model).latest.clone();
        let mut watched = TreeModel { latest, watch: Some(TreeWatch::new(watcher, files)) };
        let extent = ScanExtent::Everything;
        if watched.update(&self.reader, guards, extent, &Cancel::default()).is_ok() {
            let _unwatched = std::mem::replace(&mut *lock(&self.model), watched);
            self.is_watched.store(true, Ordering::Release);
        }
    }

    /// Gives the folders their marks ahead of the files. If the marks then run out, names are still
    /// known without a look at the disk.
    fn mark_folders(&self, watcher: &Watcher) {
        let walk = Walk {
            reader: &self.reader,
            scanned: None,
            select: None,
            start: &RelPath::root(),
            include_ignored: true,
            enter: &|_| watcher.has_room(),
            batch: usize::MAX,
            cancel: &Cancel::default(),
        };
        let mark = |batch: &Batch| {
            let path = without_slash(&batch.folder.path);
            let folder = tree::open_directory(&self.reader.root.dir, path).ok()?;
            watcher.watch_folder(&folder.into_std_file())
        };
        // The scan that follows marks whatever this misses.
        let _ = walk.run(|| mark, |_| ControlFlow::Continue(()));
    }
}

impl TreeModel {
    fn update(
        &mut self,
        reader: &TreeReader,
        guards: &Arc<Guards>,
        extent: ScanExtent,
        cancel: &Cancel,
    ) -> Result<ScannedTree> {
        let is_complete = extent == ScanExtent::Everything || self.latest.is_none();
        let complete_as_of = Some(Instant::now()).filter(|_| is_complete);
        let tracked_generation = reader.tracked.generation();
        let basis = self.latest.as_ref().and_then(|old| {
            let holds =
                Arc::ptr_eq(&old.guards, guards) && old.tracked_generation == tracked_generation;
            Some(old.basis).filter(|_| holds)
        });
        if let Some(watch) = &mut self.watch {
            watch.begin_scan();
        }
        let scan = Scan::new(reader, guards, self.watch.as_ref(), basis.is_none(), extent, cancel);
        let root = scan.run(self.latest.as_ref().map(|old| &old.root))?;
        let stamps = scan.stamps;
        if let Some(watch) = &mut self.watch {
            watch.finish_scan(&root);
        }
        let basis = basis.unwrap_or_else(|| NEXT_BASIS.fetch_add(1, Ordering::Relaxed));
        let scanned = ScannedTree {
            root,
            guards: guards.clone(),
            tracked_generation,
            basis,
            complete_as_of,
            stamps,
            notification_count: self.watch.as_ref().map(|watch| watch.notification_count),
        };
        Ok(self.latest.insert(scanned).clone())
    }
}
