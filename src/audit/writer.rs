//! Appends to the log. The end of the chain is read again whenever somebody else has touched the
//! file, so any number of processes make one chain, across rotations too.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::chain::{self, ChainLink, LineKind};
use super::event::{AuditAction, Event};
use super::reader::{AuditReader, LIVE, Position, rotated_name};
use super::redact;
use crate::base::limits::MIB;
use crate::base::{BackgroundWork, Code, Digest, Result, ToolError};
use crate::masking::Secrets;
use crate::state::{Lock, LockFile, StateRoot, failed};
use crate::sys::flush::flush_data;
use crate::sys::tree::FileStamp;

const LOCK: &str = "audit.lock";
const ROTATE_BYTES: u64 = 32 * MIB as u64;
/// How long [`Audit::append`] waits for another process to give up the lock.
const APPEND_TIMEOUT: Duration = Duration::from_secs(5);
/// How many events may wait for the lock, and how many of them one call writes.
const QUEUED_EVENTS: usize = 4096;
const EVENTS_AT_ONCE: usize = 32;

pub(crate) struct Audit {
    state: StateRoot,
    secrets: Secrets,
    pub(super) rotate_bytes: u64,
    lock_file: Option<LockFile>,
    chain_end: Option<ChainEnd>,
    /// Redacted events that wait for the lock, oldest first, and since when each has.
    queue: VecDeque<(Event, Instant, QueuedEvent)>,
    /// Whether the latest line may be missing.
    failing: bool,
}

/// Tells how the writing of one event went. Dropping it does not take the event back.
#[derive(Clone, Default)]
pub(crate) struct QueuedEvent(Arc<OnceLock<Result<()>>>);

impl QueuedEvent {
    /// `None` while the event waits for the lock.
    pub(crate) fn result(&self) -> Option<Result<()>> {
        self.0.get().cloned()
    }
}

/// The live file as this process last saw it, and the link that the next line needs.
struct ChainEnd {
    file: File,
    stamp: FileStamp,
    link: ChainLink,
}

