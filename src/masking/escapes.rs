//! Bytes that a reader does not see, and that therefore do not break up a secret: terminal escape
//! sequences, and the NULs between the letters of UTF-16.

use std::borrow::Cow;
use std::ops::Range;

const ESCAPE: u8 = 0x1b;

/// `text` without its escape sequences.
pub(crate) fn without_escapes(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains(ESCAPE as char) {
        return text;
    }
    let (mut kept, mut from) = (String::with_capacity(text.len()), 0);
    for at in memchr::memchr_iter(ESCAPE, text.as_bytes()) {
        if at >= from {
            kept.push_str(&text[from..at]);
            from = at + sequence_length(&text.as_bytes()[at..]);
        }
    }
    (kept + &text[from..]).into()
}

/// The visible bytes of some output, and where each of them came from.
pub(super) struct Visible<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// For each run of visible bytes after the first, its offset here and in the output.
    runs: Vec<(usize, usize)>,
}

impl<'a> Visible<'a> {
    pub(super) fn of(raw: &'a [u8]) -> Self {
        let (mut bytes, mut runs, mut from) = (Vec::new(), Vec::new(), 0);
        let mut searched = 0;
        while let Some(found) = memchr::memchr2(ESCAPE, 0, &raw[searched..]) {
            let at = searched + found;
            let nuls = raw[at..].iter().take_while(|&&byte| byte == 0).count();
            bytes.extend_from_slice(&raw[from..at]);
            from = at + if nuls > 0 { nuls } else { sequence_length(&raw[at..]) };
            searched = from.max(at + 1);
            runs.pop_if(|(start, _)| *start == bytes.len());
            runs.push((bytes.len(), from));
        }
        if runs.is_empty() {
            return Self { bytes: raw.into(), runs };
        }
        bytes.extend_from_slice(&raw[from..]);
        Self { bytes: bytes.into(), runs }
    }

    pub(super) fn is_everything(&self) -> bool {
        self.runs.is_empty()
    }

    pub(super) fn raw_offset(&self, offset: usize) -> usize {
        let earlier = &self.runs[..self.runs.partition_point(|(start, _)| *start <= offset)];
        earlier.last().map_or(offset, |(start, raw)| raw + offset - start)
    }

    pub(super) fn raw_range(&self, range: Range<usize>) -> Range<usize> {
        self.raw_offset(range.start)..self.raw_offset(range.end - 1) + 1
    }
}

/// The length of `line` without a last escape sequence that more bytes would complete.
pub(super) fn before_unfinished_escape(line: &[u8]) -> usize {
    let is_unfinished = |&at: &usize| {
        let parameters = line[at + 1..].strip_prefix(b"[").unwrap_or(&line[at + 1..]);
        let is_control_sequence = parameters.len() < line.len() - at - 1;
        let last = if is_control_sequence { b'?' } else { b'/' };
        parameters.iter().all(|byte| (b' '..=last).contains(byte))
    };
    memchr::memrchr(ESCAPE, line).filter(is_unfinished).unwrap_or(line.len())
}

/// The length of the control sequence, operating-system command or short escape that starts
/// `bytes`, or 0 if the escape character starts none. None spans a line.
fn sequence_length(bytes: &[u8]) -> usize {
    let skip = |from: usize, first: u8, last: u8| {
        from + bytes[from..].iter().take_while(|byte| (first..=last).contains(byte)).count()
    };
    let closed_by = |at: usize, first: u8| {
        bytes.get(at).filter(|byte| (first..=b'~').contains(byte)).map(|_| at + 1)
    };
    let long = match bytes.get(1) {
        Some(b'[') => closed_by(skip(skip(2, b'0', b'?'), b' ', b'/'), b'@'),
        Some(b']') => {
            memchr::memchr3(0x07, ESCAPE, b'\n', &bytes[2..]).and_then(|at| match bytes[at + 2..] {
                [0x07, ..] => Some(at + 3),
                [ESCAPE, b'\\', ..] => Some(at + 4),
                _ => None,
            })
        }
        _ => None,
    };
    long.or_else(|| closed_by(skip(1, b' ', b'/'), b'0')).unwrap_or(0)
}
