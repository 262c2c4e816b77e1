//! The direct and read-only modes are no way around the file rules, and take over where an overlay
//! cannot work.

use serde_json::{Value, json};

use crate::support::{Client, LEGACY, Scratch, binary, run, wait_until};
use crate::{ALLOW, Sandbox, direct, scratch, until_there_is};

const COMMANDS_ONLY: &str = "execution: {default-action: allow}\n";

fn with_file_rules(rules: &str) -> Scratch {
    Scratch::with_config(&format!(
        "{COMMANDS_ONLY}filesystem: {{default-action: allow, rules: [{rules}]}}"
    ))
}

/// Runs the script with `background`, and returns the first result and the last.
fn in_background(server: &mut Client, script: &str) -> (Value, Value) {
    let first = server.call("execute_command", json!({"command": script, "background": true}));
    let wait = json!({"execution_id": first.text("executionId"), "wait_seconds": 50});
    (first.fields, server.call("shell_output", wait).fields)
}

#[test]
fn a_background_command_that_is_not_entitled_writes_only_disposable_folders() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    scratch.write("src/a", "old\n");
    scratch.mkdir("node_modules");
    let script = "echo x > src/a; touch new; mv src other; ln src/a node_modules/a; touch node_modules/cache";
    let (first, last) = in_background(&mut scratch.serve(), script);
    assert_eq!(first["changes"]["mode"], "read-only", "{first}");
    assert_eq!(last["exit"]["code"], 0, "{last}");
    let paths = Vec::from_iter(scratch.tree().into_keys());
    assert_eq!(paths, ["node_modules", "node_modules/cache", "src", "src/a"]);
    assert_eq!(scratch.read("src/a"), "old\n");
}

#[test]
fn control_files_that_are_made_beside_a_read_only_command_stay() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    scratch.write("build/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    let mut server = scratch.serve();
    let line = "rm build/CACHEDIR.TAG; touch build/AGENTS.md build/up; sleep 99";
    let started = server.call("execute_command", json!({"command": line, "background": true}));
    wait_until("the command", || scratch.exists("build/up"));
    scratch.write("CLAUDE.md", "The person's.\n");
    let write = json!({"path": "AGENTS.md", "content": "Approved.\n"});
    server.call_approved("filesystem_write_file", write).outcome("SUCCEEDED");
    server.call("shell_stop", json!({"execution_id": started.text("executionId")})).ok();
    wait_until("its own to be set aside", || !scratch.exists("build/AGENTS.md"));
    assert_eq!(
        scratch.read("CLAUDE.md") + &scratch.read("AGENTS.md"),
        "The person's.\nApproved.\n"
    );
}

#[test]
fn a_direct_command_finds_denied_and_confirm_paths_read_only() {
    let scratch = with_file_rules(
        "{paths: ['db/**'], action: deny}, {paths: ['db/seeds/**'], action: allow}, \
         {paths: ['prod/**'], action: deny}, {paths: ['**/*.lock'], action: confirm}",
    );
    for name in ["db/1.sql", "db/seeds/a", "prod/a", "app/deps.lock", "app/main"] {
        scratch.write(name, "old\n");
    }
    let mut server = scratch.serve();
    server.directly("echo x | tee app/main db/seeds/a db/seeds/b").outcome("SUCCEEDED");
    let before = scratch.tree();
    for script in [
        "echo x > db/1.sql",
        "touch prod/new",
        "rm -r prod",
        "mv db old",
        "echo x > app/deps.lock",
        "mv app old",
    ] {
        server.directly(script).outcome("COMMAND_FAILED");
        assert_eq!(scratch.tree(), before, "{script}");
    }
    server.directly("echo x > prod/a").says("file rules");
}

#[test]
fn the_restricted_paths_that_it_makes_are_moved_aside_but_not_those_that_were_approved() {
    let scratch = with_file_rules(
        "{paths: ['prod/**'], action: deny}, {paths: ['**/*.lock'], action: confirm}",
    );
    scratch.symlink("plain", "link.lock");
    let mut server = scratch.serve();
    let script = format!(
        "mkdir prod; touch prod/a own.lock up; ln -sf other link.lock; {}",
        until_there_is("go")
    );
    let call = server.begin_call("shell_run", direct(&script));
    wait_until("the run", || scratch.exists("up"));
    server
        .call_approved("filesystem_write_file", json!({"path": "approved.lock", "content": ""}))
        .ok();
    scratch.write("go", "");
    server.reply(call).outcome("SUCCEEDED").says("set aside");
    assert!(["prod", "own.lock", "link.lock"].iter().all(|path| !scratch.exists(path)));
    assert!(scratch.exists("approved.lock"));
}

#[test]
fn renaming_an_older_folder_is_pointed_to_the_direct_mode() {
    let scratch = scratch();
    scratch.write("old/a", "");
    let (mut server, script) =
        (scratch.serve(), "/usr/bin/python3 -c 'import os; os.rename(\"old\", \"new\")'");
    server.inside(script).outcome("COMMAND_FAILED").says("`direct: true`");
    server.directly(script).outcome("SUCCEEDED");
    assert!(!server.inside("exit 1").message().contains("sandbox"));
}

#[test]
fn a_mount_in_the_workspace_is_found_beforehand() {
    for (config, mode, outcome) in
        [(ALLOW, "direct", "SUCCEEDED"), (COMMANDS_ONLY, "read-only", "COMMAND_FAILED")]
    {
        let scratch = Scratch::with_config(config);
        scratch.mkdir("my disk");
        let serve = format!(
            "mount -t tmpfs tmpfs 'ws/my disk' && exec {} serve",
            binary("mcp-toolhub").display()
        );
        let mut unshared = scratch.command("unshare");
        let mut server =
            Client::start(&scratch, unshared.args(["-rm", "sh", "-c", &serve])).speaking(LEGACY);
        let reply = server.inside("touch 'my disk/a' || touch b").outcome(outcome);
        assert_eq!(reply["changes"]["mode"], mode, "{reply}");
    }
}

/// Needs root, or a second group.
#[test]
fn a_file_of_another_group_is_found_beforehand() {
    let scratch = scratch();
    let file = scratch.write("deep/down/a", "old\n");
    let own = rustix::process::getegid();
    let other = rustix::process::getgroups().unwrap().into_iter().find(|group| *group != own);
    std::os::unix::fs::chown(&file, None, Some(other.map_or(1, |group| group.as_raw()))).unwrap();
    let mut server = scratch.serve();
    let reply = server.inside("echo new > deep/down/a").outcome("SUCCEEDED");
    assert_eq!(reply["changes"]["mode"], "direct", "{reply}");
    run(&mut scratch.admin_command(&["policy", "check", "--", "true"]), "").says("deep/down/a");

    std::os::unix::fs::chown(&file, None, Some(own.as_raw())).unwrap();
    assert_eq!(server.inside("true")["changes"]["mode"], "staged");
}
