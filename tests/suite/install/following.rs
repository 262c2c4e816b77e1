//! A per-user entry follows the project, and the admin program finds the workspace by itself.

use std::path::Path;
use std::process::Command;

use super::{AGENTS, bare_admin, in_workspace, settings};
use crate::support::{Client, LEGACY, Scratch, Value, json, run, tree};

/// The server as an agent in `folder` would start it.
fn started_in(scratch: &Scratch, entry: &Value, folder: &Path) -> Command {
    let list = |key: &str| entry[key].as_array().cloned().unwrap_or(vec![entry[key].clone()]);
    let words = [list("command"), list("args")].concat();
    let mut words = words.iter().filter_map(Value::as_str);
    let mut command = scratch.command(words.next().unwrap());
    command.env_remove("TOOLHUB_WORKSPACE_ROOT").env_remove("TOOLHUB_STATE_ROOT");
    for (name, value) in entry["env"].as_object().or(entry["environment"].as_object()).unwrap() {
        command.env(name, value.as_str().unwrap());
    }
    command.args(words).current_dir(folder);
    command
}

fn ask_in(scratch: &Scratch, entry: &Value, folder: &Path) -> String {
    let mut server =
        Client::start(scratch, &mut started_in(scratch, entry, folder)).speaking(LEGACY);
    server.call("filesystem_write_file", json!({"path": "a", "content": ""})).request_id()
}

fn claude_entry(scratch: &Scratch) -> Value {
    in_workspace(scratch, &["setup", "claude-code"]).ok().json()["mcpServers"]["toolhub"].take()
}

#[test]
fn an_entry_made_in_one_project_serves_another_and_never_the_first() {
    for (client, file, key) in AGENTS {
        let scratch = Scratch::new();
        scratch.write("name", "the first");
        let second = scratch.root.join("second");
        scratch.write(second.join("name"), "the second");
        scratch.admin(&["setup", client, "--write"]).ok().says("serves every project");
        let entry = &settings(&scratch, file)[key]["toolhub"];
        let mut server =
            Client::start(&scratch, &mut started_in(&scratch, entry, &second)).speaking(LEGACY);
        let read = server.call("filesystem_read_file", json!({"path": "name"})).result.to_string();
        assert!(read.contains("the second") && !read.contains("the first"), "{read}");
    }
}

#[test]
fn home_and_the_folders_above_it_are_refused() {
    let scratch = Scratch::new();
    let entry = claude_entry(&scratch);
    for folder in [&scratch.home, &scratch.root, Path::new("/")] {
        run(&mut started_in(&scratch, &entry, folder), "").exits(2).says("too wide");
    }
    assert!(tree(&scratch.home).is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn requests_are_found_although_the_client_drops_the_state_folders_variable() {
    let scratch = Scratch::new();
    let admin = |args: &[&str]| {
        let mut command = bare_admin(&scratch, &scratch.workspace, args);
        run(command.env("XDG_STATE_HOME", scratch.root.join("moved")), "")
    };
    admin(&["setup", "codex", "--write"]).ok();
    let entry = &settings(&scratch, ".codex/config.toml")["mcp_servers"]["toolhub"];
    let id = ask_in(&scratch, entry, &scratch.workspace);
    admin(&["list"]).ok().says(&id);
    in_workspace(&scratch, &["doctor"]).exits(1).says("will not show here");
}

#[test]
fn one_projects_configuration_stays_out_of_the_entry() {
    let scratch = Scratch::new();
    scratch.serve();
    scratch.write(scratch.state.join("config.yaml"), "filesystem: {default-action: allow}");
    assert!(!scratch.admin(&["setup", "codex"]).ok().stdout.contains("config.yaml"));
    scratch.configure("{}");
    scratch.admin(&["setup", "codex"]).ok().says(scratch.config.to_str().unwrap());
}

#[test]
fn the_nearest_served_folder_is_the_workspace() {
    let scratch = Scratch::new();
    let entry = claude_entry(&scratch);
    let (inner, deep) = (scratch.path("inner"), scratch.mkdir("inner/x/y"));
    let list = || run(&mut bare_admin(&scratch, &deep, &["list"]), "");
    list().exits(2).says("No server has served");
    let outer_request = ask_in(&scratch, &entry, &scratch.workspace);
    list().ok().says(&outer_request);
    let inner_request = ask_in(&scratch, &entry, &inner);
    assert!(!list().ok().says(&inner_request).stdout.contains(&outer_request));
}

#[test]
fn looking_creates_no_state_root() {
    let scratch = Scratch::new();
    in_workspace(&scratch, &["doctor"]).ok().says("once a server has started");
    for command in [&["list"][..], &["runs"], &["doctor"], &["setup", "zed"], &["setup", "codex"]] {
        in_workspace(&scratch, &[command, &["--workspace", "."]].concat()).ok();
    }
    assert!(tree(&scratch.home).is_empty() && tree(&scratch.root.join("tmp")).is_empty());
}
