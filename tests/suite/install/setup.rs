//! The entries that `setup` writes, and what it leaves alone.

use crate::support::{Client, LEGACY, Ran, Scratch, Value, binary, json, run};

/// Each client with a project file in JSON: its name, that file, and its key.
const JSON_CLIENTS: [(&str, &str, &str); 5] = [
    ("claude-code", ".mcp.json", "mcpServers"),
    ("cursor", ".cursor/mcp.json", "mcpServers"),
    ("vscode", ".vscode/mcp.json", "servers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
    ("zed", ".zed/settings.json", "context_servers"),
];

fn write(scratch: &Scratch, client: &str) -> Ran {
    scratch.admin(&["setup", client, "--project", "--write"])
}

fn parse(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default())
        .unwrap()
}

#[test]
fn the_printed_entry_starts_a_server_that_shares_our_state_and_configuration() {
    let scratch = Scratch::with_config("tools: { excluded-tools: [git_blame] }");
    let before = (scratch.tree(), crate::support::tree(&scratch.home));
    let printed = scratch.admin(&["setup", "cursor"]).ok().says("mcp.json").json();
    assert_eq!((scratch.tree(), crate::support::tree(&scratch.home)), before);
    let entry = &printed["mcpServers"]["toolhub"];
    assert_eq!(entry["type"], "stdio");
    let mut command = scratch.command(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
    for variable in ["TOOLHUB_WORKSPACE_ROOT", "TOOLHUB_STATE_ROOT", "TOOLHUB_CONFIG"] {
        command.env_remove(variable);
    }
    let mut server = Client::start(&scratch, &mut command).speaking(LEGACY);
    let tools = server.request("tools/list", json!({})).to_string();
    assert!(tools.contains("\"git_log\"") && !tools.contains("\"git_blame\""));
    let asked = server.call("filesystem_write_file", json!({"path": "a", "content": ""}));
    assert!(asked.result.get("structuredContent").is_none());
    assert_eq!(scratch.requests()[0]["request_id"], asked.request_id());
}

#[test]
fn writing_keeps_every_other_line_and_leaves_a_backup() {
    for (client, file, key) in JSON_CLIENTS {
        let scratch = Scratch::new();
        let old = format!(
            "\u{feff}// Mine\r\n{{\r\n\t\"big\": 12345678901234567890.0, /* exact */\r\n\t\"{key}\": {{\r\n\
             \t\t\"other\": {{ \"command\": \"x\" }}\r\n\t}}\r\n}}\r\n"
        );
        scratch.write(file, &old);
        write(&scratch, client).ok().says(".bak");
        let new = scratch.read(file);
        assert!(old.lines().all(|line| new.contains(line)), "{new}");
        assert_eq!(new.matches('\n').count(), new.matches("\r\n").count());
        let command = parse(&new)[key]["toolhub"]["command"].as_str().map(dunce::canonicalize);
        assert_eq!(command.unwrap().unwrap(), dunce::canonicalize(binary("mcp-toolhub")).unwrap());
        let is_typed = ["claude-code", "cursor", "vscode"].contains(&client);
        assert_eq!(parse(&new)[key]["toolhub"]["type"] == "stdio", is_typed);
        assert_eq!(scratch.read(format!("{file}.bak")), old);
        let before = scratch.tree();
        write(&scratch, client).ok().says("already");
        assert_eq!(scratch.tree(), before);
    }
}

#[test]
fn an_old_entry_keeps_its_other_keys_and_its_profile() {
    let scratch = Scratch::new();
    let entry = json!({"command": "old", "args": ["--workspace", "/old", "--profile=read-only"], "env": {"A": "b"}});
    scratch.write(".mcp.json", json!({"mcpServers": {"toolhub": entry}}).to_string());
    scratch.write(".mcp.json.bak", "earlier");
    write(&scratch, "claude-code").ok().says("replaces the entry for /old");
    let entry = &parse(&scratch.read(".mcp.json"))["mcpServers"]["toolhub"];
    assert_eq!(entry["env"], json!({"A": "b"}));
    assert!(entry["args"].to_string().ends_with(r#""--profile","read-only"]"#));
    assert!(scratch.read(".mcp.json.bak") == "earlier" && scratch.exists(".mcp.json.2.bak"));
}

#[test]
fn toml_keeps_its_comments_in_every_way_of_writing_a_table() {
    for old in [
        "",
        "# Only a comment\n",
        "model = 'x' # mine\r\n\r\n[mcp_servers.other]\r\ncommand = 'y'\r\n\r\n# About z\r\n[z]\r\n",
        "mcp_servers = { other = { command = 'y' } }\n",
        "mcp_servers.other.command = 'y'\n",
        "[mcp_servers.toolhub]\n# Why\ncommand = 'old' # mine\ntool_timeout_sec = 99\n",
    ] {
        let scratch = Scratch::new();
        scratch.write(".codex/config.toml", old);
        write(&scratch, "codex").ok();
        let new = scratch.read(".codex/config.toml");
        let document: toml_edit::DocumentMut = new.parse().unwrap();
        assert_eq!(document["mcp_servers"]["toolhub"]["args"][0].as_str(), Some("serve"));
        for kept in
            ["# Only a comment", "# mine", "# Why", "# About z\r\n[z]", "command = 'y'", "= 99"]
        {
            assert_eq!(new.contains(kept), old.contains(kept), "{new}");
        }
        write(&scratch, "codex").ok().says("already");
    }
}

#[test]
fn a_file_that_cannot_be_understood_is_left_untouched() {
    let cases: [(&str, &str, &[u8], &str); 10] = [
        ("claude-code", ".mcp.json", b"{\n\"a\": 1\n\"b\": 2}", "line 2"),
        ("claude-code", ".mcp.json", b"{\"a\": 1,}", "line 1"),
        ("claude-code", ".mcp.json", b"[]", "JSON object"),
        ("claude-code", ".mcp.json", b"{\"mcpServers\": []}", "not an object"),
        ("claude-code", ".mcp.json", b"{\"mcpServers\": {}, \"mcpServers\": {}}", "twice"),
        ("claude-code", ".mcp.json", b"\xFF\xFE{\0}\0", "UTF-8"),
        ("cursor", ".cursor/mcp.json", br#"{"mcpServers": {"toolhub": {"url": "x"}}}"#, "--name"),
        ("codex", ".codex/config.toml", b"[mcp_servers.toolhub]\nurl = 'x'\n", "--name"),
        ("codex", ".codex/config.toml", b"a = 1\n[b\n", "line 2"),
        ("codex", ".codex/config.toml", b"mcp_servers = 1\n", "not a table"),
    ];
    for (client, file, text, cause) in cases {
        let scratch = Scratch::new();
        scratch.write(file, text);
        let before = scratch.tree();
        write(&scratch, client).exits(1).says("left as it is").says(cause);
        assert_eq!(scratch.tree(), before);
    }
}

#[test]
fn what_cannot_work_is_refused() {
    let scratch = Scratch::new();
    write(&scratch, "claude-desktop").exits(2).says("no project file");
    scratch.admin(&["setup", "emacs"]).exits(2).says("claude-code");
    scratch.admin(&["setup", "zed", "--name", "a b"]).exits(2).says("letters");
    let mut as_child = scratch.admin_command(&["setup", "zed", "--project", "--write"]);
    run(as_child.env("TOOLHUB_CHILD", "1"), "").exits(1);
    assert!(scratch.tree().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn each_desktop_client_gets_its_per_user_file_and_odd_paths_stay_text() {
    let scratch = Scratch::new();
    let odd = scratch.mkdir("a \"b\" \\ 'ñ'\n\u{1}c");
    let odd = odd.to_str().unwrap();
    for (client, file, key) in [
        ("claude-desktop", "xdg/Claude/claude_desktop_config.json", "mcpServers"),
        ("cursor", ".cursor/mcp.json", "mcpServers"),
        ("vscode", "xdg/Code/User/mcp.json", "servers"),
        ("zed", "xdg/zed/settings.json", "context_servers"),
    ] {
        let (mut command, moved) = (
            scratch.admin_command(&["setup", client, "--write", "--workspace", odd]),
            scratch.home.join("xdg"),
        );
        run(command.env("XDG_CONFIG_HOME", &moved), "").ok();
        let text = scratch.read(scratch.home.join(file));
        let entry = &serde_json::from_str::<Value>(&text).unwrap()[key]["toolhub"];
        assert_eq!(json!([entry["args"][2], entry["env"]["XDG_CONFIG_HOME"]]), json!([odd, moved]));
    }
    scratch.admin(&["setup", "codex", "--write", "--project", "--workspace", odd]).ok();
    let document: toml_edit::DocumentMut =
        scratch.read(format!("{odd}/.codex/config.toml")).parse().unwrap();
    assert_eq!(document["mcp_servers"]["toolhub"]["args"][2].as_str(), Some(odd));
}

#[cfg(unix)]
#[test]
fn a_second_workspace_does_not_replace_the_first_in_a_desktop_client() {
    let scratch = Scratch::new();
    let second = scratch.mkdir(scratch.root.join("second"));
    let for_second = |flags: &[&str]| {
        let mut command = scratch.admin_command(&["setup", "cursor", "--write", "--workspace"]);
        run(command.arg(&second).args(flags), "")
    };
    scratch.admin(&["setup", "cursor", "--write"]).ok();
    let before = scratch.read(scratch.home.join(".cursor/mcp.json"));
    for_second(&[]).exits(1).says(scratch.workspace.to_str().unwrap()).says("--name");
    assert_eq!(scratch.read(scratch.home.join(".cursor/mcp.json")), before);
    for_second(&["--name", "second"]).ok();
    scratch.admin(&["setup", "cursor", "--remove"]).ok();
    let left = parse(&scratch.read(scratch.home.join(".cursor/mcp.json")));
    assert_eq!(Vec::from_iter(left["mcpServers"].as_object().unwrap().keys()), ["second"]);
}

#[cfg(unix)]
#[test]
fn a_server_in_a_package_runners_cache_gets_no_entry() {
    let scratch = Scratch::new();
    let folder = scratch.mkdir(scratch.home.join(".cache/uv/archive-v0/x/bin"));
    scratch.write(folder.join("mcp-toolhub"), "");
    run(scratch.command("cp").arg(binary("mcp-toolhub-admin")).arg(&folder), "").ok();
    let mut setup = scratch.command(folder.join("mcp-toolhub-admin"));
    run(setup.args(["setup", "codex", "--write"]), "").exits(1).says("runner's cache");
}

#[cfg(target_os = "linux")]
#[test]
fn a_packaged_claude_desktop_gets_the_file_that_it_reads() {
    let scratch = Scratch::new();
    let package = ".local/share/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude";
    let folder = scratch.mkdir(scratch.home.join(package));
    scratch.admin(&["setup", "claude-desktop", "--write"]).ok();
    assert!(scratch.read(folder.join("claude_desktop_config.json")).contains("toolhub"));
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let scratch = Scratch::new();
    let real = scratch.write(scratch.root.join("dotfiles/claude.json"), "{}");
    scratch.chmod(&real, 0o640);
    scratch.symlink(&real, ".mcp.json");
    write(&scratch, "claude-code").exits(1).says("out of the workspace");
    scratch.symlink(&real, scratch.home.join(".claude.json"));
    scratch.admin(&["setup", "claude-code", "--write"]).ok();
    assert!(
        scratch.home.join(".claude.json").is_symlink() && scratch.read(&real).contains("toolhub")
    );
    assert_eq!([scratch.mode(&real), scratch.mode(real.with_added_extension("bak"))], [0o640; 2]);
}
