//! What the workspace remembers between calls: a tree of directory listings, under a memory cap.
//!
//! A listing is used again only while its directory's stamp is unchanged and was settled when it
//! was read. Whatever is worked out from a listing hangs on it, and goes when it goes.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use cap_std::fs::Dir;

use super::Guards;
use super::digests::Digests;
use super::guard::Mark;
use super::ignore::{self, Rules};
use super::search::Print;
use crate::base::limits::MIB;
use crate::sys::files::FileStamp;
use crate::sys::tree::{self, Kind};

pub(super) struct Cache {
    pub root: Arc<Node>,
    pub listings: Budget,
    pub prints: Budget,
    pub digests: Digests,
    /// A search that had to read this many bytes of files with no print starts the indexer.
    pub worth_indexing: u64,
    /// How long a file must have been left alone to get a print or keep its hash. A write sets the file's times as
    /// it begins, so one may be under way even when the stamp is settled.
    pub quiet: Duration,
    pub indexing: AtomicBool,
    /// Whether the tree has proved too large to walk on the loop.
    pub large: AtomicBool,
}

impl Default for Cache {
    fn default() -> Self {
        Self {
            root: Arc::default(),
            listings: Budget::new(24 * MIB),
            prints: Budget::new(104 * MIB),
            digests: Digests::default(),
            worth_indexing: 32 * MIB as u64,
            quiet: Duration::from_secs(1),
            indexing: AtomicBool::new(false),
            large: AtomicBool::new(false),
        }
    }
}

/// Bytes that may still be kept.
pub(super) struct Budget(Arc<AtomicUsize>);

/// A part of a [`Budget`], given back on drop.
pub(super) struct Share(Budget, usize);

impl Budget {
    pub(super) fn new(bytes: usize) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub(super) fn left(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn take(&self, bytes: usize) -> Option<Share> {
        let take = |left: usize| left.checked_sub(bytes);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(Share(Self(self.0.clone()), bytes))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.0.fetch_add(self.1, Ordering::Relaxed);
    }
}

/// One directory, known by its path, whatever happens to be there now.
#[derive(Default)]
pub(super) struct Node {
    listing: Mutex<Option<Arc<Listing>>>,
    pub rules: Mutex<Option<Arc<Rules>>>,
}

impl Node {
    /// The present entries of the directory at `path`, and its handle if it had to be opened. A
    /// new listing is kept if `budget` has room for it.
    pub(super) fn list(
        &self,
        root: &Dir,
        path: &[u8],
        budget: Option<&Budget>,
    ) -> io::Result<(Arc<Listing>, Option<Dir>)> {
        // Held throughout, so that one walk cannot replace what another has just carried over.
        let mut kept = lock(&self.listing);
        if let Some(old) = &*kept
            && let Some(stamp) = old.stamp
            && tree::status_at(root, path).is_ok_and(|now| now.stamp == stamp)
        {
            return Ok((old.clone(), None));
        }
        let (mut listing, dir) = Listing::read(root, path, kept.as_deref())?;
        *kept = None;
        listing.share = budget.and_then(|budget| budget.take(listing.bytes()));
        let listing = Arc::new(listing);
        *kept = listing.is_kept().then(|| listing.clone());
        Ok((listing, Some(dir)))
    }
}

/// A directory's entries, in the order that their paths and the paths beneath them sort.
pub(super) struct Listing {
    /// `None` if a change might not show in it.
    stamp: Option<FileStamp>,
    has_change_times: bool,
    has_directories: bool,
    /// Its part of the budget; without one it lasts for a single call.
    share: Option<Share>,
    /// Which of [`ignore::SOURCES`] are here.
    pub sources: ignore::Present,
    keys: Vec<u8>,
    pub entries: Vec<Entry>,
    ignored: Memo<Rules, bool>,
    marks: Memo<Guards, Mark>,
}

pub(super) struct Entry {
    start: u32,
    length: u16,
    pub kind: Kind,
    /// Set for a directory.
    pub node: Option<Arc<Node>>,
    pub print: Mutex<Option<Box<Print>>>,
}

/// A value for each entry, and what it was worked out from.
type Memo<Basis, T> = Mutex<Option<(Arc<Basis>, Arc<[T]>)>>;

impl Listing {
    fn read(root: &Dir, path: &[u8], old: Option<&Self>) -> io::Result<(Self, Dir)> {
        let seen = SystemTime::now();
        let dir = tree::open_directory(root, path)?.into_std_file();
        let stamp = tree::status_of(&dir)?.stamp;
        let dir = Dir::from_std_file(dir);
        let (mut keys, mut places) = (Vec::new(), Vec::new());
        let mut sources = ignore::Present::default();
        tree::read_entries(&dir, |name, kind| {
            let Ok(start) = u32::try_from(keys.len()) else {
                return false;
            };
            sources.note(name);
            keys.extend_from_slice(name);
            keys.extend((kind == Kind::Directory).then_some(b'/'));
            places.push((start, (keys.len() - start as usize) as u16, kind));
            true
        })?;
        if u32::try_from(keys.len()).is_err() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        keys.shrink_to_fit();
        let key = |&(start, length, _): &(u32, u16, Kind)| &keys[start as usize..][..length.into()];
        places.sort_unstable_by(|a, b| key(a).cmp(key(b)));
        let entries = places.iter().map(|place @ &(start, length, kind)| {
            let before = old.and_then(|old| old.find(key(place)));
            let node = || before.and_then(|entry| entry.node.clone()).unwrap_or_default();
            let print = before.and_then(|entry| lock(&entry.print).take());
            Entry {
                start,
                length,
                kind,
                node: (kind == Kind::Directory).then(node),
                print: print.into(),
            }
        });
        let entries = entries.collect();
        let has_change_times = tree::has_change_times(&dir);
        let stamp = (has_change_times && stamp.is_reliable(seen)).then_some(stamp);
        let (ignored, marks) = Default::default();
        let has_directories = places.iter().any(|place| place.2 == Kind::Directory);
        Ok((
            Self {
                stamp,
                has_change_times,
                has_directories,
                share: None,
                sources,
                keys,
                entries,
                ignored,
                marks,
            },
            dir,
        ))
    }

