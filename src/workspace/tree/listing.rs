//! Directory listings, kept between calls under a memory cap.
//!
//! A listing is used again only while its directory's stamp proves it unchanged. Whatever is worked
//! out from a listing hangs on it, and goes when it goes.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use cap_std::fs::Dir;
use memchr::memmem::Finder;

use crate::base::lock;
use crate::sys::tree::{self, FileStamp, Kind, StampCheck};
use crate::workspace::guards::{GuardKind, Guards};
use crate::workspace::ignore::{IgnoreRules, RuleFiles, RuleSet};

/// Bytes that may still be kept.
pub(in crate::workspace) struct MemoryBudget(Arc<AtomicUsize>);

/// A part of a [`MemoryBudget`], given back on drop.
pub(in crate::workspace) struct BudgetShare(MemoryBudget, usize);

impl MemoryBudget {
    pub(in crate::workspace) fn new(bytes: usize) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub(in crate::workspace) fn take(&self, bytes: usize) -> Option<BudgetShare> {
        let take = |left: usize| left.checked_sub(bytes);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(BudgetShare(Self(self.0.clone()), bytes))
    }
}

impl Drop for BudgetShare {
    fn drop(&mut self) {
        self.0.0.fetch_add(self.1, Ordering::Relaxed);
    }
}

/// One directory, known by its path, whatever happens to be there now.
#[derive(Default)]
pub(in crate::workspace) struct CachedFolder {
    listing: Mutex<Option<Arc<Listing>>>,
    pub rules: Mutex<Option<Arc<IgnoreRules>>>,
}

impl CachedFolder {
    /// The present entries of the directory at `path`, and its handle if it had to be opened. A
    /// new listing is kept if `budget` has room for it.
    pub(in crate::workspace) fn list(
        &self,
        root: &Dir,
        path: &[u8],
        budget: Option<&MemoryBudget>,
        most_entries: usize,
    ) -> io::Result<(Arc<Listing>, Option<Dir>)> {
        // Held throughout, so that one walk cannot replace what another has just carried over.
        let mut kept = lock(&self.listing);
        if let Some(old) = &*kept
            && let Some(stamp) = old.stamp
            && tree::status_at(root, path).is_ok_and(|now| now.stamp == stamp)
        {
            let fits = old.entries.len() <= most_entries;
            return if fits {
                Ok((old.clone(), None))
            } else {
                Err(io::ErrorKind::FileTooLarge.into())
            };
        }
        let (mut listing, dir) = Listing::read(root, path, kept.as_deref(), most_entries)?;
        *kept = None;
        listing.share = budget.and_then(|budget| budget.take(listing.bytes()));
        let listing = Arc::new(listing);
        *kept = Some(listing.clone()).filter(|listing| listing.is_kept());
        Ok((listing, Some(dir)))
    }
}

/// A directory's entries, in the order that their paths and the paths beneath them sort.
#[derive(Default)]
pub(in crate::workspace) struct Listing {
    /// `None` if a change might not show in it.
    stamp: Option<FileStamp>,
    pub has_change_times: bool,
    has_directories: bool,
    /// Its part of the budget; without one it lasts for a single call.
    share: Option<BudgetShare>,
    /// Which of the names that bring ignore rules are here.
    pub sources: RuleFiles,
    /// End to end, in the order of the entries.
    keys: Vec<u8>,
    pub entries: Vec<ListedEntry>,
    ignored: Memo<IgnoreRules, bool>,
    guard_kinds: Memo<Guards, GuardKind>,
}

pub(in crate::workspace) struct ListedEntry {
    start: u32,
    length: u16,
    pub kind: Kind,
    /// Set for a directory.
    pub cached: Option<Arc<CachedFolder>>,
}

/// A value for each entry, and what it was worked out from.
type Memo<Basis, T> = Mutex<Option<(Arc<Basis>, Arc<[T]>)>>;

impl Listing {
    fn read(
        root: &Dir,
        path: &[u8],
        old: Option<&Self>,
        most_entries: usize,
    ) -> io::Result<(Self, Dir)> {
        let check = StampCheck::begin();
        let dir = tree::open_directory(root, path)?.into_std_file();
        let stamp = tree::status_of(&dir)?.stamp;
        let dir = Dir::from_std_file(dir);
        let (mut keys, mut places) = (Vec::new(), Vec::new());
        let mut sources = RuleFiles::default();
        tree::read_entries(&dir, |name, kind| {
            let Ok(start) = u32::try_from(keys.len()) else {
                return false;
            };
            sources.note(name);
            keys.extend_from_slice(name);
            if kind == Kind::Directory {
                keys.push(b'/');
            }
            places.push((start, (keys.len() - start as usize) as u16, kind));
            places.len() <= most_entries
        })?;
        if places.len() > most_entries || u32::try_from(keys.len()).is_err() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let key = |&(start, length, _): &(u32, u16, Kind)| &keys[start as usize..][..length.into()];
        places.sort_unstable_by(|a, b| key(a).cmp(key(b)));
        let mut sorted_keys = Vec::with_capacity(keys.len());
        let entries = places.iter().map(|place @ &(_, length, kind)| {
            let start = sorted_keys.len() as u32;
            sorted_keys.extend_from_slice(key(place));
            let mut cached = None;
            if kind == Kind::Directory {
                let before = old.and_then(|old| old.find(key(place))?.cached.clone());
                cached = Some(before.unwrap_or_default());
            }
            ListedEntry { start, length, kind, cached }
        });
        let entries = entries.collect();
        let has_change_times = tree::has_change_times(&dir);
        let stamp = check.trusted(stamp).filter(|_| has_change_times);
        let (ignored, guard_kinds) = Default::default();
        let has_directories = places.iter().any(|place| place.2 == Kind::Directory);
        Ok((
            Self {
                stamp,
                has_change_times,
                has_directories,
                share: None,
                sources,
                keys: sorted_keys,
                entries,
                ignored,
                guard_kinds,
            },
            dir,
        ))
    }

