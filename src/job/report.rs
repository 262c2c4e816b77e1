//! What is known of a run, and the fields in which each command tool says it. A command that was
//! ended is never a success, whatever its exit code.

use serde_json::{Value, json};

use super::capture::{Excerpt, Shape};
use super::lifecycle::Stop;
use super::output::Output;
use crate::apply::SetAside;
use crate::base::limits::RESULT_BYTES;
use crate::base::{Answer, Outcome, ToolError, abridge};
use crate::command::{self, Run};
use crate::sys::Exit;

pub(super) const STILL_RUNNING: &str = "The command is still running. Call shell_output with its \
     execution id and `wait_seconds` to wait for it, or shell_stop to end it.";
const SANDBOX_HINT: &str = "It ran in the sandbox: no network, no writes outside the workspace or \
     to .git, and no secret files or home folder. If that is the cause, repeat the call with \
     `sandboxed: false`, which asks a person.";
/// How many of the paths that were moved aside a result names.
const MOVES_SHOWN: usize = 20;
/// How much of its `args` a result repeats, beside output that may fill the limit by itself.
const ECHO_BYTES: usize = 8192;

pub(crate) struct RunResult {
    /// The tool's own fields.
    pub answer: Answer,
    pub outcome: Outcome,
    /// How it ended, and what the agent can do next.
    pub message: String,
    pub error: Option<ToolError>,
    /// The exit code, or minus the signal.
    pub returncode: Option<i32>,
    pub stdout_chars: u64,
    pub stderr_chars: u64,
}

pub(super) struct Facts {
    pub run: Run,
    pub id: String,
    pub sandboxed: bool,
    /// Whether the profile has `shell_output`.
    pub can_page: bool,
    pub shape: Shape,
    pub output: Output,
    pub exit: Option<Exit>,
    pub stopped: Option<Stop>,
    pub error: Option<ToolError>,
    pub set_aside: Option<SetAside>,
    /// Further sentences for the message.
    pub notes: Vec<String>,
}

/// How much output the run's result may show. An explicit `maxChars` may exceed `max_bytes`.
pub(super) fn shape(run: &Run, max_bytes: usize) -> Shape {
    let command::ResultLayout::Execute { head_lines, tail_lines, max_chars } = run.report else {
        return Shape { max_bytes, ..Shape::default() };
    };
    let size = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
    Shape {
        head_lines: head_lines.map(size),
        tail_lines: tail_lines.map(size),
        max_chars: max_chars.filter(|&chars| chars > 0).map(size),
        max_bytes: if max_chars.is_some() { RESULT_BYTES } else { max_bytes },
    }
}

/// The tool's own fields for a run that has not started.
pub(crate) fn describe(run: &Run, outcome: Outcome) -> Answer {
    fields(run, None, outcome, None, Default::default())
}

impl Facts {
    pub(super) fn outcome(&self) -> Outcome {
        match (&self.error, self.stopped, self.exit) {
            (Some(error), ..) => error.code.outcome(),
            (_, Some(Stop::Timeout), _) => Outcome::TimedOut,
            (_, Some(_), _) => Outcome::Cancelled,
            (_, _, Some(Exit::Code(0))) => Outcome::Succeeded,
            _ => Outcome::CommandFailed,
        }
    }

    pub(super) fn report(&self, outcome: Outcome) -> RunResult {
        let running = outcome == Outcome::Running;
        let returncode =
            self.exit.filter(|_| !running && self.stopped.is_none()).map(|exit| match exit {
                Exit::Code(code) => code,
                Exit::Signal(signal) => -signal,
            });
        let [stdout, stderr] = self.excerpts();
        let truncated = stdout.truncated || stderr.truncated;
        let mut answer =
            fields(&self.run, Some(&self.id), outcome, returncode, [stdout.text, stderr.text])
                .with("sandboxed", self.sandboxed)
                .with("truncated", truncated)
                .with("output_bytes", self.output.bytes());
        if let Some(SetAside { change_id, moved }) = &self.set_aside {
            let moved =
                moved.iter().take(MOVES_SHOWN).map(|(from, to)| json!({"from": from, "to": to}));
            answer = answer
                .with("set_aside", moved.collect::<Value>())
                .with("change_id", change_id.as_str());
        }
        let mut message = if running { STILL_RUNNING.to_owned() } else { self.ending() };
        if truncated && self.can_page {
            message +=
                " The output was cut; shell_output pages through and searches the whole log.";
        } else if truncated {
            message += &format!(
                " The output was cut; a person can read all of it with `mcp-toolhub-admin logs {}`.",
                self.id
            );
        }
        RunResult {
            answer,
            outcome,
            message,
            error: self.error.clone(),
            returncode,
            stdout_chars: self.output.stdout.chars,
            stderr_chars: self.output.stderr.chars,
        }
    }

