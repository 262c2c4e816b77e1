//! One word of a command: its text if that is known, and otherwise what is known of it.

use std::borrow::Cow;

use brush_parser::word::{Parameter, ParameterExpr, WordPiece, WordPieceWithSource};

use super::flatten::{Expansion, ExpansionKind};
use super::grammar;
use crate::config::{fold, is_name};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    /// Without its quoting. An expansion stays as it was written.
    pub text: String,
    computed: Option<Computed>,
}

/// What holds for every word that an expansion gives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Computed {
    prefix: String,
    suffix: String,
    is_single: bool,
    is_number: bool,
}

impl Word {
    pub(crate) fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), computed: None }
    }

    /// Any number of words, of any text.
    pub(super) fn unknown(text: impl Into<String>) -> Self {
        Self { text: text.into(), computed: Some(Computed::default()) }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.computed.is_none()
    }

    pub(crate) fn as_known(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|_| self.is_known())
    }

    pub(crate) fn is_single(&self) -> bool {
        self.computed.as_ref().is_none_or(|computed| computed.is_single)
    }

    pub(super) fn is_number(&self) -> bool {
        self.computed
            .as_ref()
            .map_or(self.text.parse::<i64>().is_ok(), |computed| computed.is_number)
    }

    /// The name in `NAME=value`, if this is certain to be one word of that form.
    pub(super) fn assigned_name(&self) -> Option<&str> {
        let known = self.computed.as_ref().map_or(&self.text, |computed| &computed.prefix);
        Some(known.split_once('=')?.0).filter(|name| is_name(name) && self.is_single())
    }

    /// Whether it may turn out to be `text`, letter case and composition aside.
    pub(crate) fn could_be(&self, text: &str) -> bool {
        let text = fold(text);
        match &self.computed {
            None => fold(&self.text) == text,
            Some(Computed { is_number: true, .. }) => text.parse::<u64>().is_ok(),
            Some(Computed { prefix, suffix, .. }) => {
                text.starts_with(&fold(prefix)) && text.ends_with(&fold(suffix))
            }
        }
    }

    pub(super) fn shown(&self) -> Cow<'_, str> {
        let needs_quotes = self.text.is_empty() || self.text.contains(char::is_whitespace);
        match shlex::try_quote(&self.text) {
            Ok(quoted) if needs_quotes && self.is_known() => quoted,
            _ => Cow::Borrowed(&self.text),
        }
    }
}

/// A word, with what else reading it found.
pub(super) struct ReadWord {
    pub word: Word,
    /// Indices of the line's expansions.
    pub expansions: Vec<usize>,
    pub has_braces: bool,
}

/// Reads a word of flat text.
pub(super) fn read(written: &str, expansions: &[Expansion]) -> ReadWord {
    let mut reader = WordReader { all: expansions, ..WordReader::default() };
    if !written.contains(['\'', '"', '\\', '$']) {
        reader.push(written, false);
    } else if let Ok(pieces) = brush_parser::word::parse(written, &grammar::options()) {
        reader.pieces(&pieces, false);
    } else {
        reader.push_computed(written, true);
    }
    reader.finish()
}

#[derive(Default)]
struct WordReader<'a> {
    all: &'a [Expansion],
    used: Vec<usize>,
    text: String,
    /// One byte for each of `text`: the same if it is unquoted, `QUOTED` or `COMPUTED` if not.
    mask: Vec<u8>,
    splits: bool,
}

const QUOTED: u8 = b' ';
const COMPUTED: u8 = b'$';

impl WordReader<'_> {
    fn pieces(&mut self, pieces: &[WordPieceWithSource], is_quoted: bool) {
        for WordPieceWithSource { piece, .. } in pieces {
            match piece {
                WordPiece::Text(text) => self.push(text, is_quoted),
                WordPiece::SingleQuotedText(text) => self.push(text, true),
                WordPiece::EscapeSequence(text) => self.push(&text[1..], true),
                WordPiece::DoubleQuotedSequence(inner) => self.pieces(inner, true),
                WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                    parameter: Parameter::Positional(number),
                    ..
                }) if (1..=self.all.len()).contains(&(*number as usize)) => {
                    let index = *number as usize - 1;
                    let Expansion { written, kind } = &self.all[index];
                    let splits = match kind {
                        ExpansionKind::Number => false,
                        ExpansionKind::List => true,
                        _ => !is_quoted,
                    };
                    self.used.push(index);
                    self.push_computed(written, splits);
                }
                _ => self.push_computed("…", true),
            }
        }
    }

    fn push(&mut self, text: &str, is_quoted: bool) {
        self.text.push_str(text);
        self.mask.extend(text.bytes().map(|byte| if is_quoted { QUOTED } else { byte }));
    }

    fn push_computed(&mut self, written: &str, splits: bool) {
        self.text.push_str(written);
        self.mask.resize(self.text.len(), COMPUTED);
        self.splits |= splits;
    }

    fn finish(self) -> ReadWord {
        let Self { all, used, text, mask, splits } = self;
        let has_braces = mask.iter().position(|&byte| byte == b'{').is_some_and(|open| {
            let close = mask.iter().rposition(|&byte| byte == b'}').unwrap_or(open).max(open);
            let inside = &mask[open..close];
            inside.contains(&b',') || inside.windows(2).any(|pair| pair == b"..")
        });
        let has_glob = text != "[" && mask.iter().any(|byte| b"*?[".contains(byte));
        let is_assignment = text.split_once('=').is_some_and(|(name, _)| is_name(name));
        let has_tilde = mask.starts_with(b"~")
            || (is_assignment && mask.windows(2).any(|pair| matches!(pair, b"=~" | b":~")));

        let is_special = |byte: &u8| b"$*?[]{}~".contains(byte);
        let computed = if splits {
            Some(Computed::default())
        } else if has_braces || has_glob || has_tilde || mask.contains(&COMPUTED) {
            let first = mask.iter().position(is_special).unwrap_or(0);
            let last = mask.iter().rposition(is_special).filter(|_| !has_tilde);
            Some(Computed {
                prefix: text[..first].to_owned(),
                suffix: last.map_or("", |last| &text[last + 1..]).to_owned(),
                is_single: !has_braces && !has_glob,
                is_number: matches!(used[..], [index] if matches!(all[index].kind, ExpansionKind::Number) && all[index].written == text),
            })
        } else {
            None
        };
        ReadWord { word: Word { text, computed }, expansions: used, has_braces }
    }
}
