//! However a command ends, its output so far is kept and none of its processes is left.

use serde_json::json;

use super::{allowing, background, sh, sh_line};
use crate::support::{Scratch, Signal, is_running, wait_until, wait_until_gone};

const WAITS: &str = "echo go; sleep 99 & echo $! > pid; wait";

fn only_log(scratch: &Scratch) -> String {
    let runs = scratch.admin(&["runs", "--json"]).json();
    scratch.admin(&["logs", runs[0]["execution_id"].as_str().unwrap()]).ok().stdout
}

#[test]
fn the_call_ends_with_the_process_and_not_with_the_pipe() {
    let scratch = allowing("");
    let reply = scratch
        .serve()
        .call("shell_run", sh("sleep 400 & echo $! > pid; echo up"))
        .outcome("SUCCEEDED");
    assert_eq!(reply.text("stdout"), "up\n");
    wait_until_gone(scratch.pid_in("pid"));
}

#[test]
fn a_timeout_ends_the_tree_even_if_it_ignores_the_request() {
    let scratch = allowing("");
    let command = sh_line(&format!("trap '' TERM; {WAITS}"));
    let mut server = scratch.serve();
    let reply = server
        .call("execute_command", json!({"command": command, "timeoutMs": 1500}))
        .outcome("TIMED_OUT");
    assert_eq!((reply.text("output"), reply.text("status")), ("go\n", "failed"));
    assert_eq!(
        (&reply["exit"]["timedOut"], &reply["exit"]["success"]),
        (&json!(true), &json!(false))
    );
    wait_until_gone(scratch.pid_in("pid"));
}

#[test]
fn a_stopped_command_is_no_success_even_if_it_exits_with_zero() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let id = background(&mut server, &format!("trap 'echo bye; exit 0' TERM; {WAITS}"));
    let sleep = scratch.pid_in("pid");
    let stopped = server.call("shell_stop", json!({"execution_id": id})).ok();
    assert_eq!((stopped.text("status"), &stopped["exit"]["success"]), ("stopped", &json!(false)));
    wait_until_gone(sleep);
    assert_eq!(only_log(&scratch), "go\nbye\n");
    server.call("shell_stop", json!({"execution_id": id})).ok().says("stopped");
}

#[test]
fn cancelling_the_call_ends_the_tree() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let call = server.begin_call("shell_run", sh(WAITS));
    let sleep = scratch.pid_in("pid");
    assert!(is_running(sleep));
    server.cancel(call);
    wait_until_gone(sleep);
    wait_until("the run to be stopped", || {
        scratch.admin(&["runs", "--json"]).json()[0]["status"] == "stopped"
    });
    assert_eq!(only_log(&scratch), "go\n");
}

#[test]
fn the_end_of_the_server_ends_the_tree() {
    for by_signal in [true, false] {
        let scratch = allowing("");
        let mut server = scratch.serve();
        background(&mut server, &format!("trap '' TERM; {WAITS}"));
        let sleep = scratch.pid_in("pid");
        if by_signal {
            server.signal(Signal::TERM);
        } else {
            server.close_stdin();
        }
        server.wait();
        wait_until_gone(sleep);
        assert_eq!(only_log(&scratch), "go\n");
        assert_eq!(scratch.admin(&["runs", "--json"]).json()[0]["status"], "stopped");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_server_takes_its_commands_children_with_it() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    background(&mut server, &format!("trap '' TERM HUP IO; {WAITS}"));
    let sleep = scratch.pid_in("pid");
    // Another command's coming and going must not set it off.
    server.call("shell_run", sh("true")).outcome("SUCCEEDED");
    assert!(is_running(sleep));
    server.kill();
    wait_until_gone(sleep);
}

#[test]
fn a_flood_holds_up_neither_pings_nor_its_own_end() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let id = background(&mut server, "echo $$ > pid; exec yes");
    let yes = scratch.pid_in("pid");
    (0..20).for_each(|_| server.ping());
    assert!(is_running(yes));
    server.call("shell_stop", json!({"execution_id": id})).ok();
    assert!(!is_running(yes));
}
