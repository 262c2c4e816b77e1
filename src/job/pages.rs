//! Paging through a stored log and searching it, in flat memory. A line longer than a page counts
//! as several, so that every byte can be reached and pages joined together give the whole output.

use std::cell::OnceCell;
use std::io::{self, Read, Seek};

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::literal::Extractor;
use serde::Serialize;

use super::text::{self, LineCutter};
use super::{log, new_secrets};
use crate::action::follow::OutputQuery;
use crate::base::{Answer, Cancel, Code, Result, bulk_budget, json_size};
use crate::masking::{self, CONTEXT_BYTES, Secrets};
use crate::secrets;
use crate::state::failed;
use crate::workspace::View;
use crate::workspace::text::count_newlines;

/// The room that a result needs beside its page.
const OTHER_FIELDS_BYTES: usize = 1_000;

#[derive(Serialize)]
struct PageResult {
    start_line: u64,
    total_lines: u64,
    next_line: Option<u64>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    masked: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    masked_note: Option<String>,
    output: String,
}

/// The page's own fields in the answer of `shell_output`.
pub(crate) fn page(
    view: &View,
    query: &OutputQuery,
    is_running: bool,
    status_bytes: usize,
    cancel: &Cancel,
) -> Result<Answer> {
    let (state, id) = (view.workspace.state(), &query.execution_id);
    let name = log::log_name(id);
    let gone = || Code::ExecutionNotFound.error("This command's log has been pruned.");
    let mut file = state.open(&name)?.ok_or_else(gone)?;
    let size = file.metadata().map_err(failed("read", &name))?.len();
    // After the size, so that they cover all that is read.
    let find_secrets = if is_running { new_secrets::find } else { secrets::known_values };
    let secrets = log::with_secrets_of_run(find_secrets(view, cancel)?, state, id)?;
    let limit = view.settings.tools.max_result_bytes;
    let max_bytes = bulk_budget(limit, status_bytes + OTHER_FIELDS_BYTES);
    let pager = LogPager::new(query, max_bytes, LineCutter::new(limit), secrets)?;
    let page = pager.read(&mut file, size, is_running, cancel).map_err(failed("read", &name))?;
    cancel.check()?;
    let after_last = page.total_lines + 1 - u64::from(page.open_line);
    let masked = Some(text::masked_count(&page.text, page.secrets)).filter(|&count| count > 0);
    Ok(Answer::of(PageResult {
        start_line: page.start_line,
        total_lines: page.total_lines,
        next_line: page.next_line.or(is_running.then_some(after_last)),
        truncated: page.next_line.is_some(),
        masked,
        masked_note: masked.map(masking::masked_count_sentence),
        output: page.text,
    }))
}

struct LogPager {
    start_line: i64,
    max_lines: u64,
    /// Of the page as a JSON string.
    max_bytes: usize,
    cutter: LineCutter,
    pattern: Option<Regex>,
    /// Lets a search pass over a block without masking it.
    needles: Option<Regex>,
    secrets: Secrets,
}

#[derive(Debug, Default)]
struct LogPage {
    text: String,
    json_bytes: usize,
    lines: u64,
    start_line: u64,
    /// The first line that was wanted and did not fit.
    next_line: Option<u64>,
    total_lines: u64,
    /// Whether the last line has no newline yet.
    open_line: bool,
    /// How many secrets the blocks had that its lines come from.
    secrets: usize,
}

