//! One sandboxed command, from its launch to what it left behind.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::hints::{self, Circumstances};
use super::prepare::{self, Prepared, WorkspaceWrites};
use super::staging::{self, StagingArea};
use super::{caches, server_area, setting_aside};
use crate::apply::SetAside;
use crate::base::{Cancel, Code, Result, ToolError};
use crate::change::{Change, CommandOrigin};
use crate::command::Run;
use crate::gate::notice::SandboxNotice;
use crate::policy::ChangesPlan;
use crate::proxy::Proxy;
use crate::state::Lock;
use crate::sys::Launch;
use crate::sys::confine::{self, HandOver, Receipt, SandboxProcesses, StartStatus};
use crate::workspace::View;

/// How many of the sockets and pipes that were left out a result names.
const NAMED_SPECIAL_FILES: usize = 5;
/// How many of the proxy's refusals it names.
const NAMED_REFUSALS: usize = 5;
/// How long killed processes may take to go.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// If it is dropped unfinished after its command has started, the next [`recover`] finishes it.
pub(crate) struct SandboxedRun {
    command: CommandOrigin,
    receipt: Receipt,
    notice: SandboxNotice,
    writes: WorkspaceWrites,
    circumstances: Circumstances,
    is_checked: bool,
    processes: Arc<SandboxProcesses>,
    proxy: Option<Proxy>,
    _cache_lock: Option<Lock>,
}

/// Tells which TCP ports a running command listens on.
#[derive(Clone)]
pub(crate) struct ListeningPorts(Arc<SandboxProcesses>);

impl ListeningPorts {
    pub(crate) fn now(&self) -> Vec<u16> {
        confine::listening_ports(&self.0).into_iter().collect()
    }
}

pub(crate) struct CommandEnding<'a> {
    /// It exited with an error or timed out.
    pub failed: bool,
    /// It was ended from outside, so it may not have started.
    pub stopped: bool,
    /// Whether its staged changes are wanted.
    pub keep_changes: bool,
    /// The end of its stdout and stderr, in which the cause of a failure is looked for.
    pub output: &'a str,
}

#[derive(Default)]
pub(crate) struct Finished {
    pub set_aside: Option<SetAside>,
    /// What a staged command changed, or why that cannot land.
    pub staged: Option<Result<Change>>,
    /// Sentences for the result's message.
    pub notes: Vec<String>,
    /// After a failure, the masked files that the command may have needed.
    pub masked_files: Vec<String>,
    pub leftovers_killed: usize,
}

impl SandboxedRun {
    /// The caller has called [`setting_aside::finish_abandoned`].
    pub(crate) fn prepare(
        run: &Run,
        plan: &ChangesPlan,
        command: CommandOrigin,
        view: &View,
        cancel: &Cancel,
    ) -> Result<(Launch, Self)> {
        let Prepared { hand_over, cache_lock, notice, writes, circumstances } =
            prepare::set_up(run, plan, &command.execution_id, view, cancel)?;
        let HandOver { launch, receipt, processes, listener_channel } = hand_over;
        let proxy =
            listener_channel.map(|channel| Proxy::start(|| confine::receive_listeners(channel)));
        let run = Self {
            command,
            receipt,
            notice,
            writes,
            circumstances,
            is_checked: false,
            processes: processes.into(),
            proxy: proxy
                .transpose()
                .map_err(|error| ToolError::io("Cannot start the proxy", &error))?,
            _cache_lock: cache_lock,
        };
        Ok((launch, run))
    }

    /// Absent if the command has the whole network, or none.
    pub(crate) fn proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref()
    }

    pub(crate) fn ports(&self) -> ListeningPorts {
        ListeningPorts(self.processes.clone())
    }

    /// Call it once the process has gone. It fails only if the command never started.
    pub(crate) fn finish(
        mut self,
        ending: &CommandEnding<'_>,
        cancel: &Cancel,
    ) -> Result<Finished> {
        if !ending.stopped {
            prepare::require_started(&self.receipt)?;
        }
        let leftovers_killed = self.receipt.leftovers_killed();
        let mut finished = Finished { leftovers_killed, ..Finished::default() };
        if ending.failed {
            self.explain_failure(ending.output, &mut finished);
        }
        let refusals = self.proxy.take().map(|proxy| proxy.blocked_causes()).unwrap_or_default();
        let refusals = refusals.iter().take(NAMED_REFUSALS);
        finished.notes.extend(
            refusals.map(|cause| format!("The sandbox's proxy refused a connection: {cause}.")),
        );
        let has_ended = self.await_last_process();
        // Under settings that have changed since, what was there all along could count as new.
        let view = &self.circumstances.view;
        if let WorkspaceWrites::Staged(area) = &self.writes {
            area.learn_secrets(view, cancel);
        }
        match &self.writes {
            WorkspaceWrites::Staged(_) if !has_ended => {
                let cause =
                    "One of its processes has not ended, and could still change what it wrote.";
                finished.staged = Some(Err(Code::Busy.error(cause)));
            }
            WorkspaceWrites::Staged(area) => {
                finished.staged = self.collect(area, ending, &mut finished.notes, cancel);
            }
            WorkspaceWrites::Real(check) => match check.set_aside(view) {
                Ok(moved) => (finished.set_aside, self.is_checked) = (moved, has_ended),
                Err(error) => finished.notes.push(format!(
                    "A person should look for control files or a .git that it made, as the check \
                     for them failed: {error}"
                )),
            },
        }
        Ok(finished)
    }

    /// The kernel ends what a command leaves running, but not at the instant that bubblewrap exits.
    fn await_last_process(&self) -> bool {
        let deadline = Instant::now() + EXIT_TIMEOUT;
        while confine::has_processes(&self.processes) {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }

    fn explain_failure(&self, output: &str, finished: &mut Finished) {
        if hints::met_foreign_owner(output) {
            staging::look_again_for_foreign_owners();
        }
        finished.notes = self.circumstances.hints(output);
        finished.masked_files = self.circumstances.likely_needed(output);
    }

    /// `None` if it changed nothing and nothing is wanted.
    fn collect(
        &self,
        area: &StagingArea,
        ending: &CommandEnding<'_>,
        notes: &mut Vec<String>,
        cancel: &Cancel,
    ) -> Option<Result<Change>> {
        if !ending.keep_changes {
            let was_written = area.was_written();
            area.discard();
            let dropped = Code::Cancelled.error("Its changes were dropped.");
            return Some(Err(dropped)).filter(|_| was_written);
        }
        let read =
            staging::read_change(area, self.command.clone(), &self.circumstances.view, cancel);
        Some(read.inspect_err(|_| area.discard()).map(|(change, mut left_out)| {
            left_out.truncate(NAMED_SPECIAL_FILES);
            if !left_out.is_empty() {
                notes.push(format!("Sockets and pipes do not land: {}.", left_out.join(", ")));
            }
            change
        }))
    }
}

impl Drop for SandboxedRun {
    fn drop(&mut self) {
        let is_owed = matches!(self.writes, WorkspaceWrites::Real(_)) && !self.is_checked;
        if is_owed && matches!(self.receipt.read(), StartStatus::Started) {
            self.notice.abandon();
        }
    }
}

/// Finishes what servers that died have left undone, and returns what that set aside.
pub(crate) fn recover(view: &View) -> Result<Vec<SetAside>> {
    let (moved, state) = (setting_aside::finish_abandoned(view)?, view.workspace.state());
    // Nothing depends on these, and the next start tries again.
    let _ = server_area::remove_abandoned(state);
    let _ = caches::prune(&view.settings.retention, state);
    Ok(moved)
}
