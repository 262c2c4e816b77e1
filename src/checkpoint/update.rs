//! Brings a manifest up to date with the workspace, and keeps the content of what has changed.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use cap_std::fs::Metadata;

use super::limits;
use super::manifest::{Manifest, SavedAccess, SavedContent, SavedPath, SavedStamp};
use super::storage::linked_objects;
use crate::base::limits::MIB;
use crate::base::{Cancel, Code, Digest, Result};
use crate::git::GitBaseline;
use crate::store::{Content, Hold};
use crate::sys::replace::Access;
use crate::sys::tree::{self, Kind, StampCheck};
use crate::workspace::{PathState, Snapshot, View, is_within};

/// Up to these, copying is quicker than asking git which files it has.
const SMALL_FILES: usize = 2000;
const SMALL_BYTES: u64 = 32 * MIB as u64;

#[derive(Clone)]
pub(super) struct Checkpoint {
    pub manifest: Manifest,
    /// The tree that the manifest describes, if this process has seen it.
    pub snapshot: Option<Snapshot>,
}

/// The workspace and its repositories now.
pub(super) struct WorkspaceState {
    check: StampCheck,
    snapshot: Snapshot,
    pub git: GitBaseline,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Only the content is wanted, and git's blobs will do.
    BeforeCommand,
    /// The differences are wanted, and the journal needs each new file in the store.
    AfterCommand,
}

pub(super) struct Update {
    pub checkpoint: Checkpoint,
    /// After a command, the paths that may differ.
    pub paths: Vec<Vec<u8>>,
    /// The folders that could be listed at only one of the two times.
    pub unreadable: Vec<Vec<u8>>,
}

impl WorkspaceState {
    pub(super) fn capture(view: &View, hold: &Hold, cancel: &Cancel) -> Result<Self> {
        let check = StampCheck::begin();
        let snapshot = view.snapshot(cancel)?;
        let git = GitBaseline::capture(view, &snapshot.guarded(cancel)?.git, hold, cancel)?;
        Ok(Self { check, snapshot, git })
    }
}

impl Checkpoint {
    pub(super) fn of(manifest: Manifest) -> Self {
        Self { manifest, snapshot: None }
    }

    pub(super) fn update(
        self,
        current: WorkspaceState,
        purpose: Purpose,
        view: &View,
        hold: &Hold,
        cancel: &Cancel,
    ) -> Result<Update> {
        let (Self { mut manifest, snapshot: earlier }, WorkspaceState { check, snapshot, git }) =
            (self, current);
        let left_out = |tree: &Snapshot| (tree.disposable_folders(), tree.unreadable());
        let is_same_scope =
            earlier.as_ref().is_some_and(|earlier| left_out(earlier) == left_out(&snapshot));
        let mut unreadable = snapshot.unreadable();
        if let Some(old) = earlier.as_ref().map(Snapshot::unreadable) {
            unreadable = unreadable
                .iter()
                .chain(&old)
                .filter(|one| old.contains(one) != unreadable.contains(one))
                .cloned()
                .collect();
        }
        let earlier = earlier.filter(|_| is_same_scope || purpose == Purpose::AfterCommand);
        let candidates = candidates(&mut manifest, earlier.as_ref(), &snapshot);
        if purpose == Purpose::BeforeCommand
            && candidates.len().max(manifest.totals.paths) > limits::MOST_PATHS
        {
            let most = limits::MOST_PATHS;
            return Err(Code::LimitExceeded
                .error(format!("everything: the workspace has more than {most} files")));
        }
        manifest.set_git(git);
        let is_large = candidates.len().max(manifest.totals.paths) > SMALL_FILES;
        let mut updater = Updater {
            manifest,
            purpose,
            view,
            hold,
            cancel,
            owner: workspace_owner(view),
            paths: Vec::new(),
        };
        let mut files = Vec::new();
        for (path, state) in candidates {
            cancel.check()?;
            match state {
                Some(state) if state.kind == Kind::File => {
                    // Where `stat` has no ctime, reading all of a large tree each time would cost
                    // too much, so the size and mtime must do, as they do for git.
                    let is_trusted =
                        state.is_stamp_trusted || is_large && check.trusted(state.stamp).is_some();
                    let stamp_hash = hash_of(&state);
                    if !updater.is_unchanged(&path, stamp_hash, earlier.is_none()) {
                        let stamp = SavedStamp(stamp_hash, is_trusted);
                        let is_ignored = state.is_ignored
                            && snapshot.is_ignored(&String::from_utf8_lossy(&path), false);
                        files.push(ChangedFile { path, state, stamp, is_ignored });
                    }
                }
                _ => {
                    updater.set(&path, state.and_then(|state| updater.folder_or_link(&path, state)))
                }
            }
        }
        updater.keep_files(files)?;
        let Updater { manifest, paths, .. } = updater;
        // What has left a disposable folder, or become readable, is found only by a full comparison.
        let snapshot = Some(snapshot).filter(|_| is_same_scope || earlier.is_none());
        Ok(Update { checkpoint: Self { manifest, snapshot }, paths, unreadable })
    }
}

