//! A regex whose matches lie within one line.
//!
//! ripgrep's own matcher always tries to build a whole DFA, which for a pattern with `\w` takes
//! several times as long as an indexed search.

use std::collections::BTreeSet;

use grep_matcher::{LineMatchKind, LineTerminator, Match};
use regex_automata::Input;
use regex_automata::meta::{BuildError, Regex};
use regex_syntax::hir::{
    Capture, Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind,
    Repetition,
};

use crate::base::limits::MIB;

/// More texts than this are found no faster than the regex itself.
const MAX_REQUIRED_TEXTS: usize = 64;

#[derive(Clone)]
pub(super) struct LineRegex {
    regex: Regex,
    /// Finds the lines that are worth giving to a regex which is slow on whole files.
    required_texts: Option<Regex>,
    /// `None` if it must be given one line at a time, since it has `\A` or `\z`.
    pub line_terminator: Option<LineTerminator>,
}

impl LineRegex {
    /// `hir` comes from [`within_line`]. Each match holds one of `required_texts`, in any case.
    pub(super) fn new(
        hir: &Hir,
        is_crlf: bool,
        required_texts: &BTreeSet<Vec<u8>>,
    ) -> Result<Self, Box<BuildError>> {
        let (regex, assertions) = (compile(hir)?, hir.properties().look_set());
        // The quick engines give up on a Unicode word boundary at the first byte beyond ASCII.
        let has_word_boundary = assertions.contains_word_unicode();
        let least_length = if has_word_boundary { 1 } else { 3 };
        let is_helped = (has_word_boundary || !regex.is_accelerated())
            && (1..=MAX_REQUIRED_TEXTS).contains(&required_texts.len())
            && required_texts.iter().all(|text| text.len() >= least_length);
        let texts = || Hir::alternation(required_texts.iter().map(|it| in_any_case(it)).collect());
        let ending = if is_crlf { LineTerminator::crlf() } else { LineTerminator::byte(b'\n') };
        Ok(Self {
            regex,
            required_texts: is_helped.then(|| compile(&texts())).transpose()?,
            line_terminator: Some(ending).filter(|_| !assertions.contains_anchor_haystack()),
        })
    }

    pub(super) fn find_at(&self, line: &[u8], at: usize) -> Option<Match> {
        let found = self.regex.find(Input::new(line).range(at..))?;
        Some(Match::new(found.start(), found.end()))
    }

    /// A place in the first of `lines` that matches, or that may.
    pub(super) fn find_candidate_line(&self, lines: &[u8]) -> Option<LineMatchKind> {
        let end_of = |regex: &Regex| Some(regex.search_half(&Input::new(lines))?.offset());
        match &self.required_texts {
            Some(texts) => end_of(texts).map(LineMatchKind::Candidate),
            None => end_of(&self.regex).map(LineMatchKind::Confirmed),
        }
    }
}

/// `hir` with none of the bytes of `ending` left in its classes, or `None` if it asks for one.
pub(super) fn within_line(hir: Hir, ending: &[u8]) -> Option<Hir> {
    let inner = |sub: Box<Hir>| within_line(*sub, ending).map(Box::new);
    let each = |parts: Vec<Hir>| {
        parts.into_iter().map(|part| within_line(part, ending)).collect::<Option<Vec<_>>>()
    };
    Some(match hir.into_kind() {
        HirKind::Empty => Hir::empty(),
        HirKind::Look(assertion) => Hir::look(assertion),
        HirKind::Literal(text) if text.0.iter().any(|byte| ending.contains(byte)) => return None,
        HirKind::Literal(text) => Hir::literal(text.0),
        HirKind::Class(class) if class.is_empty() => Hir::fail(),
        HirKind::Class(class) => {
            Hir::class(Some(without(class, ending)).filter(|it| !it.is_empty())?)
        }
        HirKind::Repetition(it) => Hir::repetition(Repetition { sub: inner(it.sub)?, ..it }),
        HirKind::Capture(it) => Hir::capture(Capture { sub: inner(it.sub)?, ..it }),
        HirKind::Concat(parts) => Hir::concat(each(parts)?),
        HirKind::Alternation(choices) => Hir::alternation(each(choices)?),
    })
}

fn without(mut class: Class, bytes: &[u8]) -> Class {
    match &mut class {
        Class::Unicode(class) => class.difference(&ClassUnicode::new(
            bytes.iter().map(|&byte| ClassUnicodeRange::new(byte.into(), byte.into())),
        )),
        Class::Bytes(class) => class.difference(&one_of(bytes)),
    }
    class
}

fn one_of(bytes: &[u8]) -> ClassBytes {
    ClassBytes::new(bytes.iter().map(|&byte| ClassBytesRange::new(byte, byte)))
}

fn in_any_case(lower: &[u8]) -> Hir {
    let cases = |&byte: &u8| Hir::class(Class::Bytes(one_of(&[byte, byte.to_ascii_uppercase()])));
    Hir::concat(lower.iter().map(cases).collect())
}

fn compile(hir: &Hir) -> Result<Regex, Box<BuildError>> {
    let config = Regex::config()
        .dfa(false)
        .utf8_empty(false)
        .nfa_size_limit(Some(32 * MIB))
        .hybrid_cache_capacity(16 * MIB);
    Ok(Regex::builder().configure(config).build_from_hir(hir)?)
}
