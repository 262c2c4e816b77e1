//! The ignore files that apply in one folder, by ripgrep's order of precedence.
//!
//! Loading reads the files afresh. Their parsed form is used again while their bytes stay the same.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use super::file::IgnoreFile;
use crate::sys::tree;
use crate::workspace::repository::{GitConfig, RepositoryLayout, read_git_file, read_whole};
use crate::workspace::root::Root;

/// The names in a folder that bring rules, strongest first. `.git` brings `info/exclude`, and
/// after that `core.excludesFile`.
const SOURCES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git"];
/// From this rank on the rules are git's, which do not reach into a nested repository.
const FIRST_GIT_RANK: usize = 2;
const RANKS: usize = SOURCES.len() + 1;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::workspace) enum RuleSet {
    /// Git's rules and ripgrep's, which find and search follow.
    Search,
    Git,
}

/// Which of the names that bring rules a folder may hold.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::workspace) struct RuleFiles([bool; SOURCES.len()]);

impl RuleFiles {
    /// For a folder that has not been listed.
    const UNKNOWN: Self = Self([true; SOURCES.len()]);

    pub(in crate::workspace) fn note(&mut self, name: &[u8]) {
        if let Some(rank) = SOURCES.iter().position(|source| source.as_bytes() == name) {
            self.0[rank] = true;
        }
    }

    pub(in crate::workspace) fn has_git(self) -> bool {
        self.0[SOURCES.len() - 1]
    }
}

/// The rules of one folder, linked to those of the folders above it.
pub(in crate::workspace) struct IgnoreRules {
    parent: Option<Arc<Self>>,
    base: Base,
    /// Set at the top of a repository.
    repository: Option<RepositoryLayout>,
    ignores_case: bool,
    /// Each with its rank.
    files: Vec<(usize, Arc<IgnoreFile>)>,
}

/// Turns a workspace path into one that starts at the rules' folder.
#[derive(PartialEq)]
enum Base {
    /// The length of the folder's path in the workspace.
    Within(usize),
    /// The way from the folder down to the workspace.
    Above(Vec<u8>),
}

impl Base {
    fn relative<'a>(&self, path: &'a [u8]) -> Cow<'a, [u8]> {
        match self {
            Self::Within(length) => path.get(*length..).unwrap_or_default().into(),
            Self::Above(way_down) => [way_down, path].concat().into(),
        }
    }
}

impl IgnoreRules {
    /// The rules in force in `folder`, which is empty or ends with a slash. `parent` has those of
    /// the folder above; `known` is an earlier answer, which is returned if it still holds.
    pub(in crate::workspace) fn load(
        root: &Root,
        folder: &[u8],
        present: RuleFiles,
        parent: Option<&Arc<Self>>,
        known: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        let parent = match parent {
            Some(parent) if present == RuleFiles::default() => return parent.clone(),
            Some(parent) => Some(parent.clone()),
            None => Self::above(&root.path, known.and_then(|known| known.parent.as_ref())),
        };
        let read = |name: &str| {
            read_whole(tree::open_file(&root.dir, &[folder, name.as_bytes()].concat()).ok()?)
        };
        let directory = root.path.join(tree::to_path(folder));
        Self::read(&directory, Base::Within(folder.len()), present, read, parent, known)
    }

    /// The rules from outside, when the workspace is a subfolder of a repository.
    fn above(root: &Path, known: Option<&Arc<Self>>) -> Option<Arc<Self>> {
        let top = root.ancestors().position(|folder| folder.join(".git").exists())?;
        let folders: Vec<_> = root.ancestors().take(top + 1).skip(1).collect();
        let known: Vec<_> = std::iter::successors(known, |rules| rules.parent.as_ref()).collect();
        folders.into_iter().enumerate().rev().fold(None, |parent, (height, folder)| {
            let way_down = root.iter().skip(folder.iter().count());
            let way_down: Vec<_> =
                way_down.flat_map(|name| [name.as_encoded_bytes(), b"/"]).collect();
            let read = |name: &str| read_git_file(&folder.join(name));
            let (base, known) = (Base::Above(way_down.concat()), known.get(height).copied());
            Some(Self::read(folder, base, RuleFiles::UNKNOWN, read, parent, known))
        })
    }

