//! Searches one file, and writes its matching lines as ripgrep would.

use std::fmt::Write;
use std::fs::File;
use std::io;

use encoding_rs::UTF_8;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch};

use super::source::{Pieces, Seams, Text};

/// How much of a longer line is shown.
const MAX_LINE_BYTES: usize = 1000;
/// The most that a line and its context may take. Only much context around huge lines gets there.
const MAX_HELD_BYTES: usize = 64 << 20;

/// Which of a file's matching lines are wanted.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// Counting stops here.
    pub count: usize,
    /// Writing starts after so many matches, and stops once there are `bytes` of text.
    pub skip: usize,
    pub bytes: usize,
    pub context: bool,
}

#[derive(Default)]
pub(super) struct Hits {
    pub count: usize,
    /// The text of each match that was written, with its context.
    pub written: Vec<String>,
    pub binary: bool,
    pub is_secret: bool,
}

/// One thread's means of searching.
pub(super) struct Scanner {
    matcher: RegexMatcher,
    searcher: Searcher,
    buffer: Vec<u8>,
    guards: std::sync::Arc<crate::workspace::guards::Guards>,
}

impl Scanner {
    pub(super) fn new(
        matcher: &RegexMatcher,
        context: usize,
        guards: std::sync::Arc<crate::workspace::guards::Guards>,
    ) -> Self {
        let searcher = SearcherBuilder::new()
            .line_terminator(matcher.line_terminator().unwrap_or(LineTerminator::byte(b'\n')))
            .before_context(context)
            .after_context(context)
            .bom_sniffing(false)
            .heap_limit(Some(MAX_HELD_BYTES))
            .build();
        Self { matcher: matcher.clone(), searcher, buffer: Vec::new(), guards }
    }

    /// `name` gives the file's path, which most files never need.
    pub(super) fn scan(
        &mut self,
        (file, size): (File, u64),
        name: &dyn Fn() -> String,
        wanted: Wanted,
        abandoned: &dyn Fn() -> bool,
    ) -> io::Result<Hits> {
        let Some((text, form, is_key)) = Text::of(file, size, &mut self.buffer, abandoned)? else {
            return Ok(Hits { binary: true, ..Hits::default() });
        };
        if is_key && !self.guards.is_excepted_secret(&name()) {
            return Ok(Hits { is_secret: true, ..Hits::default() });
        }
        let seams = Seams::default();
        let mut writer = Writer {
            matcher: &self.matcher,
            seams: &seams,
            name: &std::cell::LazyCell::new(name),
            text_starts_at: (form.encoding == UTF_8).then_some(form.bom as u64),
            wanted,
            separate: wanted.context && self.searcher.after_context() > 0,
            hits: Hits::default(),
            before: String::new(),
            bytes: 0,
            last_match: 0,
            last_written: 0,
        };
        match text {
            Text::Whole(bytes) => self.searcher.search_slice(&self.matcher, bytes, &mut writer)?,
            Text::Stream(text) => self.searcher.search_reader(
                &self.matcher,
                Pieces::new(text, &seams),
                &mut writer,
            )?,
        }
        Ok(writer.hits)
    }
}

struct Writer<'a> {
    matcher: &'a RegexMatcher,
    seams: &'a Seams,
    name: &'a dyn std::ops::Deref<Target = String>,
    /// The offset of the text in the file, if their bytes are the same.
    text_starts_at: Option<u64>,
    wanted: Wanted,
    /// Whether `--` goes between lines that are not neighbours.
    separate: bool,
    hits: Hits,
    /// The context of the match to come.
    before: String,
    /// The size of `hits.written`.
    bytes: usize,
    /// Line numbers; 0 for none.
    last_match: u64,
    last_written: u64,
}

impl Writer<'_> {
    fn writes_next_match(&self) -> bool {
        self.hits.count == self.wanted.skip + self.hits.written.len()
            && self.bytes < self.wanted.bytes
    }

    fn write(&mut self, mark: char, (number, offset, line): (u64, u64, &[u8])) -> String {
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
            let part = &line[start..character_start(line, start + MAX_LINE_BYTES / 2)];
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

impl Sink for Writer<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let line = self.seams.mend(
            found.line_number().unwrap_or_default(),
            found.absolute_byte_offset(),
            found.bytes(),
        );
        // Another piece of a long line that has matched already.
        if std::mem::replace(&mut self.last_match, line.0) == line.0 {
            return Ok(true);
        }
        if self.writes_next_match() {
            let text = std::mem::take(&mut self.before) + &self.write(':', line);
            self.bytes += text.len();
            self.hits.written.push(text);
        }
        self.hits.count += 1;
        Ok(self.hits.count < self.wanted.count)
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext<'_>) -> io::Result<bool> {
        let line = self.seams.mend(
            near.line_number().unwrap_or_default(),
            near.absolute_byte_offset(),
            near.bytes(),
        );
        if !self.wanted.context || line.0 <= self.last_written {
            return Ok(true);
        }
        let follows_written = self.hits.count == self.wanted.skip + self.hits.written.len()
            && !self.hits.written.is_empty();
        if *near.kind() == SinkContextKind::After && follows_written {
            let text = self.write('-', line);
            self.bytes += text.len();
            if let Some(last) = self.hits.written.last_mut() {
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
