//! The sandbox, on the real bubblewrap. Each proof has a control: the same command, approved and
//! run outside. Needs bubblewrap, strace, make, a C compiler, node with npm, and python3 with
//! venv and pytest; run it with `cargo test --test sandbox`.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod availability;
mod control_files;
mod files;
mod moving_aside;
mod processes;
mod toolchains;

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use support::{Client, Reply, Scratch};

/// Every command runs unasked, and so in the sandbox.
const ALLOW: &str = "execution: {default-action: allow}\n";

fn scratch() -> Scratch {
    Scratch::with_config(ALLOW)
}

fn sh(script: &str) -> Value {
    json!({"program": "sh", "args": ["-c", script]})
}

trait Sandbox {
    fn inside(&mut self, script: &str) -> Reply;
    fn outside(&mut self, script: &str) -> Reply;

    /// Asserts that the script succeeds in the sandbox, and returns its stdout.
    #[track_caller]
    fn can(&mut self, script: &str) -> String {
        self.inside(script).outcome("SUCCEEDED").text("stdout").to_owned()
    }

    /// Asserts that the script fails in the sandbox, and then that it succeeds outside.
    #[track_caller]
    fn only_outside(&mut self, script: &str) {
        self.inside(script).outcome("COMMAND_FAILED");
        self.outside(script).outcome("SUCCEEDED");
    }
}

impl Sandbox for Client {
    #[track_caller]
    fn inside(&mut self, script: &str) -> Reply {
        let reply = self.call("shell_run", sh(script));
        assert_eq!(reply["sandboxed"], true, "{reply}");
        reply
    }

    #[track_caller]
    fn outside(&mut self, script: &str) -> Reply {
        let mut arguments = sh(script);
        arguments["sandboxed"] = false.into();
        let reply = self.call_approved("shell_run", arguments);
        assert_eq!(reply["sandboxed"], false, "{reply}");
        reply
    }
}

/// A server to whose children the kernel reports this version of Landlock, or with 0 none.
fn serve_with_landlock(scratch: &Scratch, version: u32) -> Client {
    let answer = if version == 0 { "error=ENOSYS".to_owned() } else { format!("retval={version}") };
    let mut server = tampered(scratch, "landlock_create_ruleset", &format!("{answer}:when=1"));
    server.arg(support::binary("mcp-toolhub")).arg("serve");
    Client::start(scratch, &mut server).speaking(support::LEGACY)
}

/// A server that cannot make mounts of its own, as where only bubblewrap may.
fn without_launcher(scratch: &Scratch) -> Command {
    let mut server = tampered(scratch, "openat", "error=EACCES");
    server.args(["-P", "/proc/self/setgroups"]);
    server.arg(support::binary("mcp-toolhub")).arg("serve");
    server
}

fn tampered(scratch: &Scratch, call: &str, answer: &str) -> Command {
    let mut strace = scratch.command("/usr/bin/strace");
    strace.args(["-f", "--quiet=all", "-o", "/dev/null", "-e", &format!("trace={call}"), "-e"]);
    strace.arg(format!("inject={call}:{answer}"));
    strace
}

/// A server that is not root, and so is bound by modes. It is given all that the test has made.
fn serve_unprivileged(scratch: &Scratch) -> Client {
    if !rustix::process::geteuid().is_root() {
        return scratch.serve();
    }
    let hub = scratch.root.join("mcp-toolhub");
    if !hub.exists() {
        support::run(scratch.command("cp").arg(support::binary("mcp-toolhub")).arg(&hub), "").ok();
    }
    support::run(scratch.command("chown").args(["-R", "65534:65534"]).arg(&scratch.root), "").ok();
    let mut server = scratch.command(hub);
    server.uid(65534).gid(65534).env("PATH", "/usr/bin:/bin").arg("serve");
    Client::start(scratch, &mut server).speaking(support::LEGACY)
}

/// A script that waits for the test to make the file `name`.
fn until_there_is(name: &str) -> String {
    format!("until [ -e {name} ]; do sleep 0.02; done")
}
