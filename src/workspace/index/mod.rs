//! The search index, which only ever spares a file from being read. It is kept in the state root,
//! and holds nothing of a secret file.

mod build;
mod file_set;
mod format;
mod narrow;
mod ngrams;
mod query;
mod segment;
mod store;
mod writer;

pub(super) use build::{IndexBuild, reading_cost};
pub(super) use narrow::Candidates;
pub(super) use query::IndexQuery;
pub(crate) use store::prune_index;
pub(super) use store::{IndexStore, max_index_bytes};
