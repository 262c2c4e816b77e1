//! Blocking work on another thread. It is the one way in which the loop waits for anything that
//! it cannot `poll(2)`. A task sees no frame and decides nothing: it hands back one value and wakes
//! the loop.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, thread};

use crate::base::{BackgroundWork, Cancel, Code, Result, ToolError, lock};
use crate::sys;

/// Each kind of work has threads of its own, so that a flood of one kind starves no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    /// Reads and searches, which can take much memory.
    Reading,
    /// Git queries, which take processes and descriptors.
    Git,
    /// Writes to the list of requests, which would only wait for each other's lock.
    Requests,
    /// Searches for secret values, which calls of every kind wait for.
    Secrets,
    /// Setting a command up and clearing up after it, which take descriptors.
    Commands,
    /// The other steps of changes and commands, which have limits of their own.
    Acting,
}

/// The threads at work for each queue. Only the loop's thread adds to these.
static THREADS: [AtomicUsize; 6] = [const { AtomicUsize::new(0) }; 6];

impl Queue {
    fn threads(self) -> &'static AtomicUsize {
        &THREADS[self as usize]
    }

    fn has_room(self) -> bool {
        let most_threads = match self {
            Self::Reading => 8,
            Self::Git if sys::has_few_descriptors() => 1,
            Self::Git => 4,
            Self::Requests | Self::Secrets => 1,
            Self::Commands if sys::has_few_descriptors() => 2,
            Self::Commands | Self::Acting => usize::MAX,
        };
        self.threads().load(Ordering::SeqCst) < most_threads
    }
}

/// One piece of work. Dropping it cancels the work.
pub(crate) struct Task<T> {
    queue: Queue,
    unstarted: Option<(BackgroundWork<T>, Sender<Result<T>>)>,
    result: Receiver<Result<T>>,
    cancel: Cancel,
}

impl<T: Send + 'static> Task<T> {
    /// Either the work starts now or its queue is busy, so a wake-up always follows.
    pub(crate) fn start(
        queue: Queue,
        work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static,
    ) -> Self {
        let (sender, result) = mpsc::channel();
        let unstarted = Some((Box::new(work) as BackgroundWork<T>, sender));
        let mut task = Self { queue, unstarted, result, cancel: Cancel::default() };
        task.start_if_there_is_room();
        task
    }

    /// The result, once.
    pub(crate) fn poll(&mut self) -> Option<Result<T>> {
        self.start_if_there_is_room();
        self.result.try_recv().ok()
    }

    /// Asks the work to give up. Its result is still to be had.
    pub(crate) fn cancel(&self) {
        self.cancel.set();
    }

    pub(crate) fn has_started(&self) -> bool {
        self.unstarted.is_none()
    }

    pub(crate) fn queue(&self) -> Queue {
        self.queue
    }

    fn start_if_there_is_room(&mut self) {
        let queue = self.queue;
        let Some((work, sender)) = self.unstarted.take_if(|_| queue.has_room()) else {
            return;
        };
        queue.threads().fetch_add(1, Ordering::SeqCst);
        let finish = move |result| {
            // Nobody is listening if the task was dropped.
            let _ = sender.send(result);
            queue.threads().fetch_sub(1, Ordering::SeqCst);
            sys::wake();
        };
        let (cancel, fail) = (self.cancel.clone(), finish.clone());
        let run = move || -> HandBack {
            let result = surviving_panic(|| work(&cancel));
            Box::new(move || finish(result))
        };
        if let Err(error) = run_on_a_thread(Box::new(run)) {
            fail(Err(ToolError::io("Cannot start a thread", &error)));
        }
    }
}

type ThreadWork = Box<dyn FnOnce() -> HandBack + Send>;
/// Gives the loop the result of some work.
type HandBack = Box<dyn FnOnce()>;

/// Threads that have finished their work and wait for more. Waking one is quicker than starting one.
static IDLE_THREADS: Mutex<Vec<Sender<ThreadWork>>> = Mutex::new(Vec::new());
const MOST_IDLE_THREADS: usize = 3;

fn run_on_a_thread(work: ThreadWork) -> io::Result<()> {
    let idle_threads = || lock(&IDLE_THREADS);
    let idle = idle_threads().pop();
    if let Some(thread) = idle {
        return thread.send(work).map_err(|_| io::ErrorKind::BrokenPipe.into());
    }
    let serve = move || {
        let (sender, more_work) = mpsc::channel();
        for work in std::iter::once(work).chain(more_work) {
            let hand_back = work();
            // It counts as idle first, so that a call's next step gets the same thread, and with it
            // the memory that the allocator keeps for each.
            let mut idle = idle_threads();
            let stays = idle.len() < MOST_IDLE_THREADS;
            if stays {
                idle.push(sender.clone());
            }
            drop(idle);
            hand_back();
            if !stays {
                return;
            }
        }
    };
    thread::Builder::new().spawn(serve).map(drop)
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.cancel.set();
    }
}

/// Does work whose result nobody needs, such as removing old files.
pub(crate) fn detach(work: impl FnOnce() + Send + 'static) {
    Task::start(Queue::Acting, |_| {
        work();
        Ok(())
    });
}

/// Whether any thread is at work that could leave something behind, even for a task that has been
/// dropped.
pub(crate) fn any_running() -> bool {
    let queues = [Queue::Git, Queue::Requests, Queue::Commands, Queue::Acting];
    queues.iter().any(|queue| queue.threads().load(Ordering::SeqCst) > 0)
}

/// Runs `work` so that a fault in it fails one call. The panic itself goes to stderr.
pub(crate) fn surviving_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Code::Internal.error(
            "ToolHub met a fault of its own. Tell the user; the server's log has the details.",
        ))
    })
}