    /// Whether a directory with this stamp is certain to hold just these entries.
    pub(super) fn is_current_at(&self, stamp: &FileStamp) -> bool {
        self.stamp.as_ref() == Some(stamp)
    }

    pub(super) fn has_directories(&self) -> bool {
        self.has_directories
    }

    /// All the entries' keys, end to end.
    pub(in crate::workspace) fn joined_names(&self) -> &[u8] {
        &self.keys
    }

    /// The positions of the entries whose names may hold what `finder` looks for.
    pub(in crate::workspace) fn positions_holding(
        &self,
        finder: &Finder,
    ) -> impl Iterator<Item = usize> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let from = self.entries.get(next)?.start as usize;
            let found = from + finder.find(&self.keys[from..])?;
            next += self.entries[next..].partition_point(|entry| entry.start as usize <= found);
            Some(next - 1)
        })
    }

    pub(in crate::workspace) fn is_kept(&self) -> bool {
        self.share.is_some()
    }

    /// An entry's name, with a slash after a directory's.
    pub(in crate::workspace) fn key(&self, entry: &ListedEntry) -> &[u8] {
        &self.keys[entry.start as usize..][..entry.length.into()]
    }

    pub(in crate::workspace) fn name(&self, entry: &ListedEntry) -> &[u8] {
        let key = self.key(entry);
        key.strip_suffix(b"/").unwrap_or(key)
    }

    pub(in crate::workspace) fn find(&self, key: &[u8]) -> Option<&ListedEntry> {
        self.entries.get(self.position(key)?)
    }

    pub(in crate::workspace) fn position(&self, key: &[u8]) -> Option<usize> {
        self.entries.binary_search_by(|entry| self.key(entry).cmp(key)).ok()
    }

    pub(in crate::workspace) fn names(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.entries.iter().map(|entry| self.name(entry))
    }

    pub(super) fn has_same_entries(&self, other: &Self) -> bool {
        let shape = |entry: &ListedEntry| (entry.length, entry.kind);
        std::ptr::eq(self, other)
            || self.keys == other.keys
                && self.entries.iter().map(shape).eq(other.entries.iter().map(shape))
    }

    /// Which entries `rules` ignore. `folder` is this directory's path, with its last slash.
    pub(in crate::workspace) fn ignored(
        &self,
        folder: &[u8],
        rules: &Arc<IgnoreRules>,
    ) -> Arc<[bool]> {
        let decide =
            |path: &[u8], kind| rules.ignores(path, kind == Kind::Directory, RuleSet::Search);
        self.recall(&self.ignored, rules, folder, decide)
    }

    /// What `guards` make of each entry.
    pub(in crate::workspace) fn guard_kinds(
        &self,
        folder: &[u8],
        guards: &Arc<Guards>,
    ) -> Arc<[GuardKind]> {
        let decide = |path: &[u8], kind| guards.kind_of(&String::from_utf8_lossy(path), kind);
        self.recall(&self.guard_kinds, guards, folder, decide)
    }

    fn recall<Basis, T>(
        &self,
        memo: &Memo<Basis, T>,
        basis: &Arc<Basis>,
        folder: &[u8],
        decide: impl Fn(&[u8], Kind) -> T,
    ) -> Arc<[T]> {
        let mut memo = lock(memo);
        if let Some((_, values)) = memo.as_ref().filter(|(known, _)| Arc::ptr_eq(known, basis)) {
            return values.clone();
        }
        let mut path = folder.to_vec();
        let values = self.entries.iter().map(|entry| {
            path.truncate(folder.len());
            path.extend_from_slice(self.name(entry));
            decide(&path, entry.kind)
        });
        memo.insert((basis.clone(), values.collect())).1.clone()
    }

    fn bytes(&self) -> usize {
        /// The allocator's and the reference counts' part in a directory's six allocations.
        const OVERHEAD: usize = 160;
        let each = size_of::<ListedEntry>() + size_of::<bool>() + size_of::<GuardKind>();
        size_of::<CachedFolder>()
            + size_of::<Self>()
            + OVERHEAD
            + self.keys.len()
            + self.entries.len() * each
    }
}
