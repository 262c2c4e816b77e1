//! The sandbox, on the real bubblewrap. Each proof has a control: the same command, approved and
//! run outside. Needs bubblewrap, strace, make, a C compiler, node with npm, and python3 with
//! venv and pytest; run it with `cargo test --test sandbox`.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod availability;
mod control_files;
mod dev_servers;
mod files;
mod freshness;
mod git;
mod hosts;
mod lines;
mod mocks;
mod modes;
mod moving_aside;
mod package_managers;
mod pending;
mod processes;
mod secrets;
mod staging_properties;
mod toolchains;
mod transactions;
mod upper_folder;

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use support::{Client, Reply, Scratch};

/// Every command runs unasked, and so in the sandbox, and its changes land unasked.
const ALLOW: &str = "execution: {default-action: allow}\nfilesystem: {default-action: allow}\n";

fn scratch() -> Scratch {
    Scratch::with_config(ALLOW)
}

fn sh(script: &str) -> Value {
    json!({"program": "sh", "args": ["-c", script]})
}

/// The same on the real workspace, and not staged.
fn direct(script: &str) -> Value {
    json!({"program": "sh", "args": ["-c", script], "direct": true})
}

trait Sandbox {
    fn directly(&mut self, script: &str) -> Reply;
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

    /// The same for a direct command.
    #[track_caller]
    fn not_directly(&mut self, script: &str) {
        self.directly(script).outcome("COMMAND_FAILED");
        self.outside(script).outcome("SUCCEEDED");
    }
}

impl Sandbox for Client {
    #[track_caller]
    fn directly(&mut self, script: &str) -> Reply {
        let reply = self.call("shell_run", direct(script));
        assert!(reply["sandboxed"] == true && reply["changes"]["mode"] == "direct", "{reply}");
        reply
    }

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
    strace.args([
        "-f",
        "--seccomp-bpf",
        "--quiet=all",
        "-o",
        "/dev/null",
        "-e",
        &format!("trace={call}"),
        "-e",
    ]);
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

/// Lets a test and a staged command, which cannot see each other's files, wait for each other.
struct Pause<'a>(&'a Scratch);

impl<'a> Pause<'a> {
    /// Configures `scratch` with `yaml` and a folder that both can write.
    fn configure(scratch: &'a Scratch, yaml: &str) -> Self {
        let folder = scratch.mkdir("../signals");
        scratch.configure(&format!("{yaml}\nsandbox: {{writable: ['{}']}}", folder.display()));
        Self(scratch)
    }

    /// Starts `script`, and returns the call once that has run. The command then waits.
    fn after(&self, name: &str, server: &mut Client, script: &str) -> u64 {
        let (up, go) = (format!("../signals/{name}-up"), format!("../signals/{name}-go"));
        let call = server
            .begin_call("shell_run", sh(&format!("{script}; touch {up}; {}", until_there_is(&go))));
        support::wait_until("the command", || self.0.exists(&up));
        call
    }

    fn release(&self, name: &str) {
        self.0.write(format!("../signals/{name}-go"), "");
    }
}

#[track_caller]
fn assert_no_staging_folder(scratch: &Scratch) {
    support::wait_until("the staging folders to go", || {
        let mut find = scratch.command("find");
        find.arg(scratch.state.join("store")).args(["-name", "upper", "-print", "-quit"]);
        support::run(&mut find, "").stdout.is_empty()
    });
}
