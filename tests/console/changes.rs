//! What sandboxed commands ask for, and taking their changes back.

use crate::support::*;
use crate::tmux::Console;

fn commands_allowed(files: &str) -> Scratch {
    Scratch::with_config(&format!(
        "execution: {{default-action: allow}}\nfilesystem: {{default-action: {files}}}"
    ))
}

#[test]
fn a_request_for_a_commands_changes_shows_the_command_and_its_diff() {
    let scratch = commands_allowed("confirm");
    scratch.write("a", "old\n");
    let console = Console::open(&scratch);
    let mut server = scratch.serve();
    let call = server.begin_call("execute_command", json!({"command": "sed -i s/old/new/ a"}));
    let screen = console.sees("+new");
    assert!(["$ sed -i s/old/new/ a", "-old", "undoable"].iter().all(|part| screen.contains(part)));
    assert!(!screen.contains("s sandbox") && scratch.read("a") == "old\n");
    console.decide("a", "Approved 1 request");
    server.reply(call).outcome("SUCCEEDED");
    assert_eq!(scratch.read("a"), "new\n");
}

#[test]
fn rejecting_a_commands_changes_loses_nothing_and_leaves_no_staged_file() {
    let scratch = commands_allowed("confirm");
    scratch.write("notes", "mine\n");
    let command = "rm -rf *; mkdir node_modules; echo x > node_modules/staged";
    scratch.serve().call("execute_command", json!({"command": command})).outcome("CHANGES_PENDING");
    let is_staged = || tree(&scratch.state).keys().any(|name| name.ends_with("/staged"));
    assert!(is_staged());
    let console = Console::open(&scratch);
    console.sees("-mine");
    console.decide("r", "a reason for the agent");
    console.press(&["Enter"]);
    console.sees("Rejected 1 request");
    assert_eq!(Vec::from_iter(scratch.tree().into_keys()), ["notes"]);
    assert!(!is_staged());
}

#[test]
fn a_request_for_a_command_says_what_is_at_stake() {
    let scratch = Scratch::with_config("sandbox: {network: [mirror.example.org]}");
    let id = scratch.serve().ask("execute_command", json!({"command": "touch a"}));
    let console = Console::open(&scratch);
    let screen = console.sees("no sandbox · undo: workspace only · any host");
    assert!(
        screen.contains("direct: It runs outside the sandbox.") && screen.contains("s sandbox")
    );
    scratch.admin(&["approve", "--sandboxed", &id]).exits(1).says("Changes     staged: ");
    console.decide("s", "Approved 1 request");
    assert!(console.sees("sandboxed · undoable · mirror.example.org").contains("staged: "));
}

#[test]
fn changes_name_their_command_and_are_undone_redone_and_rewound() {
    let scratch = commands_allowed("allow");
    let mut server = scratch.serve();
    for command in ["echo one > a", "echo two > b"] {
        server.call("execute_command", json!({"command": command})).outcome("SUCCEEDED");
    }
    scratch.write("mine", "kept");
    let files = || Vec::from_iter(scratch.tree().into_keys());
    let console = Console::open(&scratch);
    console.press(&["4"]);
    assert!(console.sees("+two").contains("`echo one > a`: create a"));
    console.decide("u", "-two");
    console.choose("y", "Undone.");
    assert_eq!(files(), ["a", "mine"]);
    console.sees("r redo");
    console.decide("r", "Redo this change?");
    console.choose("y", "Redone.");
    assert_eq!(files(), ["a", "b", "mine"]);
    console.press(&["Down"]);
    console.sees("$ echo one > a");
    console.decide("w", "Rewind to before");
    console.choose("y", "Rewound.");
    assert_eq!(files(), ["mine"]);
}

#[test]
fn what_was_set_aside_is_announced_and_put_back_with_one_key() {
    let scratch = commands_allowed("allow");
    let console = Console::open(&scratch);
    let arguments = json!({"program": "touch", "args": [".mcp.json"], "direct": true});
    scratch.serve().call("shell_run", arguments);
    console.sees("was set aside");
    assert!(!scratch.exists(".mcp.json"));
    console.press(&["4"]);
    console.loses("was set aside");
    console.sees("set aside");
    if !console.screen().contains("› set aside") {
        console.press(&["Down"]);
    }
    console.sees("p put back");
    console.decide("p", "Put back.");
    assert!(scratch.exists(".mcp.json"));
}

