//! Seals full journal files and drops old ones, oldest first, and then the content that only they
//! referred to. The latest change is never dropped to make room, however large it is.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::segment::Segment;
use super::{CURRENT, FOLDER, Journal};
use crate::action::Action;
use crate::approvals::Approvals;
use crate::base::limits::MIB;
use crate::base::{Code, Digest, Result};
use crate::change::Change;
use crate::config::Retention;
use crate::state::failed;
use crate::store::Store;

/// Its mtime says when the store was last collected.
const COLLECTED: &str = "store/collected";
/// A collection reads the whole journal, so it runs only so often, unless retention has freed much
/// or the journal is short.
const SHORT_JOURNAL_FILES: usize = 32;
const COLLECTION_INTERVAL: Duration = Duration::from_secs(10 * 60);
const WORTH_COLLECTING_BYTES: u64 = 16 * MIB as u64;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pruned {
    pub changes: usize,
    pub bytes: u64,
}

/// A file that retention does not keep.
struct ExpiredSegment {
    name: String,
    bytes: u64,
    stored_bytes: u64,
}

impl Journal {
    /// Drops the undo data that `retention` does not keep, and the content that nothing refers to.
    pub(crate) fn prune(&mut self, retention: &Retention) -> Result<Pruned> {
        let _lock = self.lock()?;
        let mut pruned = Pruned::default();
        for ExpiredSegment { name, bytes, stored_bytes } in self.expired(retention)? {
            let segment = Segment::open(&self.state, &name).ok().flatten();
            if segment.as_ref().is_some_and(|segment| !segment.is_committed()) {
                continue;
            }
            pruned.changes +=
                segment.and_then(|segment| segment.list().ok()).map_or(0, |all| all.len());
            pruned.bytes += bytes + stored_bytes;
            self.state.remove(&name)?;
        }
        self.collect_garbage()?;
        Ok(pruned)
    }

    /// Removes the staging folders that nothing waits for, and collects the store if that is due.
    /// The caller holds the lock, and has recovered.
    pub(crate) fn clean_up(&mut self) -> Result<()> {
        let abandoned = Store::new(&self.state).abandoned_holds()?;
        if !abandoned.is_empty() {
            let waiting = self.waiting_changes()?;
            let waiting: HashSet<&str> = waiting
                .iter()
                .filter_map(Change::staging)
                .map(|staging| staging.hold.id())
                .collect();
            for hold in abandoned.iter().filter(|hold| !waiting.contains(hold.id())) {
                hold.remove()?;
            }
        }
        let collected_at = self.state.join(COLLECTED).metadata().and_then(|found| found.modified());
        let is_recent = collected_at
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < COLLECTION_INTERVAL));
        let is_worth_it = match self.released_bytes {
            0 => false,
            bytes => bytes >= WORTH_COLLECTING_BYTES || self.sealed()?.len() <= SHORT_JOURNAL_FILES,
        };
        if is_recent && !is_worth_it {
            return Ok(());
        }
        self.collect_garbage()
    }

    /// For after a change, which has succeeded whatever comes of this.
    pub(crate) fn collect_garbage_if_due(&mut self) {
        if self.released_bytes > 0 {
            let _ = self.clean_up();
        }
    }

    fn collect_garbage(&mut self) -> Result<()> {
        Store::new(&self.state).collect(|| {
            let waiting = self.waiting_changes()?;
            let mut referenced: HashSet<Digest> =
                waiting.iter().flat_map(Change::stored_digests).collect();
            for name in self.segment_names()? {
                let Some(segment) = Segment::open(&self.state, &name)? else {
                    continue;
                };
                if segment.stored_bytes() > 0 {
                    referenced.extend(
                        segment.list()?.into_iter().flat_map(|(listing, _)| listing.stored.digests),
                    );
                }
                referenced.extend(segment.uncommitted_digests()?);
            }
            self.state
                .create(COLLECTED)?
                .set_modified(SystemTime::now())
                .map_err(failed("write", COLLECTED))?;
            Ok(referenced)
        })?;
        self.released_bytes = 0;
        Ok(())
    }

    fn waiting_changes(&self) -> Result<Vec<Change>> {
        let (approvals, mut changes) = (Approvals::new(self.state.clone()), Vec::new());
        for request in approvals.live()? {
            match approvals.action(&request) {
                Ok(Action::Change(change)) => changes.push(change),
                Err(error) if error.code == Code::IoError => return Err(error),
                // One that has just been closed, or is damaged, will never be made.
                _ => {}
            }
        }
        Ok(changes)
    }

    /// Seals the `full` file, if there is one, and starts the next.
    pub(super) fn start_segment(
        &mut self,
        full: Option<Segment>,
        retention: &Retention,
    ) -> Result<Segment> {
        if let Some(full) = full {
            full.flush()?;
            drop(full);
            let last = self.sealed()?.last().and_then(|name| number(name));
            self.state.rename(CURRENT, &format!("{FOLDER}/{:010}.log", last.unwrap_or(0) + 1))?;
        }
        for expired in self.expired(retention)? {
            self.state.remove(&expired.name)?;
            self.released_bytes += expired.stored_bytes;
        }
        Segment::create(&self.state, CURRENT)
    }

    /// The sealed files, oldest first.
    pub(super) fn sealed(&self) -> Result<Vec<String>> {
        let names = self.state.list(FOLDER)?.into_iter().map(|name| format!("{FOLDER}/{name}"));
        let mut names: Vec<String> = names.filter(|name| number(name).is_some()).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// All the files, oldest first.
    pub(super) fn segment_names(&self) -> Result<Vec<String>> {
        let mut names = self.sealed()?;
        names.extend(self.state.stamp(CURRENT).map(|_| CURRENT.to_owned()));
        Ok(names)
    }

    /// The files to drop, oldest first.
    fn expired(&self, retention: &Retention) -> Result<Vec<ExpiredSegment>> {
        let names = self.segment_names()?;
        let (mut expired, mut total, now) = (Vec::new(), 0, SystemTime::now());
        for (newer, name) in names.into_iter().rev().enumerate() {
            let metadata = self.state.join(&name).metadata().map_err(failed("read", &name))?;
            let segment = Segment::open(&self.state, &name).ok().flatten();
            let stored_bytes = segment.map_or(0, |segment| segment.stored_bytes());
            total += metadata.len() + stored_bytes;
            let age = metadata.modified().ok().and_then(|time| now.duration_since(time).ok());
            let is_old = retention.max_age.zip(age).is_some_and(|(most, age)| age > most);
            if is_old || (newer > 0 && retention.max_bytes.is_some_and(|most| total > most)) {
                expired.push(ExpiredSegment { name, bytes: metadata.len(), stored_bytes });
            }
        }
        expired.reverse();
        Ok(expired)
    }
}

fn number(name: &str) -> Option<u64> {
    name.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(".log")?.parse().ok()
}
