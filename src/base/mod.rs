//! The vocabulary that every layer shares. Nothing here touches a file or a process.

mod answer;
mod clock;
mod deferred;
mod digest;
mod error;
pub(crate) mod escape;
mod json_size;
pub(crate) mod limits;
mod locking;
mod names;
mod outcome;

pub(crate) use answer::{Answer, Image};
pub(crate) use clock::Timestamp;
pub(crate) use deferred::{BackgroundWork, Cancel, Deferred};
pub(crate) use digest::Digest;
pub(crate) use error::{Code, Failure, Result, ToolError, warn};
pub(crate) use json_size::{as_many_as_fit, bulk_budget, json_prefix, json_size, room_in_block};
pub(crate) use locking::{lock, lock_unless_cancelled};
pub(crate) use names::{abridge, by_prefix, cut_to_chars, is_listed_in, nearest, new_id};
pub(crate) use outcome::Outcome;

use serde::{Deserialize, Serialize};

pub(crate) const NAME: &str = "mcp-toolhub";
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Set in the environment of every command, so that the admin program can refuse to decide there.
pub(crate) const CHILD_MARKER: &str = "TOOLHUB_CHILD";

/// Whose rules apply to paths and command lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Platform {
    Linux,
    Macos,
    Windows,
}

/// How closely a person should look. It never lets anything through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Risk {
    Low,
    Medium,
    High,
}

/// Implements `Display` for enums of unit variants as the name that they are serialised under.
macro_rules! display_as_serialised {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_serialised;

display_as_serialised!(Platform, Risk, Code, Outcome);
