//! The folders that each watch key has been seen as or in. There is a key for each file, so only
//! half of it is kept. A folder that is named wrongly costs only a look.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::sys::watch::WatchKey;

#[derive(Default)]
pub(super) struct KeyedFolders {
    paths: Vec<Arc<[u8]>>,
    positions: HashMap<Arc<[u8]>, u32>,
    /// Half a key, and a position in `paths`.
    pairs: BTreeSet<(u32, u32)>,
}

impl KeyedFolders {
    pub(super) fn insert(&mut self, key: WatchKey, folder: &Arc<[u8]>) {
        let position = *self.positions.entry(folder.clone()).or_insert_with(|| {
            self.paths.push(folder.clone());
            self.paths.len() as u32 - 1
        });
        self.pairs.insert((half(key), position));
    }

    pub(super) fn named_by(&self, key: WatchKey) -> impl Iterator<Item = &Arc<[u8]>> {
        let pairs = self.pairs.range((half(key), 0)..=(half(key), u32::MAX));
        pairs.map(|&(_, position)| &self.paths[position as usize])
    }

    pub(super) fn len(&self) -> usize {
        self.pairs.len()
    }
}

fn half(key: WatchKey) -> u32 {
    (key.get() >> 32) as u32
}
