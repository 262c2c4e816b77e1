//! Turns what a command did in a disposable folder into as few renames as will land it.

use std::io::{self, Read};
use std::path::Path;

use cap_std::fs::Dir;

use super::folders::StagingArea;
use crate::base::{Cancel, Result, ToolError};
use crate::change::{DisposableMove, Node, PathChange};
use crate::masking;
use crate::sys::confine::folders;
use crate::sys::replace::Access;
use crate::workspace::{RelPath, View};

/// Only folders that the workspace has too are entered, and each holds a descriptor open.
const DEEPEST: usize = 100;

pub(super) struct DisposableMoves<'a> {
    area: &'a StagingArea,
    view: &'a View,
    cancel: &'a Cancel,
    pub moves: Vec<DisposableMove>,
    /// No rename can give a folder that stays a new mode.
    pub mode_changes: Vec<PathChange>,
}

impl<'a> DisposableMoves<'a> {
    pub(super) fn new(area: &'a StagingArea, view: &'a View, cancel: &'a Cancel) -> Self {
        Self { area, view, cancel, moves: Vec::new(), mode_changes: Vec::new() }
    }

    /// Whether the upper `folder` at `path` holds a denied path that only a marker would let pass.
    pub(super) fn would_hide_denied_path(&self, folder: &Dir, path: &str) -> Result<bool> {
        let rules = &self.view.settings.filesystem.rules;
        if !rules.has_deny_rule() || !self.area.before.is_only_marked(path) {
            return Ok(false);
        }
        // What cannot be looked at is judged like any other folder.
        let (Ok(entries), true) = (folders::list(folder), path.split('/').count() <= DEEPEST)
        else {
            return Ok(true);
        };
        for (name, is_folder) in entries {
            self.cancel.check()?;
            let path = format!("{path}/{}", name.to_string_lossy());
            let look_inside = || {
                let inner = folders::open_folder(folder, name.as_ref());
                inner.map_or(Ok(true), |inner| self.would_hide_denied_path(&inner, &path))
            };
            if rules.denies(&path) || is_folder && look_inside()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn add_deletion(&mut self, path: &Path) {
        self.moves.push(DisposableMove { path: path.to_owned(), source: None });
    }

    /// Adds the upper folder's subfolder at `path`, which `parent` holds. `access` is as the
    /// command left it.
    pub(super) fn add_folder(
        &mut self,
        parent: &Dir,
        path: &Path,
        access: Access,
        replaces: bool,
    ) -> Result<()> {
        let failed = unreadable(path);
        let name = path.file_name().unwrap_or_default();
        let folder = folders::open_by_force(parent, name).map_err(&failed)?;
        let real = folders::find(self.view.workspace.dir(), path).map_err(&failed)?;
        if replaces || folders::is_opaque(&folder) {
            self.add_move(parent, path);
        } else if let Some(real) = real.filter(|real| real.is_dir()) {
            self.add_mode_change(path, Access::of(&real), access);
            self.merge(&folder, path)?;
        } else if !folders::is_copied_up(&folder) {
            self.add_move(parent, path);
        }
        // Otherwise it only adds to a folder that has been deleted since, and is no use alone.
        Ok(())
    }

    fn add_mode_change(&mut self, path: &Path, old: Access, new: Access) {
        if old.mode != new.mode
            && let Some(Ok(path)) = path.to_str().map(RelPath::parse)
        {
            let change = PathChange::new(path, Node::Folder(old), Node::Folder(new));
            self.mode_changes.push(PathChange { ignored: true, ..change });
        }
    }

    fn merge(&mut self, folder: &Dir, path: &Path) -> Result<()> {
        require_shallow(path)?;
        for (name, is_folder) in folders::list(folder).map_err(unreadable(path))? {
            self.cancel.check()?;
            let path = path.join(&name);
            let about = folder.symlink_metadata(&name).map_err(unreadable(&path))?;
            if is_folder {
                self.add_folder(folder, &path, Access::of(&about), false)?;
            } else if !about.is_file() && !about.is_symlink() {
                self.add_deletion(&path);
            } else if about.is_symlink() || !self.is_mask(folder, &path)? {
                self.add_move(folder, &path);
            }
        }
        Ok(())
    }

    /// Whether this file is only a copy of a mask. One that was edited is refused.
    fn is_mask(&self, parent: &Dir, path: &Path) -> Result<bool> {
        let Some(mask) = self.area.masks.get(path) else {
            return Ok(false);
        };
        let open = || folders::read_by_force(parent, path.file_name().unwrap_or_default());
        if open().and_then(masking::count_placeholders).map_err(unreadable(path))? == 0 {
            return Ok(false);
        }
        let mut start = Vec::new();
        let read = open().and_then(|file| file.take(mask.len() as u64 + 1).read_to_end(&mut start));
        if read.is_ok() && start == *mask {
            return Ok(true);
        }
        Err(masking::placeholder_refusal(path.to_string_lossy()))
    }

    fn add_move(&mut self, parent: &Dir, path: &Path) {
        folders::strip_overlay_attributes(parent, path.file_name().unwrap_or_default());
        let source = Some(self.area.upper().join(path));
        self.moves.push(DisposableMove { path: path.to_owned(), source });
    }
}

/// Bounds a walk through a disposable folder.
pub(super) fn require_shallow(path: &Path) -> Result<()> {
    if path.iter().count() > DEEPEST {
        return Err(unreadable(path)(io::Error::other("its folders are nested too deeply")));
    }
    Ok(())
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> ToolError {
    move |error| {
        ToolError::io(format_args!("Cannot read {} after the command", path.display()), &error)
    }
}
