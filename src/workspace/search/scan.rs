//! Searches one file, and writes its matching lines as ripgrep would.

use std::fmt::Write;
use std::fs::File;
use std::io;

use encoding_rs::{Encoding, UTF_8};
use grep_matcher::{LineTerminator, Matcher};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch};

use super::line_regex::LineRegex;
use super::matcher::InterruptibleMatcher;
use super::pattern::SearchPattern;
use super::pieces::{FoundLine, OVERLAP, Pieces, Seams};
use crate::masking::Secrets;
use crate::workspace::contents::{Contents, Text, Utf8Check};

/// How much of a longer line is shown.
const MAX_LINE_BYTES: usize = 1000;
/// The most that a line and its context may take. Only much context around huge lines gets there.
const MAX_HELD_BYTES: usize = 64 << 20;

/// Which of a file's matching lines are wanted.
#[derive(Clone, Copy)]
pub(super) struct WantedLines {
    /// Counting stops here.
    pub count: usize,
    /// Writing starts after so many matches, and stops once there are `bytes` of text.
    pub skip: usize,
    pub bytes: usize,
    pub context: bool,
}

#[derive(Default)]
pub(super) struct FileMatches {
    pub count: usize,
    /// The text of each match that was written, with its context.
    pub written: Vec<String>,
    /// Whether it is not UTF-8, in a way that may have hidden a match.
    pub is_other_encoding: bool,
    /// Whether a line was searched in pieces that overlap by less than a match can take.
    pub may_miss_long_match: bool,
}

impl FileMatches {
    pub(super) fn written_bytes(&self) -> usize {
        self.written.iter().map(String::len).sum()
    }
}

pub(super) enum ScanOutcome {
    Text(FileMatches),
    Binary { is_utf16: bool },
    Secret,
}

/// One thread's means of searching.
pub(super) struct Scanner<'a> {
    pattern: &'a SearchPattern,
    regex: LineRegex,
    searcher: Searcher,
    encoding: Option<&'static Encoding>,
    secrets: &'a Secrets,
    /// Holds nothing from one file to the next.
    pub buffer: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(
        pattern: &'a SearchPattern,
        context: usize,
        encoding: Option<&'static Encoding>,
        secrets: &'a Secrets,
    ) -> Self {
        let regex = pattern.regex.clone();
        let searcher = SearcherBuilder::new()
            .line_terminator(regex.line_terminator.unwrap_or(LineTerminator::byte(b'\n')))
            .before_context(context)
            .after_context(context)
            .bom_sniffing(false)
            .heap_limit(Some(MAX_HELD_BYTES))
            .build();
        Self { pattern, regex, searcher, encoding, secrets, buffer: Vec::new() }
    }

    /// `name` gives the file's path, which most files never need.
    pub(super) fn scan(
        &mut self,
        (file, size): (File, u64),
        name: &dyn Fn() -> String,
        is_key_secret: &dyn Fn() -> bool,
        wanted: WantedLines,
        abandoned: &dyn Fn() -> bool,
    ) -> io::Result<ScanOutcome> {
        let contents =
            Contents::of(file, size, self.encoding, &mut self.buffer, abandoned, is_key_secret);
        let (text, format) = match contents? {
            Contents::Text(text, format) => (text, format),
            Contents::Binary => return Ok(ScanOutcome::Binary { is_utf16: false }),
            Contents::UnmarkedUtf16 => return Ok(ScanOutcome::Binary { is_utf16: true }),
            Contents::KeyFile => return Ok(ScanOutcome::Secret),
        };
        let matcher = InterruptibleMatcher {
            pattern: self.pattern,
            regex: &self.regex,
            abandoned,
            secrets: self.secrets,
        };
        let seams = Seams::default();
        let mut writer = LineWriter {
            matcher: &matcher,
            seams: &seams,
            name: &std::cell::LazyCell::new(name),
            text_starts_at: Some(format.bom as u64).filter(|_| format.encoding == UTF_8),
            wanted,
            separate: wanted.context && self.searcher.after_context() > 0,
            matches: FileMatches::default(),
            before: String::new(),
            bytes: 0,
            last_match: 0,
            last_written: 0,
        };
        let (searcher, checks_encoding) = (&mut self.searcher, self.pattern.depends_on_encoding);
        let is_utf8 = match text {
            Text::Whole(bytes) => {
                searcher.search_slice(&matcher, bytes, &mut writer)?;
                !checks_encoding || str::from_utf8(bytes).is_ok()
            }
            Text::Stream(text) if checks_encoding => {
                let mut text = Utf8Check::new(text);
                searcher.search_reader(&matcher, Pieces::new(&mut text, &seams), &mut writer)?;
                text.is_valid()
            }
            Text::Stream(text) => {
                searcher.search_reader(&matcher, Pieces::new(text, &seams), &mut writer)?;
                true
            }
        };
        Ok(ScanOutcome::Text(FileMatches {
            is_other_encoding: !is_utf8 && writer.matches.count == 0,
            may_miss_long_match: !seams.is_empty() && self.pattern.can_match_more_than(OVERLAP / 2),
            ..writer.matches
        }))
    }
}

