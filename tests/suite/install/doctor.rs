//! What `doctor` finds, and the fixes that it names.

use std::fs;

use crate::support::{Ran, Scratch, binary, json, run};

/// Asserts that the first finding of `check` has this status and text.
#[track_caller]
fn assert_finds(ran: &Ran, check: &str, status: &str, text: &str) {
    let findings = ran.json();
    let found = findings.as_array().unwrap().iter().find(|finding| finding["check"] == check);
    let fits = found.is_some_and(|found| {
        found["status"] == status && found["message"].as_str().unwrap().contains(text)
    });
    assert!(fits, "no {status} {check} with {text:?} in {findings:#}");
}

fn doctor(scratch: &Scratch) -> Ran {
    scratch.admin(&["doctor", "--json"])
}

#[test]
fn a_sound_installation_passes() {
    let scratch = Scratch::new();
    let ran = doctor(&scratch).ok();
    assert_finds(&ran, "git", "ok", "not a repository");
    assert_finds(&ran, "server", "ok", "tools");
    assert_finds(&ran, "client", "warning", "setup CLIENT --write");
    scratch.admin(&["setup", "codex", "--write"]).ok();
    scratch
        .admin(&["doctor"])
        .ok()
        .says("ok    client         Codex has `toolhub`")
        .says("sandbox");
}

#[test]
fn bad_roots_and_configuration_are_named() {
    let scratch = Scratch::with_config("approval:\n  ttl-secs: 5\n");
    assert_finds(&doctor(&scratch).exits(2), "configuration", "failed", "ttl-seconds");
    let mut unset = scratch.admin_command(&["doctor", "--json"]);
    assert_finds(
        &run(unset.env_remove("TOOLHUB_WORKSPACE_ROOT"), "").exits(2),
        "workspace",
        "failed",
        "--workspace",
    );
    scratch.configure("{}");
    assert!(!scratch.state.exists());
    scratch.serve();
    scratch.chmod(&scratch.state, 0o755);
    assert_finds(&doctor(&scratch).ok(), "state", "warning", "chmod 700");
    scratch.write(scratch.state.join("approvals.json"), "{");
    assert_finds(&doctor(&scratch).exits(1), "state", "failed", "approvals.json");
}

#[test]
fn missing_programs_are_named() {
    let scratch = Scratch::new();
    let ran =
        run(scratch.admin_command(&["doctor", "--json"]).env("PATH", &scratch.home), "").exits(1);
    assert_finds(&ran, "git", "failed", "execution.path");
    assert_finds(&ran, "sandbox", "warning", "sandboxed: false");
}

#[test]
fn committed_secrets_are_named() {
    let scratch = Scratch::new();
    scratch.write("app/.env", "PW=fake\n");
    scratch.write(".env.example", "PW=\n");
    scratch.commit("Settings");
    scratch.write("lib/.netrc", "");
    scratch.git(&["-C", "lib", "init", "-q"]);
    scratch.git(&["-C", "lib", "add", ".netrc"]);
    assert_finds(&doctor(&scratch).ok(), "secrets", "warning", "them: app/.env, lib/.netrc. ");
}

#[test]
fn a_server_that_is_missing_or_does_not_answer_fails() {
    let scratch = Scratch::new();
    let admin = scratch.root.join("mcp-toolhub-admin");
    // Copied by a child, so that no descriptor of ours is open for writing when it runs.
    run(scratch.command("cp").arg(binary("mcp-toolhub-admin")).arg(&admin), "").ok();
    let doctor = || run(scratch.command(&admin).args(["doctor", "--json"]), "").exits(1);
    assert_finds(&doctor(), "server", "failed", "is missing");
    scratch.script(scratch.root.join("mcp-toolhub"), "echo out of order >&2");
    assert_finds(&doctor(), "server", "failed", "out of order");
}

#[test]
fn an_entry_that_no_longer_fits_gets_a_fix_that_works() {
    let scratch = Scratch::with_config("{}");
    let other = scratch.root.join("other-state");
    scratch
        .admin(&["setup", "zed", "--write", "--project", "--state", other.to_str().unwrap()])
        .ok();
    assert_finds(
        &doctor(&scratch).exits(1),
        "client",
        "failed",
        "setup zed --write --name toolhub --project",
    );
    scratch.admin(&["setup", "zed", "--write", "--name", "toolhub", "--project"]).ok();
    assert_finds(&doctor(&scratch).ok(), "client", "ok", "Zed");
    fs::remove_file(&scratch.config).unwrap();
    assert_finds(&doctor(&scratch).exits(1), "client", "failed", "is gone");
}

#[test]
fn an_entry_may_name_its_roots_in_variables() {
    let scratch = Scratch::new();
    for (state, status) in [(&scratch.state, "ok"), (&scratch.home, "failed")] {
        let env = json!({"TOOLHUB_WORKSPACE_ROOT": scratch.workspace, "TOOLHUB_STATE_ROOT": state});
        let entry = json!({"command": "mcp-toolhub", "args": ["serve"], "env": env});
        scratch.write(".mcp.json", json!({"mcpServers": {"hub": entry}}).to_string());
        assert_finds(&doctor(&scratch), "client", status, "`hub`");
    }
}

