//! Reads the few of git's own files that the guards and the ignore rules depend on. They are asked
//! on every call, so no git is started, and none need be installed.

mod config;
mod index;
mod layout;
mod tracked;

pub(crate) use config::GitConfig;
pub(crate) use index::{RawIndexEntry, read_index};
pub(super) use layout::{RepositoryLayout, read_git_file, read_whole};
pub(super) use tracked::{TrackedCache, TrackedPaths};
