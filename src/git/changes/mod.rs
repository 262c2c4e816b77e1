//! Works out what a command did to a repository, as a `GitChange`, and lands one.
//!
//! Nothing that a command wrote is copied into a git directory as it is. Objects are verified, and
//! refs and index entries are set by git's own plumbing, so no cached `stat` data or tree gets through.

mod baseline;
mod compare;
mod context;
mod difference;
mod entries;
mod git_dir_files;
mod incoming;
mod index_edit;
mod land;
mod linked_objects;
mod lock;
mod masked;
mod objects;
mod paths;
mod precheck;
mod scratch;
mod staged;
mod state;
mod versions;
mod written;

pub(crate) use baseline::GitBaseline;
pub(crate) use index_edit::index_of_workspace_alone;
pub(crate) use land::{check_change, is_change_landed, land_change, take_back_change};
pub(crate) use linked_objects::LinkedObjects;
pub(crate) use masked::MaskedFiles;
pub(crate) use staged::staged_change;
pub(crate) use versions::find_difference;
pub(crate) use written::Written;
