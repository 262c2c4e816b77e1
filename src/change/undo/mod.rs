//! What the journal keeps of a change, and what is made from that: its undo, and its diff.

mod combined;
mod data;
mod git_dirs;
mod merge;
mod plan;

pub(crate) use combined::CombinedChange;
pub(crate) use data::UndoData;
pub(crate) use git_dirs::{FindGitDifference, GitDirVersions};
pub(crate) use merge::merge_files;
pub(crate) use plan::UndoPlan;
