//! `shell_run`: a program and its arguments, taken literally.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::audit::Audited;
use crate::base::{Code, Deferred, Result};
use crate::command::{self, Command, Run, RunSpec};
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::View;

pub(super) const TOOL: Tool = Tool {
    name: "shell_run",
    title: "Run a program",
    description: "Run a program with literal arguments: no shell, no stdin. Unless a rule allows it, \
        a person must approve it first. Long output keeps its head and tail.",
    classic: true,
    waits_for: WaitsFor::Changes,
    audited: &[
        Audited::Program("program"),
        Audited::Words("args"),
        Audited::Text("cwd"),
        Audited::Text("description"),
    ],
    handler: &Handle(shell_run),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// A name on PATH, or a path.
    program: String,
    #[serde(default)]
    args: Vec<String>,
    /// A directory in the workspace. Default: its root.
    cwd: Option<String>,
    /// The command is ended after this long.
    timeout_seconds: Option<f64>,
    /// false runs it outside the sandbox, with the network, and always asks a person.
    sandboxed: Option<bool>,
    /// Write to the real workspace, not a staged copy. May ask a person.
    #[serde(default)]
    direct: bool,
    /// What it is for, shown to the person.
    description: Option<String>,
}

fn shell_run(view: &View, arguments: Arguments) -> Result<Deferred<Run>> {
    let Arguments { program, args, cwd, timeout_seconds, sandboxed, direct, description } =
        arguments;
    let spec = RunSpec {
        command: Command::Argv { program, args },
        // It has no `server` argument, and its directory is in the workspace.
        server: Some(crate::config::HOST.to_owned()),
        cwd,
        timeout: timeout_seconds.map(timeout).transpose()?,
        sandbox_wish: sandboxed,
        direct,
        description,
        ..RunSpec::default()
    };
    command::plan(view, spec)
}

/// One too long to count is clamped later, like any other that is too long.
fn timeout(seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds.min(u32::MAX.into()))
        .map_err(|_| Code::InvalidArguments.error("`timeout_seconds` must be greater than zero."))
}
