//! FSEvents and Windows deliver events late, so there every answer is checked with `stat`.

use std::convert::Infallible;
use std::fs::File;

use cap_std::fs::Dir;

use super::events::{WatchEvents, WatchKey};

pub(crate) struct Watcher(Infallible);

impl Watcher {
    pub(crate) fn start(_: &Dir) -> Option<Self> {
        None
    }

    pub(crate) fn has_room(&self) -> bool {
        match self.0 {}
    }

    pub(crate) fn watch_folder(&self, _: &File) -> Option<WatchKey> {
        match self.0 {}
    }

    pub(crate) fn watch_file(&self, _: &File) -> Option<WatchKey> {
        match self.0 {}
    }

    pub(crate) fn take_events(&self) -> WatchEvents {
        match self.0 {}
    }

    pub(crate) fn has_events(&self) -> bool {
        match self.0 {}
    }
}
