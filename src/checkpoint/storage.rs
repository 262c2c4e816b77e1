//! Keeps manifests in the state root. No file there is ever changed, and none is flushed: one that a
//! power cut has torn fails its digest, and the next checkpoint starts afresh.
//!
//! | In `checkpoints/` | Holds |
//! |---|---|
//! | `manifests/ID` | A manifest or its table. A pin of the same name keeps its content in the store. |
//! | `current` | The id of the latest manifest |
//! | `runs/ID` | A command that is running, and the manifest from before it |
//! | `objects/` | Hard links to git's object files |

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, ManifestTable, Totals};
use super::runs;
use crate::base::{Digest, Result, new_id};
use crate::git::{GitBaseline, LinkedObjects};
use crate::state::{Lock, StateRoot, damaged, decode, failed};
use crate::store::{Store, remove_tree};
use crate::workspace::View;

const LOCK: &str = "checkpoints/lock";
const MANIFESTS: &str = "checkpoints/manifests";
const CURRENT: &str = "checkpoints/current";
const OBJECTS: &str = "checkpoints/objects";
const VERSION: u32 = 1;

/// A manifest's first line. The rows that differ from its table follow.
#[derive(Serialize, Deserialize)]
struct ManifestHeader {
    schema_version: u32,
    table: Option<String>,
    totals: Totals,
    git: GitBaseline,
    #[serde(rename = "git_when_pinned")]
    git_when_linked: Option<GitBaseline>,
}

/// Holds the lock that every reader and writer of manifests takes.
pub(super) struct Storage<'a> {
    view: &'a View,
    state: &'a StateRoot,
    _lock: Lock,
}

pub(super) fn linked_objects(view: &View) -> LinkedObjects {
    LinkedObjects(view.workspace.state().join(OBJECTS))
}

/// Drops the latest checkpoint if it is older or larger than `retention` allows. The store's next
/// collection frees its content.
pub(crate) fn prune(view: &View) -> Result<()> {
    let (state, retention) = (view.workspace.state(), &view.settings.retention);
    let Ok(current) = state.join(CURRENT).metadata() else { return Ok(()) };
    let storage = Storage::lock(view)?;
    let age = current.modified().ok().and_then(|time| time.elapsed().ok());
    let is_old = retention.max_age.zip(age).is_some_and(|(most, age)| age > most);
    let bytes = storage.current().map_or(u64::MAX, |manifest| manifest.totals.copied_bytes);
    let is_large = retention.max_bytes.is_some_and(|most| bytes > most / 2);
    if (is_old || is_large) && runs::all(view)?.is_empty() { storage.clear() } else { Ok(()) }
}

impl<'a> Storage<'a> {
    pub(super) fn lock(view: &'a View) -> Result<Self> {
        let state = view.workspace.state();
        Ok(Self { view, state, _lock: state.lock(LOCK)? })
    }

    pub(super) fn try_lock(view: &'a View) -> Option<Self> {
        let state = view.workspace.state();
        Some(Self { view, state, _lock: state.try_lock(LOCK).ok()?? })
    }

    /// Whether a manifest that was stored still is, with all that it refers to.
    pub(super) fn has(&self, manifest: &Manifest) -> bool {
        !manifest.id.is_empty() && self.state.stamp(&name_of(&manifest.id)).is_some()
    }

    pub(super) fn current(&self) -> Option<Manifest> {
        self.load(str::from_utf8(&self.state.read(CURRENT).ok()??).ok()?).ok()
    }

    pub(super) fn load(&self, id: &str) -> Result<Manifest> {
        let (header, rows) = self.read_manifest(id)?;
        let ManifestHeader { table, totals, git, git_when_linked, .. } = header;
        let base = table.as_deref().map(|id| self.read_file(id)).transpose()?.unwrap_or_default();
        let changed = ManifestTable::of_bytes(rows)
            .rows()
            .map(|(path, saved)| (path.to_vec(), saved))
            .collect();
        let base = (Arc::new(ManifestTable::of_bytes(base)), table);
        Ok(Manifest { id: id.to_owned(), base, changed, totals, git, git_when_linked })
    }

