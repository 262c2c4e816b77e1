//! Makes many replacements in one file without a pass over all of it for each.
//!
//! The text is cut into sections of whole lines, and one pass notes which of them hold each line
//! that will be looked for. A replacement is then shown only the sections that it could match in,
//! and their neighbours. That gives what the whole text would; a refusal is worded from the whole.

use std::collections::HashMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use memchr::{memchr, memmem};

use super::decoded_file::{BOM, DecodedFile};
use super::disk::check_size;
use super::replace::{Replacement, replace};
use crate::base::{Result, ToolError};
use crate::workspace::text::count_newlines;

const SECTION_BYTES: usize = 512;
/// Noting the lines costs about as much as this many plain replacements.
const WORTH_IT: usize = 32;
/// So many replacements share one pass, which bounds the memory for their lines.
const ROUND: usize = 4096;
/// Stands between sections that are not neighbours. No match takes it in, since it is not UTF-8.
const GAP: &[u8] = b"\xff\xf8\xfe\xf9";

/// The file's bytes after each replacement in turn, or the position of the first that fails.
pub(super) fn replace_each(
    mut document: DecodedFile,
    replacements: &[Replacement],
) -> Result<Vec<u8>, (usize, ToolError)> {
    for (start, round) in (0..).step_by(ROUND).zip(replacements.chunks(ROUND)) {
        let mut made = 0;
        if let Some(mut sections) = Sections::of(&document.text, round) {
            made = round.iter().take_while(|one| sections.replace(&document, one)).count();
            document.text = sections.texts.concat().into();
        }
        for (nth, one) in (start..).zip(round).skip(made) {
            document.text = replace(&document, one).map_err(|error| (nth, error))?.into();
        }
    }
    let text = std::mem::take(&mut document.text).into_owned();
    document.save(text).map_err(|error| (0, error))
}

struct Sections<'a> {
    /// Each ends with a line, or is empty.
    texts: Vec<Vec<u8>>,
    size: usize,
    /// How many more bytes can be noted again before plain replacements would have been quicker.
    allowance: usize,
    /// The number of each clue, by which `finder` and `holders` know it.
    clues: HashMap<&'a [u8], usize>,
    finder: AhoCorasick,
    /// For each clue, every section that holds it, and perhaps some that once did.
    holders: Vec<Vec<usize>>,
}

impl<'a> Sections<'a> {
    /// `None` if plain replacements are quicker: they are few, or the text is short or has few lines.
    fn of(text: &[u8], replacements: &'a [Replacement]) -> Option<Self> {
        if replacements.len() < WORTH_IT {
            return None;
        }
        let count = text.len().div_ceil(SECTION_BYTES);
        if cut(text, count).map(<[u8]>::len).max()? > text.len() / WORTH_IT {
            return None;
        }
        let mut all: Vec<_> = replacements.iter().flat_map(clues).collect();
        all.sort_unstable();
        all.dedup();
        let mut sections = Self {
            texts: vec![Vec::new(); count],
            size: 0,
            allowance: text.len() / WORTH_IT * replacements.len(),
            finder: AhoCorasick::new(&all).ok()?,
            holders: vec![Vec::new(); all.len()],
            clues: all.into_iter().zip(0..).collect(),
        };
        sections.put(0..count, text);
        Some(sections)
    }

    /// Makes the replacement, unless it takes the whole text to tell what comes of it, or that is
    /// quicker.
    fn replace(&mut self, document: &DecodedFile, replacement: &Replacement) -> bool {
        let spans = self.spans(replacement);
        let old: Vec<_> = spans.iter().map(|span| self.texts[span.clone()].concat()).collect();
        let shown = old.iter().map(Vec::len).sum();
        let Some(allowance) = self.allowance.checked_sub(shown) else {
            return false;
        };
        self.allowance = allowance;
        let Ok(new) = replace(&document.with_text(old.join(GAP)), replacement) else {
            return false;
        };
        let gaps: Vec<_> = memmem::find_iter(&new, GAP).collect();
        let size = self.size + new.len() - shown;
        if gaps.len() + 1 != old.len() || check_size(document.path, size as u64).is_err() {
            return false;
        }
        let mut start = 0;
        for (span, end) in spans.into_iter().zip(gaps.into_iter().chain([new.len()])) {
            self.put(span, &new[start..end]);
            start = end + GAP.len();
        }
        true
    }

    /// Runs of sections, in order, that hold every match with a whole line before it and after.
    fn spans(&self, replacement: &Replacement) -> Vec<Range<usize>> {
        let holders = clues(replacement).map(|clue| &self.holders[self.clues[clue]]);
        let Some(mut holders) = holders.min_by_key(|holders| holders.len()).cloned() else {
            return std::iter::once(0..self.texts.len()).collect();
        };
        holders.sort_unstable();
        // Telling whether an insertion is in place already takes as many lines as it has.
        let Replacement { old_text, new_text, .. } = replacement;
        let reach = count_newlines(old_text).max(count_newlines(new_text)) + 1;
        let mut spans: Vec<Range<usize>> = Vec::new();
        for holder in holders {
            let start = holder - holding(self.texts[..holder].iter().rev(), reach);
            let end = holder + 1 + holding(self.texts[holder + 1..].iter(), reach);
            match spans.last_mut() {
                Some(last) if start <= last.end => last.end = end,
                _ => spans.push(start..end),
            }
        }
        spans
    }

    /// Spreads `text` over the sections of `span`, and notes the clues in it.
    fn put(&mut self, span: Range<usize>, text: &[u8]) {
        for (section, text) in span.clone().zip(cut(text, span.len())) {
            for found in self.finder.find_overlapping_iter(text) {
                let holders = &mut self.holders[found.pattern()];
                if holders.last() != Some(&section) {
                    holders.push(section);
                }
            }
            self.size = self.size + text.len() - self.texts[section].len();
            self.texts[section] = text.to_vec();
        }
    }
}

/// Pieces that any match must hold, each within one line whatever the line endings.
fn clues(replacement: &Replacement) -> impl Iterator<Item = &[u8]> {
    let lines = replacement.old_text.trim_start_matches(BOM).split(['\r', '\n']);
    let pieces = lines.flat_map(|line| line.trim_ascii().as_bytes().chunks(64));
    pieces.take(16)
}

/// How many of `sections` it takes to hold so many `lines`, or else all of them.
fn holding<'t>(sections: impl Iterator<Item = &'t Vec<u8>>, mut lines: usize) -> usize {
    let is_needed = |text: &&Vec<u8>| {
        let left = lines.saturating_sub(count_newlines(text));
        std::mem::replace(&mut lines, left) > 0
    };
    sections.take_while(is_needed).count()
}

/// `text` in `count` parts of whole lines, of about equal length.
fn cut(mut text: &[u8], count: usize) -> impl Iterator<Item = &[u8]> {
    (1..=count).rev().map(move |left| {
        let share = text.len() / left;
        let end = memchr(b'\n', &text[share..]).map_or(text.len(), |at| share + at + 1);
        text.split_off(..end).unwrap_or_default()
    })
}
