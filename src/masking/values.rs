//! A set of known secret values. They are searched for by their digests, so that another process
//! can mask a log with what a run knew although no value is ever stored.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::bits::{BitSet, first_pair};

/// Anything shorter cannot be told from ordinary text.
pub(crate) const SHORTEST_VALUE: usize = 6;
const ESCAPED_IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// A longer value is searched for in pieces, which bounds the context that a search needs.
pub(super) const LONGEST_PIECE: usize = 256;
/// How much of an unfinished value is compared. If all of it were, printing guesses and seeing
/// which are held back would spell the value out.
const COMPARED_START: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SecretValue {
    pub text: String,
    /// Whether it is surely a credential, and not perhaps a name that other files rightly hold.
    pub is_credential: bool,
}

/// What finds a value and does not give it away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint {
    start_hash: u16,
    length: u16,
    digest: [u8; 16],
}

impl Fingerprint {
    pub(crate) const BYTES: usize = 20;

    fn of(piece: &[u8]) -> Self {
        let digest = Sha256::new().chain_update("mcp-toolhub mask").chain_update(piece).finalize();
        Self {
            start_hash: start_hash(piece),
            length: piece.len() as u16,
            digest: std::array::from_fn(|at| digest[at]),
        }
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        [&self.start_hash.to_le_bytes()[..], &self.length.to_le_bytes(), &self.digest].concat()
    }

    pub(crate) fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let [a, b, c, d, digest @ ..] = *bytes;
        Self { start_hash: u16::from_le_bytes([a, b]), length: u16::from_le_bytes([c, d]), digest }
    }
}

/// The known values. A clone is cheap.
#[derive(Clone)]
pub(crate) struct Secrets(Arc<ValueIndex>);

impl Default for Secrets {
    fn default() -> Self {
        static EMPTY: LazyLock<Arc<ValueIndex>> = LazyLock::new(Arc::default);
        Self(EMPTY.clone())
    }
}

#[derive(Clone, Default)]
struct ValueIndex {
    /// Whether each is a credential's.
    fingerprints: HashMap<Fingerprint, bool>,
    has_credentials: bool,
    /// The lengths of the pieces, by the hash of their start.
    lengths: HashMap<u16, HashSet<u16>>,
    /// The keys of `lengths`.
    start_hashes: BitSet,
    /// By the first bytes of pieces: the longest of them, and whether one holds a space.
    starts: BTreeMap<[u8; COMPARED_START], (usize, bool)>,
    /// The first two bytes of each of those.
    first_pairs: BitSet,
}

impl Secrets {
    /// These and `values`, each in every spelling that programs commonly print.
    pub(crate) fn with_values<'a>(
        &self,
        values: impl IntoIterator<Item = &'a SecretValue>,
    ) -> Self {
        let mut index = ValueIndex::clone(&self.0);
        for value in values {
            for spelling in spellings(&value.text) {
                for piece in pieces(&spelling) {
                    index.insert(Fingerprint::of(piece), value.is_credential);
                    index.first_pairs.insert(first_pair(piece));
                    let start =
                        index.starts.entry(std::array::from_fn(|at| piece[at])).or_default();
                    *start = (start.0.max(piece.len()), start.1 || has_space(piece));
                }
            }
        }
        Self(index.into())
    }

    pub(crate) fn with_fingerprints(&self, more: impl IntoIterator<Item = Fingerprint>) -> Self {
        let mut index = ValueIndex::clone(&self.0);
        for fingerprint in more {
            if usize::from(fingerprint.length) >= SHORTEST_VALUE {
                index.insert(fingerprint, false);
            }
        }
        Self(index.into())
    }

    /// The fingerprints that `other` lacks.
    pub(crate) fn fingerprints_not_in(&self, other: &Self) -> Vec<Fingerprint> {
        let is_new = |fingerprint: &Fingerprint| !other.0.fingerprints.contains_key(fingerprint);
        self.0.fingerprints.keys().copied().filter(is_new).collect()
    }

    pub(crate) fn is_same_set(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn has_credentials(&self) -> bool {
        self.0.has_credentials
    }

    /// Every occurrence of a value, or only of a credential. They may overlap.
    pub(super) fn find_values(&self, text: &[u8], only_credentials: bool) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if self.0.lengths.is_empty() {
            return found;
        }
        for (at, start) in text.windows(SHORTEST_VALUE).enumerate() {
            let hash = start_hash(start);
            if !self.0.start_hashes.contains(hash) {
                continue;
            }
            let ranges = self.0.lengths[&hash].iter().map(|&length| at..at + usize::from(length));
            found.extend(ranges.filter(|range| {
                let known = text.get(range.clone()).map(Fingerprint::of);
                let known = known.and_then(|piece| self.0.fingerprints.get(&piece));
                known.is_some_and(|&is_credential| is_credential || !only_credentials)
            }));
        }
        found
    }

    /// Where a value may start that more bytes after `line` would complete.
    pub(super) fn unfinished_value(&self, line: &[u8]) -> Option<usize> {
        if self.0.starts.is_empty() {
            return None;
        }
        (line.len().saturating_sub(LONGEST_PIECE)..line.len()).find(|&at| {
            let rest = &line[at..];
            if rest.len() > 1 && !self.0.first_pairs.contains(first_pair(rest)) {
                return false;
            }
            let padded = |pad| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(pad));
            self.0
                .starts
                .range(padded(0)..=padded(u8::MAX))
                .any(|(_, &(longest, spaced))| rest.len() < longest && (spaced || !has_space(rest)))
        })
    }
}

