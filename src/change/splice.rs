//! The form that requests and undo data share: one line of JSON, then a blob of the small contents
//! that it refers to. Larger contents are in the store.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::Digest;
use crate::store::Content;

/// How a manifest refers to a file's content.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum ContentReference {
    Inline(Splice),
    /// At `staged` in the change's hold.
    Staged {
        digest: Digest,
        size: u64,
        staged: PathBuf,
    },
    Stored {
        digest: Digest,
        size: u64,
    },
    NotKept(Digest),
}

impl ContentReference {
    pub(super) fn to_store(content: &Content) -> Self {
        Self::Stored { digest: content.digest(), size: content.size() }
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
    pub(super) fn needs_base(self) -> bool {
        self.head > 0 || self.tail > 0
    }

    /// `None` if the splice does not fit `base` or `blob`.
    pub(super) fn apply(self, base: &[u8], blob: &[u8]) -> Option<Content> {
        let middle = blob.get(self.at..)?.get(..self.length)?;
        let tail = &base[base.len().checked_sub(self.tail)?..];
        Some([base.get(..self.head)?, middle, tail].concat().into())
    }
}

pub(super) struct Blob {
    bytes: Vec<u8>,
    most_bytes: usize,
}

impl Blob {
    /// The most that one content may add. Keeping it here saves flushing a file of its own.
    const PART_BYTES: usize = 64 << 10;

    pub(super) fn new(most_bytes: usize) -> Self {
        Self { bytes: Vec::new(), most_bytes }
    }

    pub(super) fn has_room_for(&self, size: u64) -> bool {
        size <= Self::PART_BYTES.min(self.most_bytes - self.bytes.len()) as u64
    }

    /// Adds what `bytes` does not share with either end of `base`, if there is room.
    pub(super) fn add(&mut self, bytes: &[u8], base: &[u8]) -> Option<ContentReference> {
        let (head, tail) = shared_ends(bytes, base);
        let middle = &bytes[head..bytes.len() - tail];
        if !self.has_room_for(middle.len() as u64) {
            return None;
        }
        let splice = Splice { head, at: self.bytes.len(), length: middle.len(), tail };
        self.bytes.extend_from_slice(middle);
        Some(ContentReference::Inline(splice))
    }

    /// The manifest's line, followed by the blob.
    pub(super) fn after(self, manifest: &impl Serialize) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(manifest).expect("a manifest holds only what JSON can");
        bytes.reserve_exact(1 + self.bytes.len());
        bytes.push(b'\n');
        bytes.extend_from_slice(&self.bytes);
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
