//! Lets a staged command write to its repositories, and reads what it wrote there as a change to git.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;

use super::layout::{Layer, Layout};
use super::{overlays, probe, repository};
use crate::base::{Cancel, Code, Result, ToolError, new_id};
use crate::change::PathChange;
use crate::command::add_git_settings;
use crate::git::{self, GitBaseline, MaskedFiles, Written};
use crate::git_change::GitChange;
use crate::masking::{self, HIDDEN_FILE};
use crate::store::Hold;
use crate::sys::confine::{Overlay, folders};
use crate::workspace::{Guarded, Snapshot, View};

/// Each level holds a descriptor open.
const DEEPEST: usize = 60;

pub(super) struct GitWrites {
    baseline: GitBaseline,
    root: PathBuf,
    /// The workspace's git directory, if that lies outside it and has an overlay of its own.
    outside: Option<PathBuf>,
    /// Whether the workspace is a folder of a repository whose other files are hidden.
    is_rest_hidden: bool,
    /// What the command sees in place of a file in a git directory, by its real path.
    stand_ins: BTreeMap<PathBuf, Vec<u8>>,
    /// The lines that the command sees at the start of an `info/exclude`, by its real path.
    exclusions: BTreeMap<PathBuf, String>,
    masked: MaskedFiles,
}

impl GitWrites {
    /// Lifts the guards from the git directories in `layout`. The workspace has yet to be made an
    /// overlay there, with the upper folder `upper` in `hold`.
    pub(super) fn open(
        layout: &mut Layout,
        before: &Snapshot,
        found: &Guarded,
        hold: &Hold,
        view: &View,
        cancel: &Cancel,
    ) -> Result<Self> {
        let root = view.workspace.root();
        let baseline = GitBaseline::capture(view, &found.git, hold, cancel)?;
        let marked = found.git.iter().map(|path| root.join(path));
        for path in marked.chain(baseline.git_dirs().map(Path::to_owned)) {
            if path.starts_with(root) && *layout.at(&path) == Layer::ReadOnly {
                layout.set(path, Layer::Writable);
            }
        }
        layout.simplify(root);
        let in_git_dir = |path: &Path| baseline.git_dirs().any(|folder| path.starts_with(folder));
        let stand_ins = layout.layers().filter_map(|(path, layer)| match layer {
            Layer::Text(bytes) if in_git_dir(path) && !path.ends_with("index") => {
                Some((path.to_owned(), bytes.clone()))
            }
            _ => None,
        });
        let stand_ins = stand_ins.collect();
        let top = repository::top_of(root);
        let is_rest_hidden = top.is_some_and(|top| !layout.shows(top));
        let outside = top.and_then(repository::common_dir_of).filter(|folder| {
            let can_overlay =
                |installed: &_| overlays::check(installed, folder, view.workspace.state()).is_ok();
            !folder.starts_with(root)
                && !root.starts_with(folder)
                && baseline.git_dirs().any(|known| known == folder)
                && *layout.at(folder) == Layer::ReadOnly
                && probe::installed(view).is_ok_and(can_overlay)
        });
        let masked = masked_files(layout, root, in_git_dir);
        let mut exclusions = masked.exclusions(&baseline, |path| before.is_ignored(path, false));
        exclusions.retain(|file, lines| {
            lines.insert_str(0, HIDDEN_FILE);
            let is_staged = layout.is_writable(file) && file.starts_with(root)
                || outside.as_ref().is_some_and(|folder| file.starts_with(folder));
            is_staged && show_with(layout, file, lines).is_some()
        });
        if let Some(folder) = &outside {
            let overlay =
                make_overlay(folder, layout.take_stand_ins(folder), hold).map_err(unreadable)?;
            layout.set(folder, Layer::Overlay(overlay));
        }
        Ok(Self {
            baseline,
            root: root.to_owned(),
            outside,
            is_rest_hidden,
            stand_ins,
            exclusions,
            masked,
        })
    }

    /// Whether [`Self::change`] accounts for this workspace path, unless a folder above it has been
    /// replaced.
    pub(super) fn covers(&self, path: &Path) -> bool {
        self.baseline.covers(&self.root.join(path))
    }

