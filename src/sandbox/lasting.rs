//! Makes the folders in the state root that outlast a run, and the mount points in them. Commands
//! write these folders, so bubblewrap is left nothing to create there.

use std::path::Path;
use std::{fs, io};

use super::layout::{Layer, Layout};
use crate::base::Result;
use crate::state::failed;
use crate::store::remove_tree;
use crate::sys::files;

pub(super) fn make_folders(layout: &Layout) -> Result<()> {
    let make = |(path, layer): (&Path, &Layer)| {
        if let Some(point) = layout.lasting_mount_point(path) {
            make_mount_point(&point, path, layer)?;
        }
        if let Layer::Lasting(source) = layer { make_folder(source) } else { Ok(()) }
    };
    layout.layers().try_for_each(make).map_err(failed("create", "a folder for the sandbox"))
}

/// An earlier command may have taken its owner's rights away.
pub(super) fn make_folder(path: &Path) -> io::Result<()> {
    files::open_up_folder(path).or_else(|_| files::create_private_dir(path))
}

/// Whatever else a command has put under that name gives way.
fn make_mount_point(point: &Path, inside: &Path, layer: &Layer) -> io::Result<()> {
    let is_folder = match layer {
        Layer::Masked | Layer::Text(_) | Layer::Link(_) => false,
        Layer::ReadOnly | Layer::Writable => inside.is_dir(),
        _ => true,
    };
    if let Ok(found) = fs::symlink_metadata(point) {
        let fits = match layer {
            Layer::Link(target) => fs::read_link(point).is_ok_and(|found| found == *target),
            _ if is_folder => found.is_dir(),
            _ => found.is_file(),
        };
        match (fits, found.is_dir()) {
            (true, _) => return Ok(()),
            (false, true) => remove_tree(point)?,
            (false, false) => fs::remove_file(point)?,
        }
    }
    let made = match layer {
        Layer::Link(target) => crate::sys::confine::folders::make_link(target, point),
        _ if is_folder => fs::create_dir(point),
        _ => fs::File::create_new(point).map(drop),
    };
    // Another command's set-up may be making the same.
    made.or_else(
        |error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) },
    )
}
