//! A window on the audit logs of one or more workspaces, merged by time.
//!
//! It grows at either end and is trimmed at the other, so neither opening it nor its memory depends
//! on the length of a log. A search gives up its turn at a deadline and resumes where it stopped.

use std::collections::VecDeque;
use std::time::Instant;

use serde_json::Value;

use crate::admin::audit::Filter;
use crate::audit::{Log, LogLine, Position};
use crate::base::Result;
use crate::sys::files::FileStamp;

/// How many events are kept ready on each side of the cursor.
const MARGIN: usize = 200;

#[derive(Default)]
pub(super) struct History {
    feeds: Vec<Feed>,
    filter: Filter,
    /// Oldest first.
    pub entries: VecDeque<Entry>,
}

pub(super) struct Entry {
    pub workspace: usize,
    /// Where the line starts and ends, indexed by [`Side`].
    pub edges: [Position; 2],
    pub event: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    Older,
    Newer,
}

/// One log, and how far the window reaches into it on each side.
struct Feed {
    log: Log,
    edges: [Position; 2],
    is_spent: [bool; 2],
    stamp: Option<FileStamp>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Progress {
    pub has_changed: bool,
    /// The deadline came first.
    pub is_searching: bool,
}

type Lines = Box<dyn Iterator<Item = Result<LogLine>>>;

impl History {
    /// An empty window at the oldest or newest end of the logs.
    pub(super) fn at(end: Side, logs: impl Iterator<Item = Log>, filter: Filter) -> Result<Self> {
        let feed = |log: Log| {
            let edge = if end == Side::Older { log.start()? } else { log.end()? };
            Ok(Feed { log, edges: [edge; 2], is_spent: [false; 2], stamp: None })
        };
        Ok(Self { feeds: logs.map(feed).collect::<Result<_>>()?, filter, entries: VecDeque::new() })
    }

    /// Loads what is missing around the entry at `cursor`, and drops what is far from it.
    pub(super) fn fill_around(&mut self, cursor: usize, deadline: Instant) -> Result<Progress> {
        for feed in &mut self.feeds {
            let stamp = feed.log.stamp();
            feed.is_spent[Side::Newer as usize] &=
                std::mem::replace(&mut feed.stamp, stamp) == stamp;
        }
        let mut progress = Progress::default();
        for (side, held) in
            [(Side::Newer, self.entries.len().saturating_sub(cursor)), (Side::Older, cursor)]
        {
            self.extend(side, MARGIN.saturating_sub(held), deadline, &mut progress)?;
            for _ in 10 * MARGIN..held {
                self.drop_one(side);
                progress.has_changed = true;
            }
        }
        Ok(progress)
    }

    fn drop_one(&mut self, side: Side) {
        let entry =
            if side == Side::Older { self.entries.pop_front() } else { self.entries.pop_back() };
        if let Some(Entry { workspace, edges, .. }) = entry {
            let (feed, side) = (&mut self.feeds[workspace], side as usize);
            (feed.edges[side], feed.is_spent[side]) = (edges[1 - side], false);
        }
    }

    fn extend(
        &mut self,
        side: Side,
        count: usize,
        deadline: Instant,
        progress: &mut Progress,
    ) -> Result<()> {
        let mut readers: Vec<Lines> = self.feeds.iter().map(|feed| feed.lines(side)).collect();
        let mut heads: Vec<Option<Entry>> = self.feeds.iter().map(|_| None).collect();
        for _ in 0..count {
            for (workspace, feed) in self.feeds.iter_mut().enumerate() {
                while heads[workspace].is_none() && !feed.is_spent[side as usize] {
                    let line = readers[workspace].next().transpose()?;
                    let Some(line) = line.filter(|line| line.is_whole || side == Side::Older)
                    else {
                        feed.is_spent[side as usize] = true;
                        break;
                    };
                    let edges = [line.start, line.end()];
                    heads[workspace] =
                        self.filter.select(&line).map(|event| Entry { workspace, edges, event });
                    if heads[workspace].is_none() {
                        feed.edges[side as usize] = edges[side as usize];
                        if Instant::now() >= deadline {
                            progress.is_searching = true;
                            return Ok(());
                        }
                    }
                }
            }
            let by_time = |a: &&mut Option<Entry>, b: &&mut Option<Entry>| time(a).cmp(&time(b));
            let found = heads.iter_mut().filter(|head| head.is_some());
            let next =
                if side == Side::Older { found.max_by(by_time) } else { found.min_by(by_time) };
            let Some(entry) = next.and_then(Option::take) else {
                break;
            };
            self.feeds[entry.workspace].edges[side as usize] = entry.edges[side as usize];
            progress.has_changed = true;
            match side {
                Side::Older => self.entries.push_front(entry),
                Side::Newer => self.entries.push_back(entry),
            }
        }
        Ok(())
    }
}

impl Feed {
    /// Nothing is opened until the first line is asked for.
    fn lines(&self, side: Side) -> Lines {
        let edge = self.edges[side as usize];
        match side {
            Side::Older => Box::new(self.log.before(edge)),
            Side::Newer => Box::new(self.log.after(edge)),
        }
    }
}

fn time(head: &Option<Entry>) -> Option<&str> {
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
    fn history(end: Side, words: &str) -> (History, [TempDir; 2]) {
        let folders = [0, 1].map(|first| {
            let folder = TempDir::new().unwrap();
            let line = |n| format!("{{\"timestamp\":\"{n:05}\",\"n\":{n}}}\n");
            let lines: String = (first..EVENTS).step_by(2).map(line).collect();
            std::fs::write(folder.path().join("audit.jsonl"), lines).unwrap();
            folder
        });
        let logs = folders.iter().map(|folder| Log::new(StateRoot::at(folder.path())));
        (History::at(end, logs, Filter::words(words).unwrap()).unwrap(), folders)
    }

    fn numbers(history: &History) -> Vec<usize> {
        history.entries.iter().map(|entry| entry.event["n"].as_u64().unwrap() as usize).collect()
    }

    #[test]
    fn the_window_slides_over_merged_logs_and_back_without_a_gap() {
        let (mut history, _folders) = history(Side::Newer, "");
        let far = Instant::now() + Duration::from_secs(3600);
        for (side, last) in [(Side::Older, 0), (Side::Newer, EVENTS - 1)] {
            loop {
                let cursor = if side == Side::Older { 0 } else { history.entries.len() - 1 };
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
        let (mut history, _folders) = history(Side::Older, "0012");
        let mut turns = 0;
        while history.fill_around(0, Instant::now()).unwrap().is_searching {
            turns += 1;
        }
        assert!(turns > 1);
        assert_eq!(numbers(&history), Vec::from_iter([12].into_iter().chain(120..130)));
    }
}
