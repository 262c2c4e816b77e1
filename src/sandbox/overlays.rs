//! Whether an overlay can be mounted over a folder, with its upper folder in the state root.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use super::layout::Layer;
use super::probe::Installed;
use super::system;
use crate::base::lock;
use crate::state::StateRoot;
use crate::store::remove_tree;
use crate::sys::confine::{Overlay, folders};

/// Each folder is tried once in the life of the process. Mounts come and go, so they are not.
pub(super) fn check(installed: &Installed, lower: &Path, state: &StateRoot) -> Result<(), String> {
    static TRIED: Mutex<BTreeMap<PathBuf, Result<(), String>>> = Mutex::new(BTreeMap::new());
    installed.can_try_overlays()?;
    if let Some(mount) = folders::mount_inside(lower) {
        return Err(format!(
            "./{} is a mount point, which an overlay cannot span",
            mount.display()
        ));
    }
    let mut tried = lock(&TRIED);
    if let Some(known) = tried.get(lower) {
        return known.clone();
    }
    // A full disk may not last, so that answer is not kept.
    let answer = try_mounting(installed, lower, state)
        .map_err(|error| format!("no staging folder can be made: {error}"))?;
    tried.entry(lower.to_owned()).or_insert(answer).clone()
}

fn try_mounting(
    installed: &Installed,
    lower: &Path,
    state: &StateRoot,
) -> io::Result<Result<(), String>> {
    // The admin program may be looking at a workspace that has no state root yet.
    let place = state.path().ancestors().find(|folder| folder.is_dir()).unwrap_or(state.path());
    let trial =
        tempfile::Builder::new().prefix(".overlay-trial").tempdir_in(fs::canonicalize(place)?)?;
    let [upper, work] = ["upper", "work"].map(|name| trial.path().join(name));
    fs::create_dir(&upper).and_then(|()| fs::create_dir(&work))?;
    if !folders::can_be_upper(&upper) {
        return Ok(Err("the state root's file system cannot hold an overlay's changes; put the \
                       state root on a local disk"
            .into()));
    }
    let overlay =
        Overlay { lower: lower.into(), masks: None, upper: upper.into(), work: work.into() };
    let mut layout = system::bare_layout();
    layout.set(lower, Layer::Overlay(overlay));
    let answer =
        installed.try_out(&layout, lower).map_err(|why| format!("no overlay mounts: {why}"));
    // The kernel leaves a folder of mode 000 there.
    remove_tree(trial.path())?;
    Ok(answer)
}
