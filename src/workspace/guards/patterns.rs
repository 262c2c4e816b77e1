//! The person's globs under `add` and `except`.

use std::sync::OnceLock;

use globset::{GlobBuilder, GlobSet};

use crate::config::{Adjustments, fold, glob_spellings};
use crate::workspace::names::fold_path;

/// A built-in list's adjustments.
#[derive(Debug)]
pub(super) struct AdjustedList {
    pub add: Patterns,
    pub except: Patterns,
}

impl AdjustedList {
    pub(super) fn new(adjustments: &Adjustments) -> Self {
        Self { add: Patterns::new(&adjustments.add), except: Patterns::new(&adjustments.except) }
    }

    pub(super) fn includes(&self, path: &str, is_built_in: bool) -> bool {
        (is_built_in || self.add.is_match(path)) && !self.except.is_match(path)
    }
}

/// Globs as in an ignore file: one with no slash matches at any depth, and a folder covers its
/// files. Letter case and Unicode composition do not matter.
#[derive(Debug)]
pub(super) struct Patterns {
    globs: Vec<String>,
    compiled: OnceLock<GlobSet>,
}

impl Patterns {
    fn new(globs: &[String]) -> Self {
        Self { globs: globs.to_vec(), compiled: OnceLock::new() }
    }

    pub(super) fn is_match(&self, path: &str) -> bool {
        if self.globs.is_empty() {
            return false;
        }
        let set = self.compiled.get_or_init(|| self.compile());
        set.is_match(fold(path)) || set.is_match(fold_path(path))
    }

    /// The configuration has already refused a glob that does not parse.
    fn compile(&self) -> GlobSet {
        let spellings = self.globs.iter().flat_map(|glob| {
            let glob = fold(glob.trim_end_matches('/'));
            let depth = if glob.contains('/') { "" } else { "**/" };
            let glob = glob.trim_start_matches("./").trim_start_matches('/');
            let folder = glob.strip_suffix("/**").unwrap_or(glob);
            [format!("{depth}{folder}"), format!("{depth}{folder}/**")]
        });
        let spellings = spellings.flat_map(|glob| glob_spellings(&glob));
        let build = |glob: String| GlobBuilder::new(&glob).literal_separator(true).build().ok();
        GlobSet::new(spellings.filter_map(build)).unwrap_or_default()
    }
}
