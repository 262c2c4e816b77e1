//! Spares a walk the names that lack a text which every match of a glob has, and the folders with
//! none that has it.

use std::convert::Infallible;
use std::sync::Arc;

use memchr::memmem::Finder;

use super::tree::Folder;

/// A folder with more entries beneath it is always entered, and keeps its smaller subtrees' names.
const LARGE_SUBTREE: usize = 1024;

pub(super) struct NameFilter<'a> {
    finder: Finder<'a>,
    include_ignored: bool,
}

/// The names beneath a large folder's small subfolders, in one place. Going from folder to folder
/// takes ten times as long as reading them.
#[derive(Default)]
struct GatheredNames {
    names: Vec<u8>,
    /// Each subfolder's position, and where its names end. `None` if not all of them are here.
    subfolders: Vec<(usize, Option<usize>)>,
}

impl<'a> NameFilter<'a> {
    /// There is none for an empty text, which every name has.
    pub(super) fn new(text: &'a str, include_ignored: bool) -> Option<Self> {
        (!text.is_empty()).then(|| Self { finder: Finder::new(text), include_ignored })
    }

    /// The positions, in order, of the entries that are worth a visit.
    pub(super) fn select(&self, folder: &Folder) -> Vec<usize> {
        let mut positions: Vec<_> = folder.listing.positions_holding(&self.finder).collect();
        if folder.size > LARGE_SUBTREE {
            let (gathered, mut start) = (self.gathered_in(folder), 0);
            for &(position, end) in &gathered.subfolders {
                let names = end.map(|end| &gathered.names[std::mem::replace(&mut start, end)..end]);
                if names.is_none_or(|names| self.finder.find(names).is_some()) {
                    positions.push(position);
                }
            }
        } else {
            let mut lacks_text = |names: &[u8]| self.finder.find(names).is_none();
            let entered = self.entered(folder).filter(|(_, it)| !self.all(it, &mut lacks_text));
            positions.extend(entered.map(|(position, _)| position));
        }
        positions.sort();
        positions.dedup();
        positions
    }

    fn gathered_in(&self, folder: &Folder) -> Arc<GatheredNames> {
        let Ok(gathered) = folder.memoized(self.include_ignored.into(), || {
            let mut gathered = GatheredNames::default();
            for (position, subfolder) in self.entered(folder) {
                let mut gather = |names: &[u8]| {
                    gathered.names.extend_from_slice(names);
                    true
                };
                let is_complete =
                    subfolder.size <= LARGE_SUBTREE && self.all(subfolder, &mut gather);
                gathered.subfolders.push((*position, is_complete.then_some(gathered.names.len())));
            }
            gathered.names.shrink_to_fit();
            Ok::<_, Infallible>(gathered)
        });
        gathered
    }

    /// Whether every folder of this subtree could be listed, and `accept` took its joined names.
    fn all(&self, folder: &Folder, accept: &mut impl FnMut(&[u8]) -> bool) -> bool {
        folder.status.is_some()
            && accept(folder.listing.joined_names())
            && self.entered(folder).all(|(_, subfolder)| self.all(subfolder, accept))
    }

    fn entered<'f>(&self, folder: &'f Folder) -> impl Iterator<Item = &'f (usize, Arc<Folder>)> {
        let subfolders = folder.subfolders.iter();
        subfolders.filter(|(_, subfolder)| self.include_ignored || !subfolder.context.is_unsearched)
    }
}
