//! Lists a directory to some depth. It asks for the size of only the entries that its page reaches.

use std::borrow::Cow;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use cap_std::fs::Dir;
use serde::Serialize;

use super::ignore::IgnoreRules;
use super::names::{is_git, is_temporary, without_slash};
use super::page::{Items, Json, Window, as_json};
use super::path::RelPath;
use super::tree::{CachedFolder, Folder, Listing, TreeReader};
use super::view::View;
use crate::base::{Cancel, Deferred, Result, ToolError};
use crate::sys::tree::{self, Kind};

/// The most entries that a directory may have to be listed on the loop, rather than on a worker.
const MAX_ENTRIES_ON_LOOP: usize = 3000;
/// Each level holds a descriptor and a stack frame.
const MAX_DEPTH: u64 = 256;

#[derive(Serialize)]
struct DirectoryEntry<'a> {
    /// The path from the directory that was listed.
    name: Cow<'a, str>,
    kind: Kind,
    /// Set for a regular file.
    size: Option<u64>,
    /// Why a directory within the depth was not entered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ignored: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unreadable: bool,
}

impl View {
    /// One page of the entries down to `depth`, in the order of their names.
    pub(crate) fn list(
        &self,
        given: &RelPath,
        depth: u64,
        window: Window,
    ) -> Result<Deferred<Items<Json>>> {
        let (path, view) = (self.locate_directory(given)?, self.clone());
        let list = move |most_entries, scanned: Option<&Arc<Folder>>, cancel: &Cancel| {
            let tree = &view.workspace.tree;
            let start = if path.is_root() { 0 } else { path.as_str().len() + 1 };
            let (reader, page) = (&tree.reader, Items::new(window));
            let mut lister = Lister { reader, start, most_entries, cancel, page, entries_met: 0 };
            let scanned = scanned
                .and_then(|root| ListedFolder::of(root.descend(path.as_bytes())?, depth > 1));
            let folder = scanned.map_or_else(|| lister.open_start(&path, depth > 1), Ok)?;
            let _ = lister.list(&folder, depth.min(MAX_DEPTH));
            if depth > 1 {
                tree.note_walk(&view.guards, lister.entries_met);
            }
            io::Result::Ok(lister.page)
        };
        let (given, view) = (given.clone(), self.clone());
        let failed = move |error| ToolError::io(format_args!("Cannot list {given}"), &error);
        if depth == 1 {
            match list(MAX_ENTRIES_ON_LOOP, None, &Cancel::default()) {
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {}
                listed => return listed.map(Deferred::Ready).map_err(failed),
            }
        }
        Ok(Deferred::background(move |cancel| {
            let scanned = view.scan_if_cheap(cancel)?;
            let listed = list(usize::MAX, scanned.as_ref().map(|tree| &tree.root), cancel);
            cancel.check()?;
            listed.map_err(failed)
        }))
    }
}

struct Lister<'a> {
    reader: &'a TreeReader,
    /// The length of the listed directory's path, which names leave out.
    start: usize,
    most_entries: usize,
    cancel: &'a Cancel,
    page: Items<Json>,
    entries_met: usize,
}

struct ListedFolder {
    /// Empty, or it ends with a slash.
    path: Arc<[u8]>,
    listing: Arc<Listing>,
    /// Set if its subfolders are to be entered.
    rules: Option<Arc<IgnoreRules>>,
    /// Set if it comes from a fresh scan, which spares a look at the disk.
    scanned: Option<Arc<Folder>>,
}

impl ListedFolder {
    /// There is none for a folder that the scan could not list, or whose ignore files it passed over.
    fn of(scanned: &Arc<Folder>, with_rules: bool) -> Option<Self> {
        (scanned.status.is_some() && !scanned.context.is_unsearched).then(|| Self {
            path: scanned.path.clone(),
            listing: scanned.listing.clone(),
            rules: with_rules.then(|| scanned.context.rules.clone()),
            scanned: Some(scanned.clone()),
        })
    }

    fn scanned_subfolder_at(&self, position: usize) -> Option<&Arc<Folder>> {
        self.scanned.as_ref()?.subfolder_at(position)
    }
}

