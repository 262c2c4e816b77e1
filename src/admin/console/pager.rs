//! A scrollable document. Lines wrap unless the reader scrolls sideways, so that nothing waits
//! unseen beyond the right edge. Only a new document or width costs more than a screenful.

use std::ops::{Range, RangeInclusive};

use unicode_width::UnicodeWidthChar;

use super::words::ChangedWords;
use crate::admin::review::{Document, LABEL_WIDTH, Tone};

pub(super) const TAB_WIDTH: usize = 4;
pub(super) const SIDE_STEP: usize = 16;

#[derive(Default)]
pub(super) struct TextPane {
    pub document: Document,
    pub changed: ChangedWords,
    /// The line, and the byte in it, at which each screen row starts.
    rows: Vec<(usize, usize)>,
    width: usize,
    height: usize,
    pub top: usize,
    /// Columns scrolled sideways. At zero, lines wrap.
    pub left: usize,
    pub cursor: usize,
    /// The row where a selection began.
    pub anchor: Option<usize>,
    /// Whether the view stays at the end of a growing document.
    is_tail: bool,
    /// Whether the reader asked for the end of a document that had not loaded yet.
    awaits_end: bool,
    /// Whether more of the document is on its way.
    pub is_partial: bool,
}

/// One screen row.
pub(super) struct ScreenRow {
    pub line: usize,
    pub bytes: Range<usize>,
    pub indent: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Motion {
    Rows(isize),
    Pages(isize),
    Start,
    End,
}

impl Motion {
    /// Where this leads from `from`, among `count` rows of which `height` show.
    pub(super) fn apply(self, from: usize, height: usize, count: usize) -> usize {
        let page = height.saturating_sub(1).max(1).cast_signed();
        let to = match self {
            Self::Rows(rows) => from.saturating_add_signed(rows),
            Self::Pages(pages) => from.saturating_add_signed(pages * page),
            Self::Start => 0,
            Self::End => usize::MAX,
        };
        to.min(count.saturating_sub(1))
    }
}

/// The first row to show so that `cursor` is in view, as near to `top` as can be.
pub(super) fn top_for(cursor: usize, top: usize, height: usize, count: usize) -> usize {
    top.clamp((cursor + 1).saturating_sub(height.max(1)), cursor).min(count.saturating_sub(height))
}

pub(super) fn columns(c: char) -> usize {
    if c == '\t' { TAB_WIDTH } else { c.width().unwrap_or(0) }
}

impl TextPane {
    pub(super) fn of(document: Document) -> Self {
        Self { document, ..Self::default() }
    }

    /// Shows another document from its start or, for output, its end.
    pub(super) fn open(&mut self, document: Document, is_tail: bool) {
        *self = Self { width: self.width, height: self.height, is_tail, ..Self::default() };
        self.update(document);
    }

    /// Takes a newer form of the same document, keeping the reader's place.
    pub(super) fn update(&mut self, document: Document) {
        self.document = document;
        self.changed = ChangedWords::default();
        let awaits_end = self.awaits_end;
        self.lay_out();
        if awaits_end {
            self.scroll(Motion::End);
        }
    }

    pub(super) fn resize(&mut self, width: usize, height: usize) {
        self.set_width(width);
        if self.height != height {
            let follows = self.is_following();
            self.height = height;
            self.scroll(if follows { Motion::End } else { Motion::Rows(0) });
        }
    }

    pub(super) fn set_width(&mut self, width: usize) {
        if std::mem::replace(&mut self.width, width) != width {
            self.lay_out();
        }
    }

    /// Whether new output would move the view. If not, the reader is looking at something.
    fn is_following(&self) -> bool {
        self.is_tail && self.anchor.is_none() && self.top + self.height.max(1) >= self.rows.len()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.is_tail && !self.is_following()
    }

