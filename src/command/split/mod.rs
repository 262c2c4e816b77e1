//! Splits a command string, once. Either it is a plain argv, exactly the one that the target's
//! shell would make of it, or it needs that shell.

#[cfg(test)]
mod tests;
mod windows;

use std::borrow::Cow;
use std::ops::Range;

use super::line::{self, ParsedLine};
use crate::base::{Code, Platform, Result};
use crate::config::Mappings;
pub(crate) use windows::quote as quote_for_windows;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Split {
    /// Never empty.
    Argv(Vec<String>),
    Shell,
}

pub(crate) fn split(text: &str, platform: Platform) -> Result<Split> {
    if platform != Platform::Windows {
        return split_parsed(text, &line::parse(text));
    }
    let scan = windows::scan(text);
    if scan.is_unclosed {
        return Err(Code::InvalidArguments.error(
            "The command has an unclosed quote. Close it; a backslash just before a closing quote must be doubled.",
        ));
    }
    require_words(text, !scan.words.is_empty())?;
    Ok(if scan.needs_shell {
        Split::Shell
    } else {
        Split::Argv(scan.words.into_iter().map(|word| word.text).collect())
    })
}

pub(super) fn split_parsed(text: &str, parsed: &ParsedLine) -> Result<Split> {
    if let Some(fault) = &parsed.fault {
        return Err(fault.clone());
    }
    require_words(text, !parsed.word_spans.is_empty() || !parsed.parts.is_empty())?;
    Ok(parsed.argv.clone().map_or(Split::Shell, Split::Argv))
}

fn require_words(text: &str, has_words: bool) -> Result<()> {
    if has_words && !text.trim().is_empty() {
        return Ok(());
    }
    Err(Code::InvalidArguments.error("The command is empty. Name a program to run."))
}

/// The commands in a Windows shell line, each as its words with the quoting taken off.
pub(crate) fn windows_commands(text: &str) -> Vec<Vec<String>> {
    let mut commands: Vec<Vec<String>> = Vec::new();
    for word in windows::scan(text).words {
        match commands.last_mut() {
            Some(command) if !word.starts_command => command.push(word.text),
            _ => commands.push(vec![word.text]),
        }
    }
    commands
}

/// Each word's place, its text without quoting, and whether the shell would pass that as it is.
fn words_in(text: &str, platform: Platform) -> Vec<(Range<usize>, String, bool)> {
    if platform == Platform::Windows {
        let words = windows::scan(text).words.into_iter();
        return words.map(|word| (word.span, word.text, word.is_literal)).collect();
    }
    let mut spans = line::parse(text).word_spans;
    spans.sort_by_key(|span| span.start);
    let word = |span: Range<usize>| {
        let [unquoted] = <[String; 1]>::try_from(shlex::split(&text[span.clone()])?).ok()?;
        let is_literal = !unquoted.contains(['$', '*', '?', '[', '{', '~']);
        Some((span, unquoted, is_literal))
    };
    spans.into_iter().filter_map(word).collect()
}

/// Applies path mappings to the words of a shell line and leaves every other byte as it is.
pub(super) fn map_words(line: &str, platform: Platform, mappings: &Mappings) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for (span, text, is_literal) in words_in(line, platform) {
        let Cow::Owned(mapped) = mappings.map_argument(&text) else {
            continue;
        };
        let written = &line[span.clone()];
        let replacement = if written == text {
            // Only what changed is quoted, so that a glob stays a glob and an assignment an assignment.
            let start = common_length(written.chars(), mapped.chars());
            let end = common_length(written[start..].chars().rev(), mapped[start..].chars().rev());
            let changed = &mapped[start..mapped.len() - end];
            let changed = if changed.is_empty() { "".into() } else { quote(changed, platform) };
            [&mapped[..start], &changed, &mapped[mapped.len() - end..]].concat()
        } else if is_literal {
            quote(&mapped, platform).into_owned()
        } else {
            continue;
        };
        out.extend([&line[copied..span.start], &replacement]);
        copied = span.end;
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
        _ => line::is_only_a_builtin(word),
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
