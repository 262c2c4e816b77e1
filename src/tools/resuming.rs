//! The tools that carry out an approved request. None of them can approve one.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::wait_time;
use super::{Handle, Tool, WaitsFor};
use crate::action::follow::Resume;
use crate::audit::Audited;
use crate::base::Result;
use crate::workspace::View;

pub(super) const RESUME: &str = "toolhub_resume";

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: RESUME,
        title: "Resume a request",
        description: "Wait for the person's decision on a request and, if it is approved, carry it \
            out. If it is still pending, call again or end your turn.",
        classic: false,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[Audited::Text("request_id")],
        handler: &Handle(resume),
    },
    Tool {
        name: "filesystem_write_file_approved",
        title: "Resume a write",
        description: "Carry out a file write that a person has approved.",
        classic: true,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[Audited::Text("request_id")],
        handler: &Handle(|_, args| resume_only("filesystem_write_file", args)),
    },
    Tool {
        name: "filesystem_apply_patch_approved",
        title: "Resume a patch",
        description: "Apply a patch that a person has approved.",
        classic: true,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[Audited::Text("request_id")],
        handler: &Handle(|_, args| resume_only("filesystem_apply_patch", args)),
    },
    Tool {
        name: "shell_run_approved",
        title: "Resume a program",
        description: "Run a program that a person has approved.",
        classic: true,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[Audited::Text("request_id")],
        handler: &Handle(|_, args| resume_only("shell_run", args)),
    },
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResumeArgs {
    /// From the result that asked.
    request_id: String,
    /// How long to wait for the decision. Default 45.
    wait_seconds: Option<f64>,
}

fn resume(view: &View, args: ResumeArgs) -> Result<Resume> {
    let wait = args.wait_seconds.map_or(Ok(view.settings.tools.wait), wait_time)?;
    Ok(Resume { request_id: args.request_id, only: None, wait: Some(wait) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ApprovedArgs {
    /// From the result that asked.
    request_id: String,
}

fn resume_only(tool: &'static str, args: ApprovedArgs) -> Result<Resume> {
    Ok(Resume { request_id: args.request_id, only: Some(tool), wait: None })
}
