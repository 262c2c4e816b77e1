//! Decides which names are `.git`, control paths, secret files or disposable folders. No other code
//! does. What also depends on the disk is added by `tree`.

mod lists;
mod patterns;
mod secrets;
mod table;
#[cfg(test)]
mod tests;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, LazyLock};

pub(crate) use secrets::{SAMPLE_WORDS, SECRET_HEAD_BYTES};

use super::names::{fold_path, is_git, is_within, prefixes, split_last};
use crate::config::{Ruling, Settings};
use crate::sys::tree::Kind;
use patterns::AdjustedList;
use table::NameTable;

static CONTROL: LazyLock<NameTable> = LazyLock::new(|| NameTable::new(lists::CONTROL));
static DISPOSABLE: LazyLock<NameTable> = LazyLock::new(|| NameTable::new(lists::DISPOSABLE));
static BUILD_FOLDERS: LazyLock<NameTable> = LazyLock::new(|| NameTable::new(lists::BUILD_FOLDERS));

/// The built-in guards with the person's adjustments. Paths are relative to the workspace.
#[derive(Debug)]
pub(crate) struct Guards {
    settings: Arc<Settings>,
    secrets: AdjustedList,
    controls: AdjustedList,
    disposable: AdjustedList,
    outside: Option<OutsideFolder>,
}

/// A readable folder outside the workspace, which paths are relative to instead.
#[derive(Debug)]
struct OutsideFolder {
    path: String,
    /// Folded. State roots keep copies of secret files.
    state_folders: Vec<String>,
}

/// What the guards make of one directory entry by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GuardKind {
    Unguarded,
    Git,
    /// It may be a control file too.
    Secret,
    Control,
}

impl Guards {
    pub(super) fn of(settings: Arc<Settings>) -> Self {
        Self {
            secrets: AdjustedList::new(&settings.filesystem.secrets),
            controls: AdjustedList::new(&settings.filesystem.controls),
            disposable: AdjustedList::new(&settings.filesystem.disposable),
            settings,
            outside: None,
        }
    }

    pub(super) fn outside_workspace(settings: Arc<Settings>, folder: &Path, state: &Path) -> Self {
        let slashed = |path: &Path| {
            let real = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
            real.to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/")
                .trim_end_matches('/')
                .to_owned()
        };
        let all_states = crate::state::default_state_parent();
        let state_folders = all_states.iter().map(|it| it.as_path()).chain([state]);
        let state_folders = state_folders.map(|path| fold_path(&slashed(path))).collect();
        Self {
            outside: Some(OutsideFolder { path: slashed(folder), state_folders }),
            ..Self::of(settings)
        }
    }

    /// The absolute path of the readable folder that these guards are for.
    pub(super) fn outside(&self) -> Option<&str> {
        self.outside.as_ref().map(|folder| folder.path.as_str())
    }

    /// The same for all guards that make the same files secret.
    pub(super) fn secrets_fingerprint(&self) -> u64 {
        let (adjustments, mut hasher) = (&self.settings.filesystem.secrets, DefaultHasher::new());
        (lists::SECRET, &adjustments.add, &adjustments.except).hash(&mut hasher);
        hasher.finish()
    }

    /// The guards with no configuration.
    pub(crate) fn built_in() -> Self {
        Self::of(Arc::default())
    }

    /// Whether the name of the file at `path` makes it secret.
    pub(crate) fn is_secret(&self, path: &str) -> bool {
        let is_named = |path: &str| self.secrets.includes(path, secrets::has_secret_name(path));
        match self.outside() {
            Some(folder) => self.is_in_state_root(path) || is_named(&format!("{folder}/{path}")),
            None => is_named(path),
        }
    }

    /// Whether `path`, in a readable folder, belongs to a state root.
    pub(super) fn is_in_state_root(&self, path: &str) -> bool {
        self.outside.as_ref().is_some_and(|OutsideFolder { path: folder, state_folders }| {
            let folded = fold_path(&format!("{folder}/{path}"));
            state_folders.iter().any(|state| is_within(&folded, state))
        })
    }

