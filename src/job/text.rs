//! Turns raw output into what a terminal would have left on its screen. Only escape sequences and
//! overwritten progress go; spaces, tabs and line endings stay, so line numbers are those of the log.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::{json_prefix, json_size};
use crate::masking::{MARKER, Matches, without_escapes};

/// The text of `range` in `raw`, whose secrets are `matches`.
pub(super) fn masked(raw: &[u8], matches: &Matches, range: Range<usize>) -> String {
    clean(&matches.mask(raw, range)).into_owned()
}

/// How many of the `found` secrets are left in `shown`, once the rest of the output is cut away.
pub(super) fn masked_count(shown: &str, found: usize) -> u64 {
    shown.matches(MARKER).take(found).count() as u64
}

pub(crate) fn clean(raw: &[u8]) -> Cow<'_, str> {
    let mut text = without_escapes(encoding_rs::UTF_8.decode_without_bom_handling(raw).0);
    if memchr::memchr(b'\r', raw).is_some() {
        let mut kept = String::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            let drawn = line.trim_end_matches(['\r', '\n']);
            kept.push_str(&line[drawn.rfind('\r').map_or(0, |at| at + 1)..]);
        }
        text = kept.into();
    }
    text
}

/// Cuts a log into blocks of whole lines, and a long line into pieces that each fit a page. The cuts
/// depend on nothing but the log and the setting, since they decide the line numbers.
pub(super) struct LineCutter {
    /// The most bytes in a block.
    pub longest: usize,
    /// The most that a block may take as a JSON string.
    max_json_bytes: usize,
}

impl LineCutter {
    pub(super) fn new(max_result_bytes: usize) -> Self {
        // A match is preceded by its number, and a result has other fields.
        let room = max_result_bytes.saturating_sub(21);
        Self { longest: (room / 3).max(4), max_json_bytes: (room / 4 * 3).max(24) }
    }

    /// The length of the block that starts `window`, and whether it is a last line with no newline
    /// yet. The window has [`Self::longest`] bytes, or else ends the log.
    pub(super) fn next_block(&self, window: &[u8], is_growing: bool) -> (usize, bool) {
        // A byte takes at most six in JSON.
        let surely_fits = &window[..window.len().min(self.max_json_bytes / 6)];
        if let Some(at) = memchr::memrchr(b'\n', surely_fits) {
            return (at + 1, false);
        }
        let line = memchr::memchr(b'\n', window).map_or(window, |at| &window[..=at]);
        let piece = &line[..self.fitting_length(line)];
        let is_last = piece.len() == window.len() && window.len() < self.longest;
        match piece.last() {
            Some(b'\n') => (piece.len(), false),
            _ if is_last && !is_growing => (piece.len(), true),
            _ => (whole_characters(piece), is_last),
        }
    }

    fn fitting_length(&self, line: &[u8]) -> usize {
        let (mut length, mut room) = (0, self.max_json_bytes);
        for chunk in line.utf8_chunks() {
            let fitting = json_prefix(chunk.valid(), room);
            length += fitting.len();
            room -= json_size(fitting);
            let replacement = if chunk.invalid().is_empty() { 0 } else { '\u{fffd}'.len_utf8() };
            if fitting.len() < chunk.valid().len() || room < replacement {
                break;
            }
            length += chunk.invalid().len();
            room -= replacement;
        }
        length
    }
}

/// The length of `bytes` without a last character that more bytes could complete.
pub(super) fn whole_characters(bytes: &[u8]) -> usize {
    let unfinished = |&start: &usize| {
        str::from_utf8(&bytes[start..])
            .is_err_and(|e| e.valid_up_to() == 0 && e.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(unfinished).unwrap_or(bytes.len())
}

/// The offset of the first character that starts at or after `offset`.
pub(super) fn next_character(bytes: &[u8], offset: usize) -> usize {
    bytes.len() - from_character_start(&bytes[offset..]).len()
}

/// `bytes` without the remains of a character that began before them.
pub(super) fn from_character_start(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take(3).take_while(|&&byte| continues(byte)).count()..]
}

pub(super) fn characters(bytes: &[u8]) -> u64 {
    // Counting in one byte per block lets the compiler use vector instructions.
    let block = |block: &[u8]| {
        block.iter().fold(0u8, |sum, &byte| sum.wrapping_add(u8::from(!continues(byte))))
    };
    bytes.chunks(128).map(|bytes| u64::from(block(bytes))).sum()
}

fn continues(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_colour_and_overwritten_progress_go() {
        for (raw, shown) in [
            (" M file\t1\n\n", " M file\t1\n\n"),
            ("\x1b[1;31merror\x1b(B\x1b[m: x\n", "error: x\n"),
            ("\x1b]8;;http://a\x1b\\link\x1b]8;;\x07\n", "link\n"),
            ("1%\r50%\r\x1b[K100%\ndone\r\n", "100%\ndone\r\n"),
            ("1%\r2%\r", "2%\r"),
            ("\x1b]never ended\nnext\n", "never ended\nnext\n"),
        ] {
            assert_eq!(clean(raw.as_bytes()), shown);
        }
        assert_eq!(clean(b"a\xf1o"), "a\u{fffd}o");
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        let sample = "aé日🦀z";
        assert_eq!(characters(sample.repeat(100).as_bytes()), 500);
        for cut in 0..=sample.len() {
            let (before, after) = sample.as_bytes().split_at(cut);
            assert_eq!(whole_characters(before), sample.floor_char_boundary(cut));
            assert_eq!(
                from_character_start(after),
                &sample.as_bytes()[sample.ceil_char_boundary(cut)..]
            );
        }
    }
}
