//! What one path holds.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::Digest;
use crate::store::Content;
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
    pub(super) fn map<D>(&self, convert: impl FnOnce(&C) -> D) -> Node<D> {
        let Ok(node) = self.try_map(|content| Ok::<_, Infallible>(convert(content)));
        node
    }

    /// As [`Self::map`], for a conversion that can fail.
    pub(super) fn try_map<D, E>(
        &self,
        convert: impl FnOnce(&C) -> Result<D, E>,
    ) -> Result<Node<D>, E> {
        Ok(match self {
            Self::Absent => Node::Absent,
            Self::Folder(access) => Node::Folder(*access),
            Self::Link(target) => Node::Link(target.clone()),
            Self::File(content, access) => Node::File(convert(content)?, *access),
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
    pub(super) fn size(&self) -> u64 {
        self.content().map_or(0, Content::size)
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        self.content().map(Content::digest)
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
