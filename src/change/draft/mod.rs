//! A change in the making: the workspace as it would be after the steps so far. Each path is read
//! once, and nothing in the workspace is written.

mod tree;

use std::collections::{BTreeMap, HashMap};

use super::disk::{check_size, through_link};
use super::items::ChangeItem;
use super::{Change, ChangeOrigin, ChangeParts, Disk, Node, PathChange, notebook};
use crate::base::limits::{FILE_BYTES, FILES_IN_CHANGE, MIB};
use crate::base::{Code, Digest, Result, ToolError};
use crate::store::{Content, Store};
use crate::sys::replace::Access;
use crate::workspace::{RelPath, View, parent_folders};

/// Once this much content is in memory, further files stay on disk, where each is read and hashed
/// several times.
const BYTES_IN_MEMORY: u64 = 12 * MIB as u64;
/// Of old content, all of which is copied for undo.
const BYTES_IN_CHANGE: u64 = 2048 * MIB as u64;
const FOLDERS_IN_CHANGE: usize = 10_000;

pub(super) struct Draft<'a> {
    view: &'a View,
    disk: Disk<'a>,
    entries: BTreeMap<String, DraftEntry>,
    /// The spelling first used for each path in lower case.
    spellings: HashMap<String, String>,
    /// The paths that steps have added, by folder and folded name.
    new_names: HashMap<(String, String), Vec<String>>,
    /// Whether the file tools' limits apply.
    is_limited: bool,
    old_bytes: u64,
    bytes_in_memory: u64,
}

struct DraftEntry {
    change: PathChange,
    /// Whether a step has set it, rather than only looked at it.
    set: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(view: &'a View) -> Self {
        let (entries, spellings, new_names) = Default::default();
        let disk = Disk::new(view);
        Self {
            view,
            disk,
            entries,
            spellings,
            new_names,
            is_limited: true,
            old_bytes: 0,
            bytes_in_memory: 0,
        }
    }

    /// For undo, which must be able to take back whatever was done.
    pub(super) fn unlimited(view: &'a View) -> Self {
        Self { is_limited: false, ..Self::new(view) }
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
        Ok(self.entry(path)?.change.after.clone())
    }

    /// What `path` held before the first step.
    pub(super) fn original(&mut self, path: &RelPath) -> Result<Node> {
        Ok(self.entry(path)?.change.before.clone())
    }

    fn entry(&mut self, path: &RelPath) -> Result<&mut DraftEntry> {
        let key = path.as_str();
        if !self.entries.contains_key(key) {
            let (before, secret) = if self.is_known_absent(key)? {
                (Node::Absent, false)
            } else {
                self.disk.read(path, |size| {
                    if self.is_limited {
                        check_size(path, size)?;
                    }
                    Ok(self.bytes_in_memory < BYTES_IN_MEMORY && size <= FILE_BYTES as u64)
                })?
            };
            self.old_bytes += before.size();
            self.bytes_in_memory += size_in_memory(&before);
            self.check_limits()?;
            self.insert(path, before, secret);
        }
        Ok(self.entries.get_mut(key).expect("it was just added"))
    }

    pub(super) fn assume_absent(&mut self, path: &RelPath) {
        self.insert(path, Node::Absent, false);
    }

    fn insert(&mut self, path: &RelPath, before: Node, secret: bool) {
        let change = PathChange { secret, ..PathChange::new(path.clone(), before.clone(), before) };
        self.entries.insert(path.to_string(), DraftEntry { change, set: false });
    }

    /// Whether `path` is absent whatever the disk says: its parent is a link that this change
    /// replaces, or it is another spelling of a name that this change removes.
    fn is_known_absent(&mut self, path: &str) -> Result<bool> {
        let mut above = parent_folders(path).filter_map(|parent| self.entries.get(parent));
        if above.any(|parent| parent.set && !parent.change.before.is_folder()) {
            return Ok(true);
        }
        let first = self.spellings.entry(path.to_lowercase()).or_insert_with(|| path.to_owned());
        match self.entries.get(first) {
            Some(other) if self.disk.is_alias(path, first) => match other.change.after {
                Node::Absent => Ok(true),
                _ => Err(one_file(path, first)),
            },
            _ => Ok(false),
        }
    }

    fn check_limits(&self) -> Result<()> {
        if self.is_limited && self.old_bytes > BYTES_IN_CHANGE {
            return Err(too_much(format_args!("{} MiB of files", BYTES_IN_CHANGE / MIB as u64)));
        }
        if self.is_limited && self.entries.len() > 2 * (FILES_IN_CHANGE + FOLDERS_IN_CHANGE) {
            return Err(too_many());
        }
        Ok(())
    }

