//! Replaces exact text. LF and CRLF match each other and nothing else is forgiven; every byte
//! outside a match, and every line ending that a match keeps, stays as it is.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memmem, memrchr};

use super::align::differences;
use super::decoded_file::{DecodedFile, lines, split_ending};
use super::{disk, nearest};
use crate::base::{Code, Result, ToolError};
use crate::workspace::text::count_newlines;

pub(crate) struct Replacement {
    pub old_text: String,
    pub new_text: String,
    /// Whether to replace every match, rather than the only one.
    pub all: bool,
}

/// The text of `document` after the replacement.
pub(super) fn replace(document: &DecodedFile, replacement: &Replacement) -> Result<Vec<u8>> {
    let &Replacement { old_text: ref old, new_text: ref new, all } = replacement;
    let text = &*document.text;
    let (old, new) = match document.without_bom(old) {
        bare if bare.len() < old.len() => (bare, document.without_bom(new)),
        _ => (&**old, &**new),
    };
    document.check_holds(new)?;
    let (old_lf, new_lf) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    let haystack = Haystack::new(text, old.contains('\n') || new.contains('\n'));
    let count = haystack.count(&old_lf, all);
    if count == 0 {
        return Err(no_match(document, &haystack, &old_lf, &new_lf));
    }
    if haystack.is_inserted_already(&old_lf, &new_lf) {
        return Err(Code::AlreadyApplied.error(format!(
            "{} has new_text already, on {}, so this would insert the same text twice. If that is \
             meant, put the existing copy in old_text too.",
            document.path,
            haystack.places(&new_lf)
        )));
    }
    if count > 1 && !all {
        return Err(Code::AmbiguousMatch.error(format!(
            "old_text matches more than once in {}, on {}. Add surrounding text until it matches \
             once, or set `all`.",
            document.path,
            haystack.places(&old_lf)
        )));
    }
    // Refuse a result that is far too large before building it. No encoding shrinks text by more
    // than three times.
    let size =
        (haystack.text.len() - count * old_lf.len()) as u64 + count as u64 * new_lf.len() as u64;
    disk::check_size(document.path, size / 3).or_else(|_| disk::check_size(document.path, size))?;

    // A file with no line ending yet takes those that were sent.
    let new = if memchr(b'\n', text).is_some() { &new_lf } else { new };
    let (mut out, mut copied) = (Vec::with_capacity(size as usize + haystack.crlf.len()), 0);
    let mut endings = Endings { text, next: memchr(b'\n', text) };
    for start in memmem::find_iter(&haystack.text, &old_lf) {
        let found = haystack.in_file(start..start + old_lf.len());
        document.check_boundary(found.start)?;
        out.extend_from_slice(&text[copied..found.start]);
        copied = found.end;
        if haystack.crlf.is_empty() {
            out.extend_from_slice(new.as_bytes());
        } else {
            let ending = endings.of_line_at(found.end - 1);
            push_with_endings(&mut out, &text[found], new.as_bytes(), ending);
        }
    }
    out.extend_from_slice(&text[copied..]);
    Ok(out)
}

/// The text to search, with CRLF turned into LF.
struct Haystack<'a> {
    text: Cow<'a, [u8]>,
    /// Where `text` has an LF that stands for a CRLF.
    crlf: Vec<usize>,
}

impl<'a> Haystack<'a> {
    fn new(original: &'a [u8], endings_matter: bool) -> Self {
        let (mut text, mut crlf, mut copied) = (Vec::new(), Vec::new(), 0);
        for at in memmem::find_iter(if endings_matter { original } else { b"" }, b"\r\n") {
            text.extend_from_slice(&original[copied..at]);
            crlf.push(text.len());
            copied = at + 1;
        }
        if crlf.is_empty() {
            return Self { text: Cow::Borrowed(original), crlf };
        }
        text.extend_from_slice(&original[copied..]);
        Self { text: Cow::Owned(text), crlf }
    }

    fn in_file(&self, range: Range<usize>) -> Range<usize> {
        let offset = |at: usize| at + self.crlf.partition_point(|&newline| newline < at);
        offset(range.start)..offset(range.end)
    }

    /// Where `needle` starts, overlapping matches included: `aa` is in `aaa` twice.
    fn starts(&self, needle: &'a str) -> impl Iterator<Item = usize> {
        let (finder, mut from) = (memmem::Finder::new(needle), 0);
        std::iter::from_fn(move || {
            let start = from + finder.find(self.text.get(from..)?)?;
            from = start + 1;
            Some(start)
        })
    }

    /// How many matches `all` would replace, or else whether there is none, one or more.
    fn count(&self, needle: &'a str, all: bool) -> usize {
        match all {
            _ if needle.is_empty() => 0,
            true => memmem::find_iter(&self.text, needle).count(),
            false => self.starts(needle).take(2).count(),
        }
    }

    /// Whether `needle` is there in a way that is unlikely to be chance: it is long, or it stands
    /// once and not as part of a word.
    fn is_evidence(&self, needle: &'a str) -> bool {
        let in_word = |at: usize| {
            let around = at.checked_sub(1).and_then(|before| self.text.get(before..=at));
            around.is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
        };
        let whole = memmem::find_iter(&self.text, needle)
            .filter(|&at| !in_word(at) && !in_word(at + needle.len()));
        match needle.trim().len() {
            0 => false,
            1..8 => whole.take(2).count() == 1,
            _ => whole.take(1).count() == 1,
        }
    }

