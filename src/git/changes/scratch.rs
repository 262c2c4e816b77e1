//! An empty git directory of our own, which can read a repository's objects but has none of its
//! configuration.

use std::fs;
use std::path::{Path, PathBuf};

use super::context::{GitContext, lines};
use crate::base::Result;
use crate::git::location::GitLocation;
use crate::git::process::GitInvocation;
use crate::git::temporary::{self, TemporaryPath};
use crate::sys::files;

const CONFIG: &str = "[core]
repositoryFormatVersion = 1
quotePath = false
splitIndex = false
[pack]
writeReverseIndex = false
compression = 1
window = 0
";

pub(super) struct ScratchGitDir {
    folder: TemporaryPath,
    command: GitInvocation,
    pub is_partial_clone: bool,
}

impl ScratchGitDir {
    /// It reads objects from `alternates`, and writes them only to a folder of its own.
    pub(super) fn new(
        context: &GitContext,
        is_sha256: bool,
        alternates: &[PathBuf],
    ) -> Result<Self> {
        let folder = context.reserve("scratch")?;
        let path = folder.path();
        for name in ["refs", "objects/info", "objects/pack"] {
            files::create_private_dir(&path.join(name)).map_err(temporary::unwritable)?;
        }
        let command = context.program()?.isolated_git(path, path);
        let is_partial_clone = alternates.iter().any(|objects| has_promisor_pack(objects));
        let scratch = Self { folder, command, is_partial_clone };
        let mut config = CONFIG.to_owned();
        if is_sha256 {
            config += "[extensions]\nobjectFormat = sha256\n";
        }
        if is_partial_clone {
            config += "[remote \"none\"]\npromisor = true\n";
        }
        scratch.write("config", config)?;
        scratch.write("HEAD", "ref: refs/heads/unborn\n")?;
        let alternates = alternates.iter().filter(|objects| objects.is_dir());
        scratch.write("objects/info/alternates", lines(alternates.map(|a| a.to_string_lossy())))?;
        Ok(scratch)
    }

    /// One that has the objects and the working tree of `location`, and the objects in `more`.
    pub(super) fn over(
        context: &GitContext,
        location: &GitLocation,
        more: Option<PathBuf>,
    ) -> Result<Self> {
        let objects: Vec<PathBuf> =
            [location.common_dir.join("objects")].into_iter().chain(more).collect();
        let mut scratch = Self::new(context, location.is_sha256, &objects)?;
        scratch.command = context.program()?.isolated_git(scratch.path(), &location.top);
        temporary::copy(
            &location.common_dir.join("shallow"),
            &scratch.path().join("shallow"),
            None,
        )
        .and_then(|()| temporary::copy_shared_indexes(&location.git_dir, scratch.path()))
        .map_err(temporary::unwritable)?;
        Ok(scratch)
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> GitInvocation {
        self.command.clone().args(args)
    }

    pub(super) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.path().join(name), bytes).map_err(temporary::unwritable)
    }
}

fn has_promisor_pack(objects: &Path) -> bool {
    let mut packs = fs::read_dir(objects.join("pack")).into_iter().flatten().flatten();
    packs.any(|entry| entry.file_name().as_encoded_bytes().ends_with(b".promisor"))
}
