//! Approving, rejecting, granting, stopping and undoing.

use crate::support::*;
use crate::tmux::{Console, begin_write};

#[test]
fn a_held_call_completes_when_approved_and_can_be_undone() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "old\n");
    let console = Console::open(&scratch);
    let mut server = scratch.serve();
    assert_eq!(console.state("#{window_bell_flag}"), "0");
    let call = begin_write(&mut server, "notes.txt", "new\n");
    let screen = console.sees("+new");
    assert!(
        ["-old", "MEDIUM", "s ago", "m left"].iter().all(|part| screen.contains(part)),
        "{screen}"
    );
    wait_until("the bell", || console.state("#{window_bell_flag}") == "1");
    console.decide("a", "Approved 1 request");
    server.reply(call).outcome("SUCCEEDED");
    assert_eq!(scratch.read("notes.txt"), "new\n");

    console.press(&["4"]);
    console.sees("by filesystem_write_file");
    console.decide("u", "+old");
    console.choose("y", "Undone.");
    assert_eq!(scratch.read("notes.txt"), "old\n");
    let decisions = scratch.audit().into_iter().filter(|event| event["tool"] == "admin");
    assert_eq!(Vec::from_iter(decisions.map(|event| event["action"].clone())), ["approve", "undo"]);
}

#[test]
fn a_rejection_carries_its_reason() {
    let scratch = Scratch::new();
    let console = Console::open(&scratch);
    let mut server = scratch.serve();
    let call = begin_write(&mut server, "a", "x");
    console.sees("+x");
    console.decide("r", "a reason for the agent");
    console.press(&["not quite that", "Enter"]);
    server.reply(call).outcome("APPROVAL_REJECTED").says("not quite that");
    assert!(!scratch.exists("a"));
}

#[test]
fn marked_requests_are_approved_together() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    for path in ["a", "b", "c"] {
        server.ask("filesystem_write_file", json!({"path": path, "content": "x"}));
    }
    let console = Console::open(&scratch);
    console.decide("Space", "1 marked");
    console.press(&["Down", "Down"]);
    console.decide("Space", "2 marked");
    console.decide("a", "Approved 2 requests");
    let statuses = scratch.requests().into_iter().map(|request| request["status"].clone());
    assert_eq!(Vec::from_iter(statuses), ["APPROVED", "PENDING", "APPROVED"]);
}

#[test]
fn a_grant_covers_similar_requests_until_it_is_revoked() {
    let scratch = Scratch::new();
    scratch.mkdir("src");
    let console = Console::open(&scratch);
    let mut server = scratch.serve();
    let call = begin_write(&mut server, "src/a.rs", "one");
    console.sees("+one");
    console.decide("g", "For the next hour");
    console.choose("y", "Approved and granted");
    server.reply(call).outcome("SUCCEEDED");
    let call = begin_write(&mut server, "src/a.rs", "two");
    server.reply(call).outcome("SUCCEEDED");

    console.press(&["5"]);
    console.sees("changes to src/");
    console.press(&["r"]);
    console.sees("No grants");
    let call = begin_write(&mut server, "src/a.rs", "three");
    console.press(&["1"]);
    console.sees("+three");
    server.cancel(call);
    console.sees("No requests");
    assert_eq!(scratch.read("src/a.rs"), "two");
}

#[cfg(target_os = "linux")]
#[test]
fn a_grant_covers_each_part_of_a_line_as_widely_and_as_long_as_the_person_says() {
    let scratch = Scratch::new();
    scratch.commit("First");
    let mut server = scratch.serve();
    server.ask("execute_command", json!({"command": "git log -3 --oneline | sort -r"}));
    let console = Console::open(&scratch);
    console.decide("g", "For the next hour");
    assert!(console.sees("start with: git log  ").contains("start with: sort  "));
    assert!(!console.choose("-", "start with: sort -r").contains("narrower"));
    console.choose("+", "start with: git log  ");
    console.choose("+", "start with: git  ");
    console.choose("f", "Until you revoke it");
    console.choose("y", "Approved and granted 1 request");
    server.call("execute_command", json!({"command": "git branch | sort"})).outcome("SUCCEEDED");
    console.press(&["5"]);
    console.sees("when you revoke it");
}

