//! Mounts over the paths that a sandboxed command must leave alone, in the workspace and in the
//! readable folders.

use std::fs;
use std::path::{Path, PathBuf};

use super::layout::{Layer, Layout};
use super::{credentials, repository};
use crate::command::ChangesMode;
use crate::workspace::{Guarded, GuardedOutside, View};

/// Adds the workspace's read-only and masked paths to `layout`, and returns the masked ones,
/// relative to the workspace. `restricted` are those that the file rules protect.
pub(super) fn guard(
    layout: &mut Layout,
    mode: ChangesMode,
    found: &Guarded,
    restricted: &[PathBuf],
    view: &View,
) -> Vec<PathBuf> {
    let root = view.workspace.root();
    // A link counts as what it leads to, and is never a reason to show anything.
    let real = |path: &Path| fs::canonicalize(root.join(path)).ok();
    if mode == ChangesMode::ReadOnly {
        layout.set(root, Layer::ReadOnly);
        found.disposable.iter().for_each(|folder| layout.set(root.join(folder), Layer::Writable));
    }
    let secrets = found.secrets.iter().filter(|path| !is_part_of_a_package(path, found));
    let secrets = files_to_mask(secrets.map(|path| root.join(path)));
    for path in found.control.iter().filter_map(|path| real(path)).chain(secrets.clone()) {
        // A staged change to one is judged afterwards.
        if mode != ChangesMode::Staged || !path.starts_with(root) {
            layout.protect(&path);
        }
    }
    // A restricted link takes no mount, and what it leads to has rules of its own.
    for path in restricted.iter().map(|path| root.join(path)).filter(|path| !path.is_symlink()) {
        layout.protect(&path);
    }
    for path in found.git.iter().filter_map(|path| real(path)) {
        layout.protect(&path);
    }
    repository::reveal_shared(layout, root);
    repository::guard_enclosing(layout, view);
    for path in found.git.iter().filter_map(|path| real(path)) {
        repository::hide_credentials(layout, &path);
    }
    let mut masked = Vec::new();
    for path in repository::untracked(secrets, &found.git, view, view.workspace.state()) {
        credentials::mask(layout, &path);
        if layout.at(&path).mask().is_some() {
            masked.extend(path.strip_prefix(root).map(Path::to_owned));
        }
    }
    // Their owner could open them up, and nobody knows what they hold.
    found.unreadable.iter().for_each(|path| layout.conceal(&root.join(path)));
    masked
}

/// Masks the secret files of the `filesystem.readable` folders, and their repositories' credentials.
pub(super) fn guard_readable(layout: &mut Layout, found: GuardedOutside) {
    files_to_mask(found.secrets.into_iter()).iter().for_each(|it| credentials::mask(layout, it));
    for path in found.git.iter().filter_map(|path| fs::canonicalize(path).ok()) {
        repository::hide_credentials(layout, &path);
    }
}

/// The canonical paths of the files that `secrets` lead to.
fn files_to_mask(secrets: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let real = secrets.filter_map(|path| fs::canonicalize(path).ok());
    real.filter(|path| path.is_file() && !credentials::is_certificate_bundle(path)).collect()
}

/// Packages ship keys for their tests, and `.npmrc` files. A mount on one would keep its package
/// from being removed.
fn is_part_of_a_package(path: &Path, found: &Guarded) -> bool {
    let mut above_its_folder = path.ancestors().skip(2);
    above_its_folder
        .any(|folder| folder.ends_with("node_modules") || folder.ends_with("site-packages"))
        && found.disposable.iter().any(|folder| path.starts_with(folder))
}
