//! Paging through a stored log and searching it, in flat memory. A line longer than a page counts
//! as several, so that every byte can be reached and pages joined together give the whole output.

use std::io::{self, Read, Seek};

use regex::{Regex, RegexBuilder};
use serde_json::json;

use super::{log, record, report, text};
use crate::action::follow::OutputQuery;
use crate::base::limits::MIB;
use crate::base::{Answer, Cancel, Code, Deferred, Outcome, Result};
use crate::state::{StateRoot, failed};
use crate::workspace::View;
use crate::workspace::text::count_newlines;

/// How a run stands, for `shell_stop`.
pub(crate) fn status(state: &StateRoot, id: &str) -> Result<Answer> {
    let record = record::get(state, id)?;
    let (outcome, returncode, message) = match &record.ending {
        Some(ending) => (ending.outcome, ending.returncode, ending.message.as_str()),
        None if record.is_running() => (Outcome::Running, None, report::STILL_RUNNING),
        None => (
            Outcome::Failed,
            None,
            "The server that ran this command died, so how it ended is unknown.",
        ),
    };
    Ok(Answer::of(json!({
        "execution_id": id,
        "status": report::status(outcome),
        "exit": report::exit(outcome, returncode),
        "sandboxed": record.sandboxed,
        "message": message,
    })))
}

/// The answer of `shell_output`.
pub(crate) fn output(
    state: &StateRoot,
    view: &View,
    query: &OutputQuery,
) -> Result<Deferred<Answer>> {
    // The status comes first: the log of a run that has ended is complete.
    let answer = status(state, &query.execution_id)?;
    let pager = Pager::new(query, view.settings.tools.max_result_bytes)?;
    let name = log::log_name(&query.execution_id);
    let gone = || Code::ExecutionNotFound.error("This command's log has been pruned.");
    let mut file = state.open(&name)?.ok_or_else(gone)?;
    let size = file.metadata().map_err(failed("read", &name))?.len();
    let running = answer.text("status") == Some("running");
    let large = size > if pager.pattern.is_some() { MIB / 16 } else { MIB } as u64;
    Deferred::background_if(large, move |cancel| {
        let page = pager.read(&mut file, size, running, cancel).map_err(failed("read", &name))?;
        cancel.check()?;
        let next_line =
            page.next_line.or(running.then_some(page.total_lines + 1 - u64::from(page.open_line)));
        Ok(answer
            .with("start_line", page.start_line)
            .with("total_lines", page.total_lines)
            .with("next_line", next_line)
            .with("truncated", page.next_line.is_some())
            .with("output", page.text))
    })
}

struct Pager {
    start_line: i64,
    max_lines: u64,
    max_bytes: usize,
    pattern: Option<Regex>,
}

#[derive(Debug, Default)]
struct Page {
    text: String,
    lines: u64,
    start_line: u64,
    /// The first line that was wanted and did not fit.
    next_line: Option<u64>,
    total_lines: u64,
    /// Whether the last line has no newline yet.
    open_line: bool,
}

impl Pager {
    fn new(query: &OutputQuery, max_bytes: usize) -> Result<Self> {
        let compile = |pattern: &str| {
            RegexBuilder::new(pattern).multi_line(true).crlf(true).build().map_err(|error| {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Code::InvalidArguments
                    .error(format!("`pattern` is not a valid regular expression: {cause}."))
            })
        };
        Ok(Self {
            start_line: query.start_line.unwrap_or(1),
            max_lines: query.max_lines.unwrap_or(u64::MAX),
            max_bytes,
            pattern: query.pattern.as_deref().map(compile).transpose()?,
        })
    }

    fn read(
        &self,
        log: &mut (impl Read + Seek),
        size: u64,
        growing: bool,
        cancel: &Cancel,
    ) -> io::Result<Page> {
        let mut start_line = self.start_line.max(1) as u64;
        if self.start_line < 0 {
            let total = self.page_from(u64::MAX, log.take(size), growing, cancel)?.total_lines;
            start_line = total.saturating_sub(self.start_line.unsigned_abs()) + 1;
            log.rewind()?;
        }
        self.page_from(start_line, log.take(size), growing, cancel)
    }

