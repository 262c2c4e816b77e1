//! Walks a directory tree on several threads, and hands over what they find in path order.
//!
//! Threads always take the earliest waiting task, so a caller that stops early has paid for little
//! more than it saw. No link is followed, and no `.git` is entered.

use std::collections::BTreeMap;
use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use cap_std::fs::Dir;

use super::disk::{THREADS, TreeReader, is_gone};
use super::listing::{CachedFolder, ListedEntry, Listing};
use crate::base::{Cancel, Result, ToolError};
use crate::sys::tree;
use crate::workspace::ignore::IgnoreRules;
use crate::workspace::locking::lock;
use crate::workspace::names::{is_git, without_slash};
use crate::workspace::path::RelPath;

/// A walk that is over by then has started no thread.
const ALONE_FOR: Duration = Duration::from_micros(500);
/// How many results may queue behind a slow task before the other threads wait for it.
const MAX_AHEAD: usize = 128;

pub(in crate::workspace) struct Walk<'a> {
    pub reader: &'a TreeReader,
    /// A directory, named through no link. It is walked even if it is ignored.
    pub start: &'a RelPath,
    pub include_ignored: bool,
    /// Whether to enter the directory at this path.
    pub enter: &'a (dyn Fn(&[u8]) -> bool + Sync),
    /// The most entries in a [`Batch`].
    pub batch: usize,
    pub cancel: &'a Cancel,
}

/// A directory as one walk saw it.
pub(in crate::workspace) struct WalkedFolder {
    /// Empty for the root; otherwise it ends with a slash.
    pub path: Vec<u8>,
    pub listing: Arc<Listing>,
    /// The rules here and the entries that they ignore, unless the walk includes those.
    ignored: Option<(Arc<IgnoreRules>, Arc<[bool]>)>,
    handle: OnceLock<io::Result<Dir>>,
}

/// Neighbouring entries of one directory, with no other path between them.
pub(in crate::workspace) struct Batch<'a> {
    pub folder: &'a WalkedFolder,
    range: Range<usize>,
    /// Whether the result is no longer wanted.
    pub abandoned: &'a dyn Fn() -> bool,
}

impl Batch<'_> {
    /// The entries that are not ignored, each with its position in the listing.
    pub(in crate::workspace) fn entries(&self) -> impl Iterator<Item = (usize, &ListedEntry)> {
        self.folder.entries(self.range.clone())
    }
}

impl WalkedFolder {
    pub(in crate::workspace) fn path_of(&self, entry: &ListedEntry) -> Vec<u8> {
        [&self.path, self.listing.name(entry)].concat()
    }

    pub(in crate::workspace) fn handle(&self, reader: &TreeReader) -> io::Result<&Dir> {
        let open = || tree::open_directory(&reader.root.dir, without_slash(&self.path));
        self.handle.get_or_init(open).as_ref().map_err(|error| error.kind().into())
    }

    fn entries(&self, range: Range<usize>) -> impl Iterator<Item = (usize, &ListedEntry)> {
        let kept = |at: &usize| self.ignored.as_ref().is_none_or(|(_, ignored)| !ignored[*at]);
        range.filter(kept).map(|at| (at, &self.listing.entries[at]))
    }
}

enum WalkTask {
    /// A directory, and the one that holds it.
    List(Arc<CachedFolder>, Arc<WalkedFolder>),
    Visit(Arc<WalkedFolder>, Range<usize>),
}

enum TaskResult<T> {
    Result(T),
    Unreadable(Vec<u8>),
}

/// Orders tasks as their results must be ordered. A batch's key is the path of its first entry. A
/// listing's is its directory's path and a NUL, which falls between the directory and its contents.
type OrderKey = Vec<u8>;

struct TaskQueue<T, Sink> {
    waiting: BTreeMap<OrderKey, WalkTask>,
    running: Vec<OrderKey>,
    done: BTreeMap<OrderKey, TaskResult<T>>,
    sink: Sink,
    unreadable: Vec<Vec<u8>>,
    sleepers: usize,
}

struct SharedQueue<T, Sink> {
    queue: Mutex<TaskQueue<T, Sink>>,
    changed: Condvar,
    over: Cancel,
}

