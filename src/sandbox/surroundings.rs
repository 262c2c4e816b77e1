//! Lays out everything around the workspace: what is hidden, and what the person has granted.

use std::fs;
use std::path::{Path, PathBuf};

use super::layout::{Layer, Layout};
use super::system::{self, TEMPORARY_FOLDER};
use super::toolchains::{self, Toolchains};
use super::{caches, git_settings};
use crate::command::Run;
use crate::state::default_state_parent;
use crate::sys::confine;
use crate::workspace::{Guarded, View};

/// The layout for `run`, with the workspace writable and nothing in it guarded yet.
pub(super) fn for_run(run: &Run, toolchains: &Toolchains<'_>, tmp: &Path, view: &View) -> Layout {
    let (settings, mut layout) = (&view.settings, system::bare_layout());
    if let Some(home) = toolchains.home.and_then(|home| layout.follow(home))
        && !layout.has_layer(&home)
    {
        layout.set(home, Layer::Hidden);
    }
    layout.set(TEMPORARY_FOLDER, Layer::Lasting(tmp.to_owned()));
    caches::add_own(&mut layout, toolchains, view.workspace.state());
    grant(&mut layout, view.workspace.root(), Layer::Writable);
    settings.sandbox.writable.iter().for_each(|path| grant(&mut layout, path, Layer::Writable));
    let readable = settings.sandbox.readable.iter().chain(&settings.filesystem.readable);
    // Tools write in and beside their downloads, so `caches::add_downloads` shows those.
    for path in readable.filter(|path| !caches::is_in_downloads(path, toolchains)) {
        grant(&mut layout, path, Layer::ReadOnly);
    }
    if let Some(directory) = outside_directory(run) {
        grant(&mut layout, directory, Layer::ReadOnly);
    }
    if settings.sandbox.network {
        layout.reveal(Path::new("/etc/resolv.conf"));
    }
    git_settings::reveal(&mut layout, toolchains);
    toolchains.reveal(&mut layout);
    if let Some(executable) = &run.executable {
        toolchains::reveal_executable(&mut layout, executable);
    }
    layout
}

/// The `default-working-directory` outside the workspace that is shown to `run`. The home folder
/// stays hidden, and the sandbox keeps its own temporary folder.
pub(super) fn outside_directory(run: &Run) -> Option<&Path> {
    let home = dirs::home_dir().and_then(|home| fs::canonicalize(home).ok());
    Some(Path::new(&run.cwd)).filter(|directory| {
        directory.is_absolute()
            && !Path::new(TEMPORARY_FOLDER).starts_with(directory)
            && !home.is_some_and(|home| home.starts_with(directory))
    })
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

/// Masks the Unix sockets of outside processes that can be seen, where Landlock does not keep a
/// command from them. None can be reached through an overlay.
pub(super) fn mask_sockets(layout: &mut Layout, found: &Guarded, is_staged: bool, root: &Path) {
    if confine::guards_socket_paths() {
        return;
    }
    let in_workspace = found.special_files.iter().map(|path| root.join(path));
    for path in confine::bound_socket_paths().into_iter().chain(in_workspace) {
        if let Ok(real) = fs::canonicalize(path)
            && layout.shows(&real)
            && !(is_staged && real.starts_with(root))
            && confine::is_live_socket(&real)
        {
            layout.set(real, Layer::Masked);
        }
    }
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
        let nearest = layout.above(folder).next();
        nearest.is_some_and(|(top, layer)| {
            Some(top) == folder.parent() && layer.is_private_to_sandbox()
        })
    });
    if let Some(folder) = outermost {
        layout.set(folder, Layer::Hidden);
    }
    layout.open(real, layer);
}
