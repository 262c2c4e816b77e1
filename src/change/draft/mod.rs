//! A change in the making: the workspace as it would be after the steps so far. Each path is read
//! once, and nothing is written.

mod tree;

use std::collections::{BTreeMap, HashMap};

use super::disk::{check_size, through_link};
use super::report::Item;
use super::{Change, ChangeOrigin, Content, Disk, Node, PathChange, parents, split};
use crate::base::limits::{FILES_IN_CHANGE, MIB};
use crate::base::{Code, Digest, Result, ToolError};
use crate::sys::replace::Access;
use crate::workspace::{RelPath, View};

/// Old and new bytes are all held in memory, so their sum has a limit of its own.
const BYTES_IN_CHANGE: usize = 1024 * MIB;
const FOLDERS_IN_CHANGE: usize = 10_000;

pub(super) struct Draft<'a> {
    view: &'a View,
    disk: Disk<'a>,
    slots: BTreeMap<String, Slot>,
    /// The spelling first used for each path in lower case.
    spellings: HashMap<String, String>,
    /// The paths that steps have added, by folder and folded name.
    new_names: HashMap<(String, String), Vec<String>>,
    bytes: usize,
}

struct Slot {
    entry: PathChange,
    /// Whether a step has set it, rather than only looked at it.
    set: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(view: &'a View) -> Self {
        let (slots, spellings, new_names) = Default::default();
        Self { view, disk: Disk::new(view), slots, spellings, new_names, bytes: 0 }
    }

    /// Checks a path that a tool was given.
    pub(super) fn resolve(&self, given: &str) -> Result<RelPath> {
        let path = self.view.resolve(given)?;
        if path.is_root() {
            return Err(
                Code::InvalidPath.error("That path is the workspace itself. Name something in it.")
            );
        }
        Ok(path)
    }

    /// Checks a path that is to hold a file. Its last slash would otherwise just be dropped.
    pub(super) fn resolve_file(&self, given: &str) -> Result<RelPath> {
        let path = self.resolve(given)?;
        if given.ends_with(std::path::is_separator) {
            return Err(Code::InvalidPath.error(format!(
                "{path}/ names a folder. Give the whole path, with the file's name."
            )));
        }
        Ok(path)
    }

    /// What `path` holds at this point.
    pub(super) fn get(&mut self, path: &RelPath) -> Result<Node> {
        Ok(self.slot(path)?.entry.after.clone())
    }

    /// What `path` held before the first step.
    pub(super) fn original(&mut self, path: &RelPath) -> Result<Node> {
        Ok(self.slot(path)?.entry.before.clone())
    }

    fn slot(&mut self, path: &RelPath) -> Result<&mut Slot> {
        let key = path.as_str();
        if !self.slots.contains_key(key) {
            let (before, secret) = if self.is_known_absent(key)? {
                (Node::Absent, false)
            } else {
                self.disk.read(path)?
            };
            self.count(before.size(), 0)?;
            self.insert(path, before, secret);
        }
        Ok(self.slots.get_mut(key).expect("it was just added"))
    }

    pub(super) fn assume_absent(&mut self, path: &RelPath) {
        self.insert(path, Node::Absent, false);
    }

    fn insert(&mut self, path: &RelPath, before: Node, secret: bool) {
        let entry =
            PathChange { path: path.clone(), after: before.clone(), before, from: None, secret };
        self.slots.insert(path.to_string(), Slot { entry, set: false });
    }

    /// Whether `path` is absent whatever the disk says: its parent is a link that this change
    /// replaces, or it is another spelling of a name that this change removes.
    fn is_known_absent(&mut self, path: &str) -> Result<bool> {
        let mut above = parents(path).filter_map(|parent| self.slots.get(parent));
        if above.any(|parent| parent.set && !parent.entry.before.is_folder()) {
            return Ok(true);
        }
        let first = self.spellings.entry(path.to_lowercase()).or_insert_with(|| path.to_owned());
        match self.slots.get(first) {
            Some(other) if self.disk.is_alias(path, first) => match other.entry.after {
                Node::Absent => Ok(true),
                _ => Err(one_file(path, first)),
            },
            _ => Ok(false),
        }
    }

    fn count(&mut self, more: usize, less: usize) -> Result<()> {
        self.bytes = self.bytes + more - less;
        if self.bytes > BYTES_IN_CHANGE {
            return Err(too_much(format_args!(
                "{} MiB of old and new content",
                BYTES_IN_CHANGE / MIB
            )));
        }
        if self.slots.len() > 2 * (FILES_IN_CHANGE + FOLDERS_IN_CHANGE) {
            return Err(too_many());
        }
        Ok(())
    }

