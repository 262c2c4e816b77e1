//! Spares a search the files, and the whole folders, in which the index rules its pattern out.

use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use super::query::NgramQuery;
use super::store::{IndexStore, IndexedFile, OpenIndex};
use crate::state::StateRoot;
use crate::sys::files::FileStamp;
use crate::sys::tree::Kind;
use crate::workspace::guards::{GuardKind, Guards};
use crate::workspace::tree::{Folder, ScannedTree, SecretIdentities};

/// The indexed files that may match one pattern.
pub(in crate::workspace) struct Candidates {
    index: Arc<OpenIndex>,
    /// For each segment, in order.
    numbers: [Vec<u32>; 2],
}

/// How the index covers one subtree. Files are numbered in path order, so a subtree's numbers lie
/// close together.
#[derive(Default)]
struct Coverage {
    /// By position in the listing, less what is never searched.
    entries: Vec<(u32, EntryCoverage)>,
    /// For each segment, a range that has all the subtree's numbers.
    numbers: [Option<RangeInclusive<u32>>; 2],
    has_unindexed: bool,
}

enum EntryCoverage {
    /// Also a link or a secret file, which a search counts whatever its pattern.
    Unindexed,
    File(IndexedFile),
    Folder(Arc<Coverage>),
}

impl Candidates {
    /// There are none without an index.
    pub(in crate::workspace) fn of(
        store: &IndexStore,
        state: &StateRoot,
        guards: &Guards,
        query: &NgramQuery,
        adds_not_utf8: bool,
    ) -> Option<Self> {
        let (index, numbers) =
            store.query(state, guards.secrets_fingerprint(), query, adds_not_utf8)?;
        Some(Self { index, numbers })
    }

    /// Whether the file with this stamp may match, or `None` if it is not indexed.
    pub(in crate::workspace) fn may_match(
        &self,
        stamp: &FileStamp,
        notified_at: Option<SystemTime>,
    ) -> Option<bool> {
        Some(self.has(self.index.find(stamp, notified_at)?))
    }

    fn has(&self, file: IndexedFile) -> bool {
        self.numbers[usize::from(file.segment)].binary_search(&file.number).is_ok()
    }

    fn has_any(&self, coverage: &Coverage) -> bool {
        let is_met = |(numbers, range): (&Vec<u32>, &Option<RangeInclusive<u32>>)| {
            range.as_ref().is_some_and(|range| {
                let first = numbers.partition_point(|number| number < range.start());
                numbers.get(first).is_some_and(|number| range.contains(number))
            })
        };
        coverage.has_unindexed || self.numbers.iter().zip(&coverage.numbers).any(is_met)
    }

    /// Gives the positions of a folder's entries that a search must look at. Ignored ones are not
    /// among them.
    pub(in crate::workspace) fn selector<'a>(
        &'a self,
        tree: &'a ScannedTree,
        link_targets: &'a SecretIdentities,
    ) -> impl Fn(&Folder) -> Vec<usize> + Sync + 'a {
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
        move |folder| {
            let coverage = surveyor.coverage(folder);
            let selected = coverage.entries.iter().filter(|(_, entry)| match entry {
                EntryCoverage::Unindexed => true,
                EntryCoverage::File(file) => self.has(*file),
                EntryCoverage::Folder(inner) => self.has_any(inner),
            });
            selected.map(|(position, _)| *position as usize).collect()
        }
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
            let mut coverage =
                Coverage { has_unindexed: folder.status.is_none(), ..Coverage::default() };
            let kinds = folder.listing.guard_kinds(&folder.path, self.guards);
            for position in folder.searched_positions() {
                let entry = match folder.subfolder_at(position) {
                    Some(subfolder) => EntryCoverage::Folder(self.coverage(subfolder)),
                    None if kinds[position] == GuardKind::Git => continue,
                    None if kinds[position] == GuardKind::Secret => EntryCoverage::Unindexed,
                    None => self.file_coverage(folder, position),
                };
                coverage.add(position, entry);
            }
            coverage.entries.shrink_to_fit();
            Ok::<_, Infallible>(coverage)
        });
        coverage
    }

    fn file_coverage(&self, folder: &Folder, position: usize) -> EntryCoverage {
        let indexed = folder.file_at(position).and_then(|file| {
            let status = &file.status;
            let may_be_secret =
                status.hard_linked || self.link_targets.contains_key(&status.stamp.identity);
            let found = self.index.find(&status.stamp, file.notified_at);
            found.filter(|_| status.kind == Kind::File && !may_be_secret)
        });
        indexed.map_or(EntryCoverage::Unindexed, EntryCoverage::File)
    }
}

impl Coverage {
    fn add(&mut self, position: usize, entry: EntryCoverage) {
        match &entry {
            EntryCoverage::Unindexed => self.has_unindexed = true,
            EntryCoverage::File(file) => self.widen(file.segment.into(), file.number..=file.number),
            EntryCoverage::Folder(inner) => {
                self.has_unindexed |= inner.has_unindexed;
                for (segment, range) in inner.numbers.iter().enumerate() {
                    if let Some(range) = range {
                        self.widen(segment, range.clone());
                    }
                }
            }
        }
        self.entries.push((position as u32, entry));
    }

    fn widen(&mut self, segment: usize, by: RangeInclusive<u32>) {
        let range = self.numbers[segment].get_or_insert(by.clone());
        *range = *range.start().min(by.start())..=*range.end().max(by.end());
    }
}
