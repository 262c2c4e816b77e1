//! Works out the sandbox for one local command.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::baseline::Baseline;
use super::bubblewrap::{Bubblewrap, Network};
use super::hints::Circumstances;
use super::layout::{Layer, Layout};
use super::restricted::{restricted_name, restricted_paths};
use super::server_area::ServerArea;
use super::setting_aside::{FoldersBefore, NewGuardedPathCheck};
use super::staging::StagingArea;
use super::system::TEMPORARY_FOLDER;
use super::toolchains::Toolchains;
use super::{caches, environment, git_writes, guarded, lasting, mount_points, probe, surroundings};
use crate::base::{Cancel, Code, Result, ToolError};
use crate::command::{ChangesMode, Run, child_environment};
use crate::config::{HostPattern, Sandbox};
use crate::gate::notice::{
    DisposableFolders, RestrictedPaths, RunNotice, SandboxNotice, WorkspaceReach,
};
use crate::masking::HIDDEN_FILE;
use crate::policy::ChangesPlan;
use crate::spawn;
use crate::state::{Lock, StateRoot};
use crate::sys::confine::{HandOver, Receipt, StartStatus};
use crate::workspace::View;

const MASK_FILE: &str = "runs/masked";

pub(super) struct Prepared {
    pub hand_over: HandOver,
    /// On the upper folders of the caches.
    pub cache_lock: Option<Lock>,
    /// To be held until what the command left has been dealt with.
    pub notice: SandboxNotice,
    pub writes: WorkspaceWrites,
    pub circumstances: Circumstances,
}

/// Where the command's writes to the workspace go, with what it takes to deal with them afterwards.
pub(super) enum WorkspaceWrites {
    Staged(StagingArea),
    Real(NewGuardedPathCheck),
}

pub(super) fn set_up(
    run: &Run,
    plan: &ChangesPlan,
    execution_id: &str,
    view: &View,
    cancel: &Cancel,
) -> Result<Prepared> {
    let installed = probe::installed(view).map_err(|why| not_started(&why))?;
    let (settings, state, root) = (&view.settings, view.workspace.state(), view.workspace.root());
    let started = SystemTime::now();
    let before = view.snapshot(cancel)?;
    let found = before.guarded(cancel)?;
    let restricted = match plan.mode {
        ChangesMode::Direct => restricted_paths(&before, view, plan.changes_are_approved),
        ChangesMode::Staged | ChangesMode::ReadOnly => Vec::new(),
    };
    let env = child_environment(settings);
    let (toolchains, area) = (Toolchains::in_environment(&env), ServerArea::own(installed, state)?);
    let mut layout = surroundings::for_run(run, &toolchains, &area.tmp, view);
    let cache_lock =
        caches::add_downloads(&mut layout, &toolchains, installed, run.background, view)?;
    let masked = guarded::guard(&mut layout, plan.mode, &found, &restricted, view);
    let directory = surroundings::outside_directory(run);
    guarded::guard_readable(&mut layout, view.guarded_in_readable_folders(directory, cancel)?);
    surroundings::hide_private(&mut layout, view);
    surroundings::mask_sockets(&mut layout, &found, plan.mode == ChangesMode::Staged, root);
    layout.simplify(root);
    layout.cover_deep_mount_points(TEMPORARY_FOLDER.as_ref());
    let mut writes = if plan.mode == ChangesMode::Staged {
        WorkspaceWrites::Staged(StagingArea::create(
            &mut layout,
            before,
            &found,
            started,
            view,
            cancel,
        )?)
    } else {
        let restricted = Some(RestrictedPaths {
            changes_are_approved: plan.changes_are_approved,
            existing: restricted.iter().map(|path| restricted_name(path, root)).collect(),
            listed_at: started,
        });
        WorkspaceWrites::Real(NewGuardedPathCheck {
            execution_id: execution_id.to_owned(),
            baseline: Baseline::default(),
            restricted: restricted.filter(|_| plan.mode == ChangesMode::Direct),
            reach: reach(&layout, root),
            before: FoldersBefore::Seen(before),
        })
    };
    let bubblewrap = Bubblewrap {
        program: &installed.program,
        layout: &layout,
        workspace: root,
        has_launcher: installed.launcher.is_ok(),
        network: network(&settings.sandbox, &area),
        max_processes: Some(settings.sandbox.max_processes.into()),
        mask: &mask_file(state)?,
        not_before: Some(started),
    };

    let notice = SandboxNotice::post(state, |others| {
        lasting::make_folders(&layout)?;
        if installed.follows_links_in_setup() {
            mount_points::check(&bubblewrap, others)?;
        }
        let mut notice = RunNotice { execution_id: execution_id.into(), ..RunNotice::default() };
        if let WorkspaceWrites::Real(check) = &mut writes {
            check.baseline = Baseline::take(&found, view, others);
            notice.trusted = Some(check.baseline.trusted().clone());
            notice.restricted.clone_from(&check.restricted);
            notice.reach.clone_from(&check.reach);
            let existing = found.disposable.iter().map(|path| path.to_string_lossy().into());
            notice.disposable =
                Some(DisposableFolders { existing: existing.collect(), listed_at: started });
        }
        mount_points::announce(&bubblewrap, &mut notice);
        Ok(notice)
    })?;
    // The executable is checked last, so that the slow steps above leave no time to change it.
    let mut command = spawn::launch(run, view)?;
    environment::adapt(&mut command.env, &env, &settings.sandbox);
    git_writes::adapt_environment(&mut command.env);
    let hand_over =
        bubblewrap.wrap(Some(command)).map_err(|error| not_started(&error.to_string()))?;
    let circumstances = Circumstances { mode: plan.mode, layout, masked, view: view.clone() };
    Ok(Prepared { hand_over, cache_lock, notice, writes, circumstances })
}

fn reach(layout: &Layout, root: &Path) -> WorkspaceReach {
    if layout.is_writable(root) {
        return WorkspaceReach::Anywhere;
    }
    let writable = layout.layers().filter(|(_, layer)| **layer == Layer::Writable);
    let inside = writable.filter_map(|(path, _)| path.strip_prefix(root).ok());
    WorkspaceReach::Only(inside.map(|path| path.to_string_lossy().into_owned()).collect())
}

fn network<'a>(sandbox: &Sandbox, area: &'a ServerArea) -> Network<'a> {
    if sandbox.network {
        return Network::Host;
    }
    let services =
        |hosts: &Vec<HostPattern>| hosts.iter().filter_map(HostPattern::local_port).collect();
    Network::Loopback {
        shared: area.network.as_ref(),
        services: sandbox.hosts.as_ref().map(services),
    }
}

/// Once bubblewrap has exited: whether the command itself ever ran.
pub(super) fn require_started(receipt: &Receipt) -> Result<()> {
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
