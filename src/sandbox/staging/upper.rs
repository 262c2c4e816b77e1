//! Reads an overlay's upper folder as a change. A command wrote it, so it may hold anything.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, Metadata};

use super::built_files;
use super::disposable::DisposableMoves;
use super::folders::StagingArea;
use crate::base::limits::{LARGEST_HOLES, MIB};
use crate::base::{Cancel, Code, Digest, Result, ToolError, escape};
use crate::change::{Change, CommandChange, CommandOrigin, Disk, Node, PathChange};
use crate::store::Content;
use crate::sys::confine::folders;
use crate::sys::replace::Access;
use crate::sys::tree;
use crate::workspace::{RelPath, View};

/// Each level holds a descriptor open.
const DEEPEST: usize = 100;
/// A ctime further ahead than this comes from a clock that has been set back since.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// The change, and the sockets and pipes that were left out of it.
pub(in crate::sandbox) fn read_change(
    area: &StagingArea,
    run: CommandOrigin,
    view: &View,
    cancel: &Cancel,
) -> Result<(Change, Vec<String>)> {
    let top = Dir::open_ambient_dir(area.hold.folder(), cap_std::ambient_authority())
        .and_then(|hold| folders::open_by_force(&hold, "upper".as_ref()))
        .map_err(unreadable("."))?;
    let mut reader = UpperReader {
        area,
        top: &top,
        view,
        cancel,
        disk: Disk::new(view),
        entries: Vec::new(),
        disposable: DisposableMoves::new(area, view, cancel),
        is_in_replaced_folder: false,
        left_out: Vec::new(),
    };
    reader.read_folder(&top, "", false)?;
    let UpperReader { mut entries, disposable, left_out, .. } = reader;
    entries.extend(disposable.mode_changes);
    area.git.drop_worktree_housekeeping(&mut entries);
    area.git.check_new_repositories(&entries)?;
    let made = CommandChange {
        run,
        entries,
        disposable: disposable.moves,
        staging: Some(area.hold.clone()),
        not_covered: Vec::new(),
        git: area.git.change(&area.hold, view, cancel)?,
    };
    Ok((Change::of_command(view, made)?, left_out))
}

struct UpperReader<'a> {
    area: &'a StagingArea,
    top: &'a Dir,
    view: &'a View,
    cancel: &'a Cancel,
    disk: Disk<'a>,
    entries: Vec<PathChange>,
    disposable: DisposableMoves<'a>,
    /// Whether someone moved a folder into this place during the run. Its files keep their ctimes.
    is_in_replaced_folder: bool,
    left_out: Vec<String>,
}

/// An entry of the upper folder.
struct UpperEntry<'a> {
    parent: &'a Dir,
    name: &'a OsStr,
    path: RelPath,
    about: Metadata,
}

