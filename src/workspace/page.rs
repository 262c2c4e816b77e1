//! Cuts text and lists to the size of a result.
//!
//! A page ends with a whole line, unless its first line alone is too long.

use std::ops::{ControlFlow, Range};

use serde::Serialize;

use super::text::count_newlines;
use crate::base::{json_prefix, json_size};
use crate::masking::{CONTEXT_BYTES, Secrets};

/// The longest start of `text` within `budget` bytes of JSON.
pub(crate) fn fit(text: &str, budget: usize) -> &str {
    let start = json_prefix(text, budget);
    if start.len() == text.len() {
        return text;
    }
    start.rfind('\n').map_or(start, |at| &start[..=at])
}

/// Keeps one page of a text that arrives in pieces, and nothing else of it.
pub(crate) struct Pager {
    /// Lines, then bytes, still to pass over.
    skip: (u64, u64),
    /// Lines and bytes passed over.
    before: (u64, u64),
    budget: usize,
    /// The end of what was passed over, in which a credential may begin.
    lead_in: String,
    /// Runs past the budget once the page is full, as far as a credential might.
    kept: String,
}

/// What a [`Pager`] kept. At most one of the two ways on is set.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Paged {
    pub(crate) text: String,
    pub(crate) next_line: Option<u64>,
    /// The offset in the whole text, when the page ends inside a line.
    pub(crate) next_byte: Option<u64>,
}

impl Pager {
    /// The page starts `start_byte` bytes after the start of line `start_line`.
    pub(crate) fn new(start_line: u64, start_byte: u64, budget: usize) -> Self {
        let skip = (start_line.saturating_sub(1), start_byte);
        Self { skip, before: (0, 0), budget, lead_in: String::new(), kept: String::new() }
    }

    pub(crate) fn push(&mut self, piece: &str) {
        let mut start = 0;
        while self.skip.0 > 0 && start < piece.len() {
            let end = piece[start..].find('\n');
            self.skip.0 -= u64::from(end.is_some());
            start = end.map_or(piece.len(), |at| start + at + 1);
        }
        let bytes = self.skip.1.min((piece.len() - start) as u64);
        self.skip.1 -= bytes;
        let (passed, rest) = piece.split_at(piece.ceil_char_boundary(start + bytes as usize));
        self.before.0 += count_newlines(passed) as u64;
        self.before.1 += passed.len() as u64;
        if self.skip.1 < CONTEXT_BYTES as u64 && bytes > 0 {
            self.lead_in += passed;
        }
        let room = (self.budget + CONTEXT_BYTES).saturating_sub(self.kept.len());
        self.kept.push_str(&rest[..rest.ceil_char_boundary(room)]);
    }

    /// Whether the page is complete and more text is known to follow it.
    pub(crate) fn is_full(&self) -> bool {
        self.kept.len() >= self.budget + CONTEXT_BYTES
    }

    /// A credential that the page's ends would split is given whole, so that it can be masked.
    pub(crate) fn finish(self, secrets: &Secrets) -> Paged {
        let (is_cut, own) = (json_size(&self.kept) > self.budget, fit(&self.kept, self.budget));
        let (next_line, next_byte) = match (is_cut, own.ends_with('\n')) {
            (false, _) => (None, None),
            (true, true) => (Some(self.before.0 + count_newlines(own) as u64 + 1), None),
            (true, false) => (None, Some(self.before.1 + own.len() as u64)),
        };
        let own = self.lead_in.len()..self.lead_in.len() + own.len();
        let text = with_split_credentials(&(self.lead_in + &self.kept), own, secrets);
        Paged { text, next_line, next_byte }
    }
}

/// The `part` of `text`, and the rest of any credential that its ends split.
pub(super) fn with_split_credentials(text: &str, part: Range<usize>, secrets: &Secrets) -> String {
    let widened = secrets.find_credentials(text.as_bytes()).widen(part);
    String::from_utf8_lossy(&text.as_bytes()[widened]).into_owned()
}

/// Which part of a list is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub skip: usize,
    pub most: usize,
    pub bytes: usize,
}

