//! The secret files that a staged command has made. They are not in the workspace yet, but their
//! values may have been printed.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

use super::folders::{StagingArea, upper_of};
use crate::base::limits::FILE_BYTES;
use crate::base::{Cancel, Result};
use crate::secrets;
use crate::store::{Hold, Store};
use crate::sys::confine::folders;
use crate::sys::tree;
use crate::workspace::{Snapshot, View};

/// Learns the values that the running commands of every server have staged so far.
pub(crate) fn learn_staged_secrets(
    workspace: &Snapshot,
    view: &View,
    cancel: &Cancel,
) -> Result<()> {
    let holds = Store::new(view.workspace.state()).holds()?;
    for hold in holds.iter().filter(|hold| hold.is_in_use()) {
        learn_in(hold, workspace, view, cancel);
    }
    Ok(())
}

impl StagingArea {
    pub(in crate::sandbox) fn learn_secrets(&self, view: &View, cancel: &Cancel) {
        learn_in(&self.hold, &self.before, view, cancel);
    }
}

/// The command may still be at work in the upper folder, so what cannot be read is passed over.
fn learn_in(hold: &Hold, workspace: &Snapshot, view: &View, cancel: &Cancel) {
    let Ok(upper) = Dir::open_ambient_dir(upper_of(hold), cap_std::ambient_authority()) else {
        return;
    };
    let mut unlisted = vec![PathBuf::new()];
    while let Some(folder) = unlisted.pop().filter(|_| !cancel.is_set()) {
        let listed = folders::open_folder(&upper, &folder);
        let Ok((entries, opened)) = listed.and_then(|it| Ok((folders::list(&it)?, it))) else {
            continue;
        };
        let names: Vec<_> = entries.iter().map(|(name, _)| name.as_encoded_bytes()).collect();
        if folder.ends_with(".git") || workspace.is_disposable(&folder.to_string_lossy(), &names) {
            continue;
        }
        for (name, is_folder) in &entries {
            let path = folder.join(name);
            if *is_folder {
                unlisted.push(path);
            } else if view.guards().is_secret(&path.to_string_lossy()) {
                let _ = learn_file(&opened, name, &path, view);
            }
        }
    }
}

fn learn_file(folder: &Dir, name: &OsStr, path: &Path, view: &View) -> io::Result<()> {
    let (file, mut content) = (tree::open_file(folder, name.as_encoded_bytes())?, Vec::new());
    if file.metadata()?.is_file() {
        file.take(FILE_BYTES as u64).read_to_end(&mut content)?;
        secrets::learn_content(view, path, &content);
    }
    Ok(())
}
