//! One sandboxed command, from its launch to what it left behind.

use super::hints::{self, Circumstances};
use super::intruders;
use super::prepare::{self, Prepared, WorkspaceWrites};
use super::staging::{self, StagingArea};
use crate::apply::SetAside;
use crate::base::{Cancel, Code, Result};
use crate::change::{Change, CommandRun};
use crate::command::Run;
use crate::gate::notice::SandboxNotice;
use crate::policy::ChangesPlan;
use crate::sys::Launch;
use crate::sys::confine::{Receipt, StartStatus};
use crate::workspace::View;

/// How many of the sockets and pipes that were left out a result names.
const NAMED_SPECIAL_FILES: usize = 5;

/// If it is dropped unfinished after its command has started, the next [`recover`] finishes it.
pub(crate) struct SandboxedRun {
    command: CommandRun,
    receipt: Receipt,
    notice: SandboxNotice,
    writes: WorkspaceWrites,
    circumstances: Circumstances,
    is_checked: bool,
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
}

impl SandboxedRun {
    pub(crate) fn prepare(
        run: &Run,
        plan: &ChangesPlan,
        command: CommandRun,
        view: &View,
        cancel: &Cancel,
    ) -> Result<(Launch, Self)> {
        intruders::finish_abandoned(view)?;
        let Prepared { launch, receipt, notice, writes, circumstances } =
            prepare::set_up(run, plan, &command.execution_id, view, cancel)?;
        Ok((launch, Self { command, receipt, notice, writes, circumstances, is_checked: false }))
    }

    /// Call it once the process has gone. It fails only if the command never started.
    pub(crate) fn finish(
        mut self,
        ending: &CommandEnding<'_>,
        cancel: &Cancel,
    ) -> Result<Finished> {
        if !ending.stopped {
            prepare::entered(&self.receipt)?;
        }
        let mut finished = Finished::default();
        if ending.failed {
            self.explain_failure(ending.output, &mut finished);
        }
        // Under settings that have changed since, what was there all along could count as new.
        let view = &self.circumstances.view;
        match &self.writes {
            WorkspaceWrites::Staged(area) => {
                finished.staged = self.collect(area, ending, &mut finished.notes, cancel);
            }
            WorkspaceWrites::Real(check) => match check.move_aside(view) {
                Ok(moved) => (finished.set_aside, self.is_checked) = (moved, true),
                Err(error) => finished.notes.push(format!(
                    "A person should look for control files or a .git that it made, as the check \
                     for them failed: {error}"
                )),
            },
        }
        Ok(finished)
    }

    fn explain_failure(&self, output: &str, finished: &mut Finished) {
        if hints::met_foreign_owner(output) {
            staging::look_again_for_foreign_owners();
        }
        finished.notes = self.circumstances.hints(output);
        finished.masked_files = self.circumstances.likely_needed(output);
        if !finished.masked_files.is_empty() {
            let names = finished.masked_files.join(", ");
            finished.notes.push(format!("It saw these files with their secrets masked: {names}."));
        }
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

/// Finishes what servers that died have left undone, and returns what that moved aside.
pub(crate) fn recover(view: &View) -> Result<Vec<SetAside>> {
    intruders::finish_abandoned(view)
}