/// Keeps one page of a list that arrives in order.
#[derive(Debug, PartialEq)]
pub(crate) struct Items<T> {
    pub kept: Vec<T>,
    /// The number passed over.
    skipped: usize,
    /// What is left of the window.
    left: Window,
    truncated: bool,
}

impl<T> Items<T> {
    pub(crate) fn new(window: Window) -> Self {
        // No item is shorter than a byte.
        let left = Window { most: window.most.min(window.bytes), ..window };
        Self { kept: Vec::new(), skipped: 0, left, truncated: false }
    }

    /// Takes the next item, and makes it, with the bytes that it takes, only if the page reaches it.
    /// The first always fits, so that paging gets further. Breaks once the page is known to be cut.
    pub(crate) fn offer(&mut self, make: impl FnOnce() -> (T, usize)) -> ControlFlow<()> {
        if self.pass_over(1) > 0 {
            return ControlFlow::Continue(());
        }
        if self.truncated || self.left.most == 0 {
            return self.cut();
        }
        let (item, bytes) = make();
        if bytes > self.left.bytes && !self.kept.is_empty() {
            return self.cut();
        }
        self.kept.push(item);
        self.left.most -= 1;
        self.left.bytes = self.left.bytes.saturating_sub(bytes);
        ControlFlow::Continue(())
    }

    /// Passes over as many of the next `items` as come before the page, and says how many.
    pub(super) fn pass_over(&mut self, items: usize) -> usize {
        let items = items.min(self.left.skip);
        self.left.skip -= items;
        self.skipped += items;
        items
    }

    /// Whether all of the next `items` come before the page.
    pub(super) fn is_before_page(&self, items: usize) -> bool {
        items <= self.left.skip
    }

    /// Ends the page here, with more to come.
    pub(super) fn cut(&mut self) -> ControlFlow<()> {
        self.truncated = true;
        ControlFlow::Break(())
    }

    /// The number of items after which the page is certain to be complete.
    pub(super) fn wanted(&self) -> usize {
        self.left.skip.saturating_add(self.left.most + 1)
    }

    pub(super) fn room(&self) -> usize {
        self.left.bytes
    }

    pub(crate) fn paging(&self) -> Paging {
        Paging { truncated: self.truncated, next_skip: self.next_skip() }
    }

    /// The `skip` of the next page, if there is one.
    pub(crate) fn next_skip(&self) -> Option<usize> {
        self.truncated.then_some(self.skipped + self.kept.len())
    }
}

/// The fields of a result that say whether its list was cut, and if so how to go on.
#[derive(Serialize)]
pub(crate) struct Paging {
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_skip: Option<usize>,
}

/// One member of a list in a result, as it will be sent.
pub(crate) type Json = String;

/// An item for [`Items::offer`]: `value` as JSON, and its bytes with the punctuation around it.
pub(crate) fn as_json(value: impl Serialize) -> (Json, usize) {
    let json = serde_json::to_string(&value).expect("a result type is JSON");
    let bytes = json.len() + "[]".len();
    (json, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_after_a_line_or_else_between_characters() {
        assert_eq!(fit("one\ntwo\nthree", 11), "one\ntwo\n");
        assert_eq!(fit("one\ntwo", 8), "one\ntwo");
        assert_eq!(fit("ééé\nb\n", 3), "é");
    }

    #[test]
    fn following_a_pager_gives_the_whole_text_however_it_arrives() {
        let whole = "one\n\nééééééééééé two\nthree\nfour";
        for (budget, piece) in (4..12).flat_map(|budget| (1..6).map(move |piece| (budget, piece))) {
            let (mut joined, mut next) = (String::new(), Some((1, 0)));
            while let Some((line, byte)) = next {
                let mut pager = Pager::new(line, byte, budget);
                for piece in whole.chars().collect::<Vec<_>>().chunks(piece) {
                    pager.push(&String::from_iter(piece));
                }
                let page = pager.finish(&Secrets::default());
                assert!(page.text.len() <= budget);
                joined += &page.text;
                next =
                    page.next_line.map(|line| (line, 0)).or(page.next_byte.map(|byte| (1, byte)));
            }
            assert_eq!(joined, whole);
        }
    }
}
