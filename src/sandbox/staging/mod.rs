//! Staging: the command gets a copy-on-write view of the workspace, and what it wrote to the
//! overlay's upper folder becomes an ordinary change.

mod built_files;
mod disposable;
mod folders;
mod obstacles;
mod secret_files;
mod upper;

pub(super) use folders::StagingArea;
pub(super) use obstacles::{look_again_for_foreign_owners, obstacle};
pub(crate) use secret_files::learn_staged_secrets;
pub(super) use upper::read_change;