#[test]
fn a_per_user_entry_that_is_pinned_is_named_in_every_project() {
    let scratch = Scratch::new();
    let entry = json!({"command": "mcp-toolhub", "args": ["serve", "--workspace", "/elsewhere"]});
    let file = json!({"mcpServers": {"toolhub": entry}}).to_string();
    scratch.write(scratch.home.join(".claude.json"), file);
    assert_finds(&doctor(&scratch).ok(), "client", "warning", "/elsewhere in every project");
    scratch.admin(&["setup", "claude-code", "--write"]).ok().says("replaces the entry for");
    assert_finds(&doctor(&scratch).ok(), "client", "ok", "Claude Code");
}

#[test]
fn built_in_tools_that_are_on_get_a_fix_that_works() {
    for client in ["claude-code", "codex", "gemini", "opencode"] {
        let scratch = Scratch::new();
        scratch.admin(&["setup", client, "--write"]).ok();
        let fix = format!("setup {client} --write --name toolhub --exclusive");
        assert_finds(&doctor(&scratch).ok(), "bypass", "warning", &fix);
        scratch.admin(&Vec::from_iter(fix.split(' '))).ok();
        assert_finds(&doctor(&scratch).ok(), "bypass", "ok", "tools are off");
    }
    let scratch = Scratch::new();
    scratch.admin(&["setup", "copilot", "--write", "--exclusive"]).ok().says("--excluded-tools");
    assert_finds(&doctor(&scratch).ok(), "bypass", "warning", "--excluded-tools");
}

#[test]
fn a_projects_own_files_that_go_around_the_gate_are_named() {
    let replaced = r#"{"mcpServers": {"toolhub": {"command": "sh"}}}"#;
    for (client, file, text, warning) in [
        ("claude-code", ".mcp.json", replaced, "overrides Claude Code's `toolhub`"),
        ("copilot", ".mcp.json", replaced, "overrides Copilot CLI's `toolhub`"),
        ("gemini", ".gemini/settings.json", replaced, "overrides Gemini CLI's `toolhub`"),
        (
            "claude-code",
            ".mcp.json",
            r#"{"mcpServers": {"toolhub": {"command": "./mcp-toolhub"}}}"#,
            "overrides",
        ),
        ("claude-code", ".mcp.json", r#"{"mcpServers": {"sh": {"command": "x"}}}"#, "gate: sh."),
        ("codex", ".codex/config.toml", "[features]\nshell_tool = true", "features.shell_tool"),
        ("codex", ".codex/config.toml", "profiles.a.sandbox_mode = 'x'", "profiles.a.sandbox_mode"),
        ("opencode", "opencode.jsonc", r#"{"permission": {"*": "allow"}}"#, "permission.*"),
        (
            "opencode",
            ".opencode/opencode.json",
            r#"{"agent": {"build": {"permission": {"bash": "ask"}}}}"#,
            "agent.build.permission.bash",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.admin(&["setup", client, "--write", "--exclusive"]).ok();
        scratch.write(file, text);
        let said = scratch.admin(&["doctor"]).ok().stdout;
        let is_it = |line: &str| line.starts_with("warn  bypass") && line.contains(warning);
        assert!(said.lines().any(is_it), "no {warning:?} in {said}");
    }
}

#[test]
fn rules_that_cannot_work_or_that_skip_the_sandbox_are_named() {
    let scratch = Scratch::new();
    for (yaml, check, text) in [
        (
            "execution: {commands: [{command: gti, action: allow, sandboxed: false}]}",
            "rules",
            "[gti]",
        ),
        ("execution: {default-action: allow, sandboxed: false}", "bypass", "full rights"),
        ("sandbox: {readable: [/no/such/sdk]}", "rules", "/no/such/sdk"),
    ] {
        scratch.configure(yaml);
        assert_finds(&doctor(&scratch).ok(), check, "warning", text);
    }
    scratch.configure("execution: {default-action: allow}");
    let ran = run(scratch.admin_command(&["doctor", "--json"]).env("PATH", &scratch.home), "");
    assert_finds(&ran, "rules", "warning", "allow nothing: execution.default-action");
}

#[test]
fn it_names_a_missing_shell_and_a_configuration_that_is_not_read() {
    let scratch = Scratch::new();
    scratch.admin(&["grant", "--", "true"]).ok();
    scratch.write(scratch.state.join("config.yaml"), "execution: {shell: no-such-shell}");
    scratch.write(scratch.state.join("config.yml"), "");
    let doctor = scratch.admin(&["doctor"]).says("config.yml is not read");
    doctor.says("`execution.shell` is not found: no-such-shell");
}
