//! What `show --json` prints.

use std::collections::BTreeMap;

use serde::Serialize;

use super::render::Review;
use crate::action::{Action, HostAndPort};
use crate::approvals::Request;
use crate::change::FileDiff;
use crate::command::{Executable, Run};

#[derive(Serialize)]
pub(super) struct RequestJson<'a> {
    #[serde(flatten)]
    request: &'a Request,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<CommandJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<FileJson>>,
    /// The command that made these changes, or that asks for this host.
    #[serde(skip_serializing_if = "Option::is_none")]
    made_by: Option<&'a str>,
    /// Every host that an approval lets it reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<&'a HostAndPort>,
}

#[derive(Serialize)]
struct CommandJson<'a> {
    program: &'a str,
    args: &'a [String],
    shell_line: Option<&'a str>,
    env: &'a BTreeMap<String, String>,
    cwd: &'a str,
    target: &'a str,
    timeout_ms: u64,
    background: bool,
    /// In the agent's own words, which nothing has checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    executable: Option<&'a Executable>,
    risk_reason: &'a str,
}

#[derive(Serialize)]
struct FileJson {
    header: String,
    notes: Vec<String>,
    warnings: Vec<String>,
    additions: usize,
    deletions: usize,
    hunks: String,
    /// Whether bytes that are not UTF-8 were replaced in `hunks`.
    lossy: bool,
}

impl<'a> RequestJson<'a> {
    pub(super) fn of(review: &'a Review) -> Self {
        let mut json = Self {
            request: &review.request,
            command: None,
            files: None,
            made_by: None,
            hosts: Vec::new(),
        };
        match &review.action {
            Some(Action::Run(run)) => json.command = Some(CommandJson::of(run)),
            Some(Action::Change(change)) => {
                json.made_by = change.command().map(|run| run.command.as_str());
                json.files = Some(change.diff().into_iter().map(FileJson::of).collect())
            }
            Some(Action::Host(access)) => {
                json.made_by = Some(&access.command);
                json.hosts = access.hosts().collect();
            }
            None => {}
        }
        json
    }
}

impl<'a> CommandJson<'a> {
    fn of(run: &'a Run) -> Self {
        Self {
            program: &run.program,
            args: &run.args,
            shell_line: run.shell_line.as_deref(),
            env: &run.env,
            cwd: &run.cwd,
            target: &run.target.name,
            timeout_ms: run.timeout.as_millis() as u64,
            background: run.background,
            description: run.description.as_deref(),
            executable: run.executable.as_ref(),
            risk_reason: &run.risk_reason,
        }
    }
}

impl FileJson {
    fn of(file: FileDiff) -> Self {
        Self {
            header: file.header,
            notes: file.notes,
            warnings: file.warnings,
            additions: file.additions,
            deletions: file.deletions,
            hunks: String::from_utf8_lossy(&file.hunks).into_owned(),
            lossy: str::from_utf8(&file.hunks).is_err(),
        }
    }
}
