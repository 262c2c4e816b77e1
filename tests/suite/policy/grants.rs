//! Grants for commands: what they cover, and how they end.

use super::{decided, execute, world};
use crate::support::{Scratch, json, run, wait_until};

fn grant(scratch: &Scratch, args: &[&str]) -> String {
    scratch.admin(&[&["grant", "--json"], args].concat()).ok().json()["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_grant_covers_its_prefix_until_it_is_revoked() {
    let scratch = world("");
    scratch.script("cargo", "");
    let mut client = scratch.serve();
    let id = grant(&scratch, &["--", "cargo", "test"]);
    decided(
        &scratch,
        execute(&mut client, "cargo test --all"),
        "SUCCEEDED",
        &format!("grant {id}"),
    );
    for other in ["cargo build", "cargo -q test", "./cargo test", "cargo test; true"] {
        execute(&mut client, other).outcome("APPROVAL_REQUIRED");
    }
    client.ask("execute_command", json!({"command": "cargo test", "env": {"RUSTC": "x"}}));
    scratch.admin(&["grants"]).ok().says(&id).says("1h left").says("cargo test");

    scratch.admin(&["revoke", &id[..8]]).ok();
    execute(&mut client, "cargo test --all").outcome("APPROVAL_REQUIRED");
    scratch.admin(&["revoke", &id]).exits(1);
    let audit = scratch.audit();
    let steps: Vec<_> = audit
        .iter()
        .filter(|line| line["tool"] == "admin")
        .map(|line| json!([line["action"], line["arguments"]["id"]]))
        .collect();
    assert_eq!(steps, [json!(["grant", id]), json!(["revoke", id])]);
}

#[test]
fn a_grant_may_last_for_good_and_cover_a_line_or_a_host() {
    let scratch = world("");
    scratch.admin(&["grant", "--forever", "--", "cd a && cargo test | timeout 5 npm x"]).ok();
    scratch.admin(&["grant", "--host", "Mirror.example:8443"]).ok();
    scratch
        .admin(&["grants"])
        .ok()
        .says("until revoked  commands that start with: cargo test")
        .says("until revoked  commands that start with: npm x")
        .says("1h left  connections to mirror.example:8443");
    let reply = execute(&mut scratch.serve(), "npm x y").outcome("SUCCEEDED");
    scratch.admin(&["revoke", reply.text("rule").trim_start_matches("grant ")]).ok();
    execute(&mut scratch.serve(), "npm x y").outcome("APPROVAL_REQUIRED");
}

#[test]
fn a_grant_expires() {
    let scratch = world("");
    grant(&scratch, &["--for", "50ms", "--", "cargo"]);
    wait_until("the grant to expire", || scratch.admin(&["grants", "--json"]).json() == json!([]));
    execute(&mut scratch.serve(), "cargo").outcome("APPROVAL_REQUIRED");
}

#[test]
fn a_grant_beats_no_deny_rule_and_no_longer_confirm_rule() {
    let scratch = world(
        "commands:\n  - command: git\n    rules:\n      - {args-prefix: [push], action: deny}\n      - {args-prefix: [reset], action: confirm}",
    );
    let mut client = scratch.serve();
    grant(&scratch, &["--", "git"]);
    scratch.admin(&["grant", "--", "git push origin main"]).ok().says("stays denied");
    execute(&mut client, "git push origin main").fails("POLICY_DENIED");
    execute(&mut client, "git status").outcome("SUCCEEDED");
    execute(&mut client, "git reset --hard").outcome("APPROVAL_REQUIRED");
    grant(&scratch, &["--", "git", "reset"]);
    execute(&mut client, "git reset --soft").outcome("SUCCEEDED");
}

#[test]
fn a_grant_says_what_it_cannot_lift() {
    let scratch = Scratch::with_config("filesystem: {rules: [{paths: [gen], action: deny}]}");
    let note = |glob| scratch.admin(&["grant", "--path", glob]).ok().stderr;
    assert!(note("gen/**").contains("stays denied (rule: filesystem.rules[gen])"));
    assert!(note(".github/workflows/*.yml").contains("still asks (rule: control-file)"));
    assert_eq!(note("{src,tests}/**"), "");
}

#[test]
fn a_grant_reaches_another_machine_only_by_name() {
    let scratch = world(
        "servers: [{name: rack, transport: ssh, host: 127.0.0.1, user: ci, target-platform: linux}]",
    );
    let ruling = |server, program| {
        scratch.admin(&["policy", "check", "--json", "--server", server, "--", program]).json()
                ["ruling"]
                .clone()
    };
    grant(&scratch, &["--", "cargo"]);
    grant(&scratch, &["--server", "rack", "--", "npm"]);
    assert_eq!([ruling("host", "cargo"), ruling("rack", "cargo")], ["allow", "confirm"]);
    assert_eq!([ruling("host", "npm"), ruling("rack", "npm")], ["confirm", "allow"]);
}

#[test]
fn a_command_cannot_grant() {
    let scratch = world("default-action: allow");
    let arguments = [
        "--workspace",
        scratch.workspace.to_str().unwrap(),
        "--state",
        scratch.state.to_str().unwrap(),
        "grant",
        "--path",
        "**",
    ];
    let admin = crate::support::binary("mcp-toolhub-admin");
    scratch
        .serve()
        .call("shell_run", json!({"program": admin, "args": arguments}))
        .outcome("COMMAND_FAILED");
    assert_eq!(scratch.admin(&["grants", "--json"]).json(), json!([]));
    run(scratch.command(admin).args(arguments), "").ok();
}

#[test]
fn grants_made_at_once_are_all_kept() {
    let scratch = world("");
    std::thread::scope(|threads| {
        for word in ["a", "b", "c", "d", "e", "f"] {
            threads.spawn(|| grant(&scratch, &["--path", word]));
        }
    });
    assert_eq!(scratch.admin(&["grants", "--json"]).json().as_array().unwrap().len(), 6);
}

#[test]
fn a_bad_grant_is_a_usage_error() {
    let scratch = world("");
    for (args, cause) in [
        (&[][..], "required"),
        (&["--for", "0s", "--", "git"], "above zero"),
        (&["--for", "10", "--", "git"], "unit"),
        (&["--path", "/etc/**"], "relative"),
        (&["--path", "a", "--", "git"], "cannot be used with"),
        (&["--", "git log | eval a"], "cannot be granted"),
        (&["--", "rm $x"], "computed"),
        (&["--", "cd a; pwd"], "Shell syntax"),
        (&["--forever", "--for", "1h", "--", "git"], "cannot be used with"),
        (&["--host", "https://a.example"], "name alone"),
        (&["--path", "gen/**, dist/**"], "several globs"),
        (&["--server", "rack", "--", "git"], "`host`"),
    ] {
        scratch.admin(&[&["grant"], args].concat()).exits(2).says(cause);
    }
    assert_eq!(scratch.admin(&["grants", "--json"]).json(), json!([]));
}

#[test]
fn a_damaged_grants_file_is_named_and_kept() {
    let scratch = world("");
    grant(&scratch, &["--", "git"]);
    let file = scratch.write(scratch.state.join("grants.json"), "{broken");
    execute(&mut scratch.serve(), "git").fails("STATE_DAMAGED").says("grants.json");
    scratch.admin(&["grant", "--", "git"]).exits(2).says("grants.json");
    assert_eq!(scratch.read(file), "{broken");
}

#[test]
fn a_service_on_this_machine_cannot_be_granted() {
    let scratch = world("");
    scratch.admin(&["grant", "--host", "localhost:5432"]).exits(2).says("`sandbox.network`");
    scratch.admin(&["grants"]).ok().says("No grants");
}
