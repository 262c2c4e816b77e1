//! The whole true diff of a change, for the person who decides on it. Every byte that is written
//! is shown or unchanged, or a warning says that it is not.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memrchr};

use super::align::{Difference, differences};
use super::decoded_file::lines;
use super::items::ChangeItem;
use super::node::Node;
use super::splice::shared_ends;
use super::{Change, ChangeOrigin};
use crate::base::limits::FILE_BYTES;
use crate::workspace::text::{TextFormat, count_newlines};
use crate::workspace::{Guards, RelPath};

const CONTEXT: usize = 3;

/// One file's part of a change. Nothing in it is escaped.
#[derive(Debug, Default)]
pub(crate) struct FileDiff {
    /// Such as "modify a.rs" or "move a -> b".
    pub header: String,
    /// Modes, encodings, link targets and binary data.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// Whether it is an ordinary file that git ignores.
    pub is_byproduct: bool,
    pub additions: usize,
    pub deletions: usize,
    /// Unified hunks. They keep each CR, and need not be UTF-8.
    pub hunks: Vec<u8>,
}

impl Change {
    /// The [`FileDiff::header`] of each part of the diff. It reads no content.
    pub(crate) fn diff_headers(&self) -> Vec<String> {
        let files = self.items().map(|item| item.heading());
        let others = self.diffs_without_content().into_iter().map(|diff| diff.header);
        files.chain(others).collect()
    }

    /// The part of the diff at this index of [`Self::diff_headers`].
    pub(crate) fn file_diff(&self, index: usize) -> FileDiff {
        match index.checked_sub(self.items().len()) {
            Some(index) => self.diffs_without_content().swap_remove(index),
            None => describe(&self.item(index), self.origin()),
        }
    }

    pub(crate) fn diff(&self) -> Vec<FileDiff> {
        self.items()
            .map(|item| describe(&item, self.origin()))
            .chain(self.diffs_without_content())
            .collect()
    }

    fn diffs_without_content(&self) -> Vec<FileDiff> {
        let renames = self.renames().iter().map(|rename| (rename.heading(), Vec::new()));
        let git =
            self.git().filter(|git| !git.is_empty()).map(|git| ("git".to_owned(), git.describe()));
        let parts = renames.chain(git);
        parts.map(|(header, notes)| FileDiff { header, notes, ..FileDiff::default() }).collect()
    }
}

fn describe(item: &ChangeItem, origin: &ChangeOrigin) -> FileDiff {
    let mut diff =
        FileDiff { header: item.heading(), is_byproduct: item.is_byproduct, ..FileDiff::default() };
    if item.is_byproduct {
        diff.notes.push("ignored by git".to_owned());
    }
    // A file that was written unasked elsewhere must not come into force unseen. A request that
    // 0.1.0 stored does not say which of its paths are control paths.
    let guards = Guards::built_in();
    let is_control = |path: &RelPath| guards.is_control(path.as_str());
    let unseen = item.becomes_control
        || item.from.is_some_and(|from| !is_control(from)) && is_control(item.path);
    let item = if unseen && item.after.content().is_some() {
        diff.notes.push("becomes a control file, so all of it is shown".to_owned());
        &ChangeItem { before: &Node::Absent, ..*item }
    } else {
        item
    };
    match (item.before, item.after) {
        (Node::File(_, old), Node::File(_, new)) | (Node::Folder(old), Node::Folder(new))
            if old.mode != new.mode =>
        {
            diff.notes.push(format!("mode {:04o} -> {:04o}", old.mode, new.mode));
        }
        (Node::File(..), Node::File(..)) => {}
        (_, Node::File(_, new)) if new.is_executable() => diff.notes.push("executable".to_owned()),
        _ => {}
    }
    let (old, new) = match (load(item.before), load(item.after)) {
        (Ok(old), Ok(new)) => (old, new),
        _ if item.before.content() == item.after.content() => return diff,
        (old, new) => {
            let mut or_nothing = |side: &str, loaded: Result<_, String>| {
                loaded.unwrap_or_else(|why| {
                    diff.warnings.push(format!("the {side} content is not shown: {why}"));
                    Cow::Borrowed(&b""[..])
                })
            };
            // Old lines with nothing beside them would read as a deletion.
            let old = if new.is_ok() { old } else { old.map(|_| Cow::Borrowed(&b""[..])) };
            (or_nothing("old", old), or_nothing("new", new))
        }
    };
    let mut sides = Sides::of(&old, &new);
    if sides.new.len() > most_binary_bytes(origin) && is_binary(&sides.new) {
        sides.new = Cow::Borrowed(b"");
        if matches!(origin, ChangeOrigin::Command(_)) {
            diff.warnings.push("the new content is not shown: it is large and binary".to_owned());
        }
    }
    diff.notes.extend(note("was", item.before, &old, &sides.old));
    diff.notes.extend(note("is", item.after, &new, &sides.new));
    if old == new {
        return diff;
    }
    let window = DiffWindow::of(&sides.old, &sides.new);
    let found = window.differences();
    (diff.additions, diff.deletions) = totals(&found);
    diff.hunks = window.render(&found);

    let (had, lost) = (lines(&sides.old).count(), diff.deletions.saturating_sub(diff.additions));
    let (size, shrunk) = (item.before.size(), item.before.size().saturating_sub(item.after.size()));
    if lost >= 100 || (lost >= 20 && 2 * lost >= had) {
        diff.warnings.push(format!(
            "large net deletion: {lost} of {had} lines are removed and not replaced"
        ));
    } else if shrunk >= 4096 && 2 * shrunk >= size {
        diff.warnings.push(format!(
            "large net deletion: {shrunk} of {size} bytes are removed and not replaced"
        ));
    }
    diff
}

