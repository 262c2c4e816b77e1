//! `execute_command` and `get_execution_environment`, with Host Bridge's argument names.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::follow::ServerQuery;
use crate::audit::Audited;
use crate::base::{Deferred, Result};
use crate::command::{self, Command, ResultLayout, Run, RunSpec};
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::View;

pub(super) const TOOL: Tool = Tool {
    name: "execute_command",
    title: "Run a command line",
    description: "Run a bash command line in a new shell: cd and export do not last. Rules judge \
        each command in it; what they do not allow asks a person. A slow command returns RUNNING: \
        follow it with shell_output.",
    classic: false,
    waits_for: WaitsFor::Changes,
    audited: &[
        Audited::Line("command"),
        Audited::Environment("env"),
        Audited::Text("description"),
        Audited::Text("server"),
        Audited::Text("workingDirectory"),
    ],
    handler: &Handle(execute_command),
};

pub(super) const ENVIRONMENT: Tool = Tool {
    name: "get_execution_environment",
    title: "Describe where commands run",
    description: "List the machines that commands can run on, whether there is a sandbox, and which \
        commands run without asking a person.",
    classic: false,
    waits_for: WaitsFor::ChangesAndSecrets,
    audited: &[],
    handler: &Handle(|_, NoArguments {}| Ok(ServerQuery::ExecutionEnvironment)),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Arguments {
    command: String,
    /// A name from get_execution_environment.
    server: Option<String>,
    /// Default: the root.
    working_directory: Option<String>,
    /// Default: 30 minutes.
    timeout_ms: Option<u64>,
    /// Variables to set. Unusual ones may ask a person.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Show this many first lines.
    head_lines: Option<u64>,
    /// Show this many last lines.
    tail_lines: Option<u64>,
    /// Most characters of output to show; 0 allows 1 MiB.
    max_chars: Option<u64>,
    /// Return at once and leave it running.
    #[serde(default)]
    background: bool,
    /// false leaves the sandbox, and always asks a person.
    sandboxed: Option<bool>,
    /// Write to the real workspace, not a staged copy. May ask a person.
    #[serde(default)]
    direct: bool,
    /// What it is for, shown to the person.
    description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoArguments {}

fn execute_command(view: &View, given: Arguments) -> Result<Deferred<Run>> {
    let Arguments { head_lines, tail_lines, max_chars, .. } = given;
    let spec = RunSpec {
        command: Command::Line(given.command),
        server: given.server,
        cwd: given.working_directory,
        env: given.env,
        timeout: given.timeout_ms.map(Duration::from_millis),
        sandbox_wish: given.sandboxed,
        background: given.background,
        direct: given.direct,
        description: given.description,
        layout: ResultLayout::Execute { head_lines, tail_lines, max_chars },
    };
    command::plan(view, spec)
}
