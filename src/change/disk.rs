//! Looks at the workspace the way a change sees it: one component at a time from the root's
//! handle, through no link.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};

use super::node::Node;
use super::{Change, ChangeOrigin};
use crate::base::limits::{FILE_BYTES, MIB};
use crate::base::{Cancel, Code, Result, ToolError, abridge};
use crate::store::Content;
use crate::sys::replace::{self, Access};
use crate::sys::tree;
use crate::workspace::{LinkedSecrets, Lookalikes, RelPath, SECRET_HEAD_BYTES, View, split_last};

pub(crate) struct Disk<'a> {
    view: &'a View,
    /// The folder last asked for. Paths come in order, so the next is usually in or under it.
    last: Option<(PathBuf, Rc<Dir>)>,
    linked_secrets: LinkedSecrets,
    /// By folder, so that each is listed once however many names are made in it.
    lookalikes: HashMap<String, Lookalikes>,
}

pub(crate) struct OpenFile {
    pub file: File,
    pub size: u64,
}

impl<'a> Disk<'a> {
    pub(crate) fn new(view: &'a View) -> Self {
        Self {
            view,
            last: None,
            linked_secrets: LinkedSecrets::default(),
            lookalikes: HashMap::new(),
        }
    }

    /// The folder at `path`, or `None` if there is none. A link on the way is an error.
    pub(super) fn folder(&mut self, path: impl AsRef<Path>) -> Result<Option<Rc<Dir>>> {
        let path = path.as_ref();
        let failed = |error| ToolError::io(format_args!("Cannot open {}/", path.display()), &error);
        let (mut reached, mut folder) = match &self.last {
            Some((last, folder)) if path.starts_with(last) => (last.clone(), Rc::clone(folder)),
            _ => (PathBuf::new(), Rc::new(self.view.workspace.dir().try_clone().map_err(failed)?)),
        };
        for name in path.iter().skip(reached.iter().count()) {
            reached.push(name);
            folder = match folder.open_dir_nofollow(name) {
                Ok(inner) => Rc::new(inner),
                Err(error) => {
                    return match (folder.read_link_contents(name), stat(&folder, name)) {
                        (Ok(target), _) => Err(through_link(reached.display(), &target)),
                        (_, Ok(found)) if !found.as_ref().is_some_and(Metadata::is_dir) => Ok(None),
                        _ => Err(failed(error)),
                    };
                }
            };
        }
        self.last = Some((reached, Rc::clone(&folder)));
        Ok(Some(folder))
    }

    /// The folder at `path`, or `None` if there is none or a link is on the way.
    pub(crate) fn real_folder(&mut self, path: impl AsRef<Path>) -> Result<Option<Rc<Dir>>> {
        self.folder(path).or_else(|error| if is_obstacle(&error) { Ok(None) } else { Err(error) })
    }

    /// The folder at `path`, which a change relies on.
    pub(crate) fn existing_folder(&mut self, path: &str) -> Result<Rc<Dir>> {
        self.real_folder(path)?.ok_or_else(|| conflict(path))
    }

    /// What is at `path`, with a file open but not read.
    pub(crate) fn open(&mut self, path: &str) -> Result<Node<OpenFile>> {
        let (parent, name) = split_last(path);
        match self.folder(parent)? {
            Some(folder) => open_in(&folder, name, path),
            None => Ok(Node::Absent),
        }
    }

    /// What is at `path`. A file of any size is hashed, and left where it is.
    pub(crate) fn snapshot(&mut self, path: &RelPath, cancel: &Cancel) -> Result<Node> {
        let place = self.view.workspace.root().join(path.as_path());
        self.open(path.as_str())?
            .try_map(|open| Content::of_workspace_file(place, &open.file, cancel))
    }

    /// What is at `path`, and whether it is a secret file: by this name, another, or its content.
    /// `fits_in_memory` is given a file's size, and may refuse it.
    pub(super) fn read(
        &mut self,
        checked: &RelPath,
        fits_in_memory: impl FnOnce(u64) -> Result<bool>,
    ) -> Result<(Node, bool)> {
        let (path, view, mut secret) = (checked.as_str(), self.view, false);
        let node = self.open(path)?.try_map(|&OpenFile { ref file, size }| {
            let is_loaded = fits_in_memory(size)?;
            let wanted = if is_loaded { size + 1 } else { SECRET_HEAD_BYTES as u64 };
            let mut bytes = Vec::with_capacity(wanted as usize);
            file.take(wanted).read_to_end(&mut bytes).map_err(unreadable(path))?;
            let status = tree::status_of(file).map_err(unreadable(path))?;
            secret = view.guards().is_secret(path)
                || view
                    .guards()
                    .is_secret_content(path, &bytes[..bytes.len().min(SECRET_HEAD_BYTES)])
                || self.linked_secrets.name_of(view, &status, &Cancel::default())?.is_some();
            if is_loaded && bytes.len() as u64 <= size {
                return Ok(bytes.into());
            }
            let place = view.workspace.root().join(path);
            Content::of_workspace_file(place, bytes.chain(file), &Cancel::default())
        })?;
        Ok((node, secret))
    }