    /// git makes and removes an empty `worktrees` folder in passing, which is no change.
    pub(super) fn drop_empty_worktree_lists(&self, entries: &mut Vec<PathChange>) {
        for git_dir in self.baseline.git_dirs().filter_map(|it| it.strip_prefix(&self.root).ok()) {
            let list = git_dir.join("worktrees");
            let is_only_list = |entry: &PathChange| {
                let (before, after) = (&entry.before, &entry.after);
                entry.path.as_path() == list
                    && (before.is_absent() && after.is_folder()
                        || before.is_folder() && after.is_absent())
            };
            let is_related = |path: &Path| path.starts_with(&list) || path == git_dir;
            if entries.iter().filter(|entry| is_related(entry.path.as_path())).all(is_only_list) {
                entries.retain(|entry| !is_only_list(entry));
            }
        }
    }

    /// A repository that the command has made lands as files, and must not track a masked one.
    pub(super) fn check_new_repositories(&self, entries: &[PathChange]) -> Result<()> {
        for entry in entries.iter().filter(|entry| entry.path.as_path().ends_with(".git/index")) {
            if let Some(index) = entry.after.content()
                && let Some(top) = entry.path.as_path().ancestors().nth(2)
            {
                self.masked.check_new_index(&self.root.join(top), &index.read()?)?;
            }
        }
        Ok(())
    }

    pub(super) fn change(
        &self,
        hold: &Hold,
        view: &View,
        cancel: &Cancel,
    ) -> Result<Option<GitChange>> {
        let mut written = Written::default();
        let top = Dir::open_ambient_dir(hold.folder(), cap_std::ambient_authority())
            .map_err(unreadable)?;
        let outside = self.outside.iter().map(|folder| ("git-upper", folder));
        for (name, real) in outside.chain([("upper", &self.root)]) {
            let upper = folders::open_by_force(&top, name.as_ref()).map_err(unreadable)?;
            self.read_folder(&upper, &hold.folder().join(name), real, 0, &mut written)?;
        }
        for (real, shown) in &self.stand_ins {
            if let Some(new) = written.files.get_mut(real) {
                *new = with_credentials(real, shown, new, hold)?;
            }
        }
        for (real, lines) in &self.exclusions {
            if let Some(new) = written.files.get_mut(real) {
                *new = without_exclusions(lines, new, hold)?;
            }
        }
        let Self { baseline, masked, is_rest_hidden, .. } = self;
        let change =
            git::staged_change(baseline, &written, masked, *is_rest_hidden, view, hold, cancel)?;
        Ok(Some(change).filter(|change| !change.repositories.is_empty()))
    }

    /// It goes only into git directories, and the folders on the way to them.
    fn read_folder(
        &self,
        folder: &Dir,
        upper: &Path,
        real: &Path,
        depth: usize,
        written: &mut Written,
    ) -> Result<()> {
        for (name, is_folder) in folders::list(folder).map_err(unreadable)? {
            let (upper, real) = (upper.join(&name), real.join(&name));
            let is_covered = self.baseline.covers(&real);
            let leads_to_git =
                is_folder && self.baseline.git_dirs().any(|dir| dir.starts_with(&real));
            let refusal = |why| {
                Code::GitFailed.error(format!("`{}` in the git directory {why}.", name.display()))
            };
            if !is_covered && !leads_to_git {
                if real.starts_with(&self.root) {
                    continue;
                }
                return Err(refusal(
                    "is not this worktree's, so only a command outside the sandbox can change it",
                ));
            }
            let was_folder = real.symlink_metadata().map(|found| found.is_dir()).ok();
            if is_folder {
                let inner = folders::open_by_force(folder, &name).map_err(unreadable)?;
                if folders::is_opaque(&inner) || was_folder == Some(false) {
                    match (is_covered, real.starts_with(&self.root)) {
                        (true, _) => written.removed.push(real.clone()),
                        (false, true) => continue,
                        (false, false) => return Err(refusal("cannot be replaced")),
                    }
                }
                if depth > DEEPEST {
                    return Err(refusal("lies too deep"));
                }
                self.read_folder(&inner, &upper, &real, depth + usize::from(is_covered), written)?;
                continue;
            }
            let about = folder.symlink_metadata(&name).map_err(unreadable)?;
            if folders::is_whiteout(&about) || was_folder == Some(true) {
                written.removed.push(real.clone());
            }
            if about.is_file() || about.is_symlink() {
                written.files.insert(real, upper);
            }
        }
        Ok(())
    }
}

