//! Which rule decides a command.

use super::{configure, decided, execute, world};
use crate::support::{Client, json};

const RULES: &str = "\
commands:
  - command: cargo
    action: allow
    env: [RUSTC]
    rules:
      - {args-prefix: [publish], action: deny, reason: Releases go through CI.}
      - {args-prefix: [publish, --dry-run], action: allow}
      - {args-prefix: [install], action: confirm}
      - {args-prefix: [owner --remove], action: deny}
  - command: npm.cmd
    action: confirm
    rules:
      - {args-prefix: [publish], action: deny}
      - {args-prefix: [test], action: deny}
      - {args-prefix: [test], action: allow}
";

#[test]
fn the_longest_prefix_wins_and_then_the_later_rule() {
    let scratch = world(RULES);
    let mut client = scratch.serve();
    for (command, outcome, rule) in [
        ("cargo test --all", "SUCCEEDED", "execution.commands[cargo]"),
        ("cargo publish", "REFUSED", "execution.commands[cargo].rules[publish]"),
        (
            "cargo publish --dry-run",
            "SUCCEEDED",
            "execution.commands[cargo].rules[publish --dry-run]",
        ),
        ("cargo -q publish --dry-run", "REFUSED", "execution.commands[cargo].rules[publish]"),
        (
            "cargo +nightly install x",
            "APPROVAL_REQUIRED",
            "execution.commands[cargo].rules[install]",
        ),
        ("cargo owner -q --remove", "REFUSED", "execution.commands[cargo].rules[owner --remove]"),
        ("cargo owner --list", "SUCCEEDED", "execution.commands[cargo]"),
        ("npm test", "SUCCEEDED", "execution.commands[npm.cmd].rules[test]"),
        ("npm --silent publish", "REFUSED", "execution.commands[npm.cmd].rules[publish]"),
        ("npm ci", "APPROVAL_REQUIRED", "execution.commands[npm.cmd]"),
        ("git commit", "APPROVAL_REQUIRED", "default"),
    ] {
        let reply = decided(&scratch, execute(&mut client, command), outcome, rule);
        assert_eq!(
            reply["output"].as_str().is_some_and(|output| output.starts_with('[')),
            outcome == "SUCCEEDED"
        );
    }
    execute(&mut client, "cargo publish").fails("POLICY_DENIED").says("Releases go through CI.");
}

#[test]
fn an_allow_rule_means_the_program_on_path_and_a_deny_rule_any_of_that_name() {
    let scratch = world(RULES);
    scratch.script("cargo", "touch ran");
    let elsewhere = scratch.script(scratch.root.join("other/cargo"), "touch ran");
    let mut client = scratch.serve();
    for program in ["./cargo", elsewhere.to_str().unwrap()] {
        decided(
            &scratch,
            execute(&mut client, &format!("{program} test")),
            "APPROVAL_REQUIRED",
            "default",
        )
        .says("allows only");
        execute(&mut client, &format!("{program} publish")).fails("POLICY_DENIED");
    }
    assert!(!scratch.exists("ran"));
}

#[test]
fn path_entries_that_the_agent_controls_allow_nothing() {
    let scratch = world("commands: [{command: tool, action: allow}]");
    scratch.script("scripts/tool", "echo planted");
    scratch.script(scratch.root.join("real/tool"), "echo real");
    scratch.symlink(scratch.path("scripts"), scratch.root.join("linked"));
    let serve = |path: String| {
        Client::start(&scratch, scratch.hub_command(&["serve"]).env("PATH", path))
            .speaking(crate::support::LEGACY)
    };
    let root = scratch.root.display();

    let relative =
        execute(&mut serve(format!("scripts:./scripts::{root}/real")), "tool").outcome("SUCCEEDED");
    assert_eq!(relative["output"], "real\n");
    for first in [scratch.path("scripts"), scratch.root.join("linked")] {
        execute(&mut serve(format!("{}:{root}/real", first.display())), "tool")
            .outcome("APPROVAL_REQUIRED");
    }
}

#[test]
fn a_rule_that_names_a_path_allows_exactly_that_file() {
    let scratch = world("commands: [{command: ./gradlew, action: allow}]");
    for path in ["gradlew", "sub/gradlew", "../bin/gradlew"] {
        scratch.script(path, "echo ok");
    }
    let mut client = scratch.serve();
    execute(&mut client, "./gradlew build").outcome("SUCCEEDED");
    execute(&mut client, &format!("{}/gradlew", scratch.workspace.display())).outcome("SUCCEEDED");
    execute(&mut client, "gradlew build").outcome("APPROVAL_REQUIRED");
    client.ask("execute_command", json!({"command": "./gradlew", "workingDirectory": "sub"}));
}

#[test]
fn a_supplied_variable_asks_unless_the_rule_lists_it() {
    let scratch = world(&format!("default-action: allow\n{RULES}"));
    let mut client = scratch.serve();
    let mut with = |command: &str, name: &str| {
        client.call("execute_command", json!({"command": command, "env": {name: "x"}}))
    };
    with("cargo test", "RUSTC").outcome("SUCCEEDED");
    with("cargo publish --dry-run", "RUSTC").outcome("SUCCEEDED");
    with("cargo test", "LD_PRELOAD").outcome("APPROVAL_REQUIRED").says("LD_PRELOAD");
    with("git status", "RUSTC").outcome("APPROVAL_REQUIRED");
    with("git status", "NO_COLOR").outcome("SUCCEEDED");
}

