//! What is made of a job once it has ended, or when its call must be answered before that.

use std::mem;

use super::{Job, StopReason};
use crate::base::{Cancel, Outcome, ToolError};
use crate::change::Change;
use crate::command::ChangesMode;
use crate::job::aftermath::Aftermath;
use crate::job::capture::ExcerptLimits;
use crate::job::changes::{self, CommandChanges};
use crate::job::hints;
use crate::job::record::RunEnding;
use crate::job::result::{self, RunResult};
use crate::job::set_aside::SetAsideFields;
use crate::sandbox::{CommandEnding, Finished};
use crate::state::JOURNAL_LOCK;
use crate::sys::Exit;
use crate::task;
use crate::workspace::View;

impl Job {
    /// Why an unsandboxed command could not be started. The sandbox's failures have output to show.
    pub(crate) fn start_failure(&self) -> Option<ToolError> {
        self.error.clone().filter(|_| !self.has_exited() && !self.is_sandboxed())
    }

    /// The work that must be done, once the process has gone, before [`Self::result`].
    pub(crate) fn collect(
        &mut self,
        keep_changes: bool,
        view: &View,
    ) -> impl FnOnce(&Cancel) -> Aftermath + use<> {
        self.time_out_at = None;
        // A failure of `ssh` is told from one of the command.
        match (self.output.remote.take(), self.stopped) {
            (Some(remote), None) if self.error.is_none() => match remote.finish() {
                Ok(exit) => {
                    self.exit = Some(exit);
                    self.leftovers_killed = remote.leftovers_killed();
                }
                Err(error) => self.error = Some(error),
            },
            (Some(remote), Some(StopReason::Timeout)) => self.error = remote.never_began(),
            _ => {}
        }
        let (safeguards, view) = (mem::take(&mut self.safeguards), view.clone());
        let (failed, stopped) = (self.has_failed(), self.was_stopped());
        let output = if failed { self.output_ends() } else { String::new() };
        let tool = self.permitted.authorization.tool.clone();
        move |cancel| {
            let ending = CommandEnding { failed, stopped, keep_changes, output: &output };
            safeguards.finish(&ending, &tool, &view, cancel)
        }
    }

    /// Call it only once [`Self::is_output_safe_to_show`].
    pub(crate) fn result_so_far(&self) -> RunResult {
        let mut result =
            self.bare_result(Outcome::Running, self.record.message_so_far().to_owned());
        if self.mode() == Some(ChangesMode::Staged) && self.record.held_up.is_none() {
            result.note(changes::PRIVATE_VIEW);
        }
        result.changes = self.mode().map(CommandChanges::none);
        result.listening_ports =
            self.listening_ports().map(|ports| ports.now()).unwrap_or_default();
        self.with_output(result)
    }

    /// Records, for every process to see, whether its changes wait for another process's lock.
    pub(crate) fn set_held_up(&mut self, is_held_up: bool) {
        if is_held_up == self.record.held_up.is_some() {
            return;
        }
        self.record.held_up = is_held_up.then(|| {
            format!(
                "{} Its changes wait for {JOURNAL_LOCK}, which another ToolHub process holds. Call \
                 shell_output with its execution id and `wait_seconds` to see whether they land.",
                self.how_it_ended()
            )
        });
        // A failure to write is reported when the run is closed.
        let _ = self.claim.write(&self.record);
    }

    /// How it ended, and its staged changes if they are yet to pass the gate.
    pub(crate) fn result(
        &mut self,
        aftermath: Aftermath,
        view: &View,
    ) -> (RunResult, Option<Change>) {
        if let Some(secrets) = aftermath.secrets {
            self.output.use_secrets(secrets);
        }
        let missing_from_log = self.output.finish();
        self.is_finished = true;
        self.secret_search.abandon();
        let Finished { set_aside, notes, masked_files, staged, leftovers_killed } =
            aftermath.sandbox.unwrap_or_else(|error| {
                self.error.get_or_insert(error);
                Finished::default()
            });
        if self.is_sandboxed() {
            self.leftovers_killed = leftovers_killed;
        }
        let mut result = self.bare_result(self.outcome(), self.how_it_ended());
        if self.error.is_none() && self.stopped.is_none() {
            result.returncode = self.exit.map(|exit| match exit {
                Exit::Code(code) => code,
                Exit::Signal(signal) => -signal,
            });
        }
        result.masked_files = masked_files;
        if let Some(set_aside) = set_aside {
            result.note(&SetAsideFields::sentence(&set_aside));
            result.set_aside = Some(SetAsideFields::of(set_aside));
        }
        self.hints(view).iter().chain(&notes).for_each(|note| result.note(note));
        if let Some(missing) = missing_from_log {
            result.note(&missing);
        }
        result.changes = match (&staged, aftermath.recorded) {
            (Some(Ok(change)), _) => Some(CommandChanges::staged(change)),
            (_, Some(recorded)) => Some(recorded),
            _ if self.permitted.run.target.is_remote() => Some(CommandChanges::remote()),
            _ => self.mode().map(CommandChanges::none),
        };
        let mut result = self.with_output(result);
        let staged = staged.and_then(|staged| staged.map_err(|why| result.drop_changes(why)).ok());
        (result, staged)
    }