/// The files of the working tree that `layout` does not show as they are.
fn masked_files(layout: &Layout, root: &Path, in_git_dir: impl Fn(&Path) -> bool) -> MaskedFiles {
    let in_tree = layout.layers().filter(|(path, _)| path.starts_with(root) && !in_git_dir(path));
    let stand_ins =
        in_tree.filter_map(|(path, layer)| Some((path.to_owned(), layer.mask()?.into())));
    MaskedFiles { root: root.to_owned(), stand_ins: stand_ins.collect() }
}

/// Shows an `info/exclude` with `lines` before its own. `None` if it is no ordinary small file.
fn show_with(layout: &mut Layout, file: &Path, lines: &str) -> Option<()> {
    // A link could lead to what the sandbox hides.
    let folder = file.parent()?;
    if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        return None;
    }
    let own = if file.symlink_metadata().is_ok() { read_small_text(file)? } else { String::new() };
    layout.set(file, Layer::Text([lines, &own].concat().into_bytes()));
    Some(())
}

/// A file with what the command left in `new`, but for the `lines` that it was shown there.
fn without_exclusions(lines: &str, new: &Path, hold: &Hold) -> Result<PathBuf> {
    let own = read_small_text(new).map(|edited| edited.replacen(lines, "", 1));
    let own = own.filter(|own| !own.contains(HIDDEN_FILE));
    keep_text(&own.ok_or_else(|| masking::placeholder_refusal(".git/info/exclude"))?, hold)
}

fn read_small_text(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|found| found.is_file() && found.len() < 1 << 20)?;
    fs::read_to_string(path).ok()
}

fn keep_text(text: &str, hold: &Hold) -> Result<PathBuf> {
    let path = hold.folder().join(new_id("text"));
    fs::write(&path, text).map(|()| path).map_err(unreadable)
}

fn make_overlay(
    lower: &Path,
    stand_ins: BTreeMap<PathBuf, Vec<u8>>,
    hold: &Hold,
) -> io::Result<Overlay> {
    let [upper, work, masks] =
        ["git-upper", "git-work", "git-masks"].map(|name| hold.folder().join(name));
    for folder in [&upper, &work, &masks] {
        fs::create_dir(folder)?;
    }
    for (path, bytes) in stand_ins {
        fs::create_dir_all(masks.join(path.parent().unwrap_or(&path)))?;
        fs::write(masks.join(path), bytes)?;
    }
    Ok(Overlay {
        lower: lower.into(),
        masks: Some(masks.into()),
        upper: upper.into(),
        work: work.into(),
    })
}

/// The command saw the settings at `real` without their credentials, as `shown`, and left the file
/// `new`. This gives a file that has both its edits and the credentials.
fn with_credentials(real: &Path, shown: &[u8], new: &Path, hold: &Hold) -> Result<PathBuf> {
    let refusal = || masking::placeholder_refusal("git's configuration");
    let edited = read_small_text(new).ok_or_else(refusal)?;
    let without_note = |text: &str| text.replacen(&format!("\n{HIDDEN_FILE}"), "", 1);
    let (base, real) = (
        without_note(&String::from_utf8_lossy(shown)),
        fs::read_to_string(real).map_err(unreadable)?,
    );
    let merged = with_real_lines(&base, &real, &without_note(&edited)).ok_or_else(refusal)?;
    keep_text(&merged, hold)
}

/// `edited`, in which each line that was kept from `shown` is the line of `real` that it stood for.
/// `None` if a line that hid something was changed or removed.
fn with_real_lines(shown: &str, real: &str, edited: &str) -> Option<String> {
    let whole = diffy::DiffOptions::new().set_context_len(shown.len()).create_patch(shown, edited);
    let Some(hunk) = whole.hunks().first() else {
        return Some(real.to_owned());
    };
    let (mut real_lines, mut merged) = (real.split_inclusive('\n'), String::new());
    for line in hunk.lines() {
        let kept = match *line {
            diffy::Line::Context(_) => real_lines.next()?,
            diffy::Line::Insert(new) => new,
            diffy::Line::Delete(old) if real_lines.next() == Some(old) => continue,
            diffy::Line::Delete(_) => return None,
        };
        merged.extend([kept, if kept.ends_with('\n') { "" } else { "\n" }]);
    }
    Some(merged)
}

/// Turns off the housekeeping that git starts by itself, all of whose work would be dropped.
pub(super) fn adapt_environment(env: &mut Vec<(OsString, OsString)>) {
    add_git_settings(env, &[("gc.auto", "0"), ("maintenance.auto", "false")]);
}

fn unreadable(error: io::Error) -> ToolError {
    ToolError::io("Cannot stage the git directory", &error)
}
