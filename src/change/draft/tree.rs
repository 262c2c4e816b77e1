//! The steps of a draft that add, move and remove names. None overwrites, goes through a link, or
//! makes a name that could not be, or that the agent cannot have meant.

use unicode_normalization::UnicodeNormalization;

use super::{Draft, one_file, too_many};
use crate::base::limits::FILES_IN_CHANGE;
use crate::base::{Code, Result, ToolError};
use crate::change::disk::through_link;
use crate::change::{Node, PathChange};
use crate::config::fold;
use crate::sys::replace::Access;
use crate::workspace::{RelPath, parent_folders, split_last};

/// One path of a tree that is being moved.
pub(crate) struct LiftedNode {
    /// Its path below the top of the tree: empty, or with a slash in front.
    suffix: String,
    node: Node,
    from: Option<RelPath>,
}

impl Draft<'_> {
    /// Puts something new at `path`, making missing folders if `make_parents`.
    pub(crate) fn create(&mut self, path: &RelPath, node: Node, make_parents: bool) -> Result<()> {
        self.ensure_parent(path, make_parents)?;
        self.check_free(path)?;
        self.set(path, node, None)
    }

    fn check_free(&mut self, path: &RelPath) -> Result<()> {
        if !self.get(path)?.is_absent() {
            return Err(Code::AlreadyExists.error(format!(
                "{path} already exists, and creating or moving never overwrites. Change it in \
                 place, or delete it first."
            )));
        }
        if matches!(path.as_str(), "~" | "file:") {
            return Err(Code::InvalidPath.error(format!(
                "`{path}` would be a folder's name here, not the home folder or a URL. Use a path \
                 relative to the workspace."
            )));
        }
        self.disk.check_name(split_last(path.as_str()).1)?;
        self.check_no_new_alias(path)?;
        match self.near_name(path) {
            Some(near) => Err(Code::AlreadyExists.error(format!(
                "{path} would be a twin of `{near}`, which looks the same but is spelt with other \
                 characters. Use that spelling."
            ))),
            None => Ok(()),
        }
    }

    /// Refuses a name that the disk would take for another one that this change adds.
    fn check_no_new_alias(&mut self, path: &RelPath) -> Result<()> {
        let path = path.as_str();
        let (folder, name) = split_last(path);
        let spellings = self.new_names.entry((folder.to_owned(), fold(name))).or_default();
        for other in spellings.iter().filter(|other| *other != path) {
            let is_added =
                self.entries.get(other).is_some_and(|entry| !entry.change.after.is_absent());
            if is_added && (other.nfc().eq(path.nfc()) || self.disk.ignores_case(folder)) {
                return Err(one_file(path, other));
            }
        }
        spellings.push(path.to_owned());
        Ok(())
    }

    pub(crate) fn ensure_parent(&mut self, path: &RelPath, make: bool) -> Result<()> {
        let nearest = self.entries.get(split_last(path.as_str()).0);
        if nearest.is_some_and(|parent| parent.change.after.is_folder()) {
            return Ok(());
        }
        for parent in parent_folders(path.as_str()) {
            let parent = RelPath::parse_allowing_git(parent)?;
            match self.get(&parent)? {
                Node::Folder(_) => {}
                Node::Absent => {
                    self.check_free(&parent)?;
                    if !make {
                        return Err(Code::NotFound.error(format!(
                            "The parent folder {parent} does not exist. Set create_parents to make it."
                        )));
                    }
                    self.set(&parent, Node::Folder(Access::NEW_FOLDER), None)?;
                }
                Node::Link(target) => {
                    return Err(through_link(parent, target.as_os_str().as_ref()));
                }
                Node::File(..) => {
                    return Err(Code::NotADirectory
                        .error(format!("{parent} is a file, so it cannot hold {path}.")));
                }
            }
        }
        Ok(())
    }

    /// Deletes a file, a link, or a folder with all that it holds.
    pub(crate) fn delete(&mut self, path: &RelPath) -> Result<()> {
        self.tree(path)?.iter().try_for_each(|path| self.set(path, Node::Absent, None))
    }

    /// Moves a file, a link, or a folder with all that it holds.
    pub(crate) fn rename(&mut self, from: &RelPath, to: &RelPath) -> Result<()> {
        if to.starts_with(from) {
            return Err(
                Code::InvalidPath.error(format!("{from} cannot be moved onto or into itself."))
            );
        }
        let lifted = self.lift(from)?;
        self.put_down(lifted, to)
    }

    /// The first half of a move: takes `top` away, with all that it holds.
    pub(crate) fn lift(&mut self, top: &RelPath) -> Result<Vec<LiftedNode>> {
        let mut lifted = Vec::new();
        for path in self.tree(top)? {
            let PathChange { before, after, from: earlier, .. } = self.entry(&path)?.change.clone();
            if !after.is_folder() {
                self.check_not_secret(&path)?;
            }
            self.set(&path, Node::Absent, None)?;
            lifted.push(LiftedNode {
                suffix: path.as_str()[top.as_str().len()..].to_owned(),
                node: after,
                from: if before.is_absent() { earlier } else { earlier.or(Some(path)) },
            });
        }
        Ok(lifted)
    }

    /// The second half of a move.
    pub(crate) fn put_down(&mut self, lifted: Vec<LiftedNode>, to: &RelPath) -> Result<()> {
        self.ensure_parent(to, true)?;
        self.check_free(to)?;
        for LiftedNode { suffix, node, from } in lifted {
            self.put(&RelPath::parse(&format!("{to}{suffix}"))?, node, from)?;
        }
        Ok(())
    }

    /// Deletes `path` if it is a folder from which earlier steps have taken every file.
    pub(crate) fn delete_if_emptied(&mut self, path: &RelPath) -> Result<()> {
        if !self.get(path)?.is_folder() {
            return Ok(());
        }
        for inner in self.tree(path)? {
            if !self.get(&inner)?.is_folder() {
                return Ok(());
            }
        }
        self.delete(path)
    }

    /// `top`, which must exist, and everything under it, each folder before what it holds.
    fn tree(&mut self, top: &RelPath) -> Result<Vec<RelPath>> {
        if self.get(top)?.is_absent() {
            return Err(self.not_found(top));
        }
        let (mut all, mut next, mut files) = (vec![top.clone()], 0, 0);
        while let Some(path) = all.get(next).cloned() {
            next += 1;
            if !self.get(&path)?.is_folder() {
                continue;
            }
            for child in self.children(&path)? {
                let child = RelPath::parse(&child).map_err(|error| ToolError {
                    message: format!("{top} cannot be moved or deleted whole. {error}"),
                    ..error
                })?;
                let found = self.get(&child)?;
                if found.is_absent() {
                    return Err(Code::InvalidPath.error(format!(
                        "{top} cannot be moved or deleted whole: the name of {child} is not UTF-8, \
                         or it has just gone. Use a command."
                    )));
                }
                files += usize::from(!found.is_folder());
                if files > FILES_IN_CHANGE {
                    return Err(too_many());
                }
                all.push(child);
            }
        }
        Ok(all)
    }

    /// What the folder holds directly at this point.
    pub(crate) fn children(&mut self, folder: &RelPath) -> Result<Vec<String>> {
        let on_disk = self.original(folder)?.is_folder();
        let mut children = if on_disk { self.disk.children(folder.as_str())? } else { Vec::new() };
        children.retain(|child| !self.entries.contains_key(child));
        let under = self.entries.range(format!("{folder}/")..format!("{folder}0"));
        let present = under.filter(|(path, entry)| {
            split_last(path).0 == folder.as_str() && !entry.change.after.is_absent()
        });
        children.extend(present.map(|(path, _)| path.clone()));
        Ok(children)
    }

    /// An existing path that differs from the missing `path` only in how a name is composed.
    fn near_name(&mut self, path: &RelPath) -> Option<String> {
        let near = self.disk.near_name(path.as_str())?;
        let gone = self.entries.get(&near).is_some_and(|entry| entry.change.after.is_absent());
        (!gone).then_some(near)
    }

    pub(super) fn not_found(&mut self, path: &RelPath) -> ToolError {
        let text = path.as_str();
        let near = parent_folders(text).chain([text]).find_map(|start| {
            let part = RelPath::parse(start).ok()?;
            self.get(&part).ok().filter(Node::is_absent)?;
            Some(self.near_name(&part)? + &text[start.len()..])
        });
        Code::NotFound.error(match near {
            Some(near) => {
                format!("{path} does not exist, but `{near}` looks the same. Use that spelling.")
            }
            None => format!("{path} does not exist. Find it with filesystem_find, or create it."),
        })
    }
}
