//! The folders where toolchains download and build. In the sandbox they last from run to run, in
//! the state root. The person's own can be read through an overlay, and are never written.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::layout::{Layer, Layout};
use super::overlays;
use super::probe::Installed;
use super::toolchains::Toolchains;
use crate::base::{Result, new_id};
use crate::config::Retention;
use crate::gate::notice::SandboxNotice;
use crate::state::{Lock, StateRoot, failed};
use crate::store::remove_tree;
use crate::sys::confine::Overlay;
use crate::sys::files;
use crate::workspace::View;

const FOLDER: &str = "sandbox/caches";
const REMOVED: &str = "sandbox/removed";
/// Its mtime is when the caches were last measured.
const PRUNED: &str = "sandbox/pruned";
const PRUNING_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

/// Folders of the sandbox's own: the variable that moves each, and its place under HOME.
const LASTING: [(&str, &str); 11] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("CARGO_HOME", ".cargo"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("", ".bun"),
    ("", ".dotnet"),
    ("", ".m2"),
    ("", ".npm"),
    ("", ".nuget"),
    ("", ".yarn"),
];

/// Tools insist on writing these, but nothing in them needs to last.
const SCRATCH: [(&str, &str); 3] =
    [("XDG_CONFIG_HOME", ".config"), ("XDG_STATE_HOME", ".local/state"), ("", ".templateengine")];

/// Where the person's own downloads are: as above, and the part that holds no credentials.
const DOWNLOADS: [(&str, &str, &str); 10] = [
    ("CARGO_HOME", ".cargo", "registry"),
    ("CARGO_HOME", ".cargo", "git"),
    ("GOPATH", "go", "pkg/mod"),
    ("GOMODCACHE", "", ""),
    ("GRADLE_USER_HOME", ".gradle", "caches/modules-2"),
    ("GRADLE_USER_HOME", ".gradle", "wrapper"),
    ("", ".m2", "repository"),
    ("", ".m2", "wrapper"),
    ("", ".nuget", "packages"),
    ("XDG_DATA_HOME", ".local/share", "pnpm/store"),
];

/// Adds the sandbox's own folders. What is granted or revealed later takes their place.
pub(super) fn add_own(layout: &mut Layout, toolchains: &Toolchains<'_>, state: &StateRoot) {
    let mut set = |(variable, usual): (&str, &str), layer: Layer| {
        let Some(place) = toolchains.place(variable, usual) else {
            return;
        };
        let place = layout.follow(&place).or_else(|| canonical_if_missing(&place, layout));
        // Go itself may be installed where its downloads would go.
        if let Some(place) = place.filter(|it| !layout.has_layer(it) && !it.join("go.env").exists())
        {
            layout.set(place, layer);
        }
    };
    for cache in LASTING {
        set(cache, Layer::Lasting(state.join(&format!("{FOLDER}/{}", flat_name(cache.1)))));
    }
    SCRATCH.into_iter().for_each(|folder| set(folder, Layer::Scratch));
}

/// A folder that is missing outside can be made inside, if nothing real is shown around it.
fn canonical_if_missing(place: &Path, layout: &mut Layout) -> Option<PathBuf> {
    let existing = place.ancestors().find(|folder| folder.exists())?;
    let real = layout.follow(existing)?.join(place.strip_prefix(existing).ok()?);
    Some(real).filter(|real| !layout.shows(real))
}

fn flat_name(path: &str) -> String {
    path.trim_start_matches('.').replace('/', "-")
}

/// The places of the person's own downloads, each with a name for the sandbox's additions to it.
fn downloads(toolchains: &Toolchains<'_>) -> impl Iterator<Item = (PathBuf, String)> {
    DOWNLOADS.into_iter().filter_map(|(variable, usual, part)| {
        Some((toolchains.place(variable, usual)?.join(part), flat_name(&format!("{usual}/{part}"))))
    })
}

pub(super) fn is_in_downloads(path: &Path, toolchains: &Toolchains<'_>) -> bool {
    let mut places = downloads(toolchains).filter_map(|(place, _)| fs::canonicalize(place).ok());
    fs::canonicalize(path).is_ok_and(|real| places.any(|place| real.starts_with(place)))
}

