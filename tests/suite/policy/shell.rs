//! Which shell runs a line, and what it finds there.

use super::{configure, execute, world};
use crate::support::{Client, LEGACY, Reply, json};

fn approved(client: &mut Client, line: &str) -> Reply {
    client.call_approved("execute_command", json!({"command": line}))
}

#[test]
fn a_line_means_what_it_means_in_bash() {
    let scratch = world("");
    scratch.write("t.sh", "echo failing; exit 3\n");
    scratch.write("env.sh", "GREETING=hello\n");
    let mut client = scratch.serve();
    assert_eq!(approved(&mut client, "sh t.sh &> log")["exit"]["code"], 3);
    assert_eq!(scratch.read("log"), "failing\n");
    approved(&mut client, "mkdir -p app/{a,b}").outcome("SUCCEEDED");
    assert!(scratch.exists("app/a") && scratch.exists("app/b"));
    assert_eq!(approved(&mut client, "source env.sh && echo $GREETING")["output"], "hello\n");
    approved(&mut client, "pushd app").outcome("SUCCEEDED");
}

#[test]
fn no_start_up_file_is_read() {
    let scratch = world("");
    let home = scratch.root.join("own-home");
    for name in [".bashrc", ".bash_profile", ".profile"] {
        scratch.write(home.join(name), "echo read\n");
    }
    let mut server = scratch.hub_command(&["serve"]);
    server.env("HOME", &home).env("BASH_ENV", home.join(".bashrc"));
    let mut client = Client::start(&scratch, &mut server).speaking(LEGACY);
    assert_eq!(approved(&mut client, "echo a; echo b")["output"], "a\nb\n");
}

#[test]
fn the_configuration_may_name_another_shell() {
    let scratch = world("");
    scratch.script(scratch.root.join("bin/myshell"), "printf '[%s]' \"$@\"");
    configure(&scratch, "shell: myshell");
    assert_eq!(approved(&mut scratch.serve(), "a &> b")["output"], "[-c][a &> b]");
}

#[test]
fn with_no_locale_text_is_utf_8() {
    let scratch = world("default-action: allow");
    scratch.write("e", "é\n");
    let mut server = scratch.hub_command(&["serve"]);
    server.env_remove("LANG").env_remove("LC_ALL").env_remove("LC_CTYPE");
    let mut client = Client::start(&scratch, &mut server).speaking(LEGACY);
    assert_eq!(execute(&mut client, "wc -m e").text("output").trim(), "2 e");
}

#[test]
fn a_rebase_never_waits_for_the_sequence_editor() {
    let scratch = crate::support::Scratch::with_config(
        "execution: {default-action: allow, sandboxed: false}",
    );
    scratch.git_init();
    scratch.git(&["commit", "--allow-empty", "-m", "one"]);
    scratch.git(&["config", "sequence.editor", "touch opened; :"]);
    execute(&mut scratch.serve(), "git rebase -i --root").outcome("COMMAND_FAILED");
    assert!(!scratch.exists("opened"));
}

#[test]
fn a_description_and_the_other_spelling_of_the_id_are_taken() {
    let scratch = world("default-action: allow");
    let mut client = scratch.serve();
    let reply = client.call("execute_command", json!({"command": "git", "description": "Look"}));
    let id = json!({"executionId": reply.outcome("SUCCEEDED")["executionId"]});
    assert_eq!(client.call("shell_output", id.clone())["output"], "[git]");
    client.call("shell_stop", id).ok();
    client.call("shell_run", json!({"program": "git", "description": "Look"})).outcome("SUCCEEDED");
}

#[test]
fn a_line_past_a_limit_is_refused_and_the_server_goes_on() {
    let scratch = world("default-action: allow");
    let mut client = scratch.serve();
    for line in ["$(".repeat(30_000), "(a; ".repeat(17), "git; ".repeat(501)] {
        execute(&mut client, &line).fails("LIMIT_EXCEEDED");
    }
    for line in ["if { ".repeat(20_000), "${a[".repeat(20_000), "git 99999999999>a".to_owned()] {
        execute(&mut client, &line).outcome("APPROVAL_REQUIRED");
    }
}
