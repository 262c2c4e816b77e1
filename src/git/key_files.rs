//! Finds the files that are secret by their content, such as a private key under any name. A hunk
//! need not show the start of its file, so that is read separately.

use std::collections::HashSet;
use std::io::Read;
use std::sync::Mutex;

use super::blobs::read_blobs;
use super::process::{GitInvocation, read_failed};
use crate::base::{Cancel, Result, lock};
use crate::sys::tree::{self, Kind};
use crate::workspace::{SECRET_HEAD_BYTES, View};

const MOST_CACHED: usize = 20_000;

/// One version of a file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FileVersion {
    /// As the workspace names it.
    pub path: String,
    /// The blob's id, perhaps abbreviated.
    pub id: String,
}

/// The versions that have been found to hold no key.
#[derive(Default)]
pub(super) struct KeyFileCache(Mutex<HashSet<FileVersion>>);

impl KeyFileCache {
    /// Those of `versions` that hold a key. One with no blob is a working file, which the caller
    /// has checked.
    pub(super) fn keys_among(
        &self,
        mut versions: Vec<FileVersion>,
        git: GitInvocation,
        view: &View,
        cancel: &Cancel,
    ) -> Result<Vec<FileVersion>> {
        let plain = || lock(&self.0);
        versions.retain(|version| !plain().contains(version));
        let ids: Vec<&str> = versions.iter().map(|version| version.id.as_str()).collect();
        let mut keys = Vec::new();
        read_blobs(git, &ids, cancel, |position, content| {
            if holds_key(view, &versions[position].path, content).map_err(read_failed)? {
                keys.push(versions[position].clone());
            }
            Ok(())
        })?;
        let mut plain = plain();
        if plain.len() > MOST_CACHED {
            plain.clear();
        }
        plain.extend(versions.into_iter().filter(|version| !keys.contains(version)));
        Ok(keys)
    }
}

pub(super) fn working_file_holds_key(view: &View, path: &str) -> bool {
    let Ok(file) = tree::open_file(view.workspace.dir(), path.as_bytes()) else {
        return false;
    };
    tree::status_of(&file).is_ok_and(|status| status.kind == Kind::File)
        && holds_key(view, path, file).unwrap_or(true)
}

pub(super) fn holds_key(view: &View, path: &str, content: impl Read) -> std::io::Result<bool> {
    let mut head = Vec::new();
    content.take(SECRET_HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(view.guards().is_secret_content(path, &head))
}
