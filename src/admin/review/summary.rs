//! What comes before a change's diff: how much it changes and where. None of it reads any content.

use std::collections::BTreeMap;

use super::command::as_written;
use super::diff::GIT_HEADER;
use super::document::{Document, Tone};
use super::wording::{counted, to_the_second};
use crate::change::Change;
use crate::journal::{ChangeSummary, PlannedReversal};

/// Beyond so many paths, folders are listed instead; and so many of those.
const LISTED: usize = 8;

/// The count of each kind of step, and then the paths or, if they are many, their folders.
pub(in crate::admin) fn summary(document: &mut Document, change: &Change) {
    let mut headers = change.diff_headers();
    headers.retain(|header| header != GIT_HEADER);
    if headers.len() < 2 {
        return;
    }
    let verbs = by_count(headers.iter().filter_map(|header| header.split(' ').next()));
    let verbs: Vec<_> = verbs.iter().map(|(verb, count)| format!("{verb} {count}")).collect();
    document.field("Summary", format!("{}: {}", counted(headers.len(), "path"), verbs.join(", ")));
    if headers.len() <= LISTED {
        return headers.iter().for_each(|header| document.field("", header));
    }
    let byproducts = change.count_byproducts();
    if byproducts == headers.len() {
        document.field("", "git ignores them all");
    } else if byproducts > 0 {
        let others = &headers[..headers.len() - byproducts];
        let others = if others.len() <= LISTED { others } else { &[] };
        others.iter().for_each(|header| document.field("", header));
        document.field("", format!("{byproducts} that git ignores, shown last"));
        if !others.is_empty() {
            return;
        }
    }
    let paths = change.paths();
    let folders = by_count(paths.iter().map(|path| match path.as_str().find('/') {
        Some(slash) => &path.as_str()[..=slash],
        None => "the top folder",
    }));
    for (folder, count) in folders.iter().take(LISTED) {
        document.field("", format!("{count} in {folder}"));
    }
    if let Some(more @ 1..) = folders.len().checked_sub(LISTED) {
        document.field("", format!("and {}", counted(more, "more folder")));
    }
}

/// Each distinct word with its count, the commonest first.
fn by_count<'a>(words: impl Iterator<Item = &'a str>) -> Vec<(&'a str, usize)> {
    let mut counts = BTreeMap::new();
    words.for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts
}

/// Who made a recorded change, and what undo cannot restore of it.
pub(in crate::admin) fn origin(document: &mut Document, change: &ChangeSummary) {
    if let Some(command) = &change.command {
        as_written(document, command);
    }
    let (time, id) = (to_the_second(change.created_at), &change.change_id);
    document.field("Made", format!("{time} by {}, as {id:.12}", change.tool));
    if let Some(undo) = &change.undone_by {
        document.field("Undone by", format!("{undo:.12}"));
    }
    not_covered(document, &change.not_covered);
}

/// What an undo, a redo or a rewind would take back, and what to beware of.
pub(in crate::admin) fn reversal(document: &mut Document, planned: &PlannedReversal) {
    let count = counted(planned.undone.len(), "change");
    document.push(Tone::Heading, format!("This takes back {count}:"));
    for change in planned.undone.iter().rev() {
        document.push(Tone::Plain, format!("  {:.12}  {}", change.change_id, title(change)));
    }
    if planned.undone.iter().any(|change| change.checkpoint) {
        let warning = "Warning: a direct command's change includes whatever you saved while it \
                       ran. Check the diff for your own work.";
        document.push(Tone::Warning, warning);
    }
    not_covered(document, planned.change.not_covered());
}

/// A recorded change in one line, which is not escaped.
pub(in crate::admin) fn title(change: &ChangeSummary) -> String {
    match &change.command {
        Some(command) => match command.trim().split_once('\n') {
            Some((first_line, _)) => format!("`{first_line} …`: {}", change.summary),
            None => format!("`{command}`: {}", change.summary),
        },
        None => change.summary.clone(),
    }
}

pub(super) fn not_covered(document: &mut Document, losses: &[String]) {
    for lost in losses {
        document.push(Tone::Warning, format!("Warning: undo does not cover: {lost}"));
    }
}
