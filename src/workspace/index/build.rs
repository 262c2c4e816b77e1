//! Writes a segment for the files that a search from the root would read.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use encoding_rs::UTF_8;

use super::format::{NO_PLACE, key_of};
use super::ngrams::filter_text;
use super::store::{IndexStore, SEGMENTS, UNFINISHED};
use super::writer::{FileFilter, SegmentWriter};
use crate::base::{Result, ToolError, lock};
use crate::state::StateRoot;
use crate::sys::tree::{self, Kind, StampCheck};
use crate::workspace::contents::{Contents, Utf8Check};
use crate::workspace::guards::GuardKind;
use crate::workspace::root::Root;
use crate::workspace::tree::{FileState, Folder, ScannedTree, THREADS};

const LOCK: &str = "index/lock";
/// Opening a file costs about as much as reading this many bytes.
const OPENING_BYTES: u64 = 8 << 10;

/// What it costs to search a file of this size, in bytes.
pub(in crate::workspace) fn reading_cost(size: u64) -> u64 {
    size + OPENING_BYTES
}

pub(in crate::workspace) struct IndexBuild<'a> {
    pub store: &'a IndexStore,
    pub state: &'a StateRoot,
    pub root: &'a Root,
    pub tree: &'a ScannedTree,
    /// Whether a file is a secret one under another name.
    pub is_linked_secret: &'a (dyn Fn(&FileState) -> bool + Sync),
    /// How long a file must have been left alone.
    pub quiet: Duration,
    /// A tree that costs less to read gets no index.
    pub least_cost: u64,
    pub max_bytes: u64,
}

/// A file to index: its folder, its position there, and its state.
type Listed<'a> = (&'a Folder, usize, &'a FileState);

impl IndexBuild<'_> {
    /// Does nothing while another server builds. Returns whether there is room for more.
    pub(in crate::workspace) fn run(&self) -> Result<bool> {
        let (began, stamps) = (SystemTime::now(), StampCheck::begin_after(self.quiet));
        let mut all = Vec::new();
        self.list(&self.tree.root, stamps, &mut all);
        let cost = |files: &[Listed]| -> u64 {
            files.iter().map(|(_, _, file)| reading_cost(file.status.stamp.size)).sum()
        };
        if cost(&all) < self.least_cost {
            return Ok(true);
        }
        let Some(_lock) = self.state.try_lock(LOCK)? else {
            return Ok(true);
        };
        let guards = self.tree.guards.secrets_fingerprint();
        let index = self.store.open(self.state, guards);
        let place = |(_, _, file): &Listed| index.find(&file.status.stamp, file.notified_at);
        if index.segments[0].is_some() && all.iter().all(|file| place(file).is_some()) {
            return Ok(true);
        }
        let is_in_base = |file: &&Listed| place(file).is_some_and(|found| found.segment == 0);
        let changed: Vec<_> = all.iter().filter(|file| !is_in_base(file)).copied().collect();
        let base = index.segments[0].as_ref().filter(|_| cost(&changed) <= cost(&all) / 8);
        let (name, files) =
            if base.is_some() { (SEGMENTS[1], changed) } else { (SEGMENTS[0], all) };
        let room = self.max_bytes.saturating_sub(base.map_or(0, |base| base.bytes()));
        let writer = Mutex::new(SegmentWriter::new(self.state.create(UNFINISHED)?, room));
        let written = self.write(&files, &writer).and_then(|()| {
            let writer = writer.into_inner().map_err(|_| io::ErrorKind::Other)?;
            let has_room = !writer.is_full();
            writer.finish(guards, began).map(|()| has_room)
        });
        let has_room = written.map_err(|error| {
            let _ = self.state.remove(UNFINISHED);
            ToolError::io("Cannot write the search index", &error)
        })?;
        self.state.rename(UNFINISHED, name)?;
        if base.is_none() {
            self.state.remove(SEGMENTS[1])?;
        }
        Ok(has_room)
    }

    fn list<'a>(&self, folder: &'a Folder, stamps: StampCheck, files: &mut Vec<Listed<'a>>) {
        let kinds = folder.listing.guard_kinds(&folder.path, &self.tree.guards);
        for position in folder.searched_positions() {
            if let Some(subfolder) = folder.subfolder_at(position) {
                self.list(subfolder, stamps, files);
            } else if let Some(file) = folder.file_at(position)
                && file.status.kind == Kind::File
                && matches!(kinds[position], GuardKind::Unguarded | GuardKind::Control)
                && folder.listing.has_change_times
                && stamps.trusted(file.status.stamp).is_some()
                && !(self.is_linked_secret)(file)
            {
                files.push((folder, position, file));
            }
        }
    }

    /// Adds as many of `files` as there is room for.
    fn write(&self, files: &[Listed], writer: &Mutex<SegmentWriter>) -> io::Result<()> {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut buffer, mut piece_buffer) = (Vec::new(), Vec::new());
            while !lock(writer).is_full() {
                let number = next.fetch_add(1, Ordering::Relaxed);
                let Some(&file) = files.get(number) else { break };
                self.add(file, number as u32, writer, &mut buffer, &mut piece_buffer)?;
            }
            io::Result::Ok(())
        };
        std::thread::scope(|scope| {
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..*THREADS).filter_map(spawn).collect();
            helpers.into_iter().fold(work(), |so_far, helper| {
                so_far.and(helper.join().map_err(|_| io::ErrorKind::Other)?)
            })
        })
    }

    /// A file that cannot be read is only left out. An error is one of writing.
    fn add(
        &self,
        (folder, position, listed): Listed,
        number: u32,
        writer: &Mutex<SegmentWriter>,
        buffer: &mut Vec<u8>,
        piece_buffer: &mut Vec<u8>,
    ) -> io::Result<()> {
        let stamp = listed.status.stamp;
        let is_as_listed = |file: &_| tree::status_of(file).is_ok_and(|now| now.stamp == stamp);
        let opened = tree::open_file(&self.root.dir, &folder.path_at(position));
        let Some(file) = opened.ok().filter(is_as_listed) else {
            return Ok(());
        };
        let mut is_utf8 = true;
        match Contents::of(file, stamp.size, None, buffer, &|| false, &|| true) {
            Ok(Contents::Binary) => {}
            Ok(Contents::Text(text, format)) => {
                let is_as_stored = format.encoding == UTF_8 && format.bom == 0;
                let (mut text, mut written) = (Utf8Check::new(text), Ok(()));
                let read = filter_text(&mut text, piece_buffer, |piece, filter| {
                    let piece = piece.map(|piece| if is_as_stored { piece } else { NO_PLACE });
                    written = lock(writer).add_filter(FileFilter { file: number, piece, filter });
                    if written.is_ok() { Ok(()) } else { Err(io::ErrorKind::Other.into()) }
                });
                if read.is_err() {
                    return written;
                }
                is_utf8 = text.is_valid();
            }
            Ok(Contents::KeyFile | Contents::UnmarkedUtf16) | Err(_) => return Ok(()),
        }
        lock(writer).add_file(number, key_of(&stamp), is_utf8);
        Ok(())
    }
}