    fn lay_out(&mut self) {
        let follows = self.is_following();
        let places = [Some(self.top), Some(self.cursor), self.anchor]
            .map(|row| self.rows.get(row?).copied());
        self.rows.clear();
        for line in 0..self.document.len() {
            let mut start = Some(0);
            while let Some(at) = start {
                self.rows.push((line, at));
                start = self.next_row(line, at);
            }
        }
        let row_of = |place| self.rows.partition_point(|row| *row <= place).saturating_sub(1);
        let [top, cursor, anchor] = places.map(|place| place.map(row_of));
        (self.top, self.cursor, self.anchor) = (top.unwrap_or(0), cursor.unwrap_or(0), anchor);
        self.scroll(if follows { Motion::End } else { Motion::Rows(0) });
    }

    /// Where the row after the one starting at `start` starts, if the line needs one.
    fn next_row(&self, line: usize, start: usize) -> Option<usize> {
        if self.left > 0 || self.width == 0 {
            return None;
        }
        let text = &self.document.line(line)[start..];
        let mut room = self.width.saturating_sub(self.indent(line, start));
        let (end, _) = text.char_indices().find(|&(at, c)| {
            let is_full = columns(c) > room && at > 0;
            room = room.saturating_sub(columns(c));
            is_full
        })?;
        let space = text[..end].rfind(' ').filter(|&space| space > end * 2 / 3);
        Some(start + space.map_or(end, |space| space + 1))
    }

    /// A continued row leaves room for a mark, so that it cannot pose as a line of its own.
    fn indent(&self, line: usize, start: usize) -> usize {
        match self.document.tone(line) {
            _ if start == 0 => 0,
            Some(Tone::Field) if self.width > 2 * LABEL_WIDTH => LABEL_WIDTH,
            _ => 2,
        }
    }