#[test]
fn the_agent_cannot_leave_the_sandbox_unasked() {
    let scratch = world(RULES);
    let reply = scratch.serve().call("shell_run", json!({"program": "cargo", "sandboxed": false}));
    reply.outcome("APPROVAL_REQUIRED").says("always needs a person");
}

#[test]
fn a_line_with_no_sandbox_asks_and_deny_rules_still_apply_to_it() {
    let scratch = world(&format!("default-action: allow\n{RULES}"));
    let mut client = scratch.serve();
    for line in [
        "cargo test && cargo build",
        "cargo test > out",
        "cargo $HOME",
        "cargo *",
        "CI=1 cargo",
        "git commit -m 'npm publish' | cat",
        "cd .",
    ] {
        decided(&scratch, execute(&mut client, line), "APPROVAL_REQUIRED", "shell-syntax");
    }
    for line in [
        "true;npm publish",
        "cd x && /usr/bin/npm -s 'publish'",
        "echo \"$(npm publish)\"",
        "X=1 npm publish",
        "true\nnpm publish",
    ] {
        decided(
            &scratch,
            execute(&mut client, line),
            "REFUSED",
            "execution.commands[npm.cmd].rules[publish]",
        );
    }
    let reply =
        client.call_approved("execute_command", json!({"command": "cargo 'a b' && npm $((1+2))"}));
    assert_eq!(reply["output"], "[cargo][a b][npm][3]");
}

#[test]
fn shell_syntax_is_no_way_around_a_default_of_deny() {
    let scratch = world(&format!("default-action: deny\n{RULES}"));
    let mut client = scratch.serve();
    decided(&scratch, execute(&mut client, "git push"), "REFUSED", "default");
    decided(&scratch, execute(&mut client, "cargo test; git push"), "REFUSED", "default")
        .says("`git push`");
    execute(&mut client, "cargo test 2>&1 && cargo build").outcome("APPROVAL_REQUIRED");
}

#[test]
fn with_no_sandbox_an_allowed_command_asks_and_says_why() {
    let rack = "{name: rack, transport: ssh, host: 127.0.0.1, user: ci, target-platform: linux";
    let scratch = world(&format!("servers: [{rack}, sandboxed: true}}]\n{RULES}"));
    let reply =
        scratch.serve().call("execute_command", json!({"command": "cargo test", "server": "rack"}));
    decided(&scratch, reply, "APPROVAL_REQUIRED", "execution.commands[cargo]")
        .says("no sandbox")
        .says("`sandboxed: false`");

    let check = |words: &[&str]| {
        scratch
            .admin(&[&["policy", "check", "--json", "--server", "rack", "--"], words].concat())
            .ok()
            .json()
    };
    configure(
        &scratch,
        &format!(
            "servers: [{rack}, sandboxed: true}}]\ncommands: [{{command: make, action: allow, sandboxed: false}}]"
        ),
    );
    assert_eq!(check(&["make"])["ruling"], "allow");
    assert_eq!(check(&["./make"])["ruling"], "confirm");
}

#[test]
fn policy_check_names_the_rule_and_runs_nothing() {
    let scratch = world(&format!(
        "{RULES}  - {{command: absent-tool, action: deny}}\n  - {{command: touch, action: allow}}"
    ));
    let check = |words: &[&str]| scratch.admin(&[&["policy", "check", "--"], words].concat()).ok();
    check(&["touch", "ran"])
        .says("allow: it runs without asking")
        .says("execution.commands[touch]");
    check(&["cargo", "-q", "publish"])
        .says("deny")
        .says("rules[publish]")
        .says("Releases go through CI.");
    check(&["cargo test | cat"])
        .says("confirm")
        .says("because of `cat`")
        .says("part       allow    cargo test  (execution.commands[cargo])")
        .says("part       confirm  cat  (default)");
    check(&["cargo", "test"]).says("changes    direct: It runs outside the sandbox.");
    check(&["absent-tool"]).says("deny").says("not found");
    scratch
        .admin(&["policy", "check", "--env", "LD_PRELOAD=x", "--", "cargo"])
        .ok()
        .says("confirm");
    scratch.admin(&["policy", "check"]).exits(2);
    assert!(!scratch.exists("ran") && scratch.requests().is_empty());
}

#[test]
fn the_agent_is_told_what_runs_without_asking() {
    let scratch = world(RULES);
    scratch.admin(&["grant", "--", "git", "status"]).ok();
    scratch.admin(&["grant", "--", "npm", "publish"]).ok();
    let reply =
        scratch.serve().call("get_execution_environment", json!({})).ok().fields.to_string();
    for expected in [
        r#""command":"cargo""#,
        r#""except":["cargo publish","cargo install","cargo owner --remove"]"#,
        r#""npm.cmd test""#,
        r#""git status""#,
    ] {
        assert!(reply.contains(expected), "{expected} in {reply}");
    }
    assert!(!reply.contains("npm publish"), "{reply}");
}

#[test]
fn five_hundred_rules_still_find_the_right_one() {
    let rules: String = (0..500)
        .map(|n| {
            format!("      - {{args-prefix: [task{n}], action: {}}}\n", ["allow", "deny"][n % 2])
        })
        .collect();
    let scratch = world(&format!("commands:\n  - command: npm\n    rules:\n{rules}"));
    let mut client = scratch.serve();
    decided(
        &scratch,
        execute(&mut client, "npm task250"),
        "SUCCEEDED",
        "execution.commands[npm].rules[task250]",
    );
    decided(
        &scratch,
        execute(&mut client, "npm task499"),
        "REFUSED",
        "execution.commands[npm].rules[task499]",
    );
    execute(&mut client, "npm task500").outcome("APPROVAL_REQUIRED");
}