/// How much new binary data is shown byte by byte. A file tool's was typed by the agent, and what
/// the journal holds is not up for approval.
fn most_binary_bytes(origin: &ChangeOrigin) -> usize {
    match origin {
        ChangeOrigin::Write | ChangeOrigin::Edit | ChangeOrigin::Patch => usize::MAX,
        ChangeOrigin::Command(_) => 64 << 10,
        ChangeOrigin::SetAside { .. } | ChangeOrigin::Reversal { .. } | ChangeOrigin::History => 0,
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    TextFormat::of(b"", None).is_binary(bytes)
}

/// A node's content, or why it cannot be shown.
fn load(node: &Node) -> Result<Cow<'_, [u8]>, String> {
    let Some(content) = node.content() else {
        return Ok(Cow::Borrowed(b""));
    };
    match content.size() {
        _ if !content.is_kept() => Err("it is not kept, so undo cannot restore it".to_owned()),
        size if size > FILE_BYTES as u64 => {
            Err(format!("it has {size} bytes, with SHA-256 {}", content.digest()))
        }
        _ => content.read().map_err(|error| error.message.trim_end_matches('.').to_owned()),
    }
}

/// What the hunks do not say about one side, of whose `bytes` they show `shown`.
fn note(verb: &str, node: &Node, bytes: &[u8], shown: &[u8]) -> Option<String> {
    let content = match node {
        Node::Link(target) => return Some(format!("{verb} a symbolic link to {target}")),
        other => other.content().filter(|_| bytes != shown)?,
    };
    Some(match Encoding::for_bom(bytes) {
        Some((encoding, bom)) if !shown.is_empty() || bom == bytes.len() => {
            format!("{verb} {} text", encoding.name())
        }
        _ => format!("{verb} binary data: {} bytes, SHA-256 {}", node.size(), content.digest()),
    })
}

/// Lines added and removed.
pub(super) fn count(before: &Node, after: &Node) -> (usize, usize) {
    if before.content() == after.content() {
        return (0, 0);
    }
    let (old, new) = (load(before).unwrap_or_default(), load(after).unwrap_or_default());
    let sides = Sides::of(&old, &new);
    totals(&DiffWindow::of(&sides.old, &sides.new).differences())
}

fn totals(found: &[Difference]) -> (usize, usize) {
    found
        .iter()
        .fold((0, 0), |(more, less), (removed, added)| (more + added.len(), less + removed.len()))
}

/// The two texts to compare.
struct Sides<'a> {
    old: Cow<'a, [u8]>,
    new: Cow<'a, [u8]>,
}

impl<'a> Sides<'a> {
    fn of(before: &'a [u8], after: &'a [u8]) -> Self {
        let text = |bytes: &'a [u8]| {
            let decoded = Encoding::for_bom(bytes)
                .filter(|(encoding, _)| *encoding != UTF_8)
                .and_then(|(encoding, bom)| {
                    encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom..])
                });
            decoded.map_or(Cow::Borrowed(bytes), |text| Cow::Owned(text.into_owned().into_bytes()))
        };
        let (mut old, mut new) = (text(before), text(after));
        // New bytes are shown even if they look binary, or one NUL would hide a script.
        if is_binary(&old) {
            if old == new {
                new = Cow::Borrowed(b"");
            }
            old = Cow::Borrowed(b"");
        }
        Self { old, new }
    }
}

/// The part of two texts that differs, with its context, in whole lines.
struct DiffWindow<'a> {
    /// What both texts have before it.
    head: &'a [u8],
    old: &'a [u8],
    new: &'a [u8],
}

impl<'a> DiffWindow<'a> {
    fn of(old: &'a [u8], new: &'a [u8]) -> Self {
        let (mut head, mut tail) = shared_ends(old, new);
        // Among equal lines the diff may slide a change along, so it gets more room than the context.
        for _ in 0..=4 * CONTEXT {
            head = memrchr(b'\n', &old[..head.saturating_sub(1)]).map_or(0, |end| end + 1);
            tail -= memchr(b'\n', &old[old.len() - tail..]).map_or(tail, |end| end + 1);
        }
        Self {
            head: &old[..head],
            old: &old[head..old.len() - tail],
            new: &new[head..new.len() - tail],
        }
    }

    fn differences(&self) -> Vec<Difference> {
        differences(lines(self.old), lines(self.new))
    }

    fn render(&self, found: &[Difference]) -> Vec<u8> {
        let (old, new): (Vec<_>, Vec<_>) = (lines(self.old).collect(), lines(self.new).collect());
        let skipped = count_newlines(self.head);
        let range = |lines: Range<usize>| match lines.len() {
            1 => format!("{}", skipped + lines.end),
            length => format!("{},{length}", skipped + lines.start + length.min(1)),
        };
        let mut out = Vec::new();
        for hunk in found.chunk_by(|a, b| b.0.start - a.0.end <= 2 * CONTEXT) {
            let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
            let (lead, trail) = (first.0.start.min(CONTEXT), (old.len() - last.0.end).min(CONTEXT));
            let old_range = range(first.0.start - lead..last.0.end + trail);
            let new_range = range(first.1.start - lead..last.1.end + trail);
            let _ = writeln!(out, "@@ -{old_range} +{new_range} @@");
            let mut next = first.0.start - lead;
            for (removed, added) in hunk {
                push_lines(&mut out, b' ', &old[next..removed.start]);
                push_lines(&mut out, b'-', &old[removed.clone()]);
                push_lines(&mut out, b'+', &new[added.clone()]);
                next = removed.end;
            }
            push_lines(&mut out, b' ', &old[next..next + trail]);
        }
        out
    }
}

fn push_lines(out: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        out.push(sign);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}
