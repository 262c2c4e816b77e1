//! Another process holds a lock and does not let go, as a suspended server would.

use std::fs::File;

use crate::support::{Scratch, Value, json, wait_until};

const ALLOW: &str = "tools: {wait-seconds: 5}\nfilesystem: {default-action: allow}\n\
    execution: {default-action: allow, sandboxed: false}\n";

fn hold(scratch: &Scratch, lock: &str) -> File {
    let file = File::options().create(true).append(true).open(scratch.state.join(lock)).unwrap();
    file.lock().unwrap();
    file
}

fn write(content: &str) -> Value {
    json!({"path": "a.txt", "content": content})
}

#[test]
fn a_write_is_busy_while_pings_and_reads_are_served() {
    let scratch = Scratch::with_config(ALLOW);
    scratch.write("a.txt", "old\n");
    let mut server = scratch.serve();
    let held = hold(&scratch, "changes.lock");
    let blocked = server.begin_call("filesystem_write_file", write("new\n"));
    server.ping();
    let read = server.call("filesystem_read_file", json!({"path": "a.txt"})).ok();
    assert_eq!(read["content"], "old\n");
    let busy = server.reply(blocked).fails("BUSY").says("changes.lock");
    assert_eq!(busy["error"]["retryable"], true);

    let waiting = server.begin_call("filesystem_write_file", write("new\n"));
    server.ping();
    drop(held);
    server.reply(waiting).outcome("SUCCEEDED");
    assert_eq!(scratch.read("a.txt"), "new\n");
}

#[test]
fn a_cancelled_write_that_waited_for_the_lock_never_happens() {
    let scratch = Scratch::with_config(ALLOW);
    let mut server = scratch.serve();
    let held = hold(&scratch, "changes.lock");
    let blocked = server.begin_call("filesystem_write_file", write("new\n"));
    server.ping();
    server.cancel(blocked);
    server.ping();
    drop(held);
    server.call("filesystem_read_file", json!({"path": "a.txt"})).fails("NOT_FOUND");
}

#[cfg(unix)]
#[test]
fn a_timeout_and_sigterm_work_whichever_lock_is_held() {
    for lock in ["changes.lock", "approvals.lock", "audit.lock", "runs/ledger.lock"] {
        let scratch = Scratch::with_config(ALLOW);
        let mut server = scratch.serve();
        server.call("shell_run", json!({"program": "true"})).outcome("SUCCEEDED");
        let _held = hold(&scratch, lock);
        let control = json!({"path": ".mcp.json", "content": "{}"});
        server.begin_call("filesystem_write_file", control);
        let sleep = json!({"program": "sleep", "args": ["600"], "timeout_seconds": 1});
        server.call("shell_run", sleep).outcome("TIMED_OUT");
        server.signal(crate::support::Signal::TERM);
        assert!(server.wait().status.success(), "{lock}");
    }
}

#[test]
fn an_audit_line_that_had_to_wait_is_written_once_the_lock_is_free() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    server.call("filesystem_list_directory", json!({})).ok();
    let held = hold(&scratch, "audit.lock");
    let listed = server.call("filesystem_list_directory", json!({})).ok();
    assert!(listed.text("audit_warning").contains("lock"), "{listed}");
    drop(held);
    wait_until("the second line", || scratch.audit().len() == 2);
    scratch.admin(&["audit", "verify"]).ok();
}

#[test]
fn a_call_behind_a_recovery_that_is_held_up_is_busy() {
    let scratch = Scratch::with_config(ALLOW);
    scratch.write("a.txt", "old\n");
    scratch.serve().finish();
    scratch.write(scratch.state.join("checkpoints/runs/hold_of_a_dead_server"), "");
    let held = hold(&scratch, "checkpoints/lock");
    let mut server = scratch.serve();
    let read = json!({"path": "a.txt"});
    server.call("filesystem_read_file", read.clone()).fails("BUSY").says("nothing was done");
    drop(held);
    assert_eq!(server.call("filesystem_read_file", read)["content"], "old\n");
}

#[cfg(unix)]
#[test]
fn what_the_person_saves_after_a_command_is_not_its_change_whichever_lock_is_held() {
    for lock in ["checkpoints/lock", "changes.lock"] {
        let scratch = Scratch::allowing_everything();
        scratch.write("theirs", "old\n");
        let mut server = scratch.serve();
        let script = "echo $$ > made; until [ -e ../go ]; do sleep 0.02; done";
        let call = server.begin_call("shell_run", json!({"program": "sh", "args": ["-c", script]}));
        scratch.pid_in("made");
        server.call("filesystem_write_file", write("beside\n")).outcome("SUCCEEDED");
        let held = hold(&scratch, lock);
        scratch.write("../go", "");
        let ran = server.reply(call).outcome("SUCCEEDED");
        assert_eq!(ran["changes"]["change_id"].is_string(), lock != "changes.lock", "{ran}");
        scratch.write("theirs", "saved later\n");
        drop(held);

        let changes = || scratch.admin(&["changes", "--json"]).ok().json();
        wait_until("the command's change", || changes()[1].is_object());
        assert_eq!(changes()[1]["paths"], json!(["made"]), "{lock}");
    }
}
