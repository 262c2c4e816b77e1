//! `setup --exclusive`, and `--remove`, which takes it back.

use std::collections::BTreeMap;
use std::fs;

use super::{AGENTS, in_workspace, settings};
use crate::support::{Node, Ran, Scratch, json, tree};

const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const THEIRS: [(&str, &str); 5] = [
    (".claude.json", "\u{feff}{\r\n\t\"numStartups\": 3\r\n}"),
    (CLAUDE_SETTINGS, r#"{"permissions":{"deny":["Read","WebFetch"]},"model":"x"}"#),
    (".codex/config.toml", "sandbox_mode = 'workspace-write' # mine\n[features]\nother = true\n"),
    (".gemini/settings.json", "{}"),
    (".config/opencode/opencode.json", "{\n  // mine\n  \"permission\": \"ask\",\n}\n"),
];

fn with_their_settings() -> Scratch {
    let scratch = Scratch::new();
    for (file, text) in THEIRS {
        scratch.write(scratch.home.join(file), text);
    }
    scratch
}

fn connect(scratch: &Scratch, client: &str) -> Ran {
    in_workspace(scratch, &["setup", client, "--write", "--exclusive"])
}

fn remove(scratch: &Scratch, client: &str) -> Ran {
    in_workspace(scratch, &["setup", client, "--remove"])
}

/// The files in HOME, but for backups and our own record.
fn client_files(scratch: &Scratch) -> BTreeMap<String, Node> {
    let mut files = tree(&scratch.home);
    files.retain(|name, node| {
        *node != Node::Folder && !name.ends_with(".bak") && !name.contains("mcp-toolhub/")
    });
    files
}

#[test]
fn the_clients_trust_us_and_lose_their_own_tools() {
    let scratch = with_their_settings();
    for (client, ..) in AGENTS {
        connect(&scratch, client).ok();
    }
    let permissions = &settings(&scratch, CLAUDE_SETTINGS)["permissions"];
    assert_eq!(permissions["allow"], json!(["mcp__toolhub"]));
    assert_eq!(permissions["deny"].as_array().unwrap()[..3], ["Read", "WebFetch", "Bash"]);
    let codex = settings(&scratch, ".codex/config.toml");
    assert_eq!(codex["sandbox_mode"], "read-only");
    assert_eq!(codex["features"], json!({"other": true, "shell_tool": false, "view_image": false}));
    assert_eq!(codex["mcp_servers"]["toolhub"]["omit_tools_from"], json!(["deferred"]));
    assert_eq!(settings(&scratch, ".gemini/policies/toolhub.toml")["rule"][0]["decision"], "deny");
    let permission = &settings(&scratch, ".config/opencode/opencode.json")["permission"];
    assert_eq!([&permission["*"], &permission["bash"]], ["ask", "deny"]);
}

#[test]
fn opencodes_denials_come_after_a_wildcard_that_would_undo_them() {
    let (scratch, file) = (Scratch::new(), ".config/opencode/opencode.json");
    let theirs = r#"{"permission": {"bash": "ask", "*": "allow"}}"#;
    scratch.write(scratch.home.join(file), theirs);
    connect(&scratch, "opencode").ok();
    let permission = settings(&scratch, file)["permission"].to_string();
    assert!(permission.starts_with(r#"{"*":"allow","bash":"deny""#), "{permission}");
    remove(&scratch, "opencode").ok();
    assert_eq!(scratch.read(scratch.home.join(file)), theirs);
}

#[test]
fn a_second_run_changes_nothing_and_removing_gives_back_every_byte() {
    for scratch in [Scratch::new(), with_their_settings()] {
        let before = client_files(&scratch);
        for (client, ..) in AGENTS {
            in_workspace(&scratch, &["setup", client, "--write"]).ok();
            connect(&scratch, client).ok();
            let connected = tree(&scratch.home);
            connect(&scratch, client).ok().says("already");
            assert_eq!(tree(&scratch.home), connected);
            remove(&scratch, client).ok().says("Removed `toolhub`");
            assert_eq!(client_files(&scratch), before, "{client}");
            remove(&scratch, client).ok().says("no ToolHub entry");
        }
    }
}

#[test]
fn removing_keeps_what_the_person_changed_since() {
    let scratch = with_their_settings();
    let edit = |file: &str, old: &str, new: &str| {
        let path = scratch.home.join(file);
        scratch.write(&path, scratch.read(&path).replacen(old, new, 1));
    };
    for client in ["claude-code", "codex"] {
        connect(&scratch, client).ok();
    }
    edit(CLAUDE_SETTINGS, "\"Bash\"", "\"Bash\", \"Later\"");
    edit(".codex/config.toml", "\"never\"", "\"on-request\" # later");
    edit(".codex/config.toml", "required", "tool_timeout_sec = 9\nrequired");
    for client in ["claude-code", "codex"] {
        remove(&scratch, client).ok();
    }
    assert_eq!(
        settings(&scratch, CLAUDE_SETTINGS),
        json!({"permissions": {"deny": ["Read", "WebFetch", "Later"]}, "model": "x"})
    );
    assert_eq!(
        scratch.read(scratch.home.join(".codex/config.toml")),
        "sandbox_mode = \"workspace-write\" # mine\napproval_policy = \"on-request\" # later\n\
         [features]\nother = true\n"
    );
}

#[test]
fn an_entry_with_no_record_is_removed_only_if_it_is_ours() {
    for (command, is_kept) in [("/bin/mcp-toolhub", false), ("other", true)] {
        let scratch = Scratch::new();
        let file = json!({"mcpServers": {"toolhub": {"command": command}}});
        scratch.write(scratch.home.join(".claude.json"), file.to_string());
        remove(&scratch, "claude-code").ok();
        assert_eq!(settings(&scratch, ".claude.json") == file, is_kept);
    }
}

#[test]
fn one_bad_file_leaves_all_of_a_clients_files_alone() {
    for cause in
        ["line 1", "Comments", "not a list", "read-only", "is a link to", "hard link", "nowhere"]
    {
        let scratch = with_their_settings();
        let (file, other) = (scratch.home.join(CLAUDE_SETTINGS), scratch.home.join("other"));
        match cause {
            "line 1" => drop(scratch.write(&file, "{")),
            "Comments" => drop(scratch.write(&file, "// Claude Code ignores such a file.\n{}")),
            "not a list" => drop(scratch.write(&file, r#"{"permissions": {"deny": "Bash"}}"#)),
            "read-only" => scratch.chmod(&file, 0o444),
            "hard link" => fs::hard_link(&file, &other).unwrap(),
            _ => {
                fs::rename(&file, &other).unwrap();
                scratch.symlink(if cause == "nowhere" { "gone" } else { "../other" }, &file);
            }
        }
        let before = tree(&scratch.home);
        connect(&scratch, "claude-code")
            .exits(1)
            .says("settings.json was left as it is")
            .says(cause);
        assert_eq!(tree(&scratch.home), before);
    }
}

#[test]
fn a_linked_file_is_changed_and_restored_on_request() {
    let scratch = Scratch::new();
    let real = scratch.write(scratch.home.join("dotfiles/codex.toml"), "# mine\n");
    scratch.symlink(&real, scratch.mkdir(scratch.home.join(".codex")).join("config.toml"));
    in_workspace(&scratch, &["setup", "codex", "--write", "--exclusive", "--follow-links"]).ok();
    assert!(scratch.read(&real).contains("shell_tool = false"));
    remove(&scratch, "codex").ok();
    assert_eq!(scratch.read(&real), "# mine\n");
}
