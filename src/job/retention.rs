//! Keeps stored logs within `retention`, at a cost for each run that does not depend on how many
//! there are. Finished runs queue in `runs/ledger`, and the oldest leave first. The ledger is only
//! an index: `prune`, or a ledger that cannot be read, makes it again from the files.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::SystemTime;

use super::claim::release_dead_claims;
use super::{log, record};
use crate::base::Result;
use crate::config::Retention;
use crate::state::{Lock, StateRoot, failed};
use crate::workspace::View;

const LEDGER: &str = "runs/ledger";
const LOCK: &str = "runs/ledger.lock";
const VERSION: u64 = 1;
/// Every line has this length: the header `version first total`, then `id bytes` for each run.
const LINE: u64 = 64;
/// What a run is counted as beyond its log, so that empty ones cannot pile up without limit.
const OVERHEAD: u64 = 4096;

#[derive(Debug, Default)]
pub(crate) struct PrunedRuns {
    pub runs: usize,
    pub bytes: u64,
}

/// Queues finished runs, and removes the old ones that `retention` does not keep.
pub(crate) fn account(state: &StateRoot, finished: &[String], retention: &Retention) -> Result<()> {
    let mut ledger = Ledger::open(state)?;
    if ledger.read_header().map_err(failed("read", LEDGER))? {
        finished.iter().try_for_each(|id| ledger.push(id)).map_err(failed("write", LEDGER))?;
    } else {
        ledger.rebuild()?;
    }
    // The latest run stays whatever its size, since its result has just been handed out.
    ledger.trim(retention, 1).map(drop).map_err(failed("write", LEDGER))
}

/// Removes every finished run that `retention` does not keep.
pub(crate) fn prune(view: &View) -> Result<PrunedRuns> {
    let (state, retention) = (view.workspace.state(), &view.settings.retention);
    release_dead_claims(view);
    let mut ledger = Ledger::open(state)?;
    ledger.read_header().map_err(failed("read", LEDGER))?;
    ledger.rebuild()?;
    ledger.trim(retention, 0).map_err(failed("write", LEDGER))
}

struct Ledger<'a> {
    state: &'a StateRoot,
    file: File,
    /// The line numbers of the oldest run that is kept, and just past the latest.
    first: u64,
    end: u64,
    total: u64,
    _lock: Lock,
}

impl<'a> Ledger<'a> {
    fn open(state: &'a StateRoot) -> Result<Self> {
        Ok(Self {
            _lock: state.lock(LOCK)?,
            file: state.update(LEDGER)?,
            state,
            first: 1,
            end: 1,
            total: 0,
        })
    }

    /// Returns whether the header makes sense. That of a newer version is an error.
    fn read_header(&mut self) -> io::Result<bool> {
        let length = self.file.metadata()?.len();
        let header = if length < LINE { String::new() } else { self.line(0)? };
        let numbers: Vec<u64> =
            header.split_whitespace().map_while(|word| word.parse().ok()).collect();
        match numbers[..] {
            [VERSION, first, total]
                if length % LINE == 0 && (1..=length / LINE).contains(&first) =>
            {
                (self.first, self.end, self.total) = (first, length / LINE, total);
                Ok(true)
            }
            [version, ..] if version > VERSION => {
                Err(io::Error::other("a newer version of ToolHub wrote it"))
            }
            _ => Ok(false),
        }
    }

