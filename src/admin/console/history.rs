//! A window on the audit logs of one or more workspaces, merged by time.
//!
//! It grows at either end and is trimmed at the other, so neither opening it nor its memory depends
//! on the length of a log. A search pauses at a deadline and resumes where it stopped.

use std::collections::VecDeque;
use std::time::Instant;

use serde_json::Value;

use crate::admin::audit::Filter;
use crate::audit::{AuditReader, LogLine, Position};
use crate::base::Result;
use crate::sys::tree::FileStamp;

/// How many events are kept ready on each side of the cursor.
const MARGIN: usize = 200;

#[derive(Default)]
pub(super) struct History {
    windows: Vec<LogWindow>,
    filter: Filter,
    /// Oldest first.
    pub entries: VecDeque<HistoryEntry>,
}

pub(super) struct HistoryEntry {
    pub workspace: usize,
    /// Where the line starts and ends, indexed by [`LogEnd`].
    pub edges: [Position; 2],
    pub event: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LogEnd {
    Older,
    Newer,
}

/// One log, and how far the window reaches into it on each side.
struct LogWindow {
    log: AuditReader,
    edges: [Position; 2],
    is_exhausted: [bool; 2],
    stamp: Option<FileStamp>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct FillProgress {
    pub has_changed: bool,
    /// The deadline came first.
    pub is_searching: bool,
}

type LogLines = Box<dyn Iterator<Item = Result<LogLine>>>;

impl History {
    /// An empty window at the oldest or newest end of the logs.
    pub(super) fn at(
        end: LogEnd,
        logs: impl Iterator<Item = AuditReader>,
        filter: Filter,
    ) -> Result<Self> {
        let window = |log: AuditReader| {
            let edge = if end == LogEnd::Older { log.start()? } else { log.end()? };
            Ok(LogWindow { log, edges: [edge; 2], is_exhausted: [false; 2], stamp: None })
        };
        Ok(Self {
            windows: logs.map(window).collect::<Result<_>>()?,
            filter,
            entries: VecDeque::new(),
        })
    }

    /// Loads what is missing around the entry at `cursor`, and drops what is far from it.
    pub(super) fn fill_around(&mut self, cursor: usize, deadline: Instant) -> Result<FillProgress> {
        for window in &mut self.windows {
            let stamp = window.log.stamp();
            window.is_exhausted[LogEnd::Newer as usize] &=
                std::mem::replace(&mut window.stamp, stamp) == stamp;
        }
        let mut progress = FillProgress::default();
        for (side, held) in
            [(LogEnd::Newer, self.entries.len().saturating_sub(cursor)), (LogEnd::Older, cursor)]
        {
            self.extend(side, MARGIN.saturating_sub(held), deadline, &mut progress)?;
            for _ in 10 * MARGIN..held {
                self.drop_one(side);
                progress.has_changed = true;
            }
        }
        Ok(progress)
    }

    fn drop_one(&mut self, side: LogEnd) {
        let entry =
            if side == LogEnd::Older { self.entries.pop_front() } else { self.entries.pop_back() };
        if let Some(HistoryEntry { workspace, edges, .. }) = entry {
            let (window, side) = (&mut self.windows[workspace], side as usize);
            (window.edges[side], window.is_exhausted[side]) = (edges[1 - side], false);
        }
    }

