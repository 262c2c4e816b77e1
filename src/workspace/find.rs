//! Finds paths by glob.

use std::ops::ControlFlow;

use super::glob::Glob;
use super::name_filter::NameFilter;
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
        let scanned = self.scan_if_cheap(cancel)?;
        let scanned = scanned.as_ref().map(|tree| &tree.root);
        let filter = NameFilter::new(&glob.required_text, find.include_ignored);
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
        self.workspace.tree.note_walk(&self.guards, walked.entries);
        Ok((page, walked.unreadable))
    }
}
