//! Brings a snapshot's folders up to date with the disk, on several threads.
//!
//! A folder is read again unless it is watched and no notification has named it. It is watched
//! before it is listed, and a file before its `stat`, so no change can fall in between.

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::{io, thread};

use cap_std::fs::Dir;

use super::context::FolderContext;
use super::disk::{THREADS, TreeReader, is_gone};
use super::files::FileReader;
use super::folder::{FileState, Folder, Subfolder};
use super::listing::{CachedFolder, Listing};
use super::watch::TreeWatch;
use crate::base::{Cancel, Code, Result};
use crate::sys::tree::{self, Kind, StampCheck, Status};
use crate::sys::watch::WatchKey;
use crate::workspace::guards::Guards;
use crate::workspace::ignore::RuleFiles;
use crate::workspace::names::{is_git, without_slash};

/// A deeper folder counts as unreadable, since each level takes a stack frame.
const MAX_DEPTH: usize = 200;
/// Each takes about 150 bytes.
const MAX_ENTRIES: usize = 4_000_000;
/// A scan that has no more folders than this to bring up to date starts no thread.
const FOLDERS_ALONE: usize = 32;

/// What a scan brings up to date.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScanExtent {
    Everything,
    /// Not the files that are unwatched in a folder that is watched. In a tree with no watch, only
    /// the files of folders whose entries have changed, and nothing within a disposable folder.
    Names,
}

pub(super) struct Scan<'a> {
    reader: &'a TreeReader,
    guards: &'a Arc<Guards>,
    watch: Option<&'a TreeWatch>,
    cancel: &'a Cancel,
    /// Whether the guards or a git index have changed, which can alter any folder's context.
    visits_all: bool,
    extent: ScanExtent,
    pub stamps: StampCheck,
    folders: AtomicUsize,
    spare_threads: AtomicIsize,
    entries: AtomicUsize,
}

/// One folder to bring up to date.
#[derive(Clone, Copy)]
struct Visit<'a> {
    path: &'a [u8],
    cached: &'a CachedFolder,
    old: Option<&'a Arc<Folder>>,
    parent: Option<&'a FolderContext>,
    is_parent_context_new: bool,
    may_keep_listing: bool,
    /// Whether the notifications about `old` and all beneath it are complete.
    trusts_watch: bool,
    depth: usize,
}

/// A folder's own part, without its subfolders.
struct ScannedContents {
    status: Option<Status>,
    listing: Arc<Listing>,
    context: FolderContext,
    files: Arc<[Option<FileState>]>,
    watch_key: Option<WatchKey>,
    has_unwatched_files: bool,
}

impl<'a> Scan<'a> {
    pub(super) fn new(
        reader: &'a TreeReader,
        guards: &'a Arc<Guards>,
        watch: Option<&'a TreeWatch>,
        visits_all: bool,
        extent: ScanExtent,
        cancel: &'a Cancel,
    ) -> Self {
        Self {
            reader,
            guards,
            watch,
            cancel,
            visits_all,
            extent,
            stamps: StampCheck::begin(),
            folders: AtomicUsize::new(0),
            spare_threads: AtomicIsize::new(*THREADS as isize - 1),
            entries: AtomicUsize::new(0),
        }
    }

    pub(super) fn run(&self, old: Option<&Arc<Folder>>) -> Result<Arc<Folder>> {
        let root = self.visit(Visit {
            path: b"",
            cached: self.reader.top(),
            old,
            parent: None,
            is_parent_context_new: true,
            may_keep_listing: true,
            trusts_watch: self.watch.is_some_and(|watch| !watch.events.is_incomplete),
            depth: 0,
        });
        self.cancel.check()?;
        root.filter(|_| !self.is_over_limit()).ok_or_else(|| {
            Code::LimitExceeded.error(format!(
                "The workspace holds more than {MAX_ENTRIES} files and folders, which is too many \
                 to keep track of. Serve a smaller folder."
            ))
        })
    }

