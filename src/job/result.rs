//! How a run ended, and the fields in which each command tool says it.

use serde::{Deserialize, Serialize};

use super::capture::ExcerptLimits;
use super::changes::{ChangesState, CommandChanges};
use super::network::{RefusedHostFields, RefusedHosts};
use super::output::JobOutput;
use super::set_aside::SetAsideFields;
use crate::base::limits::RESULT_BYTES;
use crate::base::{
    Answer, Code, Outcome, Risk, ToolError, abridge, as_many_as_fit, json_size, room_in_block,
};
use crate::command::{ResultLayout, Run};
use crate::masking;
use crate::rpc::encode;

pub(super) const STILL_RUNNING: &str = "The command is still running. Call shell_output with its \
    execution id and `wait_seconds` to wait for it, or shell_stop to end it.";
const CHANGES_DROPPED: &str = "Its changes were dropped, and the workspace is untouched";
/// How much of its `args` a result repeats.
const ECHO_BYTES: usize = 8192;
/// Room for the gate's fields, and for the sentences that are added once the output is known.
const GATE_BYTES: usize = 3000;

/// The fields that repeat the call, or what `outcome` says.
const REPEATED: &[&str] = &["program", "args", "cwd", "risk", "risk_reason", "timed_out", "status"];

/// It is stored whole while its changes wait for a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunResult {
    pub execution_id: String,
    /// The command's own, whatever becomes of its changes.
    pub outcome: Outcome,
    /// The exit code, or minus the signal.
    pub returncode: Option<i32>,
    /// Why it did not start, or why its end is unknown.
    #[serde(skip)]
    pub error: Option<ToolError>,
    /// Why its staged changes were dropped.
    #[serde(skip)]
    pub refusal: Option<ToolError>,
    /// The request under which its staged changes wait, or waited.
    pub(super) changes_request_id: Option<String>,
    pub(super) changes: Option<CommandChanges>,
    pub stdout_chars: u64,
    pub stderr_chars: u64,
    /// How it ended, in sentences.
    pub(super) ending: String,
    /// Present for `shell_run`, which repeats what it was given.
    pub(super) echo: Option<Echo>,
    pub(super) sandboxed: bool,
    /// Whether the profile has `shell_output`.
    pub(super) can_page: bool,
    pub(super) stdout: String,
    pub(super) stderr: String,
    pub(super) truncated: bool,
    /// How many secrets were masked in `stdout` and `stderr`.
    pub(super) masked: u64,
    pub(super) output_bytes: u64,
    #[serde(rename = "moved_aside")]
    pub(super) set_aside: Option<SetAsideFields>,
    /// The files that the sandbox masked, and that a failed command may have needed.
    pub(super) masked_files: Vec<String>,
    pub(super) refused_hosts: RefusedHosts,
    pub(super) listening_ports: Vec<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Echo {
    program: String,
    args: Vec<String>,
    cwd: String,
    risk: Risk,
    risk_reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RunStatus {
    Pending,
    Running,
    Completed,
    Failed,
    /// Only `shell_output` and `shell_stop` tell this from `Failed`.
    Stopped,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExitFields {
    code: Option<i32>,
    success: bool,
    timed_out: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ToolFields<'a> {
    ShellRun {
        #[serde(flatten)]
        echo: &'a Echo,
        execution_id: Option<&'a str>,
        returncode: Option<i32>,
        timed_out: bool,
        stdout: &'a str,
        stderr: &'a str,
        sandboxed: bool,
    },
    #[serde(rename_all = "camelCase")]
    ExecuteCommand {
        execution_id: Option<&'a str>,
        status: RunStatus,
        exit: Option<ExitFields>,
        output: &'a str,
        sandboxed: bool,
    },
}

#[derive(Serialize)]
struct OutputFields<'a> {
    truncated: bool,
    output_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    masked: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    masked_files: &'a [String],
    #[serde(flatten)]
    refused_hosts: RefusedHostFields<'a>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    listening_ports: &'a [u16],
    #[serde(flatten)]
    set_aside: Option<&'a SetAsideFields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<&'a CommandChanges>,
}

/// How much output the run's result may show. An explicit `maxChars` may exceed `max_bytes`.
pub(super) fn excerpt_limits(run: &Run, max_bytes: usize) -> ExcerptLimits {
    let ResultLayout::Execute { head_lines, tail_lines, max_chars } = run.layout else {
        return ExcerptLimits { max_bytes, ..ExcerptLimits::default() };
    };
    let size = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
    ExcerptLimits {
        head_lines: head_lines.map(size),
        tail_lines: tail_lines.map(size),
        max_chars: max_chars.filter(|&chars| chars > 0).map(size),
        max_bytes: if max_chars.is_some() { RESULT_BYTES } else { max_bytes },
    }
}

/// The tool's own fields for a run that has not started.
pub(crate) fn describe_unstarted(run: &Run, outcome: Outcome, sandboxed: bool) -> Answer {
    let unstarted = RunResult { sandboxed, ..RunResult::new(run, "", outcome, String::new()) };
    Answer::of(unstarted.tool_fields(None)).structured_only(REPEATED)
}

impl RunResult {
    pub(super) fn new(run: &Run, execution_id: &str, outcome: Outcome, ending: String) -> Self {
        Self {
            execution_id: execution_id.to_owned(),
            outcome,
            ending,
            echo: if run.layout == ResultLayout::ShellRun { Some(Echo::of(run)) } else { None },
            returncode: None,
            error: None,
            refusal: None,
            changes_request_id: None,
            changes: None,
            stdout_chars: 0,
            stderr_chars: 0,
            sandboxed: false,
            can_page: false,
            stdout: String::new(),
            stderr: String::new(),
            truncated: false,
            masked: 0,
            output_bytes: 0,
            set_aside: None,
            masked_files: Vec::new(),
            refused_hosts: RefusedHosts::default(),
            listening_ports: Vec::new(),
        }
    }

    /// Adds a sentence to the message.
    pub(crate) fn note(&mut self, sentence: &str) {
        self.ending.push(' ');
        self.ending.push_str(sentence);
    }

    /// Adds as much of the output as fits beside the other fields, once JSON has escaped it.
    pub(super) fn with_output(mut self, output: &JobOutput, mut limits: ExcerptLimits) -> Self {
        let other_fields =
            encode::text(&self.answer()).len() + json_size(&self.ending) + GATE_BYTES;
        // Whoever gives `maxChars` has chosen the size.
        let room = if limits.max_bytes == RESULT_BYTES {
            usize::MAX
        } else {
            room_in_block(limits.max_bytes, other_fields)
        };
        limits.max_bytes = limits.max_bytes.min(room);
        loop {
            let [stdout, stderr] = output.excerpts(limits);
            let (size, length) = (
                json_size(&stdout.text) + json_size(&stderr.text),
                stdout.text.len() + stderr.text.len(),
            );
            if size <= room || limits.max_bytes == 0 {
                self.truncated = stdout.truncated || stderr.truncated;
                self.masked = stdout.masked + stderr.masked;
                (self.stdout, self.stderr) = (stdout.text, stderr.text);
                return self;
            }
            limits.max_bytes = (length.min(limits.max_bytes) * room / size).saturating_sub(16);
        }
    }

    /// How it ended, and what the agent can do next.
    pub(crate) fn message(&self) -> String {
        let mut message = self.ending.clone();
        // The error says why.
        if let Some(refusal) = &self.refusal {
            let next = if refusal.code == Code::Conflict { " Run it again." } else { "" };
            message = format!("{message} {CHANGES_DROPPED}.{next}");
        }
        if self.masked > 0 {
            message = format!("{message} {}", masking::masked_count_sentence(self.masked));
        }
        if self.truncated && self.can_page {
            message +=
                " The output was cut; shell_output pages through and searches the whole log.";
        } else if self.truncated {
            message += &format!(
                " The output was cut; a person can read all of it with `mcp-toolhub-admin logs {}`.",
                self.execution_id
            );
        }
        message
    }

    /// The tool's own fields.
    pub(crate) fn answer(&self) -> Answer {
        let output_fields = OutputFields {
            truncated: self.truncated,
            output_bytes: self.output_bytes,
            masked: Some(self.masked).filter(|&count| count > 0),
            masked_files: &self.masked_files,
            refused_hosts: self.refused_hosts.fields(),
            listening_ports: &self.listening_ports,
            set_aside: self.set_aside.as_ref(),
            changes: self.changes.as_ref(),
        };
        let has_more_to_read = self.truncated || self.outcome == Outcome::Running;
        let has_news_of_changes = self.changes.as_ref().is_some_and(CommandChanges::is_news);
        Answer::of(self.tool_fields(Some(&self.execution_id)))
            .followed_by(Answer::of(output_fields))
            .structured_only(REPEATED)
            .structured_only(&["masked", "masked_files", "set_aside"])
            .structured_only(if has_more_to_read {
                &[]
            } else {
                &["execution_id", "executionId", "output_bytes"]
            })
            .structured_only(if self.outcome == Outcome::CommandFailed {
                &[]
            } else {
                &["returncode", "exit", "sandboxed"]
            })
            .structured_only(if has_news_of_changes { &[] } else { &["changes"] })
    }

    /// Whether `message` says no more than the outcome and the exit code do.
    pub(crate) fn is_plain_exit(&self, message: &str) -> bool {
        self.returncode.is_some_and(|code| message == exited_with(code))
    }

    /// The change by which the sandbox set aside what the command had no right to make.
    pub(crate) fn set_aside_change_id(&self) -> Option<&str> {
        Some(&self.set_aside.as_ref()?.change_id)
    }

    pub(crate) fn change_id(&self) -> Option<&str> {
        self.changes
            .as_ref()
            .and_then(|changes| changes.change_id.as_deref())
            .or(self.set_aside_change_id())
    }

    pub(crate) fn has_host_request(&self) -> bool {
        self.refused_hosts.request_id().is_some()
    }

    pub(crate) fn has_pending_changes(&self) -> bool {
        self.changes.as_ref().is_some_and(|changes| changes.state == ChangesState::Pending)
    }

    pub(crate) fn wait_for_approval(&mut self, request_id: &str) {
        self.changes_request_id = Some(request_id.to_owned());
    }

    pub(crate) fn apply_changes(&mut self, change_id: Option<String>) {
        if let Some(changes) = &mut self.changes {
            changes.mark_applied(change_id);
        }
    }

    pub(crate) fn drop_changes(&mut self, why: ToolError) {
        self.changes.get_or_insert_with(CommandChanges::dropped).state = ChangesState::Dropped;
        self.refusal = Some(why);
    }

    /// How it ended and, if its changes were dropped, why.
    pub(super) fn ending_with_refusal(&self) -> String {
        match &self.refusal {
            Some(why) => format!("{} {CHANGES_DROPPED}: {why}", self.ending),
            None => self.ending.clone(),
        }
    }

    fn tool_fields<'a>(&'a self, execution_id: Option<&'a str>) -> ToolFields<'a> {
        let Self { outcome, returncode, sandboxed, .. } = *self;
        match &self.echo {
            Some(echo) => ToolFields::ShellRun {
                echo,
                execution_id,
                returncode,
                timed_out: outcome == Outcome::TimedOut,
                stdout: &self.stdout,
                stderr: &self.stderr,
                sandboxed,
            },
            None => ToolFields::ExecuteCommand {
                execution_id,
                status: RunStatus::of(outcome),
                exit: execution_id.and(ExitFields::of(outcome, returncode)),
                output: &self.stdout,
                sandboxed,
            },
        }
    }
}

impl Echo {
    fn of(run: &Run) -> Self {
        let mut args = as_many_as_fit(run.args.iter().cloned(), ECHO_BYTES);
        let omitted = run.args.len() - args.len();
        if omitted > 0 {
            args.push(format!("[... {omitted} more not shown ...]"));
        }
        let (program, cwd) = (abridge(&run.program), run.cwd.clone());
        Self { program, args, cwd, risk: run.risk, risk_reason: run.risk_reason.clone() }
    }
}

impl RunStatus {
    pub(super) fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::ApprovalRequired | Outcome::ApprovalPending => Self::Pending,
            Outcome::Running => Self::Running,
            Outcome::Succeeded => Self::Completed,
            _ => Self::Failed,
        }
    }
}

impl ExitFields {
    /// `None` while the command runs.
    pub(super) fn of(outcome: Outcome, code: Option<i32>) -> Option<Self> {
        let (success, timed_out) = (outcome == Outcome::Succeeded, outcome == Outcome::TimedOut);
        Some(Self { code, success, timed_out }).filter(|_| outcome != Outcome::Running)
    }
}

pub(super) fn exited_with(code: i32) -> String {
    format!("The command exited with code {code}.")
}