/// The paths that may differ from the manifest, each once, and what is at each now.
fn candidates(
    manifest: &mut Manifest,
    earlier: Option<&Snapshot>,
    now: &Snapshot,
) -> Vec<(Vec<u8>, Option<PathState>)> {
    let mut found: Vec<_> =
        now.changes_since(earlier).into_iter().map(|one| (one.path, one.after)).collect();
    found.sort_by(|(a, a_state), (b, b_state)| (a, a_state.is_none()).cmp(&(b, b_state.is_none())));
    found.dedup_by(|(second, _), (first, _)| first == second);
    if earlier.is_some() {
        return found;
    }
    let is_listed =
        |path: &&[u8]| found.binary_search_by(|(listed, _)| listed[..].cmp(path)).is_ok();
    let unlisted: Vec<_> =
        manifest.paths().into_iter().filter(|path| !is_listed(path)).map(<[u8]>::to_vec).collect();
    let left_out = [now.disposable_folders(), now.unreadable()].concat();
    for path in unlisted {
        if left_out.iter().any(|folder| folder.is_empty() || is_within(&path, folder)) {
            manifest.set(&path, None);
        } else {
            found.push((path, None));
        }
    }
    found
}

struct ChangedFile {
    path: Vec<u8>,
    state: PathState,
    stamp: SavedStamp,
    is_ignored: bool,
}

struct Updater<'a> {
    manifest: Manifest,
    purpose: Purpose,
    view: &'a View,
    hold: &'a Hold,
    cancel: &'a Cancel,
    owner: Option<(u32, u32)>,
    paths: Vec<Vec<u8>>,
}

