//! Finds paths by glob.

use std::collections::HashSet;
use std::ops::ControlFlow;

use memchr::memmem::Finder;

use super::glob::Glob;
use super::names::is_git;
use super::page::{Items, Json, Window, as_json};
use super::path::RelPath;
use super::tree::{Batch, Folder, Walk};
use super::view::View;
use crate::base::{Cancel, Result};
use crate::sys::tree::Kind;

pub(crate) struct Find {
    pub glob: String,
    pub path: RelPath,
    pub include_ignored: bool,
    pub window: Window,
}

impl View {
    /// One page of the matching paths, and the number of directories that could not be listed.
    pub(crate) fn find(&self, find: &Find, cancel: &Cancel) -> Result<(Items<Json>, usize)> {
        let start = self.locate_directory(&find.path)?;
        let glob = &Glob::new(self, &find.glob, &start)?;
        let visitor = || {
            let mut scratch = Vec::new();
            move |batch: &Batch| {
                let folder = batch.folder;
                let found = batch.entries().filter(|(_, entry)| {
                    let name = folder.listing.name(entry);
                    (entry.kind == Kind::Directory) == glob.directories
                        && glob.admits(&folder.path, name, &mut scratch)
                        && !is_git(name)
                });
                let paths: Vec<_> = found.map(|(position, _)| folder.path_at(position)).collect();
                Some(paths).filter(|paths| !paths.is_empty())
            }
        };
        let scanned = self.scan_if_watched(cancel)?;
        let scanned = scanned.as_ref().map(|tree| &tree.root);
        let filter = scanned
            .and_then(|root| root.descend(start.as_bytes()))
            .map(|start| NameFilter::new(start, &glob.required_text, find.include_ignored));
        let select = filter.map(|filter| move |folder: &Folder| filter.select(folder));
        let walk = Walk {
            reader: &self.workspace.tree.reader,
            scanned,
            select: select.as_ref().map(|select| select as _),
            start: &start,
            include_ignored: find.include_ignored,
            enter: &|path| glob.enters(path),
            batch: 1024,
            cancel,
        };
        let mut page = Items::new(find.window);
        let walked = walk.run(visitor, |paths: Vec<Vec<u8>>| {
            for path in paths {
                page.offer(|| as_json(self.shown_bytes(&path)))?;
            }
            ControlFlow::Continue(())
        })?;
        self.workspace.tree.watch_if_large(&self.guards, walked.entries);
        Ok((page, walked.unreadable))
    }
}

/// Spares a walk the names that lack a text which every match has, and the folders with none that
/// has it.
struct NameFilter<'a> {
    finder: Finder<'a>,
    include_ignored: bool,
    /// The paths of the folders that are worth entering.
    promising: HashSet<&'a [u8]>,
}

impl<'a> NameFilter<'a> {
    fn new(start: &'a Folder, text: &'a str, include_ignored: bool) -> Self {
        let mut filter =
            Self { finder: Finder::new(text), include_ignored, promising: HashSet::new() };
        filter.survey(start);
        filter
    }

    fn survey(&mut self, folder: &'a Folder) -> bool {
        let mut is_promising =
            folder.status.is_none() || self.finder.find(folder.listing.joined_names()).is_some();
        for (_, subfolder) in &folder.subfolders {
            if self.include_ignored || !subfolder.context.is_unsearched {
                is_promising |= self.survey(subfolder);
            }
        }
        if is_promising {
            self.promising.insert(&folder.path);
        }
        is_promising
    }

    fn select(&self, folder: &Folder) -> Vec<usize> {
        let listing = &folder.listing;
        let mut positions: Vec<_> = listing.positions_holding(&self.finder).collect();
        let entered = folder.subfolders.iter().filter(|(_, it)| self.promising.contains(&*it.path));
        positions.extend(entered.map(|(position, _)| position));
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}