impl UpperReader<'_> {
    /// With `replaces`, nothing that the real folder holds shows through.
    fn read_folder(&mut self, folder: &Dir, path: &str, replaces: bool) -> Result<()> {
        let names = names_in(folder, path)?;
        for name in &names {
            self.cancel.check()?;
            if !replaces && self.area.git.covers(&Path::new(path).join(name)) {
                continue;
            }
            let path = child_path(path, name)?;
            let about = folder.symlink_metadata(name).map_err(unreadable(path.as_str()))?;
            let entry = UpperEntry { parent: folder, name, path, about };
            if entry.about.is_dir() {
                self.read_subfolder(&entry, replaces)?;
            } else if entry.about.is_file() || entry.about.is_symlink() {
                self.read_file_or_link(&entry)?;
            } else {
                if !folders::is_whiteout(&entry.about) {
                    self.left_out.push(entry.path.to_string());
                }
                self.delete(entry.path)?;
            }
        }
        if replaces { self.delete_children(path, &names) } else { Ok(()) }
    }

    fn read_subfolder(&mut self, entry: &UpperEntry<'_>, parent_replaces: bool) -> Result<()> {
        let (path, before) = (entry.path.as_str(), &self.area.before);
        let folder = folders::open_by_force(entry.parent, entry.name).map_err(unreadable(path))?;
        let replaces = parent_replaces || folders::is_opaque(&folder);
        let real = self.real(path)?;
        let names = names_in(&folder, path)?;
        let names: Vec<&[u8]> = names.iter().map(|name| name.as_encoded_bytes()).collect();
        if real.as_ref().is_none_or(Metadata::is_dir)
            && before.is_disposable(path, &names)
            && !self.disposable.would_hide_denied_path(&folder, path)?
        {
            return self.read_disposable_folder(entry, parent_replaces);
        }
        let access = Access::of(&entry.about);
        let was = before.state_of(entry.path.as_bytes());
        let is_replaced = real.as_ref().is_some_and(|real| self.is_newer(real)) && {
            let now = tree::status_at(self.view.workspace.dir(), entry.path.as_bytes());
            now.ok().map(|now| now.stamp.identity) != was.map(|was| was.stamp.identity)
        };
        match real {
            Some(real) if real.is_dir() => {
                let old = Access::of(&real);
                // Someone else may have changed the mode, and then it is not the command's change.
                if access.mode != old.mode && was.is_none_or(|was| was.mode & 0o7777 != access.mode)
                {
                    self.push(&entry.path, Node::Folder(old), Node::Folder(access), None);
                }
            }
            _ => {
                let old = self.unchanged_node(&entry.path)?;
                self.push(&entry.path, old, Node::Folder(access), None);
            }
        }
        let outer = self.is_in_replaced_folder;
        self.is_in_replaced_folder |= is_replaced;
        self.read_folder(&folder, path, replaces)?;
        self.is_in_replaced_folder = outer;
        Ok(())
    }

    fn read_disposable_folder(&mut self, entry: &UpperEntry<'_>, replaces: bool) -> Result<()> {
        let (path, earlier_moves) = (entry.path.as_path(), self.disposable.moves.len());
        self.disposable.add_folder(entry.parent, path, Access::of(&entry.about), replaces)?;
        if self.area.masks.is_empty() {
            return Ok(());
        }
        let (moves, workspace) =
            (&self.disposable.moves[earlier_moves..], self.view.workspace.dir());
        built_files::refuse_new_placeholders(path, moves, self.top, workspace, self.cancel)
    }

    fn read_file_or_link(&mut self, entry: &UpperEntry<'_>) -> Result<()> {
        let (path, modified) = (&entry.path, mtime(&entry.about));
        let mut after = self.staged_node(entry)?;
        let real = self.real(path.as_str())?;
        let before = self.node_of(path, real.as_ref())?;
        let mask = self.area.masks.get(path.as_path());
        if let (Node::File(content, _), Some(mask), Some(secret)) =
            (&mut after, mask, before.content())
            && content.digest() == Digest::of(mask)
        {
            // Only the mode or the time of a masked file has changed, if anything has.
            *content = secret.clone();
        }
        if before == after {
            if real.as_ref().is_some_and(|real| mtime(real) != modified && !self.is_newer(real)) {
                self.push(path, before, after, modified.filter(|_| entry.about.is_file()));
            }
            return Ok(());
        }
        match self.check_unchanged(path) {
            Err(_) if self.was_only_opened(entry) => return Ok(()),
            checked => checked?,
        }
        if before.is_folder() {
            self.delete_contents(path.as_str())?;
        }
        self.push(path, before, after, modified.filter(|_| entry.about.is_file()));
        Ok(())
    }

    fn staged_node(&self, entry: &UpperEntry<'_>) -> Result<Node> {
        let UpperEntry { parent, name, path, about } = entry;
        let failed = unreadable(path.as_str());
        if about.is_symlink() {
            let target = parent.read_link_contents(name).map_err(failed)?;
            return Ok(Node::Link(target.into_os_string().into()));
        }
        if folders::hole_bytes(about) > LARGEST_HOLES {
            return Err(Code::LimitExceeded.error(format!(
                "{path} is a sparse file of {} MiB, which cannot be reviewed or kept. Make it in \
                 /tmp or in a disposable folder.",
                about.len() / MIB as u64
            )));
        }
        let access = Access::of(about);
        // Its other name may be in a disposable folder, where a later write goes unjudged.
        let content = if folders::has_other_names(about) {
            let file = folders::read_by_force(parent, name).map_err(failed)?;
            self.area.hold.add(file, self.cancel)?
        } else {
            if access.mode & 0o600 != 0o600 {
                folders::set_mode(parent, name.as_ref(), access.mode | 0o600).map_err(failed)?;
            }
            folders::strip_overlay_attributes(parent, name);
            Content::of_file(self.area.upper().join(path.as_path()), self.cancel)?
        };
        Ok(Node::File(content, access))
    }

    /// Opening a file for writing copies it up as it is, with its old mtime.
    fn was_only_opened(&self, entry: &UpperEntry<'_>) -> bool {
        self.area.before.state_of(entry.path.as_bytes()).is_some_and(|was| {
            was.stamp.size == entry.about.len()
                && was.mode & 0o7777 == Access::of(&entry.about).mode
                && mtime(&entry.about).is_some_and(|time| time < self.area.started)
        })
    }

    fn delete(&mut self, path: RelPath) -> Result<()> {
        let Some(real) = self.real(path.as_str())? else {
            return Ok(());
        };
        if real.is_dir() && self.area.before.is_disposable(path.as_str(), &[]) || is_special(&real)
        {
            self.disposable.add_deletion(path.as_path());
            return Ok(());
        }
        if real.is_dir() {
            self.delete_contents(path.as_str())?;
        }
        let before = self.unchanged_node(&path)?;
        self.push(&path, before, Node::Absent, None);
        Ok(())
    }

    fn delete_contents(&mut self, path: &str) -> Result<()> {
        self.delete_children(path, &BTreeSet::new())
    }

    fn delete_children(&mut self, path: &str, kept: &BTreeSet<OsString>) -> Result<()> {
        if !self.real(path)?.is_some_and(|real| real.is_dir()) {
            return Ok(());
        }
        let real = folders::open_folder(self.view.workspace.dir(), path.as_ref());
        for name in names_in(&real.map_err(unreadable(path))?, path)?.difference(kept) {
            self.cancel.check()?;
            self.delete(child_path(path, name)?)?;
        }
        Ok(())
    }

    /// What the workspace has at `path`, which nobody may have changed during the run.
    fn unchanged_node(&mut self, path: &RelPath) -> Result<Node> {
        let real = self.real(path.as_str())?;
        let node = self.node_of(path, real.as_ref())?;
        self.check_unchanged(path).map(|()| node)
    }

    fn node_of(&mut self, path: &RelPath, real: Option<&Metadata>) -> Result<Node> {
        if real.is_some() { self.disk.snapshot(path, self.cancel) } else { Ok(Node::Absent) }
    }

    /// It comes after reading the file, so that it covers what was read.
    fn check_unchanged(&self, path: &RelPath) -> Result<()> {
        let is_changed = match self.real(path.as_str())? {
            Some(real) => self.is_in_replaced_folder || self.is_newer(&real),
            None => self.area.before.state_of(path.as_bytes()).is_some(),
        };
        if !is_changed {
            return Ok(());
        }
        Err(Code::Conflict.error(format!(
            "{path} was changed by someone else while the command ran, and the command changed it \
             too. Run the command again."
        )))
    }

    fn is_newer(&self, real: &Metadata) -> bool {
        let changed = folders::ctime(real);
        self.area.started < changed && changed < SystemTime::now() + CLOCK_SLACK
    }

    fn real(&self, path: &str) -> Result<Option<Metadata>> {
        folders::find(self.view.workspace.dir(), path.as_ref()).map_err(unreadable(path))
    }

    fn push(&mut self, path: &RelPath, before: Node, after: Node, modified: Option<SystemTime>) {
        let is_folder = before.is_folder() || after.is_folder();
        self.entries.push(PathChange {
            modified,
            ignored: self.area.before.is_ignored(path.as_str(), is_folder),
            control: self.area.before.is_control(path.as_str()),
            secret: self.area.masks.contains_key(path.as_path()),
            ..PathChange::new(path.clone(), before, after)
        });
    }
}

