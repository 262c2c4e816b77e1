//! A change as a person reads it: its warnings, then each file's diff.

use super::document::{Document, Tone};
use super::wording::counted;
use crate::base::escape;
use crate::change::FileDiff;

pub(super) fn totals(files: &[FileDiff]) -> String {
    let (added, removed) =
        files.iter().fold((0, 0), |sum, file| (sum.0 + file.additions, sum.1 + file.deletions));
    format!("changes {}, +{added} -{removed}", counted(files.len(), "path"))
}

/// Every warning first, then each file.
pub(in crate::admin) fn diff(document: &mut Document, files: &[FileDiff]) {
    for file in files {
        let hidden = hidden_in_additions(&file.hunks);
        for warning in file.warnings.iter().chain(&hidden) {
            document.push(
                Tone::Warning,
                format!("Warning: {}: {warning}.", escape::line(&file.header)),
            );
        }
    }
    for file in files {
        document.blank();
        document.push(
            Tone::Heading,
            format!("{}  +{} -{}", file.header, file.additions, file.deletions),
        );
        file.notes.iter().for_each(|note| document.push(Tone::Note, format!("({note})")));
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