/// Lets a command add to the person's downloads, in upper folders that last. Two overlays must not
/// share one, so commands that run at once each take a set of their own, under the returned lock.
pub(super) fn add_downloads(
    layout: &mut Layout,
    toolchains: &Toolchains<'_>,
    installed: &Installed,
    is_background: bool,
    view: &View,
) -> Result<Option<Lock>> {
    let (state, mut set) = (view.workspace.state(), None);
    for (place, name) in downloads(toolchains) {
        let Some(real) = layout.follow_fixed(&place) else {
            continue;
        };
        let is_in_workspace = real.starts_with(view.workspace.root());
        if !real.is_dir()
            || is_in_workspace
            || matches!(layout.at(&real), Layer::Writable | Layer::Overlay(_))
        {
            continue;
        }
        // An overlay would take the writes that are meant for such a folder.
        let holds_writable = layout
            .layers()
            .any(|(path, layer)| *layer == Layer::Writable && path.starts_with(&real));
        // Bubblewrap's own overlay flushes the whole disk when the command ends.
        if !holds_writable
            && installed.launcher.is_ok()
            && overlays::check(installed, &real, state).is_ok()
        {
            let (number, _) = match &set {
                Some(taken) => taken,
                None => set.insert(take_free_set(state, is_background)?),
            };
            let overlay = lasting_overlay(&real, &format!("{FOLDER}/{name}.{number}"), state)?;
            layout.drop_read_only_in(&real);
            layout.set(real, Layer::Overlay(overlay));
        } else if view.settings.sandbox.hosts.is_some() {
            layout.set(real, Layer::Lasting(state.join(&format!("{FOLDER}/{name}"))));
        } else {
            layout.set(real, Layer::ReadOnly);
        }
    }
    Ok(set.map(|(_, lock)| lock))
}

/// The first set is the warmest, so a command that may run for hours leaves it to the others.
fn take_free_set(state: &StateRoot, is_background: bool) -> Result<(usize, Lock)> {
    let mut number = usize::from(is_background);
    loop {
        if let Some(lock) = state.try_lock(&format!("sandbox/locks/{number}"))? {
            return Ok((number, lock));
        }
        number += 1;
    }
}

fn lasting_overlay(lower: &Path, name: &str, state: &StateRoot) -> Result<Overlay> {
    let [upper, work] = ["upper", "work"].map(|part| state.join(name).join(part));
    // The kernel refuses a work folder that a volatile mount has used.
    let made = remove_tree(&work).and_then(|()| files::create_private_dir(&work));
    made.and_then(|()| super::lasting::make_folder(&upper)).map_err(failed("create", name))?;
    Ok(Overlay { lower: lower.into(), masks: None, upper: upper.into(), work: work.into() })
}

/// Once a day, while no sandboxed command runs, removes the caches that nothing has written for
/// longer than `retention` allows, and then the oldest until the rest are within its size.
pub(super) fn prune(retention: &Retention, state: &StateRoot) -> Result<()> {
    let names = state.list(FOLDER)?;
    let last = fs::metadata(state.join(PRUNED)).and_then(|about| about.modified());
    if !names.is_empty() && !last.is_ok_and(|time| age(time) < PRUNING_INTERVAL) {
        let measured =
            names.into_iter().map(|name| (measure(&state.join(FOLDER).join(&name)), name));
        let mut caches: Vec<_> = measured.collect();
        caches.sort();
        let mut total: u64 = caches.iter().map(|((_, bytes), _)| bytes).sum();
        SandboxNotice::if_none_is_posted(state, || {
            state.make_folder(REMOVED)?;
            for ((newest, bytes), name) in caches {
                if retention.max_age.is_some_and(|most| age(newest) > most)
                    || retention.max_bytes.is_some_and(|most| total > most)
                {
                    state.rename(
                        &format!("{FOLDER}/{name}"),
                        &format!("{REMOVED}/{}", new_id("cache")),
                    )?;
                    total -= bytes;
                }
            }
            state.replace(PRUNED, b"")
        })?;
    }
    remove_tree(&state.join(REMOVED)).map_err(failed("remove", REMOVED))
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

/// The latest mtime of a folder in the tree, and the bytes in its files.
fn measure(top: &Path) -> (SystemTime, u64) {
    let (mut newest, mut bytes, mut pending) =
        (SystemTime::UNIX_EPOCH, 0_u64, vec![top.to_owned()]);
    while let Some(folder) = pending.pop() {
        newest =
            fs::metadata(&folder).and_then(|it| it.modified()).map_or(newest, |it| it.max(newest));
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(about) if about.is_dir() => pending.push(entry.path()),
                Ok(about) => bytes = bytes.saturating_add(about.len()),
                Err(_) => {}
            }
        }
    }
    (newest, bytes)
}
