//! Explains a failed match, so that the next try is right. It only ever suggests: nothing that it
//! finds is edited. Its time is linear in the file and its messages are bounded.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use memchr::memmem;

use super::decoded_file::{DecodedFile, lines, split_ending};

pub(super) const MOST_PLACES: usize = 10;
const MOST_LINES: usize = 30;
const LINE_BYTES: usize = 240;

/// "line 3" or "lines 1, 2 and 9", cut short if there are many.
pub(super) fn list_lines(numbers: impl Iterator<Item = usize>) -> String {
    let mut numbers: Vec<String> =
        numbers.take(MOST_PLACES + 1).map(|number| number.to_string()).collect();
    if let Some(beyond) = numbers.get_mut(MOST_PLACES) {
        *beyond = "more".to_owned();
    }
    numbers.dedup();
    match numbers.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("lines {} and {last}", rest.join(", ")),
        _ => format!("line {}", numbers.concat()),
    }
}

/// Whether `old` is there but for its spacing, in a change that is about more than spacing.
pub(super) fn differs_only_in_spacing(document: &DecodedFile, old: &str, new: &str) -> bool {
    let old = squeeze(old.as_bytes());
    let still_wanted = memmem::find(&squeeze(new.as_bytes()), &old).is_some();
    !still_wanted && memmem::find(&squeeze(&document.text), &old).is_some()
}

fn squeeze(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

/// Shows the part of the document that is most like `wanted`.
pub(super) fn describe(document: &DecodedFile, wanted: &str) -> String {
    let all: Vec<&[u8]> = lines(&document.text).map(|line| split_ending(line).0).collect();
    if all.is_empty() {
        return "The file is empty; fill it with filesystem_write_file.".to_owned();
    }
    let wanted: Vec<&[u8]> = wanted.lines().map(str::as_bytes).collect();
    let start = by_shared_lines(&all, &wanted).unwrap_or_else(|| by_shared_pairs(&all, &wanted));
    let mut pairs = all[start..].iter().zip(&wanted);
    let differing = pairs.position(|(has, sent)| has != sent).unwrap_or(0);
    let skipped = if wanted.len() > MOST_LINES { differing.saturating_sub(3) } else { 0 };

    let mut message = String::new();
    if document.is_undecoded() {
        message += "The file is not UTF-8: to match text that is not ASCII, use filesystem_edit with `encoding`. ";
    }
    if differing > 0 {
        let _ = write!(message, "The first difference is on line {}. ", start + differing + 1);
    }
    if let Some((has, sent)) = all.get(start + differing).zip(wanted.get(differing))
        && let Some(what) = hard_to_see(has, sent)
    {
        let _ = write!(message, "Unlike the text sent, line {} {what}. ", start + differing + 1);
    }
    let _ = write!(message, "The nearest text, from line {}, is:", start + skipped + 1);
    let shown = wanted.len().clamp(1, MOST_LINES);
    for (index, line) in all[start..].iter().enumerate().skip(skipped).take(shown) {
        let _ =
            write!(message, "\n{}", excerpt(line, wanted.get(index).copied().unwrap_or_default()));
    }
    message
}

/// What a line has that the one sent lacks, and that showing it would not make plain.
fn hard_to_see(has: &[u8], sent: &[u8]) -> Option<String> {
    let (has, sent) = (str::from_utf8(has).ok()?, str::from_utf8(sent).ok()?);
    if has.len() > sent.len() && has.trim_end_matches(' ') == sent.trim_end_matches(' ') {
        return Some("ends in spaces".to_owned());
    }
    let sent: HashSet<char> = sent.chars().collect();
    let is_plain = |c: char| c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric();
    Some(match has.chars().find(|&c| !is_plain(c) && !sent.contains(&c))? {
        '\t' => "has a tab".to_owned(),
        '\r' => "has a CR that ends no line".to_owned(),
        other => format!("has U+{:04X}", u32::from(other)),
    })
}

/// The start at which most lines agree, indentation aside. Longer lines count for more.
fn by_shared_lines(all: &[&[u8]], wanted: &[&[u8]]) -> Option<usize> {
    let offsets: HashMap<&[u8], usize> =
        wanted.iter().enumerate().rev().map(|(offset, line)| (line.trim_ascii(), offset)).collect();
    let mut votes = vec![0; all.len()];
    for (index, line) in all.iter().map(|line| line.trim_ascii()).enumerate() {
        if let Some(offset) = offsets.get(line) {
            votes[index.saturating_sub(*offset)] += line.len();
        }
    }
    // A closing brace or two is no evidence.
    first_best(votes.into_iter()).filter(|&(_, votes)| votes > 3).map(|(start, _)| start)
}

/// The start that best fits the longest wanted line, by the pairs of bytes that they share.
fn by_shared_pairs(all: &[&[u8]], wanted: &[&[u8]]) -> usize {
    let Some((offset, _)) = first_best(wanted.iter().map(|line| line.trim_ascii().len())) else {
        return 0;
    };
    let sample = wanted[offset].trim_ascii();
    let pairs = |line| {
        <[u8]>::windows(line, 2).map(|pair| usize::from(pair[0]) << 8 | usize::from(pair[1]))
    };
    // For each pair in the sample, the last line that was credited with it.
    let mut credited = vec![None; 1 << 16];
    pairs(sample).for_each(|pair| credited[pair] = Some(usize::MAX));
    let scores = all.iter().enumerate().map(|(index, line)| {
        let line = line.trim_ascii();
        let mut credit = |pair: usize| {
            credited[pair].as_mut().is_some_and(|last| std::mem::replace(last, index) != index)
        };
        let shared = pairs(line).filter(|&pair| credit(pair)).count();
        shared * 1000 / (1 + sample.len() + line.len().min(4 * sample.len()))
    });
    first_best(scores).map_or(0, |(index, _)| index.saturating_sub(offset))
}

fn first_best(scores: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    scores.enumerate().min_by_key(|&(_, score)| std::cmp::Reverse(score))
}

/// The line or, if it is long, the part where `wanted` begins or ends.
pub(super) fn excerpt(line: &[u8], wanted: &[u8]) -> String {
    if line.len() <= LINE_BYTES {
        return String::from_utf8_lossy(line).into_owned();
    }
    let found = wanted.chunks(12).take(20).find_map(|piece| memmem::find(line, piece));
    let start = found.unwrap_or(0).saturating_sub(LINE_BYTES / 4);
    let end = line.len().min(start + LINE_BYTES);
    let text = String::from_utf8_lossy(&line[start..end]);
    let cut = |is_cut| if is_cut { "…" } else { "" };
    format!(
        "{}{}{}",
        cut(start > 0),
        text.trim_matches(char::REPLACEMENT_CHARACTER),
        cut(end < line.len())
    )
}
