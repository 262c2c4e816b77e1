//! What `setup` has added to each client's files, kept so that `--remove` takes back exactly that.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::setting::Addition;
use crate::base::{Digest, Failure};
use crate::state::{Lock, StateRoot, default_state_parent};
use crate::sys::files;

const FOLDER: &str = "setup";
const FILE: &str = "receipts.json";
const VERSION: u32 = 1;

/// What was added to one file for one entry.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SetupReceipt {
    /// The file that lists the entry, and the entry's name there.
    pub entry: (PathBuf, String),
    pub file: PathBuf,
    /// In the order in which they were made.
    pub additions: Vec<Addition>,
    pub created_file: bool,
    /// The text that `setup` last left, if nobody else has edited the file since it first did.
    pub written: Option<Digest>,
    /// The text before the first addition. One of the file's backups holds it.
    pub original: Digest,
}

#[derive(Default, Serialize, Deserialize)]
struct StoredReceipts {
    receipts: Vec<SetupReceipt>,
}

/// All receipts, locked against another `setup`.
pub(super) struct SetupReceipts {
    folder: StateRoot,
    stored: StoredReceipts,
    _lock: Lock,
}

impl SetupReceipts {
    pub(super) fn lock() -> Result<Self, Failure> {
        let path = default_state_parent()?.with_file_name(FOLDER);
        files::create_private_dir(&path).map_err(|error| {
            Failure::Usage(format!("Cannot keep a record in {}: {error}.", path.display()))
        })?;
        let folder = StateRoot::at(&path);
        let lock = folder.lock("receipts.lock")?;
        let stored = folder.load(FILE, VERSION).map_err(|error| {
            Failure::Usage(format!("Cannot use the record in {}: {error}", path.display()))
        })?;
        Ok(Self { folder, stored: stored.unwrap_or_default(), _lock: lock })
    }

    pub(super) fn of_entry(&self, entry: &(PathBuf, String)) -> Vec<SetupReceipt> {
        self.stored.receipts.iter().filter(|receipt| receipt.entry == *entry).cloned().collect()
    }

    /// Adds a receipt, or extends the one for the same entry and file.
    pub(super) fn add(&mut self, new: SetupReceipt) {
        let mut receipts = self.stored.receipts.iter_mut();
        match receipts.find(|old| (&old.entry, &old.file) == (&new.entry, &new.file)) {
            Some(old) => {
                old.written = new.written.filter(|_| old.written == Some(new.original));
                old.additions.extend(new.additions);
            }
            None => self.stored.receipts.push(new),
        }
    }

    /// Makes `heir` answer for additions that `from` recorded. They are older than its own.
    pub(super) fn hand_over(&mut self, from: &SetupReceipt, heir: &str, additions: Vec<Addition>) {
        let entry = (from.entry.0.clone(), heir.to_owned());
        let mut receipts = self.stored.receipts.iter_mut();
        match receipts.find(|old| (&old.entry, &old.file) == (&entry, &from.file)) {
            Some(old) => drop(old.additions.splice(..0, additions)),
            None => self.stored.receipts.push(SetupReceipt { entry, additions, ..from.clone() }),
        }
    }

    /// The files, objects and lists that were created for `entry` pass to the others that use them.
    pub(super) fn forget(&mut self, entry: &(PathBuf, String)) {
        let forgotten = self.of_entry(entry);
        self.stored.receipts.retain(|receipt| receipt.entry != *entry);
        for gone in forgotten {
            for receipt in self.stored.receipts.iter_mut().filter(|other| other.file == gone.file) {
                receipt.created_file |= gone.created_file;
                for addition in &mut receipt.additions {
                    gone.additions.iter().for_each(|other| addition.adopt_containers_of(other));
                }
            }
        }
    }

    pub(super) fn save(&self) -> Result<(), Failure> {
        Ok(self.folder.store(FILE, VERSION, &self.stored).map(drop)?)
    }
}
