//! The two ends of a stream and its true size, in bounded memory, and the excerpt made from them.
//! Whatever an excerpt leaves out, it counts in place.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::Range;

use super::text;
use crate::masking::{CONTEXT_BYTES, Secrets};
use crate::workspace::text::count_newlines;

/// Raw bytes kept at each end, at least. Colour and progress make raw output longer than its text.
const WINDOW: usize = 256 << 10;

/// The last bytes of a stream.
pub(super) struct Tail {
    bytes: VecDeque<u8>,
    capacity: usize,
}

impl Tail {
    pub(super) fn new(capacity: usize) -> Self {
        Self { bytes: VecDeque::new(), capacity }
    }

    pub(super) fn push(&mut self, more: &[u8]) {
        let more = &more[more.len().saturating_sub(self.capacity)..];
        self.bytes.drain(..(self.bytes.len() + more.len()).saturating_sub(self.capacity));
        self.bytes.extend(more);
    }

    pub(super) fn to_vec(&self) -> Vec<u8> {
        let (older, newer) = self.bytes.as_slices();
        [older, newer].concat()
    }
}

pub(super) struct Capture {
    head: Vec<u8>,
    /// What came after the head.
    tail: Tail,
    pub bytes: u64,
    pub chars: u64,
    newlines: u64,
    /// What an excerpt masks.
    secrets: Secrets,
    /// The masked ends and the count of their secrets, since a result may take several excerpts.
    masked_ends: OnceCell<(Ends, usize)>,
}

/// How much of a stream to show.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ExcerptLimits {
    pub head_lines: Option<usize>,
    pub tail_lines: Option<usize>,
    pub max_chars: Option<usize>,
    pub max_bytes: usize,
}

#[derive(Debug, Default)]
pub(super) struct OutputExcerpt {
    pub text: String,
    pub truncated: bool,
    /// How many secrets are masked in it.
    pub masked: u64,
}

/// Text with a hole in it, or whole if `end` is `None`.
#[derive(Clone)]
struct Ends {
    start: String,
    end: Option<String>,
}

impl Capture {
    /// A capture from which excerpts of up to `max_bytes` can be made.
    pub(super) fn new(max_bytes: usize) -> Self {
        Self {
            head: Vec::new(),
            tail: Tail::new(max_bytes.max(WINDOW) + CONTEXT_BYTES),
            bytes: 0,
            chars: 0,
            newlines: 0,
            secrets: Secrets::default(),
            masked_ends: OnceCell::new(),
        }
    }