    /// Whether some of it is out of view.
    pub(super) fn overflows(&self) -> bool {
        self.rows.len() > self.height
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn row(&self, index: usize) -> Option<ScreenRow> {
        let &(line, start) = self.rows.get(index)?;
        let next = self.rows.get(index + 1).filter(|next| next.0 == line);
        let end = next.map_or(self.document.line(line).len(), |next| next.1);
        Some(ScreenRow { line, bytes: start..end, indent: self.indent(line, start) })
    }

    /// Moves the view, and the cursor with it.
    pub(super) fn scroll(&mut self, motion: Motion) {
        if matches!(motion, Motion::Start | Motion::End) {
            self.awaits_end = motion == Motion::End && (self.rows.is_empty() || self.is_partial);
        }
        let tops = self.rows.len().saturating_sub(self.height) + 1;
        self.top = motion.apply(self.top, self.height, tops);
        let cursor = motion.apply(self.cursor, self.height, self.rows.len());
        self.cursor = cursor.clamp(self.top, self.top + self.height.saturating_sub(1));
    }

    /// Moves the cursor, and the view if it must.
    pub(super) fn step(&mut self, rows: isize) {
        self.point_at(self.cursor.saturating_add_signed(rows));
    }

    pub(super) fn point_at(&mut self, row: usize) {
        self.cursor = row.min(self.rows.len().saturating_sub(1));
        self.top = top_for(self.cursor, self.top, self.height, self.rows.len());
    }

    /// Scrolls sideways, no further than the widest line in view needs.
    pub(super) fn pan(&mut self, steps: isize) {
        let in_view = (self.top..self.top + self.height).filter_map(|row| self.rows.get(row));
        let overflows = |&(line, _): &(usize, usize)| {
            let mut used = 0;
            self.document.line(line).chars().any(|c| {
                used += columns(c);
                used > self.left + self.width
            })
        };
        if steps < 0 || in_view.into_iter().any(overflows) {
            let was_wrapped = self.left == 0;
            self.left =
                self.left.saturating_add_signed(steps * SIDE_STEP.min(self.width).cast_signed());
            if was_wrapped != (self.left == 0) {
                self.lay_out();
            }
        }
    }

    /// Goes to the next or previous file, hunk, or change within a long line.
    pub(super) fn jump(&mut self, forwards: bool) {
        let (from, count) = (self.cursor, self.rows.len());
        let is_stop = |&index: &usize| {
            let Some(ScreenRow { line, bytes, .. }) = self.row(index) else {
                return false;
            };
            match self.document.tone(line) {
                Some(Tone::Heading | Tone::Hunk) => bytes.start == 0,
                _ if bytes.start == 0 => false,
                _ => self
                    .changed
                    .of(&self.document, line)
                    .iter()
                    .any(|mark| bytes.contains(&mark.start)),
            }
        };
        let stop =
            if forwards { (from + 1..count).find(is_stop) } else { (0..from).rfind(is_stop) };
        if let Some(row) = stop {
            self.top = row;
            self.point_at(row);
        }
    }

    /// The lines from the anchor's to the cursor's.
    pub(super) fn selection(&self) -> Option<RangeInclusive<usize>> {
        let [a, b] =
            [self.anchor.unwrap_or(self.cursor), self.cursor].map(|row| self.rows.get(row));
        Some(a?.0.min(b?.0)..=a?.0.max(b?.0))
    }

    /// The lines as they are shown, so that pasting them is as safe as looking at them.
    pub(super) fn text(&self, lines: impl Iterator<Item = usize>) -> String {
        lines.map(|line| self.document.line(line)).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn document(tone: Tone, lines: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Document {
        let mut document = Document::default();
        lines.into_iter().for_each(|line| document.push(tone, line));
        document
    }

    fn numbered(count: usize) -> Document {
        document(Tone::Plain, (0..count).map(|number| number.to_string()))
    }

    #[test]
    fn output_is_followed_until_the_reader_scrolls_back() {
        let mut pager = TextPane::default();
        pager.open(numbered(30), true);
        pager.resize(20, 10);
        pager.update(numbered(40));
        assert_eq!(pager.top, 30);
        pager.scroll(Motion::Pages(-1));
        pager.update(numbered(50));
        assert_eq!((pager.top, pager.is_paused()), (21, true));
    }

    #[test]
    fn an_end_pressed_while_it_loads_holds_for_the_whole_document() {
        let mut pager = TextPane { is_partial: true, ..TextPane::of(numbered(3)) };
        pager.resize(20, 10);
        pager.scroll(Motion::End);
        pager.is_partial = false;
        pager.update(numbered(40));
        assert_eq!(pager.top, 30);
    }

    #[test]
    fn scrolling_sideways_unwraps_and_back_wraps_again() {
        let mut pager = TextPane::of(document(Tone::Plain, ["x".repeat(50)]));
        pager.resize(20, 10);
        assert_eq!(pager.row_count(), 3);
        (0..9).for_each(|_| pager.pan(1));
        assert_eq!((pager.row_count(), pager.left), (1, 32));
        (0..2).for_each(|_| pager.pan(-1));
        assert_eq!(pager.row_count(), 3);
    }

    #[test]
    fn the_next_change_is_found_inside_a_huge_line() {
        let side = "word ".repeat(9000);
        let mut diff = document(Tone::Removed, [format!("-{side}@{side}")]);
        diff.push(Tone::Added, format!("+{side}#{side}"));
        let mut pager = TextPane::of(diff);
        pager.resize(78, 10);
        for changed in ['@', '#'] {
            pager.jump(true);
            let row = pager.row(pager.top).unwrap();
            assert!(pager.document.line(row.line)[row.bytes].contains(changed));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn paging_shows_every_character_within_the_width(
            lines in prop::collection::vec("[a 日é\t\u{301}\u{1b}]{0,90}", 1..9),
            tone in prop::sample::select(vec![Tone::Plain, Tone::Field]),
            width in 6usize..60,
            height in 1usize..9,
        ) {
            let mut pager = TextPane::of(document(tone, &lines));
            pager.resize(width, height);
            let mut seen = vec![String::new(); lines.len()];
            let mut next = 0;
            while next < pager.row_count() {
                prop_assert!((pager.top..pager.top + height).contains(&next));
                for row in (next..pager.top + height).filter_map(|index| pager.row(index)) {
                    let text = &pager.document.line(row.line)[row.bytes];
                    prop_assert!(row.indent + text.chars().map(columns).sum::<usize>() <= width);
                    seen[row.line] += text;
                }
                next = pager.top + height;
                pager.scroll(Motion::Pages(1));
            }
            prop_assert_eq!(seen.join("\n"), pager.text(0..lines.len()));
        }
    }
}