#[test]
fn a_diff_of_five_thousand_files_opens_with_its_summary() {
    let scratch = commands_allowed("confirm");
    let command =
        "mkdir src docs; for n in $(seq 4999); do echo $n > src/$n; done; echo x > docs/a";
    scratch.serve().call("execute_command", json!({"command": command})).outcome("CHANGES_PENDING");
    let console = Console::open(&scratch);
    assert!(console.sees("5000 paths: create 5000").contains("4999 in src/"));
    console.sees("+5000 -0");
    console.press(&["End"]);
    console.sees("+999");
}

#[test]
fn a_request_for_a_host_names_its_command_and_can_be_granted_for_good() {
    let scratch = commands_allowed("confirm");
    // With no console open it is refused at once, so the name is never looked up.
    scratch.serve().call("execute_command", json!({"command": "curl -sS mirror.test"}));
    let console = Console::open(&scratch);
    let screen = console.sees("reaches mirror.test");
    assert!(screen.contains("$ curl -sS mirror.test") && !screen.contains("s sandbox"));
    console.decide("g", "connections to mirror.test");
    console.choose("f", "Until you revoke it");
    console.choose("y", "Approved and granted 1 request");
    scratch.admin(&["grants"]).ok().says("mirror.test");
}

#[test]
fn a_commit_is_shown_in_gits_terms_and_can_be_undone_and_redone() {
    let scratch = commands_allowed("confirm");
    scratch.git_init();
    scratch.write("a", "old\n");
    scratch.commit("First");
    scratch.git(&["branch", "-M", "main"]);
    scratch.write("a", "new\n");
    let state = || scratch.git(&["log", "--format=%D: %s", "-1"]).trim().to_owned();
    let console = Console::open(&scratch);
    let mut server = scratch.serve();
    let command = "git switch -qc topic\ngit -c user.name=A -c user.email=a@b commit -qam Second";
    let call = server.begin_call("execute_command", json!({"command": command}));
    let screen = console.sees("Switch from branch main to branch topic");
    let row = screen.lines().find(|line| line.contains('›')).unwrap();
    assert!(row.contains("Add commit") && row.contains("Second"), "{row}");
    assert!(screen.contains("Create branch topic") && screen.contains("M a"));
    assert_eq!(state(), "HEAD -> main: First");
    console.decide("a", "Approved 1 request");
    server.reply(call).outcome("SUCCEEDED");
    assert_eq!(state(), "HEAD -> topic: Second");

    console.press(&["4"]);
    console.sees("`git switch -qc topic …`: Add commit");
    console.sees("M a");
    console.decide("u", "Delete branch topic");
    console.choose("y", "Undone.");
    assert_eq!((state(), scratch.read("a")), ("HEAD -> main: First".into(), "new\n".into()));
    scratch.admin(&["redo"]).ok().says("git: Add commit").says("git: Create branch topic");
    assert_eq!(state(), "HEAD -> topic: Second");
    scratch.admin(&["undo"]).ok().says("git: Drop commit");
}

#[test]
fn a_failed_build_shows_its_failure_and_its_source_before_its_output() {
    let scratch = commands_allowed("confirm");
    scratch.git_init();
    scratch.write(".gitignore", "*.o\n");
    let command = "for n in $(seq 200); do seq 30 > $n.o; done; echo fixed > z.c; exit 2";
    let arguments = json!({"command": command, "description": "Build it"});
    let reply = scratch.serve().call("execute_command", arguments).outcome("CHANGES_PENDING");
    assert_eq!(reply["changes"]["files"][10], json!({"path": "z.c", "op": "create"}));
    assert_eq!(reply["changes"]["files_omitted"], 190);
    let screen = Console::open(&scratch).sees("+fixed");
    for part in ["\"Build it\"", "it exited with code 2", "200 that git ignores, shown last"] {
        assert!(screen.contains(part), "{screen}");
    }
}