    fn read(
        directory: &Path,
        base: Base,
        present: RuleFiles,
        read: impl Fn(&str) -> Option<Vec<u8>>,
        parent: Option<Arc<Self>>,
        known: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        let repository = if present.has_git() { RepositoryLayout::at(directory) } else { None };
        let mut ignores_case = parent.as_ref().is_some_and(|parent| parent.ignores_case);
        let mut contents: [Option<Vec<u8>>; RANKS] = Default::default();
        for rank in (0..=FIRST_GIT_RANK).filter(|&rank| present.0[rank]) {
            contents[rank] = read(SOURCES[rank]);
        }
        if let Some(repository) = &repository {
            contents[RANKS - 2] = read_git_file(&repository.common_dir.join("info/exclude"));
        }
        if repository.is_some() || parent.is_none() {
            let config = GitConfig::read(repository.as_ref());
            ignores_case = config.is_true("core.ignorecase");
            contents[RANKS - 1] =
                config.excludes_file(directory).and_then(|path| read_git_file(&path));
        }
        let known_files = known.map_or(&[][..], |known| &known.files);
        let files = contents.into_iter().enumerate().filter_map(|(rank, bytes)| {
            let text = IgnoreFile::text_of(bytes?, rank < FIRST_GIT_RANK, ignores_case);
            let same =
                known_files.iter().find(|(_, file)| file.is_parsed_from(&text, ignores_case));
            let parse = || Arc::new(IgnoreFile::parse(text, ignores_case));
            Some((rank, same.map_or_else(parse, |(_, file)| file.clone())))
        });
        let rules = Self { files: files.collect(), parent, base, repository, ignores_case };
        match known {
            Some(known) if known.is_same_as(&rules) => known.clone(),
            _ => Arc::new(rules),
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let address = |(rank, file): &(usize, Arc<IgnoreFile>)| (*rank, Arc::as_ptr(file));
        self.parent.as_ref().map(Arc::as_ptr) == other.parent.as_ref().map(Arc::as_ptr)
            && self.files.iter().map(address).eq(other.files.iter().map(address))
            && (&self.base, &self.repository) == (&other.base, &other.repository)
            && self.ignores_case == other.ignores_case
    }

    fn and_parents(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |rules| rules.parent.as_deref())
    }

    /// Whether the entry at `path` is left out, whatever the folders above it are. The strongest
    /// kind of file that has a matching line decides, and among those the nearest.
    pub(in crate::workspace) fn ignores(&self, path: &[u8], is_folder: bool, set: RuleSet) -> bool {
        let mut ranks = if set == RuleSet::Git { FIRST_GIT_RANK..RANKS } else { 0..RANKS };
        let mut is_ignored = false;
        for rules in self.and_parents() {
            for (rank, file) in &rules.files {
                if ranks.contains(rank)
                    && let Some(answer) = file.ignores(&rules.base.relative(path), is_folder)
                {
                    (is_ignored, ranks.end) = (answer, *rank);
                }
            }
            if rules.repository.is_some() {
                ranks.end = ranks.end.min(FIRST_GIT_RANK);
            }
        }
        is_ignored
    }

    /// The repository that `path` is in, and git's name for it there.
    pub(in crate::workspace) fn repository_of<'a>(
        &self,
        path: &'a [u8],
    ) -> Option<(&RepositoryLayout, Cow<'a, [u8]>)> {
        self.and_parents()
            .find_map(|rules| Some((rules.repository.as_ref()?, rules.base.relative(path))))
    }
}
