//! Lays out everything around the workspace: what is hidden, and what the person has granted.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::layout::{Layer, Layout};
use super::toolchains::{self, Toolchains};
use crate::command::Run;
use crate::state::default_state_parent;
use crate::workspace::View;

/// Other people's files, and the sockets of services.
const HIDDEN: [&str; 4] = ["/home", "/root", "/run", "/mnt/c/Users"];
pub(super) const TEMPORARY_FOLDER: &str = "/tmp";
const SCRATCH: [&str; 3] = [TEMPORARY_FOLDER, "/var/tmp", "/dev"];
/// Folders under HOME that tools must be able to write, though nothing in them needs to last.
const CACHES: [&str; 2] = [".cache", ".npm"];

/// The layout for `run`, with the workspace writable and nothing in it guarded yet. `env` is the
/// server's own, as children get it.
pub(super) fn for_run(run: &Run, view: &View, env: &[(OsString, OsString)]) -> Layout {
    let settings = &view.settings;
    let home = env.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| Path::new(home));
    let mut layout = bare(home);
    grant(&mut layout, view.workspace.root(), Layer::Writable);
    settings.sandbox.writable.iter().for_each(|path| grant(&mut layout, path, Layer::Writable));
    for path in settings.sandbox.readable.iter().chain(&settings.filesystem.readable) {
        grant(&mut layout, path, Layer::ReadOnly);
    }
    if settings.sandbox.network {
        layout.reveal(Path::new("/etc/resolv.conf"));
    }
    Toolchains { env, home }.reveal(&mut layout);
    if let Some(executable) = &run.executable {
        toolchains::reveal_executable(&mut layout, executable);
    }
    layout
}

/// Hides the state root and the configuration, whatever was granted.
pub(super) fn hide_private(layout: &mut Layout, view: &View) {
    let (workspace, parent) = (view.workspace.root(), default_state_parent());
    let private = view.settings.sources.iter().chain(&parent).map(PathBuf::as_path);
    for path in private.chain([view.workspace.state().path()]) {
        // The workspace may happen to be the `scripts` folder beside the configuration.
        if fs::canonicalize(path).is_ok_and(|real| real != workspace) {
            layout.conceal_wholly(path, workspace);
        }
    }
}

/// The layout before anything is granted.
pub(super) fn bare(home: Option<&Path>) -> Layout {
    let mut layout = Layout::default();
    HIDDEN.iter().for_each(|folder| layout.conceal(folder.as_ref()));
    SCRATCH
        .iter()
        .filter_map(|folder| fs::canonicalize(folder).ok())
        .for_each(|real| layout.set(real, Layer::Scratch));
    layout.conceal(&std::env::temp_dir());
    if let Some(home) = home.and_then(|home| layout.follow(home))
        && home.parent().is_some()
        && !SCRATCH.iter().any(|folder| home == Path::new(folder))
    {
        CACHES.iter().for_each(|cache| layout.set(home.join(cache), Layer::Scratch));
        layout.set(home, Layer::Hidden);
    }
    layout
}

/// Opens a place that the person chose, if it exists and no command could have redirected it.
fn grant(layout: &mut Layout, path: &Path, layer: Layer) {
    let Some(real) = layout.follow_fixed(path) else {
        return;
    };
    if layer == Layer::ReadOnly && layout.shows(&real) {
        return;
    }
    // In a scratch folder, a write beside the workspace would seem to succeed and then be lost.
    let outermost = real.ancestors().skip(1).find(|folder| {
        folder
            .parent()
            .is_some_and(|parent| layout.above(folder).next() == Some((parent, &Layer::Scratch)))
    });
    if let Some(folder) = outermost {
        layout.set(folder, Layer::Hidden);
    }
    layout.open(real, layer);
}
