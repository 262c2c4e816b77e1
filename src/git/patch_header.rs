//! The names and ids in the header that git prints before one file's hunks.

use super::names::Placement;
use crate::change::unquote;

/// The header lines that end in one name, each with the side marker that leads the name.
const NAMING: [(&[u8], &[u8]); 9] = [
    (b"diff --cc ", b""),
    (b"diff --combined ", b""),
    (b"* Unmerged path ", b""),
    (b"rename from ", b""),
    (b"copy from ", b""),
    (b"--- ", b"a/"),
    (b"rename to ", b""),
    (b"copy to ", b""),
    (b"+++ ", b"b/"),
];

/// A header line with its names made relative to the workspace.
pub(super) fn relocate(placement: &Placement, line: &[u8], spelt: &[(&[u8], &[u8])]) -> Vec<u8> {
    let moved = |name: &[u8], side: &[u8]| placement.in_patch(name, side);
    if let Some((lead, name, side)) = naming(line) {
        return [lead, &moved(name, side), &line[lead.len() + name.len()..]].concat();
    }
    let (Some(old), Some(new)) = (spelt.first(), spelt.last()) else {
        return line.to_vec();
    };
    let on_side = |(name, from): &(&[u8], &[u8]), side: &[u8]| {
        let name = moved(name, from);
        let (quote, rest) = name.split_at(usize::from(name.starts_with(b"\"")));
        [quote, side, &rest[from.len()..]].concat()
    };
    let (old, new) = (on_side(old, b"a/"), on_side(new, b"b/"));
    if line.starts_with(b"diff --git ") {
        [b"diff --git ", &old[..], b" ", &new, b"\n"].concat()
    } else if line.starts_with(b"Binary files ") && line != b"Binary files differ\n" {
        let null = &b"/dev/null"[..];
        let old = if line.starts_with(b"Binary files /dev/null ") { null } else { &old };
        let new = if line.ends_with(b" and /dev/null differ\n") { null } else { &new };
        [b"Binary files ", old, b" and ", new, b" differ\n"].concat()
    } else {
        line.to_vec()
    }
}

/// Every name in a header as git spelt it, with its side marker: old ones first, the new one last.
pub(super) fn spelt_names<'a>(
    title: &'a [u8],
    details: &'a [Vec<u8>],
) -> Vec<(&'a [u8], &'a [u8])> {
    let lines = details.iter().map(Vec::as_slice).chain([title]);
    let mut names: Vec<_> = lines.filter_map(naming).map(|(_, name, side)| (name, side)).collect();
    if names.is_empty()
        && let Some(both) = title.strip_prefix(b"diff --git ")
    {
        // With no rename the title holds one name twice, so it splits in the middle.
        names.push((&both[..(both.len() / 2).saturating_sub(1)], b"a/"));
    }
    names
}

/// Splits a line that names one file into its lead, the name as spelt, and the name's side marker.
fn naming(line: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let (lead, side) = NAMING.into_iter().find(|(lead, _)| line.starts_with(lead))?;
    let name = line[lead.len()..].strip_suffix(b"\n")?;
    let name = name.strip_suffix(b"\t").unwrap_or(name);
    (name != b"/dev/null").then_some((lead, name, side))
}

pub(super) fn plain(spelt: &[u8], side: &[u8]) -> Option<Vec<u8>> {
    let name = unquote(spelt)?;
    Some(name.strip_prefix(side).unwrap_or(&name).to_vec())
}

/// The ids in `index OLD..NEW MODE`, where a merge has several old ones. Zeros stand for no file.
pub(super) fn blob_ids(details: &[Vec<u8>]) -> impl Iterator<Item = &str> {
    let line = details.iter().find_map(|line| str::from_utf8(line.strip_prefix(b"index ")?).ok());
    let ids = line.and_then(|line| line.split_whitespace().next()).unwrap_or_default();
    ids.split([',', '.']).filter(|id| id.bytes().any(|digit| digit != b'0'))
}
