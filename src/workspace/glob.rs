//! The `glob` argument of find and search.

use globset::{Candidate, GlobBuilder, GlobSet};

use super::path::RelPath;
use super::view::View;
use super::wildmatch::wildmatch;
use crate::base::{Code, Platform, Result};
use crate::config::glob_spellings;
use crate::sys::PLATFORM;

const MAX_BYTES: usize = 4096;

/// With no slash a glob is matched against names. With one it is matched against the path from the
/// folder that is searched, or from the workspace root. A leading `!` turns it round.
pub(super) struct Glob {
    matcher: GlobMatcher,
    negated: bool,
    /// Whether it ends with a slash, and so names directories.
    pub directories: bool,
    /// Plain text that the name of every match holds.
    pub required_text: String,
    /// For a glob with a slash, the folders that it spells out before its first wildcard.
    folders: Option<String>,
    /// The length of the searched folder's path, with its slash.
    start: usize,
}

enum GlobMatcher {
    /// For names, with no wildcard but `*` and `?`. Compiling it would take most of a call.
    Plain(String),
    Compiled(GlobSet),
}

impl Glob {
    pub(super) fn new(view: &View, given: &str, start: &RelPath) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| {
            Code::InvalidArguments.error(format!("Invalid glob: {why}."))
        };
        if given.is_empty() || given.len() > MAX_BYTES {
            return Err(invalid(&format_args!(
                "it must have 1 to {MAX_BYTES} bytes; `*` matches every name"
            )));
        }
        let spelt = |path: &str| {
            if PLATFORM == Platform::Windows { path.replace('\\', "/") } else { path.to_owned() }
        };
        let (given, root) = (spelt(given), spelt(&view.workspace.root().to_string_lossy()));
        let glob = given.strip_prefix('!').unwrap_or(&given);
        let mapped = spelt(&view.settings.map_local_path(glob));
        let inside = [&mapped, glob]
            .into_iter()
            .find_map(|glob| glob.strip_prefix(&root).filter(|rest| rest.starts_with('/')));
        let glob = inside.unwrap_or(glob).trim_end_matches('/');
        if glob.split('/').any(|part| part == "..") {
            return Err(invalid(&"`..` matches nothing; name the folder to look in with `path`"));
        }
        let by_name = glob.trim_start_matches("**/");
        let by_path = by_name.contains('/');
        let glob =
            if by_path { glob.trim_start_matches("./").trim_start_matches('/') } else { by_name };
        let literal = &glob[..glob.find(['*', '?', '[', '{', '\\']).unwrap_or(glob.len())];
        Ok(Self {
            matcher: if by_path || glob.contains(['[', ']', '{', '}', '\\']) {
                GlobMatcher::Compiled(
                    compile(glob, by_path).map_err(|error| invalid(error.kind()))?,
                )
            } else {
                GlobMatcher::Plain(glob.to_owned())
            },
            negated: given.starts_with('!'),
            required_text: if given.starts_with('!') { "" } else { required_text(glob) }.to_owned(),
            directories: given.ends_with('/') && !given.starts_with('!'),
            folders: by_path
                .then(|| literal[..literal.rfind('/').map_or(0, |at| at + 1)].to_owned()),
            start: if start.is_root() { 0 } else { start.as_str().len() + 1 },
        })
    }

    /// Like [`Self::new`], but a glob that names directories stands for the files beneath them.
    pub(super) fn for_files(view: &View, given: &str, start: &RelPath) -> Result<Self> {
        let glob = Self::new(view, given, start)?;
        if !glob.directories {
            return Ok(glob);
        }
        let depth = if glob.folders.is_some() { "" } else { "**/" };
        Self::new(view, &format!("{depth}{given}**"), start)
    }

    /// Whether the entry `name` of `folder` is wanted. `path` is room to work in.
    pub(super) fn admits(&self, folder: &[u8], name: &[u8], path: &mut Vec<u8>) -> bool {
        if self.folders.is_none() {
            return self.is_match(name) != self.negated;
        }
        path.clear();
        path.extend_from_slice(folder);
        path.extend_from_slice(name);
        self.spellings(path).any(|path| self.is_match(path)) != self.negated
    }

    /// Whether anything beneath the directory at `path` can be wanted.
    pub(super) fn enters(&self, path: &[u8]) -> bool {
        if self.negated {
            let (folder, name) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |at| at + 1));
            return self.admits(folder, name, &mut Vec::new());
        }
        self.folders.as_ref().is_none_or(|folders| {
            let agrees =
                |path: &[u8]| path.iter().chain(b"/").zip(folders.bytes()).all(|(a, b)| *a == b);
            self.spellings(path).any(agrees)
        })
    }

    fn spellings<'a>(&self, path: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        [Some(path), path.get(self.start..).filter(|_| self.start > 0)].into_iter().flatten()
    }

    fn is_match(&self, path: &[u8]) -> bool {
        match &self.matcher {
            GlobMatcher::Plain(glob) => wildmatch(glob.as_bytes(), path),
            GlobMatcher::Compiled(set) => set.is_match_candidate(&Candidate::from_bytes(path)),
        }
    }
}

/// The longest piece of the last name that stands for itself.
fn required_text(glob: &str) -> &str {
    if glob.contains('\\') {
        return "";
    }
    // Brackets and braces may hold slashes, so only what is around them all is certain.
    let (before, after) = match (glob.find(['[', '{']), glob.rfind([']', '}'])) {
        (None, _) => ("", glob),
        (Some(open), Some(close)) if open < close => {
            let is_last_name = !glob[open..].contains('/');
            (if is_last_name { &glob[..open] } else { "" }, &glob[close + 1..])
        }
        _ => return "",
    };
    let names = [before, after].map(|part| part.rsplit('/').next().unwrap_or_default());
    let pieces = names.into_iter().flat_map(|name| name.split(['*', '?']));
    pieces.max_by_key(|piece| piece.len()).unwrap_or_default()
}

fn compile(glob: &str, by_path: bool) -> Result<GlobSet, globset::Error> {
    let build = |glob: &String| {
        GlobBuilder::new(glob).literal_separator(by_path).empty_alternates(true).build()
    };
    GlobSet::new(glob_spellings(glob).iter().map(build).collect::<Result<Vec<_>, _>>()?)
}
