//! The open workspace, and what it remembers between calls.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use cap_std::fs::Dir;

use super::client_reads::ClientReads;
use super::digests::DigestCache;
use super::index::IndexStore;
use super::path::{PathError, RelPath};
use super::root::Root;
use super::tree::{Tree, TreeReader};
use crate::base::limits::MIB;
use crate::base::{Code, Platform, Result};
use crate::state::{Roots, StateRoot};
use crate::sys::PLATFORM;
use crate::sys::tree::FileStamp;

/// The one directory that a server works in.
pub(crate) struct Workspace {
    state: StateRoot,
    identity: (u64, u64),
    pub(super) tree: Arc<Tree>,
    pub(super) digests: DigestCache,
    reads: ClientReads,
    pub(super) index: IndexStore,
    /// Reading this many bytes of files that are not indexed starts the indexer.
    pub(super) worth_indexing: u64,
    /// How many have been read since it last started.
    pub(super) unindexed_cost: AtomicU64,
    pub(super) is_indexing: AtomicBool,
    /// How long a file must have been left alone to be indexed, or to have its digest kept.
    pub(super) quiet: Duration,
}

impl Workspace {
    pub(crate) fn open(roots: &Roots) -> io::Result<Self> {
        let canonical = &roots.workspace;
        Ok(Self {
            state: roots.state.clone(),
            tree: Tree::new(TreeReader::new(Root::open(canonical)?)),
            identity: FileStamp::of(&canonical.metadata()?).identity,
            digests: DigestCache::default(),
            reads: ClientReads::default(),
            index: IndexStore::default(),
            unindexed_cost: AtomicU64::new(0),
            worth_indexing: 32 * MIB as u64,
            quiet: Duration::from_secs(1),
            is_indexing: AtomicBool::new(false),
        })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.tree.reader.root.path
    }

    /// The state root that is bound to this workspace.
    pub(crate) fn state(&self) -> &StateRoot {
        &self.state
    }

    /// A workspace at `root`, with a state root beside it that is made on first use.
    #[cfg(test)]
    pub(crate) fn for_test(root: &Path) -> Self {
        let state = StateRoot::at(&root.with_added_extension("state"));
        Self::open(&Roots { workspace: root.to_owned(), state }).unwrap()
    }

    pub(crate) fn dir(&self) -> &Dir {
        &self.tree.reader.root.dir
    }

    pub(crate) fn reads(&self) -> &ClientReads {
        &self.reads
    }

    /// The handle follows its folder, so once another has the name, as after a fresh clone, it would
    /// read and change files that the person no longer means.
    pub(crate) fn require_in_place(&self) -> Result<()> {
        if FileStamp::at(self.root()).is_some_and(|now| now.identity == self.identity) {
            return Ok(());
        }
        Err(Code::Conflict.error(
            "The workspace folder has been moved, deleted or replaced since this server started. \
             Ask the user to restart the server.",
        ))
    }

    /// Checks a path that is relative to the root, or absolute and inside it.
    pub(super) fn place(&self, given: &str) -> Result<RelPath, PathError> {
        let parse =
            |given: &str| RelPath::parse_in(given, &self.root().to_string_lossy(), PLATFORM);
        match parse(given) {
            Err(PathError::Outside) => parse(&self.respell(given).ok_or(PathError::Outside)?),
            placed => placed,
        }
    }

    /// A client may know the root by another name: through a link, such as `/tmp` on macOS, or in
    /// another case. Gives the rest of an absolute path that starts with such a name.
    fn respell(&self, given: &str) -> Option<String> {
        let path = Path::new(given);
        // Merely looking at a share would send the person's Windows login to its server.
        let remote = PLATFORM == Platform::Windows && given.starts_with(['/', '\\']);
        if remote || !path.is_absolute() {
            return None;
        }
        let mut start = PathBuf::new();
        let mut rest = path.components();
        while let Some(part) = rest.next() {
            start.push(part);
            if start.is_absolute()
                && dunce::canonicalize(&start).ok()? == dunce::simplified(self.root())
            {
                return Some(rest.as_path().to_str()?.to_owned());
            }
        }
        None
    }
}
