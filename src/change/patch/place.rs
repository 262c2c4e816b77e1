//! Finds where each hunk belongs, and applies them. All are placed in the text as it was, so their
//! order does not matter and none can land on what another wrote.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use memchr::memmem;

use super::hunk::{Hunk, Line, Sign};
use crate::base::{Code, Result, ToolError};
use crate::change::decoded_file::{DecodedFile, lines, split_ending};
use crate::change::nearest;

/// How many lines may be compared in placing one file's hunks. Only long context in a file that
/// repeats itself throughout comes near it, and would otherwise take the product of their lengths.
const MOST_COMPARISONS: usize = 50_000_000;

/// The text of `document` with `hunks` applied.
pub(super) fn apply(document: &DecodedFile, hunks: &[Hunk]) -> Result<Vec<u8>> {
    let file = File {
        document,
        hunks,
        lines: lines(&document.text).collect(),
        index: OnceCell::new(),
        anchors: OnceCell::new(),
        compared: Cell::new(0),
    };
    let mut blocks = Vec::new();
    let mut unended = file.lines.last().is_some_and(|last| !last.ends_with(b"\n"));
    for hunk in hunks {
        let start = file.place(hunk)?;
        file.check_not_inserted_already(hunk, start)?;
        file.push_blocks(hunk, start, &mut blocks)?;
        // A mark on both sides only describes the file, rightly or not.
        if hunk.old_unended != hunk.new_unended {
            unended = hunk.new_unended;
        }
    }
    blocks.sort_by_key(|block| (block.start, block.removed));
    let clash = |[a, b]: &&[LineBlock; 2]| {
        b.start < a.start + a.removed || (a.start, &a.added) == (b.start, &b.added)
    };
    if let Some([a, b]) = blocks.array_windows().find(clash) {
        return Err(Code::InvalidPatch.error(format!(
            "The hunks on lines {} and {} of the patch both change line {} of {}. Join them into one.",
            a.hunk, b.hunk, b.start + 1, document.path
        )));
    }
    Ok(file.write(&blocks, unended))
}

struct File<'a> {
    document: &'a DecodedFile<'a>,
    hunks: &'a [Hunk<'a>],
    lines: Vec<&'a [u8]>,
    /// For each line that a hunk mentions, where the file has it. Right line numbers never need it.
    index: OnceCell<Index<'a>>,
    /// The same for each anchor, indentation aside.
    anchors: OnceCell<Index<'a>>,
    compared: Cell<usize>,
}

type Index<'a> = HashMap<&'a [u8], Vec<usize>>;

/// Lines in a row that are removed, and those that take their place.
struct LineBlock<'a> {
    hunk: usize,
    start: usize,
    removed: usize,
    added: Vec<&'a str>,
    /// Whether the added lines have the endings that the patch gives them.
    verbatim: bool,
}