impl Walk<'_> {
    /// Gives every batch to a visitor, of which each thread makes its own, and their results to
    /// `sink` until it breaks. Returns the directories that could not be listed up to there.
    pub(in crate::workspace) fn run<T: Send, Visitor: FnMut(&Batch) -> Option<T>>(
        &self,
        visitor: impl Fn() -> Visitor + Sync,
        sink: impl FnMut(T) -> ControlFlow<()> + Send,
    ) -> Result<Vec<Vec<u8>>> {
        let began = Instant::now();
        let start = self.descend();
        let start = start
            .map_err(|error| ToolError::io(format_args!("Cannot list {}", self.start), &error))?;
        let queue = TaskQueue {
            waiting: self.tasks(start).into_iter().collect(),
            running: Vec::new(),
            done: BTreeMap::new(),
            sink,
            unreadable: Vec::new(),
            sleepers: 0,
        };
        let shared = SharedQueue {
            queue: Mutex::new(queue),
            changed: Condvar::new(),
            over: Cancel::default(),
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
        Ok(std::mem::take(&mut lock(&shared.queue).unreadable))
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
            let mut visit = |folder: &WalkedFolder, range| {
                let found = visit(&Batch { folder, range, abandoned: &abandoned });
                (Vec::new(), found.map(TaskResult::Result))
            };
            let (tasks, found) = match task {
                WalkTask::Visit(folder, range) => visit(&folder, range),
                WalkTask::List(node, parent) => {
                    let path = &key[..key.len() - 1];
                    match self.list(&node, path.to_vec(), Some(&parent)) {
                        // Most directories are one batch, which is not worth a turn in the queue.
                        Ok(folder) if folder.listing.is_leaf_within(self.batch) => {
                            visit(&folder, 0..folder.listing.entries.len())
                        }
                        Ok(folder) => (self.tasks(folder), None),
                        Err(error) if is_gone(&error) => (Vec::new(), None),
                        Err(_) => {
                            (Vec::new(), Some(TaskResult::Unreadable(without_slash(path).to_vec())))
                        }
                    }
                }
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

    /// Goes down from the root to the start, gathering the ignore rules on the way.
    fn descend(&self) -> io::Result<WalkedFolder> {
        let mut folder = self.list(&self.reader.top, Vec::new(), None)?;
        for name in self.start.as_str().split('/').filter(|_| !self.start.is_root()) {
            let key = [name.as_bytes(), b"/"].concat();
            // A file system that folds case finds the directory under a name that is not listed.
            let node = folder.listing.find(&key).and_then(|entry| entry.node.clone());
            folder = self.list(
                &node.unwrap_or_default(),
                [&folder.path[..], &key].concat(),
                Some(&folder),
            )?;
        }
        Ok(folder)
    }

    fn list(
        &self,
        node: &CachedFolder,
        path: Vec<u8>,
        parent: Option<&WalkedFolder>,
    ) -> io::Result<WalkedFolder> {
        let may_keep = parent.is_none_or(|parent| parent.listing.is_kept());
        let (listing, dir) = self.reader.list(node, &path, may_keep)?;
        let mut ignored = None;
        if !self.include_ignored {
            let above = parent.and_then(|parent| parent.ignored.as_ref()).map(|(rules, _)| rules);
            let rules = self.reader.rules(node, &path, &listing, above, None);
            ignored = Some((rules.clone(), listing.ignored(&path, &rules)));
        }
        let handle = dir.map_or_else(OnceLock::new, |dir| Ok(dir).into());
        Ok(WalkedFolder { path, listing, ignored, handle })
    }

    fn tasks(&self, folder: WalkedFolder) -> Vec<(OrderKey, WalkTask)> {
        let folder = Arc::new(folder);
        let (listing, mut tasks, mut first) = (&folder.listing, Vec::new(), 0);
        for (at, entry) in listing.entries.iter().enumerate() {
            let mut ends_batch = at + 1 - first == self.batch || at + 1 == listing.entries.len();
            if let Some(node) = &entry.node
                && folder.entries(at..at + 1).next().is_some()
                && !is_git(listing.name(entry))
            {
                let key = [&folder.path, listing.key(entry), b"\0"].concat();
                if (self.enter)(&key[..key.len() - 2]) {
                    tasks.push((key, WalkTask::List(node.clone(), folder.clone())));
                    ends_batch = true;
                }
            }
            if ends_batch {
                let key = [&folder.path, listing.key(&listing.entries[first])].concat();
                tasks.push((key, WalkTask::Visit(folder.clone(), first..at + 1)));
                first = at + 1;
            }
        }
        tasks
    }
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
                TaskResult::Unreadable(path) => self.unreadable.push(path),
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
