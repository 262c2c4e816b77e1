//! A change as a person reads it: its warnings, then each file's diff.

use super::document::{Document, Tone};
use super::wording::counted;
use crate::base::escape;
use crate::change::FileDiff;

/// The header of the part of a diff that describes a change to git.
pub(super) const GIT_HEADER: &str = "git";
/// The warnings of any more files, as after `make clean`, would push the diff off the screen.
const FILES_WARNED_OF_FIRST: usize = 4;

pub(super) fn totals(files: &[FileDiff]) -> Option<String> {
    let (added, removed) =
        files.iter().fold((0, 0), |sum, file| (sum.0 + file.additions, sum.1 + file.deletions));
    let paths = files.iter().filter(|file| file.header != GIT_HEADER).count();
    let git = if paths < files.len() { "git and " } else { "" };
    match (files.len(), paths) {
        (0, _) => None,
        (_, 0) => Some("changes git, and no file".into()),
        _ => Some(format!("changes {git}{}, +{added} -{removed}", counted(paths, "path"))),
    }
}

/// The warnings first, then what changes in git, then each file.
pub(in crate::admin) fn diff(document: &mut Document, files: &[FileDiff]) {
    let hidden: Vec<_> = files.iter().map(|file| hidden_in_additions(&file.hunks)).collect();
    let warnings = |index: usize| files[index].warnings.iter().chain(&hidden[index]);
    let mut warned: Vec<usize> =
        (0..files.len()).filter(|&index| warnings(index).next().is_some()).collect();
    warned.sort_by_key(|&index| (files[index].is_byproduct, hidden[index].is_none()));
    let (first, rest) = warned.split_at(warned.len().min(FILES_WARNED_OF_FIRST));
    for &index in first {
        let header = escape::line(&files[index].header);
        for warning in warnings(index) {
            document.push(Tone::Warning, format!("Warning: {header}: {warning}."));
        }
    }
    if !rest.is_empty() {
        let more = counted(rest.len(), "more file");
        document.push(Tone::Warning, format!("Warning: the diff has warnings for {more}."));
    }
    let (git, files): (Vec<_>, Vec<_>) =
        files.iter().enumerate().partition(|(_, file)| file.header == GIT_HEADER);
    for (_, git) in git {
        document.blank();
        document.push(Tone::Heading, GIT_HEADER);
        git.notes.iter().for_each(|line| document.push(Tone::Plain, format!("  {line}")));
    }
    for (index, file) in files {
        document.blank();
        document.push(
            Tone::Heading,
            format!("{}  +{} -{}", file.header, file.additions, file.deletions),
        );
        file.notes.iter().for_each(|note| document.push(Tone::Note, format!("({note})")));
        for warning in warnings(index).filter(|_| !first.contains(&index)) {
            document.push(Tone::Note, format!("(warning: {warning})"));
        }
        for line in lines(&file.hunks) {
            let tone = match line.first() {
                Some(b'+') => Tone::Added,
                Some(b'-') => Tone::Removed,
                Some(b' ') => Tone::Unchanged,
                Some(b'@') => Tone::Hunk,
                _ => Tone::Note,
            };
            document.push(tone, line);
        }
    }
}

/// Without colour, an escape looks just like its own spelling; this says that some are real.
fn hidden_in_additions(hunks: &[u8]) -> Option<String> {
    let added = lines(hunks).filter_map(|line| line.strip_prefix(b"+"));
    let texts = added.flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).utf8_chunks());
    let characters = texts.flat_map(|chunk| escape::classify(chunk.valid()));
    let count = characters.filter(|&(c, hidden)| hidden && c != '\t').count();
    if count == 0 {
        return None;
    }
    let hidden = counted(count, "control or invisible character");
    Some(format!("the new lines hold {hidden}, shown escaped"))
}

fn lines(hunks: &[u8]) -> impl Iterator<Item = &[u8]> {
    hunks
        .split_inclusive(|&byte| byte == b'\n')
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line))
}
