//! The closed set of questions that git can be asked. None of them changes anything, and no text
//! in one ever becomes an option.

use crate::base::{Code, Result};
use crate::workspace::RelPath;

/// A question about the repository that holds `path`, limited to that path.
#[derive(Clone, Debug)]
pub(crate) struct GitQuery {
    pub path: RelPath,
    pub question: GitQuestion,
}

#[derive(Clone, Debug)]
pub(crate) enum GitQuestion {
    Status { skip: usize },
    Diff(Diff),
    Log(LogQuery),
    Show { revision: GitRevision, start: PageStart },
    Blame(Blame),
}

#[derive(Clone, Debug)]
pub(crate) struct Diff {
    pub staged: bool,
    pub span: Option<Span>,
    pub untracked: bool,
    pub stat: bool,
    pub context: Option<u32>,
    pub start: PageStart,
}

#[derive(Clone, Debug)]
pub(crate) struct LogQuery {
    pub span: Option<Span>,
    pub grep: Option<String>,
    pub max_results: usize,
    pub skip: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Blame {
    pub revision: Option<GitRevision>,
    pub start_line: u32,
    pub max_lines: Option<u32>,
}

/// Where a page of text begins.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PageStart {
    Line(u64),
    Byte(u64),
}

/// A name for a commit, not yet looked up. It is one line and holds no path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GitRevision(String);

/// One revision, or two joined by dots.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Span {
    One(GitRevision),
    Range { from: GitRevision, dots: &'static str, to: GitRevision },
}

impl GitRevision {
    const MAX_BYTES: usize = 1024;

    pub(crate) fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        let cause = if text.len() > Self::MAX_BYTES {
            format!("A revision is at most {} bytes long", Self::MAX_BYTES)
        } else if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
            format!("{text:?} is not a revision")
        } else if Self::split_path(text).1.is_some() {
            format!("{text:?} names a file. Pass the file as `path`")
        } else {
            return Ok(Self(text.to_owned()));
        };
        Err(Code::InvalidRevision
            .error(format!("{cause}. Give a commit id, branch or tag, such as HEAD~2.")))
    }

    /// Splits git's `REVISION:PATH` notation. A colon in `:/text` or between braces is no divider.
    pub(crate) fn split_path(text: &str) -> (&str, Option<&str>) {
        let mut depth = 0_usize;
        let divider = text.find(|c| {
            match c {
                '{' => depth += 1,
                '}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            c == ':' && depth == 0
        });
        match divider {
            Some(at) if !text.starts_with(":/") => (&text[..at], Some(&text[at + 1..])),
            _ => (text, None),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl Span {
    /// Reads `A`, `A..B` or `A...B`. As in git, a missing end is HEAD.
    pub(crate) fn new(text: &str) -> Result<Self> {
        let end = |text: &str| GitRevision::new(if text.trim().is_empty() { "HEAD" } else { text });
        for dots in ["...", ".."] {
            if let Some((from, to)) = text.split_once(dots) {
                return Ok(Self::Range { from: end(from)?, dots, to: end(to)? });
            }
        }
        GitRevision::new(text).map(Self::One)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_colon_divides_revision_from_path() {
        assert_eq!(GitRevision::split_path("HEAD~1:a:b"), ("HEAD~1", Some("a:b")));
        assert_eq!(GitRevision::split_path(":0:a"), ("", Some("0:a")));
        for whole in [":/fix: it", "main@{2020-01-01 10:00}", "HEAD^{/a:b}"] {
            assert_eq!(GitRevision::split_path(whole), (whole, None));
        }
    }

    #[test]
    fn a_missing_end_is_head() {
        assert_eq!(Span::new("main..."), Span::new("main...HEAD"));
        assert_eq!(Span::new("..main"), Span::new("HEAD..main"));
    }
}
