//! The hashes of the files last read, so that paging through a large one hashes it once. Like the
//! rest of the cache it only skips work: a hash is kept only under a stamp that shows every change.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::base::{Digest, lock};
use crate::sys::tree::FileStamp;

const KEPT: usize = 64;

#[derive(Default)]
pub(super) struct DigestCache(Mutex<VecDeque<(FileStamp, Digest)>>);

impl DigestCache {
    /// A smaller file is hashed in about the time that it takes to learn whether its stamp holds.
    pub(super) const LEAST_BYTES: u64 = 16 << 10;

    /// The hash of the file with this `trusted` stamp; with none, `hash` is always called.
    pub(super) fn get_or<E>(
        &self,
        trusted: Option<FileStamp>,
        hash: impl FnOnce() -> Result<Digest, E>,
    ) -> Result<Digest, E> {
        let Some(stamp) = trusted else { return hash() };
        if let Some(&(_, digest)) = lock(&self.0).iter().find(|(known, _)| *known == stamp) {
            return Ok(digest);
        }
        // If the file changes meanwhile, this stamp is never seen again.
        let digest = hash()?;
        let mut kept = lock(&self.0);
        kept.truncate(KEPT - 1);
        kept.push_front((stamp, digest));
        Ok(digest)
    }
}
