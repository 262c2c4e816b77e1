//! Reads the hunks of one file, in either kind of patch.

use super::reader::PatchReader;
use crate::base::Result;
use crate::change::decoded_file::BOM;

#[derive(Debug, Default)]
pub(super) struct Hunk<'a> {
    /// The line of the patch on which it starts.
    pub number: usize,
    pub header: Option<HunkHeader>,
    /// Lines of the file, each after the last, below which the hunk lies: an envelope's `@@ text`.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<Line<'a>>,
    /// Whether it must reach the end of the file.
    pub at_end: bool,
    /// Whether its last old, or new, line has no line ending.
    pub old_unended: bool,
    pub new_unended: bool,
}

/// The numbers of `@@ -start,count +start,count @@`.
#[derive(Clone, Copy, Debug)]
pub(super) struct HunkHeader {
    pub old_start: usize,
    pub old_count: usize,
    new_count: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub sign: Sign,
    /// With its CR, if it has one.
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Context,
    Removed,
    Added,
}

/// What the lines of a hunk may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Body {
    Unified,
    Envelope,
    /// Only added lines.
    NewFile,
}

impl<'a> Hunk<'a> {
    /// The lines that are there before the hunk is applied, or else after.
    pub(super) fn side(&self, without: Sign) -> impl Iterator<Item = &'a str> {
        self.lines.iter().filter(move |line| line.sign != without).map(|line| line.text)
    }

    pub(super) fn old(&self) -> impl Iterator<Item = &'a str> {
        self.side(Sign::Added)
    }

    pub(super) fn starts_a_file(&self) -> bool {
        self.header.is_some_and(|header| header.old_start == 0) && self.old().next().is_none()
    }

    pub(super) fn spells_out_bom(&self) -> bool {
        self.old().next().is_some_and(|line| line.starts_with(BOM))
    }
}

/// Reads hunks for as long as they come. In an envelope the first needs no `@@`.
pub(super) fn read_all<'a>(
    reader: &mut PatchReader<'a>,
    body: Body,
    mut bare: bool,
) -> Result<Vec<Hunk<'a>>> {
    let mut hunks = Vec::new();
    let blanks = (0..).take_while(|&ahead| reader.peek(ahead) == Some("")).count();
    if reader.peek(blanks).is_some_and(|line| line.starts_with("@@")) {
        (0..blanks).for_each(|_| reader.advance());
    }
    bare &= reader.peek(blanks).is_some_and(|line| line.starts_with([' ', '+', '-']));
    while std::mem::take(&mut bare) || reader.peek(0).is_some_and(|line| line.starts_with("@@")) {
        hunks.push(read(reader, body)?);
    }
    Ok(hunks)
}

fn read<'a>(reader: &mut PatchReader<'a>, body: Body) -> Result<Hunk<'a>> {
    let mut hunk = Hunk { number: reader.number(), ..Hunk::default() };
    while let Some(rest) = reader.take("@@") {
        hunk.header = parse_header(rest);
        let anchor = rest.trim_end_matches("@@").trim();
        if hunk.header.is_some() {
            break;
        } else if !anchor.trim_matches(['.', '…']).is_empty() && body == Body::Envelope {
            hunk.anchors.push(anchor);
        }
    }
    // Old and new lines so far, and how many lines at the end are empty, with no sign at all.
    let (mut counts, mut unsigned) = ((0, 0), 0);
    while let Some(line) = reader.peek(0) {
        let remaining = hunk
            .header
            .map(|h| (h.old_count.wrapping_sub(counts.0), h.new_count.wrapping_sub(counts.1)));
        let sign = match line.bytes().next() {
            Some(b'-') if reader.is_signature() || is_file_header(reader, remaining) => break,
            None | Some(b'\r') if line.len() <= 1 => None,
            Some(b' ') => Some(Sign::Context),
            Some(b'-') => Some(Sign::Removed),
            Some(b'+') => Some(Sign::Added),
            Some(b'\\') if line.starts_with("\\ ") && !hunk.lines.is_empty() => {
                let last = hunk.lines[hunk.lines.len() - 1].sign;
                hunk.old_unended |= last != Sign::Added;
                hunk.new_unended |= last != Sign::Removed;
                (hunk.at_end, unsigned) = (true, 0);
                reader.advance();
                continue;
            }
            _ => break,
        };
        let text = if sign.is_some() { &line[1..] } else { line };
        unsigned = if sign.is_some() { 0 } else { unsigned + 1 };
        if let Some(sign) = sign {
            if body == Body::NewFile && sign != Sign::Added {
                return Err(
                    reader.refuse("is in an added file, where every line must start with +.")
                );
            }
            if (hunk.old_unended && sign != Sign::Added)
                || (hunk.new_unended && sign != Sign::Removed)
            {
                return Err(
                    reader.refuse("follows the line that the patch marks as the file's last.")
                );
            }
        }
        let sign = sign.unwrap_or(if body == Body::NewFile { Sign::Added } else { Sign::Context });
        counts = (
            counts.0 + usize::from(sign != Sign::Added),
            counts.1 + usize::from(sign != Sign::Removed),
        );
        hunk.lines.push(Line { sign, text });
        reader.advance();
    }
    // Empty lines at the end only set the hunk apart, unless its counts call for them.
    let surplus = hunk.header.filter(|_| body != Body::NewFile).and_then(|header| {
        let surplus = counts.0.checked_sub(header.old_count)?;
        (surplus <= unsigned && counts.1.checked_sub(header.new_count) == Some(surplus))
            .then_some(surplus)
    });
    hunk.lines.truncate(hunk.lines.len() - surplus.unwrap_or(unsigned));
    hunk.at_end |= reader.take("*** End of File").is_some();
    if hunk.lines.is_empty()
        && reader.peek(0).is_none_or(|line| line.starts_with(['@', '-', '*', '`']))
    {
        return Err(reader.refuse_line(hunk.number, "starts a hunk that has no lines."));
    }
    Ok(hunk)
}

/// Whether a `---` line starts the next file, rather than removing a line that starts with `--`.
/// `remaining` is what the hunk's counts still call for.
fn is_file_header(reader: &PatchReader, remaining: Option<(usize, usize)>) -> bool {
    let named = |ahead, prefix| reader.peek(ahead).and_then(|line: &str| line.strip_prefix(prefix));
    let (Some(old), Some(new)) = (named(0, "--- "), named(1, "+++ ")) else {
        return false;
    };
    let like_names = old == new
        || old.starts_with("a/") && new.starts_with("b/")
        || old == "/dev/null"
        || new == "/dev/null";
    match remaining {
        Some((1, 1)) => like_names && named(2, "@@").is_some(),
        Some((0, 0)) => like_names || named(2, "@@").is_some(),
        _ => named(2, "@@").is_some(),
    }
}

fn parse_header(rest: &str) -> Option<HunkHeader> {
    let range = |word: &str| {
        let (start, count) = word.split_once(',').unwrap_or((word, "1"));
        Some((start.parse().ok()?, count.parse().ok()?))
    };
    let mut words = rest.split([' ', '@']).filter(|word| !word.is_empty());
    let (old_start, old_count) = range(words.next()?.strip_prefix('-')?)?;
    let (_, new_count): (usize, _) = range(words.next()?.strip_prefix('+')?)?;
    Some(HunkHeader { old_start, old_count, new_count })
}