    /// Whether the file at `path` is secret because it starts with `head`, of which
    /// [`SECRET_HEAD_BYTES`] count.
    pub(crate) fn is_secret_content(&self, path: &str, head: &[u8]) -> bool {
        Self::is_key_file(head) && !self.is_excepted_secret(path)
    }

    pub(super) fn is_key_file(head: &[u8]) -> bool {
        secrets::is_key_file(head)
    }

    pub(super) fn is_excepted_secret(&self, path: &str) -> bool {
        self.secrets.except.is_match(path)
    }

    /// Whether `path` is, or lies in, something with the name of a control path or of `.git`.
    /// `ControlPaths` gives the whole answer.
    pub(crate) fn is_control(&self, path: &str) -> bool {
        path.split('/').any(|name| is_git(name.as_bytes()))
            || self.controls.includes(path, prefixes(path).any(|start| CONTROL.has_path(start)))
    }

    pub(super) fn is_excepted_control(&self, path: &str) -> bool {
        self.controls.except.is_match(path)
    }

    /// Whether control paths are named from a folder like this one, such as `.github`.
    pub(super) fn is_control_parent(&self, path: &str) -> bool {
        CONTROL.has_folder(path)
    }

    pub(super) fn kind_of(&self, path: &str, kind: Kind) -> GuardKind {
        // A link could lead anywhere, so one that stands for `.github` stands for its workflows.
        let is_control = || {
            let is_listed = CONTROL.has_path(path);
            self.controls
                .includes(path, is_listed || kind == Kind::Symlink && CONTROL.has_folder(path))
        };
        if is_git(split_last(path).1.as_bytes()) {
            GuardKind::Git
        } else if kind != Kind::Directory && self.is_secret(path) {
            GuardKind::Secret
        } else if is_control() {
            GuardKind::Control
        } else {
            GuardKind::Unguarded
        }
    }

    /// Whether the folder at `path`, which holds `names`, is disposable if git tracks nothing in it.
    pub(super) fn may_be_disposable<'a>(
        &self,
        path: &str,
        names: impl Iterator<Item = &'a [u8]> + Clone,
        is_ignored: bool,
    ) -> bool {
        let is_control =
            |name| self.is_control(&format!("{path}/{}", String::from_utf8_lossy(name)));
        let is_built_in = DISPOSABLE.has_path(path)
            || is_ignored && BUILD_FOLDERS.has_path(path)
            || names.clone().any(is_marker) && !names.clone().any(is_control);
        self.disposable.includes(path, is_built_in)
            && !self.is_control(path)
            && !self.is_control_parent(path)
            && !self.holds_denied_path(path)
            && !names.into_iter().any(is_git)
    }

    /// Whether a deny rule covers `folder` or what it holds, or names something in it.
    fn holds_denied_path(&self, folder: &str) -> bool {
        let rules = &self.settings.filesystem.rules;
        let folded = fold_path(folder);
        let names_part =
            |pattern: &str| is_within(fold_path(pattern.trim_start_matches("./")), &folded);
        rules.denies(folder)
            || rules.denies(&format!("{folder}/*"))
            || rules.0.iter().any(|rule| rule.action == Ruling::Deny && names_part(&rule.pattern))
    }
}

/// The last name of each built-in control path, without its `*`.
pub(super) fn control_names() -> impl Iterator<Item = String> {
    let names = lists::CONTROL.iter().flat_map(|(_, names)| names.split(' '));
    names.map(|name| split_last(name).1.replace('*', ""))
}

/// Whether a file of this name makes its folder disposable.
pub(super) fn is_marker(name: &[u8]) -> bool {
    static MARKERS: LazyLock<Vec<&str>> =
        LazyLock::new(|| lists::MARKERS.iter().flat_map(|(_, names)| names.split(' ')).collect());
    MARKERS.iter().any(|marker| marker.as_bytes() == name)
}