    /// How the run ended, in sentences.
    pub(super) fn ending(&self) -> String {
        let mut sentences = vec![match (&self.error, self.stopped, self.exit) {
            (Some(error), ..) => error.to_string(),
            (_, Some(Stop::Timeout), _) => format!(
                "The command was ended at its time limit of {}.",
                humantime::format_duration(self.run.timeout)
            ),
            (_, Some(Stop::Asked), _) => "The command was stopped.".into(),
            (_, Some(Stop::Outside), _) => {
                "The command was stopped by a person or another session.".into()
            }
            (_, Some(Stop::Shutdown), _) => {
                "The command was stopped because the server shut down.".into()
            }
            (_, _, Some(Exit::Signal(signal))) => {
                format!("The command was ended by signal {signal}.")
            }
            (_, _, Some(Exit::Code(code))) => format!("The command exited with code {code}."),
            (_, _, None) => "The command did not start.".into(),
        }];
        if self.sandboxed && matches!(self.outcome(), Outcome::CommandFailed | Outcome::TimedOut) {
            sentences.push(SANDBOX_HINT.into());
        }
        if let Some(SetAside { change_id, moved }) = &self.set_aside {
            let names: Vec<&str> =
                moved.iter().take(MOVES_SHOWN).map(|(from, _)| from.as_str()).collect();
            sentences.push(format!(
                "A sandboxed command may not make control files or a .git, so what appeared during the run was \
                 moved aside ({} in all): {}. A person can put it back with `mcp-toolhub-admin undo {change_id}`.",
                moved.len(),
                names.join(", "),
            ));
        }
        sentences.extend(self.notes.iter().cloned());
        sentences.join(" ")
    }

    /// Stdout and stderr, each with half of the limit and whatever the other leaves.
    fn excerpts(&self) -> [Excerpt; 2] {
        let Output { stdout, stderr, .. } = &self.output;
        let within = |max_bytes| Shape { max_bytes, ..self.shape };
        let all = self.shape.max_bytes;
        let errors = stderr.excerpt(within(all - stdout.bytes.min(all as u64 / 2) as usize));
        [stdout.excerpt(within(all.saturating_sub(errors.text.len()))), errors]
    }
}

fn fields(
    run: &Run,
    id: Option<&str>,
    outcome: Outcome,
    returncode: Option<i32>,
    [stdout, stderr]: [String; 2],
) -> Answer {
    match run.report {
        command::ResultLayout::ShellRun => Answer::of(json!({
            "program": abridge(&run.program),
            "args": echoed(&run.args),
            "cwd": run.cwd,
            "risk": run.risk,
            "risk_reason": run.risk_reason,
            "execution_id": id,
            "returncode": returncode,
            "timed_out": outcome == Outcome::TimedOut,
        }))
        .with("stdout", stdout)
        .with("stderr", stderr),
        command::ResultLayout::Execute { .. } => Answer::of(json!({
            "executionId": id,
            "status": status(outcome),
            "exit": id.map(|_| exit(outcome, returncode)),
        }))
        .with("output", stdout),
    }
    .with("sandboxed", false)
}

/// The arguments that fit, and then a count of those that do not.
fn echoed(args: &[String]) -> Vec<String> {
    let mut bytes = 0;
    let fits = |arg: &&String| {
        bytes += arg.len() + r#""","#.len();
        bytes <= ECHO_BYTES
    };
    let mut shown: Vec<String> = args.iter().take_while(fits).cloned().collect();
    let omitted = args.len() - shown.len();
    shown.extend((omitted > 0).then(|| format!("[... {omitted} more not shown ...]")));
    shown
}

pub(super) fn status(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::ApprovalRequired | Outcome::ApprovalPending => "pending",
        Outcome::Running => "running",
        Outcome::Succeeded => "completed",
        _ => "failed",
    }
}

pub(super) fn exit(outcome: Outcome, returncode: Option<i32>) -> Value {
    match outcome {
        Outcome::Running => Value::Null,
        _ => json!({
            "code": returncode,
            "success": outcome == Outcome::Succeeded,
            "timedOut": outcome == Outcome::TimedOut,
        }),
    }
}
