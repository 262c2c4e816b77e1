//! A staged command's changes while they wait for a person, and each way in which that wait ends.

use std::fs::File;

use serde_json::json;

use crate::support::{Client, Scratch, wait_until};
use crate::{Sandbox, sh};

const COMMANDS_ONLY: &str = "execution: {default-action: allow}\n";
const FAILING: &str = "echo new > a.txt; echo said; exit 3";

fn leave_pending(server: &mut Client) -> String {
    let pending = server.inside(FAILING).outcome("CHANGES_PENDING");
    assert_eq!((&pending["returncode"], pending.text("stdout")), (&json!(3), "said\n"));
    pending.request_id()
}

fn wait_until_nothing_is_staged(scratch: &Scratch) {
    let held = scratch.state.join("store/held");
    wait_until("the staging folder to go", || held.read_dir().unwrap().next().is_none());
}

#[test]
fn another_server_lands_them_once_and_gives_the_commands_own_outcome() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    let id = leave_pending(&mut scratch.serve());
    let mut other = scratch.serve();
    other
        .call("toolhub_resume", json!({"request_id": id, "wait_seconds": 0}))
        .outcome("CHANGES_PENDING");
    scratch.approve(&id);
    let landed = other.resume(&id).outcome("COMMAND_FAILED");
    assert_eq!((landed.text("stdout"), &landed["changes"]["state"]), ("said\n", &json!("applied")));
    assert_eq!(scratch.read("a.txt"), "new\n");
    other.resume(&id).outcome("APPROVAL_CONSUMED");
    let status = other.call("shell_output", json!({"execution_id": landed["execution_id"]}));
    assert_eq!(status["changes"], landed["changes"]);
    wait_until_nothing_is_staged(&scratch);
}

#[test]
fn a_rejection_or_an_expiry_drops_them() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    let mut server = scratch.serve();
    let id = leave_pending(&mut server);
    scratch.admin(&["reject", &id, "--reason", "not now"]).ok();
    let refused = server.resume(&id).outcome("CHANGES_REFUSED").says("not now");
    assert_eq!(
        (&refused["returncode"], &refused["changes"]["state"]),
        (&json!(3), &json!("dropped"))
    );
    wait_until_nothing_is_staged(&scratch);

    scratch.configure(&format!("{COMMANDS_ONLY}approval: {{ttl-seconds: 1}}\n"));
    let id = leave_pending(&mut server);
    server.resume(&id).outcome("CHANGES_REFUSED").fails("APPROVAL_EXPIRED");
    wait_until_nothing_is_staged(&scratch);
    assert!(!scratch.exists("a.txt"));
}

#[test]
fn a_long_run_that_is_stopped_names_its_request_in_its_status() {
    let scratch = Scratch::with_config(&format!("{COMMANDS_ONLY}tools: {{wait-seconds: 1}}\n"));
    let mut server = scratch.serve();
    let running = server
        .inside("echo new > a.txt; echo ready; sleep 600")
        .outcome("RUNNING")
        .says("background");
    let run = json!({"execution_id": running["execution_id"]});
    wait_until("its write", || server.call("shell_output", run.clone())["output"] == "ready\n");
    let stopped = server.call("shell_stop", run.clone()).ok();
    assert_eq!(stopped["changes"]["state"], "pending", "{stopped}");
    scratch.approve(&stopped.request_id());
    server.resume(&stopped.request_id()).outcome("CANCELLED");
    assert_eq!(scratch.read("a.txt"), "new\n");
}

#[test]
fn a_held_lock_delays_the_landing_and_loses_nothing() {
    let scratch = Scratch::with_config(&format!("{}tools: {{wait-seconds: 1}}\n", crate::ALLOW));
    let mut server = scratch.serve();
    server.call("filesystem_write_file", json!({"path": "b.txt", "content": ""})).ok();
    let held = File::open(scratch.state.join("changes.lock")).unwrap();
    held.lock().unwrap();
    let running = server.call("shell_run", sh("echo new > a.txt")).outcome("RUNNING");
    drop(held);
    let ended = server.call(
        "shell_output",
        json!({"execution_id": running["execution_id"], "wait_seconds": 100}),
    );
    assert_eq!(ended["changes"]["state"], "applied", "{ended}");
    assert_eq!(scratch.read("a.txt"), "new\n");
}

