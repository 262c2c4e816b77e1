//! The values that this process knows. A file is read again only when its size or times change. A
//! value stays known after it has left its file, since old logs and copies still hold it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use super::classify::{FoundValues, Selection};
use super::formats;
use crate::base::{Cancel, Result, lock};
use crate::config::Settings;
use crate::masking::{SecretValue, Secrets};
use crate::sys::tree::{FileStamp, StampCheck};
use crate::workspace::{Snapshot, View};

/// The most that [`known_values_without_scan`] reads of one file, and lists of the top folder.
const QUICK_BYTES: u64 = 64 << 10;
const QUICK_ENTRIES: usize = 1000;
/// The most files in other folders that it looks at.
const QUICK_NESTED_FILES: usize = 16;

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
    /// The top folder's stamp, and the secret files in it.
    top_folder: Option<(FileStamp, Vec<PathBuf>)>,
    /// The first few secret files in other folders, once all have been searched.
    nested_files: Option<Vec<PathBuf>>,
}

/// The values in every secret file as it is now, those in `env-pass`, and all seen before.
pub(crate) fn known_values(view: &View, cancel: &Cancel) -> Result<Secrets> {
    known_values_in(view, &view.snapshot(cancel)?, cancel)
}

/// As [`known_values`], for a caller that has just taken a snapshot.
pub(crate) fn known_values_in(
    view: &View,
    snapshot: &Snapshot,
    cancel: &Cancel,
) -> Result<Secrets> {
    let guarded = snapshot.guarded(cancel)?;
    // What a dependency ships, such as the keys of its tests, is nobody's secret.
    let is_own =
        |path: &&PathBuf| !guarded.disposable.iter().any(|folder| path.starts_with(folder));
    let paths = guarded.secrets.iter().filter(is_own).map(|path| view.workspace.root().join(path));
    let secrets = learn_files(view, paths.clone().take_while(|_| !cancel.is_set()), u64::MAX);
    cancel.check()?;
    let nested = paths.filter(|path| path.parent() != Some(view.workspace.root()));
    with_known(view, |known| known.nested_files = Some(nested.take(QUICK_NESTED_FILES).collect()));
    Ok(secrets)
}

/// Whether [`known_values`] has succeeded under these settings.
pub(crate) fn has_searched_all_folders(view: &View) -> bool {
    with_known(view, |known| known.nested_files.is_some())
}

/// As [`known_values`] but quick enough for the loop: it looks only at small files, in the top
/// folder or found before.
pub(crate) fn known_values_without_scan(view: &View) -> Secrets {
    let nested = with_known(view, |known| known.nested_files.clone().unwrap_or_default());
    learn_files(view, top_folder_files(view).into_iter().chain(nested), QUICK_BYTES)
}

/// Adds the values of a secret file that is not in the workspace yet, such as a staged one.
pub(crate) fn learn_content(view: &View, path: &Path, content: &[u8]) {
    let mut found = FoundValues::default();
    formats::collect_file(path, content, &mut found);
    learn(view, found);
}

fn top_folder_files(view: &View) -> Vec<PathBuf> {
    let (root, check) = (view.workspace.root(), StampCheck::begin());
    let stamp = FileStamp::at(root);
    let listed = with_known(view, |known| known.top_folder.clone());
    if let Some((_, files)) = listed.filter(|(listed, _)| Some(*listed) == stamp) {
        return files;
    }
    let entries = fs::read_dir(root).into_iter().flatten().flatten().take(QUICK_ENTRIES);
    let files: Vec<PathBuf> = entries
        .filter(|entry| view.guards().is_secret(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    let listed = stamp.and_then(|stamp| check.trusted(stamp)).map(|stamp| (stamp, files.clone()));
    with_known(view, |known| known.top_folder = listed);
    files
}

fn learn_files(view: &View, paths: impl IntoIterator<Item = PathBuf>, max_bytes: u64) -> Secrets {
    let (check, mut found, mut read) = (StampCheck::begin(), FoundValues::default(), Vec::new());
    for path in paths {
        if let Some(stamp) = FileStamp::at(&path).filter(|stamp| stamp.size <= max_bytes)
            && with_known(view, |known| known.read.get(&path) != Some(&stamp))
            && let Some(content) = formats::read(&path)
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