    /// Fails with a conflict unless `path` holds `expected`, byte for byte.
    pub(crate) fn expect(&mut self, path: &str, expected: &Node) -> Result<()> {
        check_holds(self.open(path), expected, path)
    }

    /// The paths of all that a folder holds directly, in no order.
    pub(crate) fn children(&mut self, path: &str) -> Result<Vec<String>> {
        let Some(folder) = self.folder(path)? else {
            return Ok(Vec::new());
        };
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let listed = folder.entries().and_then(|entries| {
            entries.map(|entry| Ok(format!("{prefix}{}", entry?.file_name().display()))).collect()
        });
        listed.map_err(unreadable(path))
    }

    /// The path of an entry that looks like the missing `path`, but is spelt otherwise.
    pub(super) fn near_name(&mut self, path: &str) -> Option<String> {
        let (parent, name) = split_last(path);
        if !Lookalikes::may_exist(name) {
            return None;
        }
        if !self.lookalikes.contains_key(parent) {
            let listed = Lookalikes::in_folder(&*self.folder(parent).ok()??);
            self.lookalikes.insert(parent.to_owned(), listed);
        }
        let near = self.lookalikes[parent].of(name)?;
        Some(format!("{}{near}", &path[..path.len() - name.len()]))
    }

    /// Refuses a name that the file system will not take. Its folder may not exist yet, so the
    /// root is asked.
    pub(super) fn check_name(&self, name: &str) -> Result<()> {
        match self.view.workspace.dir().symlink_metadata(name) {
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => Err(Code::InvalidPath
                .error(format!("`{}` cannot be a name here: {error}.", abridge(name)))),
            _ => Ok(()),
        }
    }

    /// Fails unless this user may change the entries of each folder in which `change` works, and
    /// also read it, as flushing it and taking a change back both need. A file tool respects a
    /// read-only folder; the others work in any that this user owns.
    pub(super) fn check_parents_changeable(&mut self, change: &Change) -> Result<()> {
        use ChangeOrigin::{Edit, Patch, Write};
        let is_tool = matches!(change.origin(), Write | Edit | Patch);
        let mut parents: Vec<&str> =
            change.changed_entries().map(|entry| split_last(entry.path.as_str()).0).collect();
        parents.dedup();
        parents.retain(|parent| change.entry(parent).is_none_or(|entry| entry.before.is_folder()));
        for path in parents {
            let folder = self.existing_folder(path)?;
            replace::check_writable(&folder)
                .or_else(
                    |error| if !is_tool && replace::is_own(&folder) { Ok(()) } else { Err(error) },
                )
                .and_then(|()| tree::open_directory(&folder, b"").map(drop))
                .map_err(|error| ToolError::io(format_args!("Cannot write in ./{path}"), &error))?;
        }
        Ok(())
    }

    /// Whether `path` is only another spelling of `other`, as it is where letter case is ignored.
    pub(super) fn is_alias(&mut self, path: &str, other: &str) -> bool {
        path != other
            && path.to_lowercase() == other.to_lowercase()
            && self.open(path).is_ok_and(|found| !found.is_absent())
            && !(self.is_spelt_as(path) && self.is_spelt_as(other))
            && self.open(other).is_ok_and(|found| !found.is_absent())
    }

    /// Whether the folder at `path`, or the one that it would be made in, ignores letter case.
    /// Nothing may be written to find out, so an existing name is tried in the other case.
    pub(super) fn ignores_case(&mut self, mut path: &str) -> bool {
        loop {
            if let Ok(Some(folder)) = self.folder(path) {
                let children = self.children(path).unwrap_or_default();
                let probe = children.iter().find_map(|child| {
                    let name = split_last(child).1;
                    let cases = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
                    let other = cases.into_iter().find(|other| other != name)?;
                    let is_listed = children.iter().any(|child| split_last(child).1 == other);
                    Some(!is_listed && folder.symlink_metadata(other).is_ok())
                });
                if let Some(answer) = probe {
                    return answer;
                }
                if replace::claims_to_ignore_case(&folder) {
                    return true;
                }
            }
            if path.is_empty() {
                return false;
            }
            path = split_last(path).0;
        }
    }