    fn read_manifest(&self, id: &str) -> Result<(ManifestHeader, Vec<u8>)> {
        let mut bytes = self.read_file(id)?;
        let rows = bytes.split_off(memchr::memchr(b'\n', &bytes).map_or(0, |at| at + 1));
        Ok((decode(&name_of(id), VERSION, &bytes)?, rows))
    }

    fn read_file(&self, id: &str) -> Result<Vec<u8>> {
        let bytes = self.state.read(&name_of(id))?.unwrap_or_default();
        if !id.ends_with(&checksum(&bytes)) {
            return Err(damaged(&name_of(id), "it is missing or cut short"));
        }
        Ok(bytes)
    }

    /// Stores `manifest`, if it is new, as the latest. The caller holds its new content in the store.
    pub(super) fn publish(&self, manifest: &mut Manifest) -> Result<()> {
        if !manifest.id.is_empty() {
            return Ok(());
        }
        manifest.compact();
        let (table, table_id) = &mut manifest.base;
        if table_id.is_none() && !table.bytes.is_empty() {
            *table_id = Some(self.write_file(&table.bytes, copies_in(table).collect())?);
        }
        let header = ManifestHeader {
            schema_version: VERSION,
            table: table_id.clone(),
            totals: manifest.totals,
            git: manifest.git.clone(),
            git_when_linked: manifest.git_when_linked.clone(),
        };
        let rows = ManifestTable::of_rows(
            manifest.changed.iter().map(|(path, saved)| (&path[..], saved.clone())),
        );
        let header = serde_json::to_vec(&header)
            .map_err(|error| failed("write", MANIFESTS)(error.into()))?;
        let content = copies_in(&rows).chain(manifest.git.content()).collect();
        manifest.id = self.write_file(&[&header[..], b"\n", &rows.bytes].concat(), content)?;
        self.state
            .create(CURRENT)?
            .write_all(manifest.id.as_bytes())
            .map_err(failed("write", CURRENT))?;

        let mut in_use = HashSet::new();
        for id in runs::manifests_in_use(self.view)?.into_iter().chain([manifest.id.clone()]) {
            in_use.extend(self.read_manifest(&id).ok().and_then(|(header, _)| header.table));
            in_use.insert(id);
        }
        self.remove_all_but(&in_use)
    }

    fn write_file(&self, bytes: &[u8], content: Vec<Digest>) -> Result<String> {
        let id = format!("{}-{}", new_id("checkpoint"), checksum(bytes));
        let mut file = self.state.create(&name_of(&id))?;
        Store::new(self.state).pin(&id, &content)?;
        file.write_all(bytes).map_err(failed("write", MANIFESTS))?;
        Ok(id)
    }

    fn remove_all_but(&self, in_use: &HashSet<String>) -> Result<()> {
        let store = Store::new(self.state);
        for id in self.state.list(MANIFESTS)?.iter().filter(|id| !in_use.contains(*id)) {
            self.state.remove(&name_of(id))?;
        }
        // They are listed by themselves, since a kill just here leaves pins with no manifest.
        for id in store.pin_names()?.iter().filter(|id| !in_use.contains(*id)) {
            store.unpin(id)?;
        }
        Ok(())
    }

    /// Forgets every checkpoint. No command may be running.
    pub(super) fn clear(&self) -> Result<()> {
        self.state.remove(CURRENT)?;
        self.remove_all_but(&HashSet::new())?;
        remove_tree(&self.state.join(OBJECTS)).map_err(failed("remove", OBJECTS))
    }
}

fn copies_in(table: &ManifestTable) -> impl Iterator<Item = Digest> {
    table.rows().filter_map(|(_, saved)| Some(saved?.copy()?.0))
}

fn name_of(id: &str) -> String {
    format!("{MANIFESTS}/{id}")
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:.16}", Digest::of(bytes))
}