    fn is_over_limit(&self) -> bool {
        self.entries.load(Ordering::Relaxed) > MAX_ENTRIES
    }

    fn checks_names_without_watch(&self) -> bool {
        self.extent == ScanExtent::Names && self.watch.is_none()
    }

    /// `None` if the folder has gone, or the scan has been given up.
    fn visit(&self, mut visit: Visit) -> Option<Arc<Folder>> {
        let watch = self.watch.filter(|_| visit.trusts_watch);
        let checks_files = self.extent == ScanExtent::Everything;
        let unchanged = visit.old.filter(|old| {
            old.entries_watch_key.is_some()
                && !(checks_files && old.has_unwatched_files)
                && watch.is_some_and(|watch| !watch.has_changed(visit.path))
        });
        if let Some(old) = unchanged
            && !(old.needs_visit || visit.is_parent_context_new || self.visits_all)
            && !(checks_files && old.holds_unwatched_files)
            && watch.is_some_and(|watch| !watch.has_changes_within(visit.path))
        {
            return Some(old.clone());
        }
        if let Some(old) = visit.old
            && self.checks_names_without_watch()
            && !visit.is_parent_context_new
            && visit.parent.is_some_and(|parent| parent.is_disposable)
        {
            return Some(old.clone());
        }
        if self.cancel.is_set() || self.is_over_limit() {
            return None;
        }
        let path = visit.old.map_or_else(|| visit.path.into(), |old| old.path.clone());
        let reused = unchanged.and_then(|old| self.reuse(&visit, old));
        let was_read = reused.is_none();
        let contents = match reused.map_or_else(|| self.read(&mut visit, &path), Ok) {
            Ok(contents) => contents,
            Err(error) if is_gone(&error) && visit.parent.is_some() => return None,
            Err(_) => self.unreadable(&visit),
        };
        self.folders.fetch_add(1, Ordering::Relaxed);
        self.entries.fetch_add(contents.listing.entries.len(), Ordering::Relaxed);
        let subfolders = self.visit_subfolders(&visit, &contents, was_read);
        Some(assemble(path, contents, subfolders, visit.old))
    }

    /// The old contents in the present context, unless that wants other files recorded.
    fn reuse(&self, visit: &Visit, old: &Folder) -> Option<ScannedContents> {
        let listing = old.listing.clone();
        let mut context = old.context.clone();
        // Git's own ignore files and configuration are not watched.
        if visit.is_parent_context_new || self.visits_all || listing.sources.has_git() {
            context = self.with_own_rules(visit, &listing, self.inherited(visit, &listing));
        }
        if context.records_files() != old.context.records_files() {
            return None;
        }
        let Folder { status, entries_watch_key: watch_key, has_unwatched_files, .. } = *old;
        Some(ScannedContents {
            status,
            listing,
            context,
            files: old.files.clone(),
            watch_key,
            has_unwatched_files,
        })
    }

