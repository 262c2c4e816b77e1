//! The one model of the tree: what is there, and what has changed since.
//!
//! A [`Snapshot`] is an immutable tree of folders, which shares with the one before it whatever has
//! not changed. `scan` makes one, by `stat` or from change notifications. A [`Walk`] hands folders
//! to several threads in path order, and can stop early.

mod batch;
mod changes;
mod context;
mod controls;
mod disk;
mod files;
mod folder;
mod guarded;
mod keyed_folders;
mod listing;
mod model;
mod scan;
mod secret_files;
mod snapshot;
mod targets;
mod unwatched;
mod walk;
mod watch;

pub(super) use batch::Batch;
pub(crate) use changes::PathState;
pub(crate) use controls::ControlPaths;
pub(crate) use disk::THREADS;
pub(super) use disk::{TreeReader, is_gone};
pub(super) use folder::{FileState, Folder};
pub(crate) use guarded::Guarded;
pub(super) use guarded::SecretIdentities;
pub(super) use listing::{CachedFolder, Listing};
pub(super) use model::{ScannedTree, Tree};
pub(crate) use secret_files::SecretFiles;
pub(crate) use snapshot::Snapshot;
pub(super) use walk::{Selector, Walk};
