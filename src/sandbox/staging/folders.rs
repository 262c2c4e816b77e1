//! The folders of one staged run, in the state root.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use crate::base::{Cancel, Result};
use crate::sandbox::git_writes::GitWrites;
use crate::sandbox::layout::{Layer, Layout};
use crate::state::failed;
use crate::store::{Hold, Store};
use crate::sys::confine::Overlay;
use crate::workspace::{Guarded, Snapshot, View};

pub(in crate::sandbox) struct StagingArea {
    pub(super) hold: Hold,
    /// The workspace before the run.
    pub(super) before: Snapshot,
    /// No later than `before` was taken.
    pub(super) started: SystemTime,
    pub(super) git: GitWrites,
    /// What the command sees in place of each masked file, by its workspace-relative path.
    pub(super) masks: BTreeMap<PathBuf, Vec<u8>>,
}

pub(super) fn upper_of(hold: &Hold) -> PathBuf {
    hold.folder().join("upper")
}

impl StagingArea {
    /// Makes the workspace an overlay in `layout`. Its masked files become a layer of that overlay,
    /// so they take no mounts, can be deleted, and stay masked when the person replaces one.
    pub(in crate::sandbox) fn create(
        layout: &mut Layout,
        before: Snapshot,
        found: &Guarded,
        started: SystemTime,
        view: &View,
        cancel: &Cancel,
    ) -> Result<Self> {
        let root = view.workspace.root();
        let hold = Store::new(view.workspace.state()).hold()?;
        let git = GitWrites::open(layout, &before, found, &hold, view, cancel)
            .inspect_err(|_| drop(hold.remove()))?;
        let area = Self { hold, before, started, git, masks: layout.take_stand_ins(root) };
        let overlay = area.make_folders(root).inspect_err(|_| area.discard());
        layout.set(root, Layer::Overlay(overlay.map_err(failed("create", "a staging folder"))?));
        Ok(area)
    }

    pub(in crate::sandbox) fn discard(&self) {
        // What stays is collected later.
        let _ = self.hold.remove();
    }

    pub(in crate::sandbox) fn was_written(&self) -> bool {
        !fs::read_dir(self.upper()).is_ok_and(|mut entries| entries.next().is_none())
    }

    pub(super) fn upper(&self) -> PathBuf {
        upper_of(&self.hold)
    }

    fn make_folders(&self, root: &Path) -> io::Result<Overlay> {
        let (upper, work) = (self.upper(), self.hold.folder().join("work"));
        fs::create_dir(&upper)?;
        fs::create_dir(&work)?;
        // The view's top folder has the upper folder's mode.
        fs::set_permissions(&upper, fs::metadata(root)?.permissions())?;
        let masks = if self.masks.is_empty() { None } else { Some(self.write_masks(root)?.into()) };
        Ok(Overlay { lower: root.into(), masks, upper: upper.into(), work: work.into() })
    }

    fn write_masks(&self, root: &Path) -> io::Result<PathBuf> {
        let layer = self.hold.folder().join("masks");
        let mut made = BTreeSet::new();
        for (path, text) in &self.masks {
            fs::create_dir_all(layer.join(path.parent().unwrap_or(path)))?;
            fs::write(layer.join(path), text)?;
            made.extend(path.ancestors());
        }
        // The overlay shows these modes and times in place of the real ones.
        for path in made.into_iter().rev() {
            if let Ok(real) = fs::metadata(root.join(path)) {
                let stand_in = fs::File::open(layer.join(path))?;
                stand_in.set_modified(real.modified()?)?;
                stand_in.set_permissions(real.permissions())?;
            }
        }
        Ok(layer)
    }
}
