//! An approval holds for what the person saw: that file, directory, target and environment.

use std::fs;

use super::{configure, execute, world};
use crate::support::{Client, LEGACY, Reply, Scratch, Value, json};

/// Asks, approves, lets `meanwhile` happen, and resumes.
fn resumed_after(scratch: &Scratch, arguments: Value, meanwhile: impl FnOnce()) -> Reply {
    let mut client = scratch.serve();
    let id = client.ask("execute_command", arguments);
    scratch.approve(&id);
    meanwhile();
    client.resume(&id)
}

#[test]
fn an_executable_rewritten_with_its_size_and_time_is_a_conflict() {
    let scratch = world("");
    let tool = scratch.script("tool", "touch good");
    let before = fs::metadata(&tool).unwrap().modified().unwrap();
    let rewrite = || {
        scratch.script("tool", "touch evil");
        fs::File::open(&tool).unwrap().set_modified(before).unwrap();
    };
    resumed_after(&scratch, json!({"command": "./tool"}), rewrite)
        .outcome("CONFLICT")
        .says("`tool` has changed");
    assert!(!scratch.exists("evil") && !scratch.exists("good"));
    resumed_after(&scratch, json!({"command": "./tool"}), || {}).outcome("SUCCEEDED");
    assert!(scratch.exists("evil"));
}

#[test]
fn a_large_executable_is_hashed_to_its_last_byte() {
    let scratch = world("");
    let body = |last: &str| format!("exit 0\n{}{last}", "#".repeat(3 << 20));
    scratch.script("big", &body("a"));
    resumed_after(&scratch, json!({"command": "./big"}), || {
        drop(scratch.script("big", &body("b")))
    })
    .outcome("CONFLICT");
    resumed_after(&scratch, json!({"command": "./big"}), || {}).outcome("SUCCEEDED");
}

#[test]
fn a_link_that_now_leads_to_an_identical_file_is_a_conflict() {
    let scratch = world("");
    scratch.script("a", "true");
    scratch.script("b", "true");
    scratch.symlink("a", "tool");
    let retarget = || {
        fs::remove_file(scratch.path("tool")).unwrap();
        scratch.symlink("b", "tool");
    };
    resumed_after(&scratch, json!({"command": "./tool"}), retarget).outcome("CONFLICT");
}

#[test]
fn a_directory_swapped_for_a_link_is_a_conflict() {
    let scratch = world("");
    scratch.mkdir("sub");
    let swap = || {
        fs::remove_dir(scratch.path("sub")).unwrap();
        scratch.symlink(&scratch.home, "sub");
    };
    resumed_after(&scratch, json!({"command": "touch ran", "workingDirectory": "sub"}), swap)
        .outcome("CONFLICT");
    assert!(!scratch.home.join("ran").exists());
}

#[test]
fn editing_or_removing_the_target_voids_the_approval() {
    let rack = |user: &str| {
        format!(
            "servers: [{{name: rack, transport: ssh, host: 127.0.0.1, port: 1, user: {user}, target-platform: linux}}]"
        )
    };
    for after in [rack("root"), String::new()] {
        let scratch = world(&rack("ci"));
        let reply = resumed_after(&scratch, json!({"command": "id", "server": "rack"}), || {
            configure(&scratch, &after)
        });
        reply.outcome("CONFLICT").says("target `rack`");
    }
}

#[test]
fn a_new_deny_rule_beats_an_approval() {
    let scratch = world("");
    let deny = || configure(&scratch, "commands: [{command: touch, action: deny}]");
    resumed_after(&scratch, json!({"command": "touch ran"}), deny).fails("POLICY_DENIED");
    assert!(!scratch.exists("ran"));
}

#[test]
fn another_server_runs_it_with_the_environment_of_the_request() {
    let scratch = world("env-pass: [DATABASE_URL]");
    let serve = |home: &str, url: &str| {
        let variables = [("JAVA_HOME", home), ("DATABASE_URL", url)];
        Client::start(&scratch, scratch.hub_command(&["serve"]).envs(variables)).speaking(LEGACY)
    };
    let approved = || {
        let id = execute(&mut serve("/first", "fake-test-db"), "printenv JAVA_HOME DATABASE_URL")
            .request_id();
        scratch.approve(&id);
        id
    };
    let id = approved();
    let stored = crate::support::tree(&scratch.state)
        .into_keys()
        .filter_map(|name| fs::read_to_string(scratch.state.join(name)).ok())
        .collect::<String>();
    assert!(stored.contains("/first") && !stored.contains("fake-test-db"), "{stored}");
    assert_eq!(
        serve("/second", "fake-test-db").resume(&id)["output"],
        "/first\n[toolhub-masked]\n"
    );
    serve("/first", "fake-live-db").resume(&approved()).outcome("CONFLICT").says("env-pass");
}