    pub(super) fn use_secrets(&mut self, secrets: &Secrets) {
        if !self.secrets.is_same_set(secrets) {
            self.secrets = secrets.clone();
            self.masked_ends.take();
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.masked_ends.take();
        self.bytes += bytes.len() as u64;
        self.chars += text::characters(bytes);
        self.newlines += count_newlines(bytes) as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.tail.capacity - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.push(rest);
    }

    pub(super) fn lines(&self) -> u64 {
        let last = self.tail.bytes.back().or(self.head.last());
        self.newlines + u64::from(last.is_some_and(|&byte| byte != b'\n'))
    }

    /// Masks secrets before anything is cut, so that no cut leaves part of one.
    pub(super) fn excerpt(&self, limits: ExcerptLimits) -> OutputExcerpt {
        let (ends, secrets) = self.masked_ends.get_or_init(|| self.ends()).clone();
        let (text, truncated) = self.cut(ends, limits);
        OutputExcerpt { masked: text::masked_count(&text, secrets), text, truncated }
    }

    /// Applies the line limits first, then those on size, which include the marker. Says whether
    /// anything went.
    fn cut(&self, mut ends: Ends, limits: ExcerptLimits) -> (String, bool) {
        let by_lines = self.select_lines(&mut ends, limits);
        let Ends { start, end } = ends;
        let max_chars = limits.max_chars.unwrap_or(usize::MAX);
        let fits = |text: &str| text.len() <= limits.max_bytes && text.chars().count() <= max_chars;
        if end.is_none() && fits(&start) {
            return (start, by_lines);
        }
        let marker = format!("\n[... cut from {} bytes ...]\n", self.bytes);
        let marker = if fits(&marker) { &marker } else { "…" };
        let (bytes, chars) = (
            limits.max_bytes.saturating_sub(marker.len()),
            max_chars.saturating_sub(marker.chars().count()),
        );
        let first = first_part(&start, bytes / 2, chars / 2);
        let rest = end.as_deref().unwrap_or(&start[first.len()..]);
        let last = last_part(rest, bytes - first.len(), chars - first.chars().count());
        ([first, marker, last].concat(), true)
    }

    /// The masked text of both ends, and how many secrets it had.
    fn ends(&self) -> (Ends, usize) {
        let mut secrets = 0;
        let mut masked = |raw: &[u8], range: Range<usize>| {
            let matches = self.secrets.find(raw);
            secrets += matches.within(range.clone()).len();
            text::masked(raw, &matches, range)
        };
        let (head, tail) = (&self.head[..], self.tail.to_vec());
        let ends = if (head.len() + tail.len()) as u64 == self.bytes {
            Ends { start: masked(&[head, &tail].concat(), 0..head.len() + tail.len()), end: None }
        } else {
            // What lies next to the hole is only searched, as it may hold half of a secret.
            let head_end = text::whole_characters(&head[..head.len() - CONTEXT_BYTES]);
            let tail_start = text::next_character(&tail, CONTEXT_BYTES);
            Ends {
                start: masked(head, 0..head_end),
                end: Some(masked(&tail, tail_start..tail.len())),
            }
        };
        (ends, secrets)
    }

    /// Keeps only the first and last lines that `limits` asks for, and says whether any went.
    fn select_lines(&self, ends: &mut Ends, limits: ExcerptLimits) -> bool {
        let (first, last) = (limits.head_lines.unwrap_or(0), limits.tail_lines.unwrap_or(0));
        let omitted = self.lines().saturating_sub(first.saturating_add(last) as u64);
        if omitted == 0 || (first, last) == (0, 0) {
            return false;
        }
        let end = ends.end.as_deref().unwrap_or(&ends.start);
        let head: usize = ends.start.split_inclusive('\n').take(first).map(str::len).sum();
        let tail: usize = end.split_inclusive('\n').rev().take(last).map(str::len).sum();
        let (head, tail) = (&ends.start[..head], &end[end.len() - tail..]);
        let marker =
            format!("[... {omitted} line{} omitted ...]\n", if omitted == 1 { "" } else { "s" });
        // Lines that reach past a window leave a second hole, which the cut by size then marks.
        let holed = ends.end.is_some();
        *ends = match (holed && head.len() == ends.start.len(), holed && tail.len() == end.len()) {
            (false, false) => Ends { start: [head, &marker, tail].concat(), end: None },
            (true, _) => Ends { start: head.to_owned(), end: Some(marker + tail) },
            (false, true) => Ends { start: [head, &marker].concat(), end: Some(tail.to_owned()) },
        };
        true
    }
}

fn first_part(text: &str, bytes: usize, chars: usize) -> &str {
    let text = &text[..text.floor_char_boundary(bytes)];
    text.char_indices().nth(chars).map_or(text, |(at, _)| &text[..at])
}

fn last_part(text: &str, bytes: usize, chars: usize) -> &str {
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..];
    text.char_indices().nth_back(chars).map_or(text, |(at, c)| &text[at + c.len_utf8()..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn captured(output: &str, chunk: usize) -> Capture {
        let mut capture = Capture::new(0);
        output.as_bytes().chunks(chunk).for_each(|bytes| capture.push(bytes));
        capture
    }

    fn lines(head_lines: Option<usize>, tail_lines: Option<usize>) -> ExcerptLimits {
        ExcerptLimits { head_lines, tail_lines, max_chars: None, max_bytes: 1000 }
    }

    #[test]
    fn omitted_lines_are_counted_exactly_however_long_the_output() {
        for count in [5, 200_000] {
            let capture =
                captured(&(1..=count).map(|n| format!("{n}\n")).collect::<String>(), 4099);
            let text = |head, tail| capture.excerpt(lines(head, tail)).text;
            assert_eq!(
                text(Some(2), Some(1)),
                format!("1\n2\n[... {} lines omitted ...]\n{count}\n", count - 3)
            );
            assert_eq!(
                text(None, Some(1)),
                format!("[... {} lines omitted ...]\n{count}\n", count - 1)
            );
            assert_eq!(text(Some(1), None), format!("1\n[... {} lines omitted ...]\n", count - 1));
        }
        assert!(!captured("1\n2\n3", 1).excerpt(lines(Some(2), Some(1))).truncated);
    }

    #[test]
    fn a_line_longer_than_the_window_is_cut_by_size() {
        let capture = captured(&format!("{}\nmiddle\nlast\n", "x".repeat(3 * WINDOW)), 65536);
        let text = capture.excerpt(lines(Some(1), Some(1))).text;
        assert!(
            text.starts_with("xxx")
                && text.ends_with("bytes ...]\n[... 1 line omitted ...]\nlast\n"),
            "{text}"
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_excerpt_is_whole_or_says_so_and_keeps_its_limits(
            output in "[aé🦀 \n]{0,300}", chunk in 1..50usize, max_chars in 1..400usize, max_bytes in 3..800usize,
        ) {
            let limits = ExcerptLimits { max_chars: Some(max_chars), max_bytes, ..ExcerptLimits::default() };
            let OutputExcerpt { text, truncated, .. } = captured(&output, chunk).excerpt(limits);
            prop_assert!(text.len() <= max_bytes && text.chars().count() <= max_chars);
            prop_assert_eq!(truncated, output.len() > max_bytes || output.chars().count() > max_chars);
            if truncated {
                let marker = format!("\n[... cut from {} bytes ...]\n", output.len());
                let (first, last) = text.split_once(&marker).or(text.split_once('…')).unwrap();
                prop_assert!(output.starts_with(first) && output.ends_with(last));
            } else {
                prop_assert_eq!(text, output);
            }
        }
    }
}
