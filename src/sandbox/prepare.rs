//! Works out the sandbox for one local command.

use std::ffi::OsString;
use std::path::PathBuf;

use super::baseline::Baseline;
use super::bubblewrap::Bubblewrap;
use super::intruders::IntruderCheck;
use super::{guarded, mount_points, probe, surroundings};
use crate::base::{Cancel, Code, Result, ToolError};
use crate::command::{Run, child_environment};
use crate::gate::notice::{RunNotice, SandboxNotice};
use crate::masking::HIDDEN_FILE;
use crate::spawn;
use crate::state::StateRoot;
use crate::sys::Launch;
use crate::sys::confine::{Receipt, StartStatus};
use crate::workspace::View;

const MASK_FILE: &str = "runs/masked";

pub(super) struct Prepared {
    pub launch: Launch,
    pub receipt: Receipt,
    pub check: IntruderCheck,
    /// To be held until what the command left has been moved aside.
    pub notice: SandboxNotice,
    /// The secret files that the command does not see as they are.
    pub masked: Vec<PathBuf>,
}

pub(super) fn set_up(
    run: &Run,
    execution_id: &str,
    view: &View,
    cancel: &Cancel,
) -> Result<Prepared> {
    let installed = probe::installed(view).map_err(|why| not_started(&why))?;
    let (settings, state) = (&view.settings, view.workspace.state());
    let before = view.snapshot(cancel)?;
    let found = before.guarded(cancel)?;
    let env = child_environment(settings);
    let mut layout = surroundings::for_run(run, view, &env);
    let masked = guarded::guard(&mut layout, &found, view);
    surroundings::hide_private(&mut layout, view);
    layout.simplify();
    let bubblewrap = Bubblewrap {
        program: &installed.program,
        layout: &layout,
        workspace: view.workspace.root(),
        has_launcher: installed.launcher.is_ok(),
        network: settings.sandbox.network,
        mask: &mask_file(state)?,
    };

    let mut baseline = Baseline::default();
    let notice = SandboxNotice::post(state, |others| {
        if installed.follows_links_in_setup() {
            mount_points::check(&bubblewrap, others)?;
        }
        let mut notice = RunNotice { execution_id: execution_id.into(), ..RunNotice::default() };
        baseline = Baseline::take(&found, view, others);
        notice.trusted = Some(baseline.trusted().clone());
        mount_points::announce(&bubblewrap, &mut notice);
        Ok(notice)
    })?;
    // The executable is checked last, so that the slow steps above leave no time to change it.
    let mut command = spawn::launch(run, view)?;
    adapt_environment(&mut command.env, &env, settings.sandbox.network);
    let (launch, receipt) =
        bubblewrap.wrap(Some(command)).map_err(|error| not_started(&error.to_string()))?;
    let execution_id = execution_id.to_owned();
    let check = IntruderCheck { execution_id, baseline, restricted: None, before: Some(before) };
    Ok(Prepared { launch, receipt, check, notice, masked })
}

/// Once bubblewrap has exited: whether the command itself ever ran.
pub(super) fn entered(receipt: &Receipt) -> Result<()> {
    match receipt.read() {
        StartStatus::Started => Ok(()),
        StartStatus::BubblewrapFailed => {
            Err(not_started("bubblewrap failed, and its message is in the output"))
        }
        StartStatus::Refused(cause) => Err(not_started(&cause)),
    }
}

fn not_started(cause: &str) -> ToolError {
    Code::SpawnFailed.error(format!(
        "The command did not start in the sandbox: {cause}. To ask a person to run it outside, \
         repeat the call with `sandboxed: false`."
    ))
}

/// Sets what differs inside, unless the call itself supplied the variable.
fn adapt_environment(
    env: &mut Vec<(OsString, OsString)>,
    inherited: &[(OsString, OsString)],
    network: bool,
) {
    let temporary = ["TMPDIR", "TMP", "TEMP"].map(|name| (name, surroundings::TEMPORARY_FOLDER));
    // Otherwise cargo spends a long time retrying before it uses what it has.
    let offline = (!network).then_some(("CARGO_NET_OFFLINE", "true"));
    for (name, value) in temporary.into_iter().chain(offline) {
        if env.iter().rfind(|(key, _)| key == name).is_none_or(|entry| inherited.contains(entry)) {
            env.push((name.into(), value.into()));
        }
    }
}

fn mask_file(state: &StateRoot) -> Result<PathBuf> {
    let is_current = || -> Result<bool> {
        Ok(state.read(MASK_FILE)?.is_some_and(|text| text == HIDDEN_FILE.as_bytes()))
    };
    if !is_current()? {
        let _lock = state.lock("runs/masked.lock")?;
        if !is_current()? {
            state.replace(MASK_FILE, HIDDEN_FILE.as_bytes())?;
        }
    }
    Ok(state.join(MASK_FILE))
}