impl Updater<'_> {
    fn set(&mut self, path: &[u8], saved: Option<SavedPath>) {
        self.manifest.set(path, saved);
        if self.purpose == Purpose::AfterCommand {
            self.paths.push(path.to_vec());
        }
    }

    /// A manifest from disk may have lost content to a power cut, or have room by now for more.
    fn is_unchanged(&self, path: &[u8], stamp_hash: u64, is_from_disk: bool) -> bool {
        let Some(saved @ SavedPath::File(_, _, SavedStamp(hash, is_trusted), _)) =
            &self.manifest.get(path)
        else {
            return false;
        };
        let is_checked = is_from_disk && self.purpose == Purpose::BeforeCommand;
        match saved.copy() {
            _ if *hash != stamp_hash => false,
            _ if saved.is_unkept() => !is_checked,
            Some((digest, size)) if is_checked => {
                *is_trusted && matches!(self.hold.claim(digest, size), Ok(Some(_)))
            }
            _ => *is_trusted,
        }
    }

    fn access(&self, found: &Metadata) -> SavedAccess {
        let Access { mode, owner } = Access::of(found);
        SavedAccess(mode, owner.filter(|_| owner != self.owner))
    }

    /// Sockets, pipes and devices hold nothing to restore.
    fn folder_or_link(&self, path: &[u8], state: PathState) -> Option<SavedPath> {
        let (root, path) = (self.view.workspace.dir(), tree::to_path(path));
        match state.kind {
            Kind::Directory => {
                let found = root.symlink_metadata(path);
                Some(SavedPath::Folder(
                    found.map_or(SavedAccess(state.mode & 0o7777, None), |found| {
                        self.access(&found)
                    }),
                ))
            }
            Kind::Symlink => {
                Some(SavedPath::Link(root.read_link_contents(path).ok()?.into_os_string()))
            }
            Kind::File | Kind::Other => None,
        }
    }

    fn keep_files(&mut self, mut files: Vec<ChangedFile>) -> Result<()> {
        let bytes: u64 = files.iter().map(|file| file.state.stamp.size).sum();
        if self.purpose == Purpose::BeforeCommand
            && (files.len() > SMALL_FILES || bytes > SMALL_BYTES)
        {
            files = self.refer_to_blobs(files)?;
        }
        // If there is not room for all, as many as can be are kept, and the person's own first.
        files.sort_by_key(|file| (file.is_ignored, file.state.stamp.size));
        for file in files {
            self.cancel.check()?;
            let saved = self.copy(&file)?;
            self.set(&file.path, saved);
        }
        Ok(())
    }

    /// Returns the files that git does not have.
    fn refer_to_blobs(&mut self, files: Vec<ChangedFile>) -> Result<Vec<ChangedFile>> {
        let stamps: Vec<_> = files.iter().map(|file| (&file.path[..], file.state.stamp)).collect();
        let (linked, git) = (linked_objects(self.view), &self.manifest.git);
        let clean = linked.clean_among(&stamps, git, self.view, self.hold, self.cancel)?;
        let mut files: Vec<_> = files.into_iter().map(Some).collect();
        for one in clean {
            if let Some(ChangedFile { path, state, stamp, .. }) = files[one.position].take() {
                let access = SavedAccess(
                    state.mode & 0o7777,
                    Some(one.owner).filter(|o| Some(*o) != self.owner),
                );
                self.set(
                    &path,
                    Some(SavedPath::File(
                        SavedContent::Blob(one.blob),
                        state.stamp.size,
                        stamp,
                        access,
                    )),
                );
            }
        }
        Ok(files.into_iter().flatten().collect())
    }

    /// `None` if the file has gone meanwhile.
    fn copy(&self, changed: &ChangedFile) -> Result<Option<SavedPath>> {
        let ChangedFile { path, state, stamp, is_ignored } = changed;
        let open = || -> io::Result<(File, Metadata)> {
            let file = tree::open_file(self.view.workspace.dir(), path)?;
            let found = Metadata::from_file(&file)?;
            if found.is_file() { Ok((file, found)) } else { Err(io::ErrorKind::NotFound.into()) }
        };
        let unkept = |digest, access| {
            Some(SavedPath::File(SavedContent::Unkept(digest), state.stamp.size, *stamp, access))
        };
        let (file, found) = match open() {
            Ok(opened) => opened,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(_) => return Ok(unkept(None, SavedAccess(state.mode & 0o7777, None))),
        };
        let (old, access, size) = (self.manifest.get(path), self.access(&found), found.len());
        let old_copy = old.as_ref().and_then(SavedPath::copy);
        let mut totals = self.manifest.totals;
        totals.copied_bytes =
            totals.copied_bytes.saturating_sub(old_copy.map_or(0, |(_, size)| size));
        if matches!(old, Some(SavedPath::File(SavedContent::CopiedIgnored(_), ..))) {
            totals.ignored_bytes =
                totals.ignored_bytes.saturating_sub(old_copy.map_or(0, |(_, size)| size));
        }
        // A log that is still being written must not be followed for ever.
        let reader = io::Read::take(&file, size);
        if !limits::has_room(&totals, size, *is_ignored, self.view) {
            let can_be_undone =
                self.purpose == Purpose::AfterCommand && old.is_none_or(|old| !old.is_unkept());
            let digest = if can_be_undone && size <= limits::HASHED_FILE_BYTES {
                Some(self.digest_of(reader)?)
            } else {
                None
            };
            return Ok(unkept(digest, access));
        }
        let mut reader = WatchedReader { inner: reader, has_failed: false };
        let content = match self.hold.add(&mut reader, self.cancel) {
            // Windows lets a program lock a file against readers.
            Err(_) if reader.has_failed => return Ok(unkept(None, access)),
            added => added?,
        };
        let kind = if *is_ignored { SavedContent::CopiedIgnored } else { SavedContent::Copied };
        Ok(Some(SavedPath::File(kind(content.digest()), content.size(), *stamp, access)))
    }

    fn digest_of(&self, reader: impl io::Read) -> Result<Digest> {
        Ok(Content::of_workspace_file(Default::default(), reader, self.cancel)?.digest())
    }
}

/// Tells a fault of the file that is copied from one of the state root.
struct WatchedReader<R> {
    inner: R,
    has_failed: bool,
}

impl<R: io::Read> io::Read for WatchedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer);
        self.has_failed =
            read.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::Interrupted);
        read
    }
}

pub(super) fn workspace_owner(view: &View) -> Option<(u32, u32)> {
    Access::of(&view.workspace.dir().dir_metadata().ok()?).owner
}

/// A version of Rust that hashes otherwise only makes every file be read once more.
fn hash_of(state: &PathState) -> u64 {
    let mut hasher = DefaultHasher::new();
    (state.stamp, state.mode).hash(&mut hasher);
    hasher.finish()
}
