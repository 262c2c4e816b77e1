//! What is kept of a change so that it can be taken back, by undo or after a crash.
//!
//! Old content must survive a power cut. Where it can, it is kept in the record itself as its
//! difference from the new, which takes no further flush. New content is needed only to merge and
//! to show a diff, so it is never flushed, and a full disk may leave it out.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::base::limits::{FILE_BYTES, MIB};
use crate::base::{Digest, Result, ToolError};
use crate::change::splice::{Blob, ContentReference, parse};
use crate::change::{Change, Node, PathChange, Rename};
use crate::git_change::GitChange;
use crate::state::{StateRoot, damaged};
use crate::store::{Content, Store};
use crate::workspace::RelPath;

const INLINE_BYTES: usize = 6 * MIB;
/// New content larger than this goes to the store, where it does not slow the record's flush.
const INLINE_NEW_BYTES: u64 = 8 << 10;

pub(super) type RecordedEntry = PathChange<ContentReference>;

#[derive(Serialize, Deserialize)]
struct UndoManifest {
    entries: Vec<RecordedEntry>,
    renames: Vec<Rename>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    git: Option<GitChange>,
}

pub(crate) struct UndoData<'a> {
    pub(super) change_id: &'a str,
    manifest: UndoManifest,
    blob: &'a [u8],
    store: Store,
}

pub(crate) struct SavedUndoData {
    /// What [`UndoData::decode`] takes.
    pub bytes: Vec<u8>,
    /// The objects of the store that it refers to.
    pub object_sizes: HashMap<Digest, u64>,
    /// New contents among those that are still only in memory.
    pub unsaved: Vec<Content>,
}

impl Change {
    /// Puts in the store what undo needs. The caller holds the journal's lock.
    pub(crate) fn save_undo_data(&self, store: &Store) -> Result<SavedUndoData> {
        let mut blob = Blob::new(INLINE_BYTES);
        let (mut old_contents, mut new_contents) = (self.git_contents(store), Vec::new());
        let mut entries = Vec::new();
        for entry in self.changed_entries() {
            let new = entry
                .after
                .content()
                .map(|new| loaded_if_small(new, &blob).unwrap_or_else(|_| new.clone()));
            let base = new.as_ref().and_then(Content::in_memory).unwrap_or_default();
            let before = entry.before.try_map(|old| -> Result<_> {
                if !old.is_kept() {
                    return Ok(ContentReference::NotKept(old.digest()));
                }
                let inline =
                    loaded_if_small(old, &blob)?.in_memory().and_then(|old| blob.add(old, base));
                Ok(inline.unwrap_or_else(|| {
                    old_contents.push(old.clone());
                    ContentReference::to_store(old)
                }))
            })?;
            let after = entry.after.map(|content| {
                let new = new.as_ref().unwrap_or(content);
                let small = new.in_memory().filter(|_| new.size() <= INLINE_NEW_BYTES);
                small.and_then(|new| blob.add(new, b"")).unwrap_or_else(|| {
                    if !new.is_kept() {
                        return ContentReference::NotKept(new.digest());
                    }
                    if new.size() <= FILE_BYTES as u64 {
                        new_contents.push(content.clone());
                    }
                    ContentReference::to_store(new)
                })
            });
            entries.push(PathChange { modified: None, ..entry.with_nodes(before, after) });
        }
        store.save_durably(&old_contents.iter().collect::<Vec<_>>())?;
        new_contents.retain(|new| new.in_memory().is_some() || store.save(new).is_ok());
        let sizes = old_contents.iter().chain(&new_contents).map(|one| (one.digest(), one.size()));
        let manifest =
            UndoManifest { entries, renames: self.0.renames.clone(), git: self.0.git.clone() };
        let object_sizes = sizes.collect();
        new_contents.retain(|new| new.in_memory().is_some());
        Ok(SavedUndoData { bytes: blob.after(&manifest), object_sizes, unsaved: new_contents })
    }
}

fn loaded_if_small(content: &Content, blob: &Blob) -> Result<Content> {
    if content.in_memory().is_some() || !blob.has_room_for(content.size()) {
        return Ok(content.clone());
    }
    Ok(content.read()?.into_owned().into())
}

impl<'a> UndoData<'a> {
    pub(crate) fn decode(change_id: &'a str, bytes: &'a [u8], state: &StateRoot) -> Result<Self> {
        let (manifest, blob) = parse(bytes).ok_or_else(|| unusable(change_id))?;
        Ok(Self { change_id, manifest, blob, store: Store::new(state) })
    }

    /// The paths that the change altered.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &RelPath> {
        self.manifest.entries.iter().map(|entry| &entry.path)
    }

    pub(crate) fn renames(&self) -> &[Rename] {
        &self.manifest.renames
    }

    pub(crate) fn git(&self) -> Option<&GitChange> {
        self.manifest.git.as_ref()
    }

    /// The digests of old contents that were too large to keep.
    pub(crate) fn not_kept(&self) -> HashSet<Digest> {
        let digests = self.entries().iter().filter_map(|entry| match entry.before.content()? {
            ContentReference::NotKept(digest) => Some(*digest),
            _ => None,
        });
        digests.collect()
    }

    /// Each path that the change altered, with what was there and what it left.
    pub(crate) fn sides(&self) -> impl Iterator<Item = Result<(RelPath, Node, Node)>> {
        self.entries().iter().map(|entry| {
            let after = self.after(entry)?;
            Ok((entry.path.clone(), self.before_if_known(entry, &after), after))
        })
    }

    /// Old content that is kept as a difference from new content that is gone comes as not kept.
    pub(super) fn before_if_known(&self, entry: &RecordedEntry, after: &Node) -> Node {
        let unknown = |_| entry.before.map(|_| Content::not_kept(Digest::of("unknown")));
        self.before(entry, after.content()).unwrap_or_else(unknown)
    }

    pub(super) fn entries(&self) -> &[RecordedEntry] {
        &self.manifest.entries
    }

    /// What the change left at the entry's path.
    pub(super) fn after(&self, entry: &RecordedEntry) -> Result<Node> {
        entry.after.try_map(|new| self.resolve(new, None))
    }

    /// What was there before, given the content that the change `left`. That is read only if the
    /// old content is kept as a difference from it.
    pub(super) fn before(&self, entry: &RecordedEntry, left: Option<&Content>) -> Result<Node> {
        entry.before.try_map(|old| self.resolve(old, left))
    }

    fn resolve(&self, reference: &ContentReference, base: Option<&Content>) -> Result<Content> {
        match reference {
            ContentReference::Inline(splice) => {
                let base = base.filter(|_| splice.needs_base()).map(Content::read).transpose()?;
                splice
                    .apply(&base.unwrap_or_default(), self.blob)
                    .ok_or_else(|| unusable(self.change_id))
            }
            ContentReference::Stored { digest, size } => Ok(self.store.content(*digest, *size)),
            ContentReference::NotKept(digest) => Ok(Content::not_kept(*digest)),
            ContentReference::Staged { .. } => Err(unusable(self.change_id)),
        }
    }
}

fn unusable(change_id: &str) -> ToolError {
    damaged(&format!("The undo data of {change_id}"), "it cannot be read")
}
