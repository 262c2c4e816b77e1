//! Every guarded path of a snapshot, ignored ones included.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::{FileState, Folder};
use super::snapshot::Snapshot;
use crate::base::{Cancel, Result};
use crate::sys::tree::{self, Kind, Status};
use crate::workspace::guards::{GuardKind, Guards, SECRET_HEAD_BYTES, is_marker};
use crate::workspace::names::without_slash;

/// Paths relative to the workspace, each list in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Guarded {
    /// Files and links with a secret name, other hard links to those files, and the key files that
    /// git does not track and no disposable folder holds.
    pub secrets: Vec<PathBuf>,
    /// Control files and folders, but not what those folders hold; also a `.github` that is a link.
    pub control: Vec<PathBuf>,
    /// What git or a link points to as a control path, but does not exist.
    pub absent_control: Vec<PathBuf>,
    /// Every `.git` outside the disposable folders, of any kind and spelling.
    pub git: Vec<PathBuf>,
    /// The outermost disposable folders.
    pub disposable: Vec<PathBuf>,
    /// Sockets, pipes and devices.
    pub special_files: Vec<PathBuf>,
    /// Directories that could not be listed, and so may hide any of these. The root is empty.
    pub unreadable: Vec<PathBuf>,
}

/// The secret files that have another name too, by their identity.
pub(in crate::workspace) type SecretIdentities = HashMap<(u64, u64), String>;

/// A subtree's key files.
struct KeyFiles(Vec<PathBuf>);

impl Snapshot {
    pub(crate) fn guarded(&self, cancel: &Cancel) -> Result<Guarded> {
        let mut guarded = Guarded::clone(&*self.named_in(self.root(), cancel)?);
        let linked = self.identities(self.own_named_secrets(cancel)?.iter());
        if !linked.is_empty() {
            self.add_hard_links(self.root(), &linked, &mut guarded.secrets, cancel)?;
        }
        guarded.secrets.extend_from_slice(&self.key_files_in(self.root(), cancel)?.0);
        let guards = &self.scanned.guards;
        for target in self.targets.paths().filter(|it| !guards.is_excepted_control(&slashed(it))) {
            match self.reader().root.path.join(target).symlink_metadata() {
                Ok(_) => guarded.control.push(target.to_owned()),
                Err(_) => guarded.absent_control.push(target.to_owned()),
            }
        }
        for paths in [&mut guarded.secrets, &mut guarded.control, &mut guarded.absent_control] {
            paths.sort();
            paths.dedup_by(|inner, outer| inner.starts_with(outer));
        }
        guarded.git.sort();
        let [disposable, unreadable] = [self.disposable_folders(), self.unreadable()]
            .map(|paths| paths.iter().map(|path| to_path(path)).collect());
        Ok(Guarded { disposable, unreadable, ..guarded })
    }

    /// The files that are secret by name or by content, outside the disposable folders.
    pub(super) fn own_secrets(&self, cancel: &Cancel) -> Result<Vec<PathBuf>> {
        let mut secrets = self.own_named_secrets(cancel)?;
        secrets.extend_from_slice(&self.key_files_in(self.root(), cancel)?.0);
        secrets.sort();
        secrets.dedup();
        Ok(secrets)
    }

    /// What a dependency ships or links, such as the keys of its tests, is nobody's secret.
    fn own_named_secrets(&self, cancel: &Cancel) -> Result<Vec<PathBuf>> {
        let disposable: Vec<_> =
            self.disposable_folders().iter().map(|path| to_path(path)).collect();
        let is_own = |path: &&PathBuf| !disposable.iter().any(|folder| path.starts_with(folder));
        Ok(self.named_in(self.root(), cancel)?.secrets.iter().filter(is_own).cloned().collect())
    }

    pub(in crate::workspace) fn linked_secrets(&self, cancel: &Cancel) -> Result<SecretIdentities> {
        Ok(self.identities(self.named_in(self.root(), cancel)?.secrets.iter()))
    }

    /// The markers that have made a folder disposable which by `earlier` may not be. Whatever such
    /// a folder holds is missing from [`Self::guarded`] until they are gone.
    pub(crate) fn markers_added_since(&self, earlier: &Self) -> Vec<PathBuf> {
        self.markers_where(&|folder, names| !earlier.was_or_may_become_disposable(folder, names))
    }

    /// The markers of the disposable folders that are `wanted`, which is also told their names.
    pub(crate) fn markers_where(&self, wanted: &dyn Fn(&str, &[&[u8]]) -> bool) -> Vec<PathBuf> {
        let mut markers = Vec::new();
        for path in self.disposable_folders() {
            let Some(folder) = self.root().descend(&path) else { continue };
            let names: Vec<_> = folder.listing.names().collect();
            if wanted(&String::from_utf8_lossy(&path), &names) {
                let added = names.into_iter().filter(|name| is_marker(name));
                markers.extend(added.map(|name| to_path(&[&folder.path, name].concat())));
            }
        }
        markers
    }

    /// The outermost paths outside the disposable folders that are `wanted`, which is also told
    /// whether each is a folder.
    pub(crate) fn paths_where(&self, wanted: &dyn Fn(&str, bool) -> bool) -> Vec<PathBuf> {
        outermost_paths(vec![self.root()], wanted, &|folder| !folder.context.is_disposable)
    }

    /// The same within the disposable folders that are [`Self::is_only_marked`].
    pub(crate) fn marked_paths_where(&self, wanted: &dyn Fn(&str, bool) -> bool) -> Vec<PathBuf> {
        let is_only_marked = |folder: &Folder| {
            self.is_only_marked(&String::from_utf8_lossy(without_slash(&folder.path)))
        };
        let disposable = self.disposable_folders();
        let marked = disposable.iter().filter_map(|path| self.root().descend(path));
        outermost_paths(marked.filter(|it| is_only_marked(it)).collect(), wanted, &is_only_marked)
    }

