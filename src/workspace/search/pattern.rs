//! Compiles a search pattern.

use std::sync::OnceLock;

use regex_syntax::hir::{Hir, HirKind};

use super::line_regex::{LineRegex, within_line};
use super::nfa::InterruptibleNfa;
use crate::base::{Code, Result};
use crate::workspace::index::IndexQuery;

const MAX_BYTES: usize = 64 << 10;
/// The most steps that one call of the regex engine may take, which is a fraction of a second.
const MAX_UNINTERRUPTED_STEPS: usize = 32 << 20;
/// An everyday pattern, of at most this width, stays with the regex engine on lines of up to this
/// length, as in source maps. Its worst case is then seconds, and its usual one far quicker
/// than the interruptible matcher.
const EVERYDAY_WIDTH: usize = 64;
const EVERYDAY_LINE_BYTES: usize = 8 << 20;

pub(super) struct SearchPattern {
    pub regex: LineRegex,
    pub query: IndexQuery,
    /// Whether CRLF ends a line like LF. It does unless the pattern is looking for the CR.
    pub is_crlf: bool,
    /// The most text that the regex engine is given at once.
    pub bytes_per_step: usize,
    /// Whether it can match other characters than ASCII, which other encodings store otherwise.
    pub depends_on_encoding: bool,
    hir: Hir,
    nfa: OnceLock<Option<InterruptibleNfa>>,
}

impl SearchPattern {
    pub(super) fn new(given: &str, literal: bool, ignore_case: bool) -> Result<Self> {
        let invalid = |why: &str| Code::InvalidArguments.error(format!("Invalid pattern: {why}."));
        if given.len() > MAX_BYTES {
            return Err(invalid(&format!("it is longer than the limit of {MAX_BYTES} bytes")));
        }
        let regex = if literal { regex_syntax::escape(given) } else { given.to_owned() };
        let parse = |is_crlf| {
            let mut parser = regex_syntax::ParserBuilder::new();
            parser.utf8(false).multi_line(true).crlf(is_crlf).case_insensitive(ignore_case);
            parser.build().parse(&regex).map_err(|error| {
                let cause = error.to_string();
                let cause = cause.rsplit_once("error: ").map_or(&*cause, |(_, cause)| cause);
                invalid(&format!("{cause}. To search for this very text, set `literal`"))
            })
        };
        let (hir, is_crlf) = match within_line(parse(true)?, b"\r\n") {
            Some(hir) => (Some(hir), true),
            None => (within_line(parse(false)?, b"\n"), false),
        };
        let hir = hir.ok_or_else(|| {
            invalid("a match cannot span lines. Search for one line, with `context`")
        })?;
        let query = IndexQuery::of(&hir);
        let regex = LineRegex::new(&hir, is_crlf, &query.required_texts).map_err(|error| {
            match error.size_limit() {
                Some(most) => invalid(&format!("compiled regex exceeds size limit of {most}")),
                None => invalid(&error.to_string()),
            }
        })?;
        let width = if hir.properties().is_literal() { 1 } else { width(&hir) };
        Ok(Self {
            regex,
            query,
            is_crlf,
            bytes_per_step: (MAX_UNINTERRUPTED_STEPS / width).max(if width <= EVERYDAY_WIDTH {
                EVERYDAY_LINE_BYTES
            } else {
                1
            }),
            depends_on_encoding: !given.is_ascii() || !literal && given.contains(['.', '\\', '[']),
            hir,
            nfa: OnceLock::new(),
        })
    }

    pub(super) fn nfa(&self) -> Option<&InterruptibleNfa> {
        self.nfa.get_or_init(|| InterruptibleNfa::new(&self.hir)).as_ref()
    }

    pub(super) fn can_match_more_than(&self, bytes: usize) -> bool {
        self.hir.properties().maximum_len().is_none_or(|most| most > bytes)
    }
}

/// About how many steps the regex can take for each byte of text, at worst.
fn width(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Capture(group) => width(&group.sub),
        HirKind::Repetition(repeated) => width(&repeated.sub)
            .saturating_mul(repeated.max.unwrap_or(repeated.min).max(1) as usize),
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(width).fold(0, usize::saturating_add)
        }
    }
}