impl ValueIndex {
    fn insert(&mut self, fingerprint: Fingerprint, is_credential: bool) {
        let Fingerprint { start_hash, length, .. } = fingerprint;
        *self.fingerprints.entry(fingerprint).or_default() |= is_credential;
        self.has_credentials |= is_credential;
        self.lengths.entry(start_hash).or_default().insert(length);
        self.start_hashes.insert(start_hash);
    }
}

#[inline]
fn start_hash(piece: &[u8]) -> u16 {
    let mut word = [0; 8];
    word[..SHORTEST_VALUE].copy_from_slice(&piece[..SHORTEST_VALUE]);
    (u64::from_le_bytes(word).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}

fn has_space(bytes: &[u8]) -> bool {
    bytes.iter().any(u8::is_ascii_whitespace)
}

/// The last piece overlaps the one before, so that it is never a short one.
fn pieces(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    let last = &value[value.len().saturating_sub(LONGEST_PIECE)..];
    value.chunks_exact(LONGEST_PIECE).chain([last]).filter(|piece| piece.len() >= SHORTEST_VALUE)
}

/// A value as it is, in a JSON string, in a URL, as shells quote it, inside base64, and in other
/// encodings. NULs are left out, since a search passes over them.
fn spellings(value: &str) -> HashSet<Vec<u8>> {
    let json = serde_json::Value::from(value).to_string();
    let mut all = HashSet::from([
        value.into(),
        json[1..json.len() - 1].into(),
        utf8_percent_encode(value, ESCAPED_IN_URL).to_string().into_bytes(),
        value.encode_utf16().flat_map(u16::to_le_bytes).filter(|&byte| byte != 0).collect(),
        value.encode_utf16().flat_map(u16::to_be_bytes).filter(|&byte| byte != 0).collect(),
    ]);
    all.extend(shell_spellings(value).map(String::into_bytes));
    for aligned in (0..3).filter_map(|skipped| value.as_bytes().get(skipped..)) {
        if aligned.len() >= SHORTEST_VALUE {
            all.insert(STANDARD_NO_PAD.encode(&aligned[..aligned.len() / 3 * 3]).into_bytes());
        }
    }
    all
}

/// A value between double quotes, as a bare word, and in the two ways between single quotes.
fn shell_spellings(value: &str) -> [String; 4] {
    let with_backslashes = |specials: &str| {
        let escaped = value.chars().flat_map(|c| [specials.contains(c).then_some('\\'), Some(c)]);
        escaped.flatten().collect()
    };
    [
        with_backslashes("\"$\\`"),
        with_backslashes(" !\"$&'()*,;<>?[\\]^`{|}"),
        value.replace('\'', r"'\''"),
        value.replace('\'', r#"'"'"'"#),
    ]
}