    fn read(&self, visit: &mut Visit, path: &Arc<[u8]>) -> io::Result<ScannedContents> {
        if visit.depth > MAX_DEPTH {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let handle =
            tree::open_directory(&self.reader.root.dir, without_slash(path))?.into_std_file();
        let watch_key = self.watch.and_then(|watch| watch.watcher.watch_folder(&handle));
        let status = tree::status_of(&handle)?;
        let old = visit.old.filter(|old| old.status.is_some_and(|old| old.mode == status.mode));
        // Another folder has the name, or other files can be reached.
        visit.trusts_watch &= old.is_some_and(|old| {
            old.status.is_some_and(|old| old.stamp.identity == status.stamp.identity)
        });
        if let (Some(watch), Some(key)) = (self.watch, watch_key) {
            watch.note(key, path);
        }
        let listing = match visit.old.filter(|old| old.listing.is_current_at(&status.stamp)) {
            Some(old) => old.listing.clone(),
            None => self.reader.list(visit.cached, path, visit.may_keep_listing)?.0,
        };
        // Every snapshot is asked for these, and here the work is shared among threads.
        listing.guard_kinds(path, self.guards);
        let context = self.inherited(visit, &listing);
        let reader = FileReader {
            stamps: self.stamps,
            dir: Dir::from_std_file(handle),
            path,
            watch: self.watch.filter(|_| watch_key.is_some()),
            device: status.stamp.identity.0,
            has_change_times: listing.has_change_times,
            trusts_watch: visit.trusts_watch,
        };
        let mut is_watched = true;
        let records_files = context.as_ref().is_none_or(FolderContext::records_files);
        let recorded = listing.entries.iter().enumerate().filter(|_| records_files);
        let has_same_entries = visit.old.is_some_and(|old| old.listing.has_same_entries(&listing));
        let files = recorded.map(|(position, entry)| {
            let name = listing.name(entry);
            if entry.kind == Kind::Directory || self.cancel.is_set() {
                return None;
            }
            let old = visit.old.and_then(|old| {
                old.file_at(if has_same_entries { position } else { old.listing.position(name)? })
            });
            let state = reader.read(name, old);
            is_watched &= state
                .as_ref()
                .is_some_and(|state| state.watch_key.is_some() || state.status.kind != Kind::File);
            state
        });
        let with_same_names = visit.old.filter(|old| {
            self.checks_names_without_watch()
                && has_same_entries
                && old.context.records_files() == records_files
        });
        let files = with_same_names
            .map_or_else(|| files.collect::<Vec<_>>().into(), |old| old.files.clone());
        // Read after the ignore files have been watched.
        let context = self.with_own_rules(visit, &listing, context);
        let watch_key = watch_key.filter(|_| is_watched || listing.sources == RuleFiles::default());
        let has_unwatched_files = watch_key.is_some() && !is_watched;
        Ok(ScannedContents {
            status: Some(status),
            listing,
            context,
            files,
            watch_key,
            has_unwatched_files,
        })
    }

    fn unreadable(&self, visit: &Visit) -> ScannedContents {
        let listing = Arc::<Listing>::default();
        let context = self.with_own_rules(visit, &listing, self.inherited(visit, &listing));
        ScannedContents {
            status: None,
            listing,
            context,
            files: Arc::default(),
            watch_key: None,
            has_unwatched_files: false,
        }
    }

    /// The root inherits nothing.
    fn inherited(&self, visit: &Visit, listing: &Listing) -> Option<FolderContext> {
        Some(visit.parent?.enter(
            self.reader,
            self.guards,
            without_slash(visit.path),
            listing.names(),
        ))
    }

    fn with_own_rules(
        &self,
        visit: &Visit,
        listing: &Listing,
        inherited: Option<FolderContext>,
    ) -> FolderContext {
        let earlier = visit.old.map(|old| &old.context.rules);
        FolderContext::with_own_rules(
            inherited,
            self.reader,
            visit.cached,
            visit.path,
            listing,
            earlier,
        )
    }

    fn visit_subfolders(
        &self,
        visit: &Visit,
        contents: &ScannedContents,
        was_read: bool,
    ) -> Vec<Subfolder> {
        let listing = &contents.listing;
        let is_context_new = visit.old.is_none_or(|old| !old.context.is_same_as(&contents.context));
        let entered = listing.entries.iter().enumerate().filter_map(|(position, entry)| {
            Some((position, entry, entry.cached.as_ref()?)).filter(|_| !is_git(listing.name(entry)))
        });
        self.map_in_parallel(&entered.collect::<Vec<_>>(), &|&(position, entry, cached)| {
            let old = visit.old.and_then(|old| {
                let key = listing.key(entry);
                old.subfolder_at(if was_read { old.listing.position(key)? } else { position })
            });
            let path = old.map_or_else(
                || [visit.path, listing.key(entry)].concat().into(),
                |old| old.path.clone(),
            );
            let is_same_folder = || {
                let now = tree::status_at(&self.reader.root.dir, without_slash(&path)).ok();
                let identity = |status: Status| status.stamp.identity;
                now.map(identity) == old.and_then(|old| old.status).map(identity)
            };
            let folder = self.visit(Visit {
                path: &path,
                cached,
                old,
                parent: Some(&contents.context),
                is_parent_context_new: is_context_new,
                may_keep_listing: listing.is_kept(),
                trusts_watch: visit.trusts_watch && (!was_read || is_same_folder()),
                depth: visit.depth + 1,
            });
            Some((position, folder?))
        })
    }

    /// Shares `items` with a new thread whenever one is to spare.
    fn map_in_parallel<T: Sync>(
        &self,
        items: &[T],
        map: &(dyn Fn(&T) -> Option<Subfolder> + Sync),
    ) -> Vec<Subfolder> {
        if items.len() < 2 {
            return items.iter().filter_map(map).collect();
        }
        let next = AtomicUsize::new(0);
        let take = || items.get(next.fetch_add(1, Ordering::Relaxed));
        let spare = &self.spare_threads;
        let help = || {
            let mapped: Vec<_> = std::iter::from_fn(take).filter_map(map).collect();
            spare.fetch_add(1, Ordering::Relaxed);
            mapped
        };
        thread::scope(|scope| {
            let (mut mapped, mut helpers) = (Vec::new(), Vec::new());
            while let Some(item) = take() {
                if next.load(Ordering::Relaxed) < items.len()
                    && spare.load(Ordering::Relaxed) > 0
                    && self.folders.load(Ordering::Relaxed) > FOLDERS_ALONE
                {
                    // Without a helper the scan is only slower.
                    spare.fetch_sub(1, Ordering::Relaxed);
                    helpers.extend(thread::Builder::new().spawn_scoped(scope, help));
                }
                mapped.extend(map(item));
            }
            for helper in helpers {
                spare.fetch_add(1, Ordering::Relaxed);
                mapped
                    .extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                spare.fetch_sub(1, Ordering::Relaxed);
            }
            mapped.sort_unstable_by_key(|(position, _)| *position);
            mapped
        })
    }
}

/// The folder with these parts, which is `old` itself if nothing differs.
fn assemble(
    path: Arc<[u8]>,
    contents: ScannedContents,
    subfolders: Vec<Subfolder>,
    old: Option<&Arc<Folder>>,
) -> Arc<Folder> {
    let ScannedContents { status, listing, context, files, watch_key, has_unwatched_files } =
        contents;
    let shape = |status: Option<Status>| status.map(|it| (it.mode, it.stamp.identity));
    let version = |file: &Option<FileState>| file.as_ref().map(|it| (it.version, it.watch_key));
    let address = |(position, folder): &Subfolder| (*position, Arc::as_ptr(folder));
    if let Some(old) = old
        && (shape(old.status), old.entries_watch_key) == (shape(status), watch_key)
        && old.context.is_same_as(&context)
        && old.subfolders.iter().map(address).eq(subfolders.iter().map(address))
        && old.listing.has_same_entries(&listing)
        && (Arc::ptr_eq(&old.files, &files)
            || old.files.iter().map(version).eq(files.iter().map(version)))
    {
        return old.clone();
    }
    let beneath = || subfolders.iter().map(|(_, folder)| folder);
    Arc::new(Folder {
        needs_visit: watch_key.is_none()
            || listing.sources.has_git()
            || beneath().any(|folder| folder.needs_visit),
        holds_unwatched_files: has_unwatched_files
            || beneath().any(|folder| folder.holds_unwatched_files),
        has_unwatched_files,
        size: listing.entries.len() + beneath().map(|folder| folder.size).sum::<usize>(),
        path,
        status,
        listing,
        context,
        files,
        subfolders: subfolders.into(),
        entries_watch_key: watch_key,
        memos: Default::default(),
    })
}
