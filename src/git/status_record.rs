//! Runs `git status --porcelain`, and reads what it prints.

use super::private_dir::PrivateGitDir;
use super::process::GitInvocation;
use crate::base::{Cancel, Result};
use crate::workspace::is_temporary;

#[derive(Clone)]
pub(super) struct StatusRecord {
    /// How the index differs from HEAD, and the working tree from the index.
    pub code: [u8; 2],
    /// That of an untracked folder ends in a slash.
    pub path: Vec<u8>,
    /// The old name of a rename or a copy.
    pub from: Option<Vec<u8>>,
}

impl StatusRecord {
    /// The command, with no index or paths yet.
    pub(super) fn command(private: &PrivateGitDir) -> GitInvocation {
        private.git(["status", "--porcelain=v1", "-z", "--ignore-submodules=dirty"])
    }

    /// Gives `each` the records that `command` prints, for as long as it returns true. The
    /// temporary files of a change are left out.
    pub(super) fn read_all(
        command: GitInvocation,
        cancel: &Cancel,
        mut each: impl FnMut(Self) -> bool,
    ) -> Result<()> {
        let mut renamed = None;
        command.records(cancel, |printed| match (renamed.take(), printed) {
            (Some(record), from) => each(Self { from: Some(from.into()), ..record }),
            (None, &[staged, unstaged, b' ', ref path @ ..]) => {
                let record = Self { code: [staged, unstaged], path: path.into(), from: None };
                if record.code.iter().any(|letter| b"RC".contains(letter)) {
                    renamed = Some(record);
                    return true;
                }
                (record.is_untracked() && is_temporary(path)) || each(record)
            }
            _ => true,
        })
    }

    pub(super) fn is_untracked(&self) -> bool {
        self.code[0] == b'?'
    }

    /// Its one or two paths, with no last slash.
    pub(super) fn paths(&self) -> impl Iterator<Item = &[u8]> {
        let path = self.path.strip_suffix(b"/").unwrap_or(&self.path);
        self.from.as_deref().into_iter().chain([path])
    }
}
