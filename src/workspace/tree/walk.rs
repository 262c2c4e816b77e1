//! Walks a directory tree on several threads, and hands over what they find in path order.
//!
//! Threads always take the earliest waiting task, so a caller that stops early has paid for little
//! more than it saw. No link is followed, and no `.git` is entered.

use std::collections::BTreeMap;
use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::batch::{Batch, WalkedFolder};
use super::disk::{THREADS, TreeReader, is_gone};
use super::folder::Folder;
use super::listing::{CachedFolder, Listing};
use crate::base::{Cancel, Result, ToolError, lock};
use crate::workspace::ignore::IgnoreRules;
use crate::workspace::names::is_git;
use crate::workspace::path::RelPath;

/// A walk that is over by then has started no thread.
const ALONE_FOR: Duration = Duration::from_micros(500);
/// How many results may queue behind a slow task before the other threads wait for it.
const MAX_AHEAD: usize = 128;

/// The positions, in order, of the entries of a folder that are worth a visit.
pub(in crate::workspace) type Selector<'a> = dyn Fn(&Folder) -> Vec<usize> + Sync + 'a;

pub(in crate::workspace) struct Walk<'a> {
    pub reader: &'a TreeReader,
    /// The root of a fresh scan. Without one, each folder is checked on the disk as it is reached.
    pub scanned: Option<&'a Arc<Folder>>,
    /// Narrows the scanned folders down.
    pub select: Option<&'a Selector<'a>>,
    /// A directory, named through no link. It is walked even if it is ignored.
    pub start: &'a RelPath,
    pub include_ignored: bool,
    /// Whether to enter the directory at this path.
    pub enter: &'a (dyn Fn(&[u8]) -> bool + Sync),
    /// The most entries in a [`Batch`].
    pub batch: usize,
    pub cancel: &'a Cancel,
}

/// What a walk met up to where it stopped.
pub(in crate::workspace) struct WalkSummary {
    pub entries: usize,
    /// The directories that could not be listed.
    pub unreadable: usize,
}

enum WalkTask {
    /// A directory to list, and the one that holds it.
    List(Arc<CachedFolder>, Arc<WalkedFolder>),
    /// A directory that has been scanned.
    Enter(Arc<Folder>),
    /// A part of a folder's selected entries.
    Visit(Arc<WalkedFolder>, Range<usize>),
}

enum TaskResult<T> {
    Result(T),
    Unreadable,
}

/// Orders tasks as their results must be ordered. A batch's key is the path of its first entry. A
/// listing's is its directory's path and a NUL, which falls between the directory and its contents.
type OrderKey = Vec<u8>;

struct TaskQueue<T, Sink> {
    waiting: BTreeMap<OrderKey, WalkTask>,
    running: Vec<OrderKey>,
    done: BTreeMap<OrderKey, TaskResult<T>>,
    sink: Sink,
    unreadable: usize,
    sleepers: usize,
}

struct SharedQueue<T, Sink> {
    queue: Mutex<TaskQueue<T, Sink>>,
    changed: Condvar,
    over: Cancel,
    entries: AtomicUsize,
}

