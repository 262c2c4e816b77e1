//! Splits a command string, once. Either it is a plain argv, exactly the one that the target's
//! shell would make of it, or it needs that shell, and then a person.

mod posix;
#[cfg(test)]
mod tests;
mod windows;

use std::borrow::Cow;
use std::ops::Range;

use crate::base::{Code, Platform, Result};
use crate::config::Mappings;
pub(crate) use windows::quote as quote_for_windows;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Split {
    /// Never empty.
    Argv(Vec<String>),
    Shell,
}

pub(crate) fn split(line: &str, platform: Platform) -> Result<Split> {
    let refuse = |message: &str| Err(Code::InvalidArguments.error(message));
    let scan = scan(line, platform);
    if scan.is_unclosed {
        return refuse(match platform {
            Platform::Windows => {
                r#"The command has an unclosed quote. Close it; a backslash just before a closing quote must be doubled."#
            }
            _ => {
                "The command has an unclosed quote or ends in a backslash. Close the quote, or escape it."
            }
        });
    }
    if scan.words.is_empty() || line.trim().is_empty() {
        return refuse("The command is empty. Name a program to run.");
    }
    Ok(match platform {
        _ if scan.needs_shell => Split::Shell,
        Platform::Windows => Split::Argv(scan.words.into_iter().map(|word| word.text).collect()),
        _ => shlex::split(line).filter(|argv| !argv.is_empty()).map_or(Split::Shell, Split::Argv),
    })
}

/// The commands in a shell line, each as its words with the quoting taken off. Nothing is expanded,
/// so this serves guard rails and no more.
pub(super) fn commands(line: &str, platform: Platform) -> Vec<Vec<String>> {
    let mut commands: Vec<Vec<String>> = Vec::new();
    for word in scan(line, platform).words {
        match commands.last_mut() {
            Some(command) if !word.starts_command => command.push(word.text),
            _ => commands.push(vec![word.text]),
        }
    }
    commands
}

/// Applies path mappings to the words of a shell line and leaves every other byte as it is.
pub(super) fn map_words(line: &str, platform: Platform, mappings: &Mappings) -> String {
    let scan = scan(line, platform);
    let (mut out, mut copied) = (String::new(), 0);
    for word in
        scan.words.iter().take_while(|word| word.span.end <= scan.data_from.unwrap_or(line.len()))
    {
        let Cow::Owned(mapped) = mappings.map_argument(&word.text) else {
            continue;
        };
        let written = &line[word.span.clone()];
        let replacement = if written == word.text {
            // Only what changed is quoted, so that a glob stays a glob and an assignment an assignment.
            let start = common_length(written.chars(), mapped.chars());
            let end = common_length(written[start..].chars().rev(), mapped[start..].chars().rev());
            let changed =
                Some(&mapped[start..mapped.len() - end]).filter(|changed| !changed.is_empty());
            [
                &mapped[..start],
                &changed.map(|changed| quote(changed, platform)).unwrap_or_default(),
                &mapped[mapped.len() - end..],
            ]
            .concat()
        } else if word.is_literal {
            quote(&mapped, platform).into_owned()
        } else {
            continue;
        };
        out.extend([&line[copied..word.span.start], &replacement]);
        copied = word.span.end;
    }
    out + &line[copied..]
}

/// Words as a line that splits back into them.
pub(crate) fn join<'a>(words: impl IntoIterator<Item = &'a String>, platform: Platform) -> String {
    words.into_iter().map(|word| quote(word, platform)).collect::<Vec<_>>().join(" ")
}

/// Whether the shell has a command of its own by this name.
pub(super) fn is_builtin(word: &str, platform: Platform) -> bool {
    match platform {
        Platform::Windows => {
            windows::BUILTINS.split(' ').any(|name| name.eq_ignore_ascii_case(word))
        }
        _ => posix::BUILTINS.split(' ').any(|name| name == word),
    }
}

fn quote(word: &str, platform: Platform) -> Cow<'_, str> {
    let is_plain = |c: char| {
        c.is_alphanumeric()
            || "-_./:=+@,".contains(c)
            || (c == '\\' && platform == Platform::Windows)
    };
    match platform {
        _ if !word.is_empty() && word.chars().all(is_plain) => word.into(),
        Platform::Windows => quote_for_windows(word).into(),
        _ => shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or(word.into()),
    }
}

fn common_length(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

fn scan(line: &str, platform: Platform) -> Scan {
    if platform == Platform::Windows { windows::scan(line) } else { posix::scan(line) }
}

/// What one pass over a line found. The two dialects fill it in through the methods below.
#[derive(Default)]
struct Scan {
    words: Vec<Word>,
    needs_shell: bool,
    is_unclosed: bool,
    /// Where a here-document starts; what follows may be data, not words.
    data_from: Option<usize>,
    is_in_word: bool,
    is_in_command: bool,
}

struct Word {
    /// Without its quoting.
    text: String,
    span: Range<usize>,
    starts_command: bool,
    /// Whether the shell would pass `text` as it is.
    is_literal: bool,
}

impl Scan {
    /// The word that the bytes in `span` belong to, begun if need be.
    fn word(&mut self, span: Range<usize>) -> &mut Word {
        if !self.is_in_word {
            self.words.push(Word {
                text: String::new(),
                span: span.clone(),
                starts_command: !self.is_in_command,
                is_literal: true,
            });
            (self.is_in_word, self.is_in_command) = (true, true);
        }
        let last = self.words.len() - 1;
        self.words[last].span.end = span.end;
        &mut self.words[last]
    }

    fn push(&mut self, at: usize, c: char) {
        self.word(at..at + c.len_utf8()).text.push(c);
    }

    /// A character that makes the shell expand its word.
    fn push_expanding(&mut self, at: usize, c: char) {
        self.push(at, c);
        self.word(at..at + c.len_utf8()).is_literal = false;
        self.needs_shell = true;
    }

    /// An operator, given with the text before it. All but redirections end a command.
    fn operator(&mut self, before: &str, c: char) {
        let is_redirection = matches!(c, '<' | '>') || (c == '&' && before.ends_with(['<', '>']));
        self.is_in_command &= is_redirection;
        self.is_in_word = false;
        self.needs_shell = true;
    }
}