impl Audit {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self {
            state,
            secrets: Secrets::default(),
            rotate_bytes: ROTATE_BYTES,
            lock_file: None,
            chain_end: None,
            queue: VecDeque::new(),
            failing: false,
        }
    }

    /// Masks these values in the events that follow.
    pub(crate) fn use_secrets(&mut self, secrets: Secrets) {
        self.secrets = secrets;
    }

    /// Redacts one event and writes it, or queues it if another process holds the lock. Once written
    /// it survives a crash of the program, and after [`Self::sync`] a power cut.
    pub(crate) fn enqueue(&mut self, mut event: Event) -> QueuedEvent {
        if self.queue.len() == QUEUED_EVENTS {
            self.failing = true;
            return QueuedEvent(Arc::new(Err(lock_is_held()).into()));
        }
        redact::event(&mut event, &self.secrets);
        let queued = QueuedEvent::default();
        self.queue.push_back((event, Instant::now(), queued.clone()));
        self.write_queued();
        queued
    }

    /// Writes some of the queued events, if the lock is free. It never waits.
    pub(crate) fn write_queued(&mut self) {
        for _ in 0..self.queue.len().min(EVENTS_AT_ONCE) {
            let Some(locked) = self.try_lock_end().transpose() else { return };
            let Some((event, _, queued)) = self.queue.pop_front() else { return };
            let written = locked.and_then(|(_lock, chain_end)| self.write(&event, chain_end));
            self.failing = written.is_err();
            queued.0.get_or_init(|| written);
        }
    }

    /// When to call [`Self::write_queued`] again, if any event waits. A running process holds the
    /// lock for microseconds, so the pause starts short.
    pub(crate) fn retry_at(&self) -> Option<Instant> {
        let waited = self.queue.front()?.1.elapsed();
        Some(Instant::now() + (waited / 2).min(Duration::from_millis(10)))
    }

    /// Writes every queued event, waiting up to `limit` for the lock.
    pub(crate) fn flush(&mut self, limit: Duration) -> Result<()> {
        let deadline = Instant::now() + limit;
        while let Some(retry) = self.retry_at() {
            if Instant::now() > deadline {
                return Err(lock_is_held());
            }
            std::thread::sleep(retry.saturating_duration_since(Instant::now()));
            self.write_queued();
        }
        Ok(())
    }

    /// As [`Self::enqueue`], for a caller that has no loop to keep free.
    pub(crate) fn append(&mut self, event: Event) -> Result<()> {
        let queued = self.enqueue(event);
        self.flush(APPEND_TIMEOUT)?;
        queued.result().unwrap_or(Ok(()))
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        let synced = self.sync_later()(&Default::default());
        self.failing |= synced.is_err();
        synced
    }

    /// The work of [`Self::sync`], for a worker thread. A file that is rotated meanwhile is flushed
    /// by whoever rotates it.
    pub(crate) fn sync_later(&self) -> BackgroundWork<()> {
        let file = self.chain_end.as_ref().map(|chain_end| chain_end.file.try_clone()).transpose();
        Box::new(move |_| {
            let synced = file.and_then(|file| file.as_ref().map_or(Ok(()), flush_data));
            synced.map_err(failed("write", LIVE))
        })
    }

    /// Fails if the log cannot be appended to, and never waits. A full disk shows only in a write,
    /// so after one has failed it takes a line that says so to pass again.
    pub(crate) fn check_writable(&mut self) -> Result<()> {
        if self.failing {
            let resumed = self.enqueue(Event {
                trace_id: crate::base::new_id("trc"),
                tool: "audit".into(),
                action: AuditAction::Resumed,
                error: Some("AUDIT_UNAVAILABLE: Events before this one were not recorded.".into()),
                ..Event::default()
            });
            return resumed.result().unwrap_or_else(|| Err(lock_is_held()));
        }
        if self.queue.front().is_some_and(|(_, since, _)| since.elapsed() > APPEND_TIMEOUT) {
            return Err(lock_is_held());
        }
        if let Some((_lock, chain_end)) = self.try_lock_end()? {
            self.chain_end = Some(chain_end);
        }
        Ok(())
    }

    fn write(&mut self, event: &Event, ChainEnd { mut file, link, .. }: ChainEnd) -> Result<()> {
        let mut bytes = Vec::with_capacity(1024);
        if link.torn.is_some() {
            bytes.push(b'\n');
        }
        let start = bytes.len();
        chain::encode(&mut bytes, event, link)
            .map_err(|error| failed("write", LIVE)(error.into()))?;
        let link = ChainLink::to(&bytes[start..]);
        bytes.push(b'\n');
        file.write_all(&bytes).map_err(failed("write", LIVE))?;
        self.chain_end = Some(ChainEnd::new(file, link)?);
        Ok(())
    }

    /// The lock and the place for the next line, unless another process holds the lock.
    fn try_lock_end(&mut self) -> Result<Option<(Lock, ChainEnd)>> {
        let try_lock = |file: &LockFile| file.try_lock().map_err(failed("lock", LOCK));
        if let (Some(_), Some(file)) = (&self.chain_end, &self.lock_file) {
            let Some(lock) = try_lock(file)? else { return Ok(None) };
            if let Some(chain_end) =
                self.chain_end.take_if(|chain_end| self.state.stamp(LIVE) == Some(chain_end.stamp))
            {
                return Ok(Some((lock, self.rotated_if_full(chain_end)?)));
            }
        }
        // Whoever touched the log may have replaced the lock's file too.
        let Some(lock) = try_lock(self.lock_file.insert(self.state.lock_file(LOCK)?))? else {
            return Ok(None);
        };
        self.chain_end = None;
        Ok(Some((lock, self.rotated_if_full(self.read_end()?)?)))
    }

    fn rotated_if_full(&self, chain_end: ChainEnd) -> Result<ChainEnd> {
        if chain_end.stamp.size < self.rotate_bytes || chain_end.link.torn.is_some() {
            return Ok(chain_end);
        }
        let ChainEnd { file, link, .. } = chain_end;
        flush_data(&file).map_err(failed("write", LIVE))?;
        drop(file);
        let number = *AuditReader::new(self.state.clone()).files()?.end();
        self.state.rename(LIVE, &rotated_name(number))?;
        ChainEnd::new(self.open()?, link)
    }

    fn open(&self) -> Result<File> {
        let is_new = self.state.stamp(LIVE).is_none();
        let file = self.state.append_to(LIVE)?;
        if is_new {
            self.state.sync_entry(LIVE)?;
        }
        Ok(file)
    }

    fn read_end(&self) -> Result<ChainEnd> {
        let mut chain_end = ChainEnd::new(self.open()?, ChainLink::first())?;
        let log = AuditReader::new(self.state.clone());
        let end = Position { file: *log.files()?.end(), offset: chain_end.stamp.size };
        for line in log.before(end) {
            let line = line?;
            if let LineKind::Newer(version) = chain::decode(&line.bytes) {
                return Err(chain::too_new(LIVE, version));
            }
            let hash = Digest::of(&line.bytes);
            if line.is_whole || line.start.file != end.file {
                chain_end.link.prev = hash;
                break;
            }
            chain_end.link.torn = Some(hash);
        }
        Ok(chain_end)
    }
}

impl ChainEnd {
    fn new(file: File, link: ChainLink) -> Result<Self> {
        let stamp = FileStamp::of(&file.metadata().map_err(failed("read", LIVE))?);
        Ok(Self { file, stamp, link })
    }
}

fn lock_is_held() -> ToolError {
    Code::Busy.error(format!(
        "Another ToolHub process holds {LOCK} in the state root. It may be suspended: resume or end it."
    ))
}