    /// Puts `node` at `path`, whose parent the caller has seen to.
    pub(super) fn set(&mut self, path: &RelPath, node: Node, from: Option<RelPath>) -> Result<()> {
        let size = node.size();
        check_size(path, size as u64)?;
        let slot = self.slot(path)?;
        let replaced = if slot.set { slot.entry.after.size() } else { 0 };
        // A folder that is removed and made again is simply kept.
        let kept = node.is_folder() && slot.entry.before.is_folder();
        slot.entry.after = if kept { slot.entry.before.clone() } else { node };
        slot.entry.from = from.filter(|from| !kept && from != path);
        slot.set = true;
        self.count(size, replaced)
    }

    /// Gives an existing file new bytes and access.
    pub(super) fn rewrite(&mut self, path: &RelPath, bytes: Vec<u8>, access: Access) -> Result<()> {
        let from = self.slot(path)?.entry.from.clone();
        self.set(path, Node::File(bytes.into(), access), from)
    }

    /// The file at `path`, to be overwritten unseen.
    pub(super) fn file(&mut self, path: &RelPath) -> Result<(Content, Access)> {
        match self.get(path)? {
            Node::File(content, access) => Ok((content, access)),
            Node::Absent => Err(self.not_found(path)),
            Node::Link(target) => Err(through_link(path, target.as_os_str().as_ref())),
            Node::Folder(_) => {
                Err(Code::NotAFile.error(format!("{path} is a folder. Name a file.")))
            }
        }
    }

    /// The file at `path`, to be matched against.
    pub(super) fn readable_file(&mut self, path: &RelPath) -> Result<(Content, Access)> {
        self.check_not_secret(path)?;
        self.file(path)
    }

    pub(super) fn is_secret(&mut self, path: &RelPath) -> Result<bool> {
        Ok(self.view.guards().is_secret(path.as_str()) || self.slot(path)?.entry.secret)
    }

    pub(super) fn check_not_secret(&mut self, path: &RelPath) -> Result<()> {
        if self.is_secret(path)? { Err(withheld(path)) } else { Ok(()) }
    }

    /// Checks the hash that the file had before the first step.
    pub(super) fn expect_hash(&mut self, path: &RelPath, expected: Option<&str>) -> Result<()> {
        let Some(expected) = expected else {
            return Ok(());
        };
        self.check_not_secret(path)?;
        let is_expected = |found: Digest| expected.trim().parse() == Ok(found);
        let found = match self.original(path)?.digest().or(self.get(path)?.digest()) {
            Some(found) if is_expected(found) => return Ok(()),
            Some(found) => format!("its SHA-256 is {found}"),
            None => "there is no such file".to_owned(),
        };
        Err(Code::Conflict.error(format!(
            "{path} does not have the expected_hash: {found}. Read it again and send a new change."
        )))
    }

    /// The change, once it is known to be within the limits and this user's rights.
    pub(super) fn finish(mut self, origin: ChangeOrigin) -> Result<Change> {
        let slots = std::mem::take(&mut self.slots).into_values().filter(|slot| slot.set);
        let entries = slots.map(|slot| slot.entry);
        let entries =
            entries.filter(|entry| !(entry.before.is_absent() && entry.after.is_absent()));
        let change = Change { origin, entries: entries.collect(), renames: Vec::new() };
        let (folders, files): (Vec<_>, Vec<_>) =
            change.items().into_iter().partition(Item::is_folder);
        if files.len() > FILES_IN_CHANGE || folders.len() > FOLDERS_IN_CHANGE {
            return Err(too_many());
        }
        let mut parents: Vec<&str> =
            change.steps().map(|entry| split(entry.path.as_str()).0).collect();
        parents.dedup();
        parents.retain(|parent| change.entry(parent).is_none_or(|entry| entry.before.is_folder()));
        for parent in parents {
            self.disk.check_changeable(parent)?;
        }
        Ok(change)
    }
}

pub(super) fn withheld(path: &RelPath) -> ToolError {
    Code::SecretFile.error(format!(
        "{path} is a secret file, so it cannot be matched against, hashed or moved. Ask the person \
         to make this change, or to list the file under filesystem.secrets.except."
    ))
}

fn one_file(path: &str, other: &str) -> ToolError {
    Code::InvalidPath.error(format!(
        "{path} and {other} are one file here, since letter case or Unicode composition is \
         ignored. Spell it one way."
    ))
}

fn too_much(limit: impl std::fmt::Display) -> ToolError {
    Code::LimitExceeded
        .error(format!("The limit for one change is {limit}. Split it up, or use a command."))
}

fn too_many() -> ToolError {
    too_much(format_args!("{FILES_IN_CHANGE} files and {FOLDERS_IN_CHANGE} folders"))
}
