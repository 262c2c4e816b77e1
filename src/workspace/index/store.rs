//! The index's files in the state root, which all servers of a workspace share.
//!
//! There are two segments at most: `base`, and `recent` for the files that have changed since.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use super::query::IndexQuery;
use super::segment::{IndexSegment, SegmentCandidates};
use crate::base::{Result, lock};
use crate::config::Retention;
use crate::state::StateRoot;
use crate::sys::tree::FileStamp;

pub(super) const SEGMENTS: [&str; 2] = ["index/base", "index/recent"];
pub(super) const UNFINISHED: &str = "index/unfinished";

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub(in crate::workspace) struct IndexStore(Mutex<Option<Arc<OpenIndex>>>);

/// The segments as they were at one moment.
pub(super) struct OpenIndex {
    pub id: u64,
    guards: u64,
    stamps: [Option<FileStamp>; 2],
    pub segments: [Option<Arc<IndexSegment>>; 2],
}

/// Which segment has a file, and its number there.
#[derive(Clone, Copy)]
pub(super) struct IndexedFile {
    pub segment: u8,
    pub number: u32,
}

impl OpenIndex {
    pub(super) fn find(
        &self,
        stamp: &FileStamp,
        notified_at: Option<SystemTime>,
    ) -> Option<IndexedFile> {
        self.segments.iter().zip(0..).find_map(|(found, segment)| {
            Some(IndexedFile { segment, number: found.as_ref()?.file_number(stamp, notified_at)? })
        })
    }
}

impl IndexStore {
    /// The segments that are on disk now and were made under these `guards`.
    pub(super) fn open(&self, state: &StateRoot, guards: u64) -> Arc<OpenIndex> {
        let stamps = SEGMENTS.map(|name| state.stamp(name));
        let mut latest = lock(&self.0);
        let known = latest.as_ref().filter(|known| known.guards == guards);
        if let Some(known) = known.filter(|known| known.stamps == stamps) {
            return known.clone();
        }
        let segments = [0, 1].map(|at| match known {
            Some(known) if known.stamps[at] == stamps[at] => known.segments[at].clone(),
            _ => IndexSegment::open(&state.open(SEGMENTS[at]).ok()??, guards).map(Arc::new),
        });
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        latest.insert(Arc::new(OpenIndex { id, guards, stamps, segments })).clone()
    }

    /// The index, with each segment's files that may match. A damaged index is removed, so that it
    /// is built again.
    pub(super) fn query(
        &self,
        state: &StateRoot,
        guards: u64,
        query: &IndexQuery,
        adds_not_utf8: bool,
    ) -> Option<(Arc<OpenIndex>, [SegmentCandidates; 2])> {
        let index = self.open(state, guards);
        index.segments[0].as_ref()?;
        let candidates = index.segments.each_ref().map(|segment| match segment {
            Some(segment) => segment.candidates(query, adds_not_utf8),
            None => Some(SegmentCandidates::default()),
        });
        let [Some(base), Some(recent)] = candidates else {
            // If this fails, the next search finds the damage again.
            let _ = SEGMENTS.map(|name| state.remove(name));
            return None;
        };
        Some((index, [base, recent]))
    }
}

/// The most that the segments may take together.
pub(in crate::workspace) fn max_index_bytes(retention: &Retention) -> u64 {
    retention.max_bytes.map_or(u64::MAX, |most| most / 2)
}

/// Removes an index that is larger than `retention` allows, or that has any part written longer
/// ago. Searches that need one build it again.
pub(crate) fn prune_index(state: &StateRoot, retention: &Retention) -> Result<()> {
    let age = |file: FileStamp| (UNIX_EPOCH + file.modified()).elapsed().unwrap_or_default();
    let is_old = |file| retention.max_age.is_some_and(|most| age(file) > most);
    let segments = SEGMENTS.map(|name| state.stamp(name));
    let bytes: u64 = segments.iter().flatten().map(|segment| segment.size).sum();
    if bytes > max_index_bytes(retention) || segments.into_iter().flatten().any(is_old) {
        SEGMENTS.into_iter().try_for_each(|name| state.remove(name))?;
    }
    if state.stamp(UNFINISHED).is_some_and(is_old) { state.remove(UNFINISHED) } else { Ok(()) }
}
