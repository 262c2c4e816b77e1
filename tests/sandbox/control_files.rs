//! Control files: those that exist are read-only, and new ones are set aside.

use serde_json::json;

use crate::support::{Client, LEGACY, Scratch, Signal, wait_until};
use crate::{Sandbox, direct, scratch, without_launcher};

#[test]
fn existing_ones_cannot_be_changed_or_swapped_out() {
    existing_ones_are_guarded(Scratch::serve);
}

#[test]
fn bubblewrap_alone_guards_them_as_well() {
    existing_ones_are_guarded(|scratch| {
        Client::start(scratch, &mut without_launcher(scratch)).speaking(LEGACY)
    });
}

fn existing_ones_are_guarded(serve: fn(&Scratch) -> Client) {
    let scratch = scratch();
    for name in [
        ".mcp.json",
        ".vscode/tasks.json",
        ".github/workflows/ci.yml",
        "pkg/.envrc",
        "sub/.git/HEAD",
        "shared/rules",
    ] {
        scratch.write(name, "old\n");
    }
    scratch.symlink("shared", ".claude");
    let mut server = serve(&scratch);
    let reply = server
        .directly("cat .mcp.json && echo x > .github/CODEOWNERS && echo x > pkg/lib.c")
        .outcome("SUCCEEDED");
    assert!(reply["set_aside"].is_null(), "{reply}");
    for script in [
        "echo x > .mcp.json",
        "rm .mcp.json",
        "touch .vscode/new.json",
        "echo x > .claude/rules",
        "touch .github/workflows/new.yml",
        "mv .github old",
        "mv pkg old-pkg",
        "touch sub/.git/config",
    ] {
        server.not_directly(script);
    }
}

#[test]
fn new_ones_are_moved_aside_reported_and_undoable() {
    let scratch = scratch();
    let mut server = scratch.serve();
    let script =
        "echo x > .MCP.json; mkdir -p a/.github/workflows; git init -q b; echo kept > plain";
    let reply = server.directly(script).outcome("SUCCEEDED").says("set aside").says("b/.git");
    let made = [".MCP.json", "a/.github/workflows", "b/.git"];
    assert_eq!(reply["set_aside"].as_array().unwrap().len(), 3, "{reply}");
    assert!(made.iter().all(|path| !scratch.exists(path)) && scratch.exists("plain"));
    scratch.admin(&["undo", reply.text("change_id")]).ok();
    assert!(made.iter().all(|path| scratch.exists(path)));

    server.outside("echo x > .envrc").outcome("SUCCEEDED");
    assert!(scratch.exists(".envrc"));
}

#[test]
fn a_link_cannot_smuggle_one_in() {
    let scratch = scratch();
    scratch.write("shared/rc", "old\n");
    scratch.symlink("shared/rc", ".envrc");
    scratch.symlink("generated.json", ".mcp.json");
    let script = "echo new > rc; ln -sf rc .envrc; echo new > generated.json; mkdir -p x/workflows; ln -s x .github";
    scratch.serve().directly(script).outcome("SUCCEEDED");
    assert!([".envrc", ".mcp.json", ".github"].iter().all(|path| !scratch.exists(path)));
}

#[test]
fn they_are_moved_aside_however_the_run_ends() {
    let scratch = scratch();
    let mut server = scratch.serve();
    let begin = |server: &mut crate::support::Client| {
        let call = server.begin_call("shell_run", direct("touch .mcp.json; sleep 99"));
        wait_until("the control file", || scratch.exists(".mcp.json"));
        call
    };
    let call = begin(&mut server);
    server.cancel(call);
    wait_until("the control file to go", || !scratch.exists(".mcp.json"));

    let timed =
        json!({"command": "sh -c 'touch .mcp.json; sleep 99'", "timeoutMs": 2000, "direct": true});
    server.call("execute_command", timed).outcome("TIMED_OUT").says("set aside");

    begin(&mut server);
    server.signal(Signal::TERM);
    server.wait();
    assert!(!scratch.exists(".mcp.json"));
}

#[test]
fn a_repository_made_during_a_run_is_trusted_by_nothing_meanwhile() {
    let (scratch, hidden) = (scratch(), scratch());
    for scratch in [&scratch, &hidden] {
        scratch.write("a.txt", "a\n");
        scratch.commit("first");
    }
    scratch.write("app/.env", "PW=fake42\n");
    let mut server = scratch.serve();
    let script = format!(
        "git init -q app; git -C app add -f .env; mkdir sub; echo gitdir: {} > sub/.git; touch up; sleep 99",
        hidden.path(".git").display()
    );
    let call = server.begin_call("shell_run", direct(&script));
    wait_until("the repositories", || scratch.exists("up"));
    server.call("git_log", json!({"path": "sub"})).fails("BUSY");
    server.call("git_log", json!({})).ok();
    server.not_directly("grep -q fake42 app/.env");
    server.cancel(call);
}

#[test]
fn one_run_cannot_pass_a_new_one_on_to_another() {
    let scratch = scratch();
    let (mut first, mut second) = (scratch.serve(), scratch.serve());
    let wait = |signal: &str| format!("until [ -e {signal} ]; do sleep 0.02; done");
    let make = "echo x > .mcp.json; ln -s rc .envrc; mkdir .vscode";
    let maker = first.begin_call("shell_run", direct(&format!("{make}; {}", wait("go-1"))));
    wait_until("the control files", || scratch.exists(".vscode"));
    // A run that leaves them alone is not blamed.
    assert!(second.directly("true")["set_aside"].is_null());

    let script = format!("touch up; {}; {make}", wait("go-2"));
    let heir = second.begin_call("shell_run", direct(&script));
    wait_until("the second run", || scratch.exists("up"));
    for (signal, server, call) in [("go-1", &mut first, maker), ("go-2", &mut second, heir)] {
        scratch.write(signal, "");
        let reply = server.reply(call).outcome("SUCCEEDED");
        assert_eq!(reply["set_aside"].as_array().map(Vec::len), Some(3), "{reply}");
    }
    assert!(!scratch.exists(".mcp.json"));
}

#[test]
fn an_approved_change_to_one_waits_unspent_for_a_run_that_could_rewrite_it() {
    let scratch = scratch();
    scratch.write(".mcp.json", "old\n");
    scratch.mkdir(".github/workflows");
    let mut server = scratch.serve();
    let run =
        server.begin_call("shell_run", direct("touch up; until [ -e go ]; do sleep 0.02; done"));
    wait_until("the run", || scratch.exists("up"));
    let write = |path| json!({"path": path, "content": "new\n", "create_parents": true});
    server.call_approved("filesystem_write_file", write(".github/workflows/ci.yml")).ok();
    server.call("filesystem_write_file", write("plain")).outcome("SUCCEEDED");
    let held = [".mcp.json", ".vscode/tasks.json"].map(|path| {
        let reply = server.call_approved("filesystem_write_file", write(path)).fails("BUSY");
        assert_eq!(reply["approval_status"], "APPROVED", "{reply}");
        server.call("filesystem_write_file", write(path)).fails("BUSY").request_id()
    });
    assert_eq!(scratch.read(".mcp.json"), "old\n");

    scratch.write("go", "");
    assert!(server.reply(run).outcome("SUCCEEDED")["set_aside"].is_null());
    for request in held {
        server.resume(&request).outcome("SUCCEEDED");
    }
    assert_eq!(scratch.read(".mcp.json"), "new\n");
}
