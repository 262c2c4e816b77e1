//! State that is damaged, too new, or the Python ToolHub's.

use super::{WRITE, ask_to_write, write_arguments};
use crate::support::{Scratch, json, run};

#[test]
fn damaged_or_newer_requests_are_named_and_left_alone() {
    for (bytes, cause) in [
        ("", "damaged"),
        ("{\"requests\":[", "damaged"),
        ("{\"schema_version\":4}", "damaged"),
        ("{\"schema_version\":5}", "newer"),
    ] {
        let scratch = Scratch::new();
        let mut server = scratch.serve();
        let file = scratch.write(scratch.state.join("approvals.json"), bytes);
        let reply = server
            .call(WRITE, write_arguments())
            .outcome("FAILED")
            .says("approvals.json")
            .says(cause);
        assert!(!reply.message().contains(scratch.root.to_str().unwrap()));
        scratch.admin(&["list"]).exits(2).says("approvals.json");
        server.call("filesystem_list_directory", json!({})).ok();
        assert_eq!(scratch.read(file), bytes);
    }
}

#[test]
fn a_damaged_binding_stops_both_programs() {
    let scratch = Scratch::new();
    let file = scratch.write(scratch.state.join("workspace-binding.json"), "{");
    run(&mut scratch.hub_command(&["serve"]), "").exits(2).says("workspace-binding.json");
    scratch.admin(&["list"]).exits(2).says("workspace-binding.json");
    assert_eq!(scratch.read(file), "{");
}

#[test]
fn an_action_altered_after_approval_does_not_happen() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let id = ask_to_write(&mut server);
    scratch.approve(&id);
    let payload = scratch.state.join("requests").join(&id);
    let altered = regex::bytes::Regex::new("new\n")
        .unwrap()
        .replace(&scratch.bytes(&payload), &b"bad\n"[..])
        .into_owned();
    scratch.write(&payload, altered);
    server.resume(&id).outcome("FAILED").says("digest");
    assert!(!scratch.exists("notes.txt"));
}

#[test]
fn a_python_root_opens_with_its_approvals_set_aside() {
    let scratch = Scratch::new();
    let id = format!("req_{}", "0".repeat(32));
    let old = json!({"version": 2, "requests": {&id: {"status": "APPROVED"}}}).to_string();
    scratch.write(scratch.state.join("approvals.json"), &old);
    scratch.write(
        scratch.state.join("workspace-binding.json"),
        json!({"canonical_workspace": scratch.workspace, "schema_version": 1}).to_string(),
    );
    let mut server = scratch.serve();
    server.resume(&id).fails("REQUEST_NOT_FOUND");
    server.call_approved(WRITE, write_arguments()).outcome("SUCCEEDED");
    let names = crate::support::tree(&scratch.state).into_keys();
    let kept: Vec<_> = names.filter(|name| name.starts_with("approvals.json.python")).collect();
    assert_eq!(scratch.read(scratch.state.join(&kept[0])), old);
}

#[test]
fn closed_requests_do_not_pile_up() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    for round in 0..70 {
        server
            .call_approved(WRITE, json!({"path": "n", "content": round.to_string()}))
            .outcome("SUCCEEDED");
    }
    let stored: serde_json::Value =
        serde_json::from_str(&scratch.read(scratch.state.join("approvals.json"))).unwrap();
    assert!(stored["requests"].as_array().unwrap().len() < 70);
    assert!(crate::support::tree(&scratch.state.join("requests")).is_empty());
}
