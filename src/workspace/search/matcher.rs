//! Matches in steps of bounded cost, so that a cancelled search soon frees its thread.

use std::io;
use std::ops::Range;

use grep_matcher::{LineMatchKind, LineTerminator, Match, Matcher, NoCaptures};

use super::line_regex::LineRegex;
use super::pattern::SearchPattern;
use crate::masking::Secrets;

pub(super) struct InterruptibleMatcher<'a> {
    pub pattern: &'a SearchPattern,
    /// This thread's copy of the pattern's regex.
    pub regex: &'a LineRegex,
    pub abandoned: &'a dyn Fn() -> bool,
    /// No match reaches into one of their credentials, or a pattern could probe it.
    pub secrets: &'a Secrets,
}

impl InterruptibleMatcher<'_> {
    /// A match within `span` of one line, which has no line terminator.
    pub(super) fn find_within(&self, line: &[u8], span: Range<usize>) -> io::Result<Option<Match>> {
        let nfa = self.pattern.nfa().ok_or_else(|| io::Error::other("the pattern is too large"))?;
        for gap in self.secrets.find_credentials(line).gaps(span) {
            if let Some(found) = nfa.find(line, gap, self.abandoned)? {
                return Ok(Some(Match::new(found.start, found.end)));
            }
        }
        Ok(None)
    }

    fn check(&self) -> io::Result<()> {
        if (self.abandoned)() { Err(io::Error::other("abandoned")) } else { Ok(()) }
    }
}

impl Matcher for InterruptibleMatcher<'_> {
    type Captures = NoCaptures;
    type Error = io::Error;

    /// The searcher gives this one line at a time.
    fn find_at(&self, line: &[u8], at: usize) -> io::Result<Option<Match>> {
        self.check()?;
        if line.len() <= self.pattern.bytes_per_step {
            let found = self.regex.find_at(line, at);
            if found.is_none()
                || self.secrets.find_credentials(line).within(0..line.len()).is_empty()
            {
                return Ok(found);
            }
        }
        let mut line = line.strip_suffix(b"\n").unwrap_or(line);
        if self.pattern.is_crlf {
            line = line.strip_suffix(b"\r").unwrap_or(line);
        }
        self.find_within(line, at..line.len())
    }

    fn find_candidate_line(&self, lines: &[u8]) -> io::Result<Option<LineMatchKind>> {
        let (most, mut start) = (self.pattern.bytes_per_step, 0);
        loop {
            self.check()?;
            let rest = &lines[start..];
            let whole_lines = match rest.get(..most).filter(|_| rest.len() > most) {
                Some(step) => memchr::memrchr(b'\n', step).map(|at| at + 1),
                None => Some(rest.len()),
            };
            let long_line = || memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
            let step = &rest[..whole_lines.unwrap_or_else(long_line)];
            let found = match whole_lines {
                Some(_) => self.regex.find_candidate_line(step),
                None => self.find(step)?.map(|found| LineMatchKind::Confirmed(found.start())),
            };
            let is_last = step.len() == rest.len();
            // An empty match after the step's last line belongs to the next step.
            match found {
                Some(LineMatchKind::Confirmed(at))
                    if (at < step.len() || is_last) && !self.secrets.has_credentials() =>
                {
                    return Ok(Some(LineMatchKind::Confirmed(start + at)));
                }
                Some(LineMatchKind::Confirmed(at) | LineMatchKind::Candidate(at))
                    if at < step.len() || is_last =>
                {
                    return Ok(Some(LineMatchKind::Candidate(start + at)));
                }
                _ if is_last => return Ok(None),
                _ => start += step.len(),
            }
        }
    }

    fn new_captures(&self) -> io::Result<NoCaptures> {
        Ok(NoCaptures::new())
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        self.regex.line_terminator
    }
}
