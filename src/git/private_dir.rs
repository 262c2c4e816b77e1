//! A git directory of our own, which shares a repository's objects and working tree but has only
//! the configuration that we wrote.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::location::GitLocation;
use super::process::GitInvocation;
use super::program::Program;
use super::temporary::{self, TemporaryPath};
use crate::base::Digest;
use crate::sys::files;

/// The mtime of the copied files, which never change. It tells their records in an index from
/// those of files that might.
pub(super) const COPY_MTIME_SECONDS: u32 = 0x2b5e_91c6;

pub(super) struct PrivateGitDir {
    pub folder: TemporaryPath,
    /// Of its configuration, and its ignore, attribute and sparse-checkout files.
    pub rules: Digest,
    command: GitInvocation,
}

impl PrivateGitDir {
    pub(super) fn create(
        folder: TemporaryPath,
        program: &Program,
        location: &GitLocation,
        config: &str,
    ) -> io::Result<Self> {
        let path = folder.path();
        for name in ["refs", "info"] {
            files::create_private_dir(&path.join(name))?;
        }
        let head = location.head.as_deref().unwrap_or("ref: refs/heads/unborn");
        writeln!(temporary::create(&path.join("HEAD"))?, "{head}")?;
        temporary::create(&path.join("config"))?.write_all(config.as_bytes())?;
        let mtime: SystemTime = UNIX_EPOCH + Duration::from_secs(COPY_MTIME_SECONDS.into());
        for (source, name) in copied_files(location) {
            temporary::copy(&source.join(name), &path.join(name), Some(mtime))?;
        }
        let rule_files = copied_files(location).filter(|(_, name)| name.starts_with("info/"));
        let digest_of = |(_, name)| Digest::of(fs::read(path.join(name)).unwrap_or_default());
        let digests: Vec<_> = rule_files.map(digest_of).collect();
        let rules = Digest::of(format!("{digests:?}{config}"));
        let command = program
            .isolated_git(path, &location.top)
            .env("GIT_OBJECT_DIRECTORY", location.common_dir.join("objects"));
        Ok(Self { folder, rules, command })
    }

    /// git in this directory, with no index.
    pub(super) fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> GitInvocation {
        // Git LFS stores a copy of each file that it is asked to compare.
        let lfs_storage = self.folder.reserve("lfs");
        let mut setting = OsString::from("lfs.storage=");
        setting.push(lfs_storage.path());
        self.command.clone().arg("-c").arg(setting).holding(lfs_storage).args(args)
    }
}

/// The files that are copied, each with the real git directory that holds it.
pub(super) fn copied_files(location: &GitLocation) -> impl Iterator<Item = (&Path, &str)> {
    let shared = ["shallow", "info/exclude", "info/attributes"];
    // Blame needs MERGE_HEAD to credit the lines that a merge is bringing in.
    let own = ["info/sparse-checkout", "MERGE_HEAD"].map(|name| (&*location.git_dir, name));
    shared.map(|name| (&*location.common_dir, name)).into_iter().chain(own)
}
