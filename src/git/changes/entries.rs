//! Reads an index of any kind as one that lists every file, and says how two of those differ.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::context::{GitContext, failed};
use super::scratch::ScratchGitDir;
use crate::base::{Code, Result};
use crate::git::index_entries::{IndexEntries, read_index_file};
use crate::git_change::{ByteString, IndexEntry, Move};

pub(super) type IndexMoves = BTreeMap<ByteString, Move<Vec<IndexEntry>>>;

impl IndexEntries {
    /// For bytes that [`Self::read`] has given.
    pub(super) fn of_whole(bytes: &Arc<Vec<u8>>, is_sha256: bool) -> Result<Self> {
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
    ) -> Result<(Self, Arc<Vec<u8>>)> {
        let bytes = read_index_file(path).map_err(failed("read"))?;
        if let Some(entries) = Self::parse(&bytes, is_sha256)? {
            return Ok((entries, bytes));
        }
        let scratch = scratch()?;
        let scratch = scratch.borrow();
        scratch.write("index", &*bytes)?;
        scratch.git(["update-index", "--force-write-index"]).text(context.cancel)?;
        let bytes = read_index_file(&scratch.path().join("index")).map_err(failed("read"))?;
        Ok((Self::of_whole(&bytes, is_sha256)?, bytes))
    }

    pub(super) fn at(&self, path: &[u8]) -> Vec<IndexEntry> {
        self.positions_at(path).map(|position| self.row(position).entry()).collect()
    }

    pub(super) fn moves_to(&self, after: &Self) -> IndexMoves {
        let moves = self.paths_differing_in(after).into_iter().filter_map(|path| {
            let entries = Move { before: self.at(path), after: after.at(path) };
            entries.is_change().then(|| (ByteString(path.to_vec()), entries))
        });
        moves.collect()
    }
}
