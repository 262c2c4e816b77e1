//! The folder that everything else is relative to.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

pub(super) struct Root {
    /// Canonical.
    pub path: PathBuf,
    pub dir: Dir,
}

impl Root {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        Ok(Self { path: path.to_owned(), dir })
    }
}