    fn page_from(
        &self,
        start_line: u64,
        mut log: impl Read,
        growing: bool,
        cancel: &Cancel,
    ) -> io::Result<Page> {
        let mut page = Page { start_line, ..Page::default() };
        // A byte that is not UTF-8 takes three as text, and a match is preceded by its number.
        let longest = (self.max_bytes.saturating_sub(21) / 3).max(4);
        let mut buffer = Vec::new();
        while !cancel.is_set() {
            let wanted = longest.max(64 << 10);
            let at_end = (&mut log).take(wanted as u64).read_to_end(&mut buffer)? < wanted;
            let mut rest = &buffer[..];
            while rest.len() >= longest || (at_end && !rest.is_empty()) {
                let window = &rest[..rest.len().min(longest)];
                let length = match memchr::memrchr(b'\n', window) {
                    Some(at) => at + 1,
                    None if window.len() == longest || growing => text::whole_characters(window),
                    None => window.len(),
                };
                if length == 0 {
                    break;
                }
                page.open_line = window.len() < longest && window[length - 1] != b'\n';
                self.add(&window[..length], &mut page);
                rest = &rest[length..];
            }
            if at_end {
                break;
            }
            buffer.drain(..buffer.len() - rest.len());
        }
        Ok(page)
    }

    /// Takes in whole lines, or one piece of a long one.
    fn add(&self, block: &[u8], page: &mut Page) {
        let first = page.total_lines + 1;
        page.total_lines += count_newlines(block).max(1) as u64;
        if page.next_line.is_some() || page.total_lines < page.start_line {
            return;
        }
        let block = text::clean(block);
        if self.pattern.as_ref().is_some_and(|pattern| !pattern.is_match(&block)) {
            return;
        }
        let start_line = page.start_line;
        for (number, line) in
            (first..).zip(block.split_inclusive('\n')).filter(|(n, _)| *n >= start_line)
        {
            let bare = line.strip_suffix('\n').unwrap_or(line);
            let shown = match &self.pattern {
                Some(pattern) if !pattern.is_match(bare.trim_end_matches('\r')) => continue,
                Some(_) => &format!("{number}:{bare}\n"),
                None => line,
            };
            if page.lines == self.max_lines
                || (page.lines > 0 && page.text.len() + shown.len() > self.max_bytes)
            {
                page.next_line = Some(number);
                return;
            }
            page.text.push_str(shown);
            page.lines += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn page(log: &[u8], start_line: i64, pattern: Option<&str>, max_bytes: usize) -> Page {
        let query = OutputQuery {
            start_line: Some(start_line),
            pattern: pattern.map(Into::into),
            ..OutputQuery::default()
        };
        let pager = Pager::new(&query, max_bytes).unwrap();
        pager.read(&mut io::Cursor::new(log), log.len() as u64, false, &Cancel::default()).unwrap()
    }

    #[test]
    fn a_negative_start_counts_from_the_end() {
        assert_eq!(page(b"1\n2\n3\n", -1, None, 1000).text, "3\n");
        assert_eq!(page(b"1\n2\n3", -2, None, 1000).text, "2\n3");
        assert_eq!(page(b"1\n2\n3", i64::MIN, None, 1000).text, "1\n2\n3");
    }

    #[test]
    fn a_pattern_sees_lines_as_they_are_shown() {
        let found = page(
            b"ok\r\n\x1b[31mbad\x1b[m thing\r\n\nnot bad thing",
            1,
            Some("^bad thing$|^$"),
            1000,
        );
        assert_eq!((found.text.as_str(), found.total_lines), ("2:bad thing\r\n3:\n", 4));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

        #[test]
        fn pages_are_bounded_and_join_into_the_whole(log in "([aé🦀 ]{0,60}\n?){0,30}", max_bytes in 40..400usize) {
            let (mut joined, mut next) = (String::new(), Some(1));
            while let Some(start) = next {
                let page = page(log.as_bytes(), start as i64, None, max_bytes);
                prop_assert!(page.text.len() <= max_bytes);
                joined += &page.text;
                next = page.next_line;
            }
            prop_assert_eq!(joined, log);
        }
    }
}
