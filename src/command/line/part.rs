//! One thing that a command does, as far as its text tells.

use std::path::PathBuf;

use super::word::Word;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub kind: PartKind,
    /// The program and its arguments, or the syntax that the part stands for.
    pub words: Vec<Word>,
    /// The names of the variables that the line sets for it.
    pub variables: Vec<String>,
    /// Where it may run, from the line's own directory; first, where it does if every `cd` works.
    /// Empty if that cannot be known.
    pub directories: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PartKind {
    Program,
    /// A program whose job is to start others, such as `timeout` or `sh -c`.
    Wrapper {
        inner: Vec<Part>,
        is_shell: bool,
    },
    /// A built-in that starts nothing, or an assignment.
    Harmless,
    ChangeDirectory(PathBuf),
    /// A redirection to this file, or to one whose name is computed.
    Write(Option<PathBuf>),
    /// Why what it runs cannot be known beforehand.
    Unknown(&'static str),
    /// What looks like a command in unknown syntax. Only deny and confirm rules apply to it.
    Guess,
}

impl Part {
    pub(crate) fn new(kind: PartKind, words: Vec<Word>) -> Self {
        Self { kind, words, variables: Vec::new(), directories: Vec::new() }
    }

    /// As a person would type it. Not escaped for a terminal.
    pub(crate) fn text(&self) -> String {
        self.words.iter().map(Word::shown).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn argv(&self) -> Vec<String> {
        self.words.iter().map(|word| word.text.clone()).collect()
    }
}
