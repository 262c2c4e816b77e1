//! What the audit log keeps of a command that holds a secret.

use serde_json::json;

use super::SECRET;
use crate::support::Scratch;

#[test]
fn no_event_of_a_request_holds_a_secret() {
    let scratch = Scratch::new();
    scratch.write("deep/.env", format!("ANYTHING={SECRET}\n"));
    let mut server = scratch.serve();
    for (line, value) in [
        (format!("echo {SECRET}"), "Zq81x"),
        (format!("echo {} {SECRET}", "padding ".repeat(12)), "fake-"),
        ("echo openssl enc -k hunter".into(), "hunter"),
        ("echo curl -b id=biscuit".into(), "biscuit"),
        ("echo https://hooks.example/services/fakepath".into(), "fakepath"),
        ("echo 7f3a9c1e5b2d8f4a6c0e9b1d".into(), "7f3a9c1e5b"),
    ] {
        let words: Vec<&str> = line.split(' ').skip(1).collect();
        server.call_approved("shell_run", json!({"program": "echo", "args": words})).ok();
        server.call_approved("execute_command", json!({"command": line})).ok();
        let log = scratch.read(scratch.state.join("audit.jsonl"));
        assert!(!log.contains(value), "{value} is in {log}");
    }
}

#[test]
fn a_search_for_a_secret_is_masked_before_any_command_has_run() {
    let scratch = Scratch::new();
    scratch.write(".env", format!("TOKEN={SECRET}\n"));
    scratch.serve().call("filesystem_search", json!({"pattern": format!("is {SECRET}")})).ok();
    assert_eq!(scratch.audit()[0]["arguments"]["pattern"], "is ***");
}

#[test]
fn the_line_of_an_interrupted_command_is_masked() {
    let scratch = super::workspace();
    let mut server = scratch.serve();
    let command = format!("sleep 999; echo {SECRET}");
    let command = json!({"command": command, "background": true});
    server.call_approved("execute_command", command).outcome("RUNNING");
    server.kill();
    scratch.serve().call("filesystem_list_directory", json!({})).ok();
    let audit = json!(scratch.audit()).to_string();
    assert!(audit.contains("INTERRUPTED") && !audit.contains(SECRET), "{audit}");
}
