//! Adds content to the store, and makes it durable.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;

use super::content::Content;
use crate::base::{Digest, Result, new_id};
use crate::state::{Lock, StateRoot, failed};
use crate::sys::files;
use crate::sys::flush::FlushBatch;

pub(super) const OBJECTS: &str = "store/objects";
pub(super) const PINS: &str = "store/pins";
/// Shared while a hold or pin gains something, and exclusive while the collector runs.
pub(super) const LOCK: &str = "store.lock";

#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub(super) state: StateRoot,
}

impl Store {
    pub(crate) fn new(state: &StateRoot) -> Self {
        Self { state: state.clone() }
    }

    /// The object with this digest. Reading it fails if it is not there.
    pub(crate) fn content(&self, digest: Digest, size: u64) -> Content {
        Content::stored(self.state.join(&object_name(digest)), digest, size)
    }

    /// As [`Self::content`], for a caller that does not know the size.
    pub(crate) fn content_of(&self, digest: Digest) -> Content {
        self.content(digest, self.state.stamp(&object_name(digest)).map_or(0, |stamp| stamp.size))
    }

    pub(super) fn contains(&self, digest: Digest, size: u64) -> bool {
        self.state.stamp(&object_name(digest)).is_some_and(|stamp| stamp.size == size)
    }

    /// Adds `content`, unflushed. The caller holds the journal's lock, as the collector does.
    pub(crate) fn save(&self, content: &Content) -> Result<Content> {
        if !self.contains(content.digest(), content.size()) {
            self.write_object(content)?;
        }
        Ok(self.content(content.digest(), content.size()))
    }

    /// As [`Self::save`], and the objects survive a power cut.
    pub(crate) fn save_durably(&self, contents: &[&Content]) -> Result<()> {
        let (mut batch, mut seen) = (FlushBatch::new(contents.len()), HashSet::new());
        for content in contents.iter().filter(|content| seen.insert(content.digest())) {
            let file = match self.open_if_sound(content)? {
                Some(file) => file,
                None => self.write_object(content)?,
            };
            batch.add(file).map_err(failed("write", OBJECTS))?;
        }
        batch.finish().map_err(failed("write", OBJECTS))?;
        match contents.first() {
            Some(content) => self.state.sync_entry(&object_name(content.digest())),
            None => Ok(()),
        }
    }

    /// An object that was never flushed may have been torn by a power cut.
    pub(super) fn open_if_sound(&self, content: &Content) -> Result<Option<File>> {
        let path = self.state.join(&object_name(content.digest()));
        match File::options().read(true).write(true).open(path) {
            Ok(file) if content.is_in(&file)? => Ok(Some(file)),
            _ => Ok(None),
        }
    }

    fn write_object(&self, content: &Content) -> Result<File> {
        let temporary = format!("{OBJECTS}/{}", new_id("tmp"));
        let mut file = self.state.create(&temporary)?;
        let written = content
            .copy_to(&mut file, failed("write", OBJECTS))
            .and_then(|()| self.adopt(&temporary, content.digest()));
        if written.is_err() {
            let _ = self.state.remove(&temporary);
        }
        written.map(|()| file)
    }

    /// Renames the state file `name` to be the object with this digest.
    pub(super) fn adopt(&self, name: &str, digest: Digest) -> Result<()> {
        let (from, to) = (self.state.join(name), self.state.join(&object_name(digest)));
        let rename = || files::retry_while_in_use(|| fs::rename(&from, &to));
        match rename() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.state.make_folder(OBJECTS)?;
                rename()
            }
            renamed => renamed,
        }
        .map_err(failed("write", OBJECTS))
    }

    /// Keeps these objects, in place of those that `name` kept before, even while no process runs.
    /// The caller has them in a hold.
    pub(crate) fn pin(&self, name: &str, digests: &[Digest]) -> Result<()> {
        let _pause = self.pause_collector()?;
        let lines: String = digests.iter().map(|digest| format!("{digest}\n")).collect();
        self.state.replace(&format!("{PINS}/{name}"), lines.as_bytes())
    }

    pub(crate) fn pin_names(&self) -> Result<Vec<String>> {
        self.state.list(PINS)
    }

    pub(crate) fn unpin(&self, name: &str) -> Result<()> {
        self.state.remove(&format!("{PINS}/{name}"))
    }

    /// Keeps the collector away until the lock is dropped.
    pub(super) fn pause_collector(&self) -> Result<Lock> {
        self.state.lock_shared(LOCK)
    }
}

fn object_name(digest: Digest) -> String {
    format!("{OBJECTS}/{digest}")
}
