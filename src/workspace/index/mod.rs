//! The search index, which only ever spares a file from being read. It is kept in the state root,
//! and holds nothing of a secret file.

mod build;
mod format;
mod narrow;
mod ngrams;
mod query;
mod segment;
mod store;
mod writer;

pub(super) use build::{IndexBuild, reading_cost};
pub(super) use narrow::Candidates;
pub(super) use query::NgramQuery;
pub(super) use store::IndexStore;