    fn extend(
        &mut self,
        side: LogEnd,
        count: usize,
        deadline: Instant,
        progress: &mut FillProgress,
    ) -> Result<()> {
        let mut readers: Vec<LogLines> =
            self.windows.iter().map(|window| window.lines(side)).collect();
        let mut heads: Vec<Option<HistoryEntry>> = self.windows.iter().map(|_| None).collect();
        for _ in 0..count {
            for (workspace, window) in self.windows.iter_mut().enumerate() {
                while heads[workspace].is_none() && !window.is_exhausted[side as usize] {
                    let line = readers[workspace].next().transpose()?;
                    let Some(line) = line.filter(|line| line.is_whole || side == LogEnd::Older)
                    else {
                        window.is_exhausted[side as usize] = true;
                        break;
                    };
                    let edges = [line.start, line.end()];
                    heads[workspace] = self.filter.select(&line).map(|event| HistoryEntry {
                        workspace,
                        edges,
                        event,
                    });
                    if heads[workspace].is_none() {
                        window.edges[side as usize] = edges[side as usize];
                        if Instant::now() >= deadline {
                            progress.is_searching = true;
                            return Ok(());
                        }
                    }
                }
            }
            let by_time = |a: &&mut Option<HistoryEntry>, b: &&mut Option<HistoryEntry>| {
                time(a).cmp(&time(b))
            };
            let found = heads.iter_mut().filter(|head| head.is_some());
            let next =
                if side == LogEnd::Older { found.max_by(by_time) } else { found.min_by(by_time) };
            let Some(entry) = next.and_then(Option::take) else {
                break;
            };
            self.windows[entry.workspace].edges[side as usize] = entry.edges[side as usize];
            progress.has_changed = true;
            match side {
                LogEnd::Older => self.entries.push_front(entry),
                LogEnd::Newer => self.entries.push_back(entry),
            }
        }
        Ok(())
    }
}

impl LogWindow {
    /// Nothing is opened until the first line is asked for.
    fn lines(&self, side: LogEnd) -> LogLines {
        let edge = self.edges[side as usize];
        match side {
            LogEnd::Older => Box::new(self.log.before(edge)),
            LogEnd::Newer => Box::new(self.log.after(edge)),
        }
    }
}

fn time(head: &Option<HistoryEntry>) -> Option<&str> {
    head.as_ref()?.event["timestamp"].as_str()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tempfile::TempDir;

    use super::*;
    use crate::state::StateRoot;

    const EVENTS: usize = 6000;

    /// Two logs that hold the even and the odd numbers.
    fn history(end: LogEnd, words: &str) -> (History, [TempDir; 2]) {
        let folders = [0, 1].map(|first| {
            let folder = TempDir::new().unwrap();
            let line = |n| format!("{{\"timestamp\":\"{n:05}\",\"n\":{n}}}\n");
            let lines: String = (first..EVENTS).step_by(2).map(line).collect();
            std::fs::write(folder.path().join("audit.jsonl"), lines).unwrap();
            folder
        });
        let logs = folders.iter().map(|folder| AuditReader::new(StateRoot::at(folder.path())));
        (History::at(end, logs, Filter::words(words).unwrap()).unwrap(), folders)
    }

    fn numbers(history: &History) -> Vec<usize> {
        history.entries.iter().map(|entry| entry.event["n"].as_u64().unwrap() as usize).collect()
    }

    #[test]
    fn the_window_slides_over_merged_logs_and_back_without_a_gap() {
        let (mut history, _folders) = history(LogEnd::Newer, "");
        let far = Instant::now() + Duration::from_secs(3600);
        for (side, last) in [(LogEnd::Older, 0), (LogEnd::Newer, EVENTS - 1)] {
            loop {
                let cursor = if side == LogEnd::Older { 0 } else { history.entries.len() - 1 };
                if !history.fill_around(cursor, far).unwrap().has_changed {
                    break;
                }
                let held = numbers(&history);
                assert!(
                    held.len() <= 11 * MARGIN && held.windows(2).all(|pair| pair[0] + 1 == pair[1])
                );
            }
            assert!(numbers(&history).contains(&last));
        }
    }

    #[test]
    fn a_search_resumes_after_each_deadline() {
        let (mut history, _folders) = history(LogEnd::Older, "0012");
        let mut turns = 0;
        while history.fill_around(0, Instant::now()).unwrap().is_searching {
            turns += 1;
        }
        assert!(turns > 1);
        assert_eq!(numbers(&history), Vec::from_iter([12].into_iter().chain(120..130)));
    }
}
