//! `setup --exclusive`, and `--remove`, which takes it back.

use std::collections::BTreeMap;
use std::fs;

use super::{AGENTS, bare_admin, in_workspace, settings};
use crate::support::{Node, Ran, Scratch, json, run, tree};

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

fn edit(scratch: &Scratch, file: &str, old: &str, new: &str) {
    let path = scratch.home.join(file);
    let text = scratch.read(&path);
    assert!(text.contains(old), "{text}");
    scratch.write(&path, text.replacen(old, new, 1));
}

#[test]
fn an_entry_whose_arguments_were_edited_is_removed_whole() {
    for (client, file, _) in AGENTS {
        let scratch = Scratch::new();
        connect(&scratch, client).ok();
        edit(&scratch, file, "\"agent\"", "\"full\"");
        remove(&scratch, client).ok();
        assert_eq!(client_files(&scratch), BTreeMap::new(), "{client}");
    }
}

#[test]
fn the_clients_own_tools_come_back_with_the_last_exclusive_entry() {
    for (client, ..) in &AGENTS[..4] {
        for [first, last] in [["toolhub", "b"], ["b", "toolhub"]] {
            let scratch = Scratch::new();
            let setup =
                |flags: &[&str]| in_workspace(&scratch, &[&["setup", client], flags].concat());
            connect(&scratch, client).ok();
            setup(&["--write", "--exclusive", "--name", "b"]).ok();
            setup(&["--remove", "--name", first]).ok().says(&format!("stay off for `{last}`"));
            setup(&["--write", "--exclusive", "--name", last]).ok().says("already");
            setup(&["--remove", "--name", last]).ok();
            assert_eq!(client_files(&scratch), BTreeMap::new(), "{client}, {first} first");
        }
    }
    let scratch = Scratch::new();
    connect(&scratch, "claude-code").ok();
    in_workspace(&scratch, &["setup", "claude-code", "--write", "--name", "b"]).ok();
    remove(&scratch, "claude-code").ok();
    assert!(!scratch.home.join(CLAUDE_SETTINGS).exists());
}

#[test]
fn switches_that_no_record_covers_are_named() {
    for (client, file, key) in [
        ("claude-code", CLAUDE_SETTINGS, "permissions.deny += \"Bash\", \"PowerShell\""),
        ("codex", ".codex/config.toml", "features.shell_tool = false"),
        ("gemini", "policies/toolhub.toml", "run_shell_command"),
        ("opencode", "opencode.json", "permission.bash = \"deny\""),
    ] {
        let scratch = Scratch::new();
        connect(&scratch, client).ok();
        let mut elsewhere =
            bare_admin(&scratch, &scratch.workspace, &["setup", client, "--remove"]);
        elsewhere.env("TOOLHUB_STATE_PARENT", scratch.root.join("moved/workspaces"));
        run(&mut elsewhere, "").exits(1).says("still turned off").says(file).says(key);
        in_workspace(&scratch, &["doctor"]).says("are off, but it has no entry").says(key);
    }
}

#[test]
fn removing_after_an_edit_restores_the_order_of_opencodes_rules() {
    let (scratch, file) = (Scratch::new(), ".config/opencode/opencode.json");
    let theirs =
        r#"{"permission": {"edit": "deny", "bash": {"b": "ask", "a": "deny"}, "*": "allow"}}"#;
    scratch.write(scratch.home.join(file), theirs);
    connect(&scratch, "opencode").ok();
    edit(&scratch, file, r#""*": "allow""#, r#""*": "allow", "later": "ask""#);
    remove(&scratch, "opencode").ok();
    assert_eq!(
        settings(&scratch, file).to_string(),
        r#"{"permission":{"edit":"deny","bash":{"b":"ask","a":"deny"},"*":"allow","later":"ask"}}"#
    );
}

#[test]
fn removing_keeps_the_comments_above_what_goes() {
    let (scratch, file) = (Scratch::new(), ".codex/config.toml");
    connect(&scratch, "codex").ok();
    for (line, note) in [("sandbox_mode", "a"), ("[features]", "b"), ("view_image", "c")] {
        edit(&scratch, file, line, &format!("# {note}\n{line}"));
    }
    remove(&scratch, "codex").ok();
    let left = scratch.read(scratch.home.join(file));
    assert_eq!(Vec::from_iter(left.lines().filter(|line| !line.is_empty())), ["# a", "# b", "# c"]);
}

#[test]
fn removing_keeps_what_the_person_changed_since() {
    let scratch = with_their_settings();
    let edit = |file, old, new| edit(&scratch, file, old, new);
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
