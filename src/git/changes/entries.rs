//! The entries of an index, and how two indexes differ.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::Path;

use super::context::{GitContext, failed};
use super::scratch::ScratchGitDir;
use crate::base::limits::MIB;
use crate::base::{Code, Result};
use crate::git_change::{ByteString, IndexEntry, Move};
use crate::workspace::{IndexRecord, read_index};

/// For the file, and again for its names, which version 4 compresses.
const MOST_BYTES: usize = 512 * MIB;
const SPARSE_FOLDER: u32 = 0o040_000;

pub(super) type IndexMoves = BTreeMap<ByteString, Move<Vec<IndexEntry>>>;

/// In the order of path and then stage.
#[derive(Default)]
pub(super) struct IndexEntries(pub Vec<IndexRow>);

pub(super) struct IndexRow {
    pub path: Box<[u8]>,
    id: [u8; 32],
    id_bytes: u8,
    /// ctime and mtime, each in seconds and nanoseconds; device, inode, mode, user, group and size.
    pub stat: [u32; 10],
    /// The stage and the three marks, which is all that is not derived from the rest.
    pub flags: u32,
}

impl IndexRow {
    fn of(record: &IndexRecord) -> Self {
        let mut id = [0; 32];
        id[..record.id.len()].copy_from_slice(record.id);
        let words = record.stat.as_chunks().0;
        Self {
            path: record.path.into(),
            id,
            id_bytes: record.id.len() as u8,
            stat: std::array::from_fn(|at| u32::from_be_bytes(words[at])),
            flags: u32::from(record.flags & 0xb000) << 16 | u32::from(record.more_flags & 0x6000),
        }
    }

    fn meaning(&self) -> (u32, u32, &[u8; 32]) {
        (self.stat[6], self.flags, &self.id)
    }

    fn stage(&self) -> u8 {
        (self.flags >> 28 & 3) as u8
    }

    pub(super) fn entry(&self) -> IndexEntry {
        IndexEntry {
            mode: self.stat[6],
            id: hex::encode(&self.id[..self.id_bytes.into()]),
            stage: self.stage(),
            assume_unchanged: self.flags & 1 << 31 != 0,
            skip_worktree: self.flags & 0x4000 != 0,
            intent_to_add: self.flags & 0x2000 != 0,
        }
    }
}

impl IndexEntries {
    /// `None` for a split or sparse index, which does not list every file itself. No bytes stand
    /// for no index.
    fn parse(bytes: &[u8], is_sha256: bool) -> Result<Option<Self>> {
        if bytes.is_empty() {
            return Ok(Some(Self::default()));
        }
        let (mut rows, mut total) = (Vec::new(), 0);
        let shared = read_index(Cursor::new(bytes), if is_sha256 { 32 } else { 20 }, |record| {
            total += record.path.len();
            rows.push(IndexRow::of(&record));
            if total > MOST_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
        });
        let damaged = || Code::GitFailed.error("git's index is damaged.");
        if shared.map_err(|_| damaged())?.is_some()
            || rows.iter().any(|r| r.stat[6] == SPARSE_FOLDER)
        {
            return Ok(None);
        }
        if !rows.is_sorted_by(|a, b| (&a.path, a.stage()) < (&b.path, b.stage())) {
            return Err(damaged());
        }
        Ok(Some(Self(rows)))
    }

    /// For bytes that [`Self::read`] has given.
    pub(super) fn of_whole(bytes: &[u8], is_sha256: bool) -> Result<Self> {
        let partial = || Code::GitFailed.error("git's index does not list every file.");
        Self::parse(bytes, is_sha256)?.ok_or_else(partial)
    }

    /// The entries of the index at `path`, if there is one, and an index file that holds them all.
    /// `scratch` gives a git directory that has its shared parts and its trees.
    pub(super) fn read<S: std::borrow::Borrow<ScratchGitDir>>(
        context: &GitContext,
        path: &Path,
        is_sha256: bool,
        scratch: impl FnOnce() -> Result<S>,
    ) -> Result<(Self, Vec<u8>)> {
        let bytes = read_if_present(path).map_err(failed("read"))?;
        if let Some(entries) = Self::parse(&bytes, is_sha256)? {
            return Ok((entries, bytes));
        }
        let scratch = scratch()?;
        let scratch = scratch.borrow();
        scratch.write("index", bytes)?;
        scratch.git(["update-index", "--force-write-index"]).text(context.cancel)?;
        let bytes = fs::read(scratch.path().join("index")).map_err(failed("read"))?;
        Ok((Self::of_whole(&bytes, is_sha256)?, bytes))
    }

    pub(super) fn at(&self, path: &[u8]) -> Vec<IndexEntry> {
        let rows = &self.0[self.0.partition_point(|row| &*row.path < path)..];
        rows.iter().take_while(|row| &*row.path == path).map(IndexRow::entry).collect()
    }

    pub(super) fn moves_to(&self, after: &Self) -> IndexMoves {
        let mut moves = IndexMoves::new();
        let (mut old, mut new) = (self.0.iter().peekable(), after.0.iter().peekable());
        loop {
            let differing = match (old.peek(), new.peek()) {
                (None, None) => return moves,
                (Some(a), Some(b)) if a.path == b.path && a.meaning() == b.meaning() => {
                    old.next();
                    new.next();
                    continue;
                }
                (Some(a), Some(b)) if b.path < a.path => new.next(),
                (Some(_), _) => old.next(),
                (None, Some(_)) => new.next(),
            };
            if let Some(IndexRow { path, .. }) = differing {
                let entries = Move { before: self.at(path), after: after.at(path) };
                moves.insert(ByteString(path.to_vec()), entries);
            }
        }
    }
}

fn read_if_present(path: &Path) -> io::Result<Vec<u8>> {
    let size = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Ok(found) if !found.is_file() => return Err(io::ErrorKind::InvalidData.into()),
        found => found?.len(),
    };
    if size > MOST_BYTES as u64 {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    File::open(path)?.take(MOST_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
