//! A change as bytes, to wait for its approval: one line of JSON, then the file contents that it
//! refers to. New bytes are stored as their difference from the old, and the same change always
//! gives the same bytes.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Change, ChangeOrigin, Content, PathChange, Rename, find};
use crate::base::Result;
use crate::state::damaged;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    origin: ChangeOrigin,
    entries: Vec<PathChange<Splice, Splice>>,
    renames: Vec<Rename>,
}

impl Change {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut blob = Blob::default();
        let entries = self.entries.iter().map(|entry| {
            let source =
                entry.from.as_ref().and_then(|from| self.entry(from.as_str())).unwrap_or(entry);
            let before = entry.before.map(|old| blob.add(old.bytes(), None));
            entry.with(before, entry.after.map(|new| blob.add(new.bytes(), source.before.bytes())))
        });
        let (origin, renames) = (self.origin.clone(), self.renames.clone());
        let manifest = Manifest { version: VERSION, origin, entries: entries.collect(), renames };
        blob.after(&manifest)
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let decoded = parse::<Manifest>(bytes).and_then(|(manifest, blob)| {
            let Manifest { version: VERSION, origin, entries, renames } = manifest else {
                return None;
            };
            let decoded = entries.iter().map(|entry| {
                let source = entry
                    .from
                    .as_ref()
                    .and_then(|from| find(&entries, from.as_str()))
                    .unwrap_or(entry);
                let base = source.before.content().and_then(|old| old.middle(blob));
                let before = entry.before.try_map(|old| old.apply(None, blob))?;
                Some(entry.with(before, entry.after.try_map(|new| new.apply(base, blob))?))
            });
            Some(Self { origin, entries: decoded.collect::<Option<_>>()?, renames })
        });
        decoded
            .ok_or_else(|| damaged("A stored change", "it is cut short, or from a newer version"))
    }
}

impl<Before, After> PathChange<Before, After> {
    /// The same entry with its nodes in another form.
    pub(super) fn with<B, A>(
        &self,
        before: super::Node<B>,
        after: super::Node<A>,
    ) -> PathChange<B, A> {
        PathChange {
            path: self.path.clone(),
            before,
            after,
            from: self.from.clone(),
            secret: self.secret,
        }
    }
}

/// Bytes that are the head of some base, a part of the blob, and the tail of that base.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Splice {
    head: usize,
    at: usize,
    length: usize,
    tail: usize,
}

impl Splice {
    fn middle(self, blob: &[u8]) -> Option<&[u8]> {
        blob.get(self.at..)?.get(..self.length)
    }

    pub(super) fn apply(self, base: Option<&[u8]>, blob: &[u8]) -> Option<Content> {
        let base = base.unwrap_or_default();
        let tail = &base[base.len().checked_sub(self.tail)?..];
        Some([base.get(..self.head)?, self.middle(blob)?, tail].concat().into())
    }
}

#[derive(Default)]
pub(super) struct Blob<'a> {
    parts: Vec<&'a [u8]>,
    length: usize,
}

impl<'a> Blob<'a> {
    /// Adds what `bytes` does not share with either end of `base`.
    pub(super) fn add(&mut self, bytes: &'a [u8], base: Option<&[u8]>) -> Splice {
        let (head, tail) = shared_ends(bytes, base.unwrap_or_default());
        let middle = &bytes[head..bytes.len() - tail];
        let splice = Splice { head, at: self.length, length: middle.len(), tail };
        self.parts.push(middle);
        self.length += middle.len();
        splice
    }

    /// The manifest's line, followed by the blob.
    pub(super) fn after(self, manifest: &impl Serialize) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(manifest).expect("a manifest has only string keys");
        bytes.reserve_exact(1 + self.length);
        bytes.push(b'\n');
        self.parts.iter().for_each(|part| bytes.extend_from_slice(part));
        bytes
    }
}

/// The manifest and the blob.
pub(super) fn parse<M: DeserializeOwned>(bytes: &[u8]) -> Option<(M, &[u8])> {
    let end = memchr::memchr(b'\n', bytes)?;
    Some((serde_json::from_slice(&bytes[..end]).ok()?, &bytes[end + 1..]))
}

/// How many bytes `a` and `b` share at their start, and then at their end.
pub(super) fn shared_ends(a: &[u8], b: &[u8]) -> (usize, usize) {
    // Whole blocks are compared by `memcmp`, many times faster than byte by byte.
    const BLOCK: usize = 512;
    fn equal<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).count()
    }
    let head = BLOCK * equal(a.chunks_exact(BLOCK), b.chunks_exact(BLOCK));
    let head = head + equal(a[head..].iter(), b[head..].iter());
    let (a, b) = (&a[head..], &b[head..]);
    let tail = BLOCK * equal(a.rchunks_exact(BLOCK), b.rchunks_exact(BLOCK));
    (head, tail + equal(a[..a.len() - tail].iter().rev(), b[..b.len() - tail].iter().rev()))
}
