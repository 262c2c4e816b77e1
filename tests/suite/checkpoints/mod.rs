//! Checkpoints: whatever a direct command does can be undone.
#![cfg(unix)]

mod files;
mod repositories;
mod state;

use crate::support::{Client, Reply, Scratch, json};
use state::*;

/// Every command runs unasked and unsandboxed.
fn scratch() -> Scratch {
    Scratch::with_config(DIRECT)
}

const DIRECT: &str = "execution: {default-action: allow, sandboxed: false}\n";

#[track_caller]
fn direct(server: &mut Client, script: &str) -> Reply {
    let script = format!("{AUTHOR}{script}");
    let reply = server.call("shell_run", json!({"program": "sh", "args": ["-c", script]}));
    assert_eq!(reply["changes"]["mode"], "direct", "{reply}");
    reply.outcome("SUCCEEDED")
}

#[track_caller]
fn undo(scratch: &Scratch) {
    scratch.admin(&["undo", "--yes"]).ok();
}
