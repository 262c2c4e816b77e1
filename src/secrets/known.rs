//! The values that this process knows. A file is read again only when its size or times change. A
//! value stays known after it has left its file, since old logs and copies still hold it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use super::classify::{FoundValues, Selection};
use super::{contents, formats};
use crate::base::{Cancel, Result, lock};
use crate::config::Settings;
use crate::masking::{SecretValue, Secrets};
use crate::sys::tree::{FileStamp, StampCheck};
use crate::workspace::{SecretFiles, View};

/// The most that [`known_values_without_scan`] reads of one file, and lists of the top folder.
const QUICK_BYTES: u64 = 64 << 10;
const QUICK_ENTRIES: usize = 1000;

/// By the workspace's root. It is never locked while a file is read.
static KNOWN: Mutex<BTreeMap<PathBuf, KnownValues>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct KnownValues {
    /// What the rest was worked out under.
    settings: Option<Arc<Settings>>,
    values: HashSet<SecretValue>,
    secrets: Secrets,
    /// The files that were read, with stamps that any change will alter.
    read: HashMap<PathBuf, FileStamp>,
    /// The files that the latest search of every folder read.
    searched: Option<Arc<SecretFiles>>,
}

/// The values in every secret file as it is now, those in `env-pass`, and all seen before.
pub(crate) fn known_values(view: &View, cancel: &Cancel) -> Result<Secrets> {
    if are_all_known(view) {
        return Ok(known_so_far(view));
    }
    known_values_in(view, view.secret_files(cancel)?, cancel)
}

/// As [`known_values`], with those in the readable folders, which a command may print.
pub(crate) fn known_values_for_command(view: &View, cancel: &Cancel) -> Result<Secrets> {
    known_values(view, cancel)?;
    Ok(learn_files(view, view.guarded_in_readable_folders(None, cancel)?.secrets, u64::MAX))
}

/// As [`known_values`], for a caller that has just found the files.
pub(crate) fn known_values_in(view: &View, files: SecretFiles, cancel: &Cancel) -> Result<Secrets> {
    let paths = files.paths.iter().take_while(|_| !cancel.is_set());
    let secrets = learn_files(view, paths.cloned(), u64::MAX);
    cancel.check()?;
    with_known(view, |known| known.searched = Some(files.into()));
    Ok(secrets)
}

/// Whether [`known_values`] would surely find nothing new. It is quick enough for the loop.
pub(crate) fn are_all_known(view: &View) -> bool {
    let searched = with_known(view, |known| known.searched.clone());
    searched.is_some_and(|files| files.are_surely_unchanged())
}

/// For the loop: the values of the latest search of every folder. Before the first, it reads the
/// small secret files in the top folder.
pub(crate) fn known_values_without_scan(view: &View) -> Secrets {
    if with_known(view, |known| known.searched.is_some()) {
        return known_so_far(view);
    }
    learn_files(view, top_folder_files(view), QUICK_BYTES)
}

fn known_so_far(view: &View) -> Secrets {
    with_known(view, |known| known.secrets.clone())
}

/// Adds the values of a secret file that is not in the workspace yet, such as a staged one.
pub(crate) fn learn_content(view: &View, path: &Path, content: &[u8]) {
    let mut found = FoundValues::default();
    formats::collect_file(&view.workspace.root().join(path), content, &mut found);
    learn(view, found);
}

fn top_folder_files(view: &View) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(view.workspace.root()).into_iter().flatten().flatten();
    entries
        .take(QUICK_ENTRIES)
        .filter(|entry| view.guards().is_secret(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
}

fn learn_files(view: &View, paths: impl IntoIterator<Item = PathBuf>, max_bytes: u64) -> Secrets {
    let (check, mut found, mut read) = (StampCheck::begin(), FoundValues::default(), Vec::new());
    for path in paths {
        if let Some(stamp) = FileStamp::at(&path).filter(|stamp| stamp.size <= max_bytes)
            && with_known(view, |known| known.read.get(&path) != Some(&stamp))
            && let Some(content) = contents::read(&path)
        {
            formats::collect_file(&path, &content, &mut found);
            read.extend(check.trusted(stamp).map(|stamp| (path, stamp)));
        }
    }
    learn(view, found);
    with_known(view, |known| {
        known.read.extend(read);
        known.secrets.clone()
    })
}

/// Indexes the values with the lock released, and again if another thread has added some meanwhile.
fn learn(view: &View, FoundValues(mut found): FoundValues) {
    while !found.is_empty() {
        let before = with_known(view, |known| {
            found.retain(|value| !known.values.contains(value));
            known.secrets.clone()
        });
        if found.is_empty() {
            return;
        }
        let after = before.with_values(&found);
        with_known(view, |known| {
            if known.secrets.is_same_set(&before) {
                known.secrets = after;
                known.values.extend(found.drain());
            }
        });
    }
}

fn with_known<T>(view: &View, action: impl FnOnce(&mut KnownValues) -> T) -> T {
    let mut all = lock(&KNOWN);
    let known = all.entry(view.workspace.root().to_owned()).or_default();
    if !known.settings.as_ref().is_some_and(|earlier| selects_alike(earlier, &view.settings)) {
        let FoundValues(values) = in_environment(&view.settings);
        let secrets = Secrets::default().with_values(&values);
        *known = KnownValues {
            settings: Some(view.settings.clone()),
            values,
            secrets,
            ..KnownValues::default()
        };
    }
    action(known)
}

fn selects_alike(earlier: &Arc<Settings>, now: &Arc<Settings>) -> bool {
    let [before, after] = [earlier, now].map(|settings| &settings.filesystem.secrets);
    Arc::ptr_eq(earlier, now)
        || (&before.add, &before.except) == (&after.add, &after.except)
            && variables(earlier).eq(variables(now))
}

/// The names of the variables that may hold secrets, each with the key that it is judged under.
fn variables(settings: &Settings) -> impl Iterator<Item = (&str, &str)> {
    let passwords =
        settings.execution.targets.iter().filter_map(|configured| configured.password_variable());
    let passed = settings.execution.env_pass.iter().map(|name| (&**name, &**name));
    passed.chain(passwords.map(|name| (name, "password")))
}

fn in_environment(settings: &Settings) -> FoundValues {
    let mut found = FoundValues::default();
    for (name, key) in variables(settings) {
        if let Some(value) = env::var_os(name) {
            found.add_entry(key, &value.to_string_lossy(), Selection::AllButSettings);
        }
    }
    found
}
