//! Appends to the log. The end of the chain is read again whenever somebody else has touched the
//! file, so any number of processes make one chain, across rotations too.

use std::fs::File;
use std::io::Write;

use super::chain::{self, Kind, Link};
use super::{Event, LIVE, Log, Position, redact, rotated_name};
use crate::base::limits::MIB;
use crate::base::{Digest, Result};
use crate::state::{Lock, LockFile, StateRoot, failed};
use crate::sys::files::FileStamp;

const LOCK: &str = "audit.lock";
const ROTATE_BYTES: u64 = 32 * MIB as u64;

pub(crate) struct Audit {
    state: StateRoot,
    pub(super) rotate_bytes: u64,
    lock_file: Option<LockFile>,
    tip: Option<Tip>,
    /// Whether the latest line may be missing.
    failing: bool,
}

/// The live file as this process last saw it, and the link that the next line needs.
struct Tip {
    file: File,
    stamp: FileStamp,
    link: Link,
}

impl Audit {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self { state, rotate_bytes: ROTATE_BYTES, lock_file: None, tip: None, failing: false }
    }

    /// Redacts and writes one event. It survives a crash of the program at once, and a power cut
    /// after [`Self::sync`].
    pub(crate) fn append(&mut self, mut event: Event) -> Result<()> {
        redact::event(&mut event);
        let written = self.write(&event);
        self.failing = written.is_err();
        written
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        let synced = self.tip.as_ref().map_or(Ok(()), |tip| tip.file.sync_data());
        self.failing |= synced.is_err();
        synced.map_err(failed("write", LIVE))
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.failing
    }

    /// Fails unless the log can be appended to. A full disk shows only in a write, so after one
    /// has failed it takes a line that says so to pass again.
    pub(crate) fn check_writable(&mut self) -> Result<()> {
        if self.failing {
            return self.append(Event {
                trace_id: crate::base::new_id("trc"),
                tool: "audit".into(),
                action: "resumed".into(),
                error: Some("AUDIT_UNAVAILABLE: Events before this one were not recorded.".into()),
                ..Event::default()
            });
        }
        self.tip = Some(self.take_tip()?.1);
        Ok(())
    }

    fn write(&mut self, event: &Event) -> Result<()> {
        let (_lock, Tip { mut file, link, .. }) = self.take_tip()?;
        let mut bytes = Vec::with_capacity(1024);
        if link.torn.is_some() {
            bytes.push(b'\n');
        }
        let start = bytes.len();
        chain::encode(&mut bytes, event, link)
            .map_err(|error| failed("write", LIVE)(error.into()))?;
        let link = Link::to(&bytes[start..]);
        bytes.push(b'\n');
        file.write_all(&bytes).map_err(failed("write", LIVE))?;
        self.tip = Some(Tip::new(file, link)?);
        Ok(())
    }

    /// The lock, and the place for the next line.
    fn take_tip(&mut self) -> Result<(Lock, Tip)> {
        let take = |file: &LockFile| file.lock().map_err(failed("lock", LOCK));
        if let (Some(tip), Some(file)) = (self.tip.take(), &self.lock_file) {
            let lock = take(file)?;
            if self.state.stamp(LIVE) == Some(tip.stamp) {
                return Ok((lock, self.rotated_if_full(tip)?));
            }
        }
        // Whoever touched the log may have replaced the lock's file too.
        let lock = take(self.lock_file.insert(self.state.lock_file(LOCK)?))?;
        Ok((lock, self.rotated_if_full(self.read_tip()?)?))
    }

    fn rotated_if_full(&self, tip: Tip) -> Result<Tip> {
        if tip.stamp.size < self.rotate_bytes || tip.link.torn.is_some() {
            return Ok(tip);
        }
        let Tip { file, link, .. } = tip;
        file.sync_data().map_err(failed("write", LIVE))?;
        drop(file);
        let number = *Log::new(self.state.clone()).files()?.end();
        self.state.rename(LIVE, &rotated_name(number))?;
        Tip::new(self.open()?, link)
    }

    fn open(&self) -> Result<File> {
        let is_new = self.state.stamp(LIVE).is_none();
        let file = self.state.append_to(LIVE)?;
        if is_new {
            self.state.sync_entry(LIVE)?;
        }
        Ok(file)
    }

    fn read_tip(&self) -> Result<Tip> {
        let mut tip = Tip::new(self.open()?, Link::first())?;
        let log = Log::new(self.state.clone());
        let end = Position { file: *log.files()?.end(), offset: tip.stamp.size };
        for line in log.before(end) {
            let line = line?;
            if let Kind::Newer(version) = chain::decode(&line.bytes) {
                return Err(chain::too_new(LIVE, version));
            }
            let hash = Digest::of(&line.bytes);
            if line.is_whole || line.start.file != end.file {
                tip.link.prev = hash;
                break;
            }
            tip.link.torn = Some(hash);
        }
        Ok(tip)
    }
}

impl Tip {
    fn new(file: File, link: Link) -> Result<Self> {
        let stamp = FileStamp::of(&file.metadata().map_err(failed("read", LIVE))?);
        Ok(Self { file, stamp, link })
    }
}