impl Lister<'_> {
    fn open_start(&self, start: &RelPath, with_rules: bool) -> io::Result<ListedFolder> {
        let mut folder = self.open(self.reader.top(), Vec::new(), None, with_rules)?;
        for name in start.as_str().split('/').filter(|_| !start.is_root()) {
            let key = [name.as_bytes(), b"/"].concat();
            let cached = folder.listing.find(&key).and_then(|entry| entry.cached.clone());
            let path = [&folder.path[..], &key].concat();
            folder = self.open(&cached.unwrap_or_default(), path, Some(&folder), with_rules)?;
        }
        Ok(folder)
    }

    fn open(
        &self,
        cached: &CachedFolder,
        path: Vec<u8>,
        parent: Option<&ListedFolder>,
        with_rules: bool,
    ) -> io::Result<ListedFolder> {
        let may_keep = parent.is_none_or(|parent| parent.listing.is_kept());
        let listing = match self.reader.list_at_most(cached, &path, may_keep, self.most_entries) {
            Ok((listing, _)) => listing,
            // A folder above the start need only be passed through.
            Err(error)
                if path.len() < self.start && error.kind() == io::ErrorKind::PermissionDenied =>
            {
                Arc::default()
            }
            Err(error) => return Err(error),
        };
        let mut rules = None;
        if with_rules {
            let above = parent.and_then(|parent| parent.rules.as_ref());
            rules = Some(self.reader.rules(cached, &path, &listing, above, None));
        }
        Ok(ListedFolder { path: path.into(), listing, rules, scanned: None })
    }

    fn list(&mut self, folder: &ListedFolder, depth: u64) -> ControlFlow<()> {
        let listing = &*folder.listing;
        let count = listing.entries.len();
        if self.cancel.is_set() {
            return ControlFlow::Break(());
        }
        self.entries_met += count;
        if depth == 1 && self.page.is_before_page(count) {
            self.page.pass_over(count);
            return ControlFlow::Continue(());
        }
        // The listing has a folder where its contents belong. Its name sorts before `name-2`.
        let name = |position: usize| listing.name(&listing.entries[position]);
        let is_folder = |position: &usize| listing.entries[*position].kind == Kind::Directory;
        let mut folders: Vec<_> = (0..count).filter(is_folder).collect();
        folders.sort_by_key(|&position| name(position));
        let (mut folders, mut dir) = (folders.into_iter().peekable(), None);
        let ignored = folder.rules.as_ref().map(|rules| listing.ignored(&folder.path, rules));
        let is_ignored =
            |at: usize| ignored.as_ref().is_some_and(|all| all[at] || is_git(name(at)));
        for (position, entry) in listing.entries.iter().enumerate() {
            while let Some(named) = folders.next_if(|&named| name(named) < listing.key(entry)) {
                self.offer(folder, named, is_ignored(named), &mut dir)?;
            }
            match &entry.cached {
                None => self.offer(folder, position, false, &mut dir)?,
                Some(cached) if depth > 1 && !is_ignored(position) => {
                    let scanned = folder.scanned_subfolder_at(position);
                    let inner =
                        scanned.and_then(|it| ListedFolder::of(it, depth > 2)).or_else(|| {
                            let path = [&folder.path, listing.key(entry)].concat();
                            self.open(cached, path, Some(folder), depth > 2).ok()
                        });
                    if let Some(inner) = inner {
                        self.list(&inner, depth - 1)?;
                    }
                }
                Some(_) => {}
            }
        }
        ControlFlow::Continue(())
    }

    /// `dir` is the folder's handle, once an entry has needed it.
    fn offer(
        &mut self,
        folder: &ListedFolder,
        position: usize,
        ignored: bool,
        dir: &mut Option<io::Result<Dir>>,
    ) -> ControlFlow<()> {
        let entry = &folder.listing.entries[position];
        let (name, kind) = (folder.listing.name(entry), entry.kind);
        if is_temporary(name) {
            return ControlFlow::Continue(());
        }
        let open = |path: &[u8]| tree::open_directory(&self.reader.root.dir, without_slash(path));
        self.page.offer(|| {
            let path = [&folder.path, name].concat();
            let known = folder.scanned.as_ref().and_then(|it| it.current_file_at(position));
            let mut size = known.map(|file| file.status.stamp.size).filter(|_| kind == Kind::File);
            if kind == Kind::File
                && size.is_none()
                && let Ok(dir) = dir.get_or_insert_with(|| open(&folder.path))
            {
                size = tree::status_at(dir, name).ok().map(|status| status.stamp.size);
            }
            let is_entered = kind == Kind::Directory && folder.rules.is_some() && !ignored;
            let was_listed =
                || folder.scanned_subfolder_at(position).is_some_and(|it| it.status.is_some());
            let name = String::from_utf8_lossy(&path[self.start..]);
            as_json(DirectoryEntry {
                name,
                kind,
                size,
                ignored,
                unreadable: is_entered && !was_listed() && open(&path).is_err(),
            })
        })
    }
}