    /// Whether `new` only adds to `old`, and every `old` is part of a `new` already. Spaces,
    /// brackets and single characters do not count, since a second one of those is often meant.
    fn is_inserted_already(&self, old: &str, new: &str) -> bool {
        let Some((head, tail)) = new.split_once(old) else {
            return false;
        };
        if new.len() - old.len() < 2 || !head.chars().chain(tail.chars()).any(char::is_alphanumeric)
        {
            return false;
        }
        let mut copies = memmem::find_iter(&self.text, new)
            .filter(|&at| {
                let (before, after) = (&self.text[..at], &self.text[at + new.len()..]);
                ends_here(head.bytes(), before.iter().copied().rev())
                    && ends_here(tail.bytes().rev(), after.iter().copied())
            })
            .peekable();
        memmem::find_iter(&self.text, old).all(|start| {
            while copies.next_if(|copy| copy + new.len() < start + old.len()).is_some() {}
            copies.peek().is_some_and(|&copy| copy <= start)
        })
    }

    fn places(&self, needle: &'a str) -> String {
        let (mut line, mut counted) = (1, 0);
        nearest::list_lines(self.starts(needle).map(|start| {
            line += count_newlines(&self.text[counted..start]);
            counted = start;
            line
        }))
    }
}

/// Whether inserted text is whole where it stands, rather than part of a longer word or line.
/// `inserted` runs inwards from its outer edge, and `beyond` runs outwards from there.
fn ends_here(mut inserted: impl Iterator<Item = u8>, mut beyond: impl Iterator<Item = u8>) -> bool {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    match inserted.next() {
        None | Some(b'\n') => true,
        Some(_) if inserted.any(|byte| byte == b'\n') => {
            beyond.find(|byte| !b" \t".contains(byte)).is_none_or(|byte| byte == b'\n')
        }
        Some(edge) => !(is_word(edge) && beyond.next().is_some_and(is_word)),
    }
}

/// Finds the line ending in force at rising offsets, in one pass.
struct Endings<'a> {
    text: &'a [u8],
    /// The first LF at or after the last offset.
    next: Option<usize>,
}

impl<'a> Endings<'a> {
    /// The ending of the line that holds `at`; for a last line with none, that of the line before.
    fn of_line_at(&mut self, at: usize) -> &'a [u8] {
        if let Some(passed) = self.next.filter(|&next| next < at) {
            self.next = memchr(b'\n', &self.text[at..]).map(|offset| at + offset);
            if self.next.is_none() {
                self.text = &self.text[..=memrchr(b'\n', self.text).unwrap_or(passed)];
            }
        }
        split_ending(&self.text[..self.next.map_or(self.text.len(), |next| next + 1)]).1
    }
}

/// Appends `new`, giving each line the ending of the `old` line that it keeps, replaces or
/// follows. `last` is the ending of the last line that `old` reaches into.
fn push_with_endings(out: &mut Vec<u8>, old: &[u8], new: &[u8], last: &[u8]) {
    let (old_text, mut old_endings): (Vec<_>, Vec<_>) = lines(old).map(split_ending).unzip();
    old_endings.pop();
    old_endings.push(last);
    let (new_text, new_endings): (Vec<_>, Vec<_>) = lines(new).map(split_ending).unzip();
    let mut endings = Vec::with_capacity(new_text.len());
    if old_endings.iter().any(|&ending| ending != last) {
        let mut kept_from = 0;
        for (removed, added) in differences(old_text.iter().copied(), new_text.iter().copied()) {
            endings.extend_from_slice(&old_endings[kept_from..removed.start]);
            let counterpart =
                |index: usize| (removed.start + index).min(removed.end.saturating_sub(1));
            endings.extend((0..added.len()).map(|index| old_endings[counterpart(index)]));
            kept_from = removed.end;
        }
        endings.extend_from_slice(&old_endings[kept_from..]);
    }
    endings.resize(new_text.len(), last);
    for ((text, sent), ending) in new_text.into_iter().zip(new_endings).zip(endings) {
        out.extend_from_slice(text);
        if let Some(lone_cr) = sent.strip_suffix(b"\n") {
            out.extend_from_slice(lone_cr);
            out.extend_from_slice(ending);
        }
    }
}

fn no_match(document: &DecodedFile, haystack: &Haystack, old: &str, new: &str) -> ToolError {
    let path = document.path;
    if old.is_empty() {
        return Code::NoMatch.error(format!(
            "old_text is empty, so it picks no place in {path}. To insert, give the neighbouring \
             text as old_text and repeat it in new_text. {}",
            nearest::describe(document, new)
        ));
    }
    let is_at_end =
        |line: &str| !line.trim().is_empty() && haystack.text.ends_with(line.as_bytes());
    if old.strip_suffix('\n').is_some_and(is_at_end) {
        return Code::NoMatch.error(format!(
            "old_text ends in a newline, but {path} has none after its last line. Leave it out."
        ));
    }
    if haystack.is_evidence(new) && !nearest::differs_only_in_spacing(document, old, new) {
        return Code::AlreadyApplied.error(format!(
            "old_text is not in {path}, but new_text is, on {}: the change looks applied already. \
             Read the file to check.",
            haystack.places(new)
        ));
    }
    Code::NoMatch.error(format!(
        "old_text is not in {path}; it must match exactly, spaces included. {}",
        nearest::describe(document, old)
    ))
}
