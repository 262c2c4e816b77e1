//! However the server ends, it answers what it can, records it, and leaves no child.
#![cfg(unix)]

use crate::support::{Reply, Scratch, Signal, Value, json, run, wait_until_gone};

fn sleeper() -> Value {
    json!({"program": "sh", "args": ["-c", "echo go; sleep 999 & echo $! >pid; wait"]})
}

fn frames(calls: &[(&str, Value)]) -> String {
    let hello = json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": {"protocolVersion": "2025-11-25"}});
    let calls = calls.iter().enumerate().map(|(id, (name, arguments))| {
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
    });
    [hello].into_iter().chain(calls).map(|frame| format!("{frame}\n")).collect()
}

/// Pipes calls in, followed by EOF, and returns their replies in the order they were asked.
fn piped(scratch: &Scratch, calls: &[(&str, Value)]) -> Vec<Reply> {
    let ran = run(&mut scratch.hub_command(&["serve"]), frames(calls).trim_end()).ok();
    let mut replies: Vec<Value> =
        ran.stdout.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    replies.sort_by_key(|reply| reply["id"].as_u64());
    assert_eq!(replies.len(), calls.len());
    replies.into_iter().map(Reply::from_frame).collect()
}

#[test]
fn frames_followed_by_eof_all_get_their_answers() {
    let scratch = Scratch::allowing_everything();
    scratch.write("a.txt", "needle\n");
    scratch.commit("first");
    let replies = piped(
        &scratch,
        &[
            ("shell_run", json!({"program": "sh", "args": ["-c", "sleep 0.2; echo late"]})),
            ("git_log", json!({})),
            ("filesystem_search", json!({"pattern": "needle"})),
        ],
    );
    assert_eq!(replies[0]["stdout"], "late\n");
    assert_eq!(replies[1]["commits"][0]["subject"], "first");
    assert_eq!(replies[2]["count"], 1);
}

#[test]
fn after_eof_a_long_command_is_stopped_instead_of_handed_out() {
    let scratch = Scratch::with_config(
        "tools: {wait-seconds: 2}\nexecution: {default-action: allow, sandboxed: false}",
    );
    let reply = piped(&scratch, &[("shell_run", sleeper())]).remove(0).outcome("CANCELLED");
    assert_eq!(reply["stdout"], "go\n");
    wait_until_gone(scratch.pid_in("pid"));
}

#[test]
fn eof_ends_a_wait_for_approval_and_keeps_the_request() {
    let scratch = Scratch::new();
    let id = scratch.serve().ask("shell_run", json!({"program": "true"}));
    piped(&scratch, &[("toolhub_resume", json!({"request_id": id, "wait_seconds": 999}))])
        .remove(0)
        .outcome("APPROVAL_PENDING");
    assert_eq!(scratch.requests()[0]["status"], "PENDING");
}

#[test]
fn a_signal_ends_the_server_and_its_commands() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let scratch = Scratch::allowing_everything();
        let mut server = scratch.serve();
        server.begin_call("shell_run", sleeper());
        let child = scratch.pid_in("pid");
        server.signal(signal);
        let mut ended = server.wait();
        assert!(ended.status.success(), "{}", ended.stderr);
        wait_until_gone(child);
        assert_eq!(
            Reply::from_frame(ended.frames.remove(0)).outcome("CANCELLED")["stdout"],
            "go\n"
        );
        assert_eq!(scratch.audit()[0]["outcome"], "CANCELLED");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_client_that_dies_takes_its_commands_with_it() {
    use crate::support::wait_until;
    use std::io::Write;
    use std::process::Stdio;

    let scratch = Scratch::with_config(
        "tools: {wait-seconds: 3000}\nexecution: {default-action: allow, sandboxed: false}",
    );
    let mut server = scratch
        .hub_command(&["serve"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    server
        .stdin
        .as_mut()
        .unwrap()
        .write_all(frames(&[("shell_run", sleeper())]).as_bytes())
        .unwrap();
    let child = scratch.pid_in("pid");
    drop((server.stdin.take(), server.stdout.take()));
    wait_until("the server to exit", || server.try_wait().unwrap().is_some());
    assert!(server.wait().unwrap().success());
    wait_until_gone(child);
}

#[test]
fn call_waits_for_its_command_to_end() {
    let scratch = Scratch::with_config(
        "tools: {wait-seconds: 0}\nexecution: {default-action: allow, sandboxed: false}",
    );
    let arguments =
        json!({"command": "sh -c 'sleep 0.2; echo late'", "background": true}).to_string();
    let ran = run(&mut scratch.hub_command(&["call", "execute_command", &arguments]), "").ok();
    assert_eq!(ran.json()["output"], "late\n");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_an_open_subscription_gracefully() {
    use crate::support::{MODERN, Signal};
    for signal in [Signal::TERM, Signal::QUIT] {
        let mut server = Scratch::new().serve_raw().speaking(MODERN);
        let id = server
            .begin("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
        assert_eq!(server.receive()["method"], "notifications/subscriptions/acknowledged");
        server.signal(signal);
        let ended = server.wait();
        let [result, cancelled] = &ended.frames[..] else { panic!("{ended:?}") };
        assert!(ended.status.success() && result["id"] == id, "{ended:?}");
        assert_eq!(result["result"]["resultType"], "complete");
        assert_eq!(result["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
        assert_eq!(cancelled["method"], "notifications/cancelled");
        assert_eq!(cancelled["params"]["requestId"], id);
    }
}
