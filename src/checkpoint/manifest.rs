//! What every path held at one moment: a large, sorted table that is seldom written, and the
//! entries that have changed since.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::Digest;
use crate::git::GitBaseline;

/// The short names keep the table small.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum SavedPath {
    #[serde(rename = "d")]
    Folder(SavedAccess),
    #[serde(rename = "l")]
    Link(OsString),
    #[serde(rename = "f")]
    File(SavedContent, u64, SavedStamp, SavedAccess),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum SavedContent {
    /// In the content store.
    #[serde(rename = "c")]
    Copied(Digest),
    /// The same, for a file that git ignores.
    #[serde(rename = "i")]
    CopiedIgnored(Digest),
    /// Among git's linked objects.
    #[serde(rename = "b")]
    Blob(String),
    /// Too large or unreadable. The digest is known if a command made it so.
    #[serde(rename = "u")]
    Unkept(Option<Digest>),
}

/// A hash of the file's stamp, and whether the same stamp later proves the same content.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SavedStamp(pub u64, pub bool);

/// The mode, and the user and group unless they are those of the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SavedAccess(pub u32, pub Option<(u32, u32)>);

impl SavedPath {
    pub(super) fn copy(&self) -> Option<(Digest, u64)> {
        match self {
            Self::File(
                SavedContent::Copied(digest) | SavedContent::CopiedIgnored(digest),
                size,
                ..,
            ) => Some((*digest, *size)),
            _ => None,
        }
    }

    pub(super) fn is_unkept(&self) -> bool {
        matches!(self, Self::File(SavedContent::Unkept(_), ..))
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub paths: usize,
    pub unkept_files: usize,
    pub copied_bytes: u64,
    /// The part of `copied_bytes` that git ignores.
    pub ignored_bytes: u64,
}

impl Totals {
    fn of(saved: Option<&SavedPath>) -> Self {
        let Some(saved) = saved else { return Self::default() };
        let copied_bytes = saved.copy().map_or(0, |(_, size)| size);
        let is_ignored = matches!(saved, SavedPath::File(SavedContent::CopiedIgnored(_), ..));
        Self {
            paths: 1,
            unkept_files: saved.is_unkept().into(),
            copied_bytes,
            ignored_bytes: if is_ignored { copied_bytes } else { 0 },
        }
    }

    fn replace(&mut self, old: Self, new: Self) {
        self.paths = (self.paths + new.paths).saturating_sub(old.paths);
        self.unkept_files = (self.unkept_files + new.unkept_files).saturating_sub(old.unkept_files);
        self.copied_bytes = (self.copied_bytes + new.copied_bytes).saturating_sub(old.copied_bytes);
        self.ignored_bytes =
            (self.ignored_bytes + new.ignored_bytes).saturating_sub(old.ignored_bytes);
    }
}

/// Rows of `PATH<nul>JSON<nul>` in the order of their paths, as they are on disk.
#[derive(Default)]
pub(super) struct ManifestTable {
    pub bytes: Vec<u8>,
    /// Where each row's path is.
    paths: Vec<Range<u32>>,
}

impl ManifestTable {
    pub(super) fn of_rows<'a>(rows: impl Iterator<Item = (&'a [u8], Option<SavedPath>)>) -> Self {
        let mut bytes = Vec::new();
        for (path, saved) in rows {
            bytes.extend_from_slice(path);
            bytes.push(0);
            serde_json::to_writer(&mut bytes, &saved).expect("a saved path is JSON");
            bytes.push(0);
        }
        Self::of_bytes(bytes)
    }

    pub(super) fn of_bytes(mut bytes: Vec<u8>) -> Self {
        bytes.shrink_to_fit();
        let (mut ends, mut paths, mut start) = (memchr::memchr_iter(0, &bytes), Vec::new(), 0);
        while let Some((path_end, row_end)) = ends.next().zip(ends.next()) {
            paths.push(start..path_end as u32);
            start = row_end as u32 + 1;
        }
        Self { bytes, paths }
    }

    fn path(&self, place: &Range<u32>) -> &[u8] {
        &self.bytes[place.start as usize..place.end as usize]
    }

    fn value(&self, place: &Range<u32>) -> Option<SavedPath> {
        let rest = &self.bytes[place.end as usize + 1..];
        serde_json::from_slice(&rest[..memchr::memchr(0, rest)?]).ok()?
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = (&[u8], Option<SavedPath>)> {
        self.paths.iter().map(|place| (self.path(place), self.value(place)))
    }
}

#[derive(Clone)]
pub(super) struct Manifest {
    /// The name that it is stored under. Empty if it has changed since.
    pub id: String,
    /// The table and the name of its file, if it has one.
    pub base: (Arc<ManifestTable>, Option<String>),
    /// `None` for a path that has gone.
    pub changed: BTreeMap<Vec<u8>, Option<SavedPath>>,
    pub totals: Totals,
    pub git: GitBaseline,
    /// The repositories as they were when their objects were last linked.
    pub git_when_linked: Option<GitBaseline>,
}

impl Manifest {
    pub(super) fn empty() -> Self {
        Self {
            id: String::new(),
            base: Default::default(),
            changed: BTreeMap::new(),
            totals: Totals::default(),
            git: GitBaseline::default(),
            git_when_linked: None,
        }
    }

    pub(super) fn get(&self, path: &[u8]) -> Option<SavedPath> {
        if let Some(changed) = self.changed.get(path) {
            return changed.clone();
        }
        let table = &self.base.0;
        let found = table.paths.binary_search_by(|place| table.path(place).cmp(path)).ok()?;
        table.value(&table.paths[found])
    }

    pub(super) fn set(&mut self, path: &[u8], saved: Option<SavedPath>) {
        let old = self.get(path);
        if old != saved {
            self.totals.replace(Totals::of(old.as_ref()), Totals::of(saved.as_ref()));
            self.changed.insert(path.to_vec(), saved);
            self.id.clear();
        }
    }

    pub(super) fn set_git(&mut self, git: GitBaseline) {
        if self.git != git {
            self.git = git;
            self.id.clear();
        }
    }

    pub(super) fn set_git_when_linked(&mut self, git: &GitBaseline) {
        self.git_when_linked = Some(git.clone());
        self.id.clear();
    }

    /// In order.
    pub(super) fn paths(&self) -> Vec<&[u8]> {
        let table = &self.base.0;
        let old = table.paths.iter().map(|place| table.path(place));
        let mut paths: Vec<&[u8]> = old.filter(|path| !self.changed.contains_key(*path)).collect();
        paths.extend(
            self.changed.iter().filter(|(_, saved)| saved.is_some()).map(|(path, _)| &path[..]),
        );
        paths.sort();
        paths
    }

    pub(super) fn unkept_paths(&self) -> impl Iterator<Item = &[u8]> {
        self.paths()
            .into_iter()
            .filter(|path| self.get(path).is_some_and(|saved| saved.is_unkept()))
    }

    /// Folds the changed entries into a new table, once there are enough to make that worth it.
    pub(super) fn compact(&mut self) {
        if self.changed.len() > (self.base.0.paths.len() / 32).max(64) {
            let table =
                ManifestTable::of_rows(self.paths().into_iter().map(|path| (path, self.get(path))));
            self.base = (table.into(), None);
            self.changed.clear();
        }
    }
}
