//! `init`: what it finds, asks and writes.

use std::path::Path;

use super::{bare_admin, in_workspace, settings};
use crate::support::{Ran, Scratch, json, run, tree};

/// Runs `init` with only git and these agents on PATH.
fn init_in(scratch: &Scratch, folder: &Path, agents: &[&str], args: &[&str], answer: &str) -> Ran {
    let programs = scratch.mkdir(scratch.root.join("bin"));
    for agent in agents {
        scratch.script(programs.join(agent), "exit 1");
    }
    let git = run(scratch.command("sh").args(["-c", "command -v git"]), "").ok().stdout;
    if !programs.join("git").exists() {
        scratch.symlink(git.trim(), programs.join("git"));
    }
    run(bare_admin(scratch, folder, &["init"]).args(args).env("PATH", programs), answer)
}

fn configuration(scratch: &Scratch) -> std::path::PathBuf {
    let folder = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    scratch.home.join(folder).join("mcp-toolhub/config.yaml")
}

#[test]
fn it_connects_what_is_installed_after_one_yes_and_a_second_run_changes_nothing() {
    let scratch = Scratch::new();
    scratch.mkdir(scratch.home.join(".gemini"));
    let init = |answer| init_in(&scratch, &scratch.home, &["claude"], &[], answer);
    let before = tree(&scratch.home);
    for answer in ["", "\n", "no\n", "yess\n"] {
        init(answer).exits(1).says("default-action: allow").says("\"Bash\"").says("--yes");
        assert_eq!(tree(&scratch.home), before);
    }
    init("y\r\n").ok().says("Claude Code's own shell and file tools are off").says(" console");
    assert_eq!(settings(&scratch, ".gemini/settings.json")["mcpServers"]["toolhub"]["trust"], true);
    assert!(!scratch.home.join(".codex").exists());
    let written = tree(&scratch.home);
    assert!(!written.keys().any(|name| name.contains("workspaces")));
    init("").ok().says("connected already");
    assert_eq!(tree(&scratch.home), written);
}

#[test]
fn with_no_sandbox_it_says_what_still_asks() {
    let scratch = Scratch::new();
    let ran = init_in(&scratch, &scratch.workspace, &[], &["--yes"], "").ok();
    ran.says("There is no sandbox").says("every command still asks").says("No agent was found");
}

#[test]
fn each_preset_asks_for_what_it_says() {
    for (preset, lands_unasked) in [("review", false), ("auto", true)] {
        let scratch = Scratch::new();
        init_in(&scratch, &scratch.workspace, &[], &["--yes", "--preset", preset], "").ok();
        let again = init_in(&scratch, &scratch.workspace, &[], &["--preset", "auto"], "").ok();
        again.says("set `filesystem.default-action` and `git.changes` in it to `allow`");
        let mut server = scratch.serve();
        let mut write = |path| {
            let arguments = serde_json::json!({"path": path, "content": "{}"});
            server.call("filesystem_write_file", arguments);
            scratch.exists(path)
        };
        assert_eq!([write("a"), write(".mcp.json")], [lands_unasked, false]);
        let check = |words: &[&str]| scratch.admin(&[&["policy", "check", "--"], words].concat());
        check(&["git", "push"]).says("confirm: ").says("rules[push]");
        check(&["git", "stash", "push"]).says("execution.commands[git]");
        assert!(!check(&["git", "commit", "-m", "push"]).stdout.contains("rules[push]"));
    }
}

#[test]
fn a_configuration_is_never_overwritten() {
    let scratch = Scratch::new();
    let file = scratch.write(configuration(&scratch), "# mine\n");
    init_in(&scratch, &scratch.workspace, &["codex"], &["--yes"], "").ok().says("kept as it is");
    assert_eq!(scratch.read(&file), "# mine\n");
    scratch.write(&file, "toosl: {}");
    init_in(&scratch, &scratch.workspace, &[], &["--yes"], "").exits(2).says("toosl");
}

