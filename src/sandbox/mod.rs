//! The Linux sandbox: the system's bubblewrap, with Landlock and seccomp inside it. A command that
//! is to be sandboxed runs under all of them or not at all.

mod baseline;
mod bubblewrap;
mod credentials;
mod guarded;
mod layout;
mod probe;
mod repository;
mod toolchains;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

pub(crate) use baseline::Baseline;
pub(crate) use probe::availability;

use crate::base::{Code, Deferred, Result, ToolError};
use crate::command::{Run, child_environment};
use crate::gate::SandboxNotice;
use crate::spawn;
use crate::state::{StateRoot, default_state_parent};
use crate::sys::Launch;
use crate::sys::confine::{Entry, Receipt};
use crate::workspace::{Guarded, View};
use bubblewrap::Bubblewrap;
use layout::{Layer, Layout};
use toolchains::Toolchains;

/// Other people's files, and the sockets of services.
const HIDDEN: [&str; 4] = ["/home", "/root", "/run", "/mnt/c/Users"];
/// The first is the command's temporary folder.
const SCRATCH: [&str; 3] = ["/tmp", "/var/tmp", "/dev"];
/// Folders under HOME that tools must be able to write, though nothing in them needs to last.
const CACHES: [&str; 2] = [".cache", ".npm"];

/// Stands in for every masked file. It is a comment in the formats that tools load by themselves.
const MASK: (&str, &[u8]) = ("runs/masked", b"# Hidden by the MCP ToolHub sandbox.\n");

pub(crate) struct Prepared {
    pub launch: Launch,
    pub receipt: Receipt,
    pub baseline: Baseline,
    /// To be held until what the command left has been moved aside.
    pub notice: SandboxNotice,
}

/// Works out the sandbox for a local command.
pub(crate) fn prepare(run: &Run, view: &View, state: &StateRoot) -> Result<Deferred<Prepared>> {
    let (found, run, view, state) = (view.guarded()?, run.clone(), view.clone(), state.clone());
    // Secret files may mean asking git, which the loop must not wait for.
    let slow = !matches!(&found, Deferred::Ready(found) if found.secrets.is_empty());
    Deferred::background_if(slow, move |_| wrap(&run, &found.wait()?, &view, &state))
}

fn wrap(run: &Run, found: &Guarded, view: &View, state: &StateRoot) -> Result<Prepared> {
    let program = probe::bubblewrap(view).map_err(|why| not_started(&why))?;
    let (settings, workspace) = (&view.settings, view.workspace.root());
    let env = child_environment(settings);
    let home = env.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| Path::new(home));

    let mut layout = hiding_layout(home);
    grant(&mut layout, workspace, Layer::Writable);
    settings.sandbox.writable.iter().for_each(|path| grant(&mut layout, path, Layer::Writable));
    settings.sandbox.readable.iter().for_each(|path| grant(&mut layout, path, Layer::ReadOnly));
    if settings.sandbox.network {
        layout.reveal(Path::new("/etc/resolv.conf"));
    }
    Toolchains { env: &env, home }.reveal(&mut layout);
    if let Some(executable) = &run.executable {
        toolchains::reveal_executable(&mut layout, executable);
    }
    guarded::guard(&mut layout, found, view, state);
    for private in settings
        .sources
        .iter()
        .chain(&default_state_parent())
        .map(PathBuf::as_path)
        .chain([state.path()])
        // The workspace may happen to be the `scripts` folder beside the configuration.
        .filter(|private| fs::canonicalize(private).is_ok_and(|real| real != workspace))
    {
        layout.conceal_wholly(private, workspace);
    }
    layout.simplify();

    let (baseline, notice) = Baseline::take(found, workspace, state)?;
    // The executable is checked last, so that the slow steps above leave no time to change it.
    let mut command = spawn::launch(run, view)?;
    adapt_environment(&mut command.env, &env, settings.sandbox.network);
    let bubblewrap = Bubblewrap {
        program,
        layout: &layout,
        network: settings.sandbox.network,
        mask: &mask(state)?,
    };
    let (launch, receipt) =
        bubblewrap.wrap(Some(command)).map_err(|error| not_started(&error.to_string()))?;
    Ok(Prepared { launch, receipt, baseline, notice })
}

/// Once bubblewrap has exited: whether the command itself ever ran.
pub(crate) fn entered(receipt: &Receipt) -> Result<()> {
    match receipt.read() {
        Entry::Entered => Ok(()),
        Entry::NotReached => {
            Err(not_started("bubblewrap failed, and its message is in the output"))
        }
        Entry::Refused(cause) => Err(not_started(&cause)),
    }
}

fn not_started(cause: &str) -> ToolError {
    Code::SpawnFailed.error(format!(
        "The command did not start in the sandbox: {cause}. To ask a person to run it outside, \
         repeat the call with `sandboxed: false`."
    ))
}

/// The layout before anything is granted.
fn hiding_layout(home: Option<&Path>) -> Layout {
    let mut layout = Layout::default();
    HIDDEN.iter().for_each(|folder| layout.conceal(folder.as_ref()));
    SCRATCH
        .iter()
        .filter_map(|folder| fs::canonicalize(folder).ok())
        .for_each(|real| layout.set(real, Layer::Scratch));
    layout.conceal(&std::env::temp_dir());
    if let Some(home) = home.and_then(|home| layout.follow(home))
        && home.parent().is_some()
        && !SCRATCH.iter().any(|folder| home == Path::new(folder))
    {
        CACHES.iter().for_each(|cache| layout.set(home.join(cache), Layer::Scratch));
        layout.set(home, Layer::Hidden);
    }
    layout
}

/// Opens a place that the person chose, if it exists and no command could have redirected it.
fn grant(layout: &mut Layout, path: &Path, layer: Layer) {
    let Some(real) = layout.follow_fixed(path) else {
        return;
    };
    if layer == Layer::ReadOnly && layout.shows(&real) {
        return;
    }
    // In a scratch folder, a write beside the workspace would seem to succeed and then be lost.
    let outermost = real.ancestors().skip(1).find(|folder| {
        folder
            .parent()
            .is_some_and(|parent| layout.above(folder).next() == Some((parent, &Layer::Scratch)))
    });
    if let Some(folder) = outermost {
        layout.set(folder, Layer::Hidden);
    }
    layout.open(real, layer);
}

/// Sets what differs inside, unless the call itself supplied the variable.
fn adapt_environment(
    env: &mut Vec<(OsString, OsString)>,
    inherited: &[(OsString, OsString)],
    network: bool,
) {
    let temporary = ["TMPDIR", "TMP", "TEMP"].map(|name| (name, SCRATCH[0]));
    // Otherwise cargo spends a long time retrying before it uses what it has.
    let offline = (!network).then_some(("CARGO_NET_OFFLINE", "true"));
    for (name, value) in temporary.into_iter().chain(offline) {
        if env.iter().rfind(|(key, _)| key == name).is_none_or(|entry| inherited.contains(entry)) {
            env.push((name.into(), value.into()));
        }
    }
}

fn mask(state: &StateRoot) -> Result<PathBuf> {
    let (name, note) = MASK;
    if state.stamp(name).is_none() {
        let _lock = state.lock("runs/masked.lock")?;
        if state.stamp(name).is_none() {
            state.replace(name, note)?;
        }
    }
    Ok(state.join(name))
}