    /// What is guarded by its name or its kind.
    fn named_in(&self, folder: &Folder, cancel: &Cancel) -> Result<Arc<Guarded>> {
        folder.memoized(self.scanned.basis, || {
            cancel.check()?;
            let (mut found, guards) = (Guarded::default(), &self.scanned.guards);
            let is_reviewed = !folder.context.is_disposable;
            let kinds = folder.listing.guard_kinds(&folder.path, guards);
            for (position, entry) in folder.listing.entries.iter().enumerate() {
                let path = || to_path(&folder.path_at(position));
                let kind = kinds[position];
                // A file can be both, as `.npmrc` is.
                let is_control = kind == GuardKind::Control
                    || kind == GuardKind::Secret && guards.is_control(&slashed(&path()));
                if is_control && is_reviewed {
                    found.control.push(path());
                }
                match kind {
                    _ if entry.kind == Kind::Other && kind != GuardKind::Git => {
                        found.special_files.push(path());
                    }
                    GuardKind::Secret => found.secrets.push(path()),
                    GuardKind::Git if is_reviewed => found.git.push(path()),
                    _ => {}
                }
            }
            for (_, subfolder) in &folder.subfolders {
                let inner = self.named_in(subfolder, cancel)?;
                found.secrets.extend_from_slice(&inner.secrets);
                found.control.extend_from_slice(&inner.control);
                found.git.extend_from_slice(&inner.git);
                found.special_files.extend_from_slice(&inner.special_files);
            }
            Ok(found)
        })
    }

    /// Git can print a tracked file anyway, so only the others are opened.
    fn key_files_in(&self, folder: &Folder, cancel: &Cancel) -> Result<Arc<KeyFiles>> {
        folder.memoized(self.scanned.basis, || {
            let mut found = Vec::new();
            if folder.context.is_disposable {
                return Ok(KeyFiles(found));
            }
            let (index, name_in_index) =
                self.reader().index_for(&folder.context.rules, &folder.path);
            let mut is_tracked = index.files_of(&name_in_index);
            for (file, name) in folder.files.iter().zip(folder.listing.names()) {
                let Some(file) = file.as_ref().filter(|file| file.status.kind == Kind::File) else {
                    continue;
                };
                cancel.check()?;
                if !is_tracked(name) {
                    let path = [&folder.path, name].concat();
                    if self.is_key_file(&path, file) {
                        found.push(to_path(&path));
                    }
                }
            }
            for (_, subfolder) in &folder.subfolders {
                found.extend_from_slice(&self.key_files_in(subfolder, cancel)?.0);
            }
            Ok(KeyFiles(found))
        })
    }

    fn is_key_file(&self, path: &[u8], file: &FileState) -> bool {
        let read = || {
            let mut head = Vec::with_capacity(SECRET_HEAD_BYTES);
            let opened = tree::open_file(&self.reader().root.dir, path);
            let read =
                opened.and_then(|it| it.take(SECRET_HEAD_BYTES as u64).read_to_end(&mut head));
            read.is_ok() && Guards::is_key_file(&head)
        };
        *file.is_key_file.get_or_init(read)
            && !self.scanned.guards.is_excepted_secret(&String::from_utf8_lossy(path))
    }

    fn identities<'a>(&self, secrets: impl Iterator<Item = &'a PathBuf>) -> SecretIdentities {
        let identity = |path: &PathBuf| {
            let bytes = path.as_os_str().as_encoded_bytes();
            let status = tree::status_at(&self.reader().root.dir, bytes).ok();
            Some((linked_identity(status?)?, slashed(path)))
        };
        secrets.filter_map(identity).collect()
    }

    fn add_hard_links(
        &self,
        folder: &Folder,
        linked: &SecretIdentities,
        secrets: &mut Vec<PathBuf>,
        cancel: &Cancel,
    ) -> Result<()> {
        cancel.check()?;
        for (position, entry) in folder.listing.entries.iter().enumerate() {
            let stat = || tree::status_at(&self.reader().root.dir, &folder.path_at(position)).ok();
            if entry.kind == Kind::File
                && let Some(status) = folder.file_at(position).map(|file| file.status).or_else(stat)
                && linked_identity(status).is_some_and(|identity| linked.contains_key(&identity))
            {
                secrets.push(to_path(&folder.path_at(position)));
            }
        }
        let mut subfolders = folder.subfolders.iter();
        subfolders.try_for_each(|(_, inner)| self.add_hard_links(inner, linked, secrets, cancel))
    }
}

fn outermost_paths(
    mut open: Vec<&Arc<Folder>>,
    wanted: &dyn Fn(&str, bool) -> bool,
    is_looked_at: &dyn Fn(&Folder) -> bool,
) -> Vec<PathBuf> {
    let mut found = Vec::new();
    while let Some(folder) = open.pop() {
        for (position, entry) in folder.listing.entries.iter().enumerate() {
            let (path, subfolder) = (folder.path_at(position), folder.subfolder_at(position));
            if subfolder.is_some_and(|folder| !is_looked_at(folder)) {
                continue;
            }
            if wanted(&String::from_utf8_lossy(&path), entry.kind == Kind::Directory) {
                found.push(to_path(&path));
            } else {
                open.extend(subfolder);
            }
        }
    }
    found.sort();
    found
}

fn linked_identity(status: Status) -> Option<(u64, u64)> {
    Some(status.stamp.identity).filter(|_| status.kind == Kind::File && status.hard_linked)
}

fn to_path(bytes: &[u8]) -> PathBuf {
    tree::to_path(without_slash(bytes)).into_owned()
}

fn slashed(path: &Path) -> String {
    path.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
}
