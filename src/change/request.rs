//! A change as bytes, to wait for its approval. The same change always gives the same bytes, and
//! they name every content by its digest or hold it, so they bind what the person saw.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::aside::Rename;
use super::command::StagingManifest;
use super::entry::{PathChange, position};
use super::splice::{Blob, ContentReference, parse};
use super::{Change, ChangeOrigin, ChangeParts};
use crate::base::{Digest, Result, ToolError};
use crate::git_change::GitChange;
use crate::state::{StateRoot, damaged, failed};
use crate::store::{Content, Store};
use crate::sys::files;
use crate::sys::flush::{FlushBatch, flush_folder_at};
use crate::workspace::View;

const VERSION: u32 = 1;
const INLINE_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
struct RequestManifest {
    version: u32,
    origin: ChangeOrigin,
    entries: Vec<PathChange<ContentReference>>,
    renames: Vec<Rename>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    git: Option<GitChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    staging: Option<StagingManifest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    not_covered: Vec<String>,
}

/// The contents that a manifest refers to and does not hold.
#[derive(Default)]
struct OutsideContents {
    stored: Vec<Content>,
    staged: Vec<Content>,
}

impl Change {
    /// After [`Self::make_durable`] this only copies bytes.
    pub(crate) fn encode(&self) -> Vec<u8> {
        self.0.encoded.get_or_init(|| self.to_request().0).clone()
    }

    /// Puts on disk all that [`Self::encode`] refers to. The caller holds the journal's lock until
    /// the request is stored, or the collector could take it away again.
    pub(crate) fn make_durable(&self, view: &View) -> Result<()> {
        let (encoded, outside) = self.to_request();
        let _ = self.0.encoded.set(encoded);
        let store = Store::new(view.workspace.state());
        let git = self.git_contents(&store);
        store.save_durably(&outside.stored.iter().chain(&git).collect::<Vec<_>>())?;
        let Some(staging) = self.staging() else {
            return Ok(());
        };
        let paths: Vec<&Path> = outside.staged.iter().filter_map(Content::staged_path).collect();
        flush_under(staging.hold.folder(), &paths).map_err(failed("write", "store/held"))?;
        staging.hold.flush_location()
    }

    pub(super) fn git_contents(&self, store: &Store) -> Vec<Content> {
        let digests = self.git().map(GitChange::content).unwrap_or_default();
        digests.into_iter().map(|digest| store.content_of(digest)).collect()
    }

    /// The objects of the store that a decoded change needs.
    pub(crate) fn stored_digests(&self) -> Vec<Digest> {
        let nodes = self.0.entries.iter().flat_map(|entry| [&entry.before, &entry.after]);
        let contents =
            nodes.filter_map(|node| node.content()).filter(|content| content.is_stored());
        let git = self.git().map(GitChange::content).unwrap_or_default();
        contents.map(Content::digest).chain(git).collect()
    }

    fn to_request(&self) -> (Vec<u8>, OutsideContents) {
        let (mut blob, mut outside) = (Blob::new(INLINE_BYTES), OutsideContents::default());
        let hold = self.staging().map(|staging| staging.hold.folder());
        let mut refer = |content: &Content, base: &[u8]| {
            if let Some(inline) = content.in_memory().and_then(|bytes| blob.add(bytes, base)) {
                return inline;
            }
            let (digest, size) = (content.digest(), content.size());
            let staged = content.staged_path().and_then(|path| path.strip_prefix(hold?).ok());
            if let Some(staged) = staged.filter(|path| path.to_str().is_some()) {
                outside.staged.push(content.clone());
                return ContentReference::Staged { digest, size, staged: staged.to_owned() };
            }
            if !content.is_kept() {
                return ContentReference::NotKept(digest);
            }
            outside.stored.push(content.clone());
            ContentReference::to_store(content)
        };
        let all = &self.0.entries;
        let befores: Vec<_> =
            all.iter().map(|entry| entry.before.map(|old| refer(old, b""))).collect();
        let entries = all.iter().enumerate().map(|(index, entry)| {
            // New bytes are kept as their difference from old ones that are in the blob too.
            let source = source_of(all, index);
            let base = match (befores[source].content(), all[source].before.content()) {
                (Some(ContentReference::Inline(_)), Some(old)) => old.in_memory(),
                _ => None,
            };
            let after = entry.after.map(|new| refer(new, base.unwrap_or_default()));
            entry.with_nodes(befores[index].clone(), after)
        });
        let manifest = RequestManifest {
            version: VERSION,
            origin: self.0.origin.clone(),
            entries: entries.collect(),
            renames: self.0.renames.clone(),
            git: self.0.git.clone(),
            staging: self.staging().map(StagingManifest::of),
            not_covered: self.0.not_covered.clone(),
        };
        (blob.after(&manifest), outside)
    }

    /// Reads no content from the store, so it is quick.
    pub(crate) fn decode(bytes: &[u8], state: &StateRoot) -> Result<Self> {
        let (manifest, blob) = parse::<RequestManifest>(bytes)
            .filter(|(manifest, _)| manifest.version == VERSION)
            .ok_or_else(unusable)?;
        let store = Store::new(state);
        let staging = manifest.staging.map(|staging| staging.reopen(&store));
        let resolve = |reference: &ContentReference, base: &[u8]| match reference {
            ContentReference::Inline(splice) => splice.apply(base, blob).ok_or_else(unusable),
            ContentReference::Staged { digest, size, staged } => {
                let folder = staging.as_ref().ok_or_else(unusable)?.hold.folder();
                Ok(Content::staged(folder.join(staged), *digest, *size))
            }
            ContentReference::Stored { digest, size } => Ok(store.content(*digest, *size)),
            ContentReference::NotKept(digest) => Ok(Content::not_kept(*digest)),
        };
        let stored = &manifest.entries;
        let befores = stored.iter().map(|entry| entry.before.try_map(|old| resolve(old, b"")));
        let befores = befores.collect::<Result<Vec<_>>>()?;
        let entries = stored.iter().enumerate().map(|(index, entry)| {
            let base = befores[source_of(stored, index)].content().and_then(Content::in_memory);
            let after = entry.after.try_map(|new| resolve(new, base.unwrap_or_default()))?;
            Ok(entry.with_nodes(befores[index].clone(), after))
        });
        let entries = entries.collect::<Result<_>>()?;
        let RequestManifest { origin, renames, git, not_covered, .. } = manifest;
        Ok(ChangeParts { renames, git, staging, not_covered, ..ChangeParts::new(origin, entries) }
            .into())
    }
}

/// The index of the entry whose old content the new content of entry `index` comes from.
fn source_of<C>(entries: &[PathChange<C>], index: usize) -> usize {
    let from = entries[index].from.as_ref();
    from.and_then(|from| position(entries, from.as_str())).unwrap_or(index)
}

/// Flushes files, and the folders from theirs up to `top`.
fn flush_under(top: &Path, paths: &[&Path]) -> std::io::Result<()> {
    let (mut batch, mut folders) = (FlushBatch::new(paths.len()), BTreeSet::new());
    for path in paths {
        batch.add(files::open_to_read(path)?)?;
        folders.extend(path.ancestors().skip(1).take_while(|folder| folder.starts_with(top)));
    }
    batch.finish()?;
    folders.into_iter().try_for_each(flush_folder_at)
}

fn unusable() -> ToolError {
    damaged("A stored change", "it is cut short, or from a newer version")
}