    /// Puts `node` at `path`, whose parent the caller has seen to.
    pub(super) fn set(&mut self, path: &RelPath, node: Node, from: Option<RelPath>) -> Result<()> {
        if self.is_limited {
            check_size(path, node.size())?;
        }
        let node = self.within_memory_limit(path, node)?;
        self.put(path, node, from)
    }

    /// Counts the content that is meant for `path`, or moves it to the store. It stays in memory
    /// beside old content that is there, so that undo data can be the difference of the two.
    pub(super) fn within_memory_limit(&mut self, path: &RelPath, node: Node) -> Result<Node> {
        let (old, new) = (size_in_memory(&self.original(path)?), size_in_memory(&node));
        if self.bytes_in_memory < BYTES_IN_MEMORY || new <= 2 * old {
            self.bytes_in_memory += new;
            return Ok(node);
        }
        let store = Store::new(self.view.workspace.state());
        node.try_map(|content| store.save(content))
    }

    /// As [`Self::set`], for a node that has been through [`Self::within_memory_limit`].
    pub(super) fn put(&mut self, path: &RelPath, node: Node, from: Option<RelPath>) -> Result<()> {
        let old = self.original(path)?;
        // A folder that a tool removes and makes again is simply kept.
        let kept = old.is_folder()
            && matches!(node, Node::Folder(access) if self.is_limited || access.owner.is_none());
        let entry = self.entry(path)?;
        entry.change.after = if kept { old } else { node };
        entry.change.from = from.filter(|from| !entry.change.keeps_folder() && from != path);
        entry.set = true;
        Ok(())
    }

    /// Gives an existing file new bytes and access.
    pub(super) fn rewrite(&mut self, path: &RelPath, bytes: Vec<u8>, access: Access) -> Result<()> {
        let from = self.entry(path)?.change.from.clone();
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
        Ok(self.view.guards().is_secret(path.as_str()) || self.entry(path)?.change.secret)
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

    /// Refuses to overwrite a file that has changed since this client last read it, or created it.
    pub(super) fn check_unchanged_since_read(&mut self, path: &RelPath) -> Result<()> {
        let Some(read) = self.view.workspace.reads().digest_of(path) else {
            return Ok(());
        };
        if self.is_secret(path)? || self.original(path)?.digest().is_none_or(|now| now == read) {
            return Ok(());
        }
        Err(Code::Conflict.error(format!(
            "{path} has changed since you last read it or created it, and writing it whole would lose \
             that. Read it again, then write it or edit it."
        )))
    }

    /// A tool's change, once it is known to be within the limits and this user's rights.
    pub(super) fn finish(self, origin: ChangeOrigin) -> Result<Change> {
        let view = self.view;
        let mut parts = self.into_parts(origin);
        if parts.entries.iter().any(|entry| entry.from.is_some()) {
            let controls = view.control_paths();
            for entry in &mut parts.entries {
                entry.control = controls.include(entry.path.as_str());
            }
        }
        let change: Change = parts.into();
        let folders = change.items().filter(ChangeItem::is_folder).count();
        if change.items().len() - folders > FILES_IN_CHANGE || folders > FOLDERS_IN_CHANGE {
            return Err(too_many());
        }
        for entry in change.changed_entries() {
            let source = entry.from.as_ref().and_then(|from| change.entry(from.as_str()));
            let old = &source.unwrap_or(entry).before;
            if old.content() != entry.after.content() {
                entry.check_no_more_placeholders_than(old)?;
                let path = entry.path.as_str();
                if notebook::has_notebook_name(path)
                    && let (Some(old), Some(new)) = (old.content(), entry.after.content())
                {
                    notebook::check_still_json(path, &old.read()?, &new.read()?)?;
                }
            }
        }
        Disk::new(view).check_parents_changeable(&change)?;
        Ok(change)
    }

    pub(super) fn into_parts(self, origin: ChangeOrigin) -> ChangeParts {
        let is_limited = self.is_limited;
        let entries =
            self.entries.into_values().filter(|entry| entry.set).map(|entry| entry.change);
        let entries = entries.filter(|entry| {
            entry.before != entry.after || (is_limited && !entry.before.is_absent())
        });
        ChangeParts::new(origin, entries.collect())
    }
}

fn size_in_memory(node: &Node) -> u64 {
    node.content().and_then(Content::in_memory).map_or(0, |bytes| bytes.len() as u64)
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