impl Walk<'_> {
    /// Gives every batch to a visitor, of which each thread makes its own, and their results to
    /// `sink` until it breaks.
    pub(in crate::workspace) fn run<T: Send, Visitor: FnMut(&Batch) -> Option<T>>(
        &self,
        visitor: impl Fn() -> Visitor + Sync,
        sink: impl FnMut(T) -> ControlFlow<()> + Send,
    ) -> Result<WalkSummary> {
        let began = Instant::now();
        let start = self.open_start();
        let start = start
            .map_err(|error| ToolError::io(format_args!("Cannot list {}", self.start), &error))?;
        let queue = TaskQueue {
            waiting: self.tasks(start).into_iter().collect(),
            running: Vec::new(),
            done: BTreeMap::new(),
            sink,
            unreadable: 0,
            sleepers: 0,
        };
        let shared = SharedQueue {
            queue: Mutex::new(queue),
            changed: Condvar::new(),
            over: Cancel::default(),
            entries: AtomicUsize::new(0),
        };
        thread::scope(|scope| {
            let mut alone = true;
            self.work(&shared, visitor(), || {
                if alone && began.elapsed() > ALONE_FOR {
                    alone = false;
                    for _ in 1..*THREADS {
                        // Without a helper the walk is only slower.
                        let help = || self.work(&shared, visitor(), || ());
                        let _ = thread::Builder::new().spawn_scoped(scope, help);
                    }
                }
            });
        });
        self.cancel.check()?;
        let unreadable = lock(&shared.queue).unreadable;
        Ok(WalkSummary { entries: shared.entries.into_inner(), unreadable })
    }

    fn work<T, Sink: FnMut(T) -> ControlFlow<()>>(
        &self,
        shared: &SharedQueue<T, Sink>,
        mut visit: impl FnMut(&Batch) -> Option<T>,
        mut before_task: impl FnMut(),
    ) {
        let _ending = EndOnDrop(shared);
        let abandoned = || shared.over.is_set() || self.cancel.is_set();
        let mut next = shared.take(lock(&shared.queue));
        while let Some((key, task)) = next.filter(|_| !abandoned()) {
            before_task();
            let mut visit = |folder: &WalkedFolder, range: Range<usize>| {
                shared.entries.fetch_add(range.len(), Ordering::Relaxed);
                let batch =
                    Batch { folder, positions: &folder.selected[range], abandoned: &abandoned };
                (Vec::new(), visit(&batch).map(TaskResult::Result))
            };
            let opened = match task {
                WalkTask::Visit(folder, range) => ControlFlow::Break(visit(&folder, range)),
                WalkTask::Enter(folder) => ControlFlow::Continue(self.open_scanned(folder)),
                WalkTask::List(cached, parent) => {
                    ControlFlow::Continue(self.list(&cached, &key[..key.len() - 1], Some(&parent)))
                }
            };
            let (tasks, found) = match opened {
                ControlFlow::Break(visited) => visited,
                // Most directories are one batch, which is not worth a turn in the queue.
                ControlFlow::Continue(Ok(folder))
                    if !folder.listing.has_directories() && folder.selected.len() <= self.batch =>
                {
                    visit(&folder, 0..folder.selected.len())
                }
                ControlFlow::Continue(Ok(folder)) => (self.tasks(folder), None),
                ControlFlow::Continue(Err(error)) if is_gone(&error) => (Vec::new(), None),
                ControlFlow::Continue(Err(_)) => (Vec::new(), Some(TaskResult::Unreadable)),
            };
            let mut queue = lock(&shared.queue);
            if abandoned() || queue.finish(key, tasks, found).is_break() {
                shared.over.set();
                return;
            }
            if queue.sleepers > 0 {
                shared.changed.notify_all();
            }
            next = shared.take(queue);
        }
    }

    fn open_start(&self) -> io::Result<WalkedFolder> {
        // A scan does not read the ignore files within an ignored folder.
        let scanned = self.scanned.and_then(|root| root.descend(self.start.as_bytes()));
        if let Some(start) = scanned.filter(|start| {
            start.status.is_some() && (self.include_ignored || !start.context.is_unsearched)
        }) {
            return self.open_scanned(start.clone());
        }
        let mut folder = self.list(self.reader.top(), b"", None)?;
        for name in self.start.as_str().split('/').filter(|_| !self.start.is_root()) {
            let key = [name.as_bytes(), b"/"].concat();
            // A file system that folds case finds the directory under a name that is not listed.
            let cached = folder.listing.find(&key).and_then(|entry| entry.cached.clone());
            let path = [&folder.path[..], &key].concat();
            folder = self.list(&cached.unwrap_or_default(), &path, Some(&folder))?;
        }
        Ok(folder)
    }

    fn open_scanned(&self, folder: Arc<Folder>) -> io::Result<WalkedFolder> {
        if folder.status.is_none() {
            // It may only have been too deep for a scan.
            let parent = Some(folder.context.rules.clone()).filter(|_| !self.include_ignored);
            return self.list_under(&CachedFolder::default(), &folder.path, parent.as_ref(), false);
        }
        let rules = Some(folder.context.rules.clone()).filter(|_| !self.include_ignored);
        let selected = self.select.map(|select| select(&folder));
        let (path, listing) = (folder.path.clone(), folder.listing.clone());
        let selected = unignored(selected, &path, &listing, rules.as_ref());
        Ok(WalkedFolder {
            path,
            listing,
            rules,
            selected,
            scanned: Some(folder),
            handle: OnceLock::new(),
        })
    }

    fn list(
        &self,
        cached: &CachedFolder,
        path: &[u8],
        parent: Option<&WalkedFolder>,
    ) -> io::Result<WalkedFolder> {
        let may_keep = parent.is_none_or(|parent| parent.listing.is_kept());
        self.list_under(cached, path, parent.and_then(|parent| parent.rules.as_ref()), may_keep)
    }

    fn list_under(
        &self,
        cached: &CachedFolder,
        path: &[u8],
        above: Option<&Arc<IgnoreRules>>,
        may_keep: bool,
    ) -> io::Result<WalkedFolder> {
        let (listing, dir) = self.reader.list(cached, path, may_keep)?;
        let mut rules = None;
        if !self.include_ignored {
            rules = Some(self.reader.rules(cached, path, &listing, above, None));
        }
        let selected = unignored(None, path, &listing, rules.as_ref());
        let handle = dir.map_or_else(OnceLock::new, |dir| Ok(dir).into());
        Ok(WalkedFolder { path: path.into(), listing, rules, selected, scanned: None, handle })
    }

    fn tasks(&self, folder: WalkedFolder) -> Vec<(OrderKey, WalkTask)> {
        let folder = Arc::new(folder);
        let (listing, selected, mut tasks, mut first) =
            (&folder.listing, &folder.selected, Vec::new(), 0);
        for (at, &position) in selected.iter().enumerate() {
            let entry = &listing.entries[position];
            let mut ends_batch = at + 1 - first == self.batch || at + 1 == selected.len();
            if let Some(cached) = entry.cached.as_ref().filter(|_| !is_git(listing.name(entry))) {
                let key = [&folder.path, listing.key(entry), b"\0"].concat();
                let task = match &folder.scanned {
                    Some(scanned) => scanned.subfolder_at(position).cloned().map(WalkTask::Enter),
                    None => Some(WalkTask::List(cached.clone(), folder.clone())),
                };
                if let Some(task) = task.filter(|_| (self.enter)(&key[..key.len() - 2])) {
                    tasks.push((key, task));
                    ends_batch = true;
                }
            }
            if ends_batch {
                let key = [&folder.path, listing.key(&listing.entries[selected[first]])].concat();
                tasks.push((key, WalkTask::Visit(folder.clone(), first..at + 1)));
                first = at + 1;
            }
        }
        tasks
    }
}

