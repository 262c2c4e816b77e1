//! One path's part in a change.

use std::cmp::Reverse;
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize};

use super::node::Node;
use crate::base::ToolError;
use crate::config::Retention;
use crate::masking;
use crate::store::Content;
use crate::workspace::RelPath;

/// The stored forms put something smaller in place of the content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PathChange<C = Content> {
    #[serde(deserialize_with = "path_allowing_git")]
    pub path: RelPath,
    pub before: Node<C>,
    pub after: Node<C>,
    /// Where `after` was moved from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<RelPath>,
    /// Whether `before` is a secret file, of which the agent must learn nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
    /// The mtime that a command gave the new file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<SystemTime>,
    /// Whether git ignored the path before the command ran.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
    /// Whether it was a control path before the command ran, or before a file tool's move.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub control: bool,
}

impl PathChange {
    /// A secret file is written even with the bytes that it has, or that would confirm a guess.
    pub(crate) fn is_change(&self) -> bool {
        self.secret || self.before != self.after
    }

    /// Whether it is known to be a control path or a secret file.
    pub(super) fn is_guarded(&self) -> bool {
        self.control || self.secret || self.path.is_in_git()
    }

    /// Whether it is an ordinary file that git ignores, such as a build's output.
    pub(super) fn is_byproduct(&self) -> bool {
        self.ignored && !self.is_guarded()
    }

    /// Refuses to write the text that stands in for a masked secret over what may be the secret.
    pub(super) fn check_no_more_placeholders_than(&self, old: &Node) -> crate::base::Result<()> {
        let count = |node: &Node| match node.content() {
            Some(content) if content.is_kept() => masking::count_placeholders(content.open()?)
                .map_err(|error| ToolError::io(format_args!("Cannot read {}", self.path), &error)),
            _ => Ok(0),
        };
        match count(&self.after)? {
            new if new == 0 || new <= count(old)? => Ok(()),
            _ => Err(masking::placeholder_refusal(self.path.as_str())),
        }
    }
}

impl<C> PathChange<C> {
    pub(crate) fn new(path: RelPath, before: Node<C>, after: Node<C>) -> Self {
        let (secret, ignored, control) = (false, false, false);
        Self { path, before, after, from: None, secret, modified: None, ignored, control }
    }

    /// Whether what is there must go in a step of its own, since no rename can replace it.
    pub(crate) fn needs_removal(&self) -> bool {
        let other_kind = self.before.is_folder() != self.after.is_folder();
        !self.before.is_absent() && (self.after.is_absent() || other_kind)
    }

    /// Whether a folder stays, with at most another mode.
    pub(crate) fn keeps_folder(&self) -> bool {
        self.before.is_folder() && self.after.is_folder()
    }

    /// The same entry with its nodes in another form.
    pub(super) fn with_nodes<D>(&self, before: Node<D>, after: Node<D>) -> PathChange<D> {
        let Self { secret, modified, ignored, control, .. } = *self;
        let (path, from) = (self.path.clone(), self.from.clone());
        PathChange { path, before, after, from, secret, modified, ignored, control }
    }
}

/// Lets go of old contents, the largest first, until the rest takes at most `most` bytes.
/// Returns their paths.
pub(super) fn drop_largest_old_contents(entries: &mut [PathChange], most: u64) -> Vec<String> {
    let mut total: u64 = entries.iter().map(|entry| entry.before.size()).sum();
    let mut by_size: Vec<&mut PathChange> = entries.iter_mut().collect();
    by_size.sort_by_key(|entry| Reverse(entry.before.size()));
    let mut dropped = Vec::new();
    for entry in by_size {
        if total <= most {
            break;
        }
        total -= entry.before.size();
        entry.before = entry.before.map(|old| Content::not_kept(old.digest()));
        dropped.push(entry.path.to_string());
    }
    dropped
}

/// The most old content that one change keeps, so that it does not push out all other history.
pub(super) fn most_kept_bytes(retention: &Retention) -> u64 {
    retention.max_bytes.map_or(u64::MAX, |bytes| bytes / 2)
}

/// The index of `path` among entries that are in path order.
pub(super) fn position<C>(entries: &[PathChange<C>], path: &str) -> Option<usize> {
    entries.binary_search_by(|entry| entry.path.as_str().cmp(path)).ok()
}

/// A command, unlike a file tool, can change what is under a `.git`.
fn path_allowing_git<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RelPath, D::Error> {
    RelPath::parse_allowing_git(&String::deserialize(deserializer)?)
        .map_err(serde::de::Error::custom)
}
