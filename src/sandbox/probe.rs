//! Finds a bubblewrap that works, by running the whole sandbox once with no command in it. The
//! answer holds for the life of the process.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::bubblewrap::{Bubblewrap, Network};
use super::layout::{Layer, Layout};
use super::system;
use crate::base::Platform;
use crate::command::trusted_programs;
use crate::sys::confine::{HandOver, StartStatus};
use crate::sys::{self, Exit, Flow, Launch, Process};
use crate::workspace::View;

/// The oldest release that the sandbox's tests have been run against.
const OLDEST: [u32; 3] = [0, 4, 1];
/// The first release that follows no link when it creates a mount point.
const SAFE_SETUP: [u32; 2] = [0, 12];
/// The first release that can mount an overlay by itself.
const OWN_OVERLAYS: [u32; 2] = [0, 11];
/// The only copy that Ubuntu's AppArmor profile covers.
const SYSTEM: &str = "/usr/bin/bwrap";
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const APPARMOR_REMEDY: &str = "AppArmor restricts user namespaces, as on Ubuntu since 24.04. To \
    let bubblewrap make them, run `sudo apt install apparmor-profiles && sudo install -m 644 \
    /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo \
    apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`, and restart the server";
const APPARMOR_OVERLAYS: &str = "AppArmor lets only bubblewrap mount, as on Ubuntu since 24.04, and \
    an overlay then takes bubblewrap 0.11 or later. `sudo sysctl \
    kernel.apparmor_restrict_unprivileged_userns=0` lifts that restriction, for every program";
const NAMESPACE_REMEDY: &str =
    "it needs unprivileged user namespaces, which containers and some distributions turn off";

/// The bubblewrap in use, and what works with it here.
pub(super) struct Installed {
    pub program: PathBuf,
    version: Vec<u32>,
    /// Why this program cannot make namespaces of its own, as where only bubblewrap may.
    pub launcher: Result<(), String>,
}

impl Installed {
    pub(super) fn follows_links_in_setup(&self) -> bool {
        self.version[..] < SAFE_SETUP[..]
    }

    /// Whether an overlay is worth trying, and otherwise why not.
    pub(super) fn can_try_overlays(&self) -> Result<(), String> {
        match &self.launcher {
            Err(_) if is_restricted_by_apparmor() && self.version[..] < OWN_OVERLAYS[..] => {
                Err(APPARMOR_OVERLAYS.into())
            }
            Err(why) if self.version[..] < OWN_OVERLAYS[..] => Err(format!(
                "only bubblewrap can mount here ({why}), and an overlay takes 0.11 or later"
            )),
            _ => Ok(()),
        }
    }

    /// Sets up a sandbox with no command in it.
    pub(super) fn try_out(&self, layout: &Layout, workspace: &Path) -> Result<(), String> {
        try_out(&self.program, self.launcher.is_ok(), layout, workspace)
    }
}

/// Whether commands can be sandboxed here, or else why not and what to do about it.
pub(crate) fn availability(view: &View) -> Result<(), String> {
    installed(view).map(drop)
}

pub(super) fn installed(view: &View) -> Result<&'static Installed, String> {
    static FOUND: OnceLock<Result<Installed, String>> = OnceLock::new();
    FOUND.get_or_init(|| find(view)).as_ref().map_err(Clone::clone)
}

fn is_restricted_by_apparmor() -> bool {
    fs::read(APPARMOR_SWITCH).is_ok_and(|value| value.starts_with(b"1"))
}

fn find(view: &View) -> Result<Installed, String> {
    if sys::PLATFORM != Platform::Linux {
        return Err("the sandbox exists only on Linux".into());
    }
    let candidates: Vec<PathBuf> =
        trusted_programs("bwrap", view).filter_map(|found| fs::canonicalize(found).ok()).collect();
    let first = candidates.first().ok_or(
        "bubblewrap is not installed (no `bwrap` on PATH); install the package `bubblewrap` and \
         restart the server",
    )?;
    examine(first).or_else(|why| {
        match candidates.iter().find(|other| *other == Path::new(SYSTEM) && *other != first) {
            Some(system) => examine(system),
            None => Err(why),
        }
    })
}

fn examine(program: &Path) -> Result<Installed, String> {
    let version = check_version(program)?;
    let launcher = try_bare(program, true);
    if launcher.is_err() {
        try_bare(program, false)?;
    }
    Ok(Installed { program: program.to_owned(), version, launcher })
}

fn check_version(program: &Path) -> Result<Vec<u32>, String> {
    let launch = Launch {
        program: program.to_owned(),
        args: vec!["--version".into()],
        cwd: "/".into(),
        merge_output: true,
        ..Launch::default()
    };
    let (_, said) = run(launch)?;
    let version = said
        .strip_prefix("bubblewrap ")
        .ok_or("`bwrap --version` did not name a version of bubblewrap")?;
    let numbers: Vec<u32> =
        version.split(|c: char| !c.is_ascii_digit()).map_while(|part| part.parse().ok()).collect();
    if numbers[..] < OLDEST[..] {
        let [major, minor, patch] = OLDEST;
        return Err(format!(
            "bubblewrap {version} is too old; install {major}.{minor}.{patch} or later and restart the server"
        ));
    }
    Ok(numbers)
}

fn try_bare(program: &Path, has_launcher: bool) -> Result<(), String> {
    // Any folder will do for a workspace, so long as the launcher has something to do in it.
    let (mut layout, workspace) = (system::bare_layout(), Path::new("/etc"));
    layout.set(workspace, Layer::ReadOnly);
    try_out(program, has_launcher, &layout, workspace)
}

fn try_out(
    program: &Path,
    has_launcher: bool,
    layout: &Layout,
    workspace: &Path,
) -> Result<(), String> {
    let bubblewrap = Bubblewrap {
        program,
        layout,
        workspace,
        has_launcher,
        network: Network::Loopback { shared: None, services: None },
        mask: Path::new(""),
        not_before: None,
        max_processes: None,
    };
    // The inner stage needs somebody to send its `/proc` to.
    let HandOver { launch, receipt, processes: _processes, .. } =
        bubblewrap.wrap(None).map_err(|error| format!("the sandbox cannot be set up: {error}"))?;
    let (exit, said) = run(launch)?;
    match receipt.read() {
        StartStatus::Started if exit == Exit::Code(0) => Ok(()),
        StartStatus::Refused(cause) => Err(format!("the sandbox does not work here: {cause}")),
        _ => {
            let remedy =
                if is_restricted_by_apparmor() { APPARMOR_REMEDY } else { NAMESPACE_REMEDY };
            Err(format!("bubblewrap does not work here ({said}); {remedy}"))
        }
    }
}

/// Runs bubblewrap to its end, and returns the first line that it printed.
fn run(launch: Launch) -> Result<(Exit, String), String> {
    let mut process =
        Process::spawn(launch).map_err(|error| format!("bubblewrap cannot be started: {error}"))?;
    let exit = process.wait_until(Instant::now() + PROBE_TIMEOUT);
    let mut buffer = [0; 300];
    let length = if let Flow::Data(length) = process.stdout.read(&mut buffer) { length } else { 0 };
    let said = String::from_utf8_lossy(&buffer[..length])
        .lines()
        .next()
        .unwrap_or("no message")
        .to_owned();
    Ok((exit.ok_or("bubblewrap did not answer")?, said))
}