#[cfg(target_os = "linux")]
#[test]
fn the_offer_of_a_grant_says_when_its_commands_have_no_sandbox() {
    for sandboxed in [true, false] {
        let scratch = Scratch::with_config(&format!("execution: {{sandboxed: {sandboxed}}}"));
        scratch.serve().ask("shell_run", json!({"program": "true"}));
        let console = Console::open(&scratch);
        console.decide("g", "For the next hour");
        assert_eq!(console.sees("still apply").contains("has no sandbox"), !sandboxed);
    }
}

#[test]
fn a_control_file_gets_no_grant() {
    let scratch = Scratch::new();
    scratch.serve().ask("filesystem_write_file", json!({"path": ".mcp.json", "content": "{}"}));
    Console::open(&scratch).decide("g", "always needs a person");
    assert_eq!(scratch.requests()[0]["status"], "PENDING");
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_approved_in_the_sandbox_cannot_write_outside() {
    let scratch = Scratch::new();
    let console = Console::open(&scratch);
    let mut server = scratch.serve();
    let outside = scratch.root.join("outside");
    for (key, sandboxed) in [("s", true), ("a", false)] {
        let call = server.begin_call("shell_run", json!({"program": "touch", "args": [outside]}));
        console.sees("$ touch");
        console.decide(key, "Approved 1 request");
        assert_eq!(server.reply(call)["sandboxed"], sandboxed);
        assert_eq!(outside.exists(), !sandboxed);
        console.sees("No requests");
    }
}

#[test]
fn output_is_live_and_two_escapes_stop_the_command() {
    let scratch = Scratch::allowing_everything();
    let console = Console::open(&scratch);
    let mut server = scratch.serve();
    let script = "echo $$ > pid; echo first | rev; until [ -e go ]; do sleep 0.05; done; echo second | rev; sleep 999";
    let call = server.begin_call("shell_run", json!({"program": "sh", "args": ["-c", script]}));
    console.sees("Runs (1)");
    console.press(&["2"]);
    console.sees("tsrif");
    scratch.write("go", "");
    console.sees("dnoces");
    wait_until("the command to be stopped", || {
        console.press(&["Escape"]);
        let screen = console.screen();
        screen.contains("Stopping") || screen.contains("stopped")
    });
    server.reply(call).outcome("CANCELLED");
    wait_until_gone(scratch.pid_in("pid"));
    console.sees("stopped");
}

#[test]
fn with_no_workspace_it_watches_every_workspace_even_one_first_used_later() {
    let scratch = Scratch::new();
    let serve = |name: &str| {
        let workspace = scratch.mkdir(scratch.root.join(name));
        let mut command = scratch.hub_command(&["serve"]);
        command.env("TOOLHUB_WORKSPACE_ROOT", workspace).env_remove("TOOLHUB_STATE_ROOT");
        Client::start(&scratch, &mut command).speaking(LEGACY)
    };
    let early = serve("early");
    let console = Console::open_with(
        &scratch,
        &["-u", "TOOLHUB_WORKSPACE_ROOT", "-u", "TOOLHUB_STATE_ROOT"],
        &[],
    );
    let late = serve("late");
    console.sees("2 workspaces");
    for (mut server, name) in [(early, "early"), (late, "late")] {
        let call = begin_write(&mut server, "a", "x");
        console.sees(&format!("MEDIUM  {name}"));
        console.decide("a", "Approved 1 request");
        server.reply(call).outcome("SUCCEEDED");
        assert!(scratch.exists(scratch.root.join(name).join("a")));
    }
}

#[test]
fn a_held_lock_delays_one_action_and_nothing_else() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    server.ask("filesystem_write_file", json!({"path": "a", "content": "x"}));
    let console = Console::open(&scratch);
    let lock = std::fs::File::open(scratch.state.join("approvals.lock")).unwrap();
    lock.lock().unwrap();
    console.decide("a", "Working");
    console.press(&["5"]);
    console.sees("No grants");
    console.press(&["q"]);
    console.sees("Waiting for an action to finish");
    assert_eq!(scratch.requests()[0]["status"], "PENDING");
    lock.unlock().unwrap();
    assert_eq!(console.ends(), 0);
    assert_eq!(scratch.requests()[0]["status"], "APPROVED");
}