/// A line as it is compared: without its ending.
fn key(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

impl<'a> File<'a> {
    /// The index of the line at which the hunk's old lines start.
    fn place(&self, hunk: &'a Hunk) -> Result<usize> {
        let old: Vec<&[u8]> = hunk.old().map(|line| key(line.as_bytes())).collect();
        if old.is_empty() {
            return self.place_insertion(hunk);
        }
        let stated = hunk.header.and_then(|header| header.old_start.checked_sub(1));
        if let Some(start) = stated.filter(|&start| self.fits(&old, start, hunk.at_end)) {
            return Ok(start);
        }
        let anchored = self.anchored(hunk);
        let mut fits =
            self.all_fits(&old, anchored.first().map_or(0, |&at| at), hunk.at_end).peekable();
        let found: Vec<usize> = if anchored.is_empty() {
            fits.take(nearest::MOST_PLACES + 1).collect()
        } else {
            // An anchor means the first fit from there on.
            let first_fits = anchored.iter().map_while(|&anchor| {
                while fits.next_if(|&start| start < anchor).is_some() {}
                fits.peek().copied()
            });
            let mut found: Vec<usize> = first_fits.collect();
            found.dedup();
            // It does not choose between two fits in the block that it opens.
            if let [first] = found[..]
                && let Some(second) = fits.find(|&start| start > first)
                && let Some(&anchor) = anchored.iter().rfind(|&&anchor| anchor <= first)
                && self.block_reaches(anchor, second)
            {
                found.push(second);
            }
            found
        };
        match found[..] {
            _ if self.has_given_up() => Err(Code::LimitExceeded.error(format!(
                "{} nearly fits in too many places to try them all. Put its true line number in \
                 its @@ line.",
                self.name(hunk)
            ))),
            [start] => Ok(start),
            [] => Err(self.no_fit(hunk, &old)),
            _ => Err(self.ambiguous(hunk, &found)),
        }
    }

    /// Refuses a hunk that only adds lines before or after its old ones, which are at `start`, if
    /// those lines are there. Where context or a bare line number bounds an insertion, as in every
    /// diff that a tool makes, it is taken at its word. So is one of only spaces and brackets.
    fn check_not_inserted_already(&self, hunk: &Hunk, start: usize) -> Result<()> {
        let (old, new): (Vec<&str>, Vec<&str>) =
            (hunk.old().collect(), hunk.side(Sign::Removed).collect());
        if new.len() <= old.len() || (old.is_empty() && hunk.header.is_some()) {
            return Ok(());
        }
        let added = new.len() - old.len();
        // How many of the added lines may come before the old ones.
        let choices = match old.is_empty() {
            true => vec![if hunk.at_end { added } else { 0 }],
            false => {
                let leading = hunk.lines.iter().take_while(|line| line.sign == Sign::Added).count();
                vec![0, leading.min(added), added]
            }
        };
        let is_open = |edge: Option<&Line>| edge.is_some_and(|line| line.sign != Sign::Context);
        let wanted: Vec<&[u8]> = new.iter().map(|line| key(line.as_bytes())).collect();
        let found = choices.into_iter().find_map(|before| {
            let (head, rest) = new.split_at(before);
            let tail = rest.strip_prefix(&old[..])?;
            let at = start.checked_sub(before)?;
            let is_in_place = (head.is_empty() || is_open(hunk.lines.first()))
                && (tail.is_empty() || is_open(hunk.lines.last()))
                && head.iter().chain(tail).any(|line| line.contains(char::is_alphanumeric))
                && self.fits(&wanted, at, false);
            is_in_place.then_some(at)
        });
        let Some(at) = found else { return Ok(()) };
        Err(Code::AlreadyApplied.error(format!(
            "{} would insert the same lines twice: its new lines are at line {}. If that is \
             meant, give context on both sides of them.",
            self.name(hunk),
            at + 1
        )))
    }

    /// Whether the lines after `opening`, up to and with `line`, are all indented below it.
    fn block_reaches(&self, opening: usize, line: usize) -> bool {
        let indent = |line: &[u8]| line.iter().position(|byte| !byte.is_ascii_whitespace());
        let outer = indent(self.lines[opening]);
        self.lines[opening + 1..=line]
            .iter()
            .filter_map(|line| indent(line))
            .all(|inner| Some(inner) > outer)
    }

    /// Places a hunk that has no context.
    fn place_insertion(&self, hunk: &Hunk) -> Result<usize> {
        let stated =
            hunk.header.filter(|header| header.old_count == 0).map(|header| header.old_start);
        match (stated, &self.anchored(hunk)[..]) {
            _ if self.lines.is_empty() => Ok(0),
            (Some(after), _)
                if after == self.lines.len() || (after < self.lines.len() && !hunk.at_end) =>
            {
                Ok(after)
            }
            (None, _) if hunk.at_end => Ok(self.lines.len()),
            (None, &[anchor]) => Ok(anchor + 1),
            (None, anchors @ [_, ..]) => Err(self.ambiguous(hunk, anchors)),
            _ => Err(Code::InvalidPatch.error(format!(
                "{} only adds lines, and nothing says where they go among its {}. Add a line or \
                 two of context.",
                self.name(hunk),
                self.lines.len()
            ))),
        }
    }

    fn fits(&self, wanted: &[&[u8]], start: usize, at_end: bool) -> bool {
        let rest = self.lines.get(start..).unwrap_or_default();
        let has_room = if at_end { rest.len() == wanted.len() } else { rest.len() >= wanted.len() };
        has_room
            && rest
                .iter()
                .zip(wanted)
                .inspect(|_| self.compared.update(|count| count + 1))
                .all(|(has, wanted)| key(has) == *wanted)
    }

    fn has_given_up(&self) -> bool {
        self.compared.get() > MOST_COMPARISONS
    }

    /// Every start from `from` on at which `wanted` fits, in order, found by way of its rarest line.
    fn all_fits(
        &self,
        wanted: &[&'a [u8]],
        from: usize,
        at_end: bool,
    ) -> impl Iterator<Item = usize> {
        let index = self.index.get_or_init(|| {
            let mentioned = self.hunks.iter().flat_map(|hunk| &hunk.lines);
            self.index_of(mentioned.map(|line| line.text), key)
        });
        let rarest = wanted
            .iter()
            .map(|line| &index[line])
            .enumerate()
            .min_by_key(|(_, places)| places.len());
        let starts = rarest.into_iter().flat_map(move |(offset, places)| {
            let passed = places.partition_point(|&place| place < from + offset);
            places[passed..].iter().map(move |place| place - offset)
        });
        starts
            .take_while(|_| !self.has_given_up())
            .filter(move |&start| self.fits(wanted, start, at_end))
    }

    /// Where each of the `wanted` lines is, when lines are compared by `part`.
    fn index_of(
        &self,
        wanted: impl Iterator<Item = &'a str>,
        part: fn(&[u8]) -> &[u8],
    ) -> Index<'a> {
        let mut index: Index = wanted.map(|line| (part(line.as_bytes()), Vec::new())).collect();
        for (number, line) in self.lines.iter().enumerate() {
            if let Some(places) = index.get_mut(part(line)) {
                places.push(number);
            }
        }
        index
    }

    /// The lines that the hunk's last anchor may mean. An anchor that the file lacks says nothing.
    fn anchored(&self, hunk: &Hunk) -> Vec<usize> {
        hunk.anchors.iter().fold(Vec::new(), |outer, anchor| {
            let index = self.anchors.get_or_init(|| {
                let all = self.hunks.iter().flat_map(|hunk| &hunk.anchors);
                self.index_of(all.copied(), <[u8]>::trim_ascii)
            });
            let places = match &index[anchor.as_bytes()] {
                whole if whole.is_empty() => self.lines_starting_with(anchor.as_bytes()),
                whole => whole.clone(),
            };
            if outer.is_empty() || places.is_empty() {
                return if places.is_empty() { outer } else { places };
            }
            let next = outer
                .iter()
                .filter_map(|&above| places.get(places.partition_point(|&at| at <= above)));
            let mut next: Vec<usize> = next.copied().collect();
            next.dedup();
            if next.is_empty() { outer } else { next }
        })
    }

    /// The lines that have `start` right after their indentation.
    fn lines_starting_with(&self, start: &[u8]) -> Vec<usize> {
        let text = &*self.document.text;
        let places = memmem::find_iter(text, start).filter_map(|offset| {
            let found = text[offset..].as_ptr();
            let line = self.lines.partition_point(|line| line.as_ptr() <= found) - 1;
            (self.lines[line].trim_ascii_start().as_ptr() == found).then_some(line)
        });
        places.collect()
    }

    fn push_blocks(
        &self,
        hunk: &'a Hunk,
        start: usize,
        blocks: &mut Vec<LineBlock<'a>>,
    ) -> Result<()> {
        let verbatim = self.sets_endings(hunk, start);
        let mut at = start;
        for group in
            hunk.lines.chunk_by(|a, b| (a.sign == Sign::Context) == (b.sign == Sign::Context))
        {
            let added: Vec<&str> = group
                .iter()
                .filter(|line| line.sign == Sign::Added)
                .map(|line| line.text)
                .collect();
            added.iter().try_for_each(|line| self.document.check_holds(line))?;
            let old = group.len() - added.len();
            if group[0].sign != Sign::Context {
                blocks.push(LineBlock {
                    hunk: hunk.number,
                    start: at,
                    removed: old,
                    added,
                    verbatim,
                });
            }
            at += old;
        }
        Ok(())
    }

    /// Whether the hunk has the file's line endings right and is about them: it adds a line with a
    /// CR, or takes the CR off one. Otherwise new lines take their neighbours' ending.
    fn sets_endings(&self, hunk: &Hunk, start: usize) -> bool {
        let mut old = hunk.old().zip(&self.lines[start..]);
        let is_exact =
            old.all(|(sent, has)| sent.as_bytes() == has.strip_suffix(b"\n").unwrap_or(has));
        let adds_cr =
            hunk.lines.iter().any(|line| line.sign == Sign::Added && line.text.ends_with('\r'));
        let text = |without| hunk.side(without).map(|line| key(line.as_bytes()));
        let same_text = text(Sign::Added).eq(text(Sign::Removed));
        is_exact && (adds_cr || (same_text && hunk.old_unended == hunk.new_unended))
    }

    fn write(&self, blocks: &[LineBlock], unended: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.document.text.len());
        // The length of the last line's ending, which is taken off again if the file has none.
        let mut last_ending = 0;
        let mut push = |text: &[u8], ending: &[u8]| {
            out.extend_from_slice(text);
            out.extend_from_slice(ending);
            last_ending = ending.len();
        };
        let mut next = 0;
        for block in blocks.iter().map(Some).chain([None]) {
            for kept in next..block.map_or(self.lines.len(), |block| block.start) {
                push(split_ending(self.lines[kept]).0, self.ending(kept));
            }
            let Some(block) = block else { break };
            next = block.start + block.removed;
            for (offset, line) in block.added.iter().enumerate() {
                let line =
                    if block.start + offset == 0 { self.document.without_bom(line) } else { line };
                match block.verbatim {
                    true => push(line.as_bytes(), b"\n"),
                    false => push(
                        key(line.as_bytes()),
                        self.ending((block.start + offset).min(next.saturating_sub(1))),
                    ),
                }
            }
        }
        out.truncate(out.len() - if unended { last_ending } else { 0 });
        out
    }

    /// The ending of a line or, if it has none, of the line before.
    fn ending(&self, line: usize) -> &'a [u8] {
        let candidates = self.lines.iter().take(line + 1).rev();
        candidates
            .map(|line| split_ending(line).1)
            .find(|ending| !ending.is_empty())
            .unwrap_or(b"\n")
    }

    fn name(&self, hunk: &Hunk) -> String {
        format!("The hunk on line {} of the patch, for {},", hunk.number, self.document.path)
    }

    fn ambiguous(&self, hunk: &Hunk, starts: &[usize]) -> ToolError {
        Code::AmbiguousMatch.error(format!(
            "{} fits at {}. Add context until it fits once, or put one of those numbers in its @@ line.",
            self.name(hunk),
            nearest::list_lines(starts.iter().map(|start| start + 1))
        ))
    }

    fn no_fit(&self, hunk: &'a Hunk, old: &[&'a [u8]]) -> ToolError {
        let name = self.name(hunk);
        if let Some(start) = self.all_fits(old, 0, false).next() {
            if let Err(error) = self.check_not_inserted_already(hunk, start) {
                return error;
            }
            let rule = if hunk.at_end { "at the end of the file" } else { "below its @@ line" };
            return Code::NoMatch.error(format!(
                "{name} fits at line {}, but it says that it belongs {rule}.",
                start + 1
            ));
        }
        let new: Vec<&[u8]> = hunk.side(Sign::Removed).map(|line| key(line.as_bytes())).collect();
        let adds = hunk.lines.iter().any(|line| line.sign == Sign::Added);
        if let Some(start) = self.all_fits(&new, 0, false).next().filter(|_| adds) {
            return Code::AlreadyApplied.error(format!(
                "{name} looks applied already: its new lines are at line {}. Read the file to check.",
                start + 1
            ));
        }
        let wanted = String::from_utf8_lossy(&old.join(&b'\n')).into_owned();
        Code::NoMatch.error(format!(
            "{name} does not match; its context and removed lines must be exact, spaces included. {}",
            nearest::describe(self.document, &wanted)
        ))
    }
}