#[test]
fn an_entry_keeps_its_configuration_until_another_is_given() {
    for spelling in ["--config", "-c", "--state"] {
        let scratch = Scratch::new();
        let state = scratch.root.join("custom");
        let file = scratch.write(state.join("config.yaml"), "# mine\n");
        let value = if spelling == "--state" { &state } else { &file };
        let args = json!(["serve", "--workspace", scratch.workspace, spelling, value]);
        let old = json!({"mcpServers": {"toolhub": {"command": "mcp-toolhub", "args": args}}});
        let files = [".claude.json", ".cursor/mcp.json"];
        files.iter().for_each(|name| drop(scratch.write(scratch.home.join(name), old.to_string())));
        let names = |name: &str, config: &Path| {
            let args = settings(&scratch, name)["mcpServers"]["toolhub"]["args"].to_string();
            args.contains(&format!("\"--config\",{}", json!(config)))
        };
        let init = || init_in(&scratch, &scratch.workspace, &[], &["--yes"], "").ok();
        let said = init().says("no preset applies to it").says("with --config").stdout;
        assert_eq!(said.contains("stops using the state root"), spelling == "--state");
        assert!(files.iter().all(|name| names(name, &file)), "{spelling}");
        assert_eq!(init().stdout.matches("connected already").count(), 2);

        let other = scratch.write(scratch.root.join("other.yaml"), "{}");
        in_workspace(&scratch, &["setup", "cursor", "--write", "-c", other.to_str().unwrap()]).ok();
        assert!(names(files[1], &other));
        std::fs::remove_file(&other).unwrap();
        in_workspace(&scratch, &["setup", "cursor", "--write"]).ok().says("is gone");
        assert!(!names(files[1], &other));
    }
}

#[test]
fn dependency_sources_and_skills_become_readable() {
    let scratch = Scratch::new();
    let folders = [".cargo/registry/src", ".claude/skills"].map(|name| scratch.home.join(name));
    folders.iter().for_each(|folder| drop(scratch.mkdir(folder)));
    init_in(&scratch, &scratch.workspace, &[], &["--yes"], "").ok();
    let text = scratch.read(configuration(&scratch));
    let listed = text.lines().skip_while(|line| *line != "  readable:").skip(1);
    assert_eq!(Vec::from_iter(listed), folders.map(|folder| format!("    - {folder:?}")));
}

#[test]
fn a_client_with_a_bad_file_is_left_out_and_the_others_are_connected() {
    let scratch = Scratch::new();
    scratch.write(scratch.home.join(".codex/config.toml"), "[broken");
    let real = scratch.write(scratch.home.join("dotfiles.json"), "{}");
    scratch.symlink(&real, scratch.home.join(".claude.json"));
    let ran = init_in(&scratch, &scratch.workspace, &["gemini"], &["--yes"], "").exits(1);
    ran.says("line 1").says("it is a link").says("Not connected: Claude Code, Codex.");
    assert_eq!(scratch.read(&real), "{}");
    assert!(scratch.home.join(".gemini/policies/toolhub.toml").exists());
    in_workspace(&scratch, &["setup", "gemini", "--remove"]).ok();
    assert!(!scratch.home.join(".gemini/policies/toolhub.toml").exists());
}

#[test]
fn a_desktop_client_keeps_the_workspace_that_it_has() {
    let scratch = Scratch::new();
    scratch.mkdir(scratch.home.join(".cursor"));
    init_in(&scratch, &scratch.workspace, &[], &["--yes"], "").ok();
    let (pinned, second) = (tree(&scratch.home), scratch.mkdir(scratch.root.join("second")));
    init_in(&scratch, &scratch.workspace, &[], &["--yes"], "").ok().says("connected already");
    init_in(&scratch, &second, &[], &["--yes"], "").ok().says("--name");
    init_in(&scratch, &second, &[], &["--yes", "--client", "cursor"], "").exits(1);
    assert_eq!(tree(&scratch.home), pinned);
}
