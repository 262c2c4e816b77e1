//! What one path holds.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::base::Digest;
use crate::sys::replace::Access;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node<C = Content> {
    Absent,
    Folder(Access),
    Link(RawPath),
    File(C, Access),
}

impl<C> Node<C> {
    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(_))
    }

    pub(crate) fn content(&self) -> Option<&C> {
        match self {
            Self::File(content, _) => Some(content),
            _ => None,
        }
    }

    /// The same node, with a file's content in another form.
    pub(super) fn map<'a, D>(&'a self, convert: impl FnOnce(&'a C) -> D) -> Node<D> {
        match self {
            Self::Absent => Node::Absent,
            Self::Folder(access) => Node::Folder(*access),
            Self::Link(target) => Node::Link(target.clone()),
            Self::File(content, access) => Node::File(convert(content), *access),
        }
    }

    /// As [`Self::map`], for a conversion that can fail.
    pub(super) fn try_map<D>(&self, convert: impl FnOnce(&C) -> Option<D>) -> Option<Node<D>> {
        Some(match self.map(convert) {
            Node::Absent => Node::Absent,
            Node::Folder(access) => Node::Folder(access),
            Node::Link(target) => Node::Link(target),
            Node::File(content, access) => Node::File(content?, access),
        })
    }

    /// Whether `found` is still this node, where `same` compares contents.
    pub(super) fn is_still<D>(&self, found: &Node<D>, same: impl FnOnce(&C, &D) -> bool) -> bool {
        match (self, found) {
            (Self::Absent, Node::Absent) | (Self::Folder(_), Node::Folder(_)) => true,
            (Self::Link(ours), Node::Link(theirs)) => ours == theirs,
            (Self::File(ours, given), Node::File(theirs, has)) => {
                given.admits(*has) && same(ours, theirs)
            }
            _ => false,
        }
    }
}

impl Node {
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        self.content().map(Content::bytes)
    }

    pub(super) fn size(&self) -> usize {
        self.bytes().map_or(0, <[u8]>::len)
    }

    pub(super) fn digest(&self) -> Option<Digest> {
        self.content().map(Content::digest)
    }
}

/// A file's bytes: shared, and hashed at most once.
#[derive(Clone)]
pub(crate) struct Content(Arc<(Vec<u8>, OnceLock<Digest>)>);

impl Content {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0.0
    }

    pub(super) fn digest(&self) -> Digest {
        *self.0.1.get_or_init(|| Digest::of(self.bytes()))
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new((bytes, OnceLock::new())))
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.bytes() == other.bytes()
    }
}

impl Eq for Content {}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.bytes().len())
    }
}

/// A path as the system has it, which is stored as text whenever it is text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum RawPath {
    Text(String),
    Other(OsString),
}

impl From<OsString> for RawPath {
    fn from(path: OsString) -> Self {
        path.into_string().map_or_else(Self::Other, Self::Text)
    }
}

impl RawPath {
    pub(crate) fn as_os_str(&self) -> &OsStr {
        match self {
            Self::Text(text) => text.as_ref(),
            Self::Other(other) => other,
        }
    }
}

impl fmt::Display for RawPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_os_str().display().fmt(f)
    }
}
