//! Which paths a repository tracks, from the names in its index.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::config::GitConfig;
use super::index::read_index;
use super::layout::RepositoryLayout;
use crate::base::lock;
use crate::sys::tree::{FileStamp, StampCheck};

#[derive(Default, PartialEq)]
pub(in crate::workspace) struct TrackedPaths {
    bytes: Vec<u8>,
    /// Where each name is in `bytes`, in the order of the names.
    names: Vec<(u32, u32)>,
    /// Set if the index could not be read. Then anything may be tracked.
    is_unknown: bool,
}

impl TrackedPaths {
    fn read(repository: &RepositoryLayout) -> Self {
        let config = GitConfig::read(Some(repository));
        let id_bytes =
            if config.get("extensions.objectformat") == Some("sha256") { 32 } else { 20 };
        let (mut tracked, index) = (Self::default(), repository.git_dir.join("index"));
        if !index.exists() {
            return tracked;
        }
        // A split index's deletions are not applied, which errs towards "tracked".
        let read = tracked.add_index(&index, id_bytes).and_then(|shared| match shared {
            Some(id) => {
                tracked.add_index(&index.with_file_name(format!("sharedindex.{id}")), id_bytes)
            }
            None => Ok(None),
        });
        tracked.is_unknown = read.is_err();
        let Self { bytes, names, .. } = &mut tracked;
        names.sort_by_key(|&(start, end)| &bytes[start as usize..end as usize]);
        bytes.shrink_to_fit();
        tracked
    }

    /// Gives the id of the shared index, if this is a split one.
    fn add_index(&mut self, path: &Path, id_bytes: usize) -> io::Result<Option<String>> {
        if !path.is_file() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        read_index(BufReader::with_capacity(64 << 10, File::open(path)?), id_bytes, |record| {
            let start = self.bytes.len() as u32;
            self.bytes.extend_from_slice(record.path);
            self.names.push((start, u32::try_from(self.bytes.len()).map_err(io::Error::other)?));
            Ok(())
        })
    }

    fn name(&self, &(start, end): &(u32, u32)) -> &[u8] {
        &self.bytes[start as usize..end as usize]
    }

    fn first_from(&self, wanted: &[u8]) -> Option<&[u8]> {
        let position = self.names.partition_point(|place| self.name(place) < wanted);
        self.names.get(position).map(|place| self.name(place))
    }

    /// Tells which files of `folder` are surely tracked. It must be asked in the order of their
    /// names, and then mostly finds each next to the one before. `folder` is empty or ends in a slash.
    pub(in crate::workspace) fn files_of(&self, folder: &[u8]) -> impl FnMut(&[u8]) -> bool {
        let (mut rest, mut path) = (&self.names[..], folder.to_vec());
        move |name| {
            path.truncate(folder.len());
            path.extend_from_slice(name);
            if rest.first().is_some_and(|next| self.name(next) < &path[..]) {
                rest = &rest[rest.partition_point(|place| self.name(place) < &path[..])..];
            }
            let is_tracked = rest.first().is_some_and(|next| self.name(next) == path);
            rest = &rest[usize::from(is_tracked)..];
            is_tracked && !self.is_unknown
        }
    }

    /// Whether `path`, or anything beneath it, may be tracked.
    pub(in crate::workspace) fn covers(&self, path: &[u8]) -> bool {
        self.is_unknown || self.first_from(path) == Some(path) || {
            let folder = [path, b"/"].concat();
            self.first_from(&folder).is_some_and(|name| name.starts_with(&folder))
        }
    }
}

/// The indexes that have been read. Each is read when it is first needed.
#[derive(Default)]
pub(in crate::workspace) struct TrackedCache(Mutex<CachedIndexes>);

#[derive(Default)]
struct CachedIndexes {
    by_repository: HashMap<RepositoryLayout, CachedIndex>,
    generation: u64,
}

struct CachedIndex {
    stamp: Option<FileStamp>,
    is_stamp_trusted: bool,
    is_outdated: bool,
    tracked: Arc<TrackedPaths>,
}

impl TrackedCache {
    /// Notes each index that may have changed.
    pub(in crate::workspace) fn refresh(&self) {
        for (repository, index) in &mut lock(&self.0).by_repository {
            index.is_outdated |= !index.is_stamp_trusted || index.stamp != stamp_of(repository);
        }
    }

    /// A number that has risen if any index that was read now tracks other paths. Git rewrites an
    /// index far more often than that.
    pub(in crate::workspace) fn generation(&self) -> u64 {
        self.refresh();
        let mut cached = lock(&self.0);
        let outdated = cached.by_repository.iter().filter(|(_, index)| index.is_outdated);
        for repository in outdated.map(|(repository, _)| repository.clone()).collect::<Vec<_>>() {
            cached.read(&repository);
        }
        cached.generation
    }

    /// What `repository` tracks, as of the last [`Self::refresh`] or later.
    pub(in crate::workspace) fn get(&self, repository: &RepositoryLayout) -> Arc<TrackedPaths> {
        let mut cached = lock(&self.0);
        match cached.by_repository.get(repository) {
            Some(index) if !index.is_outdated => index.tracked.clone(),
            _ => cached.read(repository),
        }
    }
}

impl CachedIndexes {
    fn read(&mut self, repository: &RepositoryLayout) -> Arc<TrackedPaths> {
        let (check, stamp) = (StampCheck::begin(), stamp_of(repository));
        let is_stamp_trusted = stamp.is_none_or(|stamp| check.trusted(stamp).is_some());
        let tracked = Arc::new(TrackedPaths::read(repository));
        let index =
            CachedIndex { stamp, is_stamp_trusted, is_outdated: false, tracked: tracked.clone() };
        let old = self.by_repository.insert(repository.clone(), index);
        self.generation += u64::from(old.is_some_and(|old| old.tracked != tracked));
        tracked
    }
}

fn stamp_of(repository: &RepositoryLayout) -> Option<FileStamp> {
    FileStamp::at(&repository.git_dir.join("index"))
}
