//! Makes prints in the background, for a tree that has proved costly to search.

use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::SystemTime;

use super::print::{Print, Printer};
use super::source::Text;
use crate::base::Cancel;
use crate::sys::tree::{self, Kind};
use crate::workspace::guards::GuardKind;
use crate::workspace::locking::lock;
use crate::workspace::tree::{Batch, ListedEntry, Walk, WalkedFolder};
use crate::workspace::{RelPath, View};

/// With less than this left of its budget, the index counts as full.
const FULL_BYTES: usize = 256 << 10;

/// Starts indexing beneath `start`, unless the index is full or is being worked on.
pub(super) fn in_background(view: &View, start: &RelPath, include_ignored: bool) {
    let cache = &view.workspace;
    if cache.prints.left() < FULL_BYTES || cache.indexing.swap(true, Ordering::Acquire) {
        return;
    }
    let (view, start) = (view.clone(), start.clone());
    let indexer = thread::Builder::new().name("index".into()).spawn(move || {
        tree::lower_thread_priority();
        index(&view, &start, include_ignored);
        view.workspace.indexing.store(false, Ordering::Release);
    });
    if indexer.is_err() {
        cache.indexing.store(false, Ordering::Release);
    }
}

/// Gives a print to each file that has none. Whatever fails only leaves a file to be read.
pub(super) fn index(view: &View, start: &RelPath, include_ignored: bool) {
    let full = &Cancel::default();
    let visitor = || {
        let (mut printer, mut buffer) = (Printer::new(), Vec::new());
        move |batch: &Batch| {
            let folder = batch.folder;
            let marks = folder.listing.guard_kinds(&folder.path, &view.guards);
            for (at, entry) in batch.entries().filter(|_| folder.listing.keeps_prints()) {
                if entry.kind == Kind::File
                    && matches!(marks[at], GuardKind::Unguarded | GuardKind::Control)
                    && lock(&entry.print).is_none()
                {
                    let print = print(view, folder, entry, &mut printer, &mut buffer);
                    *lock(&entry.print) = print.unwrap_or_default();
                }
            }
            if view.workspace.prints.left() < FULL_BYTES / 2 {
                full.set();
            }
            None
        }
    };
    let walk = Walk {
        reader: &view.workspace.tree.reader,
        start,
        include_ignored,
        enter: &|_| true,
        batch: 64,
        cancel: full,
    };
    let _ = walk.run(visitor, |()| ControlFlow::Continue(()));
}

fn print(
    view: &View,
    folder: &WalkedFolder,
    entry: &ListedEntry,
    printer: &mut Printer,
    buffer: &mut Vec<u8>,
) -> io::Result<Option<Box<Print>>> {
    let cache = &view.workspace;
    let quiet_since = SystemTime::now() - cache.quiet;
    let file =
        tree::open_file(folder.handle(&view.workspace.tree.reader)?, folder.listing.name(entry))?;
    let status = tree::status_of(&file)?;
    if status.kind != Kind::File || !status.stamp.is_reliable(quiet_since) {
        return Ok(None);
    }
    let text = Text::of(file, status.stamp.size, buffer, &|| false)?;
    if text.as_ref().is_some_and(|text| text.2) {
        return Ok(None);
    }
    Print::of(status.stamp, text.map(|(text, ..)| text), printer, &cache.prints)
}
