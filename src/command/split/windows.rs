//! Splits a line as the Windows C runtime does, where a backslash is special only before a quote,
//! and finds what `cmd.exe` or PowerShell would treat as syntax.

use std::ops::Range;

pub(super) const BUILTINS: &str = "assoc call cd chdir cls copy date del dir echo erase exit for if md mkdir mklink move popd pushd rd ren rename rmdir set start time type ver vol";

pub(super) fn scan(line: &str) -> WindowsScan {
    let mut scan = WindowsScan::default();
    let mut is_quoted = false;
    let mut characters = line.char_indices().peekable();
    while let Some((at, c)) = characters.next() {
        let rest = &line[at + c.len_utf8()..];
        match c {
            '\\' => {
                let mut count = 1;
                while characters.next_if(|&(_, c)| c == '\\').is_some() {
                    count += 1;
                }
                let is_before_quote = line[at + count..].starts_with('"');
                scan.word(at..at + count).text.push_str(&r"\".repeat(if is_before_quote {
                    count / 2
                } else {
                    count
                }));
                if is_before_quote && count % 2 == 1 {
                    characters.next();
                    scan.push(at + count, '"');
                }
            }
            '"' if is_quoted && rest.starts_with('"') => {
                characters.next();
                scan.push(at + 1, '"');
            }
            '"' => {
                scan.word(at..at + 1);
                is_quoted = !is_quoted;
            }
            '%' if starts_variable(rest) => scan.push_expanding(at, c),
            _ if is_quoted => scan.push(at, c),
            ' ' | '\t' => scan.is_in_word = false,
            '|' | '&' | ';' | '<' | '>' | '(' | ')' | '\n' | '\r' => scan.operator(&line[..at], c),
            // The escape characters of the two shells; `pub^lish` is still `publish`.
            '^' | '`' => {
                scan.word(at..at + 1).is_literal = false;
                scan.needs_shell = true;
            }
            '*' | '?' => scan.push_expanding(at, c),
            '$' if rest.starts_with(|next: char| next.is_alphabetic() || "_{".contains(next)) => {
                scan.push_expanding(at, c)
            }
            _ => scan.push(at, c),
        }
    }
    scan.is_unclosed = is_quoted;
    scan
}

/// Whether the text after a `%` makes it `%NAME%` or `%NAME:…%`, which quotes do not stop.
fn starts_variable(rest: &str) -> bool {
    let after = rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_()".contains(c));
    rest.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && (after.starts_with('%') || (after.starts_with(':') && after.contains('%')))
}

/// The word in quotes, as the C runtime reads it back.
pub(crate) fn quote(word: &str) -> String {
    let (mut quoted, mut backslashes) = (String::from('"'), 0);
    for c in word.chars() {
        if c == '"' {
            quoted.push_str(&r"\".repeat(backslashes + 1));
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        quoted.push(c);
    }
    quoted + &r"\".repeat(backslashes) + "\""
}

/// What one pass over a line found.
#[derive(Default)]
pub(super) struct WindowsScan {
    pub words: Vec<ScannedWord>,
    pub needs_shell: bool,
    pub is_unclosed: bool,
    is_in_word: bool,
    is_in_command: bool,
}

pub(super) struct ScannedWord {
    /// Without its quoting.
    pub text: String,
    pub span: Range<usize>,
    pub starts_command: bool,
    /// Whether the shell would pass `text` as it is.
    pub is_literal: bool,
}

impl WindowsScan {
    /// The word that the bytes in `span` belong to, begun if need be.
    fn word(&mut self, span: Range<usize>) -> &mut ScannedWord {
        if !self.is_in_word {
            self.words.push(ScannedWord {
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
