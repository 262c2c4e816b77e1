//! The content store: file contents on disk, each under its SHA-256, shared by requests, the
//! journal and checkpoints. Everything is streamed, and checked against its digest when read.
//!
//! | In `store/` | Holds |
//! |---|---|
//! | `objects/DIGEST` | One file's content |
//! | `held/ID/` | A [`Hold`]: a working folder, and the digests that a running process needs |
//! | `pins/NAME` | Digests to keep while no process runs |

mod collect;
mod content;
mod hold;
mod objects;
mod remove;

pub(crate) use content::Content;
pub(crate) use hold::Hold;
pub(crate) use objects::Store;
pub(crate) use remove::remove_tree;
