//! `shell_output` and `shell_stop`: following a command that has started.

use std::num::{NonZeroI64, NonZeroU64};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::follow::{OutputQuery, Stop};
use crate::audit::Audited;
use crate::base::Result;
use crate::tools::arguments::wait_time;
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::View;

pub(super) const OUTPUT: Tool = Tool {
    name: "shell_output",
    title: "Read a command's output",
    description: "Wait for a command to end, and page through or search its whole output, while it \
        runs or afterwards. Pass next_line as start_line to read on.",
    classic: false,
    waits_for: WaitsFor::Nothing,
    audited: &[
        Audited::Text("execution_id"),
        Audited::Text("executionId"),
        Audited::Pattern("pattern"),
    ],
    handler: &Handle(shell_output),
};

pub(super) const STOP: Tool = Tool {
    name: "shell_stop",
    title: "Stop a command",
    description: "End a running command and everything that it started. Its output is kept.",
    classic: false,
    waits_for: WaitsFor::Nothing,
    audited: &[Audited::Text("execution_id"), Audited::Text("executionId")],
    handler: &Handle(|_, StopArguments { execution_id }| Ok(Stop { execution_id })),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OutputArguments {
    #[serde(alias = "executionId")]
    execution_id: String,
    /// How long to wait for its end. Default 0.
    wait_seconds: Option<f64>,
    /// Default: 1. Negative counts from the end.
    start_line: Option<NonZeroI64>,
    max_lines: Option<NonZeroU64>,
    /// A regex. Only lines that match are shown, each as `number:text`.
    pattern: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StopArguments {
    #[serde(alias = "executionId")]
    execution_id: String,
}

fn shell_output(_: &View, given: OutputArguments) -> Result<OutputQuery> {
    Ok(OutputQuery {
        execution_id: given.execution_id,
        wait: wait_time(given.wait_seconds.unwrap_or(0.0))?,
        start_line: given.start_line.map(Into::into),
        max_lines: given.max_lines.map(Into::into),
        pattern: given.pattern,
    })
}
