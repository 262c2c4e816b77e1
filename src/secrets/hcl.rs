//! Reads Terraform's variables and settings as a document. It passes over what it does not know.

use serde_json::{Map, Value};

/// What is nested deeper is read as part of what holds it.
const DEEPEST: usize = 32;

pub(super) fn parse(mut text: &str) -> Value {
    group(&mut text, 0)
}

/// Takes what comes before a closing bracket off `rest`: the values that have keys, or else all.
fn group(rest: &mut &str, depth: usize) -> Value {
    let (mut fields, mut items, mut key) = (Map::new(), Vec::new(), None);
    while let Some(first) = rest.chars().next() {
        let after_first = &rest[first.len_utf8()..];
        let value = match first {
            '#' | '/' if first == '#' || after_first.starts_with('/') => {
                *rest = rest.split_once('\n').map_or("", |(_, after)| after);
                continue;
            }
            '[' | '{' if depth < DEEPEST => {
                *rest = after_first;
                group(rest, depth + 1)
            }
            '<' if after_first.starts_with('<') => heredoc(rest).into(),
            '"' => quoted(rest).into(),
            _ if is_in_word(first) => {
                let word;
                (word, *rest) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
                word.into()
            }
            _ => {
                *rest = after_first;
                match first {
                    ']' | '}' if depth > 0 => break,
                    '=' | ':' => key = items.pop(),
                    '\n' => key = None,
                    _ => {}
                }
                continue;
            }
        };
        match key.take() {
            Some(Value::String(key)) => drop(fields.insert(key, value)),
            _ => items.push(value),
        }
    }
    if fields.is_empty() { items.into() } else { fields.into() }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.')
}

/// Takes the string that `rest` starts with, which ends with its line at the latest.
fn quoted(rest: &mut &str) -> String {
    let mut is_escaped = false;
    let is_end = |character| {
        let was_escaped = is_escaped;
        is_escaped = character == '\\' && !was_escaped;
        character == '\n' || character == '"' && !was_escaped
    };
    let (written, after) = rest[1..].split_once(is_end).unwrap_or((&rest[1..], ""));
    *rest = after;
    serde_json::from_str(&format!("\"{written}\"")).unwrap_or_else(|_| written.to_owned())
}

/// Takes the `<<END` that `rest` starts with, and gives the lines up to `END`.
fn heredoc(rest: &mut &str) -> String {
    let mut lines = rest.split_inclusive('\n').inspect(|line| *rest = &rest[line.len()..]);
    let end = lines.next().unwrap_or_default().trim_start_matches(['<', '-']).trim();
    lines.take_while(|line| line.trim() != end).collect::<String>().trim().to_owned()
}
