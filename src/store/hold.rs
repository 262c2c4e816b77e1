//! What a running process keeps in the store: a working folder, and a list of objects. An flock
//! shows that the process lives; once it is gone, only a request can keep the hold.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::content::{Content, copy_and_hash};
use super::objects::{OBJECTS, Store};
use super::remove::remove_tree;
use crate::base::{Cancel, Digest, Result, new_id};
use crate::state::{Lock, failed};
use crate::sys::files;

pub(super) const HELD: &str = "store/held";

/// Dropping the last clone unlocks it and removes nothing, so that is quick.
#[derive(Clone, Debug)]
pub(crate) struct Hold(Arc<SharedHold>);

#[derive(Debug)]
struct SharedHold {
    store: Store,
    id: String,
    folder: PathBuf,
    /// Only in the process that made the hold.
    _lock: Option<Lock>,
}

impl Store {
    pub(crate) fn hold(&self) -> Result<Hold> {
        let id = new_id("hold");
        let folder = self.state.join(&name_in(&id, "files"));
        let _pause = self.pause_collector()?;
        files::create_private_dir(&folder).map_err(failed("create", HELD))?;
        let _lock = Some(self.state.lock(&name_in(&id, "lock"))?);
        Ok(Hold(Arc::new(SharedHold { store: self.clone(), id, folder, _lock })))
    }

    /// A hold that another process made. The journal's lock keeps it from being removed.
    pub(crate) fn existing_hold(&self, id: &str) -> Hold {
        let folder = self.state.join(&name_in(id, "files"));
        Hold(Arc::new(SharedHold { store: self.clone(), id: id.to_owned(), folder, _lock: None }))
    }

    pub(crate) fn holds(&self) -> Result<Vec<Hold>> {
        Ok(self.state.list(HELD)?.iter().map(|id| self.existing_hold(id)).collect())
    }
}

impl Hold {
    pub(crate) fn id(&self) -> &str {
        &self.0.id
    }

    /// A private folder for the holder's own files.
    pub(crate) fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The state root's name for a file beside [`Self::folder`], which goes when the hold does.
    pub(crate) fn name_of(&self, file: &str) -> String {
        name_in(self.id(), file)
    }

    pub(crate) fn has_file(&self, file: &str) -> bool {
        self.0.store.state.stamp(&self.name_of(file)).is_some()
    }

    pub(crate) fn created_at(&self) -> Option<SystemTime> {
        self.0.store.state.join(&self.name_of("lock")).metadata().ok()?.modified().ok()
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.0.store.state.is_locked(&self.name_of("lock"))
    }

    /// Streams content into the store, unflushed, and keeps it there for as long as the hold lasts.
    pub(crate) fn add(&self, reader: impl Read, cancel: &Cancel) -> Result<Content> {
        let store = &self.0.store;
        let temporary = self.name_of(&new_id("tmp"));
        let mut file = store.state.create(&temporary)?;
        let copied = copy_and_hash(reader, &mut file, cancel, failed("write", OBJECTS));
        drop(file);
        let added = copied.and_then(|(digest, size)| {
            self.list(digest)?;
            let content = store.content(digest, size);
            // An object that is there may have been flushed for the journal, and this copy is not.
            match store.open_if_sound(&content)? {
                Some(_) => store.state.remove(&temporary)?,
                None => store.adopt(&temporary, digest)?,
            }
            Ok(content)
        });
        if added.is_err() {
            let _ = store.state.remove(&temporary);
        }
        added
    }

    /// Keeps an object for as long as the hold lasts, if it is there.
    pub(crate) fn claim(&self, digest: Digest, size: u64) -> Result<Option<Content>> {
        self.list(digest)?;
        let store = &self.0.store;
        Ok(store.contains(digest, size).then(|| store.content(digest, size)))
    }

    /// A collector that runs later sees the digest, and none is running now.
    fn list(&self, digest: Digest) -> Result<()> {
        let _pause = self.0.store.pause_collector()?;
        // With the newline in front too, a line that a full disk cut short spoils no other.
        let mut digests = self.0.store.state.append_to(&self.name_of("digests"))?;
        digests.write_all(format!("\n{digest}\n").as_bytes()).map_err(failed("write", HELD))
    }

    /// Removes the folder with all that is in it, whatever its modes and depth.
    pub(crate) fn remove(&self) -> Result<()> {
        let top = self.0.store.state.join(&format!("{HELD}/{}", self.id()));
        // The lock goes last, so that no collector joins in.
        remove_tree(self.folder()).and_then(|()| remove_tree(&top)).map_err(failed("remove", HELD))
    }

    /// Makes the folder's own place in the state root survive a power cut.
    pub(crate) fn flush_location(&self) -> Result<()> {
        let names = [&self.name_of("files"), &format!("{HELD}/{}", self.id()), HELD, "store"];
        names.iter().try_for_each(|name| self.0.store.state.sync_entry(name))
    }
}

fn name_in(id: &str, file: &str) -> String {
    format!("{HELD}/{id}/{file}")
}
