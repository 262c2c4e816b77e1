//! Where the shell may be at one point of a line. A `cd` can fail, so there may be several places.

use std::path::{Component, Path, PathBuf};

/// Past this many places, the directory counts as unknown.
const MAX_PLACES: usize = 8;

/// From the line's own directory. The first is where every `cd` leads if it works. Empty if unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Directories(pub Vec<PathBuf>);

impl Directories {
    pub(super) fn start() -> Self {
        Self(vec![PathBuf::new()])
    }

    /// As `cd` does it: `..` takes off the last name, even if that is a link.
    pub(super) fn enter(&mut self, folder: &Path) {
        for place in &mut self.0 {
            for component in folder.components() {
                match component {
                    Component::CurDir => {}
                    Component::ParentDir if place.file_name().is_some() => drop(place.pop()),
                    other => place.push(other),
                }
            }
        }
    }

    /// Adds places where the shell may be instead.
    pub(super) fn include(&mut self, others: &Self) {
        let is_unknown = self.0.is_empty() || others.0.is_empty();
        for other in &others.0 {
            if !self.0.contains(other) {
                self.0.push(other.clone());
            }
        }
        if is_unknown || self.0.len() > MAX_PLACES {
            self.0.clear();
        }
    }
}