#[test]
fn a_server_with_the_agent_profile_resumes_the_changes_of_shell_run() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    let id = leave_pending(&mut scratch.serve());
    scratch.approve(&id);
    scratch.serve_with(&["--profile", "agent"]).resume(&id).outcome("COMMAND_FAILED");
    assert_eq!(scratch.read("a.txt"), "new\n");
}

#[test]
fn a_cancelled_resume_either_lands_them_or_leaves_the_approval() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    let id = leave_pending(&mut scratch.serve());
    scratch.approve(&id);
    let mut server = scratch.serve();
    server.call("filesystem_list_directory", json!({})).ok();
    let resume = server.begin_call("toolhub_resume", json!({"request_id": id}));
    server.ping();
    server.cancel(resume);
    server.resume(&id);
    assert_eq!(scratch.read("a.txt"), "new\n");
    server.finish();
}

#[test]
fn the_rules_in_force_when_a_command_ends_judge_its_changes() {
    let scratch = crate::scratch();
    let mut server = scratch.serve();
    let run = server.begin_call("shell_run", sh("echo new > a.txt; echo ready; exec sleep 600"));
    let runs = || scratch.admin(&["runs", "--json"]).ok().json();
    let id = crate::support::wait_for("the run", || {
        Some(runs()[0]["execution_id"].as_str()?.to_owned())
    });
    wait_until("its write", || scratch.admin(&["logs", &id]).stdout == "ready\n");
    scratch.configure(&format!("{COMMANDS_ONLY}filesystem: {{default-action: deny}}\n"));
    scratch.admin(&["stop", &id]).ok();
    server.reply(run).outcome("CHANGES_REFUSED").fails("POLICY_DENIED");
    assert!(!scratch.exists("a.txt"));
}

#[test]
fn a_later_command_says_that_it_did_not_see_the_changes_that_wait() {
    let scratch = Scratch::with_config("execution: {default-action: allow}");
    let mut server = scratch.serve();
    let id = server.inside("echo new > a").outcome("CHANGES_PENDING").request_id();
    scratch.approve(&id);
    server.inside("test ! -e a").outcome("SUCCEEDED").says("did not see").says(&id);
    server.resume(&id).outcome("SUCCEEDED");
    assert!(!server.inside("test -e a").outcome("SUCCEEDED").message().contains("did not see"));
}

#[test]
fn an_earlier_command_says_nothing_of_changes_that_came_after_it() {
    let scratch = Scratch::with_config("execution: {default-action: allow}");
    let mut server = scratch.serve();
    let earlier = json!({"command": "sleep 999", "background": true});
    let earlier = json!({"execution_id": server.call("execute_command", earlier)["executionId"]});
    server.inside("echo new > a").outcome("CHANGES_PENDING");
    let stopped = server.call("shell_stop", earlier).to_string();
    assert!(stopped.contains("stopped") && !stopped.contains("did not see"), "{stopped}");
}

#[test]
fn a_command_whose_changes_wait_for_the_lock_is_said_to_have_exited() {
    use crate::Sandbox;
    let scratch = Scratch::with_config(&format!("{}tools: {{wait-seconds: 5}}", crate::ALLOW));
    let mut server = scratch.serve();
    server.can("echo a > a");
    let held = std::fs::File::open(scratch.state.join("changes.lock")).unwrap();
    held.lock().unwrap();
    let reply = server.inside("echo z > z").outcome("RUNNING").says("exited with code 0");
    let id = reply.text("execution_id");
    for tool in ["shell_output", "shell_stop"] {
        server.call(tool, json!({"execution_id": id})).says("exited").says("changes.lock");
    }
    drop(held);
    let landed = server.call("shell_output", json!({"execution_id": id, "wait_seconds": 5}));
    assert_eq!(landed["status"], "completed", "{landed}");
    assert_eq!(scratch.read("z"), "z\n");
}
