//! Spares a search the files, and the whole folders, in which the index rules its pattern out.

use std::convert::Infallible;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use memchr::memmem;

use super::format::NO_PLACE;
use super::ngrams::{PIECE_BYTES, PIECE_OVERLAP};
use super::query::IndexQuery;
use super::segment::SegmentCandidates;
use super::store::{IndexStore, IndexedFile, OpenIndex};
use crate::state::StateRoot;
use crate::sys::tree::{FileStamp, Kind};
use crate::workspace::guards::{GuardKind, Guards};
use crate::workspace::text::fill;
use crate::workspace::tree::{Folder, ScannedTree, SecretIdentities, Selector};

/// The indexed files that may match one pattern.
pub(in crate::workspace) struct Candidates<'a> {
    index: Arc<OpenIndex>,
    query: &'a IndexQuery,
    segments: [SegmentCandidates; 2],
}

/// How the index covers one subtree. Files are numbered in path order, so a subtree's numbers lie
/// close together. Entries are given by position in the listing, less what is never searched.
#[derive(Default)]
struct Coverage {
    files: Vec<(u32, IndexedFile)>,
    subfolders: Vec<(u32, Arc<Coverage>)>,
    /// Also links and secret files, which a search counts whatever its pattern.
    unindexed: Vec<u32>,
    /// For each segment, a range that has all the subtree's numbers.
    numbers: [Option<RangeInclusive<u32>>; 2],
    holds_unindexed: bool,
}

impl<'a> Candidates<'a> {
    /// There are none without an index.
    pub(in crate::workspace) fn of(
        store: &IndexStore,
        state: &StateRoot,
        guards: &Guards,
        query: &'a IndexQuery,
        adds_not_utf8: bool,
    ) -> Option<Self> {
        let (index, segments) =
            store.query(state, guards.secrets_fingerprint(), query, adds_not_utf8)?;
        Some(Self { index, query, segments })
    }

    /// Whether the file with this stamp may match, or `None` if it is not indexed.
    pub(in crate::workspace) fn may_match(
        &self,
        stamp: &FileStamp,
        notified_at: Option<SystemTime>,
    ) -> Option<bool> {
        Some(self.has(self.index.find(stamp, notified_at)?))
    }

    /// Whether a large file cannot match after all. It reads only the pieces that the index has not
    /// ruled out, and looks for a text that every match holds. `file` is left at its start.
    pub(in crate::workspace) fn is_ruled_out_by_pieces(
        &self,
        (mut file, stamp): (&File, &FileStamp),
        notified_at: Option<SystemTime>,
        buffer: &mut Vec<u8>,
        abandoned: &dyn Fn() -> bool,
    ) -> io::Result<bool> {
        let is_worth_a_look = stamp.size > PIECE_BYTES as u64 && self.query.has_telling_texts();
        let Some(found) = is_worth_a_look.then(|| self.index.find(stamp, notified_at)).flatten()
        else {
            return Ok(false);
        };
        let all = &self.segments[usize::from(found.segment)].pieces;
        let from = &all[all.partition_point(|(file, _)| *file < found.number)..];
        let pieces = &from[..from.partition_point(|(file, _)| *file == found.number)];
        if pieces.last().is_none_or(|(_, piece)| *piece == NO_PLACE) {
            return Ok(false);
        }
        buffer.resize(buffer.len().max(PIECE_BYTES + PIECE_OVERLAP), 0);
        for &(_, piece) in pieces {
            file.seek(SeekFrom::Start(u64::from(piece) * PIECE_BYTES as u64))?;
            let length = fill(&mut file, &mut buffer[..PIECE_BYTES + PIECE_OVERLAP])?;
            buffer[..length].make_ascii_lowercase();
            let is_held = |text: &Vec<u8>| memmem::find(&buffer[..length], text).is_some();
            if abandoned() || self.query.required_texts.iter().any(is_held) {
                return file.rewind().map(|()| false);
            }
        }
        file.rewind().map(|()| true)
    }

