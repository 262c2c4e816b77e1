//! Running commands: their results, their ends, their logs, and the admin program's view of them.
//! The sandbox has a group of its own, since it needs bubblewrap.
#![cfg(unix)]

mod admin;
mod ending;
mod long_runs;
mod refusals;
mod results;
mod surprises;

use serde_json::{Value, json};

use crate::support::{Client, Scratch};

/// Arguments for `shell_run`.
fn sh(script: &str) -> Value {
    json!({"program": "sh", "args": ["-c", script]})
}

/// A command string with no shell syntax of its own, so that a rule can allow it.
fn sh_line(script: &str) -> String {
    shlex::try_join(["sh", "-c", script]).unwrap()
}

/// Every command runs unasked and unsandboxed; `more` is further top-level configuration.
fn allowing(more: &str) -> Scratch {
    Scratch::with_config(&format!(
        "execution: {{default-action: allow, sandboxed: false}}\n{more}\n"
    ))
}

/// Starts a script in the background and returns its execution id.
#[track_caller]
fn background(server: &mut Client, script: &str) -> String {
    let reply =
        server.call("execute_command", json!({"command": sh_line(script), "background": true}));
    reply.outcome("RUNNING").text("executionId").to_owned()
}

/// Shell code that goes on once the test has made the file `go`.
const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.02; done";