    /// Whether a print made now would still be there for the next search, and could be trusted.
    pub(super) fn keeps_prints(&self) -> bool {
        self.has_change_times && self.is_kept()
    }

    /// Whether it has from one to `most` entries, and no directory among them.
    pub(super) fn is_leaf_within(&self, most: usize) -> bool {
        !self.has_directories && (1..=most).contains(&self.entries.len())
    }

    pub(super) fn is_kept(&self) -> bool {
        self.share.is_some()
    }

    /// An entry's name, with a slash after a directory's.
    pub(super) fn key(&self, entry: &Entry) -> &[u8] {
        &self.keys[entry.start as usize..][..entry.length.into()]
    }

    pub(super) fn name(&self, entry: &Entry) -> &[u8] {
        let key = self.key(entry);
        key.strip_suffix(b"/").unwrap_or(key)
    }

    pub(super) fn find(&self, key: &[u8]) -> Option<&Entry> {
        let at = self.entries.binary_search_by(|entry| self.key(entry).cmp(key)).ok()?;
        self.entries.get(at)
    }

    /// Which entries `rules` ignore. `folder` is this directory's path, with its last slash.
    pub(super) fn ignored(&self, folder: &[u8], rules: &Arc<Rules>) -> Arc<[bool]> {
        let decide = |path: &[u8], kind| rules.ignores(path, kind == Kind::Directory);
        self.recall(&self.ignored, rules, |a, b| std::ptr::eq(a, b), folder, decide)
    }

    /// What `guards` make of each entry.
    pub(super) fn marks(&self, folder: &[u8], guards: &Arc<Guards>) -> Arc<[Mark]> {
        let decide = |path: &[u8], kind| guards.mark(&String::from_utf8_lossy(path), kind);
        self.recall(&self.marks, guards, Guards::agrees_with, folder, decide)
    }

    fn recall<Basis, T>(
        &self,
        memo: &Memo<Basis, T>,
        basis: &Arc<Basis>,
        same: impl Fn(&Basis, &Basis) -> bool,
        folder: &[u8],
        decide: impl Fn(&[u8], Kind) -> T,
    ) -> Arc<[T]> {
        let mut memo = lock(memo);
        if let Some((_, values)) = memo.as_ref().filter(|(known, _)| same(known, basis)) {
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
        let each = size_of::<Entry>() + size_of::<bool>() + size_of::<Mark>();
        size_of::<Node>()
            + size_of::<Self>()
            + OVERHEAD
            + self.keys.len()
            + self.entries.len() * each
    }
}

/// Every value behind these locks is whole between statements, so a panic elsewhere spoils none.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
