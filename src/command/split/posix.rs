//! Finds POSIX shell syntax in a line. When in doubt it is syntax: that only means asking.

use super::Scan;
use crate::config::is_name;

pub(super) const BUILTINS: &str = ". : alias cd command eval exec exit export hash read readonly set source time trap type ulimit umask unset wait";
const RESERVED: &str =
    "! { } [[ case do done elif else esac fi for function if select then until while";

/// What the scanner is inside of.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    DoubleQuotes,
    Parentheses,
    Backticks,
}

pub(super) fn scan(line: &str) -> Scan {
    let mut scan = Scan::default();
    let mut within = Vec::new();
    // Where the last unquoted `{` is, and whether a `,` or `..` has followed it.
    let mut brace: Option<(usize, bool)> = None;
    let mut characters = line.char_indices().peekable();
    while let Some((at, c)) = characters.next() {
        let next = characters.peek().map(|&(_, next)| next);
        let is_quoted = within.last() == Some(&Within::DoubleQuotes);
        match c {
            '\\' => match characters.next() {
                None => scan.is_unclosed = true,
                Some((_, '\n')) => scan.needs_shell |= !is_quoted,
                Some((next_at, next)) => {
                    let word = scan.word(at..next_at);
                    word.text.extend((is_quoted && !"$`\"\\".contains(next)).then_some('\\'));
                    scan.push(next_at, next);
                }
            },
            '"' => {
                scan.word(at..at + 1);
                toggle(&mut within, Within::DoubleQuotes);
            }
            '`' => {
                substitution(&mut scan, line, at);
                toggle(&mut within, Within::Backticks);
            }
            '$' if next == Some('(') => {
                characters.next();
                substitution(&mut scan, line, at);
                within.push(Within::Parentheses);
            }
            '$' if next.is_some_and(|next| starts_expansion(next, is_quoted)) => {
                scan.push_expanding(at, c)
            }
            _ if is_quoted => scan.push(at, c),
            '\'' => {
                let length = line[at + 1..].find('\'');
                scan.is_unclosed |= length.is_none();
                let end = length.map_or(line.len(), |length| at + 1 + length);
                scan.word(at..line.len().min(end + 1)).text.push_str(&line[at + 1..end]);
                while characters.next_if(|&(at, _)| at <= end).is_some() {}
            }
            ' ' | '\t' => scan.is_in_word = false,
            '#' if !scan.is_in_word => {
                scan.needs_shell = true;
                while characters.next_if(|&(_, c)| c != '\n').is_some() {}
            }
            '|' | '&' | ';' | '<' | '>' | '(' | ')' | '\n' => {
                match c {
                    '(' => within.push(Within::Parentheses),
                    ')' => drop(within.pop_if(|within| *within == Within::Parentheses)),
                    '<' if next == Some('<') => drop(scan.data_from.get_or_insert(at)),
                    _ => {}
                }
                scan.operator(&line[..at], c);
            }
            '*' | '?' | '[' => scan.push_expanding(at, c),
            '~' if !scan.is_in_word => scan.push_expanding(at, c),
            '}' if brace.is_some_and(|(open, is_list)| {
                is_list && scan.word(at..at + 1).span.start <= open
            }) =>
            {
                scan.push_expanding(at, c)
            }
            _ => {
                match (c, &mut brace) {
                    ('{', Some((open, _))) if scan.word(at..at + 1).span.start <= *open => {}
                    ('{', _) => brace = Some((at, false)),
                    (',', Some((_, is_list))) => *is_list = true,
                    ('.', Some((_, is_list))) => *is_list |= next == Some('.'),
                    _ => {}
                }
                scan.push(at, c);
            }
        }
    }
    // The quotes in a here-document are data, and need not pair up.
    scan.is_unclosed =
        (scan.is_unclosed || within.contains(&Within::DoubleQuotes)) && scan.data_from.is_none();
    scan.needs_shell |= scan.words.first().is_some_and(|first| {
        let written = &line[first.span.clone()];
        let is_assignment =
            written.split_once('=').is_some_and(|(name, _)| is_name(name.trim_end_matches('+')));
        is_assignment || RESERVED.split(' ').any(|reserved| reserved == written)
    });
    scan
}

/// The edge of a command substitution, which cuts a word in two.
fn substitution(scan: &mut Scan, line: &str, at: usize) {
    if scan.is_in_word {
        scan.word(at..at).is_literal = false;
    }
    scan.operator(&line[..at], '(');
}

fn toggle(within: &mut Vec<Within>, pair: Within) {
    if within.pop_if(|innermost| *innermost == pair).is_none() {
        within.push(pair);
    }
}

/// A `$` before anything else, as at the end of a regular expression, is only a dollar sign.
fn starts_expansion(next: char, is_quoted: bool) -> bool {
    next.is_alphanumeric()
        || "_{[@*#?-$!\\".contains(next)
        || (!is_quoted && matches!(next, '\'' | '"'))
}
