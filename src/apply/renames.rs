//! The renames that set something aside, or bring it back. None overwrites or follows a link.

use std::path::Path;

use crate::base::{Code, Result, ToolError};
use crate::change::{Disk, Rename};
use crate::sys::flush::flush_folder;
use crate::sys::replace;
use crate::workspace::View;

/// Stops at the first that cannot be made.
pub(super) fn rename_all(renames: &[Rename], view: &View) -> Result<()> {
    renames.iter().try_for_each(|one| rename(one, view))
}

/// Makes every one that can still be made, whatever becomes of the others.
pub(super) fn rename_remaining(renames: &[Rename], view: &View) -> Result<()> {
    let errors = renames.iter().filter_map(|one| rename(one, view).err());
    let failures: Vec<_> = errors.filter(|error| error.code != Code::Conflict).collect();
    failures.into_iter().next().map_or(Ok(()), Err)
}

fn rename(Rename { from, to }: &Rename, view: &View) -> Result<()> {
    let (old, new) = (Path::new(from.as_os_str()), Path::new(to.as_os_str()));
    let conflict =
        || Code::Conflict.error(format!("{from} is gone or {to} exists, so nothing was moved."));
    let folder =
        Disk::new(view).real_folder(old.parent().ok_or_else(conflict)?)?.ok_or_else(conflict)?;
    let (old, new) = old.file_name().zip(new.file_name()).ok_or_else(conflict)?;
    let renamed =
        replace::with_write_access(&folder, || replace::rename_new(&folder, old, &folder, new));
    renamed.and_then(|()| flush_folder(&folder)).map_err(|error| {
        let error = ToolError::io(format_args!("Cannot move {from} to {to}"), &error);
        if matches!(error.code, Code::NotFound | Code::AlreadyExists) { conflict() } else { error }
    })
}
