//! `--results text` says only what a model can use, and each thing once.

use crate::support::{Scratch, json};

#[cfg(unix)]
#[test]
fn a_command_costs_its_outcome_and_its_output() {
    let mut server = Scratch::allowing_everything().serve_with(&["--results", "text"]);
    let passed = server.call("shell_run", json!({"program": "echo", "args": ["hi"]}));
    assert_eq!(passed.fields, json!({"outcome": "SUCCEEDED"}));
    assert_eq!(passed.result["content"][1]["text"], "stdout:\nhi\n");
    let failed = server.call("execute_command", json!({"command": "sh -c 'exit 3'"}));
    assert_eq!(failed.fields, json!({"outcome": "COMMAND_FAILED", "exit": {"code": 3}}));
    let cut = server.call("shell_run", json!({"program": "seq", "args": ["99999"]}));
    assert!(cut["execution_id"].is_string() && cut["truncated"] == true, "{cut}");
}

#[test]
fn a_request_is_named_only_while_it_can_be_resumed_and_an_error_once() {
    let scratch = Scratch::new();
    let mut server = scratch.serve_with(&["--results", "text"]);
    let write = json!({"path": "a.txt", "content": "a\n"});
    let asked = server.call("filesystem_write_file", write.clone());
    let names: Vec<&String> = asked.fields.as_object().unwrap().keys().collect();
    assert_eq!(names, ["outcome", "message", "request_id", "resume_tool"]);
    scratch.approve(&asked.request_id());
    let written = server.resume(&asked.request_id()).ok();
    assert!(written["request_id"].is_null() && written["trace_id"].is_null(), "{written}");
    assert_eq!(server.call("filesystem_write_file", write)["changed"], false);
    let spent = server.resume(&asked.request_id()).fails("APPROVAL_CONSUMED");
    assert!(spent["message"].is_null(), "{spent}");
}

#[test]
fn the_agent_profile_lists_its_tools_in_under_12000_bytes() {
    let mut server = Scratch::new().serve_with(&["--profile", "agent"]);
    let listed = server.request("tools/list", json!({}));
    assert!(listed.to_string().len() < 12_000, "{}", listed.to_string().len());
    assert!(!listed.to_string().contains("shell_run"), "a listed tool names one that is not");
}