    fn has(&self, file: IndexedFile) -> bool {
        self.segments[usize::from(file.segment)].files.contains(file.number)
    }

    fn has_any(&self, coverage: &Coverage) -> bool {
        let is_met = |(segment, range): (&SegmentCandidates, &Option<RangeInclusive<u32>>)| {
            range.as_ref().is_some_and(|range| segment.files.has_any_in(range))
        };
        coverage.holds_unindexed || self.segments.iter().zip(&coverage.numbers).any(is_met)
    }

    /// Gives the positions of a folder's entries that a search must look at. Ignored ones are not
    /// among them.
    pub(in crate::workspace) fn selector(
        &'a self,
        tree: &'a ScannedTree,
        link_targets: &'a SecretIdentities,
    ) -> Box<Selector<'a>> {
        let mut identities: Vec<_> = link_targets.keys().collect();
        identities.sort();
        let mut basis = DefaultHasher::new();
        (tree.basis, self.index.id, identities).hash(&mut basis);
        let surveyor = Surveyor {
            index: &self.index,
            guards: &tree.guards,
            link_targets,
            basis: basis.finish(),
        };
        Box::new(move |folder| {
            let coverage = surveyor.coverage(folder);
            let files = coverage.files.iter().filter(|(_, file)| self.has(*file));
            let subfolders = coverage.subfolders.iter().filter(|(_, inner)| self.has_any(inner));
            let positions = files.map(|(at, _)| at).chain(subfolders.map(|(at, _)| at));
            let mut positions: Vec<_> =
                positions.chain(&coverage.unindexed).map(|&at| at as usize).collect();
            positions.sort();
            positions
        })
    }
}

struct Surveyor<'a> {
    index: &'a OpenIndex,
    guards: &'a Arc<Guards>,
    link_targets: &'a SecretIdentities,
    basis: u64,
}

impl Surveyor<'_> {
    fn coverage(&self, folder: &Folder) -> Arc<Coverage> {
        let Ok(coverage) = folder.memoized(self.basis, || {
            let mut coverage = Coverage::default();
            let kinds = folder.listing.guard_kinds(&folder.path, self.guards);
            for position in folder.searched_positions() {
                if let Some(subfolder) = folder.subfolder_at(position) {
                    coverage.add_subfolder(position, self.coverage(subfolder));
                } else if kinds[position] != GuardKind::Git {
                    let is_secret = kinds[position] == GuardKind::Secret;
                    coverage.add_file(position, self.find(folder, position).filter(|_| !is_secret));
                }
            }
            coverage.holds_unindexed |= folder.status.is_none();
            coverage.files.shrink_to_fit();
            Ok::<_, Infallible>(coverage)
        });
        coverage
    }

    fn find(&self, folder: &Folder, position: usize) -> Option<IndexedFile> {
        let file = folder.current_file_at(position)?;
        let status = &file.status;
        let may_be_secret =
            status.hard_linked || self.link_targets.contains_key(&status.stamp.identity);
        let found = self.index.find(&status.stamp, file.notified_at);
        found.filter(|_| status.kind == Kind::File && !may_be_secret)
    }
}

impl Coverage {
    fn add_file(&mut self, position: usize, indexed: Option<IndexedFile>) {
        if let Some(file) = indexed {
            self.widen(file.segment.into(), file.number..=file.number);
            self.files.push((position as u32, file));
        } else {
            self.holds_unindexed = true;
            self.unindexed.push(position as u32);
        }
    }

    fn add_subfolder(&mut self, position: usize, inner: Arc<Self>) {
        self.holds_unindexed |= inner.holds_unindexed;
        for (segment, range) in inner.numbers.iter().enumerate() {
            if let Some(range) = range {
                self.widen(segment, range.clone());
            }
        }
        self.subfolders.push((position as u32, inner));
    }

    fn widen(&mut self, segment: usize, by: RangeInclusive<u32>) {
        let range = self.numbers[segment].get_or_insert(by.clone());
        *range = *range.start().min(by.start())..=*range.end().max(by.end());
    }
}
