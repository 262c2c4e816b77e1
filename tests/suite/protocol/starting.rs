//! The command line, the two roots, and `mcp-toolhub call`.

use std::process::Command;

use crate::support::{Ran, Scratch, json, run};

/// Runs a command that must stop with a usage error: two lines at most, and nothing on stdout.
#[track_caller]
fn refused(command: &mut Command) -> Ran {
    let ran = run(command, "").exits(2);
    assert_eq!(ran.stdout, "");
    assert!(ran.stderr.lines().count() <= 2, "{}", ran.stderr);
    ran
}

#[test]
fn version_needs_no_workspace() {
    let mut command = Scratch::new().hub_command(&["--version"]);
    let ran = run(command.env_remove("TOOLHUB_WORKSPACE_ROOT").current_dir("/"), "").ok();
    assert_eq!(ran.stdout, format!("mcp-toolhub {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn workspace_never_defaults_to_the_current_directory() {
    let scratch = Scratch::new();
    let mut command = scratch.hub_command(&["serve"]);
    command.env_remove("TOOLHUB_WORKSPACE_ROOT").current_dir(&scratch.workspace);
    refused(&mut command).says("TOOLHUB_WORKSPACE_ROOT is required");
    run(command.args(["--workspace", "."]), "").ok();
}

#[test]
fn bad_roots_are_refused_with_their_cause() {
    let scratch = Scratch::new();
    let (file, missing, inside) =
        (scratch.write("file", ""), scratch.path("gone"), scratch.path("a/b"));
    for (variable, value, cause) in [
        ("TOOLHUB_WORKSPACE_ROOT", "relative".into(), "absolute"),
        ("TOOLHUB_WORKSPACE_ROOT", file, "not a directory"),
        ("TOOLHUB_WORKSPACE_ROOT", missing, "does not exist"),
        ("TOOLHUB_STATE_ROOT", "relative".into(), "absolute"),
        ("TOOLHUB_STATE_ROOT", inside, "inside the workspace"),
    ] {
        refused(scratch.hub_command(&["serve"]).env(variable, value)).says(cause);
    }
    assert!(!scratch.exists("a"));
}

#[cfg(unix)]
#[test]
fn state_root_cannot_enter_the_workspace_through_a_link() {
    let scratch = Scratch::new();
    scratch.symlink(&scratch.workspace, scratch.root.join("link"));
    let mut command = scratch.hub_command(&["serve", "--state"]);
    refused(command.arg(scratch.root.join("link/state"))).says("inside the workspace");
}

#[test]
fn usage_errors_are_short() {
    let scratch = Scratch::new();
    refused(&mut scratch.hub_command(&["serve", "--profile", "readonly"])).says("read-only");
    refused(&mut scratch.hub_command(&["serv"])).says("serve");
    refused(&mut scratch.hub_command(&["call", "toolhub_ping", "[1"])).says("JSON object");
    refused(&mut scratch.hub_command(&["call", "toolhub_pong"])).says("toolhub_ping");
}

#[test]
fn state_root_serves_one_workspace_for_good() {
    let scratch = Scratch::new();
    scratch.serve().ping();
    let binding: serde_json::Value =
        serde_json::from_str(&scratch.read(scratch.state.join("workspace-binding.json"))).unwrap();
    assert_eq!(binding, json!({"canonical_workspace": scratch.workspace, "schema_version": 2}));
    let other = scratch.mkdir(scratch.root.join("other"));
    refused(scratch.hub_command(&["serve", "--workspace"]).arg(other)).says("different workspace");
}

#[cfg(target_os = "linux")]
#[test]
fn default_state_root_is_private_and_named_by_the_workspace() {
    let scratch = Scratch::new();
    let mut command =
        scratch.hub_command(&["call", "filesystem_write_file", r#"{"path":"a","content":""}"#]);
    run(command.env_remove("TOOLHUB_STATE_ROOT"), "").ok();
    let name =
        hex::encode(<sha2::Sha256 as sha2::Digest>::digest(scratch.workspace.to_str().unwrap()));
    let root = scratch.home.join(".local/state/mcp-toolhub/workspaces").join(name);
    assert_eq!(scratch.mode(&root), 0o700);
    for name in crate::support::tree(&root).keys() {
        let path = root.join(name);
        assert_eq!(scratch.mode(&path), if path.is_dir() { 0o700 } else { 0o600 }, "{name}");
    }
    assert!(root.join("approvals.json").exists() && root.join("audit.jsonl").exists());
}

#[test]
fn call_prints_the_result_and_fails_when_the_tool_does() {
    let scratch = Scratch::with_config("tools: {results: text}");
    scratch.write("a.txt", "one\u{202e}\n");
    let read = |path| {
        run(
            &mut scratch.hub_command(&[
                "call",
                "filesystem.read_file",
                &json!({"path": path}).to_string(),
            ]),
            "",
        )
    };
    let found = read("a.txt").ok();
    assert_eq!(found.json()["content"], "one\u{202e}\n");
    assert!(found.stdout.is_ascii());
    assert_eq!(read("b.txt").exits(1).json()["error"]["code"], "NOT_FOUND");
    assert_eq!(scratch.audit().len(), 2);
}

#[test]
fn session_is_saved_privately_and_never_in_the_workspace() {
    let scratch = Scratch::new();
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    let file = scratch.write(scratch.root.join("session"), "older and longer ".repeat(20));
    run(scratch.hub_command(&["serve", "--save-session"]).arg(&file), ping).ok();
    assert_eq!(
        scratch.read(&file),
        format!("> {ping}\n< {{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{{}}}}\n")
    );
    #[cfg(unix)]
    assert_eq!(scratch.mode(&file), 0o600);
    refused(scratch.hub_command(&["serve", "--save-session"]).arg(scratch.path("s")))
        .says("inside the workspace");
}
