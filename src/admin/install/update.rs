//! Works out what connecting or disconnecting a client changes in its files, and then saves it.
//! Every file is read and checked before any is written.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client_file::{ClientFile, shown};
use super::clients::{ClientApp, ClientScope, SettingsFile};
use super::entry::ServerEntry;
use super::exclusive;
use super::receipts::{SetupReceipt, SetupReceipts};
use super::setting::{Addition, Setting, is_empty};
use super::settings_text::{Format, TextEdit, lookup};
use crate::base::{Digest, Failure, escape};

/// One entry in one client.
pub(super) struct ClientConnection<'a> {
    pub client: ClientApp,
    pub scope: ClientScope<'a>,
    pub name: &'a str,
    /// Whether a file that is a symbolic link may be changed where it really is.
    pub follows_links: bool,
}

/// The new text of one file.
pub(super) struct FileUpdate {
    pub location: SettingsFile,
    file: ClientFile,
    text: String,
    /// The settings that the file did not hold yet.
    pub added: Vec<Setting>,
    additions: Vec<Addition>,
}

/// What removing an entry came to.
pub(super) struct EntryRemoval {
    pub has_changed_files: bool,
    /// Whether there was a receipt for it.
    pub was_recorded: bool,
    /// Another entry, for which the client's own tools stay off.
    pub heir: Option<String>,
}