    fn is_spelt_as(&mut self, path: &str) -> bool {
        let parent = split_last(path).0;
        let listed = self.children(parent).is_ok_and(|all| all.iter().any(|child| child == path));
        listed && (parent.is_empty() || self.is_spelt_as(parent))
    }
}

fn stat(folder: &Dir, name: &OsStr) -> io::Result<Option<Metadata>> {
    use io::ErrorKind::{InvalidFilename, NotFound};
    match folder.symlink_metadata(name) {
        Err(error) if matches!(error.kind(), NotFound | InvalidFilename) => Ok(None),
        found => found.map(Some),
    }
}

/// What is under `name` in `folder`. Errors call it `path`.
fn open_in(folder: &Dir, name: &str, path: &str) -> Result<Node<OpenFile>> {
    let failed = unreadable(path);
    let Some(found) = stat(folder, name.as_ref()).map_err(&failed)? else {
        return Ok(Node::Absent);
    };
    if found.is_symlink() {
        let target = folder.read_link_contents(name).map_err(&failed)?;
        return Ok(Node::Link(target.into_os_string().into()));
    }
    if found.is_dir() {
        return Ok(Node::Folder(Access::of(&found)));
    }
    check_regular(path, &found)?;
    let file = tree::open_file(folder, name.as_bytes()).map_err(&failed)?;
    // The name may have been given to something else since the first look.
    let found = Metadata::from_file(&file).map_err(&failed)?;
    check_regular(path, &found)?;
    Ok(Node::File(OpenFile { file, size: found.len() }, Access::of(&found)))
}

/// As [`Disk::expect`], for what was at `path` and has been renamed to `name` in `folder`.
pub(crate) fn expect_in(folder: &Dir, name: &str, path: &str, expected: &Node) -> Result<()> {
    check_holds(open_in(folder, name, path), expected, path)
}

fn check_holds(found: Result<Node<OpenFile>>, expected: &Node, path: &str) -> Result<()> {
    let found = found.map_err(|error| if is_obstacle(&error) { conflict(path) } else { error })?;
    let same = match (expected.content(), found.content()) {
        (Some(content), Some(open)) => content.is_in(&open.file)?,
        _ => false,
    };
    if expected.is_still(&found, |_, _| same) { Ok(()) } else { Err(conflict(path)) }
}

fn check_regular(path: &str, found: &Metadata) -> Result<()> {
    if found.is_file() {
        return Ok(());
    }
    Err(Code::NotAFile.error(format!(
        "{path} is a pipe, socket or device. Only files, folders and links can be changed."
    )))
}

/// The file tools' limit.
pub(super) fn check_size(path: impl std::fmt::Display, size: u64) -> Result<()> {
    if size <= FILE_BYTES as u64 {
        return Ok(());
    }
    Err(Code::LimitExceeded.error(format!(
        "{path} comes to {size} bytes, and the limit for a file to change is {} MiB. Use a command.",
        FILE_BYTES / MIB
    )))
}

fn unreadable(path: &str) -> impl Fn(io::Error) -> ToolError {
    move |error| ToolError::io(format_args!("Cannot read {path}"), &error)
}

/// Whether looking failed because of what is there, rather than because of the machine.
pub(super) fn is_obstacle(error: &ToolError) -> bool {
    !matches!(error.code, Code::IoError | Code::PermissionDenied)
}

pub(crate) fn conflict(path: &str) -> ToolError {
    Code::Conflict.error(format!(
        "{path} has changed since this change was worked out, so nothing was changed. Read it \
         again and send a new change."
    ))
}

pub(super) fn through_link(link: impl std::fmt::Display, target: &Path) -> ToolError {
    // A message names no path outside the workspace.
    let link = link.to_string();
    let depth = Path::new(&link).iter().count() - 1;
    let climbs = target.iter().filter(|part| *part == "..").count();
    let target = match target.file_name() {
        Some(name) if target.has_root() || climbs > depth => format!("…/{}", name.display()),
        _ => target.display().to_string(),
    };
    Code::SymbolicLink.error(format!(
        "{link} is a symbolic link to {target}, and changes go through no link. If its target is \
         in the workspace, change that by its own path."
    ))
}