    fn rebuild(&mut self) -> Result<()> {
        let names = [self.state.list(record::FOLDER)?, self.state.list(log::FOLDER)?].concat();
        let mut ids: Vec<&str> = names.iter().filter_map(|name| record::id_of(name)).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|id| !record::is_alive(self.state, id));
        ids.sort_by_cached_key(|id| self.written(id));
        (self.first, self.end, self.total) = (1, 1, 0);
        let refill =
            self.file.set_len(0).and_then(|()| ids.iter().try_for_each(|id| self.push(id)));
        refill.map_err(failed("write", LEDGER))
    }

    fn push(&mut self, id: &str) -> io::Result<()> {
        let bytes = self.state.stamp(&log::log_name(id)).map_or(0, |stamp| stamp.size);
        self.write_line(self.end, &format!("{id} {bytes}"))?;
        self.end += 1;
        self.total = self.total.saturating_add(bytes + OVERHEAD);
        Ok(())
    }

    /// Removes old runs, but not the `spared` latest, and saves the header.
    fn trim(&mut self, retention: &Retention, spared: u64) -> io::Result<PrunedRuns> {
        let mut pruned = PrunedRuns::default();
        while self.first + spared < self.end {
            let line = self.line(self.first)?;
            let (id, bytes) = line.split_once(' ').unwrap_or_default();
            let bytes = bytes.trim().parse().unwrap_or(0);
            if record::is_id(id) {
                let age = |time: SystemTime| time.elapsed().unwrap_or_default();
                let too_old = retention
                    .max_age
                    .is_some_and(|max| self.written(id).is_none_or(|time| age(time) > max));
                if !too_old && retention.max_bytes.is_none_or(|max| self.total <= max) {
                    break;
                }
                record::remove_run(self.state, id);
            }
            self.first += 1;
            self.total = self.total.saturating_sub(OVERHEAD.saturating_add(bytes));
            pruned =
                PrunedRuns { runs: pruned.runs + 1, bytes: pruned.bytes.saturating_add(bytes) };
        }
        if self.first > 1024.max(self.end / 2) {
            self.compact()?;
        }
        self.write_line(0, &format!("{VERSION} {} {}", self.first, self.total))?;
        Ok(pruned)
    }

    fn compact(&mut self) -> io::Result<()> {
        let mut kept = Vec::new();
        self.file.seek(SeekFrom::Start(self.first * LINE))?;
        self.file.read_to_end(&mut kept)?;
        // With no header until the end, a crash here leads to a rebuild.
        self.file.set_len(0)?;
        self.file.seek(SeekFrom::Start(LINE))?;
        (self.first, self.end) = (1, 1 + self.end - self.first);
        self.file.write_all(&kept)
    }

    fn written(&self, id: &str) -> Option<SystemTime> {
        fs::metadata(self.state.join(&log::log_name(id))).and_then(|about| about.modified()).ok()
    }

    fn line(&mut self, number: u64) -> io::Result<String> {
        let mut line = [0; LINE as usize];
        self.file.seek(SeekFrom::Start(number * LINE))?;
        self.file.read_exact(&mut line)?;
        Ok(String::from_utf8_lossy(&line).into_owned())
    }

    fn write_line(&mut self, number: u64, text: &str) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(number * LINE))?;
        self.file.write_all(format!("{text:width$}\n", width = LINE as usize - 1).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finish(state: &StateRoot, retention: &Retention) -> String {
        let id = uuid::Uuid::new_v4().to_string();
        state.create(&log::log_name(&id)).unwrap();
        account(state, std::slice::from_ref(&id), retention).unwrap();
        id
    }

    #[test]
    fn the_latest_runs_stay_through_compaction_and_damage() {
        let folder = tempfile::tempdir().unwrap();
        let state = StateRoot::at(folder.path());
        let retention = Retention { max_age: None, max_bytes: Some(5 * OVERHEAD) };
        let ids: Vec<String> = (0..1100).map(|_| finish(&state, &retention)).collect();
        assert!(ids[1095..].iter().all(|id| state.stamp(&log::log_name(id)).is_some()));
        assert_eq!(state.list(log::FOLDER).unwrap().len(), 5);
        assert!(state.stamp(LEDGER).unwrap().size < 100 * LINE);

        fs::write(state.join(LEDGER), "garbage").unwrap();
        finish(&state, &retention);
        assert_eq!(state.list(log::FOLDER).unwrap().len(), 5);
    }
}