    /// Records how the run ended, and gives up the claim on it.
    pub(crate) fn close(mut self, result: &mut RunResult) {
        self.record.ending = Some(RunEnding::of(result, self.started.elapsed()));
        if let Err(error) = self.claim.write(&self.record) {
            result.note(&error.message);
        }
    }

    /// Leaves no trace of a command that never started.
    pub(crate) fn forget(self, view: &View) {
        if !self.has_exited() && !self.is_running() {
            self.record.remove(view.workspace.state());
        }
        task::detach(move || drop(self.safeguards));
    }

    pub(crate) fn is_sandboxed(&self) -> bool {
        self.record.sandboxed
    }

    fn mode(&self) -> Option<ChangesMode> {
        Some(self.permitted.authorization.changes.as_ref()?.mode)
    }

    /// A command that was ended is never a success, whatever its exit code.
    fn outcome(&self) -> Outcome {
        match (&self.error, self.stopped, self.exit) {
            (Some(error), ..) => error.code.outcome(),
            (_, Some(StopReason::Timeout), _) => Outcome::TimedOut,
            (_, Some(_), _) => Outcome::Cancelled,
            (_, _, Some(Exit::Code(0))) => Outcome::Succeeded,
            _ => Outcome::CommandFailed,
        }
    }

    fn how_it_ended(&self) -> String {
        match (&self.error, self.stopped, self.exit) {
            (Some(error), ..) => error.to_string(),
            (_, Some(StopReason::Timeout), _) => format!(
                "The command was ended at its time limit of {}.",
                humantime::format_duration(self.permitted.run.timeout)
            ),
            (_, Some(StopReason::Asked), _) => "The command was stopped.".into(),
            (_, Some(StopReason::Outside), _) => {
                "The command was stopped by a person or another session.".into()
            }
            (_, Some(StopReason::Shutdown), _) => {
                "The command was stopped because the server shut down.".into()
            }
            (_, _, Some(Exit::Signal(signal))) => {
                format!("The command was ended by signal {signal}.")
            }
            (_, _, Some(Exit::Code(code))) => result::exited_with(code),
            (_, _, None) => "The command did not start.".into(),
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self.outcome(), Outcome::CommandFailed | Outcome::TimedOut)
    }

    fn hints(&self, view: &View) -> Vec<String> {
        let mut hints = Vec::new();
        if self.stopped.is_none() {
            hints.extend(hints::leftovers(self.leftovers_killed));
        }
        // The sandbox has hints of its own for a failure.
        if self.has_failed() && !self.is_sandboxed() && !self.permitted.run.target.is_remote() {
            hints.extend(hints::withheld_variable(
                &self.output_ends(),
                &self.permitted.run.environment(&view.settings),
            ));
        }
        hints
    }

    /// The start and the end of what it printed, where a program says why it failed.
    fn output_ends(&self) -> String {
        let [stdout, stderr] =
            self.output.excerpts(ExcerptLimits { max_bytes: 16 << 10, ..ExcerptLimits::default() });
        stdout.text + "\n" + &stderr.text
    }

    fn bare_result(&self, outcome: Outcome, ending: String) -> RunResult {
        RunResult {
            sandboxed: self.record.sandboxed,
            error: self.error.clone(),
            can_page: self.can_page,
            output_bytes: self.output.bytes(),
            stdout_chars: self.output.stdout.chars,
            stderr_chars: self.output.stderr.chars,
            ..RunResult::new(&self.permitted.run, self.id(), outcome, ending)
        }
    }

    fn with_output(&self, mut result: RunResult) -> RunResult {
        if let Some(sentence) = self.refused_hosts.sentence() {
            result.note(&sentence);
        }
        result.refused_hosts = self.refused_hosts.clone();
        let limits: ExcerptLimits =
            result::excerpt_limits(&self.permitted.run, self.max_result_bytes);
        result.with_output(&self.output, limits)
    }
}
