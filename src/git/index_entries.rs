//! The entries of an index, kept as the bytes that git wrote.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::base::limits::MIB;
use crate::base::{Code, Result, ToolError};
use crate::git_change::IndexEntry;
use crate::sys::tree::FileStamp;
use crate::workspace::{RawIndexEntry, read_index};

/// For the file, and again for its names, which version 4 compresses.
const MOST_BYTES: usize = 512 * MIB;
const HEADER_BYTES: usize = 12;
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const SPARSE_FOLDER: u32 = 0o040_000;
const GITLINK: u32 = 0o160_000;

/// In the order of path and then stage.
#[derive(Default)]
pub(super) struct IndexEntries {
    /// The entries as version 3 writes them. For that version and the one before, it is the file.
    bytes: Arc<Vec<u8>>,
    places: Vec<RowPlace>,
    id_bytes: usize,
    /// The paths of the submodules, in order.
    pub gitlinks: Vec<Vec<u8>>,
}

struct RowPlace {
    start: u32,
    path: Range<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct IndexRow<'a> {
    pub path: &'a [u8],
    /// All that comes before the path: the `stat` data, the id and the flags.
    details: &'a [u8],
    id_bytes: usize,
}

impl<'a> IndexRow<'a> {
    /// ctime and mtime, each in seconds and nanoseconds; device, inode, mode, user, group and size.
    pub(super) fn stat(self) -> [u32; 10] {
        let words = self.details.as_chunks().0;
        std::array::from_fn(|at| u32::from_be_bytes(words[at]))
    }

    pub(super) fn id(self) -> &'a [u8] {
        &self.details[STAT_BYTES..][..self.id_bytes]
    }

    /// The stage and the three marks, which is all that is not derived from the rest.
    pub(super) fn flags(self) -> u32 {
        let words = self.details[STAT_BYTES + self.id_bytes..].as_chunks().0;
        let word = |at: usize| words.get(at).map_or(0, |&word| u32::from(u16::from_be_bytes(word)));
        (word(0) & 0xb000) << 16 | word(1) & 0x6000
    }

    /// Whether it stands for a plain file that had this stamp when git read it.
    pub(super) fn is_of_file_with(self, stamp: &FileStamp) -> bool {
        let [changed, changed_nanos, modified, modified_nanos, _, inode, mode, _, _, size] =
            self.stat();
        let time = |seconds: u32, nanos| Duration::new(seconds.into(), nanos);
        self.flags() == 0
            && mode & 0o170_000 == 0o100_000
            && stamp.size == u64::from(size)
            && stamp.identity.1 as u32 == inode
            && stamp.modified() == time(modified, modified_nanos)
            && stamp.changed() == time(changed, changed_nanos)
    }

    /// The size of the plain file that git last saw with this content, if it has seen one.
    pub(super) fn size_on_disk(self) -> Option<u64> {
        let [_, _, modified, _, _, _, mode, _, _, size] = self.stat();
        (self.flags() == 0 && mode & 0o170_000 == 0o100_000 && modified != 0).then(|| size.into())
    }

    pub(super) fn entry(self) -> IndexEntry {
        let flags = self.flags();
        IndexEntry {
            mode: self.stat()[6],
            id: hex::encode(self.id()),
            stage: (flags >> 28 & 3) as u8,
            assume_unchanged: flags & 1 << 31 != 0,
            skip_worktree: flags & 0x4000 != 0,
            intent_to_add: flags & 0x2000 != 0,
        }
    }
}

impl IndexEntries {
    /// `None` for a split or sparse index, which does not list every file itself. No bytes stand
    /// for no index.
    pub(super) fn parse(file: &Arc<Vec<u8>>, is_sha256: bool) -> Result<Option<Self>> {
        let id_bytes = if is_sha256 { 32 } else { 20 };
        let mut entries = Self { bytes: file.clone(), id_bytes, ..Self::default() };
        if file.is_empty() {
            return Ok(Some(entries));
        }
        let mut expanded = Some(vec![0; HEADER_BYTES]).filter(|_| file.get(7) == Some(&4));
        let (mut end, mut is_sparse) = (HEADER_BYTES, false);
        let shared = read_index(Cursor::new(&file[..]), id_bytes, |record| {
            let RawIndexEntry { path, stat, id, flags, more_flags } = record;
            let flag_bytes = if flags & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
            let (start, path_start) = (end, end + STAT_BYTES + id_bytes + flag_bytes);
            end += padded(path_start + path.len() - start);
            if end > MOST_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            if let Some(expanded) = &mut expanded {
                let flags = [flags, more_flags].map(u16::to_be_bytes);
                for part in [stat, id, &flags.as_flattened()[..flag_bytes], path] {
                    expanded.extend_from_slice(part);
                }
                expanded.resize(end, 0);
            }
            match u32::from_be_bytes(stat.as_chunks().0[6]) {
                SPARSE_FOLDER => is_sparse = true,
                GITLINK if flags & 0x3000 == 0 => entries.gitlinks.push(path.to_vec()),
                _ => {}
            }
            let path = path_start as u32..(path_start + path.len()) as u32;
            entries.places.push(RowPlace { start: start as u32, path });
            Ok(())
        });
        if shared.map_err(|_| damaged())?.is_some() || is_sparse {
            return Ok(None);
        }
        if let Some(expanded) = expanded {
            entries.bytes = expanded.into();
        }
        let is_in_order = entries.rows().is_sorted_by(|a, b| {
            a.path.cmp(b.path).then_with(|| a.entry().stage.cmp(&b.entry().stage)).is_lt()
        });
        if is_in_order { Ok(Some(entries)) } else { Err(damaged()) }
    }