struct LineWriter<'a> {
    matcher: &'a InterruptibleMatcher<'a>,
    seams: &'a Seams,
    name: &'a dyn std::ops::Deref<Target = String>,
    /// The offset of the text in the file, if their bytes are the same.
    text_starts_at: Option<u64>,
    wanted: WantedLines,
    /// Whether `--` goes between lines that are not neighbours.
    separate: bool,
    matches: FileMatches,
    /// The context of the match to come.
    before: String,
    /// The size of `matches.written`.
    bytes: usize,
    /// Line numbers; 0 for none.
    last_match: u64,
    last_written: u64,
}

impl LineWriter<'_> {
    /// At the edge of a piece, only the neighbouring piece can tell.
    fn is_true_match(&self, line: &FoundLine) -> io::Result<bool> {
        let Some(span) = line.inner_span.clone() else {
            return Ok(true);
        };
        let text = line.text.strip_suffix(b"\n").unwrap_or(line.text);
        let span = span.start..span.end.min(text.len());
        let first = self.matcher.find(text)?;
        Ok(first.is_some_and(|first| span.start <= first.start() && first.end() <= span.end)
            || self.matcher.find_within(text, span)?.is_some())
    }

    fn writes_next_match(&self) -> bool {
        self.matches.count == self.wanted.skip + self.matches.written.len()
            && self.bytes < self.wanted.bytes
    }

    fn write(
        &mut self,
        mark: char,
        FoundLine { number, offset, text: line, .. }: FoundLine,
    ) -> String {
        let mut out = String::new();
        if self.separate && self.last_written > 0 && number > self.last_written + 1 {
            out.push_str("--\n");
        }
        self.last_written = number;
        let _ = write!(out, "{}{mark}{number}{mark}", self.name.as_str());
        let line =
            line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
        if line.len() <= MAX_LINE_BYTES {
            out.push_str(&String::from_utf8_lossy(line));
        } else {
            let found = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
            let start = character_start(line, found.saturating_sub(MAX_LINE_BYTES / 4));
            let part = start..character_start(line, start + MAX_LINE_BYTES / 2);
            let part = self.matcher.secrets.find_credentials(line).widen(part);
            let (start, part) = (part.start, &line[part]);
            let _ = write!(out, "{} [part of a long line", String::from_utf8_lossy(part));
            if let Some(text_start) = self.text_starts_at {
                let _ = write!(out, ", from start_byte {}", text_start + offset + start as u64);
            }
            out.push(']');
        }
        out.push('\n');
        out
    }
}

impl Sink for LineWriter<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let line = self.seams.mend(
            found.line_number().unwrap_or_default(),
            found.absolute_byte_offset(),
            found.bytes(),
        );
        // Another piece of a long line may have matched already.
        if self.last_match == line.number || !self.is_true_match(&line)? {
            return Ok(true);
        }
        self.last_match = line.number;
        if self.writes_next_match() {
            let text = std::mem::take(&mut self.before) + &self.write(':', line);
            self.bytes += text.len();
            self.matches.written.push(text);
        }
        self.matches.count += 1;
        Ok(self.matches.count < self.wanted.count)
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext<'_>) -> io::Result<bool> {
        let line = self.seams.mend(
            near.line_number().unwrap_or_default(),
            near.absolute_byte_offset(),
            near.bytes(),
        );
        if !self.wanted.context || line.number <= self.last_written {
            return Ok(true);
        }
        let follows_written = self.matches.count == self.wanted.skip + self.matches.written.len()
            && !self.matches.written.is_empty();
        if *near.kind() == SinkContextKind::After && follows_written {
            let text = self.write('-', line);
            self.bytes += text.len();
            if let Some(last) = self.matches.written.last_mut() {
                last.push_str(&text);
            }
        } else if *near.kind() == SinkContextKind::Before && self.writes_next_match() {
            let text = self.write('-', line);
            self.before.push_str(&text);
        }
        Ok(true)
    }
}

/// The start of the UTF-8 character that `at` falls in, or the end of `line`.
fn character_start(line: &[u8], at: usize) -> usize {
    let at = at.min(line.len());
    let starts = |at: &usize| line.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (at.saturating_sub(3)..=at).rev().find(starts).unwrap_or(at)
}