impl ClientConnection<'_> {
    /// The settings that each file must hold.
    pub(super) fn wanted(
        &self,
        entry: &ServerEntry,
        is_exclusive: bool,
    ) -> Result<Vec<(SettingsFile, Vec<Setting>)>, Failure> {
        let Self { client, scope, name, .. } = *self;
        let mut wanted = vec![(client.servers_file(scope)?, entry.settings(client, name))];
        if is_exclusive {
            wanted[0].1.extend(exclusive::trust(client, name));
            match exclusive::restrictions(client, scope, name)? {
                Some((location, settings)) if location == wanted[0].0 => {
                    wanted[0].1.extend(settings)
                }
                elsewhere => wanted.extend(elsewhere),
            }
        }
        Ok(wanted)
    }

    /// The entry that has this name now; an empty one if there is none.
    pub(super) fn current_entry(&self) -> Result<ServerEntry, Failure> {
        let update = self.read(self.client.servers_file(self.scope)?)?;
        Ok(ServerEntry::read(self.client, lookup(&update.document()?, &self.entry_key())))
    }

    /// The updates to the files that do not hold what is wanted yet.
    pub(super) fn plan(
        &self,
        entry: &ServerEntry,
        is_exclusive: bool,
    ) -> Result<Vec<FileUpdate>, Failure> {
        let mut updates = Vec::new();
        for (location, settings) in self.wanted(entry, is_exclusive)? {
            let mut update = self.read(location)?;
            for setting in self.with_shorthand_expanded(&update.document()?, settings) {
                let applied = setting.apply(update.location.format, &mut update.text);
                if let Some(addition) = applied.map_err(|cause| update.refusal(cause))? {
                    update.additions.push(addition);
                    update.added.push(setting);
                }
            }
            if is_exclusive && self.client == ClientApp::Opencode {
                let moved = exclusive::put_denials_last(update.location.format, &mut update.text);
                update.additions.extend(moved.map_err(|cause| update.refusal(cause))?);
            }
            if update.has_changed() {
                self.check_writable(&update)?;
                updates.push(update);
            }
        }
        Ok(updates)
    }

    /// opencode's `"permission": "allow"` stands for an object, which must be spelt out before
    /// anything can be added to it.
    fn with_shorthand_expanded(
        &self,
        document: &Value,
        mut settings: Vec<Setting>,
    ) -> Vec<Setting> {
        if let Some(action) = document["permission"].as_str()
            && settings.iter().any(|setting| setting.key[0] == "permission")
        {
            settings.insert(0, Setting::new(&["permission"], serde_json::json!({"*": action})));
        }
        settings
    }

    /// Saves planned updates. Their receipts go first, so that even half of it can be removed.
    pub(super) fn save(&self, updates: &[FileUpdate]) -> Result<(), Failure> {
        let mut receipts = SetupReceipts::lock()?;
        for update in updates {
            receipts.add(SetupReceipt {
                entry: self.receipt_key()?,
                file: update.location.path.clone(),
                additions: update.additions.clone(),
                created_file: update.file.text.is_none(),
                written: Some(Digest::of(&update.text)),
                original: Digest::of(update.file.text()),
            });
        }
        receipts.save()?;
        updates.iter().try_for_each(FileUpdate::write)
    }

    /// Takes back what was added, except what another entry still needs.
    pub(super) fn remove(&self) -> Result<EntryRemoval, Failure> {
        let (mut receipts, key) = (SetupReceipts::lock()?, self.receipt_key()?);
        let mut recorded = receipts.of_entry(&key);
        let servers_file = self.client.servers_file(self.scope)?;
        let heir = self.other_exclusive_entry(&self.read(servers_file.clone())?.document()?);
        if let Some(heir) = &heir {
            for receipt in &mut recorded {
                let shared = receipt.additions.extract_if(.., |added| !self.owns(&added.setting));
                let shared = Vec::from_iter(shared);
                receipts.hand_over(receipt, heir, shared);
            }
        }
        let restricted = exclusive::restrictions(self.client, self.scope, self.name)?;
        // The client's own tools come back first, so that it is never left with none.
        let mut locations = Vec::from_iter(restricted.map(|(location, _)| location));
        locations.retain(|location| *location != servers_file);
        locations.push(servers_file);

        let mut updates = Vec::new();
        for location in locations {
            let receipt = recorded.iter().find(|receipt| receipt.file == location.path);
            let holds_entry = location.path == key.0;
            if receipt.is_none() && !holds_entry {
                continue;
            }
            let mut update = self.read(location)?;
            self.revert(&mut update, receipt, holds_entry)
                .map_err(|cause| update.refusal(cause))?;
            if update.has_changed() {
                self.check_writable(&update)?;
                updates.push((update, receipt.is_some_and(|receipt| receipt.created_file)));
            }
        }
        for (update, was_created) in &updates {
            let is_blank = ["", "{}"].contains(&update.text.trim());
            if *was_created && is_blank && !update.location.path.is_symlink() {
                fs::remove_file(&update.file.path).map_err(|error| update.refusal(error))?;
                writeln!(io::stdout(), "Removed {}.", shown(&update.location.path))?;
            } else {
                update.write()?;
            }
        }
        receipts.forget(&key);
        receipts.save()?;
        let (has_changed_files, was_recorded) = (!updates.is_empty(), !recorded.is_empty());
        Ok(EntryRemoval { has_changed_files, was_recorded, heir })
    }

    /// The name of another entry for this server that the client trusts as `--exclusive` makes it.
    /// opencode's entries bear no such mark, so there any other counts.
    fn other_exclusive_entry(&self, document: &Value) -> Option<String> {
        let mut entries = ServerEntry::all_in(self.client, document).into_iter();
        let found = entries.find(|(name, entry)| {
            name != self.name
                && entry.starts_toolhub()
                && exclusive::trust(self.client, name).iter().all(|trust| trust.holds_in(document))
        });
        found.map(|(name, _)| name)
    }

    /// Whether `setting` serves this entry alone.
    fn owns(&self, setting: &Setting) -> bool {
        setting.key.starts_with(&self.entry_key())
            || exclusive::allowance(self.client, self.name).as_ref() == Some(setting)
    }

    fn revert(
        &self,
        update: &mut FileUpdate,
        receipt: Option<&SetupReceipt>,
        holds_entry: bool,
    ) -> Result<(), String> {
        let (format, text) = (update.location.format, &mut update.text);
        let additions = receipt.map_or(&[][..], |receipt| &receipt.additions);
        for addition in additions.iter().rev() {
            addition.revert(format, text)?;
        }
        // Keys that were added to the entry since are of no use without it, and an older entry for
        // this server is not what the person wants back.
        let (key, document) = (self.entry_key(), format.parse(text)?);
        let left = ServerEntry::read(self.client, lookup(&document, &key));
        let is_remnant = receipt.is_some() && left.command.is_empty() && !left.is_remote;
        if holds_entry
            && !lookup(&document, &key).is_null()
            && (is_remnant || left.starts_toolhub())
        {
            *text = format.edit(text, &key, TextEdit::Remove)?;
            additions.iter().try_for_each(|added| added.remove_empty_containers(format, text))?;
        }
        if let Some(original) = receipt.and_then(|receipt| original_text(&update.file, receipt))
            && hold_the_same(format, &original, text)
        {
            *text = original;
        }
        Ok(())
    }

    fn read(&self, location: SettingsFile) -> Result<FileUpdate, Failure> {
        let file =
            ClientFile::read(&location.path).map_err(|error| left_alone(&location.path, error))?;
        if matches!(self.scope, ClientScope::Project(workspace) if !file.path.starts_with(workspace))
        {
            return Err(left_alone(&location.path, "it is a link that leads out of the workspace"));
        }
        let text = file.text().to_owned();
        Ok(FileUpdate { location, file, text, added: Vec::new(), additions: Vec::new() })
    }

    fn check_writable(&self, update: &FileUpdate) -> Result<(), Failure> {
        if !self.follows_links && update.location.path.is_symlink() {
            return Err(update.refusal(format!(
                "it is a link to {}. To change that file, pass --follow-links",
                update.file.path.display()
            )));
        }
        update.file.check_replaceable().map_err(|error| update.refusal(error))
    }

    fn entry_key(&self) -> [String; 2] {
        [self.client.servers_key(), self.name].map(str::to_owned)
    }

    fn receipt_key(&self) -> Result<(PathBuf, String), Failure> {
        Ok((self.client.servers_file(self.scope)?.path, self.name.to_owned()))
    }
}

