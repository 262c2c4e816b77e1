//! Removes a tree that a command may have shaped to resist that.

use std::fs;
use std::io;
use std::path::Path;

use crate::base::new_id;
use crate::sys::files;

/// Each inner folder is first moved up to `top`, so depth costs no stack, descriptors or path
/// length. No link is followed. A tree that is not there is no error.
pub(crate) fn remove_tree(top: &Path) -> io::Result<()> {
    match fs::symlink_metadata(top) {
        Ok(found) if found.is_dir() => files::open_up_folder(top)?,
        Ok(_) => return fs::remove_file(top),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error),
    }
    let prefix = new_id("folder");
    let (mut folders, mut moved) = (vec![top.to_owned()], 0_u64);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)?.collect::<io::Result<Vec<_>>>()? {
            let path = entry.path();
            if !entry.file_type()?.is_dir() {
                fs::remove_file(path)?;
                continue;
            }
            files::open_up_folder(&path)?;
            moved += 1;
            let flattened = top.join(format!("{prefix}-{moved}"));
            fs::rename(path, &flattened)?;
            folders.push(flattened);
        }
        if folder != top {
            fs::remove_dir(folder)?;
        }
    }
    fs::remove_dir(top)
}
