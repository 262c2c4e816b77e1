//! The workspace as the tools may see it. This layer looks and never changes.
//!
//! Everything is reached through one directory handle, by a checked [`RelPath`], and no link is
//! followed without its target being checked in turn.

mod client_reads;
mod contents;
mod digests;
mod find;
mod glob;
mod guards;
mod handle;
mod ignore;
mod index;
mod linked_secrets;
mod list;
mod lookalike;
mod name_filter;
mod names;
mod open;
pub(crate) mod page;
mod path;
mod read;
mod readable;
mod repository;
mod root;
mod search;
#[cfg(all(test, unix))]
mod tests;
pub(crate) mod text;
mod tree;
mod view;
mod wildmatch;

pub(crate) use find::Find;
pub(crate) use guards::{Guards, SAMPLE_WORDS, SECRET_HEAD_BYTES};
pub(crate) use handle::Workspace;
pub(crate) use index::prune_index;
pub(crate) use linked_secrets::LinkedSecrets;
pub(crate) use lookalike::Lookalikes;
pub(crate) use names::{TEMPORARY_NAME_START, is_temporary, is_within, parent_folders, split_last};
pub(crate) use path::RelPath;
pub(crate) use read::{Excerpt, FileBody, FileRead, NextPage, ReadRange, ReadRequest, ReadStart};
pub(crate) use readable::{GuardedOutside, dependency_sources};
pub(crate) use repository::{GitConfig, RawIndexEntry, read_index};
pub(crate) use search::{PassedOver, Search, SearchOutput, SearchResults};
pub(crate) use tree::{Guarded, PathState, SecretFiles, Snapshot, THREADS};
pub(crate) use view::View;
