//! Lets a staged command write to its repositories, and reads what it wrote there as a change to git.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;

use super::git_stand_ins::{
    locks_for_hidden_worktrees, show_with, unreadable, with_credentials, without_exclusions,
};
use super::layout::{Layer, Layout};
use super::{overlays, probe, repository};
use crate::base::{Cancel, Code, Result};
use crate::change::PathChange;
use crate::command::add_git_settings;
use crate::git::{self, GitBaseline, MaskedFiles, Written};
use crate::git_change::GitChange;
use crate::masking::HIDDEN_FILE;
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
        let is_staged = |layout: &Layout, file: &Path| {
            layout.is_writable(file) && file.starts_with(root)
                || outside.as_ref().is_some_and(|folder| file.starts_with(folder))
        };
        exclusions.retain(|file, lines| {
            lines.insert_str(0, HIDDEN_FILE);
            is_staged(layout, file) && show_with(layout, file, lines).is_some()
        });
        for git_dir in baseline.git_dirs() {
            for lock in locks_for_hidden_worktrees(layout, git_dir) {
                if is_staged(layout, &lock) {
                    show_with(layout, &lock, "it is outside the sandbox\n");
                }
            }
        }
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

    /// In passing, git makes and removes an empty `worktrees` folder, and trims the reflogs of
    /// other worktrees. Neither is a change.
    pub(super) fn drop_worktree_housekeeping(&self, entries: &mut Vec<PathChange>) {
        for git_dir in self.baseline.git_dirs().filter_map(|it| it.strip_prefix(&self.root).ok()) {
            let list = git_dir.join("worktrees");
            entries.retain(|entry| {
                let path = entry.path.as_path();
                let is_reflog =
                    path.ends_with("logs/HEAD") && path.ancestors().nth(3) == Some(&list);
                !(is_reflog && entry.before.content().is_some() && entry.after.content().is_some())
            });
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
            let holds_worktree = self.baseline.has_worktree_within(&real);
            let leads_to_git = is_folder && holds_worktree;
            let refusal = |why| {
                Code::GitFailed.error(format!("`{}` in the git directory {why}.", name.display()))
            };
            if !is_covered && !leads_to_git {
                if real.starts_with(&self.root) {
                    let is_deleted =
                        || folder.symlink_metadata(&name).is_ok_and(|it| folders::is_whiteout(&it));
                    if holds_worktree && is_deleted() {
                        written.removed.push(real);
                    }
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

/// Turns off the housekeeping that git starts by itself, all of whose work would be dropped.
pub(super) fn adapt_environment(env: &mut Vec<(OsString, OsString)>) {
    add_git_settings(env, &[("gc.auto", "0"), ("maintenance.auto", "false")]);
}