impl FileUpdate {
    fn document(&self) -> Result<Value, Failure> {
        self.location.format.parse(&self.text).map_err(|cause| self.refusal(cause))
    }

    fn has_changed(&self) -> bool {
        self.text != self.file.text()
    }

    fn write(&self) -> Result<(), Failure> {
        let backup = self.file.replace(&self.text).map_err(|error| self.refusal(error))?;
        let kept = backup.map(|backup| format!(" The old one is {}.", shown(&backup)));
        let path = shown(&self.location.path);
        Ok(writeln!(io::stdout(), "Wrote {path}.{}", kept.unwrap_or_default())?)
    }

    fn refusal(&self, cause: impl ToString) -> Failure {
        left_alone(&self.location.path, cause)
    }
}

pub(super) fn left_alone(path: &Path, cause: impl ToString) -> Failure {
    let cause = cause.to_string();
    Failure::Refused(format!("{} was left as it is: {}.", shown(path), escape::line(&cause)))
}

/// The file's bytes from before `setup`, if nobody else has edited it and a backup still has them.
fn original_text(file: &ClientFile, receipt: &SetupReceipt) -> Option<String> {
    if receipt.written != Some(Digest::of(file.text())) {
        return None;
    }
    let backups = file.backups().filter_map(|backup| fs::read_to_string(backup).ok());
    [String::new()].into_iter().chain(backups).find(|text| Digest::of(text) == receipt.original)
}

fn hold_the_same(format: Format, one: &str, other: &str) -> bool {
    let content =
        |text| format.parse(text).ok().filter(|value| !value.is_null() && !is_empty(value));
    content(one) == content(other)
}