fn is_special(entry: &Metadata) -> bool {
    !(entry.is_dir() || entry.is_file() || entry.is_symlink())
}

fn mtime(entry: &Metadata) -> Option<SystemTime> {
    entry.modified().ok().map(cap_std::time::SystemTime::into_std)
}

fn names_in(folder: &Dir, path: &str) -> Result<BTreeSet<OsString>> {
    Ok(folders::list(folder).map_err(unreadable(path))?.into_iter().map(|(name, _)| name).collect())
}

fn child_path(folder: &str, name: &OsStr) -> Result<RelPath> {
    let path = Path::new(folder).join(name);
    let refusal = |cause: &str| {
        let shown: String = path.to_string_lossy().chars().take(200).collect();
        Code::InvalidPath.error(format!(
            "{} {cause}, so it cannot be reviewed or undone. Leave it out, or make it in /tmp or in \
             a disposable folder.",
            escape::line(&shown)
        ))
    };
    if path.iter().count() > DEEPEST {
        return Err(refusal(&format!("lies more than {DEEPEST} folders deep")));
    }
    let text = path.to_str().ok_or_else(|| refusal("has a name that is not UTF-8"))?;
    RelPath::parse_allowing_git(text).map_err(|_| refusal("has a name that no file tool takes"))
}

fn unreadable(path: &str) -> impl Fn(io::Error) -> ToolError {
    move |error| ToolError::io(format_args!("Cannot read {path} after the command"), &error)
}
