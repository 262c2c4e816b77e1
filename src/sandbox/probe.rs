//! Finds a bubblewrap that works, by running the whole sandbox once with no command in it. The
//! answer holds for the life of the process.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::bubblewrap::Bubblewrap;
use crate::base::Platform;
use crate::command::trusted_programs;
use crate::sys::confine::Entry;
use crate::sys::{self, Exit, Flow, Launch, Process};
use crate::workspace::View;

/// The oldest release that the sandbox's tests have been run against.
const OLDEST: [u32; 3] = [0, 4, 1];
/// Ubuntu lets no other copy make namespaces.
const SYSTEM: &str = "/usr/bin/bwrap";
const PATIENCE: Duration = Duration::from_secs(10);

/// Whether commands can be sandboxed here, or else why not and what to do about it.
pub(crate) fn availability(view: &View) -> Result<(), String> {
    bubblewrap(view).map(drop)
}

pub(super) fn bubblewrap(view: &View) -> Result<&'static Path, String> {
    static FOUND: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    FOUND.get_or_init(|| find(view)).as_deref().map_err(Clone::clone)
}

fn find(view: &View) -> Result<PathBuf, String> {
    if sys::PLATFORM != Platform::Linux {
        return Err("the sandbox exists only on Linux".into());
    }
    let candidates: Vec<PathBuf> =
        trusted_programs("bwrap", view).filter_map(|found| fs::canonicalize(found).ok()).collect();
    let first = candidates.first().ok_or("bubblewrap is not installed (no `bwrap` on PATH); install the package `bubblewrap` and restart the server")?;
    let works = |program: &PathBuf| {
        check_version(program).and_then(|()| try_out(program)).map(|()| program.clone())
    };
    works(first).or_else(|why| {
        match candidates.iter().find(|other| *other == Path::new(SYSTEM) && *other != first) {
            Some(system) => works(system),
            None => Err(why),
        }
    })
}

fn check_version(program: &Path) -> Result<(), String> {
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
    Ok(())
}

fn try_out(program: &Path) -> Result<(), String> {
    let layout = super::hiding_layout(None);
    let bubblewrap = Bubblewrap { program, layout: &layout, network: false, mask: Path::new("") };
    let (launch, receipt) =
        bubblewrap.wrap(None).map_err(|error| format!("the sandbox cannot be set up: {error}"))?;
    let (exit, said) = run(launch)?;
    match receipt.read() {
        Entry::Entered if exit == Exit::Code(0) => Ok(()),
        Entry::Refused(cause) => Err(format!("the sandbox does not work here: {cause}")),
        _ => Err(format!(
            "bubblewrap does not work here ({said}); it needs unprivileged user namespaces, which \
             containers and some distributions turn off"
        )),
    }
}

/// Runs bubblewrap to its end, and returns the first line that it printed.
fn run(launch: Launch) -> Result<(Exit, String), String> {
    let mut process =
        Process::spawn(launch).map_err(|error| format!("bubblewrap cannot be started: {error}"))?;
    let exit = process.wait_until(Instant::now() + PATIENCE);
    let mut buffer = [0; 300];
    let length = if let Flow::Data(length) = process.stdout.read(&mut buffer) { length } else { 0 };
    let said = String::from_utf8_lossy(&buffer[..length])
        .lines()
        .next()
        .unwrap_or("no message")
        .to_owned();
    Ok((exit.ok_or("bubblewrap did not answer")?, said))
}