impl LogPager {
    fn new(
        query: &OutputQuery,
        max_bytes: usize,
        cutter: LineCutter,
        secrets: Secrets,
    ) -> Result<Self> {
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
            cutter,
            pattern: query.pattern.as_deref().map(compile).transpose()?,
            needles: query.pattern.as_deref().and_then(needles),
            secrets,
        })
    }

    fn read(
        &self,
        log: &mut (impl Read + Seek),
        size: u64,
        growing: bool,
        cancel: &Cancel,
    ) -> io::Result<LogPage> {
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
    ) -> io::Result<LogPage> {
        let mut page = LogPage { start_line, ..LogPage::default() };
        let longest = self.cutter.longest;
        // The buffer keeps some context on both sides of the next block, which starts at `start`.
        let (mut buffer, mut start) = (Vec::new(), 0);
        while !cancel.is_set() {
            let wanted = longest.max(256 << 10);
            let at_end = (&mut log).take(wanted as u64).read_to_end(&mut buffer)? < wanted;
            let matches = OnceCell::new();
            while buffer.len() - start >= if at_end { 1 } else { longest + CONTEXT_BYTES } {
                let window = &buffer[start..buffer.len().min(start + longest)];
                let (length, is_open) = self.cutter.next_block(window, growing);
                if length == 0 {
                    break;
                }
                page.open_line = is_open;
                let (block, first_line) = (start..start + length, page.total_lines + 1);
                page.total_lines += count_newlines(&window[..length]).max(1) as u64;
                start = block.end;
                if self.may_be_wanted(&window[..length], &page) {
                    let matches = matches.get_or_init(|| self.secrets.find(&buffer));
                    let before = page.lines;
                    self.add(&text::masked(&buffer, matches, block.clone()), first_line, &mut page);
                    if page.lines > before {
                        page.secrets += matches.within(block).len();
                    }
                }
            }
            if at_end {
                break;
            }
            start -= buffer.drain(..start.saturating_sub(CONTEXT_BYTES)).len();
        }
        Ok(page)
    }

    /// Whether a block, which has been counted, may have lines for the page.
    fn may_be_wanted(&self, block: &[u8], page: &LogPage) -> bool {
        page.next_line.is_none()
            && page.total_lines >= page.start_line
            && self.needles.as_ref().is_none_or(|needles| needles.is_match(&text::clean(block)))
    }

    /// Takes in masked whole lines, or one piece of a long one.
    fn add(&self, block: &str, first_line: u64, page: &mut LogPage) {
        if self.pattern.as_ref().is_some_and(|pattern| !pattern.is_match(block)) {
            return;
        }
        let start_line = page.start_line;
        for (number, line) in
            (first_line..).zip(block.split_inclusive('\n')).filter(|(n, _)| *n >= start_line)
        {
            let bare = line.strip_suffix('\n').unwrap_or(line);
            let shown = match &self.pattern {
                Some(pattern) if !pattern.is_match(bare.trim_end_matches('\r')) => continue,
                Some(_) => &format!("{number}:{bare}\n"),
                None => line,
            };
            let json_bytes = page.json_bytes + json_size(shown);
            if page.lines == self.max_lines || (page.lines > 0 && json_bytes > self.max_bytes) {
                page.next_line = Some(number);
                return;
            }
            page.text.push_str(shown);
            (page.lines, page.json_bytes) = (page.lines + 1, json_bytes);
        }
    }
}

/// A search for literals, one of which starts every match of `pattern` and none of which masking
/// could bring about. The pattern itself must never see unmasked text, or it could probe a secret.
fn needles(pattern: &str) -> Option<Regex> {
    let parsed =
        regex_syntax::ParserBuilder::new().multi_line(true).crlf(true).build().parse(pattern);
    let prefixes = Extractor::new().extract(&parsed.ok()?);
    let escaped = prefixes.literals()?.iter().map(|literal| {
        let literal = str::from_utf8(literal.as_bytes()).ok()?;
        let meets_marker = literal.contains(['[', ']']) || masking::MARKER.contains(literal);
        (!meets_marker).then(|| regex::escape(literal))
    });
    Regex::new(&escaped.collect::<Option<Vec<_>>>()?.join("|")).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn page(log: &[u8], start_line: i64, pattern: Option<&str>, max_bytes: usize) -> LogPage {
        let query = OutputQuery {
            start_line: Some(start_line),
            pattern: pattern.map(Into::into),
            ..OutputQuery::default()
        };
        let pager =
            LogPager::new(&query, max_bytes, LineCutter::new(max_bytes), Secrets::default())
                .unwrap();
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

    #[test]
    fn a_long_line_is_cut_where_it_would_outgrow_a_page() {
        for (byte, lines) in [(b'a', 3), (b'"', 3), (0xff, 4), (1, 8)] {
            let first = page(&[byte; 39_000], 1, None, 40_000);
            assert_eq!(first.total_lines, lines, "{byte}");
            assert!(json_size(&first.text) <= 40_000);
        }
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