/// Those of `positions`, or of all the entries, that `rules` do not ignore.
fn unignored(
    positions: Option<Vec<usize>>,
    folder: &[u8],
    listing: &Listing,
    rules: Option<&Arc<IgnoreRules>>,
) -> Vec<usize> {
    let mut positions = positions.unwrap_or_else(|| (0..listing.entries.len()).collect());
    if let Some(rules) = rules {
        let ignored = listing.ignored(folder, rules);
        positions.retain(|&position| !ignored[position]);
    }
    positions
}

impl<T, Sink> SharedQueue<T, Sink> {
    /// Waits for a task. `None` once the walk is over.
    fn take(&self, mut queue: MutexGuard<'_, TaskQueue<T, Sink>>) -> Option<(OrderKey, WalkTask)> {
        while !self.over.is_set() {
            let in_reach = |key: &OrderKey| {
                queue.done.len() <= MAX_AHEAD
                    || queue.done.keys().nth(MAX_AHEAD).is_none_or(|last| key < last)
            };
            if queue.running.is_empty() || queue.waiting.keys().next().is_some_and(in_reach) {
                let (key, task) = queue.waiting.pop_first()?;
                queue.running.push(key.clone());
                return Some((key, task));
            }
            queue.sleepers += 1;
            queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
            queue.sleepers -= 1;
        }
        None
    }
}

impl<T, Sink: FnMut(T) -> ControlFlow<()>> TaskQueue<T, Sink> {
    /// Records what a task gave, and hands over every result that nothing can precede any more.
    fn finish(
        &mut self,
        key: OrderKey,
        tasks: Vec<(OrderKey, WalkTask)>,
        found: Option<TaskResult<T>>,
    ) -> ControlFlow<()> {
        self.running.retain(|running| *running != key);
        self.waiting.extend(tasks);
        self.done.extend(found.map(|found| (key, found)));
        while let Some(first) = self.done.first_entry()
            && self.running.iter().chain(self.waiting.keys().next()).all(|open| first.key() < open)
        {
            match first.remove() {
                TaskResult::Result(result) => (self.sink)(result)?,
                TaskResult::Unreadable => self.unreadable += 1,
            }
        }
        ControlFlow::Continue(())
    }
}

/// A thread that leaves, for whatever reason, takes the others with it.
struct EndOnDrop<'a, T, Sink>(&'a SharedQueue<T, Sink>);

impl<T, Sink> Drop for EndOnDrop<'_, T, Sink> {
    fn drop(&mut self) {
        let _queue = lock(&self.0.queue);
        self.0.over.set();
        self.0.changed.notify_all();
    }
}
