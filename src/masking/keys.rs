//! Finds the bodies of private keys in PEM armour. The lines may be indented, quoted, numbered or
//! joined by `\n`, and either end may be missing. Armour with no body, as in source code, is no key.

use std::ops::Range;

use memchr::memmem;

/// A line of a body has at least this many characters, but for the last.
const FULL_LINE: usize = 40;
/// The most that may lie between two lines: PEM headers, or the prefix that `grep` adds.
const LARGEST_GAP: usize = 200;

/// The full lines of each private key in `text`.
pub(crate) fn private_key_lines(text: &str) -> impl Iterator<Item = &str> {
    let bodies = bodies(text.as_bytes()).into_iter().filter_map(|body| text.get(body));
    let words = bodies.flat_map(|body| body.split("\\n")).flat_map(str::split_whitespace);
    words.filter(|word| word.len() >= FULL_LINE)
}

pub(super) fn bodies(text: &[u8]) -> Vec<Range<usize>> {
    let (mut bodies, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(text, "PRIVATE KEY") {
        let before = &text[at.saturating_sub(32)..at];
        let Some(dashes) = memmem::rfind(before, b"----").filter(|_| at >= done) else { continue };
        let label = before[dashes + 4..].trim_ascii_start();
        let body = if label.starts_with(b"BEGIN") {
            bare_body(text, at).or_else(|| body_after(text, at))
        } else if label.starts_with(b"END") {
            body_before(text, done, at - before.len() + dashes)
        } else {
            None
        };
        done = body.as_ref().map_or(at, |body| body.end);
        bodies.extend(body);
    }
    bodies
}

/// The body after the label at `from`, however short its lines are, if nothing else lies between the
/// two lines of armour.
fn bare_body(text: &[u8], from: usize) -> Option<Range<usize>> {
    let skip =
        |from: usize, passes: &dyn Fn(usize) -> bool| (from..text.len()).find(|&at| !passes(at));
    let is_space = |at: usize| {
        text[at].is_ascii_whitespace()
            || text[at] == b'\\'
            || matches!(text[at - 1..=at], [b'\\', b'n' | b'r'])
    };
    let dashes = skip(from, &|at| text[at].is_ascii_uppercase() || text[at] == b' ')?;
    let after_armour = skip(dashes, &|at| text[at] == b'-')?;
    let start = skip(after_armour, &is_space)?;
    let end = skip(start, &|at| {
        is_space(at)
            || is_base64(&text[at])
            || b"-_".contains(&text[at]) && !text[at..].starts_with(b"--")
    })?;
    let body = start..(start..end).rfind(|&at| !is_space(at))? + 1;
    // A sentence may name both lines of armour.
    let is_sentence = text[after_armour..start] == *b" "
        && text[body.clone()].split(|&byte| byte == b' ').all(|word| word.len() < 16);
    (text[end..].starts_with(b"-----END") && !is_sentence).then_some(body)
}

fn body_after(text: &[u8], from: usize) -> Option<Range<usize>> {
    let (mut body, mut at, mut last_line) = (None::<Range<usize>>, from, from);
    while at < text.len() && at - last_line <= LARGEST_GAP {
        if text[at..].starts_with(b"----END") || text[at..].starts_with(b"---- END") {
            return body.map(|body| body.start..end_of_last_word(text, body.end, at));
        }
        if text[at..].starts_with(b"\\n") {
            at += 2;
            continue;
        }
        let length = text[at..].iter().take_while(|byte| is_base64(byte)).count();
        if length >= FULL_LINE {
            last_line = at + length;
            body = Some(body.map_or(at, |body| body.start)..last_line);
        }
        at += length.max(1);
    }
    // A key that is cut off, or still being written, may end in part of a line.
    let body = body?;
    let rest = text[body.end..].trim_ascii_start();
    let length = rest.iter().take_while(|byte| is_base64(byte)).count();
    let ends_here = length > 0 && b"-----END".starts_with(rest[length..].trim_ascii());
    Some(if ends_here { body.start..text.len() - rest.len() + length } else { body })
}

/// The body that ends at the armour at `end`, whose beginning was not printed.
fn body_before(text: &[u8], floor: usize, end: usize) -> Option<Range<usize>> {
    let (mut start, mut at) = (end, end);
    while at > floor && start - at <= LARGEST_GAP {
        let length = text[floor..at].iter().rev().take_while(|byte| is_base64(byte)).count();
        at -= length.max(1);
        if length >= FULL_LINE {
            start = at;
        }
    }
    (start < end).then(|| start..end_of_last_word(text, start, end))
}

fn end_of_last_word(text: &[u8], from: usize, to: usize) -> usize {
    let last = (from..to).rfind(|&at| is_base64(&text[at]) && !text[..=at].ends_with(b"\\n"));
    last.map_or(from, |at| at + 1)
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
