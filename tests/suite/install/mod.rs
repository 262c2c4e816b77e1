//! `init`, `setup`, `doctor` and `completions`.

#[cfg(unix)]
mod doctor;
#[cfg(unix)]
mod exclusive;
#[cfg(unix)]
mod following;
#[cfg(unix)]
mod init;
mod setup;

#[cfg(unix)]
use std::path::Path;

#[cfg(unix)]
use crate::support::{Ran, Value};
use crate::support::{Scratch, run};

/// The agents that start their servers in the project: the name, the per-user file and its key.
#[cfg(unix)]
const AGENTS: [(&str, &str, &str); 5] = [
    ("claude-code", ".claude.json", "mcpServers"),
    ("codex", ".codex/config.toml", "mcp_servers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
    ("opencode", ".config/opencode/opencode.json", "mcp"),
    ("copilot", ".copilot/mcp-config.json", "mcpServers"),
];

/// The admin program in a terminal that is in `folder` and has none of our variables.
#[cfg(unix)]
fn bare_admin(scratch: &Scratch, folder: &Path, args: &[&str]) -> std::process::Command {
    let mut command = scratch.admin_command(args);
    command.env_remove("TOOLHUB_WORKSPACE_ROOT").env_remove("TOOLHUB_STATE_ROOT");
    command.current_dir(folder);
    command
}

#[cfg(unix)]
fn in_workspace(scratch: &Scratch, args: &[&str]) -> Ran {
    run(&mut bare_admin(scratch, &scratch.workspace, args), "")
}

/// What a JSON or TOML file in HOME holds.
#[cfg(unix)]
fn settings(scratch: &Scratch, file: &str) -> Value {
    let text = scratch.read(scratch.home.join(file));
    match file.ends_with(".toml") {
        true => toml_edit::de::from_str(&text).unwrap(),
        false => jsonc_parser::parse_to_serde_value(&text, &Default::default()).unwrap(),
    }
}

#[test]
fn completions_need_no_workspace_and_name_the_commands() {
    let scratch = Scratch::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let mut command = scratch.admin_command(&["completions", shell]);
        run(command.env_remove("TOOLHUB_WORKSPACE_ROOT"), "").ok().says("approve").says("doctor");
    }
    scratch.admin(&["completions", "dos"]).exits(2).says("bash");
}