    pub(super) fn count(&self) -> usize {
        self.places.len()
    }

    pub(super) fn row(&self, position: usize) -> IndexRow<'_> {
        self.row_at(&self.places[position])
    }

    fn row_at(&self, RowPlace { start, path }: &RowPlace) -> IndexRow<'_> {
        let row = &self.bytes[*start as usize..path.end as usize];
        let (details, path) = row.split_at((path.start - start) as usize);
        IndexRow { path, details, id_bytes: self.id_bytes }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = IndexRow<'_>> {
        self.places.iter().map(|place| self.row_at(place))
    }

    /// The positions of the stages of `path`.
    pub(super) fn positions_at(&self, path: &[u8]) -> Range<usize> {
        let start = self.first_from(path);
        start..start + (start..self.count()).take_while(|&at| self.row(at).path == path).count()
    }

    /// The positions of all that `folder` holds. Its path has no last slash.
    pub(super) fn positions_beneath(&self, folder: &[u8]) -> Range<usize> {
        let first_after = |byte: u8| self.first_from(&[folder, &[byte]].concat());
        first_after(b'/')..first_after(b'/' + 1)
    }

    fn first_from(&self, path: &[u8]) -> usize {
        self.places.partition_point(|place| self.row_at(place).path < path)
    }

    /// The paths with an entry that differs in `other`, if only in its `stat` data. A path with
    /// several stages may come more than once.
    pub(super) fn paths_differing_in<'a>(&'a self, other: &'a Self) -> Vec<&'a [u8]> {
        let (mut old, mut new, mut paths) =
            (self.rows().peekable(), other.rows().peekable(), vec![]);
        loop {
            let differing = match (old.peek(), new.peek()) {
                (None, None) => return paths,
                (Some(a), Some(b)) if a.path == b.path => {
                    let is_same = a.details == b.details;
                    old.next();
                    new.next().filter(|_| !is_same)
                }
                (Some(a), Some(b)) if b.path < a.path => new.next(),
                (Some(_), _) => old.next(),
                (None, Some(_)) => new.next(),
            };
            paths.extend(differing.map(|row| row.path));
        }
    }

    /// An index file with only the entries at `positions`, which are in order. git does not check
    /// the checksum of an index that it reads, so that is left as zeros.
    pub(super) fn file_of(&self, positions: &[usize]) -> Vec<u8> {
        let mut file =
            [*b"DIRC", 3_u32.to_be_bytes(), (positions.len() as u32).to_be_bytes()].concat();
        for IndexRow { path, details, .. } in positions.iter().map(|&position| self.row(position)) {
            let end = file.len() + padded(details.len() + path.len());
            file.extend_from_slice(details);
            file.extend_from_slice(path);
            file.resize(end, 0);
        }
        file.resize(file.len() + self.id_bytes, 0);
        file
    }
}

pub(super) fn damaged() -> ToolError {
    Code::GitFailed.error("git's index is damaged.")
}

/// An entry ends with one to eight zeros.
fn padded(length: usize) -> usize {
    (length + 1).next_multiple_of(8)
}

/// The bytes of the index file at `path`, or none if there is no such file.
pub(super) fn read_index_file(path: &Path) -> io::Result<Arc<Vec<u8>>> {
    let size = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Arc::default()),
        Ok(found) if !found.is_file() => return Err(io::ErrorKind::InvalidData.into()),
        found => found?.len(),
    };
    if size > MOST_BYTES as u64 {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    File::open(path)?.take(MOST_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
