//! Commands that outlast their call: handles, waiting, live output and the limit on their number.

use serde_json::json;

use super::{AWAIT_GO, allowing, background, sh, sh_line};
use crate::support::{run, wait_until};

#[test]
fn a_slow_command_gives_a_handle_and_runs_once() {
    let scratch = allowing("tools: {wait-seconds: 1}");
    let mut server = scratch.serve();
    let reply = server
        .call("shell_run", sh(&format!("echo ran >> count; echo first; {AWAIT_GO}; echo last")));
    let reply = reply.outcome("RUNNING").says("shell_output");
    let id = reply.text("execution_id");
    assert!(reply["returncode"].is_null());

    let mut look = || server.call("shell_output", json!({"execution_id": id})).ok();
    wait_until("the first line", || look().text("output") == "first\n");
    let so_far = look();
    assert_eq!(
        (so_far.text("status"), &so_far["next_line"], &so_far["exit"]),
        ("running", &json!(2), &json!(null))
    );

    scratch.write("go", "");
    let mut wait = || {
        server
            .call("shell_output", json!({"execution_id": id, "wait_seconds": 30, "start_line": 2}))
    };
    wait_until("the end", || wait().text("status") == "completed");
    assert_eq!((wait().text("output"), scratch.read("count").as_str()), ("last\n", "ran\n"));
}

#[test]
fn another_server_can_read_wait_for_and_stop_a_run() {
    let scratch = allowing("");
    let (mut owner, mut other) = (scratch.serve(), scratch.serve());
    let waited = background(&mut owner, &format!("{AWAIT_GO}; echo done"));
    let call =
        other.begin_call("shell_output", json!({"execution_id": waited, "wait_seconds": 40}));
    other.ping();
    scratch.write("go", "");
    assert_eq!(other.reply(call).ok().text("output"), "done\n");

    let stopped = background(&mut owner, "sleep 99");
    assert_eq!(
        other.call("shell_stop", json!({"execution_id": stopped})).ok().text("status"),
        "stopped"
    );
}

#[test]
fn the_thirty_third_command_is_refused_until_one_ends() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let ids: Vec<String> =
        (0..32).map(|n| background(&mut server, &format!("exec sleep 9{n}"))).collect();
    server.call("shell_run", sh("touch ran")).outcome("REFUSED").fails("BUSY").says("32");
    assert!(!scratch.exists("ran"));
    server.call("shell_stop", json!({"execution_id": ids[0]})).ok();
    server.call("shell_run", sh("touch ran")).outcome("SUCCEEDED");
}

#[test]
fn a_listening_client_gets_live_output_and_a_count_of_what_it_missed() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    server.request("logging/setLevel", json!({"level": "debug"}));
    let call =
        server.begin_call("shell_run", sh(&format!("echo early; {AWAIT_GO}; seq 1 2000000")));
    let live = server.receive_where(|frame| frame["params"]["data"]["type"] == "output");
    assert!(live.to_string().contains("early"), "{live}");
    scratch.write("go", "");
    server.reply(call).outcome("SUCCEEDED");
    let rest = json!(server.notifications()).to_string();
    assert!(rest.contains("lagged") && rest.contains("2000000") && rest.len() < 7_000_000);
}

#[test]
fn call_waits_for_its_command_to_end() {
    let scratch = allowing("tools: {wait-seconds: 0}");
    let arguments =
        json!({"command": sh_line("sleep 0.3; echo late"), "background": true}).to_string();
    let result =
        run(&mut scratch.hub_command(&["call", "execute_command", &arguments]), "").ok().json();
    assert_eq!((&result["outcome"], &result["output"]), (&json!("SUCCEEDED"), &json!("late\n")));
}

#[test]
fn the_notifier_gets_one_line_for_a_new_request() {
    let scratch = crate::support::Scratch::new();
    let (notifier, told) = (scratch.home.join("notify"), scratch.home.join("told"));
    scratch.script(
        &notifier,
        &format!("printf '%s|' \"$@\" > {0}.new; mv {0}.new {0}", told.display()),
    );
    scratch.configure(&format!("approval: {{notify: ['{}', ToolHub]}}", notifier.display()));
    let mut server = scratch.serve();
    server.ask("shell_run", json!({"program": "echo", "args": ["a\nb\x1b"]}));
    wait_until("the notifier", || scratch.exists(&told));
    let told = scratch.read(&told);
    assert!(
        told.starts_with("ToolHub|") && told.contains("echo") && !told.contains(['\n', '\x1b']),
        "{told:?}"
    );
}
