//! Before 0.12, bubblewrap creates a missing mount point wherever a link leads, outside the sandbox
//! too. So it is never given one that a running command could swap for a link. A command cannot
//! swap what it has a mount on itself, and those are listed in its notice.

use std::fs;
use std::path::{Path, PathBuf};

use super::bubblewrap::Bubblewrap;
use super::layout::{Layer, Layout};
use crate::base::{Code, Result};
use crate::gate::notice::RunNotice;
use crate::sys::tree::FileStamp;

/// Adds to a run's notice what it can write, and what it cannot replace there.
pub(super) fn announce(bubblewrap: &Bubblewrap<'_>, notice: &mut RunNotice) {
    let layout = bubblewrap.layout;
    for (path, layer) in layout.layers() {
        match layer {
            Layer::Writable => notice.writable.push(path.to_string_lossy().into_owned()),
            Layer::Lasting(source) => notice.writable.push(source.to_string_lossy().into_owned()),
            _ => {}
        }
        notice
            .mount_points
            .extend(mount_point(layout, path, layer).and_then(|point| identity(&point)));
    }
}

/// What the layer at `path` is mounted on, unless that is in a folder of this run's alone.
fn mount_point(layout: &Layout, path: &Path, layer: &Layer) -> Option<PathBuf> {
    match layer {
        Layer::Link(_) => None,
        _ if layout.shows(path.parent()?) => Some(path.to_owned()),
        _ => layout.lasting_mount_point(path),
    }
}

pub(super) fn check(bubblewrap: &Bubblewrap<'_>, others: &[RunNotice]) -> Result<()> {
    let layout = bubblewrap.layout;
    for (path, layer) in layout.layers().filter(|(path, _)| !bubblewrap.is_left_to_launcher(path)) {
        let Some(point) = mount_point(layout, path, layer) else {
            continue;
        };
        let can_swap = |other: &RunNotice| {
            other
                .writable
                .iter()
                .any(|folder| point.starts_with(folder) && point != Path::new(folder))
                && identity(&point).is_none_or(|identity| !other.mount_points.contains(&identity))
        };
        if let Some(other) = others.iter().find(|other| can_swap(other)) {
            let name = path.strip_prefix(bubblewrap.workspace).ok().map(Path::as_os_str);
            return Err(Code::Busy.error(format!(
                "{} has to be protected, and is newer than the sandboxed command {} that is still \
                 running. With this bubblewrap that is not safe. Stop that command or wait for it; \
                 bubblewrap 0.12 lifts this limit.",
                name.or(path.file_name()).unwrap_or_default().display(),
                other.execution_id
            )));
        }
    }
    Ok(())
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::symlink_metadata(path).ok().map(|about| FileStamp::of(&about).identity)
}
