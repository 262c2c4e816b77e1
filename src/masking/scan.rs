//! Where the secrets are in some output, and that output without them.

use std::borrow::Cow;
use std::ops::Range;

use super::escapes::{Visible, before_unfinished_escape};
use super::placeholder::MARKER;
use super::values::{LONGEST_PIECE, Secrets};
use super::{keys, tokens};

/// How much on either side of some output must be searched with it, to find every secret that
/// reaches into it.
pub(crate) const CONTEXT_BYTES: usize = 16 << 10;

/// How far from the end of a stream an unfinished secret is looked for: the longest piece of a
/// value, with room for colour codes.
const UNFINISHED_BYTES: usize = 4 * LONGEST_PIECE;

/// The places of the secrets in one text, in order and apart from each other.
#[derive(Debug, Default)]
pub(crate) struct Matches(Vec<Range<usize>>);

impl Secrets {
    /// Finds known values, private keys and tokens, also where colour codes break them up.
    pub(crate) fn find(&self, raw: &[u8]) -> Matches {
        let in_text = |text: &[u8]| {
            let mut found = self.find_values(text, false);
            found.extend(tokens::find(text).chain(keys::bodies(text)));
            found
        };
        let visible = Visible::of(raw);
        let mut found = in_text(raw);
        if !visible.is_everything() {
            found.extend(in_text(&visible.bytes).into_iter().map(|range| visible.raw_range(range)));
        }
        Matches::merging(found)
    }

    /// Finds only the known credentials, which are masked in what is read from files too.
    pub(crate) fn find_credentials(&self, text: &[u8]) -> Matches {
        if !self.has_credentials() {
            return Matches::default();
        }
        Matches::merging(self.find_values(text, true))
    }

    /// How much of a stream that goes on can be shown now. What follows may be the start of a secret.
    pub(crate) fn finished_length(&self, raw: &[u8]) -> usize {
        let floor = raw.len().saturating_sub(UNFINISHED_BYTES);
        let start =
            memchr::memrchr2(b'\n', b'\r', &raw[floor..]).map_or(floor, |at| floor + at + 1);
        let line = &raw[start..start + before_unfinished_escape(&raw[start..])];
        let visible = Visible::of(line);
        let unfinished =
            [self.unfinished_value(&visible.bytes), tokens::unfinished(&visible.bytes)];
        let Some(at) = unfinished.into_iter().flatten().min() else {
            return start + line.len();
        };
        let at = visible.raw_offset(at);
        start + self.find(line).around(at).map_or(at, |secret| secret.start)
    }
}

impl Matches {
    fn merging(mut found: Vec<Range<usize>>) -> Self {
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(found)
    }

    /// The secrets that reach into `range`.
    pub(crate) fn within(&self, range: Range<usize>) -> &[Range<usize>] {
        let rest = &self.0[self.0.partition_point(|secret| secret.end <= range.start)..];
        &rest[..rest.partition_point(|secret| secret.start < range.end)]
    }

    /// The secret that a cut at `offset` would split.
    pub(crate) fn around(&self, offset: usize) -> Option<&Range<usize>> {
        self.within(offset..offset).first()
    }

    /// `range`, with the whole of any secret that its ends would split, so that masking finds it.
    pub(crate) fn widen(&self, range: Range<usize>) -> Range<usize> {
        let start = self.around(range.start).map_or(range.start, |secret| secret.start);
        start..self.around(range.end).map_or(range.end, |secret| secret.end)
    }

    /// The parts of `range` that lie before, between and after the secrets.
    pub(crate) fn gaps(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let secrets = self.within(range.clone());
        let starts = [range.start].into_iter().chain(secrets.iter().map(|secret| secret.end));
        let ends = secrets.iter().map(|secret| secret.start).chain([range.end]);
        starts.zip(ends).filter(|(start, end)| start <= end).map(|(start, end)| start..end)
    }

    /// The `range` of the text that was searched, with the marker for each line of each secret, so
    /// that line numbers stay true.
    pub(crate) fn mask<'a>(&self, text: &'a [u8], range: Range<usize>) -> Cow<'a, [u8]> {
        let secrets = self.within(range.clone());
        if secrets.is_empty() || range.is_empty() {
            return text[range].into();
        }
        let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
        let (mut masked, mut from) = (Vec::with_capacity(range.len()), range.start);
        for secret in secrets {
            let start = secret.start.max(from);
            masked.extend_from_slice(&text[from..start]);
            from = secret.end.min(range.end);
            for run in text[start..from].chunk_by(|a, b| is_break(a) == is_break(b)) {
                masked.extend_from_slice(if is_break(&run[0]) { run } else { MARKER.as_bytes() });
            }
        }
        masked.extend_from_slice(&text[from..range.end]);
        masked.into()
    }
}
