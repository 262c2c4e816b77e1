//! One sandboxed command, from its launch to what it left behind.

use std::path::PathBuf;

use super::hints;
use super::intruders::{self, IntruderCheck};
use super::prepare::{self, Prepared};
use crate::apply::SetAside;
use crate::base::{Cancel, Result};
use crate::command::Run;
use crate::gate::SandboxNotice;
use crate::sys::Launch;
use crate::sys::confine::{Receipt, StartStatus};
use crate::workspace::View;

/// If it is dropped unfinished after its command has started, the next [`recover`] finishes it.
pub(crate) struct SandboxedRun {
    receipt: Receipt,
    check: IntruderCheck,
    notice: SandboxNotice,
    masked: Vec<PathBuf>,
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
    /// Sentences for the result's message.
    pub notes: Vec<String>,
    /// After a failure, the masked files that the command may have needed.
    pub masked_files: Vec<String>,
    pub staged: Option<Result<crate::change::Change>>,
}

impl SandboxedRun {
    pub(crate) fn prepare(
        run: &Run,
        execution_id: &str,
        view: &View,
        cancel: &Cancel,
    ) -> Result<(Launch, Self)> {
        recover(view)?;
        let Prepared { launch, receipt, check, notice, masked } =
            prepare::set_up(run, execution_id, view, cancel)?;
        Ok((launch, Self { receipt, check, notice, masked, is_checked: false }))
    }

    /// Call it once the process has gone. It fails only if the command never started.
    pub(crate) fn finish(mut self, ending: &CommandEnding<'_>, view: &View) -> Result<Finished> {
        if !ending.stopped {
            prepare::entered(&self.receipt)?;
        }
        let mut finished = Finished::default();
        if ending.failed {
            finished.masked_files = hints::likely_needed(&self.masked, ending.output);
            finished.notes = hints::after_failure(&finished.masked_files);
        }
        match self.check.move_aside(view) {
            Ok(moved) => (finished.set_aside, self.is_checked) = (moved, true),
            Err(error) => finished.notes.push(format!(
                "A person should look for control files or a .git that it made, as the check for \
                 them failed: {error}"
            )),
        }
        Ok(finished)
    }
}

impl Drop for SandboxedRun {
    fn drop(&mut self) {
        if !self.is_checked && matches!(self.receipt.read(), StartStatus::Started) {
            self.notice.abandon();
        }
    }
}

/// Finishes what servers that died have left undone, and returns what that moved aside.
pub(crate) fn recover(view: &View) -> Result<Vec<SetAside>> {
    intruders::finish_abandoned(view)
}
